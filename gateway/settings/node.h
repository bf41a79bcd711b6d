/* settings/node.h: a YAML document as a tree that remembers files and lines, and the problems found in it.
 * Nodes lie in their document's arena. Aliases share nodes, so only expansion changes one. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#define DOCUMENT_MOST_BYTES (4 * MIB) /* Of a file, and of all that ${...} stands for. */
#define DOCUMENT_DEFAULT_DEPTH 64
#define DOCUMENT_HIGHEST_DEPTH 1024   /* The reader recurses. */
#define DOCUMENT_DEFAULT_NODES 100000 /* An alias counts as all that it stands for. */
#define DOCUMENT_MOST_KEYS 4096       /* In one map. */

enum node_kind { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node_entry {
    struct node *key; /* A scalar; NULL in a list. */
    struct node *value;
};

struct node {
    enum node_kind kind;
    const char *file;
    size_t line;      /* From 1; 0 if it is from no file. */
    const char *text; /* Of a scalar. */
    bool quoted;
    bool visited, expanded; /* By document_expand(), which changed the text. */
    struct node_entry *entries;
    size_t count;
    size_t weight, text_bytes, height; /* With aliases written out: its nodes, its text, its depth. */
};

/* A zeroed document is ready. */
struct document {
    struct arena arena;
    struct node *root;                /* NULL until something is added. */
    struct buffer problems, warnings; /* A line each. */
    size_t problem_count;
    size_t most_depth, most_nodes; /* 0 for the default. */
};

static inline size_t document_most_depth(const struct document *document) {
    return document->most_depth ? document->most_depth : DOCUMENT_DEFAULT_DEPTH;
}

/* Notes "FILE:LINE: PATH: text". `at` and `path` may be NULL. Returns false. */
bool document_problem(struct document *document, const struct node *at, const char *path, const char *format,
                      ...) PRINTF_LIKE(4, 5);
const char *document_problems(struct document *document);
void document_free(struct document *document);

/* NULL after a problem. `file` is borrowed. */
struct node *document_parse(struct document *document, const char *file, struct slice yaml);

/* These merge into the root: maps key by key, while anything else replaces what was there. */
bool document_add_text(struct document *document, const char *file, struct slice yaml);
bool document_add_file(struct document *document, const char *path);
bool document_add_assignment(struct document *document, const char *assignment); /* a.b=c, or a::b=c */

/* Replaces ${env:NAME}, ${env:NAME:-default}, ${NAME}, ${file:PATH} and $$, once: what they give is never
 * expanded again. */
void document_expand(struct document *document);

struct node *node_new(struct document *document, enum node_kind kind, const char *file, size_t line);
struct node *node_merge(struct document *document, struct node *base,
                        struct node *over); /* Either may be NULL. */

/* Both accept NULL and any kind of node, and give NULL for a key that is not there. */
struct node_entry *node_find(const struct node *map, const char *key);
struct node *node_get(const struct node *map, const char *key);

static inline bool node_is_empty(const struct node *node) {
    return !node || node->kind == NODE_NULL;
}

/* Looks for what the user meant. Set `typed`, and offer every valid name. */
struct guess {
    const char *typed, *best;
    size_t distance;
    char all[240], text[280];
};

void guess_offer(struct guess *guess, const char *name);
const char *guess_text(struct guess *guess); /* `; did you mean "wait"?`, or else the names on offer. */
