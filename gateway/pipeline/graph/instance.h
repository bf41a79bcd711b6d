/* pipeline/graph/instance.h: a configured component, with what the pipeline keeps for it. It may outlive its
 * graph. Ownership: counted, on the loop thread only. */
#pragma once

#include "pipeline/api/component.h"
#include "pipeline/graph/service.h"
#include "settings/bind.h"

struct gateway;

struct instance {
    struct component component;
    size_t references;
    struct arena arena;
    struct setting rows[3];
    struct setting_group group; /* The type's settings, and an exporter's delivery settings after them. */
    void *values;               /* Of `group`. */
    VECTOR(struct instance *) extensions;
    const char *pipeline; /* The ID of a processor's one pipeline; else "". */
    struct gateway *gateway;
    bool start_tried, running;

    _Atomic uint64_t refused_requests[SIGNAL_COUNT]; /* Of a receiver. */
    struct shards *shards;                           /* Of a processor with state. */
    struct delivery_settings *delivery; /* Of an exporter, as is the queue, which the gateway owns. */
    struct queue *queue;
    struct storage *storage; /* Of an exporter that has started; NULL if its queue is in memory. */
};

/* NULL, with a problem in the document, only when memory runs out: wrong settings still give an instance. */
struct instance *instance_new(const struct component_type *type, struct binder *binder,
                              const struct node_entry *entry, const char *path);
struct instance *instance_retain(struct instance *instance);
void instance_release(struct instance *instance); /* Accepts NULL. */

bool instance_start(struct instance *instance, struct error *err);
void instance_stop(struct instance *instance); /* Does nothing unless it is running. */

bool instance_same_settings(const struct instance *a, const struct instance *b);
/* A string setting, such as "tls.cert_file". NULL if it is not set, or the type has none such. */
const char *instance_text(const struct instance *instance, const char *path);
void instance_inherit_counters(struct instance *heir, struct instance *old);
unsigned instance_signals(const struct instance *instance); /* Those that it can serve. */
enum jfr_form instance_jfr_form(const struct instance *instance);

static inline enum component_kind instance_kind(const struct instance *instance) {
    return instance->component.type->kind;
}

const char *component_kind_name(enum component_kind kind);    /* "receiver" */
const char *component_section_name(enum component_kind kind); /* "receivers" */
