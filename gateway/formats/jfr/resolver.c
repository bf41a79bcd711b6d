#include "formats/jfr/resolver.h"

#include "base/text.h"
#include "formats/jfr/names.h"

#include <ctype.h>

/* How async-profiler marks a function that is not Java. */
#define NATIVE_DESCRIPTOR SLICE("()L;")

void resolver_free(struct resolver *resolver) {
    resolver->dictionary->failed |= resolver->name.failed;
    VECTOR_FREE(&resolver->frames);
    VECTOR_FREE(&resolver->methods);
    VECTOR_FREE(&resolver->classes);
    buffer_free(&resolver->name);
}

uint32_t resolve_new_thread(struct resolver *resolver, const struct jfr_field *field, uint64_t key,
                            struct pool_entry *entry) {
    struct jfr_chunk *chunk = resolver->chunk;
    uint64_t slots[SLOT_TOTAL];
    const struct jfr_plan *plan =
        entry ? jfr_pool_read(chunk, field->type, entry, MEANS_THREAD, slots) : NULL;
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
    }
    uint32_t index = dictionary_add_thread(resolver->dictionary, &thread);
    if (entry) entry->resolved = index;
    return index;
}

static uint32_t list_of_one(struct dictionary *dictionary, struct slice key, struct slice text) {
    if (!text.size) return 0;
    return dictionary_list_with(dictionary, 0,
                                dictionary_add_attribute(dictionary, key, value_string(text), SLICE("")));
}

static struct buffer *fresh_name(struct resolver *resolver, struct slice start) {
    resolver->name.size = 0;
    buffer_append(&resolver->name, start);
    return &resolver->name;
}

uint32_t resolve_new_state(struct resolver *resolver, const struct jfr_field *field,
                           struct pool_entry *entry) {
    struct slice text = jfr_field_text(resolver->chunk, field, entry->key);
    if (slice_starts_with(text, SLICE("STATE_"))) text = slice_skip(text, strlen("STATE_"));
    struct buffer *name = fresh_name(resolver, slice_is(text, "DEFAULT") ? SLICE("") : text);
    for (size_t i = 0; i < name->size; i++) name->data[i] = (uint8_t)tolower(name->data[i]);
    uint32_t list = list_of_one(resolver->dictionary, SLICE(ATTRIBUTE_THREAD_STATE), buffer_slice(name));
    entry->resolved = list + 1;
    return list;
}

/* Leaves the name in `resolver->name`. */
static struct slice tidy_class_name(struct resolver *resolver, struct slice written) {
    struct buffer *name = fresh_name(resolver, written);
    text_replace_byte(name->data, name->size, '/', '.');
    if (!resolver->raw_names) name->size = name_of_generated_class(name->data, name->size);
    return buffer_slice(name);
}

struct slice resolve_class_text(struct resolver *resolver, struct slice name) {
    name = tidy_class_name(resolver, name);
    if (!name.size || name.data[0] != '[') return name;
    name = arena_copy(&resolver->chunk->scratch, name);
    name_append_source_type(fresh_name(resolver, SLICE("")), name);
    return buffer_slice(&resolver->name);
}

/* Valid until the next call. NULL for null. */
static struct resolved_class *find_class(struct resolver *resolver, const struct jfr_field *field,
                                         uint64_t key) {
    struct pool_entry *entry = resolver_entry(resolver, field, key, POOL_OF_CLASSES);
    if (!entry) return NULL;
    if (!entry->resolved) {
        struct resolved_class fresh = {.written = jfr_field_text(resolver->chunk, field, key)};
        resolver->dictionary->failed |= !VECTOR_PUSH(&resolver->classes, fresh);
        if (resolver->dictionary->failed) return NULL;
        entry->resolved = (uint32_t)resolver->classes.count;
    }
    return &resolver->classes.items[entry->resolved - 1];
}

uint32_t resolve_class_attributes(struct resolver *resolver, const struct jfr_field *field, uint64_t raw) {
    struct resolved_class *known = find_class(resolver, field, raw);
    if (known && known->attributes) return known->attributes;
    struct slice written = known ? known->written : jfr_field_text(resolver->chunk, field, raw);
    uint32_t list = list_of_one(resolver->dictionary, SLICE(ATTRIBUTE_OBJECT_CLASS),
                                resolve_class_text(resolver, written));
    if (known) known->attributes = list;
    return list;
}

static uint32_t add_library_name(struct resolver *resolver, struct slice written) {
    struct buffer *name = fresh_name(resolver, written);
    if (!resolver->raw_names) name->size = name_of_temporary_library(name->data, name->size);
    return dictionary_add_string(resolver->dictionary, buffer_slice(name));
}

/* async-profiler gives a native function's library as its class. */
static struct resolved_method native_method(struct resolver *resolver, struct resolved_class *library,
                                            struct slice name) {
    struct dictionary *dictionary = resolver->dictionary;
    if (library && !library->mapping && library->written.size)
        library->mapping = dictionary_add_mapping(
            dictionary, &(struct mapping){.file = add_library_name(resolver, library->written)});
    struct function function = {0};
    if (!resolver->raw_names && name_append_demangled(fresh_name(resolver, SLICE("")), name)) {
        function.name = dictionary_add_string(dictionary, buffer_slice(&resolver->name));
        function.system_name = dictionary_add_string(dictionary, name);
    } else {
        /* An address without a symbol is named after its library. */
        function.name = add_library_name(resolver, name);
    }
    return (struct resolved_method){.function = dictionary_add_function(dictionary, &function),
                                    .mapping = library ? library->mapping : 0,
                                    .is_native = true};
}

