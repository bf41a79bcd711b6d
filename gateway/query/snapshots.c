#include "query/snapshots.h"

#include "base/clock.h"

/* A chunk may be held back or lost, so one missing period proves nothing. */
#define SILENT_PERIODS 3
#define LEAST_SILENCE_NS (30 * NS_PER_S)

bool snapshot_has_samples_in_time(const struct selection *selection, struct extent window,
                                  struct sample_rows rows) {
    bool window_overlaps = selection_overlaps(selection, window.start_ns, window.end_ns);
    for (size_t i = 0; i < rows.count; i++) {
        struct sample sample = rows.items[i];
        if (sample_cut(&sample, window_overlaps, selection->from.ns, selection->to.ns)) return true;
    }
    return false;
}

/* No JVM says that it stops. One counts as stopped if it has been silent for a few of its periods while
 * another of its service went on, or if another began only after its last chunk. */
static bool has_stopped(const struct jvm_lifetime *jvm, const struct jvm_lifetime *latest) {
    int64_t most_silence_ns = MAX(clamped_multiply(jvm->period_ns, SILENT_PERIODS), LEAST_SILENCE_NS);
    return clamped_subtract(latest->last_ns, jvm->last_ns) > most_silence_ns ||
           (jvm->last_ns <= latest->first_ns && jvm->first_ns < latest->first_ns);
}

static int compare_services(const void *a, const void *b) {
    return slice_compare(((const struct jvm_lifetime *)a)->service,
                         ((const struct jvm_lifetime *)b)->service);
}

bool find_stopped_jvms(const struct selection *selection, struct jvm_lifetimes *jvms, struct map *stopped) {
    VECTOR_SORT(&jvms->list, compare_services);
    struct jvm_lifetime *items = jvms->list.items;
    bool ok = true;
    for (size_t first = 0, end; first < jvms->list.count; first = end) {
        struct jvm_lifetime latest = {.first_ns = INT64_MIN, .last_ns = INT64_MIN};
        for (end = first; end < jvms->list.count && !compare_services(&items[end], &items[first]); end++) {
            items[end].last_ns = MIN(items[end].last_ns, selection->to.ns);
            if (items[end].is_clock_ahead) continue;
            latest.first_ns = MAX(latest.first_ns, items[end].first_ns);
            latest.last_ns = MAX(latest.last_ns, items[end].last_ns);
        }
        for (size_t i = first; ok && i < end; i++)
            if (has_stopped(&items[i], &latest)) ok = map_put(stopped, items[i].id, 1);
    }
    VECTOR_FREE(&jvms->list);
    return ok;
}
