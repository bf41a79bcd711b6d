/* One value of a setting, from its text. */
#include "base/text.h"
#include "settings/bind.h"
#include "settings/describe.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

static bool parse_bool(struct slice text, bool *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_is_ignoring_case(text, words[i])) {
            *value = i % 2;
            return true;
        }
    return false;
}

static bool parse_double(struct slice text, double *value) {
    char digits[64], *end;
    size_t size = 0;
    if (text.size >= sizeof digits) return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!isdigit(text.data[i]) && !strchr("+-.eE_", text.data[i])) return false;
        if (text.data[i] != '_') digits[size++] = (char)text.data[i];
    }
    digits[size] = 0;
    *value = strtod(digits, &end);
    return size && !*end && isfinite(*value);
}

/* Helm writes large whole numbers as 1e+06. */
static bool parse_whole(struct slice text, int64_t *value) {
    double real;
    if (text_parse_integer(text, value)) return true;
    if (!parse_double(text, &real) || real != floor(real) || fabs(real) > 0x1p53) return false;
    *value = (int64_t)real;
    return true;
}

static bool parse_choice(const struct setting *row, struct slice text, int *value) {
    for (int i = 0; row->choices[i]; i++)
        if (slice_is_ignoring_case(text, row->choices[i])) {
            *value = i;
            return true;
        }
    return false;
}

static void classify(const struct node *node, struct setting_scalar *scalar) {
    struct slice text = slice_of(node->text);
    scalar->kind = SCALAR_STRING;
    if (node->quoted) return;
    /* A leading zero marks an ID, whose digits must all survive. */
    if (text.size > 1 && text.data[0] == '0' && text.data[1] != '.') return;
    if (text_parse_integer(text, &scalar->integer)) {
        scalar->kind = SCALAR_INT;
    } else if (strchr(node->text, '.') && parse_double(text, &scalar->real)) {
        scalar->kind = SCALAR_DOUBLE;
    } else if (slice_is_ignoring_case(text, "true") || slice_is_ignoring_case(text, "false")) {
        scalar->kind = SCALAR_BOOL;
        scalar->integer = slice_is_ignoring_case(text, "true");
    }
}

static bool refuse_value(struct binder *binder, const struct setting *row, const struct node *node,
                         const char *path, const char *expected) {
    if (row->secret) return document_problem(binder->document, node, path, "expected %s", expected);
    return document_problem(binder->document, node, path, "expected %s, but got \"%.80s\"", expected,
                            node->text);
}

static bool check_range(struct binder *binder, const struct setting *row, const struct node *node,
                        const char *path, int below, int above) {
    if (!below && !(row->max && above)) return true;
    char expected[64];
    snprintf(expected, sizeof expected, "at %s %s", below ? "least" : "most",
             setting_number_text(row->type, below ? row->min : row->max).text);
    return refuse_value(binder, row, node, path, expected);
}

static bool bind_number(struct binder *binder, const struct setting *row, const struct node *node,
                        const char *path, int64_t *value) {
    struct slice text = slice_trim(slice_of(node->text));
    if (row->type == SETTING_INT && !parse_whole(text, value))
        return refuse_value(binder, row, node, path, "a whole number");
    if (row->type == SETTING_DURATION && !duration_parse(text, value))
        return refuse_value(binder, row, node, path, "a duration with its unit, such as 500ms, 10s or 1m30s");
    if (row->type == SETTING_SIZE && !parse_whole(text, value) && !text_parse_size(text, value))
        return refuse_value(binder, row, node, path, "a size, such as 4096, 64KiB or 512MiB");
    return check_range(binder, row, node, path, *value<row->min, *value> row->max);
}

static bool bind_choice(struct binder *binder, const struct setting *row, const struct node *node,
                        const char *path, int *value) {
    if (parse_choice(row, slice_trim(slice_of(node->text)), value)) return true;
    struct guess guess = {.typed = node->text};
    for (const char *const *choice = row->choices; *choice; choice++) guess_offer(&guess, *choice);
    return document_problem(binder->document, node, path, "unknown value \"%.80s\"%s", node->text,
                            guess_text(&guess));
}

static bool bind_text(struct binder *binder, const struct node *node, const char **text) {
    *text = arena_text(binder->arena, slice_of(node->text));
    return *text || document_problem(binder->document, NULL, NULL, "out of memory");
}

bool bind_scalar(struct binder *binder, const struct setting *row, const struct node *node, const char *path,
                 void *field) {
    struct slice text = slice_trim(slice_of(node->text));
    double *real = field;
    switch (row->type) {
    case SETTING_BOOL:
        return parse_bool(text, field) || refuse_value(binder, row, node, path, "true or false");
    case SETTING_DOUBLE:
        if (!parse_double(text, real)) return refuse_value(binder, row, node, path, "a number");
        return check_range(binder, row, node, path, *real<(double)row->min, *real>(double) row->max);
    case SETTING_ENUM: return bind_choice(binder, row, node, path, field);
    case SETTING_STRING: return bind_text(binder, node, field);
    case SETTING_EXTENSION:
        if (!VECTOR_PUSH(&binder->extension_uses, (struct extension_use){row, node, path}))
            return document_problem(binder->document, NULL, NULL, "out of memory");
        return bind_text(binder, node, field);
    case SETTING_SCALAR:
        classify(node, field);
        return bind_text(binder, node, &((struct setting_scalar *)field)->text);
    default: return bind_number(binder, row, node, path, field);
    }
}
