#include "processors/correlate/outcomes.h"

static const char *const outcome_names[OUTCOME_COUNT] = {
    [OUTCOME_INFERRED] = "inferred",
    [OUTCOME_NOTHING_TO_ADD] = "nothing_to_add",
    [OUTCOME_NO_SAMPLES] = "no_samples",
    [OUTCOME_TIME_IN_CHILDREN] = "time_in_children",
    [OUTCOME_ON_NO_THREAD] = "on_no_thread",
    [OUTCOME_BEFORE_RECORDING] = "before_recording",
    [OUTCOME_UNSAMPLED_TRACE] = "unsampled_trace",
    [OUTCOME_NOT_KEPT] = "not_kept",
    [OUTCOME_NOT_A_JVM] = "not_a_jvm",
    [OUTCOME_SHUTDOWN] = "shutdown",
    [OUTCOME_NO_CHUNKS] = "no_chunks",
    [OUTCOME_INSTANCE_IDS_DIFFER] = "instance_ids_differ",
    [OUTCOME_CHUNK_TOO_LATE] = "chunk_too_late",
    [OUTCOME_SPAN_TOO_LATE] = "span_too_late",
    [OUTCOME_SPAN_TOO_LONG] = "span_too_long",
    [OUTCOME_MEMORY_LIMIT] = "memory_limit",
    [OUTCOME_LABELS_DROPPED] = "labels_dropped",
    [OUTCOME_NOT_FOLLOWED] = "not_followed",
    [OUTCOME_NO_LABELS] = "no_labels",
    [OUTCOME_NO_WALL_SAMPLES] = "no_wall_samples",
    [OUTCOME_ALL_FRAMES_EXCLUDED] = "all_frames_excluded",
    [OUTCOME_STACKS_CUT] = "stacks_cut",
};

static const struct metric outcome_metric = {
    .name = "profgate_correlate_spans",
    .help = "Real spans that left, by whether they got inferred spans, or why not."};

static const struct metric counter_metrics[COUNTER_COUNT] = {
    [COUNTER_INFERRED_SPANS] = {.name = "profgate_correlate_inferred_spans", .help = "Inferred spans made."},
    [COUNTER_INFERRED_OVER_CAP] = {.name = "profgate_correlate_inferred_spans_over_cap",
                                   .help =
                                       "Calls that got no span because of the caps per span and per trace."},
    [COUNTER_CHILDREN_MOVED] = {.name = "profgate_correlate_children_moved",
                                .help = "Real spans moved under an inferred span."},
    [COUNTER_CHILDREN_APART] =
        {.name = "profgate_correlate_children_apart",
         .help = "Child spans that could not be moved, since they left without their parent."},
    [COUNTER_ENDPOINTS_OVER_CAP] =
        {.name = "profgate_correlate_endpoints_over_cap",
         .help = "Local root spans with a name or an attribute past endpoints.max_values."},
    [COUNTER_LABELS_EXPIRED] = {.name = "profgate_correlate_labels_expired",
                                .help = "Labelled spans that had not come by the end of retention."},
    [COUNTER_LABELS_SHED] = {.name = "profgate_correlate_labels_shed",
                             .help = "Labelled spans forgotten at the memory limit."},
    [COUNTER_PROFILES_EARLY] =
        {.name = "profgate_correlate_profiles_left_early",
         .help = "Chunks whose profiles stopped waiting for labels or spans at the memory limit."},
};

const char *outcome_name(enum correlate_outcome outcome) {
    return outcome_names[outcome];
}

static void publish(const uint64_t *own, _Atomic uint64_t *shared, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (own[i]) atomic_fetch_add_explicit(&shared[i], own[i], memory_order_relaxed);
}

void counts_publish(struct counts *counts, struct shared_counts *shared) {
    publish(counts->outcomes, shared->outcomes, OUTCOME_COUNT);
    publish(counts->counters, shared->counters, COUNTER_COUNT);
    *counts = (struct counts){0};
}

void counts_collect(const struct shared_counts *shared, struct metrics_page *page) {
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        metrics_add(page, &outcome_metric, "outcome", outcome_names[i],
                    (double)atomic_load(&shared->outcomes[i]));
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        metrics_add(page, &counter_metrics[i], NULL, NULL, (double)atomic_load(&shared->counters[i]));
}
