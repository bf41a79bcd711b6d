/* processors/correlate/settings.h: what a user can choose about correlation. */
#pragma once

#include "settings/setting.h"

#define INSTANCE_ATTRIBUTE "service.instance.id"
#define ENDPOINT_MOST_ATTRIBUTES 7

enum correlate_mode { CORRELATE_FULL, CORRELATE_INFERRED_ONLY };
enum profile_id_choice { PROFILE_ID_ROOT, PROFILE_ID_INNERMOST };

struct endpoint_settings {
    bool enabled;
    struct setting_strings attributes;
    int64_t max_values;
};

struct keep_settings {
    int64_t slower_than_ns;
    bool failed;
};

struct correlate_settings {
    int64_t wait_ns, retention_ns, max_span_duration_ns;
    struct setting_strings match_by;
    enum correlate_mode mode;
    enum profile_id_choice profile_id;
    bool reparent, time_attributes, events;
    int64_t min_duration_ns, long_lock_wait_ns;
    struct setting_strings include, exclude;
    struct setting_list activities; /* Of struct activity_settings. */
    int64_t max_inferred_per_span, max_inferred_per_trace;
    struct endpoint_settings endpoints;
    struct keep_settings keep;

    /* Derived from `match_by`. */
    struct setting_strings service_attributes; /* All but the instance ID. */
    bool matches_instance;
};

extern const struct setting correlate_setting_rows[];
bool correlate_settings_validate(void *settings, struct arena *arena, struct error *err);

#define CORRELATE_SETTING_GROUP                                                                              \
    { correlate_setting_rows, sizeof(struct correlate_settings), correlate_settings_validate }

static inline bool keep_is_selective(const struct keep_settings *keep) {
    return keep->slower_than_ns || keep->failed;
}
