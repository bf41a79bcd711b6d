/* pipeline/graph/catalog.h: the components that a document declares, whether or not a pipeline uses them. */
#pragma once

#include "pipeline/graph/graph.h"

struct declaration {
    enum component_kind kind;
    const struct node_entry *entry;
    const char *path;
    struct instance *instance; /* NULL if its type is unknown. */
    bool sound;                /* Its settings had no problem. */
    bool used;
    size_t first_use, end_use; /* Positions in the binder's extension_uses. */
};

struct catalog {
    const struct registry *registry;
    struct binder binder;
    VECTOR(struct declaration) declarations;
};

void catalog_read(struct catalog *catalog); /* Set `registry` and the binder's document first. */
void catalog_free(struct catalog *catalog);

struct declaration *catalog_find(struct catalog *catalog, enum component_kind kind,
                                 const char *id); /* Or NULL. */

/* As catalog_find(), but it reports a name that is not there. */
struct declaration *catalog_resolve(struct catalog *catalog, enum component_kind kind,
                                    const struct node *name, const char *path);

/* Gives `instance` the extensions that its declaration names. Mark the enabled ones `used` first. */
void catalog_link_extensions(struct catalog *catalog, const struct declaration *declaration,
                             struct instance *instance);

bool catalog_check_id(struct document *document, const struct node *id,
                      const char *path); /* TYPE or TYPE/NAME */
