/* store/format/chunk.h: reads the blobs that store_parcel_of_batch() made.
 * Zeroed structs are ready, and may be used again. What they point to lasts until then. */
#pragma once

#include "store/format/entries.h"
#include "store/format/format.h"

struct chunk_thread {
    struct thread ids;
    struct slice name;
};

struct chunk_link {
    struct link link;
    uint32_t outer;
};

/* What a chunk's profiles share. Entry 0 of each table is empty. */
struct chunk {
    struct column_reader summary, body;
    VECTOR(struct stored_attribute) attributes;
    VECTOR(struct run) lists;
    VECTOR(uint32_t) list_members;
    VECTOR(struct chunk_thread) threads;
    VECTOR(struct chunk_link) links;
    int64_t lost_samples, lost_activations;
    uint32_t lower_bounds;
    bool intervals_guessed;
};

/* `parts` is KEEP_ATTRIBUTES, KEEP_THREADS, both or neither. The other tables, and the links,
 * come out empty. */
bool chunk_read_summary(struct chunk *chunk, struct slice summary, unsigned parts, struct error *err);
bool chunk_read_links(struct chunk *chunk, struct slice body, struct error *err);
void chunk_free(struct chunk *chunk);

struct stored_profile {
    struct column_reader blob;
    int64_t period, start_ns, end_ns, usual_value;
    /* Their `stack` is in a symbol table, and their other numbers are the chunk's, or 0 where that was not
     * read. */
    VECTOR(struct sample) groups, samples;
};

/* Fills all but the samples. */
bool stored_profile_read_totals(struct stored_profile *profile, const struct chunk *chunk,
                                struct slice stacks, struct slice totals, struct error *err);
bool stored_profile_read_samples(struct stored_profile *profile, const struct chunk *chunk,
                                 struct slice samples, struct error *err); /* After the totals. */
void stored_profile_free(struct stored_profile *profile);
