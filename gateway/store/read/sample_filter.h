/* store/read/sample_filter.h: the tests of a filter that differ from sample to sample. */
#pragma once

#include "store/format/chunk.h"
#include "store/read/matcher.h"
#include "store/read/span_choice.h"

struct sieve {
    const struct store_filter *filter;
    struct matcher matcher;
    struct span_choice spans;
    struct map roots; /* The span IDs of the requests that the filter's endpoint and durations chose. */
    int64_t requests; /* Those of them that start within its times. */
    /* A sample must lie under one of `roots`. Otherwise, lying there stands in for its `span.name`. */
    bool tests_roots;
    bool tests_links, tests_threads;

    /* By the entries of the current chunk. */
    VECTOR(uint64_t) attribute_bits, list_bits, thread_bits, link_bits;
    VECTOR(uint8_t) link_verdicts;
    VECTOR(struct sample) passed;
};

/* Free it whatever this returns. */
bool sieve_init(struct sieve *sieve, struct store_reader *reader, const struct store_filter *filter,
                struct error *err);
void sieve_free(struct sieve *sieve);

/* What of a chunk it must see, as enum merge_keep, when the source and the profile type give `bits`. */
unsigned sieve_needs(const struct sieve *sieve, uint64_t bits);

bool sieve_judge_chunk(struct sieve *sieve, const struct chunk *chunk); /* False when memory runs out. */

struct sample_rows {
    const struct sample *items;
    size_t count;
};

/* Leaves the rows that pass, until the next call. Times are tested only if `profile` is given. */
bool sieve_apply(struct sieve *sieve, const struct chunk *chunk, uint64_t bits,
                 const struct stored_profile *profile, struct sample_rows *rows);
