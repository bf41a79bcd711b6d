#include "processors/correlate/causes/verdict.h"

/* With no method of the application's, the library's stands in. */
static const struct call *method_of(const struct step *step) {
    return step->method ? step->method : step->entry;
}

static uint64_t method_key(const struct critical_path *path, const struct step *step) {
    (void)path;
    return method_of(step) ? method_of(step)->name_hash : 0;
}

static uint64_t activity_key(const struct critical_path *path, const struct step *step) {
    const struct path_span *span = &path->spans.items[step->span];
    if (step->cause == CAUSE_REPEATED_CALLS) return span->call_key;
    if (step->cause == CAUSE_REMOTE) return (uint64_t)step->span + 1;
    if (step->cause == CAUSE_GC) return (uintptr_t)step->pause;
    if (step->cause == CAUSE_CPU_WAIT)
        return 1 + step->is_throttled + 2 * (step->activity == &activity_awaiting_carrier);
    return (uintptr_t)step->activity;
}

static uint64_t party_key(const struct critical_path *path, const struct step *step) {
    (void)path;
    if (!step->blocking || !party_is_named(&step->blocking->party)) return 0;
    return hash_bytes(slice_of(step->blocking->party.method)) | 1;
}

/* Among the steps of a cause, the longest of those whose key has the most time. NULL if no step has a key. */
static const struct step *weightiest(struct critical_path *path, enum cause cause,
                                     uint64_t (*key_of)(const struct critical_path *, const struct step *)) {
    const struct step *first = NULL, *best = NULL;
    uint64_t best_key = 0, best_ns = 0;
    bool has_many_keys = false;
    VECTOR_EACH(step, &path->steps.list) {
        uint64_t key = step->cause == cause ? key_of(path, step) : 0;
        if (!key) continue;
        if (!first) best_key = key;
        if (!first) first = step;
        has_many_keys |= key != best_key;
    }
    if (has_many_keys) map_clear(&path->by_key);
    for (const struct step *step = first;
         has_many_keys && step < path->steps.list.items + path->steps.list.count; step++) {
        uint64_t key = step->cause == cause ? key_of(path, step) : 0;
        uint64_t total_ns = map_get(&path->by_key, key) + (uint64_t)step_length_ns(step);
        if (!key || !map_put(&path->by_key, key, total_ns) || total_ns <= best_ns) continue;
        best_key = key;
        best_ns = total_ns;
    }
    for (const struct step *step = first; step && step < path->steps.list.items + path->steps.list.count;
         step++) {
        if (step->cause == cause && (!best || step_length_ns(step) > step_length_ns(best)) &&
            key_of(path, step) == best_key)
            best = step;
    }
    return best;
}

static const struct party *party_of(struct critical_path *path, const struct verdict *verdict) {
    if (verdict->cause == CAUSE_GC) return recording_pauser(path->recording, verdict->step->pause);
    const struct step *step = path->blockings.count ? weightiest(path, verdict->cause, party_key) : NULL;
    return step ? &step->blocking->party : NULL;
}

struct verdict verdict_of(struct critical_path *path) {
    struct verdict verdict = {0};
    VECTOR_EACH(step, &path->steps.list) {
        verdict.times_ns[step->cause] += step_length_ns(step);
        verdict.throttled_ns += step->is_throttled ? step_length_ns(step) : 0;
    }
    for (enum cause cause = 1; cause < CAUSE_COUNT; cause++)
        if (verdict.times_ns[cause] && verdict.times_ns[cause] >= verdict.times_ns[verdict.cause])
            verdict.cause = cause;
    verdict.step = weightiest(path, verdict.cause, activity_key);
    const struct step *named = weightiest(path, verdict.cause, method_key);
    verdict.method = named ? method_of(named) : NULL;
    VECTOR_EACH(step, &path->steps.list) {
        bool is_in_another = named && method_of(step) && method_key(path, step) != method_key(path, named);
        verdict.other_methods_ns += step->cause == verdict.cause && is_in_another ? step_length_ns(step) : 0;
    }
    if (!verdict.step) return verdict;
    verdict.party = party_of(path, &verdict);
    uint64_t call_key = path->spans.items[verdict.step->span].call_key;
    for (size_t i = 0; verdict.cause == CAUSE_REPEATED_CALLS && i < path->spans.count; i++)
        verdict.calls += path->spans.items[i].call_key == call_key;
    return verdict;
}
