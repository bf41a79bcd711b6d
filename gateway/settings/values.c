/* Settings back to YAML, for `print-config`, and to tell whether a reload changed them. */
#include "base/text.h"
#include "settings/describe.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

struct values_writer {
    struct buffer *out;
    bool masked;
};

struct short_text setting_number_text(enum setting_type type, int64_t value) {
    static const struct {
        enum setting_type type;
        int64_t size;
        const char *name;
    } units[] = {
        {SETTING_DURATION, 3600 * NS_PER_S, "h"},
        {SETTING_DURATION, 60 * NS_PER_S, "m"},
        {SETTING_DURATION, NS_PER_S, "s"},
        {SETTING_DURATION, NS_PER_MS, "ms"},
        {SETTING_DURATION, NS_PER_US, "us"},
        {SETTING_DURATION, 1, "ns"},
        {SETTING_SIZE, GIB, "GiB"},
        {SETTING_SIZE, MIB, "MiB"},
        {SETTING_SIZE, KIB, "KiB"},
    };
    struct short_text out;
    size_t i = 0;
    while (i < COUNT_OF(units) && (!value || units[i].type != type || value % units[i].size)) i++;
    bool has_unit = i < COUNT_OF(units);
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", has_unit ? value / units[i].size : value,
             has_unit ? units[i].name : "");
    return out;
}

