/* processors/common/conditions.h: one `include` or `exclude` block, as its settings have it. */
#pragma once

#include "model/spans.h"
#include "processors/common/pattern.h"

struct attribute_condition {
    const char *key;
    struct setting_scalar value;
    struct pattern pattern; /* For a string. */
};

struct library_condition {
    const char *name, *version;
    struct pattern name_pattern, version_pattern;
};

struct conditions {
    enum match_type match_type;
    struct patterns tenants, services;
    struct setting_list resources, attributes; /* Of attribute_condition. */
    struct patterns profile_types, threads, frames, leaf_frames;
    struct patterns span_names, span_kinds;
    struct setting_list libraries;   /* Of library_condition. */
    bool about_samples, about_spans; /* It has a condition that only these can meet. */
};

struct slice span_kind_name(enum span_kind kind); /* SPAN_KIND_SERVER... */
