/* pipeline/storage/dead_letter_place.h: where a component's dead letters go. Any thread may call. */
#pragma once

#include "pipeline/graph/service.h"
#include "pipeline/storage/dead_letters.h"

#include <limits.h>

struct storage;

struct dead_letter_place {
    char folder[PATH_MAX]; /* Empty if there is none. */
    size_t max_size;
};

/* In the folder that the settings name, or else beside `storage`, which may be NULL. */
void dead_letter_place_find(struct dead_letter_place *place, const struct dead_letter_settings *settings,
                            const struct storage *storage);

/* False if it is not kept. Either way, `fate` gets a sentence for the log. */
bool dead_letter_keep(const struct dead_letter_place *place, const char *source, struct dead_letter letter,
                      struct error *fate);
