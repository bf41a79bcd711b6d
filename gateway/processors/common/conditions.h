/* processors/common/conditions.h: the `include` and `exclude` blocks, as their settings have them. */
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
    struct pattern_list tenants, services;
    struct setting_list resources, attributes; /* Of attribute_condition. */
    struct pattern_list profile_types, threads, frames, leaf_frames;
    struct pattern_list span_names, span_kinds;
    struct setting_list libraries;   /* Of library_condition. */
    bool about_samples, about_spans; /* It has a condition that only these can meet. */
};

struct match_rules {
    const struct conditions *include, *exclude; /* NULL when absent. */
};

extern const struct setting_group match_rules_group; /* For a SETTING_INLINE. */

bool match_rules_reads_items(const struct match_rules *rules);
bool match_rules_reads_resources(const struct match_rules *rules);

struct slice span_kind_name(enum span_kind kind); /* SPAN_KIND_SERVER... */
