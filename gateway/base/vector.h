/* base/vector.h: a typed array that grows. A zeroed vector is ready. Growth moves the items.
 *
 *     VECTOR(struct point) points = {0};
 *     if (!VECTOR_PUSH(&points, (struct point){1, 2})) return error_no_memory(err);
 */
#pragma once

#include "base/util.h"

#include <stdlib.h>

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* `items` is the address of the vector's pointer. */
bool vector_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size);

/* Both give false when memory runs out, and leave the vector as it was. */
#define VECTOR_RESERVE(vector, extra)                                                                        \
    (LIKELY((size_t)(extra) <= (vector)->capacity - (vector)->count) ||                                      \
     vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count, extra,                              \
                 sizeof(__typeof__(*(vector)->items))))
#define VECTOR_PUSH(vector, ...)                                                                             \
    (VECTOR_RESERVE(vector, 1) ? ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true) \
                               : false)

#define VECTOR_EACH(item, vector)                                                                            \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                             \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)
#define VECTOR_SORT(vector, compare)                                                                         \
    ((vector)->count > 1                                                                                     \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)            \
         : (void)0)
#define VECTOR_BYTES(vector) ((vector)->capacity * sizeof(__typeof__(*(vector)->items)))
#define VECTOR_FREE(vector)                                                                                  \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
