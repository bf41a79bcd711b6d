/* With storage, a reply waits for a commit. Data that a processor still holds is not in a queue yet, so its
 * whole request is kept until its ticket settles, and is run again after a crash. */
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/ingest/request_state.h"

#include <stdio.h>

struct journal_plan journal_plan(const struct graph *graph, const struct slot *receiver, enum signal signal) {
    struct journal_plan plan = {0};
    GRAPH_EACH_PIPELINE(pipeline, graph) {
        bool durable = false;
        for (size_t i = 0; i < pipeline->exporters.count && pipeline_takes_from(pipeline, receiver, signal);
             i++) {
            const struct instance *exporter = pipeline->exporters.items[i]->instance;
            struct storage *storage = exporter->storage;
            if (!storage || !queue_copies(&exporter->delivery->queue, false, pipeline->is_awaited)) continue;
            durable = true;
            plan.has_other_storages |= plan.storage && plan.storage != storage;
            if (!plan.storage) plan.storage = storage;
        }
        for (size_t i = 0; durable && i < pipeline->processors.count; i++)
            plan.holds |= pipeline->processors.items[i]->instance->shards != NULL;
    }
    return plan;
}

static void on_committed(void *context, const struct error *failure) {
    struct request_state *pending = context;
    if (failure) {
        response_from_error(&pending->response, &(struct error){.kind = ERROR_RETRYABLE});
        snprintf(pending->response.text, sizeof pending->response.text, "%s", failure->text);
        pending->digests.count = 0; /* The sender's next try must not pass for a duplicate. */
    } else if (pending->write.record.kind) {
        pending->completion->journal_id = pending->write.record.id;
        pending->completion->journal_size = record_size(&pending->write.record);
    }
    loop_post(pending->gateway->loop, &pending->finish);
}

/* Export requests for the request's own storage are committed before the request is, so they alone need no
 * journal. */
bool journal_keeps(const struct request_state *pending) {
    if (!pending->plan.storage) return false;
    if (pending->plan.has_other_storages || pending->plan.storage != pending->completion->storage)
        return ticket_is_shared(pending->ticket);
    return pending->plan.holds && ticket_is_held(pending->ticket);
}

void journal_commit(struct request_state *pending, uint64_t epoch) {
    const struct ingest_request *incoming = &pending->incoming;
    pending->write = (struct storage_write){.digests = pending->digests.items,
                                            .digest_count = pending->digests.count,
                                            .epoch = epoch,
                                            .is_urgent = !workers_have_backlog(pending->gateway->workers),
                                            .done = on_committed,
                                            .context = pending};
    if (!pending->is_left_out_of_journal && journal_keeps(pending))
        pending->write.record = (struct record){.kind = RECORD_REQUEST,
                                                .signal = incoming->signal,
                                                .format = incoming->format,
                                                .compression = incoming->compression,
                                                .owner = slice_of(pending->receiver->component.id),
                                                .tenant = slice_of(incoming->tenant.name),
                                                .sender = slice_of(incoming->sender),
                                                .parameters = buffer_slice(&incoming->parameters),
                                                .body = buffer_slice(&incoming->body)};
    storage_submit(pending->completion->storage, &pending->write);
}
