#include "receivers/jfr_files/follow.h"

#include "base/compression.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "formats/jfr/jfr.h"

#include <unistd.h>

#define MAGIC SLICE("FLR\0")
#define SEARCHED_IN_A_STEP (64 * KIB)

enum {
    MINOR_VERSION_AT = 7,
    SIZE_AT = 8,
    METADATA_AT = 24,
    START_NS_AT = 32,
    DURATION_AT = 40,
    START_TICKS_AT = 48,
    STATE_AT = 64
};
enum { STATE_FINISHED = 0, STATE_UPDATING = 255 };

static struct slice read_at(int fd, uint64_t offset, uint8_t *room, size_t size) {
    ssize_t got = pread(fd, room, size, (off_t)offset);
    return slice_from(room, (size_t)MAX(got, 0));
}

static uint64_t number_at(const uint8_t *header, size_t offset) {
    struct cursor in = cursor_over(slice_from(header + offset, 8));
    return cursor_big_endian(&in, 8);
}

uint64_t follow_identify(int fd, const struct stat *status, struct slice folder) {
    uint8_t room[4 * KIB];
    struct slice start = read_at(fd, 0, room, sizeof room);
    if (start.size < JFR_HEADER_SIZE) return 0;
    uint64_t seed = hash_stable(folder, 0);
    if (slice_starts_with(start, MAGIC)) {
        /* The rest of a header changes while its chunk is written. Early JDKs leave even these zero until
         * then. */
        if (!number_at(room, START_NS_AT)) return 0;
        seed ^= number_at(room, START_NS_AT);
        start = slice_from(room + START_TICKS_AT, 8);
    } else {
        seed ^= (uint64_t)status->st_size;
    }
    return hash_stable(start, seed) >> 1 | 1;
}

static struct follow_step skip_rubbish(int fd, struct follow_step step) {
    uint8_t room[SEARCHED_IN_A_STEP];
    struct slice ahead = read_at(fd, step.offset + 1, room, sizeof room);
    size_t found = slice_find(ahead, MAGIC);
    if (found == SLICE_NOT_FOUND) found = ahead.size == sizeof room ? ahead.size - MAGIC.size : ahead.size;
    step.kind = STEP_RUBBISH;
    step.size = 1 + found;
    step.to = (struct file_place){.chunk_offset = step.offset + step.size};
    return step;
}

/* Format 2.1 is the newer JDKs', which repeat their settings in each chunk. */
static uint64_t first_chunk_needed(int fd, uint64_t offset) {
    uint8_t room[JFR_HEADER_SIZE];
    struct slice header = read_at(fd, 0, room, sizeof room);
    if (header.size < sizeof room || !slice_starts_with(header, MAGIC) || room[MINOR_VERSION_AT]) return 0;
    return number_at(room, SIZE_AT) <= offset ? number_at(room, SIZE_AT) : 0;
}

struct follow_step follow_plan(int fd, const struct stat *status, struct file_place place) {
    uint64_t file_size = (uint64_t)status->st_size;
    struct follow_step step = {.kind = STEP_NONE, .offset = place.chunk_offset, .from = place};
    if (step.offset >= file_size) return step;
    step.kind = STEP_WAIT;
    /* Read twice, since the writer may be changing it. */
    uint8_t again[JFR_HEADER_SIZE];
    struct slice header = read_at(fd, step.offset, step.header, JFR_HEADER_SIZE);
    if (header.size < JFR_HEADER_SIZE || !slice_equal(header, read_at(fd, step.offset, again, sizeof again)))
        return step;
    if (!step.offset && compression_sniff(header) != COMPRESSION_NONE)
        return (struct follow_step){.kind = STEP_PACKED, .size = file_size, .to.chunk_offset = file_size};
    if (!slice_starts_with(header, MAGIC)) return skip_rubbish(fd, step);
    step.size = number_at(step.header, SIZE_AT);
    uint8_t state = step.header[STATE_AT];
    if (state == STATE_UPDATING || !number_at(step.header, METADATA_AT) ||
        step.size > file_size - step.offset)
        return step;
    if (step.size < JFR_HEADER_SIZE) return skip_rubbish(fd, step);
    if (state == STATE_FINISHED) {
        step.kind = STEP_CHUNK;
        step.first_size = first_chunk_needed(fd, step.offset);
        step.to.chunk_offset = step.offset + step.size;
    } else if (step.size > place.inner_offset) {
        int64_t until_ns = clamped_add((int64_t)number_at(step.header, START_NS_AT),
                                       (int64_t)number_at(step.header, DURATION_AT));
        step.kind = STEP_LIVE;
        step.to = (struct file_place){step.offset, step.size, MAX(until_ns, 0)};
    }
    return step;
}

static bool read_all(int fd, uint64_t offset, uint8_t *room, size_t size, struct error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, room + done, size - done, (off_t)(offset + done));
        if (got < 0) return error_errno(err, "cannot read it");
        if (got == 0) return error_set(err, ERROR_RETRYABLE, "it shrank while it was read");
        done += (size_t)got;
    }
    return true;
}

bool follow_read(int fd, const struct follow_step *step, struct buffer *out, struct error *err) {
    uint8_t *first = buffer_reserve(out, step->first_size + step->size);
    if (!first) return error_no_memory(err);
    uint8_t *chunk = first + step->first_size;
    if (!read_all(fd, 0, first, step->first_size, err) || !read_all(fd, step->offset, chunk, step->size, err))
        return false;
    if (step->kind != STEP_PACKED) memcpy(chunk, step->header, JFR_HEADER_SIZE);
    if (step->kind == STEP_LIVE) chunk[STATE_AT] = STATE_FINISHED; /* Up to a flush, it is whole. */
    buffer_end_at(out, chunk + step->size);
    return true;
}
