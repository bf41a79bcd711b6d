#include "base/stream.h"

#include "base/unpacker.h"

#define STEP_SIZE (256 * KIB)
#define SMALLEST_STEP_SIZE (16 * KIB)
#define MAGIC_SIZE 4

static void fail(struct stream *stream) {
    stream->ended = stream->failed = true;
}

static void read_source(struct stream *stream, struct buffer *into, size_t step_size) {
    uint8_t *room = buffer_reserve(into, step_size);
    if (!room) error_no_memory(&stream->failure);
    ssize_t size = room ? stream->source(stream->context, room, step_size, &stream->failure) : -1;
    if (size < 0) fail(stream);
    if (size > 0) into->size += (size_t)size;
    stream->source_ended = size <= 0;
}

static void start(struct stream *stream) {
    stream->started = true;
    while (stream->plain.size < MAGIC_SIZE && !stream->source_ended)
        read_source(stream, &stream->plain, STEP_SIZE);
    stream->compression = compression_sniff(buffer_slice(&stream->plain));
    if (stream->compression == COMPRESSION_NONE || stream->compression == COMPRESSION_ZIP) return;
    stream->packed = stream->plain;
    stream->plain = (struct buffer){0};
    stream->unpacker = unpacker_new(stream->compression, SIZE_MAX);
    if (stream->unpacker) return;
    error_no_memory(&stream->failure);
    fail(stream);
}

static void unpack_more(struct stream *stream) {
    struct slice packed = slice_skip(buffer_slice(&stream->packed), stream->packed_taken);
    size_t offered = packed.size, size = stream->plain.size;
    if (!unpacker_step(stream->unpacker, &packed, STEP_SIZE, &stream->plain, &stream->failure)) fail(stream);
    stream->packed_taken += offered - packed.size;
    if (stream->failed || packed.size != offered || stream->plain.size != size) return;
    if (stream->source_ended) {
        stream->ended = true;
        stream->failed = !unpacker_finish(stream->unpacker, &stream->failure);
        return;
    }
    buffer_drop_front(&stream->packed, stream->packed_taken);
    stream->packed_taken = 0;
    read_source(stream, &stream->packed, STEP_SIZE);
}

struct slice stream_fill(struct stream *stream, size_t size) {
    if (!stream->started) start(stream);
    if (stream->plain.size - stream->taken < size && !stream->ended) {
        buffer_drop_front(&stream->plain, stream->taken);
        stream->taken = 0;
    }
    while (stream->plain.size - stream->taken < size && !stream->ended) {
        if (stream->unpacker) {
            unpack_more(stream);
        } else {
            /* Little more than is wanted, since the rest may have to move. */
            size_t step_size = MAX(MIN(size - stream->plain.size, STEP_SIZE), SMALLEST_STEP_SIZE);
            if (!stream->source_ended) read_source(stream, &stream->plain, step_size);
            stream->ended = stream->source_ended;
        }
    }
    return slice_skip(buffer_slice(&stream->plain), stream->taken);
}

void stream_take(struct stream *stream, size_t size) {
    stream->taken += size;
}

void stream_take_into(struct stream *stream, size_t size, struct buffer *into) {
    struct slice window = slice_skip(buffer_slice(&stream->plain), stream->taken);
    bool swaps = !stream->taken && window.size - size < size;
    into->size = 0;
    buffer_append(into, swaps ? slice_skip(window, size) : slice_head(window, size));
    if (!swaps || into->failed) {
        stream->taken += size;
        return;
    }
    struct buffer rest = *into;
    *into = stream->plain;
    into->size = size;
    stream->plain = rest;
}

void stream_free(struct stream *stream) {
    unpacker_free(stream->unpacker);
    buffer_free(&stream->plain);
    buffer_free(&stream->packed);
}
