#include "app/bench/tape.h"

#include "base/text.h"
#include "formats/jfr/header.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#define START_TIME_OFFSET 32
#define ID_DIGITS (2 * sizeof(uint64_t))
#define AGENTS_GZIP_LEVEL Z_BEST_SPEED
#define ZLIB_MEMORY_LEVEL 8
#define GZIP_HEADER SLICE("\x1f\x8b\x08\0\0\0\0\0\0\xff")

enum { ID_UNSEEN = 1, ID_SPELLED };

/* A link's IDs, eight bytes at a time. */
static const size_t id_offsets[] = {offsetof(struct link, trace_id), offsetof(struct link, trace_id) + 8,
                                    offsetof(struct link, span_id), offsetof(struct link, root_id)};

static uint64_t id_in(const struct link *link, size_t offset) {
    uint64_t id;
    memcpy(&id, (const uint8_t *)link + offset, sizeof id);
    return id;
}

static void widen(struct labelled_span *span, int64_t start_ns, int64_t end_ns) {
    span->start_ns = MIN(span->start_ns, start_ns);
    span->end_ns = MAX(span->end_ns, end_ns);
}

static int compare_ends(const void *a, const void *b) {
    return COMPARE(((const struct labelled_span *)a)->end_ns, ((const struct labelled_span *)b)->end_ns);
}

/* A span lasts from its first label or sample to its last. */
static bool find_spans(struct tape *tape, const struct batch *batch, int64_t chunk_start_ns) {
    size_t count = batch->dictionary.links.count;
    if (!count) return true;
    if (!VECTOR_RESERVE(&tape->spans, count)) return false;
    struct labelled_span *by_link = tape->spans.items;
    for (size_t i = 0; i < count; i++)
        by_link[i] = (struct labelled_span){batch->dictionary.links.items[i], INT64_MAX, INT64_MIN};
    VECTOR_EACH(label, &batch->activations) widen(&by_link[label->link], label->start_ns, label->end_ns);
    VECTOR_EACH(profile, &batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            if (!batch->activations.count)
                widen(&by_link[sample->link], sample->time_ns, clamped_add(sample->time_ns, sample->span_ns));
        }
    }
    for (size_t i = 1; i < count; i++) {
        struct labelled_span span = by_link[i];
        for (size_t part = 0; part < COUNT_OF(id_offsets); part++) {
            uint64_t id = id_in(&span.link, id_offsets[part]);
            if (id && !map_put(&tape->ids, id, ID_UNSEEN)) return false;
        }
        if (span.link.unsampled || span.start_ns > span.end_ns) continue;
        span.start_ns = clamped_subtract(span.start_ns, chunk_start_ns);
        span.end_ns = clamped_subtract(span.end_ns, chunk_start_ns);
        tape->spans.items[tape->spans.count++] = span;
    }
    VECTOR_SORT(&tape->spans, compare_ends);
    return true;
}

static bool find_spellings(struct tape *tape, struct slice chunk) {
    for (size_t at = JFR_HEADER_SIZE; tape->ids.count && at + ID_DIGITS <= chunk.size; at++) {
        uint64_t id;
        if (!hex_decode(slice_from(chunk.data + at, ID_DIGITS), (uint8_t *)&id, sizeof id) ||
            !map_get(&tape->ids, id))
            continue;
        if (!map_put(&tape->ids, id, ID_SPELLED) ||
            !VECTOR_PUSH(&tape->spellings, (struct spelled_id){at, id}))
            return false;
        at += ID_DIGITS - 1;
    }
    return true;
}

