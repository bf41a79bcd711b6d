/* base/clock.h: clocks, and times as text. */
#pragma once

#include "base/slice.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t clock_monotonic_ns(void);
int64_t clock_epoch_ns(void);
int64_t clock_process_cpu_ns(void);

/* Returned by value, so that `time_text(ns).text` can be an argument of printf(). */
struct short_text {
    char text[40];
};

struct short_text time_text(int64_t epoch_ns); /* 2026-01-31T12:00:00.250Z */
struct short_text duration_text(int64_t ns);   /* Rounded, for people: 250ms, 1.5s, 2m30s */

/* As Go writes them: 10s, 1m30s, 1.5h, 250ms, -5s. Only 0 needs no unit. Also takes `d`, and "10 ms". */
bool duration_parse(struct slice text, int64_t *ns);

/* RFC 3339; with no zone, UTC. */
bool time_parse(struct slice text, int64_t *epoch_ns);
