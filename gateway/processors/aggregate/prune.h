/* processors/aggregate/prune.h: folds rare stacks into their callers. */
#pragma once

#include "model/batch.h"

/* Cuts the stacks of each profile so that its call tree keeps only its `most_nodes` heaviest nodes. No value
 * changes, but rows may now be alike. False when memory runs out; some stacks are then left whole, and the
 * batch is sound. */
bool prune_stacks(struct batch *batch, size_t most_nodes);
