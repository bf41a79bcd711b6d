#include "formats/jfr/resolver.h"

#include "formats/jfr/names.h"

#include <ctype.h>

#define FIRST_KEY_OF_AGENT (1 << 23)

static size_t pool_size(const struct jfr_chunk *chunk, struct slice name) {
    const struct jfr_type *type = jfr_type_named(chunk->metadata, name);
    return type ? chunk->uses[type->number].pool.count : 0;
}

/* Recorders write little that no sample uses, so the pools' sizes are a good guess. */
bool resolver_prepare(struct resolver *resolver) {
    const size_t most = 1 << 16, usual_depth = 24;
    size_t methods = MIN(pool_size(resolver->chunk, SLICE("jdk.types.Method")), most);
    size_t stacks = MIN(pool_size(resolver->chunk, SLICE("jdk.types.StackTrace")), most);
    dictionary_expect(resolver->dictionary, methods, stacks, stacks * usual_depth);
    resolver->expected_methods = methods;
    resolver->expected_stacks = stacks;
    struct awaited_stacks *awaited = &resolver->awaited;
    awaited->items = arena_alloc(&resolver->chunk->scratch, MOST_AWAITED_STACKS * sizeof *awaited->items);
    awaited->distinct =
        arena_alloc(&resolver->chunk->scratch, MOST_AWAITED_STACKS * sizeof *awaited->distinct);
    return awaited->items && awaited->distinct && VECTOR_RESERVE(&resolver->methods, methods + 256) &&
           VECTOR_RESERVE(&resolver->classes, methods / 2 + 256);
}

void resolver_free(struct resolver *resolver) {
    resolver->dictionary->failed |= resolver->name.failed;
    VECTOR_FREE(&resolver->frame_cache.frames);
    VECTOR_FREE(&resolver->methods);
    VECTOR_FREE(&resolver->classes);
    buffer_free(&resolver->name);
}

struct bound_field resolver_bind(struct resolver *resolver, const struct jfr_field *field,
                                 enum pool_use use) {
    struct bound_field bound = {field, jfr_empty_table};
    if (!field || field->shape != SHAPE_KEY || !field->type) return bound;
    struct pool *pool = jfr_pool_of(resolver->chunk, field->type);
    if (!pool->use) pool->use = use;
    if (pool->use == use) bound.table = jfr_pool_table(pool);
    return bound;
}

uint32_t resolve_new_thread(struct resolver *resolver, const struct jfr_field *field, uint64_t key,
                            struct pool_entry *entry) {
    struct jfr_chunk *chunk = resolver->chunk;
    uint64_t slots[SLOT_TOTAL];
    const struct jfr_plan *plan =
        entry->offset ? jfr_pool_read(chunk, field->type, entry, MEANS_THREAD, slots) : NULL;
    /* async-profiler's key is the native thread ID, and it leaves out threads that it could not name. */
    struct thread thread = {.os_id = field && chunk->metadata->producer != PRODUCER_JDK ? (int64_t)key : 0};
    if (plan) {
        struct slice name = jfr_text(chunk, plan, slots, THREAD_JAVA_NAME);
        if (!name.size) name = jfr_text(chunk, plan, slots, THREAD_OS_NAME);
        int64_t java_id = jfr_number(chunk, plan, slots, THREAD_JAVA_ID);
        thread = (struct thread){.java_id = MAX(java_id, 0),
                                 .os_id = jfr_number(chunk, plan, slots, THREAD_OS_ID),
                                 .name = dictionary_add_string(resolver->dictionary, name),
                                 .is_virtual = jfr_number(chunk, plan, slots, THREAD_VIRTUAL) != 0};
        /* async-profiler's threads have no such field. Our agent adds virtual ones, with no ID of the system.
         */
        thread.is_virtual |= chunk->metadata->producer == PRODUCER_ASYNC_PROFILER &&
                             key >= FIRST_KEY_OF_AGENT && !thread.os_id;
    }
    uint32_t index = dictionary_add_thread(resolver->dictionary, &thread);
    if (entry->offset) entry->resolved = index;
    return index;
}

static uint32_t list_of_one(struct dictionary *dictionary, struct slice key, struct slice text) {
    if (!text.size) return 0;
    return dictionary_list_with(dictionary, 0,
                                dictionary_add_attribute(dictionary, key, value_string(text), SLICE("")));
}

uint32_t resolve_new_state(struct resolver *resolver, const struct jfr_field *field,
                           struct pool_entry *entry) {
    struct slice text = jfr_field_text(resolver->chunk, field, entry->key);
    if (slice_starts_with(text, SLICE("STATE_"))) text = slice_skip(text, strlen("STATE_"));
    struct buffer *name = resolver_fresh_name(resolver, slice_is(text, "DEFAULT") ? SLICE("") : text);
    for (size_t i = 0; i < name->size; i++) name->data[i] = (uint8_t)tolower(name->data[i]);
    uint32_t list = list_of_one(resolver->dictionary, SLICE(ATTRIBUTE_THREAD_STATE), buffer_slice(name));
    entry->resolved = list + 1;
    return list;
}

struct slice resolve_class_text(struct resolver *resolver, struct slice name) {
    uint8_t *room = buffer_reserve(resolver_fresh_name(resolver, SLICE("")), name.size);
    name = room ? name_of_class(room, name, resolver->raw_names) : SLICE("");
    resolver->name.size = name.size;
    if (!name.size || name.data[0] != '[') return name;
    name = arena_copy(&resolver->chunk->scratch, name);
    name_append_source_type(resolver_fresh_name(resolver, SLICE("")), name);
    return buffer_slice(&resolver->name);
}

/* Valid until the next call. NULL for null. */
static struct resolved_class *find_class(struct resolver *resolver, const struct bound_field *bound,
                                         uint64_t key) {
    struct pool_entry *entry = jfr_pool_find(&bound->table, key);
    if (!entry->offset) return NULL;
    if (!entry->resolved) {
        struct resolved_class fresh = {.written = jfr_field_text(resolver->chunk, bound->field, key)};
        resolver->dictionary->failed |= !VECTOR_PUSH(&resolver->classes, fresh);
        if (resolver->dictionary->failed) return NULL;
        entry->resolved = (uint32_t)resolver->classes.count;
    }
    return &resolver->classes.items[entry->resolved - 1];
}

uint32_t resolve_new_class_attributes(struct resolver *resolver, const struct bound_field *bound,
                                      uint64_t raw) {
    struct resolved_class *known = find_class(resolver, bound, raw);
    struct slice written = known ? known->written : jfr_field_text(resolver->chunk, bound->field, raw);
    uint32_t list = list_of_one(resolver->dictionary, SLICE(ATTRIBUTE_OBJECT_CLASS),
                                resolve_class_text(resolver, written));
    if (known) known->attributes = list;
    return list;
}
