/* A request's way from the loop thread to a worker, and its response's way back. */
#include "base/text.h"
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/ingest/request_state.h"

#include <stdio.h>

#define REQUEST_OVERHEAD (4 * KIB) /* For the request, and the server's own request. */
#define BUSY_RETRY_NS NS_PER_S
#define FULL_RETRY_NS (2 * NS_PER_S)

static const struct slot *slot_of(const struct gateway *gateway, const struct instance *receiver) {
    return graph_find(gateway->graph, COMPONENT_RECEIVER, receiver->component.id, "");
}

static bool refuse(struct response *response, enum response_status status, int64_t retry_after_ns,
                   const char *format, ...) PRINTF_LIKE(4, 5);

static bool refuse(struct response *response, enum response_status status, int64_t retry_after_ns,
                   const char *format, ...) {
    *response = (struct response){.status = status, .retry_after_ns = retry_after_ns};
    va_list args;
    va_start(args, format);
    vsnprintf(response->text, sizeof response->text, format, args);
    va_end(args);
    return false;
}

void response_from_error(struct response *response, const struct error *why) {
    bool may_pass = why->kind == ERROR_RETRYABLE || why->kind == ERROR_SYSTEM;
    enum response_status status = why->kind == ERROR_TOO_LARGE ? RESPONSE_TOO_LARGE : RESPONSE_BAD_INPUT;
    refuse(response, may_pass ? RESPONSE_UNAVAILABLE : status, may_pass ? BUSY_RETRY_NS : 0, "%s", why->text);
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
                   const struct response *response) {
    const char *id = receiver->component.id;
    if (response->status == RESPONSE_OK) {
        log_debug(id, "took the %s from %s", signal_name(signal), sender);
    } else if (response->status == RESPONSE_PARTIAL) {
        log_warn(id, "took only part of the %s from %s: %s", signal_name(signal), sender, response->text);
    } else if (response->retry_after_ns) {
        count_refusal(&receiver->component, signal);
        log_warn(id, "asked %s to send its %s again later: %s", sender, signal_name(signal), response->text);
    } else {
        receiver_refused(&receiver->component, signal, sender, response->text);
    }
}

static bool has_pipeline(const struct slot *slot, const struct request_state *pending,
                         struct response *refusal) {
    if (!slot)
        return refuse(refusal, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS,
                      "a reload is adding or removing this receiver");
    return slot->signals & SIGNAL_BIT(pending->incoming.signal) ||
           refuse(refusal, RESPONSE_NO_PIPELINE, 0,
                  "no %s pipeline has the receiver \"%s\"; add one under service.pipelines",
                  signal_name(pending->incoming.signal), pending->receiver->component.id);
}

static bool admit(struct request_state *pending, const struct ingest_head *head, struct response *refusal) {
    struct gateway *gateway = pending->gateway;
    const struct slot *slot = slot_of(gateway, pending->receiver);
    enum signal signal = pending->incoming.signal;
    struct error why;
    if (gateway->closed)
        return refuse(refusal, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS, "the gateway is shutting down");
    if (!has_pipeline(slot, pending, refusal)) return false;
    struct traffic traffic = {.signal = signal, .tenant = head->tenant, .is_paced = !head->is_from_client};
    enum pressure pressure = dispatch_pressure(gateway->graph, slot, traffic, &why);
    if (pressure == PRESSURE_FULL || !dispatch_processors_admit(gateway->graph, slot, signal, &why))
        return refuse(refusal, RESPONSE_UNAVAILABLE, FULL_RETRY_NS, "%s", why.text);
    if (pressure == PRESSURE_HIGH && quotas_is_noisy(&gateway->quotas, pending->quota))
        return refuse(refusal, RESPONSE_THROTTLED, FULL_RETRY_NS,
                      "this sender sends far more than the others, and %s", why.text);
    return true;
}

/* Uploads that have stalled give way to one that is moving. */
static enum charge make_room_and_charge(struct request_state *pending, size_t wanted) {
    for (;;) {
        enum charge outcome =
            quotas_charge(&pending->gateway->quotas, pending->quota, pending->charged, wanted);
        if (outcome == CHARGE_OK || outcome == CHARGE_NEVER) return outcome;
        if (!server_refuse_stalled_upload(pending->gateway->server)) return outcome;
    }
}

