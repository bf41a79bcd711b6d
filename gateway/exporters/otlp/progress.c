#include "exporters/otlp/progress.h"

#include "base/hash.h"

/* A parcel may be read from storage anew for each attempt, so it is known by its content. */
static uint64_t hash_of(const struct export_request *parcel) {
    return hash_pair(hash_bytes(parcel->body->bytes), hash_bytes(slice_of(parcel->tenant.name))) | 1;
}

void progress_init(struct progress *progress) {
    memset(progress, 0, sizeof *progress);
    pthread_mutex_init(&progress->lock, NULL);
}

void progress_free(struct progress *progress) {
    pthread_mutex_destroy(&progress->lock);
}

void progress_keep(struct progress *progress, const struct export_request *parcel, struct place place) {
    uint64_t hash = hash_of(parcel);
    pthread_mutex_lock(&progress->lock);
    /* A free entry, or after a whole round the oldest. */
    for (size_t tried = 0; tried < PROGRESS_MOST_PARCELS && progress->kept[progress->next].parcel; tried++)
        progress->next = (progress->next + 1) % PROGRESS_MOST_PARCELS;
    progress->kept[progress->next].parcel = hash;
    progress->kept[progress->next].place = place;
    progress->next = (progress->next + 1) % PROGRESS_MOST_PARCELS;
    pthread_mutex_unlock(&progress->lock);
}

struct place progress_take(struct progress *progress, const struct export_request *parcel) {
    uint64_t hash = hash_of(parcel);
    struct place place = {0};
    pthread_mutex_lock(&progress->lock);
    for (size_t i = 0; i < PROGRESS_MOST_PARCELS; i++) {
        if (progress->kept[i].parcel != hash) continue;
        progress->kept[i].parcel = 0;
        place = progress->kept[i].place;
        break;
    }
    pthread_mutex_unlock(&progress->lock);
    return place;
}
