#include "exporters/otlp/progress.h"

#include "base/hash.h"

/* An export request may be read from storage anew for each attempt, so it is known by its content. */
static uint64_t hash_of(const struct export_request *outgoing) {
    return hash_pair(hash_bytes(outgoing->body->bytes), hash_bytes(slice_of(outgoing->tenant.name))) | 1;
}

void progress_init(struct progress *progress) {
    memset(progress, 0, sizeof *progress);
    pthread_mutex_init(&progress->lock, NULL);
}

void progress_free(struct progress *progress) {
    pthread_mutex_destroy(&progress->lock);
}

void progress_keep(struct progress *progress, const struct export_request *outgoing, struct place place) {
    uint64_t hash = hash_of(outgoing);
    pthread_mutex_lock(&progress->lock);
    /* A free entry, or after a whole round the oldest. */
    for (size_t tried = 0; tried < PROGRESS_MOST_REQUESTS && progress->kept[progress->next].outgoing; tried++)
        progress->next = (progress->next + 1) % PROGRESS_MOST_REQUESTS;
    progress->kept[progress->next].outgoing = hash;
    progress->kept[progress->next].place = place;
    progress->next = (progress->next + 1) % PROGRESS_MOST_REQUESTS;
    pthread_mutex_unlock(&progress->lock);
}

struct place progress_take(struct progress *progress, const struct export_request *outgoing) {
    uint64_t hash = hash_of(outgoing);
    struct place place = {0};
    pthread_mutex_lock(&progress->lock);
    for (size_t i = 0; i < PROGRESS_MOST_REQUESTS; i++) {
        if (progress->kept[i].outgoing != hash) continue;
        progress->kept[i].outgoing = 0;
        place = progress->kept[i].place;
        break;
    }
    pthread_mutex_unlock(&progress->lock);
    return place;
}
