/* base/compression_kind.h: the ways in which bytes may be compressed. */
#pragma once

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
    COMPRESSION_ZLIB, /* HTTP's "deflate". Never sniffed: its first bytes are too common. */
    COMPRESSION_LZ4,
    COMPRESSION_ZIP,
};

static inline const char *compression_name(enum compression kind) {
    static const char *const names[] = {"none", "gzip", "zstd", "deflate", "lz4", "zip"};
    return names[kind];
}
