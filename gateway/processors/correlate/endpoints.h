/* processors/correlate/endpoints.h: the names and attributes of a service's local root spans, in bounded
 * number. Once a key has all its values, a new one takes the place of one that has long been unused. */
#pragma once

#include "base/map.h"
#include "model/dictionary.h"
#include "processors/correlate/settings.h"

#define ENDPOINT_NAME_ATTRIBUTE "span.name"
#define ENDPOINT_KEYS (1 + ENDPOINT_MOST_ATTRIBUTES)

/* For the name and then each attribute, its value's number. 0 if the span has none. */
struct endpoint_id {
    uint16_t values[ENDPOINT_KEYS];
};

struct endpoint_value {
    struct value value; /* Its text is from malloc(). */
    int64_t used_ns;
    uint16_t number; /* Each value in one place has another, so that an old number never gives a new value. */
};

struct endpoint_values {
    struct map places; /* By a value's hash, its position in `list`, from 1. */
    VECTOR(struct endpoint_value) list;
    int64_t full_until_ns; /* No value is old enough before then. */
};

/* A zeroed one is ready. */
struct endpoints {
    size_t text_bytes;
    struct endpoint_values keys[ENDPOINT_KEYS];
};

/* A span's name, and then each of the chosen attributes. They borrow from the span. */
struct endpoint_keys {
    struct value values[ENDPOINT_KEYS];
    unsigned present; /* A bit for each. */
};

struct endpoint_keys endpoint_keys_of(const struct endpoint_settings *settings, struct slice span);
struct endpoint_id endpoint_find(struct endpoints *endpoints, const struct endpoint_settings *settings,
                                 const struct endpoint_keys *keys, int64_t now_ns); /* Or adds it. */
bool endpoint_is_capped(struct endpoint_id endpoint); /* One of its values was one too many. */

/* Empty if it has none. Borrowed until the next endpoint_find(). */
struct slice endpoint_name(const struct endpoints *endpoints, const struct endpoint_settings *settings,
                           struct endpoint_id endpoint);

/* As an attribute list of the dictionary. */
uint32_t endpoint_attributes(const struct endpoints *endpoints, const struct endpoint_settings *settings,
                             struct endpoint_id endpoint, struct dictionary *dictionary);

size_t endpoints_bytes(const struct endpoints *endpoints);
void endpoints_free(struct endpoints *endpoints);
