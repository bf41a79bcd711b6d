/* An upload's way from the loop thread to a worker, and its verdict's way back. */
#include "base/text.h"
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/ingest/request_state.h"

#include <stdio.h>

#define JOB_OVERHEAD (4 * KIB) /* For the job, and the server's own request. */
#define BUSY_RETRY_NS NS_PER_S
#define FULL_RETRY_NS (2 * NS_PER_S)

static const struct slot *slot_of(const struct gateway *gateway, const struct instance *receiver) {
    return graph_find(gateway->graph, COMPONENT_RECEIVER, receiver->component.id, "");
}

static bool refuse(struct verdict *verdict, enum verdict_status status, int64_t retry_after_ns,
                   const char *format, ...) PRINTF_LIKE(4, 5);

static bool refuse(struct verdict *verdict, enum verdict_status status, int64_t retry_after_ns,
                   const char *format, ...) {
    *verdict = (struct verdict){.status = status, .retry_after_ns = retry_after_ns};
    va_list args;
    va_start(args, format);
    vsnprintf(verdict->text, sizeof verdict->text, format, args);
    va_end(args);
    return false;
}

void verdict_from_error(struct verdict *verdict, const struct error *why) {
    bool may_pass = why->kind == ERROR_RETRYABLE || why->kind == ERROR_SYSTEM;
    enum verdict_status status = why->kind == ERROR_TOO_LARGE ? VERDICT_TOO_LARGE : VERDICT_BAD_INPUT;
    refuse(verdict, may_pass ? VERDICT_UNAVAILABLE : status, may_pass ? BUSY_RETRY_NS : 0, "%s", why->text);
}

static void count_refusal(struct component *self, enum signal signal) {
    const struct slot *slot = self->instance ? slot_of(self->instance->gateway, self->instance) : NULL;
    if (slot) slot->instance->refused_requests[signal]++;
}

void receiver_refused(struct component *self, enum signal signal, const char *sender, const char *reason) {
    count_refusal(self, signal);
    log_warn(self->id, "refused %s from %s: %s", signal_name(signal), sender, reason);
}

/* Push-back comes in floods, and has a log line of its own so that it cannot crowd out the others. */
static void report(struct instance *receiver, enum signal signal, const char *sender,
                   const struct verdict *verdict) {
    const char *id = receiver->component.id;
    if (verdict->status == VERDICT_OK) {
        log_debug(id, "took the %s from %s", signal_name(signal), sender);
    } else if (verdict->status == VERDICT_PARTIAL) {
        log_warn(id, "took only part of the %s from %s: %s", signal_name(signal), sender, verdict->text);
    } else if (verdict->retry_after_ns) {
        count_refusal(&receiver->component, signal);
        log_warn(id, "asked %s to send its %s again later: %s", sender, signal_name(signal), verdict->text);
    } else {
        receiver_refused(&receiver->component, signal, sender, verdict->text);
    }
}

static bool has_pipeline(const struct slot *slot, const struct job *job, struct verdict *refusal) {
    if (!slot)
        return refuse(refusal, VERDICT_UNAVAILABLE, BUSY_RETRY_NS,
                      "a reload is adding or removing this receiver");
    return slot->signals & SIGNAL_BIT(job->upload.signal) ||
           refuse(refusal, VERDICT_NO_PIPELINE, 0,
                  "no %s pipeline has the receiver \"%s\"; add one under service.pipelines",
                  signal_name(job->upload.signal), job->receiver->component.id);
}

static bool admit(struct job *job, const struct upload_head *head, struct verdict *refusal) {
    struct gateway *gateway = job->gateway;
    const struct slot *slot = slot_of(gateway, job->receiver);
    enum signal signal = job->upload.signal;
    struct error why;
    if (gateway->closed)
        return refuse(refusal, VERDICT_UNAVAILABLE, BUSY_RETRY_NS, "the gateway is shutting down");
    if (!has_pipeline(slot, job, refusal)) return false;
    struct traffic traffic = {.signal = signal, .tenant = head->tenant, .is_paced = !head->is_from_client};
    enum pressure pressure = flow_pressure(gateway->graph, slot, traffic, &why);
    if (pressure == PRESSURE_FULL || !flow_processors_admit(gateway->graph, slot, signal, &why))
        return refuse(refusal, VERDICT_UNAVAILABLE, FULL_RETRY_NS, "%s", why.text);
    if (pressure == PRESSURE_HIGH && ledger_is_noisy(&gateway->ledger, job->account))
        return refuse(refusal, VERDICT_THROTTLED, FULL_RETRY_NS,
                      "this sender sends far more than the others, and %s", why.text);
    return true;
}

/* Uploads that have stalled give way to one that is moving. */
static enum charge make_room_and_charge(struct job *job, size_t wanted) {
    for (;;) {
        enum charge outcome = ledger_charge(&job->gateway->ledger, job->account, job->charged, wanted);
        if (outcome == CHARGE_OK || outcome == CHARGE_NEVER) return outcome;
        if (!server_refuse_stalled_upload(job->gateway->server)) return outcome;
    }
}

