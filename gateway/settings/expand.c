/* ${env:NAME} and ${file:PATH} in values. */
#include "base/file.h"
#include "base/text.h"
#include "settings/node.h"

#include <ctype.h>
#include <stdlib.h>

struct expansion {
    struct document *document;
    struct node *node;
    struct buffer out;
    size_t room; /* For the whole document. */
};

static bool expand_text(struct expansion *expansion, struct slice text, size_t depth);

static bool is_variable_name(struct slice name) {
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum(name.data[i]) && name.data[i] != '_') return false;
    return name.size && !isdigit(name.data[0]);
}

static bool append_variable(struct expansion *expansion, struct slice reference, size_t depth) {
    size_t split = slice_find(reference, SLICE(":-"));
    struct slice name = slice_head(reference, split);
    if (!is_variable_name(name))
        return document_problem(
            expansion->document, expansion->node, NULL,
            "expected ${env:NAME}, ${env:NAME:-default} or ${file:PATH}; write $$ for a plain $");
    const char *terminated = arena_text(&expansion->document->arena, name);
    if (!terminated) return document_problem(expansion->document, NULL, NULL, "out of memory");
    const char *value = getenv(terminated);
    if ((!value || !*value) && split != SLICE_NOT_FOUND)
        return expand_text(expansion, slice_skip(reference, split + 2), depth + 1);
    if (!value)
        buffer_printf(&expansion->document->warnings,
                      "%s:%zu: the environment variable %s is not set, so it counts as empty\n",
                      expansion->node->file, expansion->node->line, terminated);
    buffer_text(&expansion->out, value);
    return true;
}

static bool append_file(struct expansion *expansion, struct slice path) {
    const char *terminated = arena_text(&expansion->document->arena, path);
    struct buffer content = {0};
    struct error err;
    bool ok = terminated ? file_read(terminated, DOCUMENT_MOST_BYTES, &content, &err) : error_no_memory(&err);
    struct slice text = buffer_slice(&content);
    if (ok && text.size && memchr(text.data, 0, text.size))
        ok = error_set(&err, ERROR_INPUT, "%s is not UTF-8 text", terminated);
    /* What an editor adds is no part of a password. */
    if (slice_starts_with(text, SLICE("\xef\xbb\xbf"))) text = slice_skip(text, 3);
    while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r')) text.size--;
    if (ok) buffer_append(&expansion->out, text);
    buffer_free(&content);
    return ok || document_problem(expansion->document, expansion->node, NULL, "%s", err.text);
}

/* `text` starts just after a ${. */
static size_t closing_brace(struct slice text) {
    for (size_t i = 0, open = 1; i < text.size; i++) {
        open += text.data[i] == '{';
        if (text.data[i] == '}' && --open == 0) return i;
    }
    return SLICE_NOT_FOUND;
}

static bool append_reference(struct expansion *expansion, struct slice reference, size_t depth) {
    if (slice_starts_with(reference, SLICE("file:"))) return append_file(expansion, slice_skip(reference, 5));
    return append_variable(expansion,
                           slice_skip(reference, slice_starts_with(reference, SLICE("env:")) ? 4 : 0), depth);
}

static bool expand_text(struct expansion *expansion, struct slice text, size_t depth) {
    struct document *document = expansion->document;
    if (depth > DOCUMENT_DEFAULT_DEPTH)
        return document_problem(document, expansion->node, NULL, "${...} is nested more than %d deep",
                                DOCUMENT_DEFAULT_DEPTH);
    while (text.size) {
        if (!slice_starts_with(text, SLICE("${"))) {
            buffer_byte(&expansion->out, text.data[0]);
            text = slice_skip(text, slice_starts_with(text, SLICE("$$")) ? 2 : 1);
            continue;
        }
        text = slice_skip(text, 2);
        size_t end = closing_brace(text);
        if (end == SLICE_NOT_FOUND)
            return document_problem(document, expansion->node, NULL, "a ${ has no }; write $$ for a plain $");
        if (!append_reference(expansion, slice_head(text, end), depth)) return false;
        if (expansion->out.size > expansion->room)
            return document_problem(document, expansion->node, NULL,
                                    "the ${...} values add up to more than %s",
                                    size_text(DOCUMENT_MOST_BYTES).text);
        text = slice_skip(text, end + 1);
    }
    return true;
}

static void expand_node(struct expansion *expansion, struct node *node) {
    if (!node || node->visited) return;
    node->visited = true;
    for (size_t i = 0; i < node->count; i++) expand_node(expansion, node->entries[i].value);
    if (node->kind != NODE_SCALAR || (!strstr(node->text, "${") && !strstr(node->text, "$$"))) return;
    expansion->node = node;
    expansion->out.size = 0;
    bool ok = expand_text(expansion, slice_of(node->text), 0);
    expansion->room -= MIN(expansion->room, expansion->out.size);
    if (!ok) return;
    const char *text = arena_text(&expansion->document->arena, buffer_slice(&expansion->out));
    if (!text || expansion->out.failed) {
        document_problem(expansion->document, NULL, NULL, "out of memory");
        return;
    }
    node->text = text;
    node->expanded = true;
    if (!*text) node->kind = NODE_NULL;
}

void document_expand(struct document *document) {
    struct expansion expansion = {.document = document, .room = DOCUMENT_MOST_BYTES};
    expand_node(&expansion, document->root);
    buffer_free(&expansion.out);
}
