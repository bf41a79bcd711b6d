/* formats/jfr/events.h: turns a chunk's events into a batch's samples, activations, pauses and counters. */
#pragma once

#include "formats/jfr/intervals.h"
#include "formats/jfr/labels.h"
#include "formats/jfr/leaks.h"
#include "formats/jfr/repeats.h"

/* What to do with the events of one type. A chosen event may also feed a profile of its own kind. */
struct event_task {
    struct event_task *next;
    const struct jfr_plan *plan;
    struct profile *profile;      /* NULL if that kind is not wanted. */
    struct profile *wall_profile; /* For the execution samples that are wall samples. */
    int64_t interval;             /* Of weighed events, if only some are kept. Else 0. */
    struct repeats repeats;
    struct bound_field stack, thread, state, object_class;
    uint64_t slots[SLOT_TOTAL]; /* Those that the plan does not fill stay 0. */
};

struct event_reader {
    struct jfr_chunk *chunk;
    const struct jfr_options *options;
    struct batch *batch;
    uint32_t kinds; /* Those of the options, and those that they are made from. */
    struct intervals intervals;
    struct stated_sampling stated;
    struct resolver resolver;
    struct label_reader labels;
    struct event_task **tasks; /* By type number. */
    /* By type ID: the tasks that are their type's only one, make samples, and have a plan's `usual_head`. */
    struct event_task *usual_tasks[128];
    struct heap_events heap;
    bool saw_agent, saw_inline_labels;
};

void jfr_assign_tasks(struct event_reader *reader);
void jfr_read_events(struct event_reader *reader);
