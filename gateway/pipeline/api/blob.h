/* pipeline/api/blob.h: counted bytes that never change. Any thread may call. */
#pragma once

#include "base/buffer.h"

#include <stdatomic.h>

struct blob {
    atomic_int references;
    struct slice bytes;
};

/* Both give NULL when memory runs out. */
struct blob *blob_take(struct buffer *buffer); /* Always leaves the buffer zeroed. NULL if it had failed. */
struct blob *blob_copy(struct slice bytes);
struct blob *blob_retain(struct blob *blob);
void blob_release(struct blob *blob); /* Accepts NULL. */