static bool charge(struct request_state *pending, size_t size, struct response *refusal) {
    size_t wanted = MIN(size, SIZE_MAX / 2) + REQUEST_OVERHEAD;
    if (wanted <= pending->charged) return true;
    struct short_text room = size_text(quotas_body_room());
    switch (make_room_and_charge(pending, wanted)) {
    case CHARGE_OK: pending->charged = wanted; return true;
    case CHARGE_NEVER:
        return refuse(refusal, RESPONSE_TOO_LARGE, 0,
                      "the body is larger than the %s that service.memory_budget allows one; send less at "
                      "once, or raise it",
                      size_text(quotas_largest_body()).text);
    case CHARGE_OVER_SHARE:
        return refuse(refusal, RESPONSE_THROTTLED, BUSY_RETRY_NS,
                      "this sender has its share of service.memory_budget in flight (%s)",
                      size_text(pending->quota->bytes).text);
    default:
        return refuse(refusal, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS,
                      "requests in flight fill their %s of service.memory_budget", room.text);
    }
}

static void request_state_free(struct request_state *pending, bool taken) {
    if (pending->quota) quotas_leave(&pending->gateway->quotas, pending->quota, pending->charged, taken);
    ticket_release(pending->ticket);
    instance_release(pending->receiver);
    request_state_free_buffers(pending);
    free(pending);
}

struct ingest_request *ingest_begin(struct component *self, struct ingest_head head,
                                    struct response *refusal) {
    struct gateway *gateway = self->instance->gateway;
    struct request_state *pending = malloc(sizeof *pending);
    refuse(refusal, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS, "out of memory");
    if (pending) {
        *pending = (struct request_state){.incoming.signal = head.signal,
                                          .gateway = gateway,
                                          .receiver = instance_retain(self->instance),
                                          .quota = quotas_enter(&gateway->quotas, head.sender)};
        snprintf(pending->incoming.sender, sizeof pending->incoming.sender, "%s", head.sender);
        if (head.tenant) pending->incoming.tenant = *head.tenant;
        if (pending->quota && admit(pending, &head, refusal) && charge(pending, head.size, refusal)) {
            size_t unread = head.is_from_client ? pending->charged - REQUEST_OVERHEAD : 0;
            quotas_refund(&gateway->quotas, pending->quota, unread);
            pending->charged -= unread;
            return &pending->incoming;
        }
        request_state_free(pending, false);
    }
    report(self->instance, head.signal, head.sender, refusal);
    return NULL;
}

bool ingest_reserve(struct ingest_request *incoming, size_t size, struct response *refusal) {
    struct request_state *pending = (struct request_state *)incoming;
    if (charge(pending, size, refusal)) return true;
    report(pending->receiver, incoming->signal, incoming->sender, refusal);
    return false;
}

void ingest_cancel(struct ingest_request *incoming) {
    if (incoming) request_state_free((struct request_state *)incoming, false);
}

void ingest_on_settled(struct ingest_request *incoming, void (*on_settled)(void *context), void *context) {
    struct request_state *pending = (struct request_state *)incoming;
    pending->on_settled = on_settled;
    pending->settled_context = context;
}

static void reply(struct request_state *pending) {
    report(pending->receiver, pending->incoming.signal, pending->incoming.sender, &pending->response);
    pending->on_response(pending->response_context, &pending->response);
    if (pending->on_settled && !pending->ticket) pending->on_settled(pending->settled_context);
    request_state_free(pending, pending->response.status <= RESPONSE_PARTIAL);
}

static void remember_chunks(const struct request_state *pending) {
    VECTOR_EACH(digest, &pending->digests) duplicates_add(&pending->gateway->duplicates, *digest);
}

static void finish_awaited(void *context) {
    struct request_state *pending = context;
    pending->gateway->awaiting--;
    if (pending->is_undelivered)
        refuse(&pending->response, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS, "%s", pending->undelivered.text);
    else
        remember_chunks(pending);
    reply(pending);
}

static void on_awaited_settled(void *context) {
    struct request_state *pending = context;
    pending->finish.run = finish_awaited;
    loop_post(pending->gateway->loop, &pending->finish);
}

static void on_undelivered(void *context, const struct error *why) {
    struct request_state *pending = context;
    if (!atomic_exchange(&pending->is_undelivered, true)) pending->undelivered = *why;
}

static bool await_delivery(struct request_state *pending) {
    pending->awaited = ticket_new(on_awaited_settled, pending);
    ticket_mark_awaited(pending->awaited, on_undelivered);
    return pending->awaited ||
           refuse(&pending->response, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS, "out of memory");
}

static void finish(void *context) {
    struct request_state *pending = context;
    struct gateway *gateway = pending->gateway;
    if (!pending->awaited) remember_chunks(pending);
    if (pending->follower)
        workers_submit(gateway->workers, &pending->follower->quota->client_queue, &pending->follower->work);
    else if (pending->incoming.order_key &&
             map_get_pointer(&gateway->last_in_order, pending->incoming.order_key) == pending)
        map_remove(&gateway->last_in_order, pending->incoming.order_key);
    gateway->submitted--;
    if (!pending->awaited) return reply(pending);
    gateway->awaiting++;
    ticket_release(pending->awaited);
}

