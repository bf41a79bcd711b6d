/* answers/explain/weights.h: adds weights up by a number, and tells the heaviest. A zeroed one is ready. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct key_weight {
    uint64_t key;
    double weight;
};

struct key_weights {
    struct map positions;
    VECTOR(struct key_weight) entries;
    double total;
    bool failed;
};

void weights_add(struct key_weights *weights, uint64_t key, double weight);

/* Sorts the entries, the heaviest first, and gives that one, or zeros. Nothing may be added afterwards. */
struct key_weight weights_rank(struct key_weights *weights);

/* Leaves it ready. Gives false if memory had run out. */
bool weights_free(struct key_weights *weights);
