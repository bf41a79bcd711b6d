#include "exporters/otlp/resource_limits.h"

#include "base/log.h"
#include "base/text.h"

#define MOST_LABELS 30
#define LONGEST_VALUE 2048
#define SERVERS_LABELS 4 /* __name__, __delta__, __otel__ and service_name. */
#define THREAD_LABELS 2
/* Where the samples' own labels leave less room, a bare resource would be too high a price. */
#define LEAST_ROOM 8

/* What says least about which process a profile came from goes first. Then the last attributes go. */
static const char *const expendable[] = {
    "telemetry.*",
    "*.description",
    "process.command*",
    "process.executable.path",
    "process.runtime.*",
    "os.*",
    "host.arch",
    "*.uid",
    "*",
};

/* An array of one item is a label too. */
static bool may_be_label(struct value value) {
    return value.kind == VALUE_INT || (value_has_bytes(value) && value.text.size);
}

static size_t room_for_resource(const struct batch *batch) {
    size_t longest_list = 0;
    VECTOR_EACH(list, &batch->dictionary.attribute_lists.runs) longest_list = MAX(longest_list, list->count);
    size_t trace_label = batch->dictionary.links.count > 1;
    size_t taken = SERVERS_LABELS + THREAD_LABELS + trace_label + longest_list;
    return taken + LEAST_ROOM < MOST_LABELS ? MOST_LABELS - taken : LEAST_ROOM;
}

static bool needs_new_text(struct value value) {
    return value.kind == VALUE_INT || (value.kind == VALUE_STRING && value.text.size > LONGEST_VALUE);
}

static bool set_as_text(struct resource *resource, const struct resource_attribute *attribute) {
    struct buffer text = {0};
    value_append_text(&text, attribute->value);
    bool ok = !text.failed && resource_set(resource, attribute->key,
                                           value_string(utf8_head(buffer_slice(&text), LONGEST_VALUE)));
    buffer_free(&text);
    return ok;
}

static void leave_out(const char *source, const struct resource *from, size_t excess, struct resource *copy) {
    struct slice last = {0};
    for (size_t pattern = 0; pattern < COUNT_OF(expendable); pattern++) {
        for (size_t i = from->attributes.count; excess && i-- > 0;) {
            const struct resource_attribute *attribute = &from->attributes.items[i];
            if (!may_be_label(attribute->value) || slice_starts_with(attribute->key, SLICE("service.")) ||
                !text_matches(attribute->key, slice_of(expendable[pattern])) ||
                !resource_get(copy, attribute->key))
                continue;
            resource_remove(copy, attribute->key);
            last = attribute->key;
            excess--;
        }
    }
    if (last.size)
        log_warn(source,
                 "profiles leave without some resource attributes, such as %.*s, since Pyroscope takes %d "
                 "labels; remove others with the resource processor, or set profile_shape: timestamps",
                 SLICE_ARGS(utf8_head(last, 80)), MOST_LABELS);
}

struct resource *resource_within_label_limits(const char *source, const struct message *message) {
    struct resource *resource = message->resource;
    size_t labels = 0, room = room_for_resource(message->batch);
    bool needs_change = false;
    VECTOR_EACH(attribute, &resource->attributes) {
        labels += may_be_label(attribute->value);
        needs_change |= needs_new_text(attribute->value);
    }
    if (labels <= room && !needs_change) return resource_retain(resource);
    struct resource *copy = resource_copy(resource);
    if (!copy) return NULL;
    VECTOR_EACH(attribute, &resource->attributes) {
        if (!needs_new_text(attribute->value) || set_as_text(copy, attribute)) continue;
        resource_release(copy);
        return NULL;
    }
    if (labels > room) leave_out(source, resource, labels - room, copy);
    return copy;
}
