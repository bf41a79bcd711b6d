/* processors/correlate/correlate.h: joins a JVM's profiles with its spans. docs/correlation.md says what
 * users see.
 *
 * The data's way. Whichever of a chunk and a span comes first waits for the other.
 *
 *     chunk -> profiles.c -> timeline.c, totals.c -> for each labelled span, an entry in the span table:
 *                  |                                 the calls that its samples were in, and their totals
 *                  |                                       |
 *     spans -> holding.c -> local_trace.c -> emit.c <- inference.c chooses the calls that become spans
 *                  |              |
 *                  |              +-> tells each entry its trace, local root and endpoint
 *                  +-> sample_links.c copies those to the samples, and the profile leaves
 *
 * causes/ says why each request took its time: critical_path.h there has the overview.
 *
 * A span is held, then matched if the span table has an entry for it, then emitted. It is emitted with its
 * whole local trace, once chunks cover all of that; or when it is due, after `wait`; or at the memory limit.
 * An entry lives from its first label until its span is emitted, or for `retention`. A profile waits until
 * its entries know their requests, or for `wait`.
 *
 * A recording is here one recorder's run of chunks. A segment is one activation of a span, with its samples.
 *
 * The unit is the JVM (state.h), and nothing that one JVM recorded reaches another's spans. All chunks of a
 * service that name no instance share one anonymous JVM state, along with the spans of each instance that
 * sends no chunks of its own. There, a span gets only what comes from chunks that carry its trace's labels.
 *
 * Costs. A chunk costs a pass over its samples. A sweep, which finds the traces that may leave, reads 32
 * bytes of every span that its JVM holds, and parses only those that leave. A JVM is swept after each chunk.
 * In an anonymous state of many JVMs, that sweep takes in only the span batches that the chunk is seen to
 * label, and a whole sweep runs a fixed number of times in `wait`. So a chunk's cost does not grow with the
 * fleet.
 *
 * Threads. The pipeline runs one worker at a time in a shard, and spreads JVMs over the shards. Shards share
 * only the directory (directory.h), the SDKs' metrics and the counters. A shard's lock comes first. Under it,
 * the directory's, a service's or that of the SDKs' metrics may be taken, but never two of those at once. */
#pragma once

#include "pipeline/api/processor.h"

extern const struct component_type correlate_processor;

/* For a new shard that gets all its spans first: they then wait for their labels, or for the flush. */
void correlate_shard_work_offline(void *shard);
