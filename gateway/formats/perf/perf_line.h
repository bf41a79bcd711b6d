/* formats/perf/perf_line.h: takes single lines of `perf script` apart. Slices borrow from the line. */
#pragma once

#include "base/slice.h"

/* `comm pid/tid [cpu] time: period event: rest`, of which -F may leave out any but the thread. */
struct perf_heading {
    struct slice command, event, rest;
    int64_t thread_id, time_ns, period; /* 0 if absent. */
    bool certain;                       /* It has a time or an event, so it can be nothing but a heading. */
};

/* `address symbol+offset (library)`, of which all but the address may be absent. */
struct perf_frame {
    uint64_t address;
    struct slice symbol; /* Empty if perf found none. */
    struct slice library;
};

bool perf_parse_heading(struct slice line, struct perf_heading *heading);
bool perf_parse_frame(struct slice line, struct perf_frame *frame);

/* `# reference time: DATE TIME = SECONDS (TOD) = SECONDS (clock)` gives what to add to a sample's time. */
bool perf_parse_reference_time(struct slice line, int64_t *offset_ns);

struct slice perf_event_name(struct slice event); /* Without modifiers such as `:ppp`, or terms in slashes. */