static bool charge(struct job *job, size_t size, struct verdict *refusal) {
    size_t wanted = MIN(size, SIZE_MAX / 2) + JOB_OVERHEAD;
    if (wanted <= job->charged) return true;
    struct short_text room = size_text(ledger_body_room());
    switch (make_room_and_charge(job, wanted)) {
    case CHARGE_OK: job->charged = wanted; return true;
    case CHARGE_NEVER:
        return refuse(refusal, VERDICT_TOO_LARGE, 0,
                      "the body is larger than the %s that service.memory_budget allows one; send less at "
                      "once, or raise it",
                      size_text(ledger_largest_body()).text);
    case CHARGE_OVER_SHARE:
        return refuse(refusal, VERDICT_THROTTLED, BUSY_RETRY_NS,
                      "this sender has its share of service.memory_budget in flight (%s)",
                      size_text(job->account->bytes).text);
    default:
        return refuse(refusal, VERDICT_UNAVAILABLE, BUSY_RETRY_NS,
                      "requests in flight fill their %s of service.memory_budget", room.text);
    }
}

static void job_free(struct job *job, bool taken) {
    if (job->account) ledger_leave(&job->gateway->ledger, job->account, job->charged, taken);
    ticket_release(job->ticket);
    instance_release(job->receiver);
    job_free_buffers(job);
    free(job);
}

struct upload *upload_begin(struct component *self, struct upload_head head, struct verdict *refusal) {
    struct gateway *gateway = self->instance->gateway;
    struct job *job = malloc(sizeof *job);
    refuse(refusal, VERDICT_UNAVAILABLE, BUSY_RETRY_NS, "out of memory");
    if (job) {
        *job = (struct job){.upload.signal = head.signal,
                            .gateway = gateway,
                            .receiver = instance_retain(self->instance),
                            .account = ledger_enter(&gateway->ledger, head.sender)};
        snprintf(job->upload.sender, sizeof job->upload.sender, "%s", head.sender);
        if (head.tenant) job->upload.tenant = *head.tenant;
        if (job->account && admit(job, &head, refusal) && charge(job, head.size, refusal)) {
            size_t unread = head.is_from_client ? job->charged - JOB_OVERHEAD : 0;
            ledger_refund(&gateway->ledger, job->account, unread);
            job->charged -= unread;
            return &job->upload;
        }
        job_free(job, false);
    }
    report(self->instance, head.signal, head.sender, refusal);
    return NULL;
}

bool upload_reserve(struct upload *upload, size_t size, struct verdict *refusal) {
    struct job *job = (struct job *)upload;
    if (charge(job, size, refusal)) return true;
    report(job->receiver, upload->signal, upload->sender, refusal);
    return false;
}

void upload_cancel(struct upload *upload) {
    if (upload) job_free((struct job *)upload, false);
}

void upload_on_settled(struct upload *upload, void (*on_settled)(void *context), void *context) {
    struct job *job = (struct job *)upload;
    job->on_settled = on_settled;
    job->settled_context = context;
}

static void reply(struct job *job) {
    report(job->receiver, job->upload.signal, job->upload.sender, &job->verdict);
    job->on_verdict(job->verdict_context, &job->verdict);
    if (job->on_settled && !job->ticket) job->on_settled(job->settled_context);
    job_free(job, job->verdict.status <= VERDICT_PARTIAL);
}

static void remember_chunks(const struct job *job) {
    VECTOR_EACH(digest, &job->digests) duplicates_add(&job->gateway->duplicates, *digest);
}

static void finish_awaited(void *context) {
    struct job *job = context;
    job->gateway->awaiting--;
    if (job->is_undelivered)
        refuse(&job->verdict, VERDICT_UNAVAILABLE, BUSY_RETRY_NS, "%s", job->undelivered.text);
    else
        remember_chunks(job);
    reply(job);
}

static void on_awaited_settled(void *context) {
    struct job *job = context;
    job->finish.run = finish_awaited;
    loop_post(job->gateway->loop, &job->finish);
}

static void on_undelivered(void *context, const struct error *why) {
    struct job *job = context;
    if (!atomic_exchange(&job->is_undelivered, true)) job->undelivered = *why;
}

static bool await_delivery(struct job *job) {
    job->awaited = ticket_new(on_awaited_settled, job);
    ticket_mark_awaited(job->awaited, on_undelivered);
    return job->awaited || refuse(&job->verdict, VERDICT_UNAVAILABLE, BUSY_RETRY_NS, "out of memory");
}

