/* YAML text to nodes: anchors, merge keys, limits, and messages for the mistakes that people make. */
#include "base/text.h"
#include "base/vector.h"
#include "settings/node.h"

#include <yaml.h>

struct anchor {
    const char *name;
    struct node *node;
};

struct yaml_reader {
    struct document *document;
    const char *file;
    struct slice source;
    yaml_parser_t parser;
    yaml_event_t event;
    VECTOR(struct anchor) anchors;
};

struct entries {
    VECTOR(struct node_entry) own;
    VECTOR(struct node *) merged;
};

static struct node place_at(const struct yaml_reader *reader, size_t line_from_0) {
    bool is_argument = strcmp(reader->file, "--set") == 0;
    return (struct node){.file = reader->file, .line = is_argument ? 0 : line_from_0 + 1};
}

static bool refuse(struct yaml_reader *reader, const char *text) {
    struct node place = place_at(reader, reader->event.start_mark.line);
    return document_problem(reader->document, &place, NULL, "%s", text);
}

static const char *hint_for(struct slice line, const char *problem) {
    struct slice text = slice_trim(line);
    size_t indent = text.size ? (size_t)(text.data - line.data) : line.size;
    if (slice_find(slice_head(line, indent), SLICE("\t")) != SLICE_NOT_FOUND)
        return "; this line is indented with a tab, and YAML needs spaces";
    if (slice_starts_with(text, SLICE("```"))) return "; remove the ``` lines, which are Markdown's";
    if (strstr(problem, "expected ','") && slice_find(line, SLICE("${")) != SLICE_NOT_FOUND)
        return "; inside { } or [ ], put ${...} in quotes";
    if (strstr(problem, "escape")) return "; put a text with backslashes in single quotes";
    if (strstr(problem, "expected key") || strstr(problem, "mapping values"))
        return "; check the indentation, and quote a value that holds \": \"";
    return "";
}

static bool explain_syntax_error(struct yaml_reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem) return refuse(reader, "out of memory");
    bool bad_bytes = parser->error == YAML_READER_ERROR;
    size_t number = parser->problem_mark.line;
    if (bad_bytes) {
        number = 0;
        for (size_t i = 0; i < MIN(parser->problem_offset, reader->source.size); i++)
            number += reader->source.data[i] == '\n';
    }
    struct slice rest = reader->source, line = {0};
    for (size_t i = 0; i <= number; i++) line = slice_split(&rest, '\n');
    struct node place = place_at(reader, number);
    const char *hint = bad_bytes ? "; save the file as UTF-8" : hint_for(line, parser->problem);
    if (!*hint && parser->context && parser->context_mark.line != number)
        return document_problem(reader->document, &place, NULL,
                                "not valid YAML: %s, %s that starts on line %zu", parser->problem,
                                parser->context, parser->context_mark.line + 1);
    return document_problem(reader->document, &place, NULL, "not valid YAML: %s%s", parser->problem, hint);
}

/* Text that was copied from a web page has these, and YAML takes them for letters. */
static bool check_spaces(struct yaml_reader *reader) {
    struct slice rest = reader->source;
    for (size_t number = 0; rest.size; number++) {
        struct slice line = slice_split(&rest, '\n');
        size_t at = slice_find(line, SLICE("\xc2\xa0"));
        struct slice before = slice_trim(slice_head(line, at));
        bool is_spacing =
            !before.size || slice_is(before, "-") || slice_find(before, SLICE(":")) == before.size - 1;
        if (at == SLICE_NOT_FOUND || !is_spacing || slice_starts_with(before, SLICE("#"))) continue;
        struct node place = place_at(reader, number);
        return document_problem(reader->document, &place, NULL,
                                "this line has a no-break space where YAML needs a plain one; retype it");
    }
    return true;
}

static bool advance(struct yaml_reader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || explain_syntax_error(reader);
}

static struct node *node_here(struct yaml_reader *reader, enum node_kind kind) {
    return node_new(reader->document, kind, reader->file,
                    place_at(reader, reader->event.start_mark.line).line);
}

