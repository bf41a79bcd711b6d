#include "base/clock.h"
#include "pipeline/runtime/gateway.h"
#include "pipeline/runtime/runtime.h"
#include "pipeline/runtime/state.h"

#define POLL_NS (2 * NS_PER_MS)

static void turn_loop(struct gateway *gateway) {
    timer_once(gateway->waker, POLL_NS);
    loop_run(gateway->loop);
}

static bool has_time(const struct gateway *gateway, int64_t deadline_ns) {
    return !gateway->hurried && clock_monotonic_ns() < deadline_ns;
}

static void on_drained(void *context) {
    ((struct gateway *)context)->drained = true;
}

static void finish_requests(struct gateway *gateway, int64_t deadline_ns) {
    server_drain(gateway->server, on_drained, gateway);
    while (!gateway->drained && has_time(gateway, deadline_ns)) turn_loop(gateway);
    gateway->closed = true;
    while ((gateway->submitted || gateway->awaiting) && has_time(gateway, deadline_ns)) turn_loop(gateway);
    gateway_stop_workers(gateway);
    for (workers_cancel(gateway->workers); gateway->submitted; workers_cancel(gateway->workers))
        turn_loop(gateway);
    journal_poll_replays(gateway);
    VECTOR_EACH(slot, &gateway->graph->slots)
        if (instance_kind((*slot)->instance) == COMPONENT_RECEIVER) instance_stop((*slot)->instance);
}

static bool finish_queue(struct gateway *gateway, struct queue *queue, int64_t deadline_ns, bool announce) {
    if (announce) queue_finish(queue, deadline_ns, gateway->graph->service.drain_retry_ns);
    return queue_poll(queue);
}

static void finish_queues(struct gateway *gateway, int64_t deadline_ns) {
    for (bool finished = false, announce = true; !finished; announce = gateway->hurried) {
        if (gateway->hurried) deadline_ns = 0;
        finished = true;
        VECTOR_EACH(queue, &gateway->retiring)
            finished &= finish_queue(gateway, *queue, deadline_ns, announce);
        VECTOR_EACH(slot, &gateway->graph->slots)
            if ((*slot)->instance->queue)
                finished &= finish_queue(gateway, (*slot)->instance->queue, deadline_ns, announce);
        turn_loop(gateway);
    }
    gateway->abandoning = true;
    VECTOR_EACH(queue, &gateway->retiring) queue_free(*queue);
    VECTOR_EACH(slot, &gateway->graph->slots) queue_free((*slot)->instance->queue);
}

static void drain(struct gateway *gateway) {
    const struct service_settings *service = &gateway->graph->service;
    gateway->ready = false;
    int64_t start_ns = clock_monotonic_ns() + service->drain_delay_ns;
    while (has_time(gateway, start_ns)) turn_loop(gateway);
    /* A slow client must not use up the time of the data that is already acknowledged. */
    finish_requests(gateway, start_ns + service->drain_timeout_ns / 2);
    timer_cancel(gateway->ticker);
    gateway_flush(gateway, NULL);
    finish_queues(gateway, start_ns + service->drain_timeout_ns);
    telemetry_unbind(gateway);
    VECTOR_EACH(slot, &gateway->graph->slots) instance_stop((*slot)->instance);
}

void gateway_hurry(struct gateway *gateway) {
    gateway->hurried = true;
}

void gateway_shut_down(struct gateway *gateway) {
    if (gateway->graph) drain(gateway);
    server_free(gateway->server);
    if (gateway->graph) turn_loop(gateway); /* For the completions and responses that are still posted. */
    graph_free(gateway->graph);
    state_close(&gateway->state);
    VECTOR_FREE(&gateway->replays);
    workers_free(gateway->workers);
    timer_free(gateway->ticker);
    timer_free(gateway->waker);
    VECTOR_FREE(&gateway->retiring);
    quotas_free(&gateway->quotas);
    map_free(&gateway->last_in_order);
    jvm_table_free(&gateway->jvm_table);
    jfr_histories_free(&gateway->histories);
    duplicates_free(&gateway->duplicates);
    free(gateway);
}