static struct request_state *request_state_of(struct work *work) {
    return (struct request_state *)((char *)work - offsetof(struct request_state, work));
}

static void run_request(struct work *work, struct jfr_reader *reader) {
    struct request_state *pending = request_state_of(work);
    const struct graph *graph = pending->gateway->graph;
    const struct slot *slot = slot_of(pending->gateway, pending->receiver);
    struct storage *storage = pending->completion ? pending->completion->storage : NULL;
    struct error why;
    bool open = has_pipeline(slot, pending, &pending->response);
    /* The queues may have filled, or a reload may have come, while the request waited. */
    struct traffic traffic = {.signal = pending->incoming.signal,
                              .tenant = &pending->incoming.tenant,
                              .is_paced = pending->on_settled};
    if (open && dispatch_pressure(graph, slot, traffic, &why) == PRESSURE_FULL)
        open = refuse(&pending->response, RESPONSE_UNAVAILABLE, FULL_RETRY_NS, "%s", why.text);
    if (open && !pending->on_settled) pending->plan = journal_plan(graph, slot, pending->incoming.signal);
    if (pending->plan.storage && !storage)
        open = refuse(&pending->response, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS,
                      "a reload has just turned storage on");
    if (open && !pending->on_settled && dispatch_is_awaited(graph, slot, pending->incoming.signal))
        open = await_delivery(pending);
    if (open && pending->partition) dispatch_catch_up(graph, pending->partition);
    uint64_t epoch = storage ? storage_epoch(storage) : 0;
    if (open && request_state_parse(pending, slot, reader) && pending->plan.storage)
        journal_commit(pending, epoch);
    else
        loop_post(pending->gateway->loop, &pending->finish);
}

static void cancel_request(struct work *work) {
    struct request_state *pending = request_state_of(work);
    refuse(&pending->response, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS, "the gateway is shutting down");
    finish(pending);
}

static void close_completion(void *context) {
    struct completion *completion = context;
    if (completion->on_settled) completion->on_settled(completion->context);
    storage_release(completion->storage);
    partition_release(completion->partition);
    instance_release(completion->receiver);
    free(completion);
}

static void on_ticket_settled(void *context) {
    struct completion *completion = context;
    if (completion->gateway->abandoning)
        completion->on_settled = NULL;
    else if (completion->journal_id)
        storage_remove(completion->storage, completion->journal_id, completion->journal_size);
    loop_post(completion->gateway->loop, &completion->task);
}

bool request_state_issue_ticket(struct request_state *pending, struct storage *storage) {
    if (!storage && !pending->on_settled) return true;
    struct completion *completion = malloc(sizeof *completion);
    if (!completion || !(pending->ticket = ticket_new(on_ticket_settled, completion))) {
        free(completion);
        return false;
    }
    *completion = (struct completion){.gateway = pending->gateway,
                                      .task = {.run = close_completion, .context = completion},
                                      .storage = storage_retain(storage),
                                      .partition = partition_retain(pending->partition),
                                      .receiver = instance_retain(pending->receiver),
                                      .on_settled = pending->on_settled,
                                      .context = pending->settled_context};
    pending->completion = completion;
    if (pending->on_settled) ticket_mark_paced(pending->ticket);
    ticket_set_partition(pending->ticket, pending->partition);
    return true;
}

void ingest_submit(struct ingest_request *incoming,
                   void (*on_response)(void *context, const struct response *response), void *context) {
    struct request_state *pending = (struct request_state *)incoming;
    struct gateway *gateway = pending->gateway;
    pending->on_response = on_response;
    pending->response_context = context;
    pending->work = (struct work){.run = run_request, .cancel = cancel_request};
    pending->finish = (struct loop_task){.run = finish, .context = pending};
    gateway->submitted++;
    const struct slot *slot = slot_of(gateway, pending->receiver);
    struct request_state *ahead =
        incoming->order_key ? map_get_pointer(&gateway->last_in_order, incoming->order_key) : NULL;
    if (gateway->closed ||
        !request_state_issue_ticket(
            pending,
            pending->on_settled ? NULL : journal_plan(gateway->graph, slot, incoming->signal).storage) ||
        (incoming->order_key && !map_put_pointer(&gateway->last_in_order, incoming->order_key, pending))) {
        refuse(&pending->response, RESPONSE_UNAVAILABLE, BUSY_RETRY_NS,
               gateway->closed ? "the gateway is shutting down" : "out of memory");
        loop_post(gateway->loop, &pending->finish);
    } else if (ahead) {
        ahead->follower = pending;
    } else {
        workers_submit(gateway->workers, &pending->quota->client_queue, &pending->work);
    }
}
