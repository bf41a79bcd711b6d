/* exporters/otlp/progress.h: how far export requests that go in pieces have got, so that a retry does not
 * repeat the pieces that arrived. It is in memory only. Any thread may call. */
#pragma once

#include "pipeline/api/exporter.h"

#include <pthread.h>

/* Past so many export requests that wait for a retry, the oldest starts again from its first piece. */
#define PROGRESS_MOST_REQUESTS 1024

struct place {
    size_t items, pieces; /* That have arrived. */
};

struct progress {
    pthread_mutex_t lock;
    struct {
        uint64_t outgoing; /* A hash, or 0. */
        struct place place;
    } kept[PROGRESS_MOST_REQUESTS];
    size_t next;
};

void progress_init(struct progress *progress);
void progress_free(struct progress *progress);

void progress_keep(struct progress *progress, const struct export_request *outgoing, struct place place);

/* Gives what was kept, or zeros, and forgets it. */
struct place progress_take(struct progress *progress, const struct export_request *outgoing);
