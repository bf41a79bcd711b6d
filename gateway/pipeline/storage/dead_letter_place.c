#include "pipeline/storage/dead_letter_place.h"

#include "base/clock.h"
#include "pipeline/storage/storage.h"

#include <stdio.h>

void dead_letter_place_find(struct dead_letter_place *place, const struct dead_letter_settings *settings,
                            const struct storage *storage) {
    place->max_size = (size_t)settings->max_size;
    place->folder[0] = 0;
    if (settings->directory)
        snprintf(place->folder, PATH_MAX, "%s", settings->directory);
    else if (storage)
        snprintf(place->folder, PATH_MAX, "%s/" DEAD_LETTERS_FOLDER_NAME, storage_directory(storage));
    /* On a small disk, the letters must not take the room of the queue. */
    if (storage && storage_follows_disk(storage))
        place->max_size = MIN(place->max_size, storage_max_size(storage) / 2);
}

bool dead_letter_keep(const struct dead_letter_place *place, const char *source, struct dead_letter letter,
                      struct error *fate) {
    if (!*place->folder)
        return error_set(fate, ERROR_INPUT, "Set service.dead_letters.directory to keep such data");
    size_t removed = 0;
    letter.record.stored_ns = clock_epoch_ns();
    bool kept = dead_letters_add(place->folder, place->max_size, &letter, &removed, fate);
    if (removed)
        log_warn(source, "removed the %zu oldest dead letters, to stay within service.dead_letters.max_size",
                 removed);
    bool is_export = letter.record.kind == RECORD_EXPORT;
    if (!kept) return error_wrap(fate, "%s could not be kept as a dead letter", is_export ? "They" : "It");
    if (is_export)
        error_set(fate, ERROR_INPUT, "They are kept in %s, for `profgate queue replay`", place->folder);
    else
        error_set(fate, ERROR_INPUT, "It is kept in %s", place->folder);
    return true;
}
