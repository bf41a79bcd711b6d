/* From a document's `service` section to pipelines. */
#include "pipeline/api/processor.h"
#include "pipeline/graph/catalog.h"

struct builder {
    struct catalog catalog;
    struct document *document;
    struct graph *graph;
    bool has_pipelines;
};

static void *allocate(struct builder *builder, size_t count, size_t size) {
    void *memory = arena_zeroed(&builder->graph->arena, count + 1, size);
    if (!memory) document_problem(builder->document, NULL, NULL, "out of memory");
    return memory;
}

static void check_keys(struct builder *builder, const struct node *map, const char *path,
                       const char *const *known, const struct setting *rows) {
    for (size_t i = 0; map && i < map->count; i++) {
        const struct node *key = map->entries[i].key;
        struct guess guess = {.typed = key->text};
        bool found = !*path && slice_starts_with(slice_of(key->text), SLICE("x-")); /* A home for anchors. */
        for (const char *const *name = known; *name; name++) {
            found |= !strcmp(*name, key->text);
            guess_offer(&guess, *name);
        }
        for (const struct setting *row = rows; row && row->type; row++) {
            found |= !strcmp(row->key, key->text);
            guess_offer(&guess, row->key);
        }
        if (found || (!*path && !strcmp(key->text, "connectors") && !map->entries[i].value->count)) continue;
        const char *hint = guess_text(&guess);
        if (!*path && !strcmp(key->text, "connectors"))
            hint = "; profgate has none: pipelines can share a receiver instead";
        if (!*path && !strcmp(key->text, "pipelines")) hint = "; did you mean it under \"service\"?";
        document_problem(builder->document, key, path, "unknown key \"%s\"%s", key->text, hint);
    }
}

static bool joins_pipelines(const struct declaration *declaration) {
    return declaration && declaration->instance && declaration->kind == COMPONENT_PROCESSOR &&
           declaration->instance->component.type->processor->joins_pipelines;
}

/* The declared instance for its first use, and a fresh one for each further pipeline of a processor. */
static struct instance *instance_for(struct builder *builder, struct declaration *declaration,
                                     const char *pipeline) {
    struct instance *instance =
        declaration->used && declaration->sound
            ? instance_new(declaration->instance->component.type, &builder->catalog.binder,
                           declaration->entry, declaration->path)
            : instance_retain(declaration->instance);
    if (!instance) return NULL;
    if (!declaration->used || declaration->sound)
        catalog_link_extensions(&builder->catalog, declaration, instance);
    declaration->used = true;
    const char *copy = arena_text(&instance->arena, slice_of(pipeline));
    if (copy) {
        instance->pipeline = copy;
        return instance;
    }
    document_problem(builder->document, NULL, NULL, "out of memory");
    instance_release(instance);
    return NULL;
}

static struct slot *slot_for(struct builder *builder, struct declaration *declaration, const char *pipeline) {
    if (declaration->kind != COMPONENT_PROCESSOR || joins_pipelines(declaration)) pipeline = "";
    struct slot *slot =
        graph_find(builder->graph, declaration->kind, declaration->entry->key->text, pipeline);
    if (slot) return slot;
    if (!(slot = allocate(builder, 1, sizeof *slot)) ||
        !(slot->instance = instance_for(builder, declaration, pipeline)))
        return NULL;
    if (VECTOR_PUSH(&builder->graph->slots, slot)) return slot;
    document_problem(builder->document, NULL, NULL, "out of memory");
    instance_release(slot->instance);
    return NULL;
}

/* A list of names, or one name. */
static size_t names_in(struct builder *builder, struct node *node, const char *path, struct node ***names) {
    if (node_is_empty(node)) return 0;
    bool lone = node->kind == NODE_SCALAR && node->text[0] != '[';
    if (!lone && !(node = bind_expect(&builder->catalog.binder, node, NODE_LIST, path))) return 0;
    size_t most = lone ? 1 : node->count, count = 0;
    *names = allocate(builder, most, sizeof(struct node *));
    for (size_t i = 0; *names && i < most; i++) {
        struct node *name = lone ? node : node->entries[i].value;
        bool ok = bind_expect(&builder->catalog.binder, name, NODE_SCALAR, path);
        for (size_t j = 0; ok && j < count; j++)
            if (!strcmp((*names)[j]->text, name->text))
                ok = document_problem(builder->document, name, path, "\"%s\" is listed twice; remove one",
                                      name->text);
        if (ok) (*names)[count++] = name;
    }
    return count;
}