/* Blocks that end on a whole byte and refer to nothing before them, so that they can be joined. */
static bool deflate_piece(struct slice plain, bool last, struct buffer *out) {
    z_stream zlib = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    if (deflateInit2(&zlib, AGENTS_GZIP_LEVEL, Z_DEFLATED, -MAX_WBITS, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    zlib.avail_out = (uInt)(deflateBound(&zlib, plain.size) + KIB);
    zlib.next_out = buffer_reserve(out, zlib.avail_out);
    bool ok = zlib.next_out && deflate(&zlib, last ? Z_FINISH : Z_SYNC_FLUSH) >= Z_OK;
    out->size += zlib.total_out;
    deflateEnd(&zlib);
    return ok;
}

static void append_little_endian(struct buffer *out, uint64_t number, size_t size) {
    for (size_t i = 0; i < size; i++) buffer_byte(out, (uint8_t)(number >> 8 * i));
}

static bool pack_piece(const struct tape *tape, struct slice plain, bool last, struct buffer *out,
                       struct error *err) {
    if (tape->compression != COMPRESSION_GZIP)
        return !plain.size || compression_pack(tape->compression, plain, out, err);
    if (plain.size > JFR_HEADER_SIZE) return deflate_piece(plain, last, out) || error_no_memory(err);
    /* A stored block, which spares setting zlib up. */
    buffer_byte(out, last);
    append_little_endian(out, plain.size, 2);
    append_little_endian(out, ~plain.size, 2);
    buffer_append(out, plain);
    return true;
}

bool tape_make(struct tape *tape, struct slice chunk, const struct batch *batch, enum compression compression,
               struct error *err) {
    *tape = (struct tape){.compression = compression, .samples = batch_sample_rows(batch)};
    struct jfr_header header;
    if (!jfr_header_read(chunk, &header, err)) return false;
    tape->duration_ns = header.duration_ns;
    if (!find_spans(tape, batch, header.start_ns) || !find_spellings(tape, chunk))
        return error_no_memory(err);
    size_t tail_offset = tape->spellings.count ? tape->spellings.items[0].offset : chunk.size;
    VECTOR_EACH(spelling, &tape->spellings) spelling->offset -= tail_offset;
    struct slice middle = slice_skip(slice_head(chunk, tail_offset), JFR_HEADER_SIZE);
    tape->middle_size = middle.size;
    tape->middle_crc = libdeflate_crc32(0, middle.data, middle.size);
    buffer_append(&tape->header, slice_head(chunk, JFR_HEADER_SIZE));
    buffer_append(&tape->tail, slice_skip(chunk, tail_offset));
    if (tape->header.failed || tape->tail.failed) return error_no_memory(err);
    return pack_piece(tape, middle, false, &tape->packed_middle, err);
}

void tape_free(struct tape *tape) {
    VECTOR_FREE(&tape->spans);
    VECTOR_FREE(&tape->spellings);
    map_free(&tape->ids);
    buffer_free(&tape->header);
    buffer_free(&tape->packed_middle);
    buffer_free(&tape->tail);
}

static uint64_t fresh_id(const struct play *play, uint64_t id) {
    return hash_pair(id, play->salt);
}

static void rewrite(struct tape *tape, const struct play *play) {
    /* Events count their time from the header's, so this moves them all. */
    uint64_t start = __builtin_bswap64((uint64_t)play->start_ns);
    memcpy(tape->header.data + START_TIME_OFFSET, &start, sizeof start);
    VECTOR_EACH(spelling, &tape->spellings) {
        char digits[ID_DIGITS + 1];
        uint64_t id = fresh_id(play, spelling->id);
        hex_encode(slice_from(&id, sizeof id), digits);
        memcpy(tape->tail.data + spelling->offset, digits, ID_DIGITS);
    }
}

static void append_gzip_trailer(const struct tape *tape, struct buffer *out) {
    uint32_t crc = libdeflate_crc32(0, tape->header.data, tape->header.size);
    crc = (uint32_t)crc32_combine(crc, tape->middle_crc, (z_off_t)tape->middle_size);
    if (tape->tail.size) crc = libdeflate_crc32(crc, tape->tail.data, tape->tail.size);
    append_little_endian(out, crc, 4);
    append_little_endian(out, tape->header.size + tape->middle_size + tape->tail.size, 4);
}

bool tape_play(struct tape *tape, const struct play *play, struct buffer *out, struct error *err) {
    rewrite(tape, play);
    if (tape->compression == COMPRESSION_GZIP) buffer_append(out, GZIP_HEADER);
    if (!pack_piece(tape, buffer_slice(&tape->header), false, out, err)) return false;
    buffer_append(out, buffer_slice(&tape->packed_middle));
    if (!pack_piece(tape, buffer_slice(&tape->tail), true, out, err)) return false;
    if (tape->compression == COMPRESSION_GZIP) append_gzip_trailer(tape, out);
    return !out->failed || error_no_memory(err);
}

struct link tape_link(const struct tape *tape, const struct play *play, struct link link) {
    for (size_t part = 0; part < COUNT_OF(id_offsets); part++) {
        uint64_t id = id_in(&link, id_offsets[part]);
        if (map_get(&tape->ids, id) == ID_SPELLED) id = fresh_id(play, id);
        memcpy((uint8_t *)&link + id_offsets[part], &id, sizeof id);
    }
    return link;
}
