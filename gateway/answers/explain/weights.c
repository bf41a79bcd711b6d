#include "answers/explain/weights.h"

void weights_add(struct key_weights *weights, uint64_t key, double weight) {
    size_t position = map_get(&weights->positions, key);
    if (!position) {
        position = weights->entries.count + 1;
        weights->failed |= !VECTOR_PUSH(&weights->entries, (struct key_weight){key, 0}) ||
                           !map_put(&weights->positions, key, position);
    }
    if (weights->failed) return;
    weights->entries.items[position - 1].weight += weight;
    weights->total += weight;
}

static int compare_heaviest_first(const void *first, const void *second) {
    const struct key_weight *a = first, *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->key, b->key);
}

struct key_weight weights_rank(struct key_weights *weights) {
    VECTOR_SORT(&weights->entries, compare_heaviest_first);
    return weights->entries.count ? weights->entries.items[0] : (struct key_weight){0};
}

bool weights_free(struct key_weights *weights) {
    bool ok = !weights->failed;
    map_free(&weights->positions);
    VECTOR_FREE(&weights->entries);
    *weights = (struct key_weights){0};
    return ok;
}
