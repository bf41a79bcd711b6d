/* With storage, a reply waits for a commit. Data that a processor still holds is not in a queue yet, so its
 * whole request is kept until its ticket settles, and is run again after a crash. */
#include "base/clock.h"
#include "pipeline/flow.h"
#include "pipeline/job.h"

#include <stdio.h>

#define REPLAYS_BETWEEN_WAITS 16

struct journal_plan journal_plan(const struct graph *graph, const struct slot *receiver, enum signal signal) {
    struct journal_plan plan = {0};
    GRAPH_EACH_PIPELINE(pipeline, graph) {
        bool durable = false;
        for (size_t i = 0; i < pipeline->exporters.count && pipeline_takes_from(pipeline, receiver, signal);
             i++) {
            struct storage *storage = exporter_storage(pipeline->exporters.items[i]->instance);
            if (!storage) continue;
            durable = true;
            plan.holds |= plan.storage && plan.storage != storage;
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

void journal_commit(struct job *job, bool holds, uint64_t epoch) {
    const struct upload *upload = &job->upload;
    job->write = (struct storage_write){.digests = job->digests.items,
                                        .digest_count = job->digests.count,
                                        .epoch = epoch,
                                        .done = on_committed,
                                        .context = job};
    if (holds && ticket_is_shared(job->ticket))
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

struct journaled {
    int64_t id;
    size_t size;
    const struct slot *receiver;
};

struct replay {
    struct gateway *gateway;
    struct storage *storage;
    const char *source;
    VECTOR(struct journaled) requests;
    size_t orphans;
};

static bool note_record(void *context, const struct record *record, struct error *err) {
    struct replay *replay = context;
    char owner[256];
    snprintf(owner, sizeof owner, "%.*s", SLICE_ARGS(record->owner));
    bool is_request = record->kind == RECORD_REQUEST;
    const struct slot *slot =
        graph_find(replay->gateway->graph, is_request ? COMPONENT_RECEIVER : COMPONENT_EXPORTER, owner, "");
    bool wanted = slot && (is_request ? (uint64_t)record->signal < SIGNAL_COUNT &&
                                            slot->signals & SIGNAL_BIT(record->signal)
                                      : exporter_storage(slot->instance) == replay->storage);
    replay->orphans += !wanted;
    return !wanted || !is_request ||
           VECTOR_PUSH(&replay->requests, (struct journaled){record->id, record_size(record), slot}) ||
           error_no_memory(err);
}

static bool load_upload(void *context, const struct record *record, struct error *err) {
    struct upload *upload = context;
    upload->signal = (enum signal)record->signal;
    upload->format = (uint32_t)record->format;
    upload->compression = (enum compression)record->compression;
    snprintf(upload->sender, sizeof upload->sender, "%.*s", SLICE_ARGS(record->sender));
    buffer_append(&upload->parameters, record->parameters);
    buffer_append(&upload->body, record->body);
    return upload->parameters.failed || upload->body.failed
               ? error_no_memory(err)
               : tenant_set(&upload->tenant, record->tenant, err);
}

/* One that fails for a cause that may pass stays for the next start. */
static void replay_request(struct replay *replay, const struct journaled *request,
                           struct jfr_reader *reader) {
    struct job job = {.gateway = replay->gateway, .receiver = request->receiver->instance, .replayed = true};
    struct error err;
    if (storage_get(replay->storage, request->id, (struct record_visitor){load_upload, &job.upload}, &err) &&
        (job_issue_ticket(&job, replay->storage) || error_no_memory(&err)))
        job_take_in(&job, request->receiver, reader);
    else
        verdict_from_error(&job.verdict, &err);
    bool stays = job.verdict.retry_after_ns;
    if (job.verdict.status > VERDICT_PARTIAL)
        log_error(replay->source, "%s a journaled request: %s", stays ? "put off" : "dropped",
                  job.verdict.text);
    if (!stays && job.receipt) {
        job.receipt->journal_id = request->id;
        job.receipt->journal_size = request->size;
    } else if (!stays) {
        storage_remove(replay->storage, request->id, request->size);
    }
    ticket_release(job.ticket);
    job_free_buffers(&job);
}

static void remember_digest(void *context, uint64_t digest) {
    duplicates_add(context, digest);
}

static void replay_storage(struct replay *replay) {
    struct gateway *gateway = replay->gateway;
    int64_t since_ns = clock_epoch_ns() - gateway->graph->service.duplicate_window_ns;
    struct error err;
    struct jfr_reader *reader = jfr_reader_new();
    if (!(reader || error_no_memory(&err)) ||
        !storage_digests(replay->storage, since_ns, remember_digest, &gateway->duplicates, &err) ||
        !storage_list(replay->storage, (struct record_visitor){note_record, replay}, &err))
        log_error(replay->source, "cannot read the journal, which stays for the next start: %s", err.text);
    if (replay->orphans)
        log_warn(replay->source,
                 "%zu records belong to components that no longer use this storage, and stay in it; see "
                 "`profgate queue list`",
                 replay->orphans);
    if (replay->requests.count)
        log_info(replay->source, "running %zu journaled requests again", replay->requests.count);
    for (size_t i = 0; i < replay->requests.count; i++) {
        replay_request(replay, &replay->requests.items[i], reader);
        if (i % REPLAYS_BETWEEN_WAITS == 0) storage_wait(replay->storage);
    }
    jfr_reader_free(reader);
    VECTOR_FREE(&replay->requests);
}

void journal_replay(struct gateway *gateway) {
    VECTOR_EACH(slot, &gateway->graph->slots) {
        const struct instance *exporter = (*slot)->instance;
        struct storage *storage =
            instance_kind(exporter) == COMPONENT_EXPORTER ? exporter_storage(exporter) : NULL;
        if (storage && storage_claim_journal(storage))
            replay_storage(&(struct replay){
                .gateway = gateway, .storage = storage, .source = exporter->delivery->queue.storage});
    }
}
