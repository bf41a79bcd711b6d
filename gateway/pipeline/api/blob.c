#include "pipeline/api/blob.h"

#include <stdlib.h>

struct blob *blob_take(struct buffer *buffer) {
    struct blob *blob = buffer->failed ? NULL : malloc(sizeof *blob);
    if (!blob) {
        buffer_free(buffer);
        return NULL;
    }
    buffer_shrink(buffer);
    *blob = (struct blob){.references = 1, .bytes = buffer_slice(buffer)};
    *buffer = (struct buffer){0};
    return blob;
}

struct blob *blob_copy(struct slice bytes) {
    struct buffer copy = {0};
    buffer_append(&copy, bytes);
    return blob_take(&copy);
}

struct blob *blob_retain(struct blob *blob) {
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

void blob_release(struct blob *blob) {
    if (!blob || atomic_fetch_sub(&blob->references, 1) > 1) return;
    free((void *)blob->bytes.data);
    free(blob);
}