static bool is_plain(const char *text) {
    static const char *const words[] = {"null", "true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_is_ignoring_case(slice_of(text), words[i])) return false;
    for (const char *at = text; *at; at++)
        if (!isalnum((uint8_t)*at) && !strchr("_-./", *at)) return false;
    return isalpha((uint8_t)*text) || *text == '/';
}

static void write_text(struct values_writer *writer, const char *text, bool secret) {
    if (secret && writer->masked) text = SETTING_MASK;
    if (is_plain(text)) return buffer_text(writer->out, text);
    buffer_byte(writer->out, '"');
    /* A URL may hold user:password@ before its host. */
    const char *authority = writer->masked ? strstr(text, "://") : NULL,
               *host = authority ? strrchr(authority, '@') : NULL;
    for (const char *at = text; *at; at++) {
        if (host && at == authority + 3) {
            buffer_text(writer->out, SETTING_MASK);
            at = host;
        }
        if (*at == '"' || *at == '\\') buffer_byte(writer->out, '\\');
        if (*at == '$' && (at[1] == '$' || at[1] == '{' || (at > text && at[-1] == '$')))
            buffer_byte(writer->out, '$');
        if (iscntrl((uint8_t)*at))
            buffer_printf(writer->out, "\\x%02x", *at);
        else
            buffer_byte(writer->out, (uint8_t)*at);
    }
    buffer_byte(writer->out, '"');
}

static void write_strings(struct values_writer *writer, const struct setting_strings *strings, bool secret) {
    buffer_byte(writer->out, '[');
    for (size_t i = 0; i < strings->count; i++) {
        buffer_text(writer->out, i ? ", " : "");
        write_text(writer, strings->items[i], secret);
    }
    buffer_byte(writer->out, ']');
}

static void write_map(struct values_writer *writer, const struct setting_map *map, bool secret) {
    buffer_byte(writer->out, '{');
    for (size_t i = 0; i < map->count; i++) {
        buffer_text(writer->out, i ? ", " : "");
        write_text(writer, map->items[i].key, false);
        buffer_text(writer->out, ": ");
        write_text(writer, map->items[i].value, secret);
    }
    buffer_byte(writer->out, '}');
}

static void write_value(struct values_writer *writer, const struct setting *row, const void *field) {
    const struct setting_scalar *scalar = field;
    switch (row->type) {
    case SETTING_BOOL: return buffer_text(writer->out, *(const bool *)field ? "true" : "false");
    case SETTING_DOUBLE: return buffer_printf(writer->out, "%.15g", *(const double *)field);
    case SETTING_ENUM: return write_text(writer, row->choices[*(const int *)field], false);
    case SETTING_STRING:
    case SETTING_EXTENSION: return write_text(writer, *(const char *const *)field, row->secret);
    case SETTING_SCALAR:
        if (scalar->kind == SCALAR_STRING || row->secret)
            return write_text(writer, scalar->text, row->secret);
        return buffer_text(writer->out, scalar->text);
    case SETTING_STRINGS: return write_strings(writer, field, row->secret);
    case SETTING_MAP: return write_map(writer, field, row->secret);
    default: return buffer_text(writer->out, setting_number_text(row->type, *(const int64_t *)field).text);
    }
}

static bool is_unset(const struct setting *row, const void *field) {
    switch (row->type) {
    case SETTING_STRING:
    case SETTING_EXTENSION:
    case SETTING_SECTION: return !*(const void *const *)field;
    case SETTING_SCALAR: return ((const struct setting_scalar *)field)->kind == SCALAR_ABSENT;
    case SETTING_STRINGS: return !row->preset && !((const struct setting_strings *)field)->count;
    case SETTING_MAP: return !row->preset && !((const struct setting_map *)field)->count;
    case SETTING_GROUP_LIST: return !row->preset && !((const struct setting_list *)field)->count;
    case SETTING_INT:
    case SETTING_DURATION:
    case SETTING_SIZE: return !row->preset && !row->required && !*(const int64_t *)field;
    default: return false;
    }
}

static void write_list(struct values_writer *writer, const struct setting_group *group,
                       const struct setting_list *list, int indent) {
    if (!list->count) buffer_text(writer->out, " []");
    for (size_t i = 0; i < list->count; i++) {
        buffer_printf(writer->out, "\n%*s-", indent, "");
        size_t start = writer->out->size, gap = (size_t)indent + 2;
        settings_write_yaml(writer->out, group, (const char *)list->items + i * group->size, indent + 2,
                            writer->masked);
        if (writer->out->failed || writer->out->data[start] != '\n') continue;
        /* The first key belongs on the dash's line. */
        writer->out->size -= gap;
        memmove(writer->out->data + start, writer->out->data + start + gap, writer->out->size - start);
    }
}

static void write_rows(struct values_writer *writer, const struct setting_group *group, const void *settings,
                       int indent) {
    for (const struct setting *row = group->rows; row && row->type; row++) {
        const void *field = (const char *)settings + row->offset;
        if (row->type == SETTING_INLINE) write_rows(writer, row->group, field, indent);
        if (row->type == SETTING_INLINE || is_unset(row, field)) continue;
        buffer_printf(writer->out, "\n%*s%s:", indent, "", row->key);
        if (row->type == SETTING_GROUP_LIST) {
            write_list(writer, row->group, field, indent + 2);
        } else if (row->group) {
            if (row->type == SETTING_SECTION) field = *(const void *const *)field;
            settings_write_yaml(writer->out, row->group, field, indent + 2, writer->masked);
        } else {
            buffer_byte(writer->out, ' ');
            write_value(writer, row, field);
        }
    }
}

void settings_write_yaml(struct buffer *out, const struct setting_group *group, const void *settings,
                         int indent, bool masked) {
    size_t start = out->size;
    write_rows(&(struct values_writer){out, masked}, group, settings, indent);
    if (out->size == start) buffer_text(out, " {}");
}

struct visitor {
    const char *key;
    void (*visit)(void *context, const char *path, const char *text);
    void *context;
};

static void visit_group(const struct visitor *visitor, const struct setting_group *group,
                        const void *settings, const char *prefix) {
    for (const struct setting *row = group->rows; row && row->type; row++) {
        const void *field = (const char *)settings + row->offset;
        if (is_unset(row, field) || row->type == SETTING_GROUP_LIST) continue;
        char path[256];
        snprintf(path, sizeof path, "%s%s%s", prefix, row->key ? row->key : "",
                 row->key && row->group ? "." : "");
        if (row->group)
            visit_group(visitor, row->group,
                        row->type == SETTING_SECTION ? *(const void *const *)field : field, path);
        else if (row->type == SETTING_STRING && slice_is(slice_of(row->key), visitor->key))
            visitor->visit(visitor->context, path, *(const char *const *)field);
    }
}

void settings_visit_texts(const struct setting_group *group, const void *settings, const char *key,
                          void (*visit)(void *context, const char *path, const char *text), void *context) {
    visit_group(&(struct visitor){key, visit, context}, group, settings, "");
}
