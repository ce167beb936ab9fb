/* Re-execution. dispatch.c calls these two; they know nothing of it. */
#pragma once

#include "control.h"

/* Re-executes a window under every version, in a child. Returns -1 in the parent, and in the child
 * once for each pass, with the version to run. */
SHARED int peak_section_replay(struct control *control, uint64_t section);
/* In that child: an invocation has ended. Returns only if the pass goes on. */
SHARED void peak_section_replayed(uint64_t ns);
