/* receivers/jfr_files/places.h: how far each recording has been read, and the file that remembers it.
 * A place is saved only once the data before it has left the gateway, so a crash repeats data and loses none.
 * Ownership: counted, and shared by path, so that a reload goes on where the old receiver was.
 * Threads: the loop's. */
#pragma once

#include "base/error.h"

struct file_place {
    uint64_t chunk_offset; /* Of the first chunk that is not read to its end. */
    uint64_t inner_offset; /* What is read of that chunk, while it is still being written. */
    int64_t until_ns;      /* The time that this part reaches. */
};

struct places;

/* A file that is damaged or cannot be written is logged under `source`. One from a newer version is refused.
 */
struct places *places_open(const char *path, const char *source, bool *is_new, struct error *err);
void places_release(struct places *places); /* Accepts NULL. The last release saves. */
void places_save(struct places *places);    /* If anything changed. */

/* Also notes that the recording still exists. */
struct file_place places_get(struct places *places, uint64_t recording);

/* Forgets the recordings that nobody asked for in the last several rounds. */
void places_end_round(struct places *places);

/* One move of a place. Gives NULL when memory runs out. */
struct advance;
struct advance *advance_begin(struct places *places, uint64_t recording, struct file_place to);
void advance_undo(struct advance *advance); /* Its data was refused for now. */
void advance_settle(void *advance);         /* Its data has left. Call it after an undo too: it frees. */
