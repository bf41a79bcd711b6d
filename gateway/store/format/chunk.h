/* store/format/chunk.h: reads the blobs that block_encode_batch() made.
 * Zeroed structs are ready, and may be used again. What they point to lasts until then. */
#pragma once

#include "store/format/columns.h"
#include "store/format/format.h"

/* What a chunk's profiles share. */
struct chunk {
    struct column_reader summary, body;
    /* It has attributes, their lists, threads and links under their stored numbers. Its texts are borrowed
     * and its indexes are empty, so it can be read and imported from, but not searched or added to. */
    struct dictionary dictionary;
    VECTOR(uint32_t) outer_links; /* They are as find_outer_links() gives them. */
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
/* Call it after reading the totals. */
bool stored_profile_read_samples(struct stored_profile *profile, const struct chunk *chunk,
                                 struct slice samples, struct error *err);
void stored_profile_free(struct stored_profile *profile);
