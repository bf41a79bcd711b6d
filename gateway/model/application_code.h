/* model/application_code.h: tells an application's own methods from those of what it runs on. */
#pragma once

#include "base/slice.h"

enum class_choice {
    CLASS_SHOWN = 1,
    CLASS_HIDDEN,
    CLASS_OF_PLATFORM,  /* Hidden, as the JDK's. */
    CLASS_OF_FRAMEWORK, /* Hidden by the default alone. */
    CLASS_OF_DISPATCHER /* Hidden; what it calls by reflection is the application's, in whatever package. */
};

bool class_is_generated(struct slice class_name);
enum class_choice class_usual_choice(struct slice class_name);

/* Finds an application that lives in a framework's packages. Zero it for each stack. */
struct handler_search {
    enum { ELSEWHERE, IN_DISPATCHER, IN_REFLECTION } place;
    struct slice project; /* Of the handler that was found. */
};

/* Takes a stack's Java methods from its root, and says which are the application's. It borrows `method`. */
bool handler_search_next(struct handler_search *search, struct slice method, enum class_choice class);
