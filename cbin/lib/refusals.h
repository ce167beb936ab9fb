/* Lists the writes that the kernel refuses a command, which may itself say nothing of them. */
#pragma once

/* Forks, and returns in the child. The parent traces it and its descendants, and ends as it does.
 * For each refusal it appends to `log` a letter (m: by a mount, a: access denied), the absolute
 * path and a NUL. Where tracing is forbidden, the child runs all the same and nothing is listed. */
void refusals_watch(const char *log);
