/* One target for each parser that we wrote. Those that read data also write it again, in every format, since
 * whatever a reader lets through must be safe for all that follows it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "formats/jfr/jfr.h"

/* Where a target puts its seeds. */
struct seeds {
    void (*add)(struct seeds *seeds, struct slice bytes);
    const struct target *target;
    size_t count;
};

struct target {
    const char *name;
    /* Gives 0 if the input was refused or memory ran out, and else a number that sums up the result. */
    uint64_t (*run)(struct slice input);
    void (*seed)(struct seeds *seeds); /* From our own files. Each is accepted. The first is small. */
    bool is_served;                    /* It talks to a gateway in this process. */
};

extern const struct target profile_targets[], otlp_targets[], small_targets[], kafka_targets[],
    served_targets[]; /* Each ends with {0}. */

const struct target *target_at(size_t position); /* Of them all; NULL past the last. */

void seeds_add_text(struct seeds *seeds, const char *text);
void seeds_take(struct seeds *seeds, struct buffer bytes); /* Adds and frees. */

/* Aborts unless `ok`, or memory ran out. Gives `ok`. */
bool must_work(bool ok, const struct error *err);

/* As a target's `run`. It chooses the kinds and events. */
uint64_t read_recording(struct slice recording, struct jfr_options options);

/* Inputs that several targets start from. */
struct buffer example_chunk(const char *recording); /* Its first. */
struct buffer example_traces(void);
struct buffer example_profiles(void);
struct buffer example_pprof(void);
