/* Forbids this thread and its children to write anywhere but to devices and beneath some paths. */
#pragma once

#include "words.h"

/* Beneath `scratch`, sockets and named pipes can be made too. Paths are absolute and free of links.
 * Dies if the kernel cannot do it. */
void landlock_allow_only(const struct words *writable, const struct words *scratch);
