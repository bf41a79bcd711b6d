#include "pipeline/graph/graph.h"

#include "settings/describe.h"

void graph_free(struct graph *graph) {
    if (!graph) return;
    for (size_t i = graph->slots.count; i--;) instance_release(graph->slots.items[i]->instance);
    VECTOR_FREE(&graph->slots);
    arena_free(&graph->arena);
    free(graph);
}

struct slot *graph_find(const struct graph *graph, enum component_kind kind, const char *id,
                        const char *pipeline) {
    for (size_t i = 0; graph && i < graph->slots.count; i++) {
        const struct instance *instance = graph->slots.items[i]->instance;
        if (instance_kind(instance) == kind && !strcmp(instance->component.id, id) &&
            !strcmp(instance->pipeline, pipeline))
            return graph->slots.items[i];
    }
    return NULL;
}

const struct instance *graph_first_of_type(const struct graph *graph, enum component_kind kind,
                                           const char *type, const char *id) {
    VECTOR_EACH(slot, &graph->slots) {
        const struct component *component = &(*slot)->instance->component;
        if (component->type->kind == kind && !strcmp(component->type->name, type) &&
            (!id || !strcmp(component->id, id)))
            return (*slot)->instance;
    }
    return NULL;
}

/* A processor has an instance in each of its pipelines. */
static bool is_first_with_its_id(const struct graph *graph, size_t position) {
    const struct instance *instance = graph->slots.items[position]->instance;
    while (position--) {
        const struct instance *other = graph->slots.items[position]->instance;
        if (instance_kind(other) == instance_kind(instance) &&
            !strcmp(other->component.id, instance->component.id))
            return false;
    }
    return true;
}

static void write_section(const struct graph *graph, enum component_kind kind, struct buffer *out) {
    size_t written = 0;
    for (size_t i = 0; i < graph->slots.count; i++) {
        const struct instance *instance = graph->slots.items[i]->instance;
        if (instance_kind(instance) != kind || !is_first_with_its_id(graph, i)) continue;
        if (!written++) buffer_printf(out, "%s:\n", component_section_name(kind));
        buffer_printf(out, "  %s:", instance->component.id);
        settings_write_yaml(out, &instance->group, instance->values, 4, true);
        buffer_byte(out, '\n');
    }
}

static void write_ids(struct buffer *out, const char *indent, enum component_kind kind, struct slots slots) {
    buffer_printf(out, "\n%s%s: [", indent, component_section_name(kind));
    for (size_t i = 0; i < slots.count; i++)
        buffer_printf(out, "%s%s", i ? ", " : "", slots.items[i]->instance->component.id);
    buffer_byte(out, ']');
}

void graph_write_yaml(const struct graph *graph, struct buffer *out) {
    for (enum component_kind kind = 0; kind < COMPONENT_KIND_COUNT; kind++) write_section(graph, kind, out);
    buffer_text(out, "service:");
    settings_write_yaml(out, &service_group, &graph->service, 2, true);
    struct slots extensions = {graph->slots.items, 0};
    while (instance_kind(extensions.items[extensions.count]->instance) == COMPONENT_EXTENSION)
        extensions.count++;
    write_ids(out, "  ", COMPONENT_EXTENSION, extensions);
    buffer_text(out, "\n  pipelines:");
    GRAPH_EACH_PIPELINE(pipeline, graph) {
        buffer_printf(out, "\n    %s:", pipeline->id);
        write_ids(out, "      ", COMPONENT_RECEIVER, pipeline->receivers);
        write_ids(out, "      ", COMPONENT_PROCESSOR, pipeline->processors);
        write_ids(out, "      ", COMPONENT_EXPORTER, pipeline->exporters);
    }
    buffer_byte(out, '\n');
}