static struct node *read_scalar(struct yaml_reader *reader) {
    const yaml_event_t *event = &reader->event;
    struct slice text = slice_from(event->data.scalar.value, event->data.scalar.length);
    const char *tag = (const char *)event->data.scalar.tag;
    bool quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || (tag && !strcmp(tag, YAML_STR_TAG));
    bool is_null = !quoted && (!text.size || slice_is(text, "~") || slice_is_ignoring_case(text, "null"));
    if (memchr(text.data, 0, text.size)) {
        refuse(reader, "a value holds a NUL character");
        return NULL;
    }
    struct node *node = node_here(reader, is_null ? NODE_NULL : NODE_SCALAR);
    if (!node) return NULL;
    node->quoted = quoted;
    node->text_bytes = text.size;
    node->text = arena_text(&reader->document->arena, text);
    if (node->text) return node;
    refuse(reader, "out of memory");
    return NULL;
}

static struct node *read_alias(struct yaml_reader *reader) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    for (size_t i = reader->anchors.count; i--;)
        if (strcmp(reader->anchors.items[i].name, name) == 0) return reader->anchors.items[i].node;
    struct node place = place_at(reader, reader->event.start_mark.line);
    document_problem(reader->document, &place, NULL,
                     "the alias *%s has no anchor &%s before it; put a text that starts with * in quotes",
                     name, name);
    return NULL;
}

static bool refuse_depth(struct document *document, const struct node *node) {
    return document_problem(document, node, NULL, "nested more than %zu levels deep (--max-yaml-depth)",
                            document_most_depth(document));
}

static bool add_weight(struct yaml_reader *reader, struct node *parent, const struct node *child) {
    struct document *document = reader->document;
    size_t most_nodes = document->most_nodes ? document->most_nodes : DOCUMENT_DEFAULT_NODES;
    parent->weight += child->weight;
    parent->text_bytes += child->text_bytes;
    parent->height = MAX(parent->height, child->height + 1);
    if (parent->height > document_most_depth(document)) return refuse_depth(document, parent);
    return (parent->weight <= most_nodes && parent->text_bytes <= DOCUMENT_MOST_BYTES) ||
           document_problem(
               document, parent, NULL,
               "more than %zu values (--max-yaml-values) or %s of text, with aliases written out", most_nodes,
               size_text(DOCUMENT_MOST_BYTES).text);
}

static struct node_entry *find_entry(struct entries *entries, const char *key) {
    struct node map = {.kind = NODE_MAP, .entries = entries->own.items, .count = entries->own.count};
    return node_find(&map, key);
}

static bool push_pair(struct yaml_reader *reader, struct entries *entries, struct node_entry entry) {
    if (entries->own.count == DOCUMENT_MOST_KEYS)
        return document_problem(reader->document, entry.key, NULL, "more than %d keys in one map",
                                DOCUMENT_MOST_KEYS);
    return VECTOR_PUSH(&entries->own, entry) || refuse(reader, "out of memory");
}

static bool add_pair(struct yaml_reader *reader, struct entries *entries, struct node *key,
                     struct node *value) {
    if (key->kind == NODE_MAP || key->kind == NODE_LIST)
        return document_problem(reader->document, key, NULL,
                                "a key must be plain text; put {{...}} in quotes");
    if (!key->quoted && strcmp(key->text, "<<") == 0) {
        bool many = value->kind == NODE_LIST;
        for (size_t i = 0; i < (many ? value->count : 1); i++) {
            struct node *source = many ? value->entries[i].value : value;
            if (source->kind != NODE_MAP)
                return document_problem(reader->document, key, NULL, "<< takes a map, or a list of maps");
            if (!VECTOR_PUSH(&entries->merged, source)) return refuse(reader, "out of memory");
        }
        return true;
    }
    const struct node_entry *first = find_entry(entries, key->text);
    if (!first) return push_pair(reader, entries, (struct node_entry){key, value});
    document_problem(reader->document, key, NULL,
                     "duplicate key \"%s\", first on line %zu; join or rename the two", key->text,
                     first->key->line);
    return true;
}

