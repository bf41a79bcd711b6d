/* formats/otlp/profiles_encoder.h: the dictionary of one otlp_profiles_write(). Samples are written first,
 * and number what they use. The tables follow, with only those entries. */
#pragma once

#include "formats/common/numbering.h"
#include "formats/otlp/attributes.h"

/* Attributes of our own, which the batch's dictionary does not hold. */
enum otlp_own_key { OWN_THREAD_NAME, OWN_THREAD_ID, OWN_FRAME_TYPE, OWN_FRAME_KIND, OWN_KEY_COUNT };

struct otlp_encoder {
    const struct dictionary *dictionary;
    struct arena arena; /* Its `failed` stands for every failed allocation. */
    struct numbering stacks, links, functions, mappings;
    struct location_numbering locations;
    uint32_t *string_numbers, *attribute_numbers, *thread_name_numbers; /* The last by string. */
    uint32_t (*thread_numbers)[2];
    VECTOR(struct slice) strings;
    struct buffer attributes; /* The table's entries, encoded as they are first used. */
    uint32_t attribute_count;
    uint32_t own_keys[OWN_KEY_COUNT];
};

bool otlp_encoder_init(struct otlp_encoder *encoder, const struct dictionary *dictionary);
bool otlp_encoder_finish(struct otlp_encoder *encoder); /* Frees it. False if memory ran out on the way. */

uint32_t otlp_encoder_string(struct otlp_encoder *encoder, uint32_t string);

/* The most that otlp_encoder_put_attributes() writes. */
static inline size_t otlp_attributes_room(const struct otlp_encoder *encoder, uint32_t list) {
    return 16 + 5 * dictionary_attribute_list(encoder->dictionary, list).count;
}

/* A packed field of attribute indices for a list and a thread, or nothing if both are 0. */
uint8_t *otlp_encoder_put_attributes(struct otlp_encoder *encoder, uint8_t *at, uint32_t number,
                                     uint32_t list, uint32_t thread);

void otlp_encoder_write_tables(struct otlp_encoder *encoder, struct buffer *out);
