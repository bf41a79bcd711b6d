#include "base/vector.h"

#include <string.h>

bool vector_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size) {
    if (extra > SIZE_MAX / 4 / item_size - count) return false;
    size_t wanted = MAX(count + extra, MAX(*capacity * 2, (size_t)4));
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, wanted * item_size);
    if (!memory) return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = wanted;
    return true;
}
