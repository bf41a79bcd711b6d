/* processors/resource.c: changes the attributes of resources. */
#include "pipeline/api/processor.h"
#include "processors/common/actions.h"

struct resource_settings {
    struct setting_list actions;
};

static const struct setting rows[] = {
    {SETTING("attributes", SETTING_GROUP_LIST, struct resource_settings, actions), .required = true,
     .group = &action_group, .help = "The actions, applied in this order."},
    {0},
};

static bool replace_resource(struct message *message, const struct draft *draft, struct error *err) {
    struct resource *changed = resource_new();
    if (!changed) return error_no_memory(err);
    if (message->resource) {
        changed->schema_url = arena_copy(&changed->arena, message->resource->schema_url);
        changed->other_fields = arena_copy(&changed->arena, message->resource->other_fields);
    }
    bool ok = draft->attributes.count <= RESOURCE_MOST_ATTRIBUTES ||
              error_set(err, ERROR_TOO_LARGE, "the resource would have more attributes than the limit of %d",
                        RESOURCE_MOST_ATTRIBUTES);
    VECTOR_EACH(attribute, &draft->attributes)
        ok = ok && (resource_set(changed, attribute->key, attribute->value) || error_no_memory(err));
    resource_release(message->resource);
    message->resource = changed;
    return ok && (!changed->arena.failed || error_no_memory(err));
}

static bool process(struct component *self, struct message *message, struct error *err) {
    const struct resource_settings *own = self->settings;
    struct draft draft = {0};
    if (message->resource)
        VECTOR_EACH(attribute, &message->resource->attributes)
            draft_add(&draft, attribute->key, attribute->value, (struct slice){0});
    bool ok =
        !actions_apply(&own->actions, &message->tenant, &draft) || replace_resource(message, &draft, err);
    return draft_finish(&draft, err) && ok;
}

static enum jfr_form jfr_form(const void *settings) {
    (void)settings;
    return JFR_AS_IT_COMES;
}

const struct component_type resource_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "resource",
    .help = "Sets, removes, hashes or converts the attributes of resources.",
    .settings = {.rows = rows, .size = sizeof(struct resource_settings)},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES),
    .jfr_form = jfr_form,
    .processor = &(const struct processor_ops){.process = process},
};
