#include "processors/correlate/emitted_spans.h"

#define MOST_IN_A_GENERATION 4096

static void generation_free(struct emitted_generation *generation) {
    VECTOR_FREE(&generation->list);
    index_free(&generation->index);
}

/* The new generation starts in the memory of the one that it forgets. */
static void rotate(struct emitted_spans *emitted_spans) {
    struct emitted_generation forgotten = emitted_spans->old;
    emitted_spans->old = emitted_spans->young;
    emitted_spans->young = forgotten;
    emitted_spans->young.list.count = 0;
    index_clear(&emitted_spans->young.index);
}

void emitted_spans_add(struct emitted_spans *emitted_spans, const struct emitted_span *emitted) {
    struct emitted_generation *young = &emitted_spans->young;
    if (young->list.count == MOST_IN_A_GENERATION) rotate(emitted_spans);
    if (!index_reserve(&young->index, 1) || !VECTOR_PUSH(&young->list, *emitted)) return;
    uint32_t hash = (uint32_t)hash_pair(emitted->span_id, 0);
    struct index_slot *slot;
    INDEX_PROBE(&young->index, hash, slot) {
        if (slot->hash == hash && young->list.items[slot->item - 1].span_id == emitted->span_id) return;
    }
    index_fill(&young->index, slot, hash, (uint32_t)young->list.count);
}

static const struct emitted_span *find_in(const struct emitted_generation *generation, uint64_t span_id) {
    if (!generation->list.count) return NULL;
    uint32_t hash = (uint32_t)hash_pair(span_id, 0);
    struct index_slot *slot;
    INDEX_PROBE(&generation->index, hash, slot) {
        const struct emitted_span *emitted = &generation->list.items[slot->item - 1];
        if (slot->hash == hash && emitted->span_id == span_id) return emitted;
    }
    return NULL;
}

const struct emitted_span *emitted_spans_find(const struct emitted_spans *emitted_spans, uint64_t span_id) {
    const struct emitted_span *young = find_in(&emitted_spans->young, span_id);
    return young ? young : find_in(&emitted_spans->old, span_id);
}

void emitted_spans_age(struct emitted_spans *emitted_spans, int64_t lifetime_ns, int64_t now_ns) {
    if (now_ns - emitted_spans->young_since_ns < lifetime_ns) return;
    emitted_spans->young_since_ns = now_ns;
    generation_free(&emitted_spans->old);
    rotate(emitted_spans);
}

size_t emitted_spans_bytes(const struct emitted_spans *emitted_spans) {
    return VECTOR_BYTES(&emitted_spans->young.list) + index_bytes(&emitted_spans->young.index) +
           VECTOR_BYTES(&emitted_spans->old.list) + index_bytes(&emitted_spans->old.index);
}

void emitted_spans_free(struct emitted_spans *emitted_spans) {
    generation_free(&emitted_spans->young);
    generation_free(&emitted_spans->old);
}
