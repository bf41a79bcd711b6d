/* formats/jfr/jfr.h: reads JFR chunks into batches.
 *
 *     struct jfr_walk walk = {.rest = recording};
 *     for (struct slice chunk; jfr_walk_next(&walk, &chunk);)
 *         if (!jfr_read(reader, &options, &history, chunk, &batch, &err)) jfr_walk_reject(&walk, &err);
 *     jfr_walk_finish(&walk, &err);
 */
#pragma once

#include "base/error.h"
#include "model/batch.h"

#define JFR_HEADER_SIZE ((size_t)68)

/* Finds the chunks of an uncompressed recording. Zero it and set `rest`. It reads only headers, and after
 * damage it goes on at the next sound one. */
struct jfr_walk {
    struct slice rest;
    uint64_t offset;       /* Of `rest` in the recording. */
    uint64_t chunk_offset; /* Of the chunk last returned. */
    size_t chunk_size;
    size_t chunks, faults; /* Chunks that were good so far; damaged stretches. */
    uint64_t lost_bytes;
    struct error first_fault;
    /* For a recording that comes in pieces. While `more_follows` is set, jfr_walk_next() gives false when it
     * needs `rest` to hold `wanted` bytes. */
    bool more_follows, in_damage;
    size_t wanted;
};

bool jfr_looks_like(struct slice bytes);
bool jfr_walk_next(struct jfr_walk *walk, struct slice *chunk); /* False at the end. */

/* Notes that the chunk last returned could not be read, or not all of it. */
void jfr_walk_reject(struct jfr_walk *walk, const struct error *why);
void jfr_walk_reject_at(struct jfr_walk *walk, uint64_t offset, size_t size,
                        const struct error *why); /* An earlier one. */

/* True if all was good. Else the text gives the cause, the offset and what was lost, and the kind is
 * ERROR_DAMAGED if some chunks were good, and ERROR_INPUT if none was (an empty recording too). */
bool jfr_walk_finish(const struct jfr_walk *walk, struct error *err);

/* Any event with a stack, as a profile of PROFILE_OTHER. */
struct jfr_event_choice {
    const char *name;              /* Such as jdk.ThreadSleep. */
    const char *weight;            /* A numeric field, or NULL to count events. */
    const char *type;              /* The profile's sample type, or NULL for the event's name. */
    const char *const *attributes; /* Fields to keep as sample attributes. */
    size_t attribute_count;
    bool is_optional; /* A chunk that lacks the fields is not damaged, and gives no such profile. */
};

#define JFR_MOST_EVENT_CHOICES 64
#define JFR_MOST_EVENT_ATTRIBUTES 16
#define JFR_DEFAULT_MAX_STACK_DEPTH 16384
#define JFR_DEFAULT_MAX_POOL_ENTRIES 16000000
#define JFR_DEFAULT_MAX_METADATA_DEPTH 32
#define JFR_DEFAULT_KINDS (PROFILE_KINDS_ALL & ~PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE))

struct jfr_options {
    uint32_t kinds; /* PROFILE_KIND_BIT()s. */
    const struct jfr_event_choice *events;
    size_t event_count;
    bool raw_names;              /* Keep the per-run suffixes of generated names, and mangled names. */
    struct slice label_snapshot; /* pyroscope-java's LabelsSnapshot, uncompressed; or empty. */
    int64_t native_leak_floor;   /* PROFILE_NATIVE_LIVE leaves smaller allocations out. */
    /* For a growing chunk that is read again: events before this offset were taken already, and the window
     * starts at `resume_ns` if that is not 0. */
    uint64_t resume_offset;
    int64_t resume_ns;
    bool is_growing;          /* The chunk is still being recorded, and a longer version of it will follow. */
    struct slice first_chunk; /* If reading starts in mid-recording: its first chunk, for the intervals. */
    /* 0 means the default. A deeper stack loses its root end and gets `[truncated]`; the others refuse the
     * chunk. */
    size_t max_stack_depth, max_pool_entries, max_metadata_depth;
    size_t most_memory; /* If not 0, a chunk whose samples or text would take more is ERROR_TOO_LARGE. */
};

/* What one JVM's earlier chunks said that its later ones need: async-profiler's intervals, the native
 * allocations that are not freed yet, and the objects that are taken to be alive. Keep one for each JVM or
 * file. A zeroed one is ready. */
struct jfr_history {
    struct jfr_settings *settings;
    struct leaks *leaks;
    struct survivors *survivors; /* jfr_read() leaves these to its caller, who calls survivors_carry(). */
};

size_t jfr_history_bytes(const struct jfr_history *history); /* Of memory. */
void jfr_history_free(struct jfr_history *history);

/* Decode plans and working memory that are worth keeping from chunk to chunk, whichever JVM sent them.
 * Threads: one at a time, so keep one a worker. */
struct jfr_reader;
struct jfr_reader *jfr_reader_new(void);         /* NULL when memory runs out. */
void jfr_reader_free(struct jfr_reader *reader); /* Accepts NULL. */

/* Reads one chunk into a new batch, which borrows nothing from it. Samples carry the chunk's own labels.
 * After ERROR_DAMAGED `*batch` holds the good part; after any other error it is NULL. */
bool jfr_read(struct jfr_reader *reader, const struct jfr_options *options, struct jfr_history *history,
              struct slice chunk, struct batch **batch, struct error *err);

/* Much cheaper than jfr_read(), for a receiver's reply: whether the metadata reads and the events' sizes add
 * up. Errors as jfr_read()'s. Damage inside a constant pool shows only there. `reader` may be NULL. */
bool jfr_verify(struct jfr_reader *reader, struct slice chunk, struct error *err);

/* Fails if the chunk has the event but not the fields. jfr_read() gives that as ERROR_DAMAGED, with all else
 * read. */
bool jfr_check_choice(struct jfr_reader *reader, struct slice chunk, const struct jfr_event_choice *choice,
                      struct error *err);

/* Lets other threads read a recording's chunks at once. Copies the intervals in `history` to `before`, to
 * read this chunk with, and moves `history` past the chunk. Native leaks are not followed. False when memory
 * runs out. */
bool jfr_history_advance(struct jfr_reader *reader, struct jfr_history *history, struct slice chunk,
                         struct jfr_history *before);
