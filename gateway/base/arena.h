/* base/arena.h: many allocations that are freed together. A zeroed arena is ready. One thread at a time. */
#pragma once

#include "base/slice.h"

struct arena_block;

struct arena {
    uint8_t *at, *end;
    struct arena_block *blocks;
    size_t size;  /* Bytes taken from the system. */
    size_t limit; /* If not 0, an allocation that would take `size` past it fails. */
    bool failed;  /* Set for good by the first allocation that fails. */
};

/* All return NULL, or an empty slice, when memory runs out. Memory is aligned to 8 bytes. */
void *arena_grow(struct arena *arena, size_t size); /* The slow half of arena_alloc(). */

/* An allocation smaller than this comes from `at`. */
static inline size_t arena_room(const struct arena *arena) {
    return (size_t)((uintptr_t)arena->end - (uintptr_t)arena->at);
}

static inline void *arena_alloc(struct arena *arena, size_t size) {
    if (UNLIKELY(size >= arena_room(arena))) return arena_grow(arena, size);
    void *memory = arena->at;
    arena->at += (size + 7) & ~(size_t)7;
    return memory;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size);
struct slice arena_copy(struct arena *arena, struct slice bytes);
char *arena_text(struct arena *arena, struct slice text); /* A copy that ends in NUL. */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
#define ARENA_NEW(arena, type, count) ((type *)arena_zeroed(arena, count, sizeof(type)))

void arena_free(struct arena *arena); /* Leaves it empty and usable, with its limit. */
