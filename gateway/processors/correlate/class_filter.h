/* processors/correlate/class_filter.h: which classes' methods may become inferred spans, and which methods
 * are an activity. */
#pragma once

#include "base/map.h"
#include "model/application_code.h"
#include "processors/correlate/causes/activities.h"
#include "processors/correlate/settings.h"

/* Zero it, and set `settings`. */
struct class_filter {
    const struct correlate_settings *settings;
    struct map verdicts;   /* By a class name's hash, since every chunk asks about the same classes. */
    struct map activities; /* By a method name's hash. */
};

struct class_verdict {
    enum class_choice choice;
    bool has_activities;
};

struct class_verdict class_filter_classify(struct class_filter *filter, struct slice class_name);

/* For pkg.Class.method, of a class that has activities. NULL if it is none. */
const struct activity *class_filter_activity(struct class_filter *filter, struct slice name,
                                             size_t class_size);
void class_filter_free(struct class_filter *filter);
