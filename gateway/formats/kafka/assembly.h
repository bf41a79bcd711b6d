/* formats/kafka/assembly.h: joins the parts of one value, which may come in any order, and more than once. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "formats/kafka/headers.h"

struct kafka_piece {
    uint32_t index;
    size_t start, size;
};

/* A zeroed one is ready, and takes its ID and count from the first part. */
struct kafka_assembly {
    uint64_t id;
    uint32_t count;
    struct buffer bytes; /* In the order of arrival. */
    VECTOR(struct kafka_piece) pieces;
};

static inline bool kafka_assembly_wants(const struct kafka_assembly *assembly, struct kafka_part part) {
    return assembly->id == part.id && assembly->count == part.count;
}

static inline bool kafka_assembly_is_whole(const struct kafka_assembly *assembly) {
    return assembly->count && assembly->pieces.count == assembly->count;
}

/* Both give false when memory runs out, and leave the assembly as it was. */
bool kafka_assembly_add(struct kafka_assembly *assembly, struct kafka_part part, struct slice bytes);
bool kafka_assembly_join(struct kafka_assembly *assembly, struct buffer *out); /* Appends what there is. */

void kafka_assembly_free(struct kafka_assembly *assembly);
