/* Turns frames into locations. A name is six dependent reads away from its frame, and most miss the
 * processor's cache. So frames go through short stages, a window of them at a time, where those reads
 * overlap. */
#include "base/text.h"
#include "formats/jfr/names.h"
#include "formats/jfr/resolver.h"

/* How async-profiler marks a function that is not Java. */
#define NATIVE_DESCRIPTOR SLICE("()L;")
#define WINDOW_SIZE 256
#define USUAL_FRAME_ROOM (4 * JFR_LONGEST_VARINT)
#define USUAL_METHOD_ROOM (3 * JFR_LONGEST_VARINT)

struct frame_draft {
    uint32_t method; /* In the resolver's methods. */
    int32_t line;
    enum frame_kind kind;
};

struct method_draft {
    const struct pool_entry *entry, *owner;
    uint64_t name_key, descriptor_key;
    const uint8_t *name,
        *descriptor; /* As jfr_bound_string() gives them. `name` is NULL if it was not read. */
    bool is_native;  /* Its frame's type says so. */
};

struct window {
    struct frame_draft frames[WINDOW_SIZE];
    struct method_draft methods[WINDOW_SIZE]; /* Those that are new, as are the classes. */
    const struct pool_entry *classes[WINDOW_SIZE];
    size_t method_count, class_count;
};

static const struct jfr_plan *plan_behind(struct jfr_chunk *chunk, const struct jfr_field *field,
                                          enum jfr_meaning meaning) {
    const struct jfr_plan *plan = field && field->type ? jfr_chunk_plan(chunk, field->type) : NULL;
    return plan && plan->meaning == meaning ? plan : NULL;
}

void resolver_bind_frames(struct resolver *resolver, const struct jfr_plan *plan) {
    struct jfr_chunk *chunk = resolver->chunk;
    struct frame_layout *layout = &resolver->frame_layout;
    *layout = (struct frame_layout){.plan = plan, .method_class.table = jfr_empty_table};
    layout->is_usual = plan->plain_room == USUAL_FRAME_ROOM && plan->steps[0].slot == FRAME_METHOD &&
                       plan->steps[1].slot == FRAME_LINE && plan->steps[3].slot == FRAME_TYPE;
    layout->kind = resolver_bind(resolver, plan->fields[FRAME_TYPE], POOL_OF_FRAME_TYPES);
    layout->method = resolver_bind(resolver, plan->fields[FRAME_METHOD], POOL_OF_METHODS);
    plan = layout->method_plan = plan_behind(chunk, plan->fields[FRAME_METHOD], MEANS_METHOD);
    if (!plan) return;
    layout->has_usual_methods = plan->plain_room == USUAL_METHOD_ROOM &&
                                plan->steps[0].slot == METHOD_CLASS && plan->steps[1].slot == METHOD_NAME &&
                                plan->steps[2].slot == METHOD_DESCRIPTOR;
    layout->method_class = resolver_bind(resolver, plan->fields[METHOD_CLASS], POOL_OF_CLASSES);
    layout->method_name = jfr_bind_text(chunk, plan->fields[METHOD_NAME]);
    layout->method_descriptor = jfr_bind_text(chunk, plan->fields[METHOD_DESCRIPTOR]);
    plan = layout->class_plan = plan_behind(chunk, plan->fields[METHOD_CLASS], MEANS_NAMED);
    if (plan) layout->class_name = jfr_bind_text(chunk, plan->fields[NAMED_BY]);
}

static NEVER_INLINE enum frame_kind read_frame_kind(struct resolver *resolver, struct pool_entry *entry) {
    static const char *const descriptions[FRAME_KIND_COUNT] = {[FRAME_INTERPRETED] = "Interpreted",
                                                               [FRAME_C1] = "C1 compiled",
                                                               [FRAME_COMPILED] = "JIT compiled",
                                                               [FRAME_INLINED] = "Inlined",
                                                               [FRAME_JAVA_NATIVE] = "Native",
                                                               [FRAME_CPP] = "C++",
                                                               [FRAME_KERNEL] = "Kernel"};
    if (!entry->offset) return FRAME_JAVA;
    struct slice description = jfr_field_text(resolver->chunk, resolver->frame_layout.kind.field, entry->key);
    entry->resolved = FRAME_JAVA;
    for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++)
        if (descriptions[kind] && slice_is(description, descriptions[kind])) entry->resolved = kind;
    return entry->resolved;
}

