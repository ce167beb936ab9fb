/* What a command sees of the user's files, and which of them it can change. Both calls bind this
 * process and its children alone.
 *
 * `description` is a file of NUL-terminated strings: the project's absolute path, the work
 * folder's, then paths that each follow one letter:
 *   b  borrowed by the copy, read-only; relative to the project
 *   p  protected, as the project is
 *   w  writable, even inside what is protected */
#pragma once

/* Mounts `copy` at the project's own path, and what is protected read-only. */
void view_mount(const char *copy, const char *description);

/* Needs no privilege, and moves nothing: Landlock refuses writes to what is protected. */
void view_restrict(const char *description);
