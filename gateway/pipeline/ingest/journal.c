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
    struct job *job = context;
    if (failure) {
        verdict_from_error(&job->verdict, &(struct error){.kind = ERROR_RETRYABLE});
        snprintf(job->verdict.text, sizeof job->verdict.text, "%s", failure->text);
        job->digests.count = 0; /* The sender's next try must not pass for a duplicate. */
    } else if (job->write.record.kind) {
        job->receipt->journal_id = job->write.record.id;
        job->receipt->journal_size = record_size(&job->write.record);
    }
    loop_post(job->gateway->loop, &job->finish);
}

/* Parcels for the job's own storage are committed before the job is, so they alone need no journal. */
bool journal_keeps(const struct job *job) {
    if (!job->plan.storage) return false;
    if (job->plan.has_other_storages || job->plan.storage != job->receipt->storage)
        return ticket_is_shared(job->ticket);
    return job->plan.holds && ticket_is_held(job->ticket);
}

void journal_commit(struct job *job, uint64_t epoch) {
    const struct upload *upload = &job->upload;
    job->write = (struct storage_write){.digests = job->digests.items,
                                        .digest_count = job->digests.count,
                                        .epoch = epoch,
                                        .is_urgent = !workers_have_backlog(job->gateway->workers),
                                        .done = on_committed,
                                        .context = job};
    if (!job->is_left_out_of_journal && journal_keeps(job))
        job->write.record = (struct record){.kind = RECORD_REQUEST,
                                            .signal = upload->signal,
                                            .format = upload->format,
                                            .compression = upload->compression,
                                            .owner = slice_of(job->receiver->component.id),
                                            .tenant = slice_of(upload->tenant.name),
                                            .sender = slice_of(upload->sender),
                                            .parameters = buffer_slice(&upload->parameters),
                                            .body = buffer_slice(&upload->body)};
    storage_submit(job->receipt->storage, &job->write);
}
