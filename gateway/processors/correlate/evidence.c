#include "processors/correlate/evidence.h"

#define DEFAULT_INTERVAL_NS (20 * NS_PER_MS)
/* A mean of so many rows is near enough, and costs a chunk next to nothing. */
#define ROWS_FOR_INTERVAL 64

/* A wall sample weighs the time since its thread's last one. */
static int64_t measure_interval(const struct profile *wall) {
    int64_t total_ns = 0, count = 0;
    size_t step = wall->samples.count / ROWS_FOR_INTERVAL + 1;
    for (size_t i = 0; i < wall->samples.count; i += step) {
        total_ns = clamped_add(total_ns, wall->samples.items[i].value);
        count = clamped_add(count, wall->samples.items[i].count);
    }
    return sane_time(MAX(wall->period, count > 0 ? total_ns / count : 0));
}

static void note_dropped_labels(struct jvm_evidence *evidence, const struct batch *batch) {
    struct time_window *dropped = &evidence->labels_dropped;
    bool continues = sane_time(batch->start_ns) - dropped->end_ns < NS_PER_S;
    if (!continues) dropped->start_ns = sane_time(batch->start_ns);
    dropped->end_ns = sane_time(batch->end_ns);
}

void evidence_add_chunk(struct jvm_evidence *evidence, const struct batch *batch) {
    for (enum agent_fact fact = 0; fact < AGENT_FACT_COUNT; fact++)
        agent_setup_set(&evidence->agent, fact,
                        dictionary_string(&batch->dictionary, batch->agent_facts[fact]));
    const struct profile *wall = batch_find_profile(batch, PROFILE_WALL);
    if (wall && wall->samples.count) evidence->wall_interval_ns = measure_interval(wall);
    if (batch->lost_activations) note_dropped_labels(evidence, batch);
}

int64_t evidence_interval_ns(const struct jvm_evidence *evidence) {
    return evidence->wall_interval_ns ? evidence->wall_interval_ns : DEFAULT_INTERVAL_NS;
}
