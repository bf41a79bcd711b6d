/* store/read/running_jvms.h: which JVMs of a service still ran at the end of a selection. A level such as
 * the live heap is the sum of theirs alone. */
#pragma once

#include "store/read/reader_state.h"

/* `jvms` are by service, each once. Puts the IDs of those that had stopped into `stopped`. */
bool find_stopped_jvms(struct store_reader *reader, const struct store_filter *filter,
                       const struct sources *jvms, struct map *stopped, struct error *err);
