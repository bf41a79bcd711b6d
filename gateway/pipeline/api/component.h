/* pipeline/api/component.h: what receivers, processors, exporters and extensions have in common.
 * A component is one `const struct component_type NAME_KIND` and one line in app/registry.c.
 *
 * `start`, `stop` and `collect` run on the loop thread. A reload keeps a component whose settings did not
 * change. Else it starts the new one BEFORE it stops the old one, so for a moment both share an endpoint or a
 * file; and if the reload fails, it is the new one that stops. */
#pragma once

#include "pipeline/api/metrics.h"
#include "settings/setting.h"

enum component_kind {
    COMPONENT_RECEIVER,
    COMPONENT_PROCESSOR,
    COMPONENT_EXPORTER,
    COMPONENT_EXTENSION,
    COMPONENT_KIND_COUNT,
};

/* How a processor or an exporter wants JFR. A chunk is decoded once, for the first that needs profiles. */
enum jfr_form {
    JFR_DECODED,
    JFR_AS_IT_COMES, /* It looks only at the envelope, or can handle both. Not for processors with shards. */
    JFR_RAW_ONLY,    /* An exporter of chunks. Other profiles are counted as dropped. */
};

struct component;
struct loop;
struct server;

struct component_type {
    enum component_kind kind;
    const char *name;
    const char *alias; /* An older name, or NULL. */
    const char *help;  /* A sentence or two, for the reference page. */
    struct setting_group settings;
    unsigned signals; /* SIGNAL_BIT()s of the pipelines that it can serve. */

    /* All optional. */
    unsigned (*signals_for)(const void *settings); /* When the settings narrow `signals`. */
    enum jfr_form (*jfr_form)(const void *settings);
    bool (*start)(struct component *self, struct error *err);
    void (*stop)(struct component *self); /* Take no more input. Only after a start that worked. */
    /* Frees `state`, once no request or thread uses the component; also after a failed start. Loop thread. */
    void (*destroy)(struct component *self);
    void (*collect)(struct component *self, struct metrics_page *page);

    union { /* The one of its kind. An extension offers its `state`. */
        const struct receiver_ops *receiver;
        const struct processor_ops *processor;
        const struct exporter_ops *exporter;
    };
};

struct component {
    const struct component_type *type;
    const char *id; /* "otlp_grpc/backup": the `source` of its log lines. */
    const void *settings;
    void *state;               /* Its own. */
    atomic_uint signals;       /* Of the pipelines that it is in. A reload may change them. */
    struct loop *loop;         /* NULL outside a gateway. */
    struct server *server;     /* Likewise. */
    struct instance *instance; /* The pipeline's own. */
    _Atomic uint64_t flows[ITEM_KIND_COUNT][FLOW_COUNT];
};

/* Any thread. Log every drop as well. */
static inline void component_count(struct component *self, enum item_kind kind, enum flow flow,
                                   uint64_t count) {
    atomic_fetch_add_explicit(&self->flows[kind][flow], count, memory_order_relaxed);
}

/* The extension that a SETTING_EXTENSION of `self` names: started before `self`, and destroyed after it.
 * A reload that replaces it replaces `self` too. NULL if `id` is. */
struct component *component_extension(const struct component *self, const char *id);

/* A component outside any gateway, for `convert` and tests: parses `yaml` as its settings and starts it.
 * `signals` stands for the pipelines that it would be in. NULL on failure. */
struct component *component_open(const struct component_type *type, const char *yaml, unsigned signals,
                                 struct error *err);
void component_close(struct component *self); /* Accepts NULL. */
