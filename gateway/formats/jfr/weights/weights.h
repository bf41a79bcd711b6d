/* formats/jfr/weights/weights.h: what a chunk's samples stand for, where that takes more than one event to
 * tell.
 *
 * events.c weighs each sample by its own fields and the recorder's interval. The passes here then correct
 * those weights from the rest of the chunk. They run once stacks are resolved and before samples get their
 * spans. docs/accuracy.md gives each rule, and the workloads that measure it. The agent's WeighedSamples
 * applies the same rules for listeners. A failed allocation sets the dictionary's flag. */
#pragma once

#include "formats/jfr/events.h"

void weigh_cpu_time(struct event_reader *reader);
void weigh_wall_time(struct event_reader *reader);
void weigh_lock_waits(struct event_reader *reader); /* After weigh_wall_time(), whose samples it may copy. */
void weigh_picked_allocations(struct event_reader *reader);
void weigh_first_allocations(struct event_reader *reader);
void weigh_live_objects(struct event_reader *reader);
void weigh_throttled_events(struct event_reader *reader);
