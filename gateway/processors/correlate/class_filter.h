/* processors/correlate/class_filter.h: which classes' methods may become inferred spans. */
#pragma once

#include "base/map.h"
#include "processors/correlate/settings.h"

/* Zero it, and set `settings`. */
struct class_filter {
    const struct correlate_settings *settings;
    struct map verdicts; /* By a class name's hash, since every chunk asks about the same classes. */
};

enum class_verdict {
    CLASS_SHOWN = 1,
    CLASS_HIDDEN,
    CLASS_OF_PLATFORM,  /* Hidden, as the JDK's. */
    CLASS_OF_FRAMEWORK, /* Hidden by the default alone. */
    CLASS_OF_DISPATCHER /* Hidden; what it calls by reflection is the application's, in whatever package. */
};

enum class_verdict class_filter_judge(struct class_filter *filter, struct slice class_name);

/* `org.apache.nifi.` of org.apache.nifi.web.Flow; empty for a shorter name. */
struct slice class_project(struct slice class_name);
void class_filter_free(struct class_filter *filter);
