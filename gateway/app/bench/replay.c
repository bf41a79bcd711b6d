#include "app/bench/replay.h"

#include "base/text.h"
#include "formats/jfr/header.h"
#include "query/span_labels.h"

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

static int compare_ends(const void *a, const void *b) {
    return COMPARE(((const struct labelled_span *)a)->end_ns, ((const struct labelled_span *)b)->end_ns);
}

/* A span lasts from its first label or sample to its last. */
static bool find_spans(struct replay_chunk *replay, const struct batch *batch, int64_t chunk_start_ns) {
    struct extent *extents = find_link_extents(batch);
    bool ok = extents;
    for (size_t i = 1; ok && i < batch->dictionary.links.count; i++) {
        struct labelled_span span = {batch->dictionary.links.items[i],
                                     clamped_subtract(extents[i].start_ns, chunk_start_ns),
                                     clamped_subtract(extents[i].end_ns, chunk_start_ns)};
        for (size_t part = 0; part < COUNT_OF(id_offsets); part++) {
            uint64_t id = id_in(&span.link, id_offsets[part]);
            if (id) ok = ok && map_put(&replay->ids, id, ID_UNSEEN);
        }
        if (!span.link.unsampled && span.start_ns <= span.end_ns)
            ok = ok && VECTOR_PUSH(&replay->spans, span);
    }
    free(extents);
    VECTOR_SORT(&replay->spans, compare_ends);
    return ok;
}

static bool find_spellings(struct replay_chunk *replay, struct slice chunk) {
    for (size_t at = JFR_HEADER_SIZE; replay->ids.count && at + ID_DIGITS <= chunk.size; at++) {
        uint64_t id;
        if (!hex_decode(slice_from(chunk.data + at, ID_DIGITS), (uint8_t *)&id, sizeof id) ||
            !map_get(&replay->ids, id))
            continue;
        if (!map_put(&replay->ids, id, ID_SPELLED) ||
            !VECTOR_PUSH(&replay->spellings, (struct spelled_id){at, id}))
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

static bool pack_piece(const struct replay_chunk *replay, struct slice plain, bool last, struct buffer *out,
                       struct error *err) {
    if (replay->compression != COMPRESSION_GZIP)
        return !plain.size || compression_pack(replay->compression, plain, out, err);
    if (plain.size > JFR_HEADER_SIZE) return deflate_piece(plain, last, out) || error_no_memory(err);
    /* A stored block, which spares setting zlib up. */
    buffer_byte(out, last);
    append_little_endian(out, plain.size, 2);
    append_little_endian(out, ~plain.size, 2);
    buffer_append(out, plain);
    return true;
}

bool replay_make(struct replay_chunk *replay, struct slice chunk, const struct batch *batch,
                 enum compression compression, struct error *err) {
    *replay = (struct replay_chunk){.compression = compression, .samples = batch_sample_rows(batch)};
    struct jfr_header header;
    if (!jfr_header_read(chunk, &header, err)) return false;
    replay->duration_ns = header.duration_ns;
    if (!find_spans(replay, batch, header.start_ns) || !find_spellings(replay, chunk))
        return error_no_memory(err);
    size_t tail_offset = replay->spellings.count ? replay->spellings.items[0].offset : chunk.size;
    VECTOR_EACH(spelling, &replay->spellings) spelling->offset -= tail_offset;
    struct slice middle = slice_skip(slice_head(chunk, tail_offset), JFR_HEADER_SIZE);
    replay->middle_size = middle.size;
    replay->middle_crc = libdeflate_crc32(0, middle.data, middle.size);
    buffer_append(&replay->header, slice_head(chunk, JFR_HEADER_SIZE));
    buffer_append(&replay->tail, slice_skip(chunk, tail_offset));
    if (replay->header.failed || replay->tail.failed) return error_no_memory(err);
    return pack_piece(replay, middle, false, &replay->packed_middle, err);
}

void replay_free(struct replay_chunk *replay) {
    VECTOR_FREE(&replay->spans);
    VECTOR_FREE(&replay->spellings);
    map_free(&replay->ids);
    buffer_free(&replay->header);
    buffer_free(&replay->packed_middle);
    buffer_free(&replay->tail);
}

static uint64_t fresh_id(const struct play *play, uint64_t id) {
    return hash_pair(id, play->salt);
}

static void rewrite(struct replay_chunk *replay, const struct play *play) {
    /* Events count their time from the header's, so this moves them all. */
    uint64_t start = __builtin_bswap64((uint64_t)play->start_ns);
    memcpy(replay->header.data + START_TIME_OFFSET, &start, sizeof start);
    VECTOR_EACH(spelling, &replay->spellings) {
        char digits[ID_DIGITS + 1];
        uint64_t id = fresh_id(play, spelling->id);
        hex_encode(slice_from(&id, sizeof id), digits);
        memcpy(replay->tail.data + spelling->offset, digits, ID_DIGITS);
    }
}

static void append_gzip_trailer(const struct replay_chunk *replay, struct buffer *out) {
    uint32_t crc = libdeflate_crc32(0, replay->header.data, replay->header.size);
    crc = (uint32_t)crc32_combine(crc, replay->middle_crc, (z_off_t)replay->middle_size);
    if (replay->tail.size) crc = libdeflate_crc32(crc, replay->tail.data, replay->tail.size);
    append_little_endian(out, crc, 4);
    append_little_endian(out, replay->header.size + replay->middle_size + replay->tail.size, 4);
}

bool replay_play(struct replay_chunk *replay, const struct play *play, struct buffer *out,
                 struct error *err) {
    rewrite(replay, play);
    if (replay->compression == COMPRESSION_GZIP) buffer_append(out, GZIP_HEADER);
    if (!pack_piece(replay, buffer_slice(&replay->header), false, out, err)) return false;
    buffer_append(out, buffer_slice(&replay->packed_middle));
    if (!pack_piece(replay, buffer_slice(&replay->tail), true, out, err)) return false;
    if (replay->compression == COMPRESSION_GZIP) append_gzip_trailer(replay, out);
    return !out->failed || error_no_memory(err);
}

struct link replay_link(const struct replay_chunk *replay, const struct play *play, struct link link) {
    for (size_t part = 0; part < COUNT_OF(id_offsets); part++) {
        uint64_t id = id_in(&link, id_offsets[part]);
        if (map_get(&replay->ids, id) == ID_SPELLED) id = fresh_id(play, id);
        memcpy((uint8_t *)&link + id_offsets[part], &id, sizeof id);
    }
    return link;
}
