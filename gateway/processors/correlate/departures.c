#include "processors/correlate/departures.h"

#define MOST_IN_A_GENERATION 4096

static void generation_free(struct departure_generation *generation) {
    VECTOR_FREE(&generation->list);
    index_free(&generation->index);
}

/* The new generation starts in the memory of the one that it forgets. */
static void turn_over(struct departures *departures) {
    struct departure_generation forgotten = departures->old;
    departures->old = departures->young;
    departures->young = forgotten;
    departures->young.list.count = 0;
    index_clear(&departures->young.index);
}

void departures_add(struct departures *departures, const struct departure *departure) {
    struct departure_generation *young = &departures->young;
    if (young->list.count == MOST_IN_A_GENERATION) turn_over(departures);
    if (!index_reserve(&young->index, 1) || !VECTOR_PUSH(&young->list, *departure)) return;
    uint32_t hash = (uint32_t)hash_pair(departure->span_id, 0);
    struct index_slot *slot;
    INDEX_PROBE(&young->index, hash, slot) {
        if (slot->hash == hash && young->list.items[slot->item - 1].span_id == departure->span_id) return;
    }
    index_fill(&young->index, slot, hash, (uint32_t)young->list.count);
}

static const struct departure *find_in(const struct departure_generation *generation, uint64_t span_id) {
    if (!generation->list.count) return NULL;
    uint32_t hash = (uint32_t)hash_pair(span_id, 0);
    struct index_slot *slot;
    INDEX_PROBE(&generation->index, hash, slot) {
        const struct departure *departure = &generation->list.items[slot->item - 1];
        if (slot->hash == hash && departure->span_id == span_id) return departure;
    }
    return NULL;
}

const struct departure *departures_find(const struct departures *departures, uint64_t span_id) {
    const struct departure *young = find_in(&departures->young, span_id);
    return young ? young : find_in(&departures->old, span_id);
}

void departures_age(struct departures *departures, int64_t lifetime_ns, int64_t now_ns) {
    if (now_ns - departures->young_since_ns < lifetime_ns) return;
    departures->young_since_ns = now_ns;
    generation_free(&departures->old);
    turn_over(departures);
}

size_t departures_bytes(const struct departures *departures) {
    return VECTOR_BYTES(&departures->young.list) + index_bytes(&departures->young.index) +
           VECTOR_BYTES(&departures->old.list) + index_bytes(&departures->old.index);
}

void departures_free(struct departures *departures) {
    generation_free(&departures->young);
    generation_free(&departures->old);
}
