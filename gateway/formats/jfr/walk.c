#include "base/text.h"
#include "formats/jfr/header.h"

#include <inttypes.h>

static void note_fault(struct jfr_walk *walk, uint64_t offset, const struct error *why) {
    if (walk->faults++) return;
    walk->first_fault = *why;
    /* "At byte 0" says nothing about a file that is something else altogether. */
    if (offset || walk->chunk_size) error_wrap(&walk->first_fault, "at byte %" PRIu64, offset);
}

static void advance(struct jfr_walk *walk, size_t size) {
    walk->rest = slice_skip(walk->rest, size);
    walk->offset += size;
}

/* The offset of the first sound header after the first byte, or SLICE_NOT_FOUND. */
static size_t find_next_header(struct slice bytes) {
    struct jfr_header header;
    struct error ignored;
    for (size_t at = 1;; at++) {
        size_t gap = slice_find(slice_skip(bytes, at), JFR_MAGIC);
        if (gap == SLICE_NOT_FOUND) return SLICE_NOT_FOUND;
        at += gap;
        if (jfr_header_read(slice_skip(bytes, at), &header, &ignored)) return at;
    }
}

static void skip_damage(struct jfr_walk *walk, const struct error *why) {
    if (!walk->in_damage) note_fault(walk, walk->offset, why);
    size_t size = find_next_header(walk->rest);
    walk->in_damage = size == SLICE_NOT_FOUND;
    /* A header may begin in the last bytes and end in those to come. */
    if (walk->in_damage) size = walk->rest.size - (walk->more_follows ? JFR_HEADER_SIZE - 1 : 0);
    walk->lost_bytes += size;
    advance(walk, size);
}

/* A recording that was cut and then appended to has a header inside the size that the cut chunk claims. */
static bool check_whole(struct slice bytes, size_t size, struct error *err) {
    size_t present = MIN(bytes.size, size);
    if (bytes.size != size && !jfr_looks_like(slice_skip(bytes, size)))
        present = MIN(present, find_next_header(slice_head(bytes, size + JFR_HEADER_SIZE)));
    return present == size || error_set(err, ERROR_INPUT,
                                        "the chunk is cut short: it has %zu of its %zu bytes; "
                                        "copy or send it again",
                                        present, size);
}

static bool must_wait(struct jfr_walk *walk, size_t wanted) {
    walk->wanted = walk->more_follows && walk->rest.size < wanted ? wanted : 0;
    return walk->wanted;
}

bool jfr_walk_next(struct jfr_walk *walk, struct slice *chunk) {
    while (!must_wait(walk, JFR_HEADER_SIZE) && walk->rest.size) {
        struct jfr_header header;
        struct error why;
        bool sound = jfr_header_read(walk->rest, &header, &why);
        if (sound && must_wait(walk, header.size + JFR_HEADER_SIZE)) return false;
        if (!sound || !check_whole(walk->rest, header.size, &why)) {
            skip_damage(walk, &why);
            continue;
        }
        *chunk = slice_head(walk->rest, header.size);
        walk->chunk_offset = walk->offset;
        walk->chunk_size = chunk->size;
        walk->chunks++;
        walk->in_damage = false;
        advance(walk, chunk->size);
        return true;
    }
    return false;
}

void jfr_walk_reject_at(struct jfr_walk *walk, uint64_t offset, size_t size, const struct error *why) {
    note_fault(walk, offset, why);
    if (why->kind == ERROR_DAMAGED) return;
    walk->chunks--;
    walk->lost_bytes += size;
}

void jfr_walk_reject(struct jfr_walk *walk, const struct error *why) {
    jfr_walk_reject_at(walk, walk->chunk_offset, walk->chunk_size, why);
}

bool jfr_walk_finish(const struct jfr_walk *walk, struct error *err) {
    if (!walk->faults)
        return walk->chunks || error_set(err, ERROR_INPUT,
                                         "the recording is empty; a recorder writes it only "
                                         "when it is stopped or dumped");
    *err = walk->first_fault;
    if (walk->faults > 1)
        error_set(err, err->kind, "%s (and damage in %zu more %s)", err->text, walk->faults - 1,
                  walk->faults == 2 ? "place" : "places");
    if (!walk->chunks) return false;
    if (walk->lost_bytes)
        error_set(err, err->kind, "%s. %s lost", err->text, size_text(walk->lost_bytes).text);
    return error_set(err, ERROR_DAMAGED, "%s%s %zu %s read", err->text, walk->lost_bytes ? ";" : ".",
                     walk->chunks, walk->chunks == 1 ? "chunk" : "chunks");
}
