/* Runs a storage's journal again, after a crash. The workers take it a few requests at a time and in order,
 * between new requests, so the gateway serves meanwhile. */
#include "base/clock.h"
#include "net/background.h"
#include "pipeline/ingest/request_state.h"
#include "pipeline/ingest/task.h"

#include <stdio.h>

#define REQUESTS_IN_A_TASK 16
/* For one that finds no memory free, a second apart. After that it stays for the next start. */
#define MOST_TRIES 30

struct journaled {
    int64_t id;
    size_t size;
    struct instance *receiver;
    unsigned tries;
};

struct replay {
    struct task task;
    struct gateway *gateway;
    struct storage *storage;             /* Retained, as are the receivers. */
    VECTOR(struct instance *) receivers; /* Those of the graph in which it began. */
    VECTOR(struct journaled) requests;
    size_t next;
    size_t orphans;
    bool is_submitted;
    size_t job_count;
    struct request_state jobs[REQUESTS_IN_A_TASK]; /* For the requests from `next` on. */
};

static bool has_owner(const struct replay *replay, const struct record *record, const struct slot *slot) {
    if (!slot) return false;
    if (record->kind == RECORD_REQUEST)
        return (uint64_t)record->signal < SIGNAL_COUNT && slot->signals & SIGNAL_BIT(record->signal);
    return queue_has_loaded(slot->instance->queue, replay->storage);
}

static bool note_record(void *context, const struct record *record, struct error *err) {
    struct replay *replay = context;
    char owner[256];
    snprintf(owner, sizeof owner, "%.*s", SLICE_ARGS(record->owner));
    bool is_request = record->kind == RECORD_REQUEST;
    const struct slot *slot =
        graph_find(replay->gateway->graph, is_request ? COMPONENT_RECEIVER : COMPONENT_EXPORTER, owner, "");
    bool wanted = has_owner(replay, record, slot);
    replay->orphans += !wanted;
    if (!wanted || !is_request) return true;
    struct journaled request = {.id = record->id, .size = record_size(record), .receiver = slot->instance};
    return VECTOR_PUSH(&replay->requests, request) || error_no_memory(err);
}

static void remember_digest(void *context, uint64_t digest) {
    duplicates_add(context, digest);
}

static void read_journal(void *context) {
    struct replay *replay = context;
    struct gateway *gateway = replay->gateway;
    const char *source = storage_name(replay->storage);
    int64_t since_ns = clock_epoch_ns() - gateway->graph->service.duplicate_window_ns;
    struct error err;
    if (!storage_digests(replay->storage, since_ns, remember_digest, &gateway->duplicates, &err) ||
        !storage_list(replay->storage, (struct record_visitor){note_record, replay}, &err))
        log_error(source, "cannot read the journal, which stays for the next start: %s", err.text);
    if (replay->orphans)
        log_warn(
            source,
            "%zu records belong to components that no longer use this storage, and stay in it until they do "
            "again; see `profgate queue list`",
            replay->orphans);
    if (replay->requests.count)
        log_info(source, "running %zu journaled requests again", replay->requests.count);
}

static bool load_upload(void *context, const struct record *record, struct error *err) {
    struct ingest_request *incoming = context;
    incoming->signal = (enum signal)record->signal;
    incoming->format = (uint32_t)record->format;
    incoming->compression = (enum compression)record->compression;
    snprintf(incoming->sender, sizeof incoming->sender, "%.*s", SLICE_ARGS(record->sender));
    buffer_append(&incoming->parameters, record->parameters);
    buffer_append(&incoming->body, record->body);
    return incoming->parameters.failed || incoming->body.failed
               ? error_no_memory(err)
               : tenant_set(&incoming->tenant, record->tenant, err);
}

static bool take_in(const struct replay *replay, struct request_state *pending, int64_t id,
                    struct jfr_reader *reader, struct error *err) {
    if (!storage_get(replay->storage, id, (struct record_visitor){load_upload, &pending->incoming}, err))
        return false;
    const struct slot *slot =
        graph_find(replay->gateway->graph, COMPONENT_RECEIVER, pending->receiver->component.id, "");
    if (!slot || !(slot->signals & SIGNAL_BIT(pending->incoming.signal)))
        return error_set(err, ERROR_RETRYABLE, "a reload has removed its receiver or its pipeline");
    request_state_parse(pending, slot, reader);
    return true;
}

