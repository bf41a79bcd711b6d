/* base/buffer.h: bytes that grow. A zeroed buffer is ready.
 * A buffer keeps its error: write everything, then check `failed` once. */
#pragma once

#include "base/slice.h"

#include <stdarg.h>

struct buffer {
    uint8_t *data; /* From malloc(). */
    size_t size, capacity;
    bool failed;
};

uint8_t *buffer_grow(struct buffer *buffer, size_t extra); /* The slow half of buffer_reserve(). */

/* Room for `extra` bytes at the end, or NULL. Write there, then add to `size` or call buffer_end_at(). */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra) {
    return LIKELY(extra < buffer->capacity - buffer->size) ? buffer->data + buffer->size
                                                           : buffer_grow(buffer, extra);
}

static inline void buffer_end_at(struct buffer *buffer, const uint8_t *end) {
    buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes) {
    uint8_t *room = bytes.size ? buffer_reserve(buffer, bytes.size) : NULL;
    if (!room) return;
    memcpy(room, bytes.data, bytes.size);
    buffer->size += bytes.size;
}

static inline void buffer_byte(struct buffer *buffer, uint8_t byte) {
    buffer_append(buffer, slice_from(&byte, 1));
}

static inline void buffer_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, slice_of(text));
}

/* Borrowed until the next write. */
static inline struct slice buffer_slice(const struct buffer *buffer) {
    return slice_from(buffer->data, buffer->size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);
const char *buffer_terminate(struct buffer *buffer); /* A NUL beyond `size`; "" if the buffer has failed. */
void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_shrink(struct buffer *buffer); /* Gives spare capacity back, before a long wait in a queue. */
void buffer_free(struct buffer *buffer);   /* Leaves it zeroed. */
