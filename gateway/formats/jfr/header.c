#include "formats/jfr/header.h"

#include "base/cursor.h"
#include "base/text.h"

#include <inttypes.h>

bool jfr_looks_like(struct slice bytes) {
    return slice_starts_with(bytes, JFR_MAGIC);
}

static bool is_offset_inside(const struct jfr_header *header, uint64_t offset) {
    return offset >= JFR_HEADER_SIZE && offset < header->size;
}

static bool check_layout(const struct jfr_header *header, struct error *err) {
    if (!header->checkpoint_offset || !header->metadata_offset)
        return error_set(err, ERROR_INPUT,
                         "the chunk was never finished, so its stacks were not written; "
                         "stop or dump the recording before the JVM ends");
    if (header->size > JFR_LARGEST_CHUNK)
        return error_set(err, ERROR_TOO_LARGE,
                         "the chunk says that it has %" PRIu64 " bytes, past the limit of %s; "
                         "record with a smaller chunk size",
                         header->size, size_text(JFR_LARGEST_CHUNK).text);
    if (!is_offset_inside(header, header->checkpoint_offset) ||
        !is_offset_inside(header, header->metadata_offset))
        return error_set(err, ERROR_INPUT, "the chunk's header is corrupt: it points outside the chunk");
    if (header->ticks_per_second <= 0 || header->start_ns < 0)
        return error_set(err, ERROR_INPUT, "the chunk's header is corrupt: its clock is impossible");
    return true;
}

bool jfr_header_read(struct slice bytes, struct jfr_header *header, struct error *err) {
    if (!bytes.size || !slice_starts_with(JFR_MAGIC, slice_head(bytes, JFR_MAGIC.size))) {
        char first[9];
        hex_encode(slice_head(bytes, 4), first);
        return error_set(err, ERROR_INPUT, "not a JFR chunk: it starts with the bytes %s, not with FLR",
                         first);
    }
    struct cursor in = cursor_over(slice_skip(bytes, JFR_MAGIC.size));
    *header = (struct jfr_header){0};
    header->major = (unsigned)cursor_big_endian(&in, 2);
    header->minor = (unsigned)cursor_big_endian(&in, 2);
    if (!in.failed && header->major != 1 && header->major != 2)
        return error_set(err, ERROR_INPUT,
                         "JFR format %u.%u%s is not supported, only 1.0 to 2.1; "
                         "record with OpenJDK 8u262 or later, or with async-profiler",
                         header->major, header->minor, header->major ? "" : " (Oracle JDK 7 and 8)");
    header->size = cursor_big_endian(&in, 8);
    header->checkpoint_offset = cursor_big_endian(&in, 8);
    header->metadata_offset = cursor_big_endian(&in, 8);
    header->start_ns = (int64_t)cursor_big_endian(&in, 8);
    header->duration_ns = (int64_t)cursor_big_endian(&in, 8);
    header->start_ticks = cursor_big_endian(&in, 8);
    header->ticks_per_second = (int64_t)cursor_big_endian(&in, 8);
    uint64_t state_and_flags = cursor_big_endian(&in, 4);
    if (in.failed)
        return error_set(err, ERROR_INPUT,
                         "the chunk is cut short inside its header, after %zu bytes; "
                         "copy or send it again",
                         bytes.size);
    header->finished = state_and_flags >> 24 == 0;
    header->has_varints = state_and_flags & 1;
    if (header->duration_ns < 0) header->duration_ns = 0;
    if (!check_layout(header, err)) return false;
    header->ns_per_tick = 1e9 / (double)header->ticks_per_second;
    return true;
}
