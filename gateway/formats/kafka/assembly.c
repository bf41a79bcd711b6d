#include "formats/kafka/assembly.h"

bool kafka_assembly_add(struct kafka_assembly *assembly, struct kafka_part part, struct slice bytes) {
    VECTOR_EACH(piece, &assembly->pieces)
        if (piece->index == part.index) return true;
    if (!VECTOR_RESERVE(&assembly->pieces, 1)) return false;
    struct kafka_piece piece = {part.index, assembly->bytes.size, bytes.size};
    buffer_append(&assembly->bytes, bytes);
    if (assembly->bytes.failed) return assembly->bytes.failed = false;
    assembly->pieces.items[assembly->pieces.count++] = piece;
    assembly->id = part.id;
    assembly->count = part.count;
    return true;
}

static int by_index(const void *a, const void *b) {
    return COMPARE(((const struct kafka_piece *)a)->index, ((const struct kafka_piece *)b)->index);
}

bool kafka_assembly_join(struct kafka_assembly *assembly, struct buffer *out) {
    VECTOR_SORT(&assembly->pieces, by_index);
    VECTOR_EACH(piece, &assembly->pieces)
        buffer_append(out, slice_head(slice_skip(buffer_slice(&assembly->bytes), piece->start), piece->size));
    return !out->failed;
}

void kafka_assembly_free(struct kafka_assembly *assembly) {
    buffer_free(&assembly->bytes);
    VECTOR_FREE(&assembly->pieces);
}