struct frame_fields {
    uint64_t method, line, kind;
};

static NEVER_INLINE void read_any_fields(const struct resolver *resolver, size_t offset, uint64_t *slots) {
    struct cursor in = jfr_chunk_cursor(resolver->chunk, offset);
    slots[FRAME_METHOD] = slots[FRAME_LINE] = slots[FRAME_TYPE] = 0;
    jfr_plan_run_checked(resolver->frame_layout.plan, &in, resolver->chunk->bytes.data, slots);
}

static ALWAYS_INLINE struct frame_fields read_fields(struct resolver *resolver, size_t offset) {
    const struct slice bytes = resolver->chunk->bytes;
    if (UNLIKELY(!resolver->frame_layout.is_usual || offset + USUAL_FRAME_ROOM > bytes.size)) {
        read_any_fields(resolver, offset, resolver->slots);
        return (struct frame_fields){resolver->slots[FRAME_METHOD], resolver->slots[FRAME_LINE],
                                     resolver->slots[FRAME_TYPE]};
    }
    const uint8_t *at = bytes.data + offset;
    struct frame_fields fields = {.method = jfr_take_varint(&at)};
    fields.line = jfr_take_varint(&at);
    jfr_take_varint(&at);
    fields.kind = jfr_take_small_varint(&at);
    return fields;
}

/* A method's `resolved` is twice its position plus 2, and 1 more if a native frame led to it. A frame of the
 * other sort reads it again. */
static NEVER_INLINE void find_methods(struct resolver *resolver, const struct distinct_frame *frames,
                                      size_t count, struct window *window) {
    const struct frame_layout *layout = &resolver->frame_layout;
    size_t added = 0;
    for (size_t i = 0; i < count; i++) {
        struct frame_fields fields = read_fields(resolver, frames[i].offset);
        struct pool_entry *entry = jfr_pool_find(&layout->kind.table, fields.kind);
        enum frame_kind kind = LIKELY(entry->resolved) ? entry->resolved : read_frame_kind(resolver, entry);
        entry = jfr_pool_find(&layout->method.table, fields.method);
        uint32_t is_native = !frame_kind_is_java(kind), known = entry->resolved;
        uint32_t is_new = (known == 0) | ((known & 1) ^ is_native);
        window->methods[added].entry = entry;
        window->methods[added].is_native = is_native;
        added += is_new;
        known = choose_flat(is_new, (uint32_t)(resolver->methods.count + added) * 2 + is_native, known);
        if (LIKELY(entry->offset)) entry->resolved = known;
        __builtin_prefetch(resolver->chunk->bytes.data + entry->offset);
        window->frames[i] = (struct frame_draft){known / 2 - 1, MAX((int32_t)fields.line, 0), kind};
    }
    window->method_count = added;
}

/* Into the resolver's slots. */
static ALWAYS_INLINE bool read_method_fields(struct resolver *resolver, const struct pool_entry *entry) {
    const struct frame_layout *layout = &resolver->frame_layout;
    struct jfr_chunk *chunk = resolver->chunk;
    if (UNLIKELY(!entry->offset)) return false;
    if (UNLIKELY(!layout->has_usual_methods || entry->offset + USUAL_METHOD_ROOM > chunk->bytes.size))
        return layout->method_plan && jfr_pool_run(chunk, layout->method_plan, entry, resolver->slots);
    const uint8_t *at = chunk->bytes.data + entry->offset;
    resolver->slots[METHOD_CLASS] = jfr_take_varint(&at);
    resolver->slots[METHOD_NAME] = jfr_take_varint(&at);
    resolver->slots[METHOD_DESCRIPTOR] = jfr_take_varint(&at);
    return true;
}

