/* Turns a command with several sources, or one that also links, into a compile for each source
 * and the link that remains. */
#pragma once

#include "command.h"

/* Whether the cache could serve a part of the command, though not the whole. */
bool split_pays(const struct command *command);

/* An object for each source, or none if the parts might not give the code that the whole does. */
struct words split_objects(const struct command *command);

/* The arguments that compile source `index` into `object`. */
struct words split_compile(const struct command *command, size_t index, const char *object);

/* The command's arguments, with each object in the place of its source. */
struct words split_link(const struct command *command, const struct words *objects);

/* Under -dumpdir, GCC names a source's profile after the source if a command has several, and else
 * after the object. Adds the options that keep the first name for a source compiled by itself. */
void split_keep_name(const struct command *command, size_t index, struct words *added);
