/* base/heap_meter.h: counts what one thread allocates during a task, and fails its allocations past a limit.
 * The linker leads our own calls of malloc(), calloc(), realloc() and free() here, so all code is counted
 * without knowing of it. What a shared library allocates for itself is not. */
#pragma once

#include "base/util.h"

struct heap_meter {
    size_t used, granted;
    /* Raises `granted` to at least `bytes`, or gives false. It must not allocate. */
    bool (*request)(struct heap_meter *meter, size_t bytes);
};

void heap_meter_set(struct heap_meter *meter); /* For the calling thread. NULL ends the counting. */
