/* exporters/pyroscope/labels.h: attributes as labels that Pyroscope takes: legal, unique and few enough. */
#pragma once

#include "model/batch.h"
#include "model/resource.h"
#include "settings/setting.h"

struct label_rules {
    struct setting_strings resource_keys, sample_keys; /* Patterns. */
    int64_t most_labels;                               /* Of a series, those of its samples included. */
    bool utf8_names;
};

struct label {
    struct slice name, value;
};

/* The labels of one batch. Zero it. */
struct label_plan {
    struct arena arena;
    VECTOR(struct label) series; /* All but __name__. */
    struct batch *batch;         /* The batch, or a copy whose samples' attributes are labels as they are. */
    VECTOR(const char *) sample_keys;  /* The attributes to write, ending with NULL; empty for all. */
    VECTOR(const char *) sample_names; /* The label of each. */
    struct slice first_left_out;       /* The name of a label past the limit, if there is one. */
};

bool label_plan_make(struct label_plan *plan, const struct label_rules *rules,
                     const struct resource *resource, struct batch *batch, struct error *err);
void label_plan_free(struct label_plan *plan);

/* `name` itself, or a copy in `arena` that matches [a-zA-Z_][a-zA-Z0-9_]*. */
struct slice label_legal_name(struct arena *arena, struct slice name);
