#include "pipeline/source.h"

#include "base/clock.h"
#include "pipeline/flow.h"
#include "pipeline/job.h"
#include "store/dead_letters.h"

#include <limits.h>
#include <stdio.h>

bool source_may_submit(struct component *self, enum signal signal, struct error *why) {
    const struct gateway *gateway = self->instance->gateway;
    if (gateway->closed) return error_set(why, ERROR_RETRYABLE, "the gateway is shutting down");
    const struct slot *slot = graph_find(gateway->graph, COMPONENT_RECEIVER, self->id, "");
    return !slot || (flow_pressure(gateway->graph, slot, signal, true, why) != PRESSURE_FULL &&
                     flow_processors_admit(gateway->graph, slot, signal, why));
}

void upload_set_partition(struct upload *upload, struct partition *partition) {
    ((struct job *)upload)->partition = partition;
}

/* A shutdown flushes everything by itself, and then takes the graph apart. */
void source_close_partition(struct component *self, struct partition *partition) {
    const struct gateway *gateway = self->instance->gateway;
    if (!gateway->closed) flow_close_partition(gateway->graph, partition);
}

void source_flush_shared(struct component *self, bool without_partition) {
    const struct gateway *gateway = self->instance->gateway;
    if (!gateway->closed) flow_flush_shared(gateway->graph, without_partition);
}

static bool find_dead_letter_folder(const struct graph *graph, char folder[PATH_MAX]) {
    if (graph->service.dead_letters.directory)
        return snprintf(folder, PATH_MAX, "%s", graph->service.dead_letters.directory) > 0;
    VECTOR_EACH(slot, &graph->slots) {
        const struct instance *instance = (*slot)->instance;
        const struct storage *storage =
            instance_kind(instance) == COMPONENT_EXPORTER ? exporter_storage(instance) : NULL;
        if (storage)
            return snprintf(folder, PATH_MAX, "%s/" DEAD_LETTERS_FOLDER_NAME, storage_directory(storage)) > 0;
    }
    return false;
}

void source_bury(struct component *self, enum signal signal, struct slice body, const char *reason) {
    const struct graph *graph = self->instance->gateway->graph;
    struct dead_letter letter = {.record = {.kind = RECORD_REQUEST,
                                            .signal = signal,
                                            .item_kind = signal,
                                            .stored_ns = clock_epoch_ns(),
                                            .owner = slice_of(self->id),
                                            .body = body},
                                 .reason = slice_of(reason)};
    char folder[PATH_MAX];
    struct error err;
    size_t removed = 0;
    if (!find_dead_letter_folder(graph, folder))
        log_error(self->id, "dropped %s. Set service.dead_letters.directory to keep such messages", reason);
    else if (dead_letters_add(folder, (size_t)graph->service.dead_letters.max_size, &letter, &removed, &err))
        log_error(self->id, "dropped %s. It is kept in %s", reason, folder);
    else
        log_error(self->id, "dropped %s. It could not be kept as a dead letter: %s", reason, err.text);
    if (removed)
        log_warn(self->id, "the %zu oldest dead letters made room for it (service.dead_letters.max_size)",
                 removed);
}
