/* processors/correlate/holding.h: holds a JVM's spans, and lets each local trace go when its chunks are in.
 */
#pragma once

#include "processors/correlate/span_batch.h"

/* Takes the message: holds its spans, or sends them on. */
void holding_add(const struct jvm_context *context, struct message *message);

/* What arrived by this time has waited long enough. */
int64_t holding_due_until_ns(const struct jvm_context *context);

/* The usual order: a span is due after `wait`. */
struct sweep_order holding_order(const struct jvm_context *context);
void holding_sweep(const struct jvm_context *context, struct sweep_order order);

/* For a crowded state: sweeps only the span batches that are seen to hold this chunk's spans, while its
 * entries are in the cache. What that misses is left to the next whole sweep. */
void holding_sweep_for_chunk(const struct jvm_context *context, const struct batch *chunk);

/* Hands all held spans back to the pipeline, which routes them anew. If memory runs out, the rest stay. */
void holding_reroute(const struct jvm_context *context);

void holding_discard(struct correlator *correlator, struct jvm_state *jvm);
