/* app/bench/replay.h: a chunk that is ready to be played again and again, each time as a new one. */
#pragma once

#include "base/compression.h"
#include "base/map.h"
#include "model/batch.h"

/* A span that the chunk's labels name. Its times count from the chunk's start. */
struct labelled_span {
    struct link link;
    int64_t start_ns, end_ns;
};

/* A half of a trace's ID, or a span's ID, and where the chunk spells it in hex. */
struct spelled_id {
    size_t offset;
    uint64_t id;
};

/* Only the header and the tail, which has the IDs, differ from play to play. What lies between them is
 * compressed once. */
struct replay_chunk {
    enum compression compression;
    int64_t duration_ns;
    size_t samples;
    VECTOR(struct labelled_span) spans; /* They are sorted by their ends. */
    struct map ids;                     /* An ID maps to ID_SPELLED if a play changes it. */
    VECTOR(struct spelled_id) spellings;
    struct buffer header, packed_middle, tail;
    size_t middle_size;
    uint32_t middle_crc;
};

/* What makes one play differ from all others. */
struct play {
    int64_t start_ns;
    uint64_t salt;
};

/* `batch` is what `chunk` holds. Free the replay after an error too. */
bool replay_make(struct replay_chunk *replay, struct slice chunk, const struct batch *batch,
                 enum compression compression, struct error *err);
void replay_free(struct replay_chunk *replay);

/* Appends the chunk, compressed. */
bool replay_play(struct replay_chunk *replay, const struct play *play, struct buffer *out, struct error *err);

/* The link as that play's chunk has it. IDs that the chunk holds as numbers stay the same. */
struct link replay_link(const struct replay_chunk *replay, const struct play *play, struct link link);
