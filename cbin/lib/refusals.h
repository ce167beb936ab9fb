/* Lists the writes that a command tries, and those that the kernel refuses, of which the command
 * may itself say nothing. */
#pragma once

/* Forks, and returns in the child. The parent traces it and its descendants, and ends as it does.
 * It appends to `log` a letter, the absolute path and a NUL. A try is o if the path is old, l if it
 * is new and appended to, and otherwise n; a refusal is m if by a mount and a if access is denied.
 * Where tracing is forbidden, the child runs all the same and nothing is listed. */
void refusals_watch(const char *log);