static void finish(void *context) {
    struct job *job = context;
    struct gateway *gateway = job->gateway;
    if (!job->awaited) remember_chunks(job);
    if (job->follower)
        workers_submit(gateway->workers, &job->follower->account->lane, &job->follower->work);
    else if (job->upload.order_key && map_get_pointer(&gateway->last_in_order, job->upload.order_key) == job)
        map_remove(&gateway->last_in_order, job->upload.order_key);
    gateway->submitted--;
    if (!job->awaited) return reply(job);
    gateway->awaiting++;
    ticket_release(job->awaited);
}

static struct job *job_of(struct work *work) {
    return (struct job *)((char *)work - offsetof(struct job, work));
}

static void run_job(struct work *work, struct jfr_reader *reader) {
    struct job *job = job_of(work);
    const struct graph *graph = job->gateway->graph;
    const struct slot *slot = slot_of(job->gateway, job->receiver);
    struct storage *storage = job->receipt ? job->receipt->storage : NULL;
    struct error why;
    bool open = has_pipeline(slot, job, &job->verdict);
    /* The queues may have filled, or a reload may have come, while the job waited. */
    struct traffic traffic = {
        .signal = job->upload.signal, .tenant = &job->upload.tenant, .is_paced = job->on_settled};
    if (open && flow_pressure(graph, slot, traffic, &why) == PRESSURE_FULL)
        open = refuse(&job->verdict, VERDICT_UNAVAILABLE, FULL_RETRY_NS, "%s", why.text);
    if (open && !job->on_settled) job->plan = journal_plan(graph, slot, job->upload.signal);
    if (job->plan.storage && !storage)
        open =
            refuse(&job->verdict, VERDICT_UNAVAILABLE, BUSY_RETRY_NS, "a reload has just turned storage on");
    if (open && !job->on_settled && flow_is_awaited(graph, slot, job->upload.signal))
        open = await_delivery(job);
    if (open && job->partition) flow_catch_up(graph, job->partition);
    uint64_t epoch = storage ? storage_epoch(storage) : 0;
    if (open && job_take_in(job, slot, reader) && job->plan.storage)
        journal_commit(job, epoch);
    else
        loop_post(job->gateway->loop, &job->finish);
}

static void cancel_job(struct work *work) {
    struct job *job = job_of(work);
    refuse(&job->verdict, VERDICT_UNAVAILABLE, BUSY_RETRY_NS, "the gateway is shutting down");
    finish(job);
}

static void close_receipt(void *context) {
    struct receipt *receipt = context;
    if (receipt->on_settled) receipt->on_settled(receipt->context);
    storage_release(receipt->storage);
    partition_release(receipt->partition);
    instance_release(receipt->receiver);
    free(receipt);
}

static void on_ticket_settled(void *context) {
    struct receipt *receipt = context;
    if (receipt->gateway->abandoning)
        receipt->on_settled = NULL;
    else if (receipt->journal_id)
        storage_remove(receipt->storage, receipt->journal_id, receipt->journal_size);
    loop_post(receipt->gateway->loop, &receipt->task);
}

bool job_issue_ticket(struct job *job, struct storage *storage) {
    if (!storage && !job->on_settled) return true;
    struct receipt *receipt = malloc(sizeof *receipt);
    if (!receipt || !(job->ticket = ticket_new(on_ticket_settled, receipt))) return free(receipt), false;
    *receipt = (struct receipt){.gateway = job->gateway,
                                .task = {.run = close_receipt, .context = receipt},
                                .storage = storage_retain(storage),
                                .partition = partition_retain(job->partition),
                                .receiver = instance_retain(job->receiver),
                                .on_settled = job->on_settled,
                                .context = job->settled_context};
    job->receipt = receipt;
    if (job->on_settled) ticket_mark_paced(job->ticket);
    ticket_set_partition(job->ticket, job->partition);
    return true;
}

void upload_submit(struct upload *upload, void (*on_verdict)(void *context, const struct verdict *verdict),
                   void *context) {
    struct job *job = (struct job *)upload;
    struct gateway *gateway = job->gateway;
    job->on_verdict = on_verdict;
    job->verdict_context = context;
    job->work = (struct work){.run = run_job, .cancel = cancel_job};
    job->finish = (struct loop_task){.run = finish, .context = job};
    gateway->submitted++;
    const struct slot *slot = slot_of(gateway, job->receiver);
    struct job *ahead =
        upload->order_key ? map_get_pointer(&gateway->last_in_order, upload->order_key) : NULL;
    if (gateway->closed ||
        !job_issue_ticket(
            job, job->on_settled ? NULL : journal_plan(gateway->graph, slot, upload->signal).storage) ||
        (upload->order_key && !map_put_pointer(&gateway->last_in_order, upload->order_key, job))) {
        refuse(&job->verdict, VERDICT_UNAVAILABLE, BUSY_RETRY_NS,
               gateway->closed ? "the gateway is shutting down" : "out of memory");
        loop_post(gateway->loop, &job->finish);
    } else if (ahead) {
        ahead->follower = job;
    } else {
        workers_submit(gateway->workers, &job->account->lane, &job->work);
    }
}
