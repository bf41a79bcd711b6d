/* extensions/viewer/sieve.h: reads a selection's samples through the tests that only the viewer has.
 * The tests see each sample before it is added up, so they cost no memory that follows the samples. */
#pragma once

#include "extensions/viewer/query.h"

#define POOL_OF_UNNAMED_THREADS "[unnamed]"

struct sieve_visitor {
    unsigned needs; /* What it reads besides stacks, as enum merge_keep. */
    /* It gives false when memory runs out. The dictionary is the same each time, and grows. */
    bool (*visit)(void *context, const struct dictionary *dictionary, const struct sample *sample);
    void *context;
};

struct sifted {
    struct selected_profile profile; /* Release its batch. */
    int64_t idle;                    /* The weight that `hide_idle` left out. */
};

bool sieve_has_tests(const struct parameters *side);

bool sieve_read(struct query *query, const struct parameters *side, struct profile_options options,
                struct sifted *sifted, struct error *err);

/* The visitor gets the samples, and the batch only their dictionary. */
bool sieve_visit(struct query *query, const struct parameters *side, struct sieve_visitor visitor,
                 struct sifted *sifted, struct error *err);

/* The name lasts until `room` is used again. */
struct slice pool_of_thread(struct buffer *room, const struct dictionary *dictionary, uint32_t thread);
