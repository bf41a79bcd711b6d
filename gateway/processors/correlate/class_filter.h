/* processors/correlate/class_filter.h: which classes' methods may become inferred spans. */
#pragma once

#include "base/map.h"
#include "model/application_code.h"
#include "processors/correlate/settings.h"

/* Zero it, and set `settings`. */
struct class_filter {
    const struct correlate_settings *settings;
    struct map verdicts; /* By a class name's hash, since every chunk asks about the same classes. */
};

enum class_choice class_filter_classify(struct class_filter *filter, struct slice class_name);
void class_filter_free(struct class_filter *filter);