static struct resolved_method java_method(struct resolver *resolver, struct resolved_class *owner,
                                          struct slice name) {
    if (owner && !owner->name.size && owner->written.size) {
        /* Repaired before it is measured, so that `class_size` stays true. */
        struct slice tidy = tidy_class_name(resolver, owner->written);
        owner->name =
            utf8_is_valid(tidy)
                ? arena_copy(&resolver->chunk->scratch, tidy)
                : dictionary_string(resolver->dictionary, dictionary_add_string(resolver->dictionary, tidy));
    }
    struct slice class_name = owner ? owner->name : SLICE("");
    struct buffer *whole = fresh_name(resolver, class_name);
    if (class_name.size) buffer_byte(whole, '.');
    buffer_append(whole, name);
    resolver->chunk->text_budget -= (int64_t)class_name.size;
    struct function function = {.name = dictionary_add_string(resolver->dictionary, buffer_slice(whole))};
    if (function.name && !whole->failed) function.class_size = (uint32_t)class_name.size;
    return (struct resolved_method){.function = dictionary_add_function(resolver->dictionary, &function)};
}

static struct resolved_method read_method(struct resolver *resolver, struct jfr_type *type,
                                          const struct pool_entry *entry, bool is_native) {
    struct jfr_chunk *chunk = resolver->chunk;
    uint64_t slots[SLOT_TOTAL];
    const struct jfr_plan *plan = entry ? jfr_pool_read(chunk, type, entry, MEANS_METHOD, slots) : NULL;
    struct slice name = plan ? jfr_text(chunk, plan, slots, METHOD_NAME) : SLICE("");
    if (!name.size) return java_method(resolver, NULL, SLICE(FRAME_NAME_UNKNOWN));
    const struct jfr_field *class_field = plan->fields[METHOD_CLASS];
    struct resolved_class *owner =
        class_field ? find_class(resolver, class_field, slots[METHOD_CLASS]) : NULL;
    is_native = is_native || slice_equal(jfr_text(chunk, plan, slots, METHOD_DESCRIPTOR), NATIVE_DESCRIPTOR);
    return is_native ? native_method(resolver, owner, name) : java_method(resolver, owner, name);
}

static struct resolved_method find_method(struct resolver *resolver, const struct jfr_field *field,
                                          uint64_t key, bool is_native) {
    struct pool_entry *entry = resolver_entry(resolver, field, key, POOL_OF_METHODS);
    if (entry && entry->resolved) {
        struct resolved_method known = resolver->methods.items[entry->resolved - 1];
        if (known.native_by_frame == is_native || (is_native && known.is_native)) return known;
    }
    struct resolved_method method = read_method(resolver, entry ? field->type : NULL, entry, is_native);
    method.native_by_frame = is_native;
    if (entry && !entry->resolved && VECTOR_PUSH(&resolver->methods, method))
        entry->resolved = (uint32_t)resolver->methods.count;
    return method;
}

static enum frame_kind find_frame_kind(struct resolver *resolver, const struct jfr_field *field,
                                       uint64_t key) {
    static const char *const descriptions[FRAME_KIND_COUNT] = {[FRAME_INTERPRETED] = "Interpreted",
                                                               [FRAME_C1] = "C1 compiled",
                                                               [FRAME_COMPILED] = "JIT compiled",
                                                               [FRAME_INLINED] = "Inlined",
                                                               [FRAME_JAVA_NATIVE] = "Native",
                                                               [FRAME_CPP] = "C++",
                                                               [FRAME_KERNEL] = "Kernel"};
    struct pool_entry *entry = resolver_entry(resolver, field, key, POOL_OF_FRAME_TYPES);
    if (!entry) return FRAME_JAVA;
    if (entry->resolved) return entry->resolved;
    struct slice description = jfr_field_text(resolver->chunk, field, key);
    entry->resolved = FRAME_JAVA;
    for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++)
        if (descriptions[kind] && slice_is(description, descriptions[kind])) entry->resolved = kind;
    return entry->resolved;
}

uint32_t resolve_frame(struct resolver *resolver, const struct jfr_plan *plan, const uint64_t *slots) {
    enum frame_kind kind = find_frame_kind(resolver, plan->fields[FRAME_TYPE], slots[FRAME_TYPE]);
    struct resolved_method method =
        find_method(resolver, plan->fields[FRAME_METHOD], slots[FRAME_METHOD], !frame_kind_is_java(kind));
    if (method.is_native && frame_kind_is_java(kind)) kind = FRAME_NATIVE;
    int32_t line = (int32_t)slots[FRAME_LINE];
    struct location location = {
        .function = method.function, .mapping = method.mapping, .line = MAX(line, 0), .kind = kind};
    return dictionary_add_location(resolver->dictionary, &location);
}