static void run_jobs(struct task *task, struct jfr_reader *reader) {
    struct replay *replay = (struct replay *)task;
    for (size_t i = 0; i < replay->job_count; i++) {
        struct request_state *pending = &replay->jobs[i];
        struct error err;
        if (!take_in(replay, pending, replay->requests.items[replay->next + i].id, reader, &err))
            response_from_error(&pending->response, &err);
        request_state_free_buffers(pending);
    }
    /* Export requests that wait for their commit are in memory. */
    if (replay->gateway->state.storage) storage_wait(replay->gateway->state.storage);
    storage_wait(replay->storage);
}

/* False if the request is put off. */
static bool conclude(struct replay *replay, struct request_state *pending, struct journaled request) {
    const char *source = storage_name(replay->storage);
    if (pending->response.retry_after_ns) {
        if (++request.tries == MOST_TRIES || !VECTOR_PUSH(&replay->requests, request))
            log_error(source, "put off a journaled request until the next start: %s", pending->response.text);
        return false;
    }
    if (pending->response.status > RESPONSE_PARTIAL)
        log_error(source, "dropped a journaled request: %s", pending->response.text);
    pending->completion->journal_id = request.id;
    pending->completion->journal_size = request.size;
    return true;
}

static void submit(struct replay *replay) {
    size_t count = MIN(replay->requests.count - replay->next, REQUESTS_IN_A_TASK);
    for (replay->job_count = 0; replay->job_count < count; replay->job_count++) {
        struct request_state *pending = &replay->jobs[replay->job_count];
        *pending = (struct request_state){
            .gateway = replay->gateway,
            .receiver = replay->requests.items[replay->next + replay->job_count].receiver,
            .replayed = true};
        if (!request_state_issue_ticket(pending, replay->storage)) break;
    }
    replay->is_submitted = replay->job_count;
    if (replay->is_submitted) task_submit(replay->gateway, &replay->task);
}

static void on_jobs_done(struct task *task, bool has_run) {
    struct replay *replay = (struct replay *)task;
    bool any_taken = false;
    replay->is_submitted = false;
    for (size_t i = 0; i < replay->job_count; i++) {
        if (has_run) any_taken |= conclude(replay, &replay->jobs[i], replay->requests.items[replay->next++]);
        ticket_release(replay->jobs[i].ticket);
    }
    if (has_run && replay->next == replay->requests.count)
        log_info(storage_name(replay->storage), "the journal has been run again");
    if (any_taken) submit(replay);
}

static void replay_free(struct replay *replay) {
    if (!replay) return;
    VECTOR_EACH(receiver, &replay->receivers) instance_release(*receiver);
    VECTOR_FREE(&replay->receivers);
    VECTOR_FREE(&replay->requests);
    storage_release(replay->storage);
    free(replay);
}

static bool retain_receivers(struct replay *replay, const struct graph *graph) {
    VECTOR_EACH(slot, &graph->slots) {
        if (instance_kind((*slot)->instance) != COMPONENT_RECEIVER) continue;
        if (!VECTOR_PUSH(&replay->receivers, (*slot)->instance)) return false;
        instance_retain((*slot)->instance);
    }
    return true;
}

void journal_replay(struct gateway *gateway, struct storage *storage) {
    if (!storage_claim_journal(storage)) return;
    struct replay *replay = calloc(1, sizeof *replay);
    if (!replay || !VECTOR_RESERVE(&gateway->replays, 1) || !retain_receivers(replay, gateway->graph)) {
        log_error(storage_name(storage), "out of memory, so the journal stays for the next start");
        replay_free(replay);
        return;
    }
    replay->task = (struct task){.run = run_jobs, .done = on_jobs_done};
    replay->gateway = gateway;
    replay->storage = storage_retain(storage);
    background_run(gateway->loop, read_journal, replay);
    if (!replay->requests.count) {
        replay_free(replay);
        return;
    }
    gateway->replays.items[gateway->replays.count++] = replay;
    submit(replay);
}

void journal_poll_replays(struct gateway *gateway) {
    for (size_t i = gateway->replays.count; i--;) {
        struct replay *replay = gateway->replays.items[i];
        if (!replay->is_submitted && !gateway->closed) submit(replay);
        bool is_over = gateway->closed || replay->next == replay->requests.count;
        if (replay->is_submitted || !is_over) continue;
        gateway->replays.items[i] = gateway->replays.items[--gateway->replays.count];
        replay_free(replay);
    }
}
