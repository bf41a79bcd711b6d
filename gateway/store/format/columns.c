#include "store/format/columns.h"

#include "base/compression.h"

#include <zstd.h>

#define CHECKSUM_SIZE 4
#define SMALLEST_PACKED 32 /* A frame's own header would eat the gain. */
#define ID_WORD 8

static uint32_t checksum_of(struct slice bytes) {
    return (uint32_t)hash_stable(bytes, 0);
}

static bool pack_column(struct slice plain, struct buffer *scratch, struct buffer *out, struct error *err) {
    scratch->size = 0;
    if (plain.size >= SMALLEST_PACKED && !compression_pack(COMPRESSION_ZSTD, plain, scratch, err))
        return false;
    column_put(out, plain.size);
    column_put_text(out, scratch->size && scratch->size < plain.size ? buffer_slice(scratch) : plain);
    return true;
}

bool column_writer_pack(struct column_writer *writer, struct buffer *out, struct error *err) {
    size_t count = 0, size = 0, start = out->size;
    for (size_t i = 0; i < COLUMNS_MOST; i++) {
        if (writer->columns[i].failed) return error_no_memory(err);
        if (writer->columns[i].size) count = i + 1;
        size += writer->columns[i].size;
    }
    if (size > COLUMNS_LARGEST)
        return error_set(err, ERROR_TOO_LARGE,
                         "it is too large for one block of the store; send less at a time");
    uint32_t checksum = 0;
    buffer_append(out, slice_from(&checksum, CHECKSUM_SIZE));
    column_put(out, count);
    struct buffer scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = pack_column(buffer_slice(&writer->columns[i]), &scratch, out, err);
        writer->columns[i].size = 0;
    }
    buffer_free(&scratch);
    if (!ok || out->failed) return ok && error_no_memory(err);
    checksum = checksum_of(slice_skip(buffer_slice(out), start + CHECKSUM_SIZE));
    memcpy(out->data + start, &checksum, CHECKSUM_SIZE);
    return true;
}

void column_writer_free(struct column_writer *writer) {
    for (size_t i = 0; i < COLUMNS_MOST; i++) buffer_free(&writer->columns[i]);
}

bool column_pack_one(struct slice column, struct buffer *out, struct error *err) {
    struct column_writer borrowed = {.columns[0] = {.data = (uint8_t *)column.data, .size = column.size}};
    return column_writer_pack(&borrowed, out, err);
}

void column_put_text(struct buffer *column, struct slice text) {
    column_put(column, text.size);
    /* Many entries may repeat one long text, so the limit must hold before they are packed. */
    if (column->size <= COLUMNS_LARGEST) buffer_append(column, text);
}

void column_put_value(struct buffer *column, struct value value) {
    _Static_assert(VALUE_STRING == 0 && VALUE_ENCODED == 4, "these numbers are stored");
    column_put(column, value.kind);
    if (value_has_bytes(value))
        column_put_text(column, value.text);
    else
        column_put_near(column, value.integer, 0);
}

struct value column_value(struct cursor *column) {
    struct value value = {.kind = column_below(column, VALUE_ENCODED + 1)};
    if (value_has_bytes(value))
        value.text = column_text(column);
    else
        value.integer = column_near(column, 0);
    return value;
}

bool columns_fail(struct error *err) {
    return error_set(err, ERROR_DAMAGED, "a block is not as it was written");
}

/* Not compression_unpack(), whose stream costs more to set up than a column takes to unpack. */
static bool unpack_column(struct column_reader *reader, struct slice stored, size_t size, struct error *err) {
    uint8_t *room = buffer_reserve(&reader->bytes, size);
    bool is_packed = stored.size != size;
    if (is_packed && !reader->zstd) reader->zstd = ZSTD_createDCtx();
    if (!room || (is_packed && !reader->zstd)) return error_no_memory(err);
    if (!is_packed && size) memcpy(room, stored.data, size);
    if (is_packed && ZSTD_decompressDCtx(reader->zstd, room, size, stored.data, stored.size) != size)
        return columns_fail(err);
    reader->bytes.size += size;
    return true;
}

bool columns_are_intact(struct slice blob) {
    struct cursor in = cursor_over(blob);
    uint64_t checksum = cursor_little_endian(&in, CHECKSUM_SIZE);
    return !in.failed && checksum == checksum_of(slice_skip(blob, CHECKSUM_SIZE));
}

bool column_reader_unpack(struct column_reader *reader, struct slice blob, unsigned wanted,
                          struct error *err) {
    memset(reader->columns, 0, sizeof reader->columns);
    if (!columns_are_intact(blob)) return columns_fail(err);
    struct cursor in = cursor_over(slice_skip(blob, CHECKSUM_SIZE));
    size_t count = wire_varint(&in), ends[COLUMNS_MOST];
    count = MIN(count, COLUMNS_MOST);
    reader->bytes.size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = column_below(&in, COLUMNS_LARGEST - reader->bytes.size + 1);
        struct slice stored = column_text(&in);
        if (in.failed) return columns_fail(err);
        if ((wanted & COLUMN_BIT(i)) && !unpack_column(reader, stored, size, err)) return false;
        ends[i] = reader->bytes.size;
    }
    for (size_t i = 0; i < count; i++)
        reader->columns[i] =
            cursor_over(slice_skip(slice_head(buffer_slice(&reader->bytes), ends[i]), i ? ends[i - 1] : 0));
    return true;
}

bool column_reader_check(const struct column_reader *reader, struct error *err) {
    for (size_t i = 0; i < COLUMNS_MOST; i++)
        if (reader->columns[i].failed) return columns_fail(err);
    return true;
}

void column_reader_free(struct column_reader *reader) {
    buffer_free(&reader->bytes);
    ZSTD_freeDCtx(reader->zstd);
}

void id_put(struct id_writer *writer, struct buffer *references, struct buffer *ids, const uint8_t *id,
            size_t size) {
    for (size_t at = 0; at < size; at += ID_WORD) {
        uint64_t word;
        memcpy(&word, id + at, ID_WORD);
        uint64_t number = word ? map_get(&writer->numbers, word) : 0;
        column_put(references, number ? writer->numbers.count - number + 2 : !word);
        if (number || !word) continue;
        buffer_append(ids, slice_from(&word, ID_WORD));
        ids->failed |= !map_put(&writer->numbers, word, writer->numbers.count + 1);
    }
}

void id_get(struct id_reader *reader, struct cursor *references, struct cursor *ids, uint8_t *id,
            size_t size) {
    if (!reader->first) reader->first = ids->at;
    for (size_t at = 0; at < size; at += ID_WORD) {
        size_t known = ((uintptr_t)ids->at - (uintptr_t)reader->first) / ID_WORD;
        size_t reference = column_below(references, known + 2);
        uint64_t word = reference ? 0 : cursor_little_endian(ids, ID_WORD);
        if (reference > 1) memcpy(&word, reader->first + (known - (reference - 1)) * ID_WORD, ID_WORD);
        memcpy(id + at, &word, ID_WORD);
    }
}
