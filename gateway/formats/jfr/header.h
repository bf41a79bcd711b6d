/* formats/jfr/header.h: a chunk's first 68 bytes, and its clock. */
#pragma once

#include "formats/jfr/jfr.h"

#define JFR_MAGIC SLICE("FLR\0")
#define JFR_LARGEST_CHUNK (2 * GIB)

struct jfr_header {
    unsigned major, minor;
    uint64_t size, checkpoint_offset, metadata_offset;
    int64_t start_ns, duration_ns;
    uint64_t start_ticks;
    int64_t ticks_per_second;
    double ns_per_tick;
    bool finished, has_varints;
};

/* Checks the header against itself only: `bytes` may end before the chunk does. */
bool jfr_header_read(struct slice bytes, struct jfr_header *header, struct error *err);

static inline int64_t clamp_to_integer(double value) {
    if (LIKELY(value > -9e18 && value < 9e18)) return (int64_t)value;
    return value > 0 ? INT64_MAX : value < 0 ? INT64_MIN : 0;
}

static inline int64_t jfr_ticks_to_ns(const struct jfr_header *header, int64_t ticks) {
    return header->ticks_per_second == 1000000000 ? ticks
                                                  : clamp_to_integer((double)ticks * header->ns_per_tick);
}

static inline int64_t jfr_epoch_ns(const struct jfr_header *header, uint64_t ticks) {
    return clamped_add(header->start_ns, jfr_ticks_to_ns(header, (int64_t)(ticks - header->start_ticks)));
}