static NEVER_INLINE void read_methods(struct resolver *resolver, struct window *window) {
    const struct frame_layout *layout = &resolver->frame_layout;
    struct jfr_chunk *chunk = resolver->chunk;
    uint64_t *slots = resolver->slots;
    size_t added = 0;
    for (struct method_draft *draft = window->methods, *end = draft + window->method_count; draft != end;
         draft++) {
        draft->name = NULL;
        if (!read_method_fields(resolver, draft->entry)) continue;
        draft->name_key = slots[METHOD_NAME];
        draft->descriptor_key = slots[METHOD_DESCRIPTOR];
        draft->name = jfr_bound_string(chunk, &layout->method_name, slots[METHOD_NAME]);
        draft->descriptor = jfr_bound_string(chunk, &layout->method_descriptor, slots[METHOD_DESCRIPTOR]);
        __builtin_prefetch(draft->name);
        __builtin_prefetch(draft->descriptor);
        struct pool_entry *owner = jfr_pool_find(&layout->method_class.table, slots[METHOD_CLASS]);
        draft->owner = window->classes[added] = owner;
        if (UNLIKELY(!owner->offset)) continue;
        uint32_t is_new = !owner->resolved;
        added += is_new;
        owner->resolved = choose_flat(is_new, (uint32_t)(resolver->classes.count + added), owner->resolved);
    }
    window->class_count = added;
}

static NEVER_INLINE void read_classes(struct resolver *resolver, const struct window *window) {
    const struct frame_layout *layout = &resolver->frame_layout;
    struct jfr_chunk *chunk = resolver->chunk;
    for (size_t i = 0; i < window->class_count; i++) {
        struct slice written = {0};
        if (UNLIKELY(!layout->class_plan)) {
            written = jfr_field_text(chunk, layout->method_class.field, window->classes[i]->key);
        } else if (jfr_pool_run(chunk, layout->class_plan, window->classes[i], resolver->slots)) {
            uint64_t key = resolver->slots[NAMED_BY];
            written = jfr_bound_text(chunk, &layout->class_name, key,
                                     jfr_bound_string(chunk, &layout->class_name, key));
        }
        resolver->classes.items[resolver->classes.count++] = (struct resolved_class){.written = written};
    }
}

static uint32_t add_library_name(struct resolver *resolver, struct slice written) {
    struct buffer *name = resolver_fresh_name(resolver, written);
    if (!resolver->raw_names) name->size = name_of_temporary_library(name->data, name->size);
    return dictionary_add_string(resolver->dictionary, buffer_slice(name));
}

/* async-profiler gives a native function's library as its class. */
static NEVER_INLINE void add_native_method(struct resolver *resolver, struct resolved_class *library,
                                           struct slice name, struct resolved_method *method) {
    struct dictionary *dictionary = resolver->dictionary;
    if (library && !library->mapping && library->written.size)
        library->mapping = dictionary_add_mapping(
            dictionary, &(struct mapping){.file = add_library_name(resolver, library->written)});
    struct function function = {0};
    if (!resolver->raw_names && name_append_demangled(resolver_fresh_name(resolver, SLICE("")), name)) {
        function.name = dictionary_add_string(dictionary, buffer_slice(&resolver->name));
        function.system_name = dictionary_add_string(dictionary, name);
    } else {
        /* An address without a symbol is named after its library. */
        function.name = add_library_name(resolver, name);
    }
    *method = (struct resolved_method){.function = dictionary_add_function(dictionary, &function),
                                       .mapping = library ? library->mapping : 0,
                                       .is_native = true};
}

static NEVER_INLINE void name_class(struct resolver *resolver, struct resolved_class *owner) {
    struct arena *scratch = &resolver->chunk->scratch;
    uint8_t *room = arena_alloc(scratch, owner->written.size + DICTIONARY_NAME_PADDING);
    if (!room) return;
    struct slice name = name_of_class(room, owner->written, resolver->raw_names);
    /* Repaired before it is measured, so that `class_size` stays true. */
    if (UNLIKELY(!utf8_is_valid(name))) {
        name = dictionary_string(resolver->dictionary, dictionary_add_string(resolver->dictionary, name));
        room = arena_alloc(scratch, name.size + DICTIONARY_NAME_PADDING);
        if (!room) return;
        name.data = memcpy(room, name.data, name.size);
    }
    owner->name = name;
}

