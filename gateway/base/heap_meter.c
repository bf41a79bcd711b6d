#include "base/heap_meter.h"

#include <malloc.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap sets these
 * names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void __real_free(void *memory);

/* Weak, since a test that fails allocations has its own. */
__attribute__((weak)) void *__wrap_malloc(size_t size);
__attribute__((weak)) void *__wrap_calloc(size_t count, size_t size);
__attribute__((weak)) void *__wrap_realloc(void *memory, size_t size);
__attribute__((weak)) void __wrap_free(void *memory);

static _Thread_local struct heap_meter *current;

void heap_meter_set(struct heap_meter *meter) {
    current = meter;
}

static bool admit(size_t extra) {
    if (extra > SIZE_MAX / 4) return false;
    return current->used + extra <= current->granted || current->request(current, current->used + extra);
}

static void *count_in(void *memory) {
    current->used += malloc_usable_size(memory);
    return memory;
}

/* The task may free what was allocated before it began. */
static void count_out(size_t size) {
    current->used -= MIN(size, current->used);
}

void *__wrap_malloc(size_t size) {
    if (LIKELY(!current)) return __real_malloc(size);
    return admit(size) ? count_in(__real_malloc(size)) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    if (LIKELY(!current)) return __real_calloc(count, size);
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || !admit(total)) return NULL;
    return count_in(__real_calloc(count, size));
}

void *__wrap_realloc(void *memory, size_t size) {
    if (LIKELY(!current)) return __real_realloc(memory, size);
    size_t old_size = malloc_usable_size(memory);
    if (size > old_size && !admit(size - old_size)) return NULL;
    void *moved = __real_realloc(memory, size);
    if (moved) count_out(old_size);
    return count_in(moved);
}

void __wrap_free(void *memory) {
    if (UNLIKELY(current)) count_out(malloc_usable_size(memory));
    __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
