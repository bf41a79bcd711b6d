/* formats/otlp/profiles_encoder.h: the dictionary of one otlp_profiles_write(). Samples are written first,
 * and number what they use. The tables follow, with only those entries. */
#pragma once

#include "formats/common/numbering.h"
#include "formats/otlp/attributes.h"
#include "formats/otlp/profiles_shape.h"

/* Strings of our own, which the batch's dictionary does not hold. */
enum otlp_own_key {
    OWN_THREAD_NAME,
    OWN_THREAD_ID,
    OWN_FRAME_TYPE,
    OWN_FRAME_KIND,
    OWN_LOWER_BOUND,
    OWN_BUILD_ID,
    OWN_PERIOD_UNIT,
    OWN_SERVICE,
    OWN_KEY_COUNT
};

/* Up to seven bytes that are written often, with their count in the eighth. 0 until they are known. */
typedef uint64_t ready_bytes;

struct otlp_encoder {
    const struct dictionary *dictionary;
    enum otlp_profile_shape shape;
    struct arena arena; /* Its `failed` stands for every failed allocation. */
    struct numbering stacks, links, functions, mappings;
    struct location_numbering locations;
    uint32_t *string_numbers, *attribute_numbers, *thread_name_numbers; /* The last by string. */
    uint32_t (*thread_numbers)[2];
    ready_bytes *ready_threads, *ready_lists; /* Their attributes' numbers. */
    VECTOR(struct slice) strings;
    struct buffer attributes; /* The table's entries, encoded as they are first used. */
    uint32_t attribute_count;
    uint32_t own_keys[OWN_KEY_COUNT];
    uint32_t service;     /* An attribute for every sample, or 0. */
    uint32_t lower_bound; /* The attribute, once it is made. */
};

bool otlp_encoder_init(struct otlp_encoder *encoder, const struct dictionary *dictionary,
                       enum otlp_profile_shape shape);
bool otlp_encoder_finish(struct otlp_encoder *encoder); /* Frees it. False if memory ran out on the way. */

uint32_t otlp_encoder_string(struct otlp_encoder *encoder, uint32_t string);
uint32_t otlp_encoder_own_string(struct otlp_encoder *encoder, enum otlp_own_key key);

/* The most that otlp_encoder_put_attributes() writes. */
static inline size_t otlp_attributes_room(const struct otlp_encoder *encoder, uint32_t list) {
    return 24 + 5 * dictionary_attribute_list(encoder->dictionary, list).count;
}

static ALWAYS_INLINE uint8_t *put_ready(uint8_t *at, ready_bytes bytes) {
    memcpy(at, &bytes, sizeof bytes);
    return at + (bytes >> 56);
}

/* The slow half of otlp_encoder_put_attributes(). */
uint8_t *otlp_encoder_put_new_attributes(struct otlp_encoder *encoder, uint8_t *at, uint32_t number,
                                         uint32_t list, uint32_t thread);

/* A packed field of attribute indices for a list and a thread, or nothing if both are 0. */
static ALWAYS_INLINE uint8_t *otlp_encoder_put_attributes(struct otlp_encoder *encoder, uint8_t *at,
                                                          uint32_t number, uint32_t list, uint32_t thread) {
    ready_bytes of_thread = encoder->ready_threads[thread], of_list = encoder->ready_lists[list];
    if (UNLIKELY(!of_thread || (list && !of_list)))
        return otlp_encoder_put_new_attributes(encoder, at, number, list, thread);
    uint8_t *start = wire_open_short(at, number);
    return wire_close_short(start, put_ready(put_ready(start, of_thread), of_list));
}

/* Gives every sample the attribute service.name, unless some have their own. */
void otlp_encoder_name_service(struct otlp_encoder *encoder, struct slice name);

void otlp_encoder_write_profile_attributes(struct otlp_encoder *encoder, uint32_t number, uint32_t list,
                                           bool is_lower_bound, struct buffer *out);

void otlp_encoder_write_tables(struct otlp_encoder *encoder, struct buffer *out);
