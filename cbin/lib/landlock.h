/* Forbids writes beneath some paths. Landlock can only grant, and a grant covers all that lies
 * beneath, so everything beside those paths is granted. The folders above them cannot be: no entry
 * can be added to them or removed. */
#pragma once

#include "words.h"

/* Paths are absolute and free of links. `writable` wins. Dies if the kernel cannot do it. */
void landlock_forbid(const struct words *protected, const struct words *writable);
