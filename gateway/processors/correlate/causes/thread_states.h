/* processors/correlate/causes/thread_states.h: what each thread of one chunk was doing, and when. Threads are
 * the dictionary's, and times are by the recorder's clock. */
#pragma once

#include "processors/correlate/chunk_input.h"

/* A holdup or a lock wait of one thread. */
struct thread_window {
    uint32_t thread, other; /* `other` is 0 if unknown. */
    int64_t start_ns, end_ns;
    int64_t cpu_ns;
    uint32_t blocker;
    const struct sample *event; /* Of a lock wait. */
};

struct thread_windows {
    VECTOR(struct thread_window) list; /* By thread, then by their starts. */
};

/* A wall sample, or a batch of them. */
struct wall_row {
    uint32_t thread;
    int64_t first_ns, last_ns;
    const struct sample *sample;
};

struct wall_rows {
    const struct wall_row *items;
    size_t count;
};

struct thread_states {
    const struct chunk_input *chunk;
    struct path_reader *paths;
    const struct profile *wall; /* Or NULL. */
    int64_t interval_ns;
    struct thread_windows owners, wakers, cores, monitors;
    uint8_t *states; /* By attribute list. */

    /* Made when they are first asked for, which in a chunk with no contention is never. */
    struct wall_row *rows;
    size_t *row_starts;
};

bool thread_states_init(struct thread_states *states, const struct chunk_input *chunk,
                        struct path_reader *paths, const struct profile *wall, int64_t interval_ns);
void thread_states_free(struct thread_states *states); /* Also after a failed init. */

/* What a wall sample shows. */
struct doing {
    const struct activity *activity;
    struct call *entry; /* The library's method that it is in, or NULL. Borrowed from the path reader. */
    bool is_pinned;
};

/* An idle thread's samples repeat its last stack, even if it has moved on quickly. A monitor's event knows.
 */
const struct path *thread_path(struct thread_states *states, const struct sample *sample);

struct doing thread_doing(struct thread_states *states, const struct sample *sample, const struct path *path);

/* Of a thread that was runnable then: the thousandths of that time in which it had no core. */
uint16_t thread_starved_permille(struct thread_states *states, uint32_t thread, int64_t time_ns);

/* In the order of time. Empty when memory runs out. */
struct wall_rows thread_rows(struct thread_states *states, uint32_t thread);

/* The last that begins by then, or NULL. */
const struct wall_row *wall_row_by(struct wall_rows rows, int64_t time_ns);

/* One that holds this time or ends at most `slack_ns` before it, or NULL. */
const struct thread_window *thread_window_at(const struct thread_windows *windows, uint32_t thread,
                                             int64_t time_ns, int64_t slack_ns);

/* Java's own ID where there is one, since spans name their thread by it. Never 0. */
uint32_t thread_number(const struct dictionary *dictionary, uint32_t thread);
