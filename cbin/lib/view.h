/* Shows a copy of the project at the project's own path, to this process and its children alone.
 * Absolute paths and paths that leave the tree then work, and none of them reaches the original. */
#ifndef PEAK_VIEW_H
#define PEAK_VIEW_H

/* `description` is a file of NUL-terminated strings: the project's absolute path, the work
 * folder's, then each path (relative to the project) that the copy borrows, read-only. */
void view_enter(const char *copy, const char *description);

#endif
