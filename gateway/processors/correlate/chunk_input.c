#include "processors/correlate/chunk_input.h"

struct span_samples *chunk_samples_of(const struct chunk_input *chunk, const struct link *link) {
    uint64_t span_id = id_number(link->span_id);
    struct span_samples *samples =
        span_id && !link->unsampled ? span_table_touch(chunk->span_table, span_id, chunk->now_ns) : NULL;
    if (!samples) return NULL;
    if (!samples->recorded_from_ns || samples->recording != chunk->recording)
        samples->recorded_from_ns = sane_time(chunk->batch->start_ns);
    samples->recording = chunk->recording;
    if (!samples->root_id) samples->root_id = id_number(link->root_id);
    if (id_is_zero(samples->request.trace_id, TRACE_ID_SIZE))
        memcpy(samples->request.trace_id, link->trace_id, TRACE_ID_SIZE);
    if (chunk->now_ns - samples->created_ns > chunk->settings->max_span_duration_ns) {
        samples->is_overlong = true;
        span_samples_drop_runs(chunk->span_table, samples);
    }
    return samples;
}

void chunk_prefetch_samples(const struct chunk_input *chunk, uint32_t link) {
    map_prefetch(&chunk->span_table->by_span, id_number(chunk->batch->dictionary.links.items[link].span_id));
}
