/* The settings tables as Markdown. */
#include "settings/describe.h"
#include "settings/node.h"

struct reference {
    struct buffer *out;
    struct document document;
};

static void write_cell(struct buffer *out, const char *text) {
    for (; text && *text; text++) {
        if (*text == '|') buffer_byte(out, '\\');
        buffer_byte(out, (uint8_t)*text);
    }
}

static void write_type(struct buffer *out, const struct setting *row) {
    static const char *const names[] = {
        [SETTING_BOOL] = "true or false",
        [SETTING_INT] = "integer",
        [SETTING_DOUBLE] = "number",
        [SETTING_DURATION] = "duration",
        [SETTING_SIZE] = "size",
        [SETTING_ENUM] = "one",
        [SETTING_STRING] = "text",
        [SETTING_EXTENSION] = "ID",
        [SETTING_SCALAR] = "any value",
        [SETTING_STRINGS] = "list",
        [SETTING_MAP] = "map",
        [SETTING_GROUP] = "section",
        [SETTING_INLINE] = "section",
        [SETTING_SECTION] = "optional section",
        [SETTING_GROUP_LIST] = "list of sections",
    };
    buffer_printf(out, "%s%s", row->secret ? "secret " : "", names[row->type]);
    for (size_t i = 0; row->choices && row->choices[i]; i++)
        buffer_printf(out, "%s`%s`", i ? ", " : " of ", row->choices[i]);
    struct short_text min = setting_number_text(row->type, row->min),
                      max = setting_number_text(row->type, row->max);
    if (row->max) buffer_printf(out, ", %s to %s", min.text, max.text);
    if (!row->max && row->min > 0) buffer_printf(out, ", from %s", min.text);
}

static void write_row(struct buffer *out, const struct setting *row, const char *key, const char *preset) {
    buffer_printf(out, "| `%s` | ", key);
    write_type(out, row);
    buffer_text(out, preset && *preset ? " | `" : row->required ? " | required" : " |");
    write_cell(out, preset);
    buffer_text(out, preset && *preset ? "` | " : " | ");
    write_cell(out, row->help);
    buffer_text(out, " |\n");
}

static struct node *parse_presets(struct reference *reference, const char *preset) {
    return preset ? document_parse(&reference->document, "(default)", slice_of(preset)) : NULL;
}

static void write_rows(struct reference *reference, const struct setting_group *group, const char *prefix,
                       struct node *presets) {
    struct arena *arena = &reference->document.arena;
    for (const struct setting *row = group->rows; row && row->type; row++) {
        const char *key = arena_printf(arena, "%s%s", prefix, row->key ? row->key : "");
        struct node *given = row->key ? node_get(presets, row->key) : presets;
        if (!key) return;
        if (!row->group) {
            write_row(reference->out, row, key,
                      given && given->kind == NODE_SCALAR ? given->text : row->preset);
            continue;
        }
        bool is_list = row->type == SETTING_GROUP_LIST;
        if (row->key && (row->help || row->type != SETTING_GROUP))
            write_row(reference->out, row, key, is_list ? row->preset : NULL);
        const char *inner = row->key ? arena_printf(arena, "%s%s.", key, is_list ? "[]" : "") : prefix;
        if (inner)
            write_rows(reference, row->group, inner,
                       node_merge(&reference->document, parse_presets(reference, row->preset), given));
    }
}

void settings_write_reference(struct buffer *out, const struct setting_group *group) {
    struct reference reference = {.out = out};
    write_rows(&reference, group, "", NULL);
    out->failed |= reference.document.arena.failed;
    document_free(&reference.document);
}
