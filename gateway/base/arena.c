#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define SMALLEST_BLOCK ((size_t)512)
#define LARGEST_BLOCK MIB

struct arena_block {
    struct arena_block *next;
    uint8_t bytes[];
};

void *arena_grow(struct arena *arena, size_t size) {
    size_t rounded = (size + 7) & ~(size_t)7;
    size_t usual = MIN(MAX(arena->size, SMALLEST_BLOCK), LARGEST_BLOCK);
    /* A large request gets a block of its own, so the room left in the current one is not lost. */
    bool alone = rounded > usual / 2;
    size_t capacity = alone ? rounded : usual;
    bool allowed = size < SIZE_MAX / 4 && (!arena->limit || arena->size + capacity <= arena->limit);
    struct arena_block *block = allowed ? malloc(sizeof *block + capacity) : NULL;
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size += capacity;
    if (!alone) {
        arena->at = block->bytes + rounded;
        arena->end = block->bytes + capacity;
    }
    return block->bytes;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
    void *memory = arena_alloc(arena, total);
    return memory ? memset(memory, 0, total) : NULL;
}

struct slice arena_copy(struct arena *arena, struct slice bytes) {
    void *copy = bytes.size ? arena_alloc(arena, bytes.size) : NULL;
    return copy ? slice_from(memcpy(copy, bytes.data, bytes.size), bytes.size) : (struct slice){0};
}

char *arena_text(struct arena *arena, struct slice text) {
    char *copy = arena_alloc(arena, text.size + 1);
    if (!copy) return NULL;
    if (text.size) memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = size < 0 ? NULL : arena_alloc(arena, (size_t)size + 1);
    if (!text) return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)size + 1, format, args);
    va_end(args);
    return text;
}

void arena_free(struct arena *arena) {
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){.limit = arena->limit};
}
