/* receivers/jfr_files/follow.h: finds what is new in a recording that may still be written to. */
#pragma once

#include "base/buffer.h"
#include "receivers/jfr_files/places.h"

#include <sys/stat.h>

/* Tells recordings apart by how they start, so a renamed file is known and a rewritten one is new. Never
 * above INT64_MAX. Gives 0 while the file is too short to tell. */
uint64_t follow_identify(int fd, const struct stat *status, struct slice folder);

enum step_kind {
    STEP_NONE,    /* All is read. */
    STEP_WAIT,    /* A chunk is begun, and nothing new of it can be read yet. */
    STEP_CHUNK,   /* A whole chunk, or the rest of one. */
    STEP_LIVE,    /* What the JDK has flushed of the chunk that it is writing. */
    STEP_PACKED,  /* A compressed file, whole. */
    STEP_RUBBISH, /* Bytes that are no chunk. */
};

struct follow_step {
    enum step_kind kind;
    uint64_t offset, size;
    uint64_t first_size; /* If not 0, the file's first chunk is read too: async-profiler names its intervals
                            only there. */
    struct file_place from, to;
    uint8_t header[68]; /* As it was when the step was planned. */
};

struct follow_step follow_plan(int fd, const struct stat *status, struct file_place place);
bool follow_read(int fd, const struct follow_step *step, struct buffer *out, struct error *err);
