/* What a command sees of the machine's files, and which of them it can change: nothing but what is
 * named here. All paths are absolute and free of links. */
#pragma once

#include "words.h"

/* In the file that describes a view, each path follows one of these letters and ends with a NUL. */
enum rule {
    IN_PLACE = 'w', /* it can really be changed */

    /* With mounts, which are made in the order given: */
    FROM_COPY = 'c', /* the copy's version is shown in its place */
    LAYERED = 'l',   /* it is shown as it is, and changes go to the copy's version */
    READ_ONLY = 'r', /* it is shown as it is, although a folder above it is not */

    /* With Landlock; see guard.h: */
    GUARDED = 'g',    /* has no path */
    SCRATCH_IN = 's', /* the folder takes new names for the time of the run */
};

struct view {
    /* The folder that holds what is this copy's own. Its version of the path P is at top + P. */
    const char *top;
    struct words rules; /* each with its letter */
    bool mounted, guarded;
    struct words writable, scratch;
};

/* The copy's temporary folder, relative to `top`. */
#define VIEW_TEMPORARY "/.tmp"

/* It lives as long as the process. */
struct view *view_read(const char *description, const char *top);

/* Whether `place` is `folder` or lies in it. */
bool is_within(const char *folder, const char *place);
bool is_within_any(const struct words *folders, const char *place);