static void check_signal(struct builder *builder, const struct declaration *declaration, enum signal signal,
                         const struct node *name, const char *path) {
    unsigned signals = declaration->sound ? instance_signals(declaration->instance)
                                          : declaration->instance->component.type->signals;
    if (signals & SIGNAL_BIT(signal)) return;
    struct guess served = {.typed = ""};
    for (enum signal other = 0; other < SIGNAL_COUNT; other++)
        if (signals & SIGNAL_BIT(other)) guess_offer(&served, signal_name(other));
    document_problem(builder->document, name, path,
                     "\"%s\" does not handle %s, only %s; take it out of this pipeline", name->text,
                     signal_name(signal), served.all);
}

static void place_processor(struct builder *builder, struct slot *slot, struct position after,
                            const struct node *name, const char *path) {
    struct position *old = &slot->after[after.pipeline->signal];
    if (old->pipeline)
        document_problem(builder->document, name, path,
                         "\"%s\" already serves the pipeline %s, and takes only one of each signal; define "
                         "another, such as %s/2",
                         name->text, old->pipeline->id, slot->instance->component.type->name);
    *old = after;
}

static struct slots read_members(struct builder *builder, struct pipeline *pipeline, enum component_kind kind,
                                 const struct node *body, const char *pipeline_path) {
    const char *key = component_section_name(kind),
               *path = bind_path(&builder->catalog.binder, pipeline_path, key);
    struct node **names = NULL;
    size_t count = names_in(builder, node_get(body, key), path, &names);
    struct slots slots = {.items = allocate(builder, count, sizeof(struct slot *))};
    for (size_t i = 0; slots.items && i < count; i++) {
        struct declaration *declaration =
            catalog_find(&builder->catalog, COMPONENT_PROCESSOR, names[i]->text);
        bool is_source =
            kind == COMPONENT_RECEIVER && pipeline->signal == SIGNAL_METRICS && joins_pipelines(declaration);
        if (!is_source) declaration = catalog_resolve(&builder->catalog, kind, names[i], path);
        struct slot *slot =
            declaration && declaration->instance ? slot_for(builder, declaration, pipeline->id) : NULL;
        if (!slot) continue;
        check_signal(builder, declaration, pipeline->signal, names[i], path);
        slot->signals |= SIGNAL_BIT(pipeline->signal);
        slots.items[slots.count++] = slot;
        if (declaration->kind == COMPONENT_PROCESSOR)
            place_processor(builder, slot, (struct position){pipeline, is_source ? 0 : slots.count}, names[i],
                            path);
    }
    return slots;
}

static void check_jfr_forms(struct builder *builder, const struct pipeline *pipeline, const struct node *at,
                            const char *path) {
    const char *decoder = NULL;
    bool starts_raw = false;
    for (size_t i = pipeline->processors.count; i--;) {
        const struct instance *processor = pipeline->processors.items[i]->instance;
        starts_raw = instance_jfr_form(processor) != JFR_DECODED;
        if (!starts_raw) decoder = processor->component.id;
    }
    for (size_t i = 0; i < pipeline->exporters.count; i++) {
        const struct instance *exporter = pipeline->exporters.items[i]->instance;
        if (!pipeline->processors.count) starts_raw |= instance_jfr_form(exporter) != JFR_DECODED;
        if (decoder && instance_jfr_form(exporter) == JFR_RAW_ONLY)
            document_problem(
                builder->document, at, path,
                "\"%s\" takes raw JFR chunks, but \"%s\" decodes them first; give it a pipeline of its own, "
                "such as profiles/raw, with the same receivers",
                exporter->component.id, decoder);
    }
    for (size_t i = 0; i < pipeline->receivers.count; i++)
        pipeline->receivers.items[i]->passes_raw_jfr |= starts_raw;
}

