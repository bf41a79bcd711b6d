#include "pipeline/graph/catalog.h"

#include <ctype.h>

#define LONGEST_ID 128

/* What people bring along from a Collector's file. */
static const char *const collector_types[] = {
    "awsxray",
    "clickhouse",
    "cumulativetodelta",
    "datadog",
    "elasticsearch",
    "filelog",
    "fluentforward",
    "groupbyattrs",
    "groupbytrace",
    "headers_setter",
    "hostmetrics",
    "jaeger",
    "k8s_attributes",
    "k8s_cluster",
    "k8sattributes",
    "kubeletstats",
    "loadbalancing",
    "logging",
    "loki",
    "memory_ballast",
    "metricstransform",
    "nop",
    "oauth2client",
    "oidc",
    "opamp",
    "pprof",
    "probabilistic_sampler",
    "profiling",
    "prometheus",
    "prometheusremotewrite",
    "redaction",
    "resourcedetection",
    "routing",
    "sigv4auth",
    "span",
    "statsd",
    "tail_sampling",
    "transform",
    "zipkin",
    "zpages",
};

bool catalog_check_id(struct document *document, const struct node *id, const char *path) {
    size_t size = strlen(id->text);
    bool ok = size && size <= LONGEST_ID && id->text[size - 1] != '/';
    for (const uint8_t *at = (const uint8_t *)id->text; *at; at++)
        ok &= isalnum(*at) || *at >= 0x80 || strchr("_-./", *at);
    if (ok) return true;
    return document_problem(
        document, id, path,
        "\"%.*s\" is no ID; write TYPE or TYPE/NAME, with at most %d letters, digits, _ - and .", LONGEST_ID,
        id->text, LONGEST_ID);
}

static const struct component_type *find_type(const struct registry *registry, enum component_kind kind,
                                              struct slice name) {
    for (size_t i = 0; i < registry->count; i++) {
        const struct component_type *type = registry->types[i];
        if (type->kind == kind &&
            (slice_is(name, type->name) || (type->alias && slice_is(name, type->alias))))
            return type;
    }
    return NULL;
}

static void report_unknown_type(struct catalog *catalog, enum component_kind kind, const struct node *id,
                                struct slice name) {
    struct document *document = catalog->binder.document;
    const char *section = component_section_name(kind), *typed = arena_text(&document->arena, name);
    struct guess guess = {.typed = typed ? typed : id->text};
    for (size_t i = 0; i < catalog->registry->count; i++) {
        const struct component_type *type = catalog->registry->types[i];
        if (type->kind == kind) guess_offer(&guess, type->name);
    }
    for (size_t i = 0; i < COUNT_OF(collector_types); i++) {
        if (!slice_is(name, collector_types[i])) continue;
        document_problem(document, id, section,
                         "\"%s\" is a component of the OpenTelemetry Collector that profgate lacks; remove "
                         "it, or run it in "
                         "a Collector beside profgate. The %s here are: %s",
                         guess.typed, section, guess.all);
        return;
    }
    for (enum component_kind other = 0; other < COMPONENT_KIND_COUNT; other++) {
        if (!find_type(catalog->registry, other, name)) continue;
        document_problem(document, id, section, "\"%s\" belongs under %s", guess.typed,
                         component_section_name(other));
        return;
    }
    document_problem(document, id, section, "unknown %s \"%s\"%s", component_kind_name(kind), guess.typed,
                     guess_text(&guess));
}

static void declare(struct catalog *catalog, enum component_kind kind, const struct node_entry *entry) {
    struct binder *binder = &catalog->binder;
    const char *section = component_section_name(kind);
    struct declaration declaration = {.kind = kind,
                                      .entry = entry,
                                      .path = bind_path(binder, section, entry->key->text),
                                      .first_use = binder->extension_uses.count};
    size_t problems = binder->document->problem_count;
    if (catalog_check_id(binder->document, entry->key, section)) {
        struct slice id = slice_of(entry->key->text), name = slice_split(&id, '/');
        const struct component_type *type = find_type(catalog->registry, kind, name);
        if (type) declaration.instance = instance_new(type, binder, entry, declaration.path);
        if (!type) report_unknown_type(catalog, kind, entry->key, name);
    }
    declaration.sound = problems == binder->document->problem_count;
    declaration.end_use = binder->extension_uses.count;
    if (VECTOR_PUSH(&catalog->declarations, declaration)) return;
    instance_release(declaration.instance);
    document_problem(binder->document, NULL, NULL, "out of memory");
}

void catalog_read(struct catalog *catalog) {
    for (enum component_kind kind = 0; kind < COMPONENT_KIND_COUNT; kind++) {
        const char *name = component_section_name(kind);
        struct node *section = node_get(catalog->binder.document->root, name);
        if (node_is_empty(section) || !(section = bind_expect(&catalog->binder, section, NODE_MAP, name)))
            continue;
        for (size_t i = 0; i < section->count; i++) declare(catalog, kind, &section->entries[i]);
    }
}

void catalog_free(struct catalog *catalog) {
    VECTOR_EACH(declaration, &catalog->declarations) instance_release(declaration->instance);
    VECTOR_FREE(&catalog->declarations);
    VECTOR_FREE(&catalog->binder.extension_uses);
}

struct declaration *catalog_find(struct catalog *catalog, enum component_kind kind, const char *id) {
    VECTOR_EACH(declaration, &catalog->declarations)
        if (declaration->kind == kind && strcmp(declaration->entry->key->text, id) == 0) return declaration;
    return NULL;
}

struct declaration *catalog_resolve(struct catalog *catalog, enum component_kind kind,
                                    const struct node *name, const char *path) {
    struct declaration *found = catalog_find(catalog, kind, name->text);
    if (found) return found;
    struct guess guess = {.typed = name->text};
    VECTOR_EACH(declaration, &catalog->declarations)
        if (declaration->kind == kind) guess_offer(&guess, declaration->entry->key->text);
    document_problem(catalog->binder.document, name, path, "\"%s\" is not defined under %s%s", name->text,
                     component_section_name(kind), guess.best ? guess_text(&guess) : "; add it there");
    return NULL;
}

static bool check_extension_type(struct document *document, const struct extension_use *use,
                                 const struct component_type *type) {
    struct guess guess = {.typed = ""};
    for (const char *const *choice = use->row->choices; choice && *choice; choice++) {
        if (strcmp(*choice, type->name) == 0) return true;
        guess_offer(&guess, *choice);
    }
    return !guess.best ||
           document_problem(document, use->node, use->path,
                            "\"%s\" cannot serve here; name an extension of one of these types: %s",
                            use->node->text, guess.all);
}

void catalog_link_extensions(struct catalog *catalog, const struct declaration *declaration,
                             struct instance *instance) {
    struct document *document = catalog->binder.document;
    for (size_t i = declaration->first_use; i < declaration->end_use; i++) {
        const struct extension_use *use = &catalog->binder.extension_uses.items[i];
        if (strcmp(use->row->key, "storage") == 0 && strcmp(use->node->text, QUEUE_NO_STORAGE) == 0) continue;
        const struct declaration *extension =
            catalog_resolve(catalog, COMPONENT_EXTENSION, use->node, use->path);
        if (!extension || !extension->instance ||
            !check_extension_type(document, use, extension->instance->component.type))
            continue;
        if (!extension->used)
            document_problem(document, use->node, use->path,
                             "\"%s\" is not enabled; add it to service.extensions", use->node->text);
        else if (VECTOR_PUSH(&instance->extensions, extension->instance))
            instance_retain(extension->instance);
        else
            document_problem(document, NULL, NULL, "out of memory");
    }
}
