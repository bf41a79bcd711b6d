/* model/resource.h: the attributes that say which process data came from.
 * Ownership: counted. Threads: change a resource only before it is shared; after that, change a copy. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "model/value.h"

#include <stdatomic.h>

/* Look-ups are linear, so a sender must not choose the count. SDKs stop at 128. */
#define RESOURCE_MOST_ATTRIBUTES 1024

/* The attribute that lists, with commas between, those that were a Pyroscope client's own labels. */
#define RESOURCE_SENDER_LABELS "pyroscope.labels"

struct resource_attribute {
    struct slice key;
    struct value value;
};

struct resource {
    atomic_int references;
    struct arena arena;
    VECTOR(struct resource_attribute) attributes; /* Keys are unique, in the order first set. */
    struct slice schema_url;                      /* In the arena. */
    struct slice other_fields; /* In the arena: the OTLP Resource's encoded fields besides its attributes. */
};

struct resource *resource_new(void); /* Both give NULL when memory runs out. */
struct resource *resource_copy(const struct resource *resource);
struct resource *resource_retain(struct resource *resource);
void resource_release(struct resource *resource); /* Accepts NULL. */

/* Copies both, and repairs bad UTF-8. False when memory runs out, or past RESOURCE_MOST_ATTRIBUTES. */
bool resource_set(struct resource *resource, struct slice key, struct value value);
void resource_remove(struct resource *resource, struct slice key);

/* Both accept a NULL resource. */
const struct value *resource_get(const struct resource *resource, struct slice key); /* NULL if absent. */
struct slice resource_text(const struct resource *resource, const char *key); /* Empty unless a string. */

bool resource_equal(const struct resource *a, const struct resource *b); /* In any order of attributes. */
size_t resource_bytes(const struct resource *resource);                  /* Of memory. */
