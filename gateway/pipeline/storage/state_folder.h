/* pipeline/storage/state_folder.h: the folder of a gateway that names no storage. All of a user's gateways
 * have theirs side by side, as queues/1, queues/2 and so on, each with a file that says whose it is. A lock
 * on the folder keeps two from sharing it. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* Hashes, each of one thing that a gateway may keep while the others are edited. */
struct state_identity {
    uint64_t files;     /* The paths of its configuration. */
    uint64_t edition;   /* Their sizes and times. */
    uint64_t listeners; /* Its receivers' addresses; 0 if there are none. */
    uint64_t exporters;
};

struct state_folder {
    char path[PATH_MAX];
    int fd; /* Holds the lock. -1 if there is no folder. */
};

/* Takes the free folder that fits best, or else with `may_create` a new one. */
bool state_folder_claim(const struct state_identity *identity, bool may_create, struct state_folder *folder,
                        struct error *err);

/* A gateway that starts while its last run is still stopping gets a second folder. This takes such a former
 * folder if it is free by now. False if there is none at all, besides `own_path`. */
bool state_folder_claim_former(const struct state_identity *identity, const char *own_path,
                               struct state_folder *folder);

bool state_folder_mark(const char *path, const struct state_identity *identity, struct error *err);

/* Visits the folders that such a gateway has or would take, and locks none. */
bool state_folder_each(const struct state_identity *identity, void (*visit)(void *context, const char *path),
                       void *context, struct error *err);