static bool read_signal(struct builder *builder, const struct node *id, enum signal *signal) {
    struct slice rest = slice_of(id->text), name = slice_split(&rest, '/');
    const char *typed = arena_text(&builder->document->arena, name);
    struct guess guess = {.typed = typed ? typed : id->text};
    for (*signal = 0; *signal < SIGNAL_COUNT; ++*signal) {
        if (slice_is(name, signal_name(*signal)))
            return catalog_check_id(builder->document, id, "service.pipelines");
        guess_offer(&guess, signal_name(*signal));
    }
    return document_problem(builder->document, id, "service.pipelines", "unknown signal \"%s\"%s",
                            guess.typed, guess_text(&guess));
}

static bool has_joining_processor(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->processors.count; i++)
        if (pipeline->processors.items[i]->instance->component.type->processor->joins_pipelines) return true;
    return false;
}

static bool is_awaited(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->processors.count; i++) {
        const struct processor_ops *ops = pipeline->processors.items[i]->instance->component.type->processor;
        if (ops->consume && !ops->holds_briefly) return false;
    }
    for (size_t i = 0; i < pipeline->exporters.count; i++)
        if (queue_waits_for_result(&pipeline->exporters.items[i]->instance->delivery->queue)) return true;
    return false;
}

static void read_pipeline(struct builder *builder, const struct node_entry *entry) {
    static const char *const keys[] = {"receivers", "processors", "exporters", NULL};
    struct pipeline *pipeline = &builder->graph->pipelines[builder->graph->pipeline_count];
    const char *path = bind_path(&builder->catalog.binder, "service.pipelines", entry->key->text);
    struct node *body = entry->value;
    if (!read_signal(builder, entry->key, &pipeline->signal)) return;
    if (!node_is_empty(body) && !(body = bind_expect(&builder->catalog.binder, body, NODE_MAP, path))) return;
    char *id = allocate(builder, strlen(entry->key->text), 1);
    if (!id) return;
    pipeline->id = memcpy(id, entry->key->text, strlen(entry->key->text));
    builder->graph->pipeline_count++;
    size_t problems = builder->document->problem_count;
    check_keys(builder, body, path, keys, NULL);
    pipeline->receivers = read_members(builder, pipeline, COMPONENT_RECEIVER, body, path);
    pipeline->processors = read_members(builder, pipeline, COMPONENT_PROCESSOR, body, path);
    pipeline->exporters = read_members(builder, pipeline, COMPONENT_EXPORTER, body, path);
    if (builder->document->problem_count > problems) return;
    builder->graph->joins_signals |= has_joining_processor(pipeline);
    pipeline->is_awaited = is_awaited(pipeline);
    bool makes_metrics = pipeline->signal == SIGNAL_METRICS && has_joining_processor(pipeline);
    for (size_t i = makes_metrics ? 2 : 0; i <= 2; i += 2) {
        const struct node *list = node_get(body, keys[i]);
        if (node_is_empty(list) || (list->kind == NODE_LIST && !list->count))
            document_problem(builder->document, entry->key, path, "needs at least one entry under \"%s\"",
                             keys[i]);
    }
    if (pipeline->signal == SIGNAL_PROFILES && !builder->document->problem_count)
        check_jfr_forms(builder, pipeline, entry->key, path);
}

static void read_pipelines(struct builder *builder, const struct node *service, const struct node *place) {
    struct node *pipelines = node_get(service, "pipelines");
    if (!node_is_empty(pipelines) &&
        !(pipelines = bind_expect(&builder->catalog.binder, pipelines, NODE_MAP, "service.pipelines")))
        return;
    if (!pipelines || !pipelines->count) {
        document_problem(
            builder->document, place, "service.pipelines",
            "there is no pipeline; add one, such as profiles: {receivers: [jfr], exporters: [debug]}");
        return;
    }
    builder->graph->pipelines = allocate(builder, pipelines->count, sizeof(struct pipeline));
    for (size_t i = 0; builder->graph->pipelines && i < pipelines->count; i++)
        read_pipeline(builder, &pipelines->entries[i]);
}

