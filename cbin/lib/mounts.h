/* Gives this process and its children a view by mounts. The copy stands at the project's own path,
 * the layers are copy-on-write, and every other mount of the machine is read-only. */
#pragma once

#include "view.h"

/* Dies if the kernel does not allow it. */
void mounts_enter(const struct view *view);

/* Removes the layers' work folders, once the command has ended. */
void mounts_leave(void);
