#include "query/span_labels.h"

#include "base/map.h"

static int compare_nesting(const void *first, const void *second) {
    const struct activation *a = first, *b = second;
    return a->thread != b->thread       ? COMPARE(a->thread, b->thread)
           : a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                        : COMPARE(b->end_ns, a->end_ns);
}

/* A link that correlation completed is another entry for the same span, so span IDs decide. */
static bool find_by_span(const struct batch *batch, struct map *outer_by_span) {
    const struct link *links = batch->dictionary.links.items;
    VECTOR(struct activation) sorted = {0};
    if (!VECTOR_RESERVE(&sorted, batch->activations.count)) return false;
    VECTOR_EACH(activation, &batch->activations)
        if (activation->link) sorted.items[sorted.count++] = *activation;
    VECTOR_SORT(&sorted, compare_nesting);
    struct activation *open = sorted.items; /* The stack reuses the places that were passed. */
    size_t depth = 0;
    bool ok = true;
    VECTOR_EACH(next, &sorted) {
        while (depth && (open[depth - 1].thread != next->thread || open[depth - 1].end_ns < next->end_ns))
            depth--;
        uint64_t span = id_number(links[next->link].span_id);
        uint32_t outer = depth ? open[depth - 1].link : 0;
        if (outer && id_number(links[outer].span_id) != span && !map_get(outer_by_span, span))
            ok = ok && map_put(outer_by_span, span, outer);
        open[depth++] = *next;
    }
    VECTOR_FREE(&sorted);
    return ok;
}

uint32_t *find_outer_links(const struct batch *batch) {
    struct map outer_by_span = {0};
    size_t count = batch->dictionary.links.count;
    uint32_t *outer = find_by_span(batch, &outer_by_span) ? calloc(count, sizeof *outer) : NULL;
    for (size_t i = 1; outer && i < count; i++)
        outer[i] = (uint32_t)map_get(&outer_by_span, id_number(batch->dictionary.links.items[i].span_id));
    map_free(&outer_by_span);
    return outer;
}

struct extent *find_link_extents(const struct batch *batch) {
    struct extent *extents = calloc(batch->dictionary.links.count, sizeof *extents);
    if (!extents) return NULL;
    for (size_t i = 0; i < batch->dictionary.links.count; i++) extents[i] = EXTENT_EMPTY;
    VECTOR_EACH(label, &batch->activations)
        extent_join(&extents[label->link], label->start_ns, label->end_ns);
    VECTOR_EACH(profile, &batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples)
            if (sample->time_ns)
                extent_join(&extents[sample->link], sample->time_ns,
                            clamped_add(sample->time_ns, sample->span_ns));
    return extents;
}
