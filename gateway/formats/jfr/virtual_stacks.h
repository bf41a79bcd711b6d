/* formats/jfr/virtual_stacks.h: makes the stacks of a virtual thread whole, and alike whether it was mounted
 * or parked. It is for our agent's chunks, where async-profiler took the first and the JDK the second. */
#pragma once

#include "formats/jfr/events.h"

/* Once stacks are resolved. A failed allocation sets the dictionary's flag. */
void complete_virtual_stacks(struct event_reader *reader);
