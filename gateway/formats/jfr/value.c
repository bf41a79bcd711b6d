#include "formats/jfr/value.h"

#include "base/text.h"

#define MOST_FOLDED_VARINTS 4096

void jfr_skip_rare_string(struct cursor *in, uint8_t kind) {
    switch (kind) {
    case STRING_NULL:
    case STRING_EMPTY: break;
    case STRING_POOLED: jfr_varint(in); break;
    case STRING_UTF16: jfr_skip_varints(in, jfr_varint(in)); break;
    case STRING_LATIN1: cursor_skip(in, jfr_varint(in)); break;
    default: cursor_fail(in);
    }
}

static bool is_plain_ascii(struct slice text) {
    uint8_t all = 0;
    for (size_t i = 0; i < text.size; i++) all |= text.data[i];
    return all < 0x80;
}

/* Each unit on its own, as in Java's modified UTF-8. The dictionary joins the surrogates. */
static uint8_t *put_utf16_unit(uint8_t *out, uint16_t unit) {
    if (unit >= 0x800) {
        *out++ = (uint8_t)(0xe0 | unit >> 12);
        *out++ = (uint8_t)(0x80 | (unit >> 6 & 0x3f));
    } else if (unit >= 0x80) {
        *out++ = (uint8_t)(0xc0 | unit >> 6);
    }
    *out++ = (uint8_t)(unit < 0x80 ? unit : 0x80 | (unit & 0x3f));
    return out;
}

struct slice jfr_decode_string(struct cursor *in, uint8_t kind, struct arena *arena) {
    if (kind == STRING_NULL || kind == STRING_EMPTY) return (struct slice){0};
    uint64_t count = jfr_small_varint(in);
    if (kind == STRING_POOLED || kind > STRING_LATIN1 || count > cursor_left(in)) {
        cursor_fail(in);
        return (struct slice){0};
    }
    if (kind == STRING_UTF8 || is_plain_ascii(slice_from(in->at, count))) return cursor_take(in, count);
    uint8_t *text = arena_alloc(arena, 3 * count), *end = text;
    if (!text) return (struct slice){0};
    while (count--)
        end = put_utf16_unit(end, kind == STRING_LATIN1 ? cursor_u8(in) : (uint16_t)jfr_varint(in));
    return slice_from(text, (size_t)(end - text));
}

static size_t fixed_size(enum jfr_shape shape) {
    return shape == SHAPE_BYTE || shape == SHAPE_BOOLEAN ? 1
           : shape == SHAPE_FLOAT                        ? 4
           : shape == SHAPE_DOUBLE                       ? 8
                                                         : 0;
}

static uint32_t varints_in(enum jfr_shape shape, const struct jfr_type *type) {
    if (shape == SHAPE_STRUCT) return type ? type->only_varints : 0;
    return shape <= SHAPE_CHAR || shape == SHAPE_KEY;
}

/* NOLINTBEGIN(misc-no-recursion): JFR_DEEPEST_STRUCT bounds it. */

static void skip_shape(struct cursor *in, enum jfr_shape shape, const struct jfr_type *type) {
    if (shape == SHAPE_STRING) {
        jfr_skip_string(in);
    } else if (shape == SHAPE_STRUCT) {
        jfr_skip_value(in, type);
    } else if (fixed_size(shape)) {
        cursor_skip(in, fixed_size(shape));
    } else {
        jfr_varint(in);
    }
}

void jfr_skip_field(struct cursor *in, const struct jfr_field *field) {
    if (field->shape != SHAPE_ARRAY) {
        skip_shape(in, field->shape, field->type);
        return;
    }
    uint64_t count = jfr_varint(in), varints = varints_in(field->item_shape, field->type);
    if (count > cursor_left(in)) {
        cursor_fail(in);
    } else if (varints) {
        jfr_skip_varints(in, count * varints);
    } else {
        /* Items that take no bytes need no more than one look. */
        for (const uint8_t *before = NULL; count && !in->failed && in->at != before; count--) {
            before = in->at;
            skip_shape(in, field->item_shape, field->type);
        }
    }
}

void jfr_skip_value(struct cursor *in, const struct jfr_type *type) {
    if (!type || !type->is_readable) {
        cursor_fail(in);
        return;
    }
    if (type->shape != SHAPE_STRUCT) skip_shape(in, type->shape, type);
    for (const struct jfr_skip *skip = type->skips; skip != type->skips + type->skip_count && !in->failed;
         skip++) {
        size_t size = skip->varints && skip->varints <= 8 && cursor_left(in) >= JFR_SHORT_RUN_ROOM
                          ? jfr_short_run_size(in->at, skip->varints)
                          : 0;
        if (size) {
            in->at += size;
        } else if (skip->varints) {
            jfr_skip_varints(in, skip->varints);
        }
        cursor_skip(in, skip->bytes);
        if (skip->field) jfr_skip_field(in, skip->field);
    }
}

static void add_skip(struct jfr_type *type, const struct jfr_field *field) {
    /* Nests of structs without bytes would cost time and read nothing. */
    if (field->shape == SHAPE_STRUCT && !field->type->skip_count) return;
    uint32_t varints = field->shape == SHAPE_ARRAY ? 0 : varints_in(field->shape, field->type);
    struct jfr_skip *last = type->skip_count ? &type->skips[type->skip_count - 1] : NULL;
    if (!last || last->field || (varints && (last->bytes || last->varints > MOST_FOLDED_VARINTS)))
        last = &type->skips[type->skip_count++];
    last->varints += varints;
    last->bytes += (uint32_t)fixed_size(field->shape);
    if (!varints && !fixed_size(field->shape)) last->field = field;
}

static void compile(struct arena *arena, struct jfr_type *type, unsigned level) {
    if (type->depth || level > JFR_DEEPEST_STRUCT) return;
    /* A type that holds itself finds itself begun, and not yet readable. */
    type->depth = 1;
    type->skips = ARENA_NEW(arena, struct jfr_skip, type->field_count + 1);
    if (!type->skips) return;
    for (size_t i = 0; type->shape == SHAPE_STRUCT && i < type->field_count; i++) {
        const struct jfr_field *field = &type->fields[i];
        if (field->item_shape == SHAPE_STRUCT) {
            if (field->type) compile(arena, field->type, level + 1);
            if (!field->type || !field->type->is_readable || field->type->depth >= JFR_DEEPEST_STRUCT) return;
            type->depth = (uint8_t)MAX(type->depth, field->type->depth + 1);
        }
        add_skip(type, field);
    }
    const struct jfr_skip *first = type->skips;
    if (type->skip_count == 1 && !first->bytes && !first->field && first->varints <= MOST_FOLDED_VARINTS)
        type->only_varints = first->varints;
    type->is_one_string =
        type->shape == SHAPE_STRING ||
        (type->shape == SHAPE_STRUCT && type->field_count == 1 && type->fields[0].shape == SHAPE_STRING);
    type->is_readable = true;
}

/* NOLINTEND(misc-no-recursion) */

bool jfr_compile_skips(struct jfr_metadata *metadata) {
    for (size_t i = 0; i < metadata->type_count; i++) compile(&metadata->arena, &metadata->types[i], 1);
    return !metadata->arena.failed;
}
