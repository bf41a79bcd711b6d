#include "base/unpacker.h"

#include <limits.h>
#include <lz4frame.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Streaming encoders ask for up to 8 MiB whatever the size of their input; `zstd --long` asks for 128 MiB. */
#define SMALLEST_WINDOW_LOG 23
#define LARGEST_WINDOW_LOG 27

struct unpacker {
    enum compression kind;
    bool between_frames;
    uint64_t taken;
    z_stream zlib;
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;
};

struct unpack_step {
    size_t taken, given;
    bool frame_ended, out_of_memory;
    const char *fault;
};

struct unpacker *unpacker_new(enum compression kind, size_t limit) {
    struct unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (!unpacker) return NULL;
    unpacker->kind = kind;
    bool ok;
    if (kind == COMPRESSION_ZSTD) {
        int window_log = SMALLEST_WINDOW_LOG;
        while (window_log < LARGEST_WINDOW_LOG && (size_t)1 << window_log < limit) window_log++;
        unpacker->zstd = ZSTD_createDCtx();
        ok = unpacker->zstd &&
             !ZSTD_isError(ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, window_log));
    } else if (kind == COMPRESSION_LZ4) {
        ok = !LZ4F_isError(LZ4F_createDecompressionContext(&unpacker->lz4, LZ4F_VERSION));
    } else {
        ok = inflateInit2(&unpacker->zlib, MAX_WBITS + (kind == COMPRESSION_GZIP ? 16 : 0)) == Z_OK;
    }
    if (ok) return unpacker;
    unpacker_free(unpacker);
    return NULL;
}

void unpacker_free(struct unpacker *unpacker) {
    if (!unpacker) return;
    inflateEnd(&unpacker->zlib);
    ZSTD_freeDCtx(unpacker->zstd);
    LZ4F_freeDecompressionContext(unpacker->lz4);
    free(unpacker);
}

static struct unpack_step step_zlib(struct unpacker *unpacker, struct slice packed, uint8_t *room,
                                    size_t most) {
    z_stream *zlib = &unpacker->zlib;
    /* Tape and block devices pad a gzip file with zeros. */
    size_t padding = 0;
    while (unpacker->between_frames && padding < packed.size && !packed.data[padding]) padding++;
    if (padding) return (struct unpack_step){.taken = padding, .frame_ended = true};
    uInt offered = (uInt)MIN(packed.size, (size_t)INT_MAX), space = (uInt)MIN(most, (size_t)INT_MAX);
    zlib->next_in = packed.data;
    zlib->avail_in = offered;
    zlib->next_out = room;
    zlib->avail_out = space;
    int status = inflate(zlib, Z_NO_FLUSH);
    struct unpack_step step = {.taken = offered - zlib->avail_in,
                               .given = space - zlib->avail_out,
                               .frame_ended = status == Z_STREAM_END,
                               .out_of_memory = status == Z_MEM_ERROR};
    if (step.frame_ended) {
        inflateReset(zlib);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
        step.fault = zlib->msg ? zlib->msg : zError(status);
    }
    return step;
}

static struct unpack_step step_zstd(struct unpacker *unpacker, struct slice packed, void *room, size_t most) {
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    ZSTD_outBuffer out = {room, most, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    return (struct unpack_step){.taken = in.pos,
                                .given = out.pos,
                                .frame_ended = status == 0,
                                .out_of_memory = ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation,
                                .fault = ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL};
}

static struct unpack_step step_lz4(struct unpacker *unpacker, struct slice packed, void *room, size_t most) {
    struct unpack_step step = {.taken = packed.size, .given = most};
    size_t status = LZ4F_decompress(unpacker->lz4, room, &step.given, packed.size ? packed.data : room,
                                    &step.taken, NULL);
    step.frame_ended = status == 0;
    return LZ4F_isError(status) ? (struct unpack_step){.fault = LZ4F_getErrorName(status)} : step;
}

bool unpacker_step(struct unpacker *unpacker, struct slice *packed, size_t most, struct buffer *out,
                   struct error *err) {
    uint8_t *room = buffer_reserve(out, most);
    if (!room) return error_no_memory(err);
    struct unpack_step step = unpacker->zstd  ? step_zstd(unpacker, *packed, room, most)
                              : unpacker->lz4 ? step_lz4(unpacker, *packed, room, most)
                                              : step_zlib(unpacker, *packed, room, most);
    *packed = slice_skip(*packed, step.taken);
    out->size += step.given;
    unpacker->taken += step.taken;
    if (step.taken || step.given) unpacker->between_frames = step.frame_ended;
    if (step.out_of_memory) return error_no_memory(err);
    return !step.fault ||
           error_set(err, ERROR_DAMAGED,
                     "the %s data is corrupt near its byte %llu (%s); copy or send it again",
                     compression_name(unpacker->kind), (unsigned long long)unpacker->taken, step.fault);
}

bool unpacker_finish(const struct unpacker *unpacker, struct error *err) {
    return unpacker->between_frames ||
           error_set(err, ERROR_DAMAGED, "the %s data is cut short at its byte %llu; copy or send it again",
                     compression_name(unpacker->kind), (unsigned long long)unpacker->taken);
}
