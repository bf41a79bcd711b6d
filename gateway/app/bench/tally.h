/* app/bench/tally.h: what became of the requests, and the report. */
#pragma once

#include "app/bench/options.h"

#define TALLY_BUCKETS 3000 /* Each is 1% wider than the one before, from a microsecond. */
#define TALLY_MOST_CAUSES 8

/* The first text that came with a status. */
struct failure_cause {
    int status;
    uint64_t count;
    struct buffer text;
};

struct request_tally {
    uint64_t requests, bytes;
    uint64_t accepted, partial, refused, failed;
    uint64_t items; /* It counts the samples or spans in the accepted requests. */
    uint64_t reply_times[TALLY_BUCKETS];
    int64_t slowest_ns;
    struct failure_cause causes[TALLY_MOST_CAUSES];
};

struct bench_outcome {
    struct request_tally chunks, spans;
    int64_t elapsed_ns, cpu_ns;
    int64_t most_late_ns; /* A request was at most this far behind its time. */
};

/* `status` is 0 for no reply. A success with a text is partial. */
void tally_add(struct request_tally *tally, int status, struct slice text, size_t items, int64_t reply_ns);

bool bench_outcome_is_clean(const struct bench_outcome *outcome);
void bench_outcome_write(const struct bench_outcome *outcome, const struct bench_options *options,
                         struct buffer *out);
void bench_outcome_free(struct bench_outcome *outcome);
