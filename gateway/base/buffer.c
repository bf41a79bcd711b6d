#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

uint8_t *buffer_grow(struct buffer *buffer, size_t extra) {
    size_t capacity = MAX(buffer->size + extra + 1, MAX(buffer->capacity * 2, (size_t)64));
    uint8_t *data = buffer->failed || extra > SIZE_MAX / 4 ? NULL : realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    char *room = (char *)buffer_reserve(buffer, 32);
    size_t spare = buffer->capacity - buffer->size;
    int size = room ? vsnprintf(room, spare, format, args) : -1;
    if (size >= 0 && (size_t)size >= spare) {
        room = (char *)buffer_reserve(buffer, (size_t)size);
        size = room ? vsnprintf(room, (size_t)size + 1, format, again) : -1;
    }
    va_end(again);
    if (size < 0) buffer->failed = true;
    if (size > 0) buffer->size += (size_t)size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *buffer_terminate(struct buffer *buffer) {
    uint8_t *end = buffer_reserve(buffer, 0);
    if (!end || buffer->failed) return "";
    *end = '\0';
    return (const char *)buffer->data;
}

void buffer_drop_front(struct buffer *buffer, size_t size) {
    size = MIN(size, buffer->size);
    buffer->size -= size;
    if (size && buffer->size) memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_shrink(struct buffer *buffer) {
    uint8_t *data = buffer->capacity > buffer->size + 1 ? realloc(buffer->data, buffer->size + 1) : NULL;
    if (!data) return;
    buffer->data = data;
    buffer->capacity = buffer->size + 1;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