static void read_service_settings(struct builder *builder, const struct node *service,
                                  const struct node *place) {
    static const char *const keys[] = {"extensions", "pipelines", NULL};
    check_keys(builder, service, "service", keys, service_group.rows);
    struct node own = {.kind = NODE_MAP,
                       .entries = allocate(builder, service ? service->count : 0, sizeof(struct node_entry))};
    if (!own.entries) return;
    for (const struct setting *row = service_group.rows; row->type; row++) {
        const struct node_entry *entry = node_find(service, row->key);
        if (entry) own.entries[own.count++] = *entry;
    }
    builder->catalog.binder.arena = &builder->graph->arena;
    bind_group(&builder->catalog.binder, &service_group, &own, place, "service", &builder->graph->service);
    if (node_is_empty(node_get(service, "drain_retry_time")))
        builder->graph->service.drain_retry_ns = builder->graph->service.drain_timeout_ns;
}

static void read_service(struct builder *builder) {
    const struct node_entry *entry = node_find(builder->document->root, "service");
    const struct node *place = entry ? entry->key : builder->document->root;
    struct node *service = entry ? entry->value : NULL, **names = NULL;
    if (!node_is_empty(service) &&
        !(service = bind_expect(&builder->catalog.binder, service, NODE_MAP, "service")))
        return;
    read_service_settings(builder, service, place);
    size_t count = names_in(builder, node_get(service, "extensions"), "service.extensions", &names);
    for (size_t i = 0; i < count; i++) {
        struct declaration *declaration =
            catalog_resolve(&builder->catalog, COMPONENT_EXTENSION, names[i], "service.extensions");
        if (declaration && declaration->instance) slot_for(builder, declaration, "");
    }
    if (builder->has_pipelines) read_pipelines(builder, service, place);
}

/* The highest starts first. A storage may take long to open, so the health check comes before it. */
static int start_rank(const struct slot *slot) {
    bool is_storage = strcmp(slot->instance->component.type->name, "file_storage") == 0;
    return 2 * (int)instance_kind(slot->instance) - is_storage;
}

/* Stable, so that each kind keeps the order in which the user named it. */
static void sort_for_start(struct graph *graph) {
    struct slot **slots = graph->slots.items;
    for (size_t i = 1; i < graph->slots.count; i++)
        for (size_t j = i; j && start_rank(slots[j - 1]) < start_rank(slots[j]); j--) {
            struct slot *moved = slots[j];
            slots[j] = slots[j - 1];
            slots[j - 1] = moved;
        }
}

static struct graph *build(const struct registry *registry, struct document *document, bool has_pipelines) {
    static const char *const sections[] = {"receivers",  "processors", "exporters",
                                           "extensions", "service",    NULL};
    struct builder builder = {.catalog = {.registry = registry, .binder = {.document = document}},
                              .document = document,
                              .graph = calloc(1, sizeof(struct graph)),
                              .has_pipelines = has_pipelines};
    if (!builder.graph) {
        document_problem(document, NULL, NULL, "out of memory");
        return NULL;
    }
    check_keys(&builder, document->root, "", sections, NULL);
    catalog_read(&builder.catalog);
    read_service(&builder);
    if (!document->problem_count)
        VECTOR_EACH(declaration, &builder.catalog.declarations)
            if (!declaration->used)
                buffer_printf(
                    &document->warnings, "%s is defined, but %s does not name it, so it does not run\n",
                    declaration->path,
                    declaration->kind == COMPONENT_EXTENSION ? "service.extensions" : "service.pipelines");
    catalog_free(&builder.catalog);
    if (document->problem_count) {
        graph_free(builder.graph);
        return NULL;
    }
    sort_for_start(builder.graph);
    return builder.graph;
}

struct graph *graph_build(const struct registry *registry, struct document *document) {
    return build(registry, document, true);
}

struct graph *graph_build_extensions(const struct registry *registry, struct document *document) {
    return build(registry, document, false);
}
