/* pipeline/source.h: for a receiver that fetches its data, and keeps its own place in it. Loop thread only.
 */
#pragma once

#include "pipeline/partition.h"
#include "pipeline/receiver.h"

/* Whether an upload would be taken now. Unlike a refusal, a false is neither counted nor logged. */
bool source_may_submit(struct component *self, enum signal signal, struct error *why);

/* With upload_on_settled(). Submit a partition's uploads one at a time, each after the last one's verdict. */
void upload_set_partition(struct upload *upload, struct partition *partition);

/* Sends on all that processors hold of the partition, and closes it. None of its uploads may lack a verdict.
 */
void source_close_partition(struct component *self, struct partition *partition);

/* Sends on what may be held of the receiver's data outside a partition's shards. Processors that join signals
 * hold none that came with a partition, and are left alone unless `without_partition` data is wanted too. */
void source_flush_shared(struct component *self, bool without_partition);

/* Keeps a message that cannot be read as a dead letter, if there is a folder for them, and logs it. */
void source_bury(struct component *self, enum signal signal, struct slice body, const char *reason);
