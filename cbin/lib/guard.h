/* Does what Landlock cannot. A thread that Landlock does not bind answers some of the command's
 * system calls in the kernel's place:
 * - It refuses changes to the mode, owner, dates and attributes of what is not writable.
 * - In a scratch folder such as /tmp it makes and changes new files for the command, and leaves the
 *   old ones to be refused. When the run ends it moves the new ones to the copy's temporary folder.
 * It prevents accidents, and is no barrier to a program that means to get past it. */
#pragma once

#include "view.h"

/* Call it before Landlock binds this thread. `list` gets the refusals, as in refusals.h; -1: none.
 * Dies if the kernel cannot do it. */
void guard_start(const struct view *view, int list);

/* Once the command has ended. */
void guard_end(void);
