/* processors/correlate/causes/activities.h: what a thread is doing, as its stack shows it. The table in
 * activities.c has the JDK's and the common libraries' methods, and the `activities` setting adds to it. */
#pragma once

#include "model/cause.h"
#include "settings/setting.h"

enum activity_flag {
    /* With no span, a thread that waits here has nothing to do. */
    ACTIVITY_MAY_BE_IDLE = 1,
    /* It waits for a pooled thing if another request is what wakes it. */
    ACTIVITY_MAY_BE_POOL = 2,
    /* No activity itself: all above this frame runs on an event loop. */
    ACTIVITY_RUNS_EVENT_LOOP = 4,
    /* From the settings. All that it calls is part of it, also the application's own code. */
    ACTIVITY_IS_USERS = 8,
    /* It waits for a disk, which takes no signal. So its samples come late, and show it as runnable. */
    ACTIVITY_LOOKS_RUNNABLE = 16,
};

struct activity {
    enum cause cause;   /* CAUSE_CPU is a library's work. All else is a wait. */
    const char *text;   /* It completes "340 ms ...". */
    const char *frames; /* Patterns of the form Class#method, with spaces between them. */
    unsigned flags;
};

/* Those that no frame shows. */
extern const struct activity activity_running, activity_asleep, activity_at_monitor,
    activity_at_class_initializer, activity_awaiting_carrier, activity_in_executor_queue,
    activity_in_event_loop_queue, activity_on_no_thread;

/* One entry of the `activities` setting. */
struct activity_settings {
    struct setting_strings frames;
    int cause;
    const char *name;
    struct activity activity; /* Derived. */
};

extern const struct setting_group activity_setting_group;

/* Most classes have no method in any table, which this tells at the cost of one search. */
bool activities_name_class(const struct setting_list *users, struct slice class_name);

/* NULL for none. The user's come first. */
const struct activity *activity_of_method(const struct setting_list *users, struct slice class_name,
                                          struct slice method);
