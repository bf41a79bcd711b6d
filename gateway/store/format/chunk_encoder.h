/* store/format/chunk_encoder.h: what the two halves of store_parcel_of_batch() share. */
#pragma once

#include "formats/common/numbering.h"
#include "store/format/block.h"

struct chunk_encoder {
    const struct batch *batch;
    struct arena arena;
    struct numbering stacks, lists, threads, links; /* Of the entries that the samples use. */
    struct column_writer columns;
    struct extent extent;
    uint64_t unlabelled_digest; /* Of the samples' times and totals. */
    struct buffer *out;
};

/* Appends a PARCEL_PROFILE. */
bool chunk_encode_profile(struct chunk_encoder *encoder, const struct profile *profile, int64_t now_ns,
                          struct error *err);
