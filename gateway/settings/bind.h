/* settings/bind.h: nodes to typed settings. Problems go to the document, and binding goes on, to find them
 * all. */
#pragma once

#include "base/vector.h"
#include "settings/node.h"
#include "settings/setting.h"

/* A SETTING_EXTENSION that was given, for the caller to resolve. Borrowed from the document. */
struct extension_use {
    const struct setting *row;
    const struct node *node;
    const char *path;
};

struct binder {
    struct document *document;
    struct arena *arena; /* Gets the values. */
    VECTOR(struct extension_use) extension_uses;
};

/* Fills zeroed `settings`. `node` may be NULL; `place` is where to report what is missing. */
bool bind_group(struct binder *binder, const struct setting_group *group, struct node *node,
                const struct node *place, const char *path, void *settings);

/* Reports a node that is not of this kind. Gives the node, or what a lone ${...} stood for, or NULL. */
struct node *bind_expect(struct binder *binder, struct node *node, enum node_kind kind, const char *path);

const char *bind_path(struct binder *binder, const char *path, const char *key); /* "path.key" */

/* For a row of one value: from SETTING_BOOL to SETTING_SCALAR. */
bool bind_scalar(struct binder *binder, const struct setting *row, const struct node *node, const char *path,
                 void *field);
