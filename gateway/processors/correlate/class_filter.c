#include "processors/correlate/class_filter.h"

#include "base/text.h"

#define MOST_VERDICTS 16384

static bool matches_any(struct slice name, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_matches(name, slice_of(patterns[i]))) return true;
    return false;
}

static enum class_choice classify(const struct correlate_settings *settings, struct slice name) {
    bool is_excluded = matches_any(name, settings->exclude.items, settings->exclude.count);
    if (settings->include.count)
        return !is_excluded && !class_is_generated(name) &&
                       matches_any(name, settings->include.items, settings->include.count)
                   ? CLASS_SHOWN
                   : CLASS_HIDDEN;
    enum class_choice usual = class_usual_choice(name);
    return is_excluded && usual != CLASS_OF_PLATFORM && usual != CLASS_OF_DISPATCHER ? CLASS_HIDDEN : usual;
}

struct class_verdict class_filter_classify(struct class_filter *filter, struct slice class_name) {
    uint64_t key = hash_bytes(class_name), verdict = map_get(&filter->verdicts, key);
    if (!verdict) {
        verdict = (uint64_t)classify(filter->settings, class_name) << 1 |
                  activities_name_class(&filter->settings->activities, class_name);
        if (filter->verdicts.count == MOST_VERDICTS) map_clear(&filter->verdicts);
        map_put(&filter->verdicts, key, verdict);
    }
    return (struct class_verdict){(enum class_choice)(verdict >> 1), verdict & 1};
}

const struct activity *class_filter_activity(struct class_filter *filter, struct slice name,
                                             size_t class_size) {
    uint64_t key = hash_bytes(name);
    const struct activity *activity = map_get_pointer(&filter->activities, key);
    if (!activity) {
        activity = activity_of_method(&filter->settings->activities, slice_head(name, class_size),
                                      slice_skip(name, class_size + 1));
        /* A map holds no NULL. */
        if (!activity) activity = &activity_running;
        if (filter->activities.count == MOST_VERDICTS) map_clear(&filter->activities);
        map_put_pointer(&filter->activities, key, (void *)activity);
    }
    return activity == &activity_running ? NULL : activity;
}

void class_filter_free(struct class_filter *filter) {
    map_free(&filter->verdicts);
    map_free(&filter->activities);
}
