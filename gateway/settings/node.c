#include "settings/node.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>

#define MOST_PROBLEMS_SHOWN 100

bool document_problem(struct document *document, const struct node *at, const char *path, const char *format,
                      ...) {
    struct buffer *out = &document->problems;
    if (++document->problem_count > MOST_PROBLEMS_SHOWN) return false;
    struct buffer line = {0};
    if (at && at->line) buffer_printf(&line, "%s:%zu: ", at->file, at->line);
    if (at && !at->line) buffer_printf(&line, "%s: ", at->file);
    if (path && *path) buffer_printf(&line, "%s: ", path);
    va_list args;
    va_start(args, format);
    buffer_vprintf(&line, format, args);
    va_end(args);
    text_append_printable(out, line.failed ? SLICE("out of memory") : utf8_head(buffer_slice(&line), 1024));
    buffer_byte(out, '\n');
    if (document->problem_count == MOST_PROBLEMS_SHOWN)
        buffer_text(out, "(any further problems are left out)\n");
    buffer_free(&line);
    return false;
}

const char *document_problems(struct document *document) {
    const char *text = buffer_terminate(&document->problems);
    return document->problem_count && !*text ? "out of memory\n" : text;
}

void document_free(struct document *document) {
    arena_free(&document->arena);
    buffer_free(&document->problems);
    buffer_free(&document->warnings);
    *document = (struct document){0};
}

struct node *node_new(struct document *document, enum node_kind kind, const char *file, size_t line) {
    struct node *node = ARENA_NEW(&document->arena, struct node, 1);
    if (node)
        *node = (struct node){.kind = kind, .file = file, .line = line, .text = "", .weight = 1, .height = 1};
    if (!node) document_problem(document, NULL, NULL, "out of memory");
    return node;
}

struct node_entry *node_find(const struct node *map, const char *key) {
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(map->entries[i].key->text, key) == 0) return &map->entries[i];
    return NULL;
}

struct node *node_get(const struct node *map, const char *key) {
    struct node_entry *entry = node_find(map, key);
    return entry ? entry->value : NULL;
}

static struct node *map_new(struct document *document, const struct node *place, size_t room) {
    struct node *map = node_new(document, NODE_MAP, place->file, place->line);
    if (!map || (map->entries = ARENA_NEW(&document->arena, struct node_entry, room + 1))) return map;
    document_problem(document, NULL, NULL, "out of memory");
    return NULL;
}

struct node *node_merge(struct document *document, struct node *base, struct node *over) {
    if (!base || !over) return base ? base : over;
    /* `otlp:` in a later file names the section; it does not empty it. */
    if (base->kind == NODE_MAP && over->kind == NODE_NULL) return base;
    if (base->kind != NODE_MAP || over->kind != NODE_MAP) return over;
    struct node *merged = map_new(document, base, base->count + over->count);
    if (!merged) return over;
    for (size_t i = 0; i < base->count; i++) merged->entries[merged->count++] = base->entries[i];
    for (size_t i = 0; i < over->count; i++) {
        struct node_entry entry = over->entries[i], *old = node_find(merged, entry.key->text);
        if (old) entry.value = node_merge(document, old->value, entry.value);
        *(old ? old : &merged->entries[merged->count++]) = entry;
    }
    return merged;
}

bool document_add_text(struct document *document, const char *file, struct slice yaml) {
    struct node *node = document_parse(document, file, yaml);
    if (!node) return false;
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return document_problem(document, node, NULL, "expected `key: value` pairs at the top level");
    document->root = node_merge(document, document->root, node);
    return true;
}

bool document_add_file(struct document *document, const char *path) {
    struct buffer text = {0};
    struct error err;
    bool ok = file_read(path, DOCUMENT_MOST_BYTES, &text, &err)
                  ? document_add_text(document, path, buffer_slice(&text))
                  : document_problem(document, NULL, NULL, "%s", err.text);
    buffer_free(&text);
    return ok;
}

static struct node *scalar_new(struct document *document, const char *file, struct slice text) {
    struct node *node = node_new(document, NODE_SCALAR, file, 0);
    if (!node || (node->text = arena_text(&document->arena, text))) return node;
    document_problem(document, NULL, NULL, "out of memory");
    return NULL;
}

/* A list, a map or a quoted string is YAML. Anything else is taken as typed: a password may hold " #". */
static struct node *assigned_value(struct document *document, struct slice text) {
    static const char *const pairs[] = {"[]", "{}", "\"\"", "''"};
    bool is_yaml = !text.size || slice_is(text, "null");
    for (size_t i = 0; i < COUNT_OF(pairs) && text.size > 1; i++)
        is_yaml |= text.data[0] == pairs[i][0] && text.data[text.size - 1] == pairs[i][1];
    return is_yaml ? document_parse(document, "--set", text) : scalar_new(document, "--set", text);
}

static struct node *nest_under(struct document *document, struct slice path, struct slice separator,
                               size_t depth, struct node *value) {
    size_t end = slice_find(path, separator);
    struct node *key = scalar_new(document, "--set", slice_head(path, end));
    if (key && (!*key->text || depth >= document_most_depth(document))) {
        document_problem(document, key, NULL,
                         "a key is empty or too deep; write it like processors.batch.timeout=2s");
        return NULL;
    }
    if (end != SLICE_NOT_FOUND)
        value = nest_under(document, slice_skip(path, end + separator.size), separator, depth + 1, value);
    struct node *map = key && value ? map_new(document, key, 1) : NULL;
    if (map) map->entries[map->count++] = (struct node_entry){key, value};
    return map;
}

bool document_add_assignment(struct document *document, const char *assignment) {
    if (!strchr(assignment, '='))
        return document_problem(document, NULL, "--set",
                                "expected KEY=VALUE, like processors.batch.timeout=2s");
    struct slice text = slice_of(assignment), path = slice_trim(slice_split(&text, '='));
    struct slice separator = slice_find(path, SLICE("::")) == SLICE_NOT_FOUND ? SLICE(".") : SLICE("::");
    struct node *value = assigned_value(document, slice_trim(text));
    struct node *map = value ? nest_under(document, path, separator, 0, value) : NULL;
    document->root = node_merge(document, document->root, map);
    return map != NULL;
}

void guess_offer(struct guess *guess, const char *name) {
    struct slice typed = slice_of(guess->typed);
    size_t distance = slice_is_ignoring_case(typed, name) ? 0 : text_distance(typed, slice_of(name));
    if (typed.size >= 3 && (strstr(name, guess->typed) || slice_starts_with(typed, slice_of(name))))
        distance = MIN(distance, 2);
    if (!guess->best || distance < guess->distance) {
        guess->best = name;
        guess->distance = distance;
    }
    size_t used = strlen(guess->all), room = sizeof guess->all - used;
    if (strlen(name) + sizeof ", , ..." <= room)
        snprintf(guess->all + used, room, "%s%s", used ? ", " : "", name);
    else if (!slice_ends_with(slice_of(guess->all), SLICE("...")))
        snprintf(guess->all + used, room, ", ...");
}

const char *guess_text(struct guess *guess) {
    if (!guess->best) return "";
    if (guess->distance <= MAX(2, strlen(guess->typed) / 3))
        snprintf(guess->text, sizeof guess->text, "; did you mean \"%.200s\"?", guess->best);
    else
        snprintf(guess->text, sizeof guess->text, "; expected one of: %s", guess->all);
    return guess->text;
}