static NEVER_INLINE uint32_t add_any_method(struct resolver *resolver, struct slice class_name,
                                            struct slice name) {
    struct buffer *whole = resolver_fresh_name(resolver, class_name);
    if (class_name.size) buffer_byte(whole, '.');
    buffer_append(whole, name.size ? name : SLICE(FRAME_NAME_UNKNOWN));
    struct function function = {.name = dictionary_add_string(resolver->dictionary, buffer_slice(whole))};
    if (function.name && !whole->failed) function.class_size = (uint32_t)class_name.size;
    return dictionary_add_function(resolver->dictionary, &function);
}

/* Whether it is ASCII, and lies where the chunk's own bytes are its padding. */
static ALWAYS_INLINE bool is_plain_name(const struct jfr_chunk *chunk, struct slice name) {
    return name.size <= DICTIONARY_NAME_PADDING &&
           (uintptr_t)name.data - (uintptr_t)chunk->bytes.data <=
               chunk->bytes.size - DICTIONARY_NAME_PADDING &&
           !(continuations_32(name.data) & ((UINT64_C(1) << name.size) - 1));
}

static ALWAYS_INLINE uint32_t add_java_method(struct resolver *resolver, struct resolved_class *owner,
                                              struct slice name) {
    if (owner && !owner->name.size && owner->written.size) name_class(resolver, owner);
    struct slice class_name = owner ? owner->name : SLICE("");
    resolver->chunk->text_budget -= (int64_t)class_name.size;
    uint32_t function = LIKELY(class_name.size && is_plain_name(resolver->chunk, name))
                            ? dictionary_add_method(resolver->dictionary, class_name, name)
                            : 0;
    return LIKELY(function) ? function : add_any_method(resolver, class_name, name);
}

static ALWAYS_INLINE bool has_native_descriptor(struct resolver *resolver, const struct method_draft *draft) {
    const uint8_t *string = draft->descriptor;
    /* The first byte of its size tells most. */
    if (LIKELY(string[0] == STRING_UTF8 && (string[1] & 0x7f) != NATIVE_DESCRIPTOR.size)) return false;
    return slice_equal(jfr_bound_text(resolver->chunk, &resolver->frame_layout.method_descriptor,
                                      draft->descriptor_key, string),
                       NATIVE_DESCRIPTOR);
}

static NEVER_INLINE void add_methods(struct resolver *resolver, const struct window *window) {
    struct resolved_method *method = resolver->methods.items + resolver->methods.count;
    resolver->methods.count += window->method_count;
    for (const struct method_draft *draft = window->methods, *end = draft + window->method_count;
         draft != end; draft++, method++) {
        struct slice name = {0};
        if (LIKELY(draft->name))
            name = jfr_bound_text(resolver->chunk, &resolver->frame_layout.method_name, draft->name_key,
                                  draft->name);
        struct resolved_class *owner =
            name.size && draft->owner->resolved ? &resolver->classes.items[draft->owner->resolved - 1] : NULL;
        if (name.size && (draft->is_native || has_native_descriptor(resolver, draft))) {
            add_native_method(resolver, owner, name, method);
        } else {
            *method = (struct resolved_method){.function = add_java_method(resolver, owner, name)};
        }
    }
}

static NEVER_INLINE void add_locations(struct resolver *resolver, struct distinct_frame *frames, size_t count,
                                       const struct window *window) {
    for (size_t i = 0; i < count; i++) {
        const struct frame_draft *draft = &window->frames[i];
        const struct resolved_method *method = &resolver->methods.items[draft->method];
        enum frame_kind kind =
            method->is_native && frame_kind_is_java(draft->kind) ? FRAME_NATIVE : draft->kind;
        frames[i].location =
            dictionary_add_line(resolver->dictionary, method->function, method->mapping, draft->line, kind);
    }
}

bool resolve_frames(struct resolver *resolver, struct distinct_frame *frames, size_t count) {
    struct window window;
    for (size_t size; count; frames += size, count -= size) {
        size = MIN(count, (size_t)WINDOW_SIZE);
        if (!VECTOR_RESERVE(&resolver->methods, size) || !VECTOR_RESERVE(&resolver->classes, size))
            return false;
        find_methods(resolver, frames, size, &window);
        read_methods(resolver, &window);
        read_classes(resolver, &window);
        add_methods(resolver, &window);
        add_locations(resolver, frames, size, &window);
    }
    return true;
}
