#include "formats/jfr/leaks.h"

#include "model/importer.h"

/* Rebuilt at each chunk, so that the stacks of freed memory go too. */
struct leaks {
    struct dictionary dictionary;
    struct heap_events allocations;
};

size_t leaks_bytes(const struct leaks *leaks) {
    return leaks
               ? sizeof *leaks + dictionary_bytes(&leaks->dictionary) + VECTOR_BYTES(&leaks->allocations.list)
               : 0;
}

void leaks_free(struct leaks *leaks) {
    if (!leaks) return;
    dictionary_free(&leaks->dictionary);
    VECTOR_FREE(&leaks->allocations.list);
    free(leaks);
}

static int compare_times(const void *left, const void *right) {
    const struct heap_event *a = left, *b = right;
    return a->sample.time_ns != b->sample.time_ns ? COMPARE(a->sample.time_ns, b->sample.time_ns)
                                                  : COMPARE(a->order, b->order);
}

static int compare_addresses(const void *left, const void *right) {
    const struct heap_event *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : compare_times(a, b);
}

static bool copy_events(struct heap_events *into, struct dictionary *target, const struct heap_events *from,
                        const struct dictionary *source) {
    struct importer importer;
    bool ok = importer_init(&importer, target, source) && VECTOR_RESERVE(&into->list, from->list.count);
    VECTOR_EACH(event, &from->list) {
        if (ok)
            into->list.items[into->list.count++] =
                (struct heap_event){event->address, 0, import_sample(&importer, event->sample)};
    }
    importer_free(&importer);
    return ok && !target->failed;
}

/* Of all that happened at an address, only the last matters. Gives the number that did not fit. */
static size_t keep_live(struct heap_events *events) {
    VECTOR_SORT(&events->list, compare_addresses);
    struct heap_event *list = events->list.items;
    size_t kept = 0;
    for (size_t i = 0; i < events->list.count; i++)
        if (list[i].sample.count && (i + 1 == events->list.count || list[i + 1].address != list[i].address))
            list[kept++] = list[i];
    events->list.count = kept;
    if (kept <= LEAKS_MOST_ALLOCATIONS) return 0;
    VECTOR_SORT(&events->list, compare_times);
    events->list.count = LEAKS_MOST_ALLOCATIONS;
    memmove(list, list + kept - LEAKS_MOST_ALLOCATIONS, LEAKS_MOST_ALLOCATIONS * sizeof *list);
    return kept - LEAKS_MOST_ALLOCATIONS;
}

void leaks_update(struct leaks **leaks, struct heap_events *events, struct batch *batch) {
    if (!*leaks && !events->list.count) return;
    struct leaks *next = calloc(1, sizeof *next);
    struct profile *profile = batch_add_profile(batch, batch_profile_type(batch, PROFILE_NATIVE_LIVE));
    bool ok =
        next && profile && dictionary_init(&next->dictionary) &&
        (!*leaks || copy_events(events, &batch->dictionary, &(*leaks)->allocations, &(*leaks)->dictionary));
    if (ok) {
        batch->lost_samples = clamped_add(batch->lost_samples, (int64_t)keep_live(events));
        VECTOR_EACH(event, &events->list) batch_add_sample(batch, profile, event->sample);
        ok = copy_events(&next->allocations, &next->dictionary, events, &batch->dictionary);
    }
    batch->dictionary.failed |= !ok;
    leaks_free(ok ? *leaks : next);
    if (ok) *leaks = next;
}
