#include "model/resource.h"

#include "base/text.h"

struct resource *resource_new(void) {
    struct resource *resource = calloc(1, sizeof *resource);
    if (resource) atomic_init(&resource->references, 1);
    return resource;
}

struct resource *resource_copy(const struct resource *resource) {
    struct resource *copy = resource_new();
    if (!copy) return NULL;
    copy->schema_url = arena_copy(&copy->arena, resource->schema_url);
    copy->other_fields = arena_copy(&copy->arena, resource->other_fields);
    bool ok = !copy->arena.failed;
    VECTOR_EACH(attribute, &resource->attributes)
        ok = ok && resource_set(copy, attribute->key, attribute->value);
    if (ok) return copy;
    resource_release(copy);
    return NULL;
}

struct resource *resource_retain(struct resource *resource) {
    if (resource) atomic_fetch_add_explicit(&resource->references, 1, memory_order_relaxed);
    return resource;
}

void resource_release(struct resource *resource) {
    if (!resource || atomic_fetch_sub_explicit(&resource->references, 1, memory_order_acq_rel) > 1) return;
    arena_free(&resource->arena);
    VECTOR_FREE(&resource->attributes);
    free(resource);
}

static struct resource_attribute *find(const struct resource *resource, struct slice key) {
    VECTOR_EACH(attribute, &resource->attributes) {
        if (slice_equal(attribute->key, key)) return attribute;
    }
    return NULL;
}

static struct slice keep_text(struct arena *arena, struct slice text) {
    if (utf8_is_valid(text)) return arena_copy(arena, text);
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, text);
    arena->failed |= repaired.failed;
    text = arena_copy(arena, buffer_slice(&repaired));
    buffer_free(&repaired);
    return text;
}

bool resource_set(struct resource *resource, struct slice key, struct value value) {
    key = keep_text(&resource->arena, key);
    if (value.kind == VALUE_STRING) value.text = keep_text(&resource->arena, value.text);
    if (value.kind == VALUE_ENCODED) value.text = arena_copy(&resource->arena, value.text);
    if (resource->arena.failed) return false;
    struct resource_attribute *known = find(resource, key);
    if (known) known->value = value;
    return known || (resource->attributes.count < RESOURCE_MOST_ATTRIBUTES &&
                     VECTOR_PUSH(&resource->attributes, (struct resource_attribute){key, value}));
}

void resource_remove(struct resource *resource, struct slice key) {
    struct resource_attribute *found = find(resource, key);
    if (!found) return;
    struct resource_attribute *last = &resource->attributes.items[--resource->attributes.count];
    memmove(found, found + 1, (size_t)(last - found) * sizeof *found);
}

const struct value *resource_get(const struct resource *resource, struct slice key) {
    const struct resource_attribute *found = resource ? find(resource, key) : NULL;
    return found ? &found->value : NULL;
}

struct slice resource_text(const struct resource *resource, const char *key) {
    const struct value *value = resource_get(resource, slice_of(key));
    return value && value->kind == VALUE_STRING ? value->text : (struct slice){0};
}

bool resource_equal(const struct resource *a, const struct resource *b) {
    if (a == b) return true;
    if (a->attributes.count != b->attributes.count || !slice_equal(a->schema_url, b->schema_url) ||
        !slice_equal(a->other_fields, b->other_fields))
        return false;
    for (size_t i = 0; i < a->attributes.count; i++) {
        const struct resource_attribute *own = &a->attributes.items[i], *other = &b->attributes.items[i];
        if (!slice_equal(own->key, other->key)) other = find(b, own->key);
        if (!other || !value_equal(own->value, other->value)) return false;
    }
    return true;
}

size_t resource_bytes(const struct resource *resource) {
    return sizeof *resource + resource->arena.size + VECTOR_BYTES(&resource->attributes);
}
