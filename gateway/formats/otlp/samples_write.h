/* formats/otlp/samples_write.h: the samples of one profile, one for each stack, thread, link and attribute
 * list. */
#pragma once

#include "formats/common/groups.h"
#include "formats/otlp/profiles_encoder.h"

/* A batched row gives a timestamp for each of its samples. Past so many in a profile, several share one. */
#define OTLP_MOST_SPREAD_SAMPLES 1000000

struct written_samples {
    size_t count;
    size_t
        pprof_bytes; /* Of OTLP_PROFILE_SUMS: about what they take as pprof, where each has its own stack. */
    int64_t first_ns, last_ns; /* Of the rows. The first is not positive unless all have a time. */
    bool has_timestamps;
};

/* Appends the `samples` fields of a Profile. There is at least one row. False when memory runs out. */
bool otlp_samples_write(struct otlp_encoder *encoder, struct sample_rows rows, bool counts_cpu_samples,
                        struct buffer *out, struct written_samples *written);
