#include "base/compression.h"

#include "base/cursor.h"
#include "base/text.h"
#include "base/unpacker.h"

#include <assert.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdlib.h>
#include <zip.h>
#include <zstd.h>

#define GZIP_LEVEL 1
#define ZSTD_LEVEL 1
#define QUICK_ZSTD_TABLE_BITS 12 /* It then fits the first-level cache. */
#define QUICK_ZSTD_LEAST_MATCH 7
#define DEFLATE_BEST_RATIO 1032
#define ZSTD_BEST_RATIO 32768
#define LARGEST_GZIP_MEMBER (2 * GIB) /* ISA-L counts in 32 bits. */
#define STEP_SIZE (64 * KIB)

struct deflater {
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_MEDIUM];
};

struct contexts {
    struct deflater *deflater;
    struct libdeflate_decompressor *inflater;
    ZSTD_CCtx *zstd;
    ZSTD_DCtx *zstd_reader;
};

static pthread_key_t contexts_key;

static void free_contexts(void *pointer) {
    struct contexts *contexts = pointer;
    free(contexts->deflater);
    libdeflate_free_decompressor(contexts->inflater);
    ZSTD_freeCCtx(contexts->zstd);
    ZSTD_freeDCtx(contexts->zstd_reader);
    *contexts = (struct contexts){0};
}

__attribute__((constructor)) static void create_contexts_key(void) {
    pthread_key_create(&contexts_key, free_contexts);
}

static struct contexts *own_contexts(void) {
    static _Thread_local struct contexts contexts;
    pthread_setspecific(contexts_key, &contexts);
    return &contexts;
}

enum compression compression_sniff(struct slice bytes) {
    if (slice_starts_with(bytes, SLICE("\x1f\x8b\x08"))) return COMPRESSION_GZIP;
    if (slice_starts_with(bytes, SLICE("\x28\xb5\x2f\xfd"))) return COMPRESSION_ZSTD;
    /* pzstd starts with a skippable frame. */
    if (slice_starts_with(bytes, SLICE("\x50\x2a\x4d\x18"))) return COMPRESSION_ZSTD;
    if (slice_starts_with(bytes, SLICE("\x04\x22\x4d\x18"))) return COMPRESSION_LZ4;
    if (slice_starts_with(bytes, SLICE("PK\x03\x04"))) return COMPRESSION_ZIP;
    return COMPRESSION_NONE;
}

/* ISA-L takes less than half of libdeflate's time at its fastest, for a twentieth more bytes. */
static bool pack_gzip_member(struct deflater *deflater, struct slice plain, struct buffer *out) {
    size_t bound = plain.size + plain.size / KIB + KIB; /* What does not shrink is stored. */
    struct isal_zstream *stream = &deflater->stream;
    isal_deflate_stateless_init(stream);
    stream->level = GZIP_LEVEL;
    stream->level_buf = deflater->tables;
    stream->level_buf_size = sizeof deflater->tables;
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = true;
    stream->next_in = plain.size ? (uint8_t *)plain.data : deflater->tables;
    stream->avail_in = (uint32_t)plain.size;
    stream->next_out = buffer_reserve(out, bound);
    stream->avail_out = (uint32_t)bound;
    if (!stream->next_out || isal_deflate_stateless(stream) != COMP_OK) return false;
    out->size += stream->total_out;
    return true;
}

static bool pack_gzip(struct slice plain, struct buffer *out) {
    struct contexts *own = own_contexts();
    if (!own->deflater && !(own->deflater = calloc(1, sizeof *own->deflater))) return false;
    do {
        if (!pack_gzip_member(own->deflater, slice_head(plain, LARGEST_GZIP_MEMBER), out)) return false;
        plain = slice_skip(plain, LARGEST_GZIP_MEMBER);
    } while (plain.size);
    return true;
}

