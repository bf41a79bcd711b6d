/* pipeline/storage/dead_letters.h: a folder of requests that a backend would not take, one private file each.
 * Any thread may call. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "pipeline/storage/record.h"

#define DEAD_LETTERS_FOLDER_NAME "dead-letters" /* In a storage's directory. */

struct dead_letter {
    struct record record;
    struct slice reason;
};

/* Makes the folder, and removes its oldest letters to stay within `max_size`; `removed` gets their number. */
bool dead_letters_add(const char *folder, size_t max_size, const struct dead_letter *letter, size_t *removed,
                      struct error *err);

/* Oldest first. A folder that is not there is empty. */
bool dead_letters_each(const char *folder, void (*visit)(void *context, const char *path), void *context,
                       struct error *err);

/* The letter lies in `storage`, which starts empty. */
bool dead_letter_read(const char *path, struct buffer *storage, struct dead_letter *letter,
                      struct error *err);
