#include "model/spans.h"

#include "base/hash.h"

struct span_list *span_list_new(void) {
    struct span_list *list = calloc(1, sizeof *list);
    if (list) atomic_init(&list->references, 1);
    return list;
}

struct span_list *span_list_retain(struct span_list *list) {
    if (list) atomic_fetch_add_explicit(&list->references, 1, memory_order_relaxed);
    return list;
}

void span_list_release(struct span_list *list) {
    if (!list || atomic_fetch_sub_explicit(&list->references, 1, memory_order_acq_rel) > 1) return;
    arena_free(&list->arena);
    VECTOR_FREE(&list->spans);
    VECTOR_FREE(&list->scopes);
    index_free(&list->scope_index);
    free(list);
}

bool span_list_is_shared(const struct span_list *list) {
    return atomic_load_explicit(&list->references, memory_order_acquire) > 1;
}

size_t span_list_bytes(const struct span_list *list) {
    return sizeof *list + list->arena.size + VECTOR_BYTES(&list->spans) + VECTOR_BYTES(&list->scopes) +
           index_bytes(&list->scope_index);
}

static bool keep(struct span_list *list, struct slice *bytes) {
    size_t size = bytes->size;
    *bytes = arena_copy(&list->arena, *bytes);
    return bytes->size == size;
}

bool span_list_reserve(struct span_list *list, size_t spans, size_t bytes) {
    struct arena *arena = &list->arena;
    if (spans > list->spans.capacity - list->spans.count) {
        struct span *items = reallocarray(list->spans.items, list->spans.count + spans, sizeof *items);
        if (!items) return false;
        list->spans.items = items;
        list->spans.capacity = list->spans.count + spans;
    }
    bytes = (bytes + 8 * spans + 8) & ~(size_t)7; /* The arena rounds each copy up. */
    if (bytes <= (size_t)((uintptr_t)arena->end - (uintptr_t)arena->at)) return true;
    uint8_t *room = arena_grow(arena, bytes);
    if (!room) return false;
    arena->at = room;
    arena->end = room + bytes;
    return true;
}

bool span_list_add_scope(struct span_list *list, struct slice scope, uint32_t *position) {
    if (!index_reserve(&list->scope_index, 1)) return false;
    uint32_t hash = (uint32_t)hash_bytes(scope);
    struct index_slot *slot;
    INDEX_PROBE(&list->scope_index, hash, slot) {
        *position = slot->item - 1;
        if (slot->hash == hash && slice_equal(list->scopes.items[*position], scope)) return true;
    }
    *position = (uint32_t)list->scopes.count;
    if (!keep(list, &scope) || !VECTOR_PUSH(&list->scopes, scope)) return false;
    index_fill(&list->scope_index, slot, hash, *position + 1);
    return true;
}

bool span_list_add_in_scope(struct span_list *list, const struct span *span) {
    struct span copy = *span;
    return keep(list, &copy.bytes) && VECTOR_PUSH(&list->spans, copy);
}

bool span_list_add(struct span_list *list, const struct span *span, struct slice scope) {
    struct span copy = *span;
    const struct span *last = list->spans.count ? &list->spans.items[list->spans.count - 1] : NULL;
    if (last && slice_equal(span_list_scope_of(list, last), scope))
        copy.scope = last->scope;
    else if (!span_list_add_scope(list, scope, &copy.scope))
        return false;
    return span_list_add_in_scope(list, &copy);
}

bool span_list_add_all(struct span_list *list, const struct span_list *from) {
    /* Each scope is looked up once, however large it is and however many spans name it. */
    uint32_t *positions = calloc(from->scopes.count + 1, sizeof *positions);
    size_t before = list->spans.count;
    bool ok = positions && VECTOR_RESERVE(&list->spans, from->spans.count);
    for (size_t i = 0; ok && i < from->scopes.count; i++)
        ok = span_list_add_scope(list, from->scopes.items[i], &positions[i]);
    for (size_t i = 0; ok && i < from->spans.count; i++) {
        struct span span = from->spans.items[i];
        span.scope = positions[span.scope];
        ok = span_list_add_in_scope(list, &span);
    }
    if (!ok) list->spans.count = before;
    free(positions);
    return ok;
}

bool span_list_own(struct span_list **list, struct error *err) {
    if (!span_list_is_shared(*list)) return true;
    struct span_list *copy = span_list_new();
    if (!copy || !span_list_add_all(copy, *list)) {
        span_list_release(copy);
        return error_no_memory(err);
    }
    span_list_release(*list);
    *list = copy;
    return true;
}
