/* processors/correlate/recordings.h: the chunks of one recorder: what time they cover, and how its clock
 * runs. A JVM with an instance ID has one recording. Chunks that name no instance may come from many JVMs,
 * which are told apart by each chunk starting where its forerunner ended. */
#pragma once

#include "base/clock.h"
#include "processors/correlate/span_samples.h"

#include "model/batch.h"

#define LONGEST_INTERVAL_NS (4 * NS_PER_S)
#define RECORDING_MOST_RANGES 8
#define RECORDING_OFFSET_READINGS 9

struct time_window {
    int64_t start_ns, end_ns;
};

struct pause {
    int64_t start_ns, end_ns;
    uint8_t name, cause; /* Positions in the recording's `words`. */
};

struct recording {
    uint64_t resource_key; /* A hash of its resource. */
    int64_t heard_ns;      /* By the gateway's clock. */
    int64_t last_end_ns;
    struct time_window ranges[RECORDING_MOST_RANGES + 1]; /* In order, and apart. */
    size_t range_count;
    int64_t offset_ns; /* Added to the recorder's times, it gives the spans'. The median of the readings. */
    int64_t readings_ns[RECORDING_OFFSET_READINGS];
    uint64_t reading_count;
    uint32_t wanted_readings; /* Until the next chunk. */
    uint32_t kinds;           /* PROFILE_KIND_BIT()s of what it has recorded. */
    bool is_one_jvm;          /* Else a chunk may have been taken for the successor of another JVM's. */
    bool labels_may_follow;
    bool has_sure_reading;       /* From then on, mere bounds are not read. */
    VECTOR(struct pause) pauses; /* In order. */
    VECTOR(struct short_text) words;
    VECTOR(struct blocking) pausers;        /* Who caused the latest long pauses. */
    VECTOR(struct time_window) throttlings; /* The latest, in order. */
    int64_t interval_ns;                    /* Between two of the samples that runs are made of. */
};

/* A zeroed one is ready. */
struct recordings {
    VECTOR(struct recording) list;
    size_t bytes;
};

struct recording_choice {
    uint64_t resource_key;
    bool is_only;            /* The chunk names its instance. */
    int64_t stale_before_ns; /* A recording last heard before this may be replaced. */
};

/* The position of the recording that the batch continues, or of a new one. NO_POSITION when memory runs out.
 */
uint32_t recordings_choose(struct recordings *recordings, const struct batch *batch,
                           struct recording_choice choice);
bool recordings_are_continued_by(const struct recordings *recordings, const struct batch *batch);

/* Keeps pauses for `pause_history_ns`. */
void recordings_add_chunk(struct recordings *recordings, uint32_t position, const struct batch *batch,
                          int64_t pause_history_ns, int64_t now_ns);
void recordings_add_pauser(struct recordings *recordings, uint32_t position, const struct blocking *pauser);
void recordings_free(struct recordings *recordings);

/* From here on, times are by the spans' clock. */

/* Whether no chunk for that time is missing. Time before the recording's first chunk is not waited for. */
bool recording_covers(const struct recording *recording, struct time_window span);

/* Compares a span with its labels, which may improve the recording's offset. */
void recording_measure(struct recording *recording, const struct span_samples *samples,
                       struct time_window span);

/* The offset for this very span, if it was active for as long as it lasted. */
bool recording_offset_of_span(const struct recording *recording, const struct span_samples *samples,
                              struct time_window span, int64_t *offset_ns);

const struct party *recording_pauser(const struct recording *recording,
                                     const struct pause *pause); /* Or NULL. */

/* The first pause that ends after this time of the recorder's. */
size_t recording_pause_after(const struct recording *recording, int64_t time_ns);
