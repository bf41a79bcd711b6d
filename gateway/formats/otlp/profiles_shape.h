/* formats/otlp/profiles_shape.h: OTLP allows a sample several shapes, and no backend takes them all. */
#pragma once

#include "model/batch.h"

/* Location attributes: the convention's coarse type (jvm, native, kernel), and our frame_kind_name(). */
#define OTLP_FRAME_TYPE_KEY "profile.frame.type"
#define OTLP_FRAME_KIND_KEY "profgate.frame.kind"

/* The specification wants a build ID on every mapping, and JFR knows only a library's name. Such a mapping
 * gets an ID that is a hash of its name, after "profgate" in hex. */
#define OTLP_BUILD_ID_KEY "process.executable.build_id.gnu"
#define OTLP_ASSUMED_BUILD_ID "70726f6667617465"

/* What OTLP_PROFILE_SUMS gives a profile that has no period. With no period type, its sample type is one. */
#define OTLP_ASSUMED_PERIOD 1
#define OTLP_ASSUMED_PERIOD_UNIT "event"

/* In the order of the setting's choices. Export requests store these numbers. */
enum otlp_profile_shape {
    /* Each event has a value and a timestamp. This loses nothing. */
    OTLP_PROFILE_TIMESTAMPS,
    /* Each sample has one value, and each profile a period, as Pyroscope demands. Counts of CPU samples that
     * weigh one each have their timestamps in place of the value. */
    OTLP_PROFILE_SUMS,
    /* Timestamps alone, and a type for each frame. The batch must come from otlp_batch_for_elastic(). */
    OTLP_PROFILE_ELASTIC,
};

/* The most timestamps that otlp_batch_for_elastic() makes: 43 minutes of CPU time at 100 Hz, in 2 MiB. */
#define OTLP_MOST_ELASTIC_SAMPLES 262144

/* Whether its type is samples/count, with a period of CPU time. */
bool otlp_counts_cpu_samples(const struct batch *batch, const struct profile *profile);

/* A new batch with only the CPU profiles, as counts of samples, which is all that Elastic takes. Their totals
 * are right to half a period. `other_rows` gets the number of rows of the other profiles. NULL after an
 * error. */
struct batch *otlp_batch_for_elastic(const struct batch *batch, size_t *other_rows, struct error *err);