/* A table of 0 bits, or a match of 0 bytes, leaves the choice to the level. */
static bool pack_zstd(struct slice plain, int table_bits, int least_match, struct buffer *out) {
    struct contexts *own = own_contexts();
    if (!own->zstd) own->zstd = ZSTD_createCCtx();
    size_t bound = ZSTD_compressBound(plain.size);
    uint8_t *room = own->zstd ? buffer_reserve(out, bound) : NULL;
    if (!room) return false;
    ZSTD_CCtx_reset(own->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(own->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(own->zstd, ZSTD_c_hashLog, table_bits);
    ZSTD_CCtx_setParameter(own->zstd, ZSTD_c_minMatch, least_match);
    size_t size = ZSTD_compress2(own->zstd, room, bound, plain.data, plain.size);
    if (ZSTD_isError(size)) return false;
    out->size += size;
    return true;
}

bool compression_pack(enum compression kind, struct slice plain, struct buffer *out, struct error *err) {
    if (kind == COMPRESSION_GZIP) return pack_gzip(plain, out) || error_no_memory(err);
    if (kind == COMPRESSION_ZSTD) return pack_zstd(plain, 0, 0, out) || error_no_memory(err);
    assert(kind == COMPRESSION_NONE);
    buffer_append(out, plain);
    return !out->failed || error_no_memory(err);
}

bool compression_pack_request(enum compression kind, struct slice plain, struct buffer *out,
                              struct error *err) {
    if (kind != COMPRESSION_ZSTD) return compression_pack(kind, plain, out, err);
    return pack_zstd(plain, QUICK_ZSTD_TABLE_BITS, QUICK_ZSTD_LEAST_MATCH, out) || error_no_memory(err);
}

static bool too_large(size_t limit, struct error *err) {
    return error_set(err, ERROR_TOO_LARGE, "unpacks to more than the limit of %s", size_text(limit).text);
}

/* The usual case, and much faster than a stream: one sound member, whose trailer gives its size. */
static bool unpack_gzip_at_once(struct slice packed, size_t limit, struct buffer *out) {
    if (packed.size < 18) return false;
    struct cursor trailer = cursor_over(slice_skip(packed, packed.size - 4));
    size_t size = cursor_little_endian(&trailer, 4), taken = 0;
    if (size > limit || size / DEFLATE_BEST_RATIO > packed.size) return false;
    struct contexts *own = own_contexts();
    if (!own->inflater) own->inflater = libdeflate_alloc_decompressor();
    uint8_t *room = own->inflater ? buffer_reserve(out, size) : NULL;
    if (!room ||
        libdeflate_gzip_decompress_ex(own->inflater, packed.data, packed.size, room, size, &taken, NULL) !=
            LIBDEFLATE_SUCCESS ||
        taken != packed.size)
        return false;
    out->size += size;
    return true;
}

/* Likewise for one sound frame that gives its size. It needs no window beside its output. */
static bool unpack_zstd_at_once(struct slice packed, size_t limit, struct buffer *out) {
    unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
    if (size >= ZSTD_CONTENTSIZE_ERROR || size > limit || size / ZSTD_BEST_RATIO > packed.size ||
        ZSTD_findFrameCompressedSize(packed.data, packed.size) != packed.size)
        return false;
    struct contexts *own = own_contexts();
    if (!own->zstd_reader) own->zstd_reader = ZSTD_createDCtx();
    uint8_t *room = own->zstd_reader ? buffer_reserve(out, size) : NULL;
    if (!room || ZSTD_decompressDCtx(own->zstd_reader, room, size, packed.data, packed.size) != size)
        return false;
    out->size += size;
    return true;
}

static bool unpack_stream(enum compression kind, struct slice packed, size_t limit, struct buffer *out,
                          struct error *err) {
    struct unpacker *unpacker = unpacker_new(kind, limit);
    bool ok = unpacker || error_no_memory(err), moved = true;
    for (size_t start = out->size; ok && moved;) {
        size_t left = packed.size, size = out->size;
        ok = unpacker_step(unpacker, &packed, STEP_SIZE, out, err);
        if (out->size - start > limit) ok = too_large(limit, err);
        moved = packed.size != left || out->size != size;
    }
    ok = ok && unpacker_finish(unpacker, err);
    unpacker_free(unpacker);
    return ok;
}

static bool unpack_zip_entry(zip_t *archive, zip_uint64_t number, size_t start, size_t limit,
                             struct buffer *out, struct error *err) {
    zip_file_t *entry = zip_fopen_index(archive, number, 0);
    if (!entry) return error_set(err, ERROR_DAMAGED, "cannot open a zip entry: %s", zip_strerror(archive));
    bool ok = true;
    for (zip_int64_t size = 1; ok && size > 0;) {
        uint8_t *room = buffer_reserve(out, STEP_SIZE);
        size = room ? zip_fread(entry, room, STEP_SIZE) : 0;
        if (size > 0) out->size += (size_t)size;
        if (!room) ok = error_no_memory(err);
        if (size < 0)
            ok = error_set(err, ERROR_DAMAGED, "the zip data is corrupt: %s", zip_file_strerror(entry));
        if (out->size - start > limit) ok = too_large(limit, err);
    }
    zip_fclose(entry);
    return ok;
}

static bool unpack_zip(struct slice packed, size_t limit, struct buffer *out, struct error *err) {
    zip_error_t fault;
    zip_error_init(&fault);
    zip_source_t *source = zip_source_buffer_create(packed.data, packed.size, 0, &fault);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &fault) : NULL;
    bool ok =
        archive || error_set(err, ERROR_DAMAGED, "the zip data is cut or corrupt (%s); copy or send it again",
                             zip_error_strerror(&fault));
    zip_error_fini(&fault);
    size_t start = out->size;
    for (zip_int64_t i = 0; ok && i < zip_get_num_entries(archive, 0); i++)
        ok = unpack_zip_entry(archive, (zip_uint64_t)i, start, limit, out, err);
    if (archive) {
        zip_discard(archive);
    } else {
        zip_source_free(source);
    }
    return ok;
}

bool compression_unpack(enum compression kind, struct slice packed, size_t limit, struct buffer *out,
                        struct error *err) {
    if (kind == COMPRESSION_NONE)
        return packed.size <= limit ? compression_pack(kind, packed, out, err) : too_large(limit, err);
    if (kind == COMPRESSION_ZIP) return unpack_zip(packed, limit, out, err);
    return (kind == COMPRESSION_GZIP && unpack_gzip_at_once(packed, limit, out)) ||
           (kind == COMPRESSION_ZSTD && unpack_zstd_at_once(packed, limit, out)) ||
           unpack_stream(kind, packed, limit, out, err);
}

bool compression_open(struct slice bytes, size_t limit, struct buffer *storage, struct slice *plain,
                      struct error *err) {
    enum compression kind = compression_sniff(bytes);
    *plain = bytes;
    if (kind == COMPRESSION_NONE) return true;
    bool ok = compression_unpack(kind, bytes, limit, storage, err);
    *plain = buffer_slice(storage);
    return ok;
}
