#include "receivers/jfr_files/places.h"

#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

/* After the heading, each line is: recording chunk_offset inner_offset until_ns */
#define HEADING "profgate-jfr-files"
#define VERSION 1
#define LARGEST_FILE (64 * MIB)
#define ROUNDS_REMEMBERED 100 /* A folder may be away for a while. */

struct place_entry {
    uint64_t recording, seen_round;
    struct file_place read, saved;
    TAILQ_HEAD(, advance) unsettled; /* Oldest first. */
};

struct advance {
    struct places *places;
    struct place_entry *entry;
    struct file_place from, to;
    bool settled;
    TAILQ_ENTRY(advance) link;
};

struct places {
    char *path, *source;
    size_t references;
    struct map entries;
    uint64_t round;
    bool changed;
    LIST_ENTRY(places) link;
};

static LIST_HEAD(, places) all_open;

static struct place_entry *entry_for(struct places *places, uint64_t recording) {
    struct place_entry *entry = map_get_pointer(&places->entries, recording);
    if (entry || !(entry = calloc(1, sizeof *entry))) return entry;
    entry->recording = recording;
    entry->seen_round = places->round;
    TAILQ_INIT(&entry->unsettled);
    if (map_put_pointer(&places->entries, recording, entry)) return entry;
    free(entry);
    return NULL;
}

static bool read_lines(struct places *places, struct slice text, struct error *err) {
    struct slice heading = slice_split(&text, '\n');
    int64_t version = 0;
    bool sound = slice_is(slice_split(&heading, ' '), HEADING) && text_parse_integer(heading, &version);
    if (version > VERSION)
        return error_set(err, ERROR_INPUT,
                         "%s is from a newer profgate; run that one, or set another state_file",
                         places->path);
    while (sound && text.size) {
        struct slice line = slice_split(&text, '\n');
        int64_t numbers[4] = {0};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            sound = sound && text_parse_integer(slice_split(&line, ' '), &numbers[i]) && numbers[i] >= 0;
        if (!sound) break;
        struct place_entry *entry = entry_for(places, (uint64_t)numbers[0]);
        if (!entry) return error_no_memory(err);
        entry->read = entry->saved =
            (struct file_place){(uint64_t)numbers[1], (uint64_t)numbers[2], numbers[3]};
    }
    if (!sound) log_warn(places->source, "%s is damaged, so some recordings may be read again", places->path);
    return true;
}

struct places *places_open(const char *path, const char *source, bool *is_new, struct error *err) {
    struct places *places;
    *is_new = false;
    LIST_FOREACH(places, &all_open, link) {
        if (strcmp(places->path, path) != 0) continue;
        places->references++;
        return places;
    }
    if (!(places = malloc(sizeof *places))) {
        error_no_memory(err);
        return NULL;
    }
    *places = (struct places){.path = strdup(path), .source = strdup(source), .references = 1};
    LIST_INSERT_HEAD(&all_open, places, link);
    *is_new = access(path, F_OK) != 0;
    struct buffer text = {0};
    bool ok = ((places->path && places->source) || error_no_memory(err)) &&
              (*is_new ||
               (file_read(path, LARGEST_FILE, &text, err) && read_lines(places, buffer_slice(&text), err)));
    buffer_free(&text);
    places->changed = ok && *is_new;
    if (ok) return places;
    places_release(places);
    return NULL;
}

void places_save(struct places *places) {
    if (!places->changed) return;
    struct buffer text = {0};
    buffer_printf(&text, HEADING " %d\n", VERSION);
    MAP_EACH(slot, &places->entries) {
        const struct place_entry *entry = slot->pointer;
        buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRId64 "\n", entry->recording,
                      entry->saved.chunk_offset, entry->saved.inner_offset, entry->saved.until_ns);
    }
    struct error err;
    places->changed = !((!text.failed || error_no_memory(&err)) &&
                        file_replace(places->path, buffer_slice(&text), 0600, &err));
    if (places->changed)
        log_warn(places->source,
                 "a restart will read recordings again: %s; set state_file to a path that can be written",
                 err.text);
    buffer_free(&text);
}

void places_release(struct places *places) {
    if (!places || --places->references) return;
    places_save(places);
    LIST_REMOVE(places, link);
    MAP_EACH(slot, &places->entries) free(slot->pointer);
    map_free(&places->entries);
    free(places->path);
    free(places->source);
    free(places);
}

struct file_place places_get(struct places *places, uint64_t recording) {
    struct place_entry *entry = map_get_pointer(&places->entries, recording);
    if (!entry) return (struct file_place){0};
    entry->seen_round = places->round;
    return entry->read;
}

void places_end_round(struct places *places) {
    struct place_entry *gone[256];
    size_t count = 0;
    places->round++;
    MAP_EACH(slot, &places->entries) {
        struct place_entry *entry = slot->pointer;
        if (count < COUNT_OF(gone) && places->round - entry->seen_round > ROUNDS_REMEMBERED &&
            TAILQ_EMPTY(&entry->unsettled))
            gone[count++] = entry;
    }
    for (size_t i = 0; i < count; i++) {
        map_remove(&places->entries, gone[i]->recording);
        free(gone[i]);
        places->changed = true;
    }
}

struct advance *advance_begin(struct places *places, uint64_t recording, struct file_place to) {
    struct place_entry *entry = entry_for(places, recording);
    struct advance *advance = entry ? malloc(sizeof *advance) : NULL;
    if (!advance) return NULL;
    *advance = (struct advance){.places = places, .entry = entry, .from = entry->read, .to = to};
    TAILQ_INSERT_TAIL(&entry->unsettled, advance, link);
    entry->read = to;
    places->references++;
    return advance;
}

void advance_undo(struct advance *advance) {
    struct place_entry *entry = advance->entry;
    /* Around a reload, the new receiver may have gone on already. Its steps must not be saved past this gap.
     */
    for (struct advance *next, *later = advance; later; later = next) {
        next = TAILQ_NEXT(later, link);
        later->to = advance->from;
    }
    entry->read = advance->from;
}

void advance_settle(void *context) {
    struct advance *advance = context;
    struct places *places = advance->places;
    struct place_entry *entry = advance->entry;
    advance->settled = true;
    for (struct advance *next, *oldest = TAILQ_FIRST(&entry->unsettled); oldest && oldest->settled;
         oldest = next) {
        next = TAILQ_NEXT(oldest, link);
        entry->saved = oldest->to;
        places->changed = true;
        TAILQ_REMOVE(&entry->unsettled, oldest, link);
        free(oldest);
    }
    places_release(places);
}
