#include "pipeline/api/component.h"

const char *item_kind_name(enum item_kind kind) {
    static const char *const names[ITEM_KIND_COUNT] = {"profile_samples", "spans", "metric_requests",
                                                       "log_requests", "jfr_chunks"};
    return names[kind];
}

struct lone_component {
    struct component component;
    struct arena arena;
    bool started;
};

struct component *component_open(const struct component_type *type, const char *yaml, unsigned signals,
                                 struct error *err) {
    struct lone_component *lone = calloc(1, sizeof *lone);
    if (!lone) {
        error_no_memory(err);
        return NULL;
    }
    void *settings = arena_zeroed(&lone->arena, 1, type->settings.size + 1);
    if (settings ? settings_from_text(&type->settings, yaml, &lone->arena, settings, err)
                 : error_no_memory(err)) {
        lone->component =
            (struct component){.type = type, .id = type->name, .settings = settings, .signals = signals};
        lone->started = !type->start || type->start(&lone->component, err);
    }
    if (lone->started) return &lone->component;
    component_close(&lone->component);
    return NULL;
}

void component_close(struct component *self) {
    struct lone_component *lone = (struct lone_component *)self;
    if (!lone) return;
    if (lone->started && self->type->stop) self->type->stop(self);
    if (self->type && self->type->destroy) self->type->destroy(self);
    arena_free(&lone->arena);
    free(lone);
}
