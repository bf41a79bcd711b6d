/* processors/correlate/streams.h: the chunks of one recorder: what time they cover, and how its clock runs.
 * A JVM with an instance ID has one stream. Chunks that name no instance may come from many JVMs, which are
 * told apart by each chunk starting where its forerunner ended. */
#pragma once

#include "base/clock.h"
#include "processors/correlate/trails.h"

#include "model/batch.h"

#define STREAM_MOST_RANGES 8
#define STREAM_OFFSET_READINGS 9

struct time_range {
    int64_t start_ns, end_ns;
};

struct pause {
    int64_t start_ns, end_ns;
    uint8_t name, cause; /* Positions in the stream's `words`. */
};

struct stream {
    uint64_t sender;  /* A hash of its resource. */
    int64_t heard_ns; /* By the gateway's clock. */
    int64_t last_end_ns;
    struct time_range ranges[STREAM_MOST_RANGES + 1]; /* In order, and apart. */
    size_t range_count;
    int64_t offset_ns; /* Added to the recorder's times, it gives the spans'. The median of the readings. */
    int64_t readings_ns[STREAM_OFFSET_READINGS];
    uint64_t reading_count;
    uint32_t wanted_readings; /* Until the next chunk. */
    uint32_t kinds;           /* PROFILE_KIND_BIT()s of what it has recorded. */
    bool labels_may_follow;
    bool has_sure_reading;       /* From then on, mere bounds are not read. */
    VECTOR(struct pause) pauses; /* In order. */
    VECTOR(struct short_text) words;
};

/* A zeroed one is ready. */
struct streams {
    VECTOR(struct stream) list;
    size_t bytes;
};

struct stream_choice {
    uint64_t sender;
    bool is_only;            /* The chunk names its instance. */
    int64_t stale_before_ns; /* A stream last heard before this may be replaced. */
};

/* The position of the stream that the batch continues, or of a new one. NO_POSITION when memory runs out. */
uint32_t streams_choose(struct streams *streams, const struct batch *batch, struct stream_choice choice);
bool streams_are_continued_by(const struct streams *streams, const struct batch *batch);

/* Keeps pauses for `pause_history_ns`. */
void streams_add_chunk(struct streams *streams, uint32_t position, const struct batch *batch,
                       int64_t pause_history_ns, int64_t now_ns);
void streams_free(struct streams *streams);

/* From here on, times are by the spans' clock. */

/* Whether no chunk for that time is missing. Time before the stream's first chunk is not waited for. */
bool stream_covers(const struct stream *stream, struct time_range span);

/* Compares a span with its labels, which may improve the stream's offset. */
void stream_measure(struct stream *stream, const struct trail *trail, struct time_range span);

/* The offset for this very span, if it was active for as long as it lasted. */
bool stream_offset_of_span(const struct stream *stream, const struct trail *trail, struct time_range span,
                           int64_t *offset_ns);

/* The first pause that ends after this time of the recorder's. */
size_t stream_pause_after(const struct stream *stream, int64_t time_ns);
