/* formats/pprof/pprof_encoder.h: the state of one pprof_write(), which its two halves share. Samples are
 * written first, and number what they use. The tables follow. */
#pragma once

#include "base/wire.h"
#include "formats/common/numbering.h"
#include "formats/pprof/pprof_options.h"

struct pprof_string {
    struct slice text;
    size_t slashed; /* So many of its first bytes have their dots written as slashes. */
};

struct pprof_encoder {
    const struct dictionary *dictionary;
    const struct pprof_options *options;
    struct buffer *out;
    struct arena arena;
    struct location_numbering locations;
    uint32_t *string_numbers; /* By string in the dictionary. */
    VECTOR(struct pprof_string) strings;
    bool cut_a_stack;
};

/* Where a stack was cut, location 1 is the marker and the others follow. */
#define PPROF_MARKER_LOCATION 1

static inline uint32_t pprof_reserved_locations(const struct pprof_encoder *encoder) {
    return encoder->options->max_depth ? PPROF_MARKER_LOCATION : 0;
}

/* `text` must outlive the encoder. Each call adds an entry. */
static inline uint32_t pprof_new_string(struct pprof_encoder *encoder, struct slice text, size_t slashed) {
    encoder->arena.failed |= !VECTOR_PUSH(&encoder->strings, (struct pprof_string){text, slashed});
    return (uint32_t)encoder->strings.count - 1;
}

static inline uint32_t pprof_string(struct pprof_encoder *encoder, uint32_t string) {
    uint32_t *number = &encoder->string_numbers[string];
    if (string && !*number)
        *number = pprof_new_string(encoder, dictionary_string(encoder->dictionary, string), 0);
    return *number;
}

/* Locations, functions, mappings and strings. */
void pprof_write_tables(struct pprof_encoder *encoder);
