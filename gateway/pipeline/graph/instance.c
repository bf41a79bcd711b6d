#include "pipeline/graph/instance.h"

#include "pipeline/api/exporter.h"
#include "pipeline/graph/shards.h"
#include "settings/describe.h"

const char *component_kind_name(enum component_kind kind) {
    static const char *const names[COMPONENT_KIND_COUNT] = {"receiver", "processor", "exporter", "extension"};
    return names[kind];
}

const char *component_section_name(enum component_kind kind) {
    static const char *const names[COMPONENT_KIND_COUNT] = {"receivers", "processors", "exporters",
                                                            "extensions"};
    return names[kind];
}

static bool lay_out_settings(struct instance *instance) {
    const struct component_type *type = instance->component.type;
    size_t own_size = (type->settings.size + 7) & ~(size_t)7;
    instance->rows[0] = (struct setting){.type = SETTING_INLINE, .group = &type->settings};
    if (type->kind == COMPONENT_EXPORTER)
        instance->rows[1] =
            (struct setting){.type = SETTING_INLINE, .offset = own_size, .group = &delivery_group};
    instance->group = (struct setting_group){.rows = instance->rows, .size = own_size + delivery_group.size};
    instance->component.settings = instance->values = arena_zeroed(&instance->arena, 1, instance->group.size);
    if (instance->values) instance->delivery = (void *)((char *)instance->values + own_size);
    return instance->values;
}

struct instance *instance_new(const struct component_type *type, struct binder *binder,
                              const struct node_entry *entry, const char *path) {
    struct instance *instance = calloc(1, sizeof *instance);
    if (instance) {
        *instance = (struct instance){
            .component = {.type = type, .instance = instance}, .references = 1, .pipeline = ""};
        instance->component.id = arena_text(&instance->arena, slice_of(entry->key->text));
    }
    if (!instance || !instance->component.id || !lay_out_settings(instance)) {
        instance_release(instance);
        document_problem(binder->document, NULL, NULL, "out of memory");
        return NULL;
    }
    binder->arena = &instance->arena;
    bind_group(binder, &instance->group, entry->value, entry->key, path, instance->values);
    if (type->kind == COMPONENT_EXPORTER && type->exporter->waits_for_result &&
        node_is_empty(node_get(node_get(entry->value, "sending_queue"), "wait_for_result")))
        instance->delivery->queue.wait_for_result = true;
    return instance;
}

struct instance *instance_retain(struct instance *instance) {
    instance->references++;
    return instance;
}

void instance_release(struct instance *instance) {
    if (!instance || --instance->references) return;
    instance_stop(instance);
    shards_free(instance->shards);
    if (instance->start_tried && instance->component.type->destroy)
        instance->component.type->destroy(&instance->component);
    VECTOR_EACH(extension, &instance->extensions) instance_release(*extension);
    VECTOR_FREE(&instance->extensions);
    arena_free(&instance->arena);
    free(instance);
}

bool instance_start(struct instance *instance, struct error *err) {
    const struct component_type *type = instance->component.type;
    if (type->kind == COMPONENT_PROCESSOR && type->processor->consume &&
        !(instance->shards = shards_new(&instance->component)))
        return error_no_memory(err);
    instance->start_tried = true;
    instance->running = !type->start || type->start(&instance->component, err);
    return instance->running ||
           error_wrap(err, "%s %s", component_kind_name(type->kind), instance->component.id);
}

void instance_stop(struct instance *instance) {
    if (instance->running && instance->component.type->stop)
        instance->component.type->stop(&instance->component);
    instance->running = false;
}

bool instance_same_settings(const struct instance *a, const struct instance *b) {
    if (a->component.type != b->component.type || a->extensions.count != b->extensions.count) return false;
    for (size_t i = 0; i < a->extensions.count; i++)
        if (a->extensions.items[i] != b->extensions.items[i]) return false;
    struct buffer first = {0}, second = {0};
    settings_write_yaml(&first, &a->group, a->values, 0, false);
    settings_write_yaml(&second, &b->group, b->values, 0, false);
    bool same = !first.failed && !second.failed && slice_equal(buffer_slice(&first), buffer_slice(&second));
    buffer_free(&first);
    buffer_free(&second);
    return same;
}

struct text_search {
    const char *path, *found;
};

static void keep_if_sought(void *context, const char *path, const char *text) {
    struct text_search *search = context;
    if (strcmp(path, search->path) == 0) search->found = text;
}

const char *instance_text(const struct instance *instance, const char *path) {
    struct text_search search = {.path = path};
    const char *dot = strrchr(path, '.');
    settings_visit_texts(&instance->group, instance->values, dot ? dot + 1 : path, keep_if_sought, &search);
    return search.found;
}

void instance_inherit_counters(struct instance *heir, struct instance *old) {
    for (size_t kind = 0; kind < ITEM_KIND_COUNT; kind++)
        for (size_t flow = 0; flow < FLOW_COUNT; flow++)
            heir->component.flows[kind][flow] += old->component.flows[kind][flow];
    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++)
        heir->refused_requests[signal] += old->refused_requests[signal];
}

unsigned instance_signals(const struct instance *instance) {
    const struct component_type *type = instance->component.type;
    return type->signals_for ? type->signals_for(instance->values) : type->signals;
}

enum jfr_form instance_jfr_form(const struct instance *instance) {
    const struct component_type *type = instance->component.type;
    return type->jfr_form ? type->jfr_form(instance->values) : JFR_DECODED;
}

struct component *component_extension(const struct component *self, const char *id) {
    if (!id || !self->instance) return NULL;
    VECTOR_EACH(extension, &self->instance->extensions)
        if (strcmp((*extension)->component.id, id) == 0) return &(*extension)->component;
    return NULL;
}
