/* store/format/columns.h: the one kind of blob in the store. It has columns that are compressed apart, so
 * that like values lie together and a reader unpacks only those it needs:
 *
 *     4 bytes of checksum of the rest, the count of columns,
 *     and for each: its size, its stored size, and a zstd frame, or the bytes themselves if the two are equal
 *
 * Numbers are varints. A column past the count is empty, so a later version may add some. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "base/wire.h"
#include "model/value.h"

#define COLUMNS_MOST 12
#define COLUMNS_LARGEST (512 * MIB) /* All of a blob's together, unpacked. */
#define COLUMN_BIT(column) (1U << (column))
#define COLUMNS_ALL (COLUMN_BIT(COLUMNS_MOST) - 1)

/* A zeroed one is ready. */
struct column_writer {
    struct buffer columns[COLUMNS_MOST];
};

/* Appends the blob to `out`, and empties the columns. */
bool column_writer_pack(struct column_writer *writer, struct buffer *out, struct error *err);
void column_writer_free(struct column_writer *writer);
bool column_pack_one(struct slice column, struct buffer *out, struct error *err); /* A blob of just that. */

static inline void column_put(struct buffer *column, uint64_t number) {
    uint8_t *room = buffer_reserve(column, WIRE_LONGEST_VARINT);
    if (room) buffer_end_at(column, wire_put_varint(room, number));
}

/* `number` less `base`, in few bytes if that is near zero. It wraps around, so any two numbers work. */
static inline void column_put_near(struct buffer *column, int64_t number, int64_t base) {
    uint64_t difference = (uint64_t)number - (uint64_t)base;
    column_put(column, difference << 1 ^ -(difference >> 63));
}

static inline int64_t column_near(struct cursor *column, int64_t base) {
    uint64_t folded = wire_varint(column);
    return (int64_t)((uint64_t)base + (folded >> 1 ^ -(folded & 1)));
}

void column_put_text(struct buffer *column, struct slice text);
void column_put_value(struct buffer *column, struct value value);
struct value column_value(struct cursor *column);

static inline struct slice column_text(struct cursor *column) {
    return cursor_take(column, wire_varint(column));
}

/* Fails the column on a number that is not below `limit`. */
static inline uint32_t column_below(struct cursor *column, size_t limit) {
    uint64_t number = wire_varint(column);
    if (LIKELY(number < limit)) return (uint32_t)number;
    cursor_fail(column);
    return 0;
}

/* A zeroed one is ready, and may be used again. Its cursors last until then. */
struct column_reader {
    struct cursor columns[COLUMNS_MOST];
    struct buffer bytes;
    struct ZSTD_DCtx_s *zstd;
};

/* `wanted` is COLUMN_BIT()s; the others come out empty. ERROR_DAMAGED if the blob is not as
 * it was written. */
bool column_reader_unpack(struct column_reader *reader, struct slice blob, unsigned wanted,
                          struct error *err);
/* That no cursor has failed. */
bool column_reader_check(const struct column_reader *reader, struct error *err);
void column_reader_free(struct column_reader *reader);

bool columns_are_intact(struct slice blob); /* It goes by the checksum. */
bool columns_fail(struct error *err);       /* ERROR_DAMAGED. */

/* IDs are random, so only their repeats compress. One column has 0 for a new ID, 1 for none, or 1 more than
 * how many new IDs ago it came; another has the new ones. A trace ID counts as two. Zeroed ones are ready. */
struct id_writer {
    struct map numbers;
};

struct id_reader {
    const uint8_t *first;
};

void id_put(struct id_writer *writer, struct buffer *references, struct buffer *ids, const uint8_t *id,
            size_t size);
void id_get(struct id_reader *reader, struct cursor *references, struct cursor *ids, uint8_t *id,
            size_t size);