/* A map's own keys win over merged ones, and an earlier merge over a later. */
static bool apply_merges(struct yaml_reader *reader, struct entries *entries) {
    VECTOR_EACH(source, &entries->merged)
        for (size_t i = 0; i < (*source)->count; i++) {
            struct node_entry entry = (*source)->entries[i];
            if (!find_entry(entries, entry.key->text) && !push_pair(reader, entries, entry)) return false;
        }
    return true;
}

static struct node *read_node(struct yaml_reader *reader, size_t depth);

static bool read_entries(struct yaml_reader *reader, struct node *node, struct entries *entries,
                         size_t depth) {
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT || reader->event.type == YAML_MAPPING_END_EVENT)
            return apply_merges(reader, entries);
        struct node *first = read_node(reader, depth + 1);
        if (!first || !add_weight(reader, node, first)) return false;
        if (node->kind == NODE_LIST) {
            if (!VECTOR_PUSH(&entries->own, (struct node_entry){NULL, first}))
                return refuse(reader, "out of memory");
            continue;
        }
        struct node *value = advance(reader) ? read_node(reader, depth + 1) : NULL;
        if (!value || !add_weight(reader, node, value) || !add_pair(reader, entries, first, value))
            return false;
    }
    return false;
}

static struct node *read_collection(struct yaml_reader *reader, enum node_kind kind, size_t depth) {
    struct node *node = node_here(reader, kind);
    if (!node) return NULL;
    struct entries entries = {0};
    bool ok = depth < document_most_depth(reader->document) ? read_entries(reader, node, &entries, depth)
                                                            : refuse_depth(reader->document, node);
    if (ok && entries.own.count) {
        node->entries = ARENA_NEW(&reader->document->arena, struct node_entry, entries.own.count);
        ok = node->entries || refuse(reader, "out of memory");
    }
    for (size_t i = 0; ok && i < entries.own.count; i++) node->entries[node->count++] = entries.own.items[i];
    VECTOR_FREE(&entries.own);
    VECTOR_FREE(&entries.merged);
    return ok ? node : NULL;
}

static struct node *read_node(struct yaml_reader *reader, size_t depth) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT) return read_alias(reader);
    bool is_scalar = event->type == YAML_SCALAR_EVENT, is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *label = is_scalar ? event->data.scalar.anchor
                               : is_list ? event->data.sequence_start.anchor
                                         : event->data.mapping_start.anchor;
    struct anchor anchor = {
        .name = label ? arena_text(&reader->document->arena, slice_of((const char *)label)) : ""};
    if (!anchor.name) {
        refuse(reader, "out of memory");
        return NULL;
    }
    anchor.node =
        is_scalar ? read_scalar(reader) : read_collection(reader, is_list ? NODE_LIST : NODE_MAP, depth);
    if (!anchor.node || !*anchor.name) return anchor.node;
    if (reader->anchors.count == DOCUMENT_MOST_KEYS) {
        document_problem(reader->document, anchor.node, NULL, "more than %d anchors", DOCUMENT_MOST_KEYS);
        return NULL;
    }
    if (VECTOR_PUSH(&reader->anchors, anchor)) return anchor.node;
    refuse(reader, "out of memory");
    return NULL;
}

/* Empty documents are passed over, since templates leave a --- at either end. */
static struct node *read_stream(struct yaml_reader *reader) {
    struct node *root = node_here(reader, NODE_NULL);
    while (root && advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT) return root;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT) continue;
        struct node *next = advance(reader) ? read_node(reader, 0) : NULL;
        if (!next) break;
        if (next->kind == NODE_NULL) continue;
        if (root->kind != NODE_NULL) {
            document_problem(reader->document, next, NULL,
                             "a second YAML document; give it a --config of its own");
            break;
        }
        root = next;
    }
    return NULL;
}

struct node *document_parse(struct document *document, const char *file, struct slice yaml) {
    struct yaml_reader reader = {.document = document, .file = file, .source = yaml};
    if (!yaml_parser_initialize(&reader.parser)) {
        refuse(&reader, "out of memory");
        return NULL;
    }
    yaml_parser_set_input_string(&reader.parser, yaml.data ? yaml.data : (const uint8_t *)"", yaml.size);
    struct node *root = check_spaces(&reader) ? read_stream(&reader) : NULL;
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    VECTOR_FREE(&reader.anchors);
    return root;
}
