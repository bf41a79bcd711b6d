/* answers/diff/costs.h: the two sides of a comparison, as costs by call path, endpoint and time.
 *
 * A path is a stack with only the methods of its owner (model/stack_methods.h). A side's time is divided into
 * about COSTS_CELLS cells, whose differences tell how much a cost varies by itself. */
#pragma once

#include "answers/question.h"
#include "formats/common/groups.h"

#define COSTS_CELLS 30

enum side { BEFORE, AFTER, SIDE_COUNT };

struct cost_cell {
    double total;
    double warming; /* The part that went to loading classes, and to code that is not optimised yet. */
    bool is_left_out;
};

struct cost_side {
    struct batch *batch; /* The samples, with their whole stacks. */
    /* A group's `stack` is a path, its `attributes` is the name of an endpoint, and its `link` is a cell. Its
     * `thread` is 1 if the path's last method ran inlined. The work of the JVM and of the agent has none. */
    struct groups costs;
    /* The same samples once they are warm, by path. A group's `thread` is the library's method that the path
     * called, and its `attributes` is the innermost method beneath that which is not inlined. Both may be 0.
     */
    struct groups compiled;
    /* Likewise for the requests in those cells, with no path. A value is the sum of their durations. */
    struct groups requests;
    VECTOR(double) squared_durations; /* By those groups. */
    VECTOR(struct cost_cell) cells;   /* In the order of time. Each has samples. */
    int64_t cell_ns;
    double duration_ns; /* Of the cells that are not left out. */
    double jvms;        /* How many ran at a time, on average. It is 0 if that is not known. */
    int64_t idle_ns;    /* The wall time of idle threads, which is no cost and is in none of the above. */
};

/* Zero it. */
struct costs {
    struct dictionary names; /* A method is one of its locations, a path a stack, and an endpoint a string. */
    struct slice unit;
    bool is_of_requests_alone; /* Samples outside requests are left out. */
    bool is_wall_time;
    bool is_rolled_up; /* Both sides are read from roll-ups. */
    struct cost_side sides[SIDE_COUNT];
};

/* `question` has the side's reader. */
bool costs_read_side(struct costs *costs, enum side side, struct question *question,
                     const struct selection *selection, struct error *err);

/* Leaves out the cells in which a JVM was warming up, if what remains is steady on both sides. Says whether
 * it is. Otherwise the work comes in phases, as that of a test suite does, and only whole sides compare. */
bool costs_leave_out_warm_up(struct costs *costs);

void costs_free(struct costs *costs);

/* The variance that sampling alone gives to a sum of samples. */
static inline double sampling_variance(const struct group *cost) {
    return cost->count > 0 ? (double)cost->value * (double)cost->value / (double)cost->count : 0;
}
