/* Starting a graph, and swapping it for another. A start is a reload from nothing. */
#include "pipeline/runtime/gateway.h"
#include "base/machine.h"
#include "base/text.h"
#include "net/background.h"
#include "pipeline/api/memory.h"
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/runtime/runtime.h"
#include "pipeline/runtime/state.h"

#include <malloc.h>

#define UPKEEP_NS NS_PER_S
#define QUIET_BEFORE_TRIM_NS (30 * NS_PER_S)

static struct instance *namesake(const struct graph *graph, const struct instance *instance) {
    const struct slot *slot =
        graph_find(graph, instance_kind(instance), instance->component.id, instance->pipeline);
    return slot ? slot->instance : NULL;
}

/* Extensions come first, so by now each is either new or the running one. */
static void relink_extensions(const struct graph *graph, struct instance *instance) {
    VECTOR_EACH(extension, &instance->extensions) {
        struct instance *chosen = instance_retain(namesake(graph, *extension));
        instance_release(*extension);
        *extension = chosen;
    }
}

/* The queue that an exporter's ID has, also if a reload has removed the ID and the queue is still emptying.
 */
static struct queue *existing_queue(const struct gateway *gateway, const struct instance *exporter) {
    const struct instance *old = namesake(gateway->graph, exporter);
    VECTOR_EACH(queue, &gateway->retiring)
        if (strcmp(queue_exporter_id(*queue), exporter->component.id) == 0) return *queue;
    return old ? old->queue : NULL;
}

static void call_back_from_retiring(struct gateway *gateway, const struct queue *queue) {
    for (size_t i = gateway->retiring.count; i--;)
        if (gateway->retiring.items[i] == queue)
            gateway->retiring.items[i] = gateway->retiring.items[--gateway->retiring.count];
}

struct start {
    struct instance *instance;
    struct error *err;
};

static void start_instance(void *context) {
    const struct start *start = context;
    instance_start(start->instance, start->err);
}

static struct storage *storage_of(const struct gateway *gateway, const struct instance *exporter) {
    const struct queue_settings *queue = &exporter->delivery->queue;
    if (queue_place(queue) == QUEUE_IN_STATE_FOLDER) return gateway->state.storage;
    if (queue_place(queue) == QUEUE_IN_MEMORY) return NULL;
    return component_extension(&exporter->component, queue->storage)->state;
}

static bool start_exporter(struct gateway *gateway, struct instance *exporter, struct error *err) {
    /* It may have a large file to check. In a reload, it would meet the running components' threads. */
    if (gateway->graph)
        instance_start(exporter, err);
    else
        background_run(gateway->loop, start_instance, &(struct start){exporter, err});
    if (!exporter->running) return false;
    exporter->queue = existing_queue(gateway, exporter);
    if (!exporter->queue) exporter->queue = queue_new(exporter->component.id);
    return exporter->queue ? queue_prepare(exporter->queue, exporter, err) : error_no_memory(err);
}

static bool keep_or_start(struct gateway *gateway, const struct graph *graph, struct slot *slot,
                          struct error *err) {
    struct instance *fresh = slot->instance, *old = namesake(gateway->graph, fresh);
    relink_extensions(graph, fresh);
    /* What a processor holds must have a pipeline to go on in. */
    if (old && instance_same_settings(old, fresh) &&
        (!old->shards || old->component.signals == slot->signals)) {
        slot->instance = instance_retain(old);
        instance_release(fresh);
        return true;
    }
    fresh->gateway = gateway;
    fresh->component.loop = gateway->loop;
    fresh->component.server = gateway->server;
    fresh->component.signals = slot->signals;
    if (instance_kind(fresh) == COMPONENT_EXPORTER) return start_exporter(gateway, fresh, err);
    return instance_start(fresh, err);
}

static void abandon(struct gateway *gateway, struct graph *graph) {
    VECTOR_EACH(slot, &graph->slots) {
        struct queue *queue = (*slot)->instance->queue;
        struct error ignored;
        if (queue && existing_queue(gateway, (*slot)->instance))
            queue_prepare(queue, NULL, &ignored);
        else
            queue_free(queue);
    }
    graph_free(graph);
}

/* While no worker runs. */
static void retire_replaced(struct gateway *gateway, struct graph *old_graph) {
    const struct service_settings *service = &gateway->graph->service;
    for (size_t i = old_graph->slots.count; i--;) {
        struct instance *old = old_graph->slots.items[i]->instance, *heir = namesake(gateway->graph, old);
        if (heir == old) continue;
        if (heir && !old->queue) instance_inherit_counters(heir, old);
        if (!heir && old->queue) {
            queue_finish(old->queue, clock_monotonic_ns() + service->drain_timeout_ns,
                         service->drain_retry_ns);
            gateway->retiring.items[gateway->retiring.count++] = old->queue;
        }
        /* An exporter, and the extension that it uses, stop when the last of its sends has ended. */
        if (instance_kind(old) == COMPONENT_RECEIVER ||
            (instance_kind(old) == COMPONENT_EXTENSION && old->references == 1))
            instance_stop(old);
    }
    graph_free(old_graph);
}

static void stop_workers(void *context) {
    workers_stop(context);
}

void gateway_stop_workers(struct gateway *gateway) {
    background_run(gateway->loop, stop_workers, gateway->workers);
}

struct flush_work {
    const struct graph *graph, *successor;
};

static void flush_graph(void *context) {
    const struct flush_work *flush = context;
    dispatch_flush(flush->graph, flush->successor);
}

void gateway_flush(struct gateway *gateway, const struct graph *successor) {
    background_run(gateway->loop, flush_graph, &(struct flush_work){gateway->graph, successor});
}

/* A journal's orphans are known only once every queue has its records. */
static void load_storages(struct gateway *gateway) {
    VECTOR_EACH(slot, &gateway->graph->slots)
        if ((*slot)->instance->storage) queue_load((*slot)->instance->queue, (*slot)->instance->storage);
    state_load(gateway);
    VECTOR_EACH(slot, &gateway->graph->slots)
        if ((*slot)->instance->storage) journal_replay(gateway, (*slot)->instance->storage);
}

static bool swap_in(struct gateway *gateway, struct graph *graph, struct error *err) {
    struct graph *old_graph = gateway->graph;
    if (old_graph) {
        gateway_stop_workers(gateway);
        gateway_flush(gateway, graph);
    }
    gateway->graph = graph;
    service_configure_log(&graph->service);
    service_apply_limits(&graph->service);
    VECTOR_EACH(slot, &graph->slots) {
        struct instance *instance = (*slot)->instance;
        instance->component.signals = (*slot)->signals;
        call_back_from_retiring(gateway, instance->queue);
        if (!instance->queue) continue;
        instance->storage = storage_of(gateway, instance);
        queue_assign(instance->queue, instance, &graph->service.dead_letters);
    }
    if (old_graph) retire_replaced(gateway, old_graph);
    server_end_reload(gateway->server);
    load_storages(gateway);
    return workers_start(gateway->workers, graph, service_workers(&graph->service), err);
}

static bool prepare(struct gateway *gateway, struct graph *graph, struct error *err) {
    bool ok = !gateway->graph || VECTOR_RESERVE(&gateway->retiring, gateway->graph->slots.count) ||
              error_no_memory(err);
    bool has_state = false;
    VECTOR_EACH(slot, &graph->slots) {
        /* After the health check has started, and before any receiver has. */
        if (ok && !has_state && instance_kind((*slot)->instance) != COMPONENT_EXTENSION) {
            state_open(gateway, graph);
            has_state = true;
        }
        ok = ok && keep_or_start(gateway, graph, *slot, err);
    }
    ok = ok && telemetry_bind(gateway, graph, err);
    if (!ok) abandon(gateway, graph);
    return ok;
}

/* `err` is set if it gives false, and also if no worker could start. */
static bool change_graph(struct gateway *gateway, struct graph *graph, bool *has_workers, struct error *err) {
    gateway->is_reloading = true;
    server_begin_reload(gateway->server);
    bool ok = prepare(gateway, graph, err);
    if (ok)
        *has_workers = swap_in(gateway, graph, err);
    else
        server_end_reload(gateway->server);
    gateway->is_reloading = false;
    return ok;
}

bool gateway_reload(struct gateway *gateway, struct graph *graph, struct error *err) {
    bool has_workers = false, ok = graph && change_graph(gateway, graph, &has_workers, err);
    if (ok && !has_workers) log_error(NULL, "no worker runs, so requests wait: %s", err->text);
    *(ok ? &gateway->reloads : &gateway->failed_reloads) += 1;
    return ok;
}

static void poll_queues(struct gateway *gateway) {
    for (size_t i = gateway->retiring.count; i--;) {
        /* A reload may be about to call it back. */
        if (gateway->is_reloading || !queue_poll(gateway->retiring.items[i])) continue;
        queue_free(gateway->retiring.items[i]);
        gateway->retiring.items[i] = gateway->retiring.items[--gateway->retiring.count];
    }
    VECTOR_EACH(slot, &gateway->graph->slots)
        if ((*slot)->instance->queue) queue_poll((*slot)->instance->queue);
}

/* Freed memory stays in the heap for the next batch, unless it is needed elsewhere or the work has ended. */
static void give_memory_back(struct gateway *gateway, int64_t now_ns) {
    if (gateway->quotas.by_client.count) gateway->busy_ns = now_ns;
    bool quiet = now_ns - gateway->busy_ns > QUIET_BEFORE_TRIM_NS;
    if (quiet ? !gateway->trimmed : machine_memory_resident() > memory_budget() / 10 * 9) malloc_trim(0);
    gateway->trimmed = quiet;
}

static void tick(void *context) {
    struct gateway *gateway = context;
    const struct graph *graph = gateway->graph;
    bool any_shards = false;
    VECTOR_EACH(slot, &graph->slots) any_shards |= (*slot)->instance->shards != NULL;
    if (any_shards) workers_tick(gateway->workers);
    poll_queues(gateway);
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < gateway->upkeep_ns) return;
    gateway->upkeep_ns = now_ns + UPKEEP_NS;
    give_memory_back(gateway, now_ns);
    quotas_age(&gateway->quotas);
    jfr_histories_expire(&gateway->histories, now_ns - graph->service.jvm_expiry_ns);
    duplicates_expire(&gateway->duplicates, now_ns, graph->service.duplicate_window_ns);
    if (gateway->closed || gateway->is_reloading) return;
    struct error err;
    workers_start(gateway->workers, graph, 1, &err); /* In case a reload could start none. */
    journal_poll_replays(gateway);
    gateway->state_is_due = gateway->state.seeks_former;
    if (gateway->state_is_due) loop_stop(gateway->loop);
}

void gateway_run(struct gateway *gateway) {
    loop_run(gateway->loop);
    if (gateway->state_is_due && gateway->state.seeks_former) state_poll(gateway);
    gateway->state_is_due = false;
}

static void wake(void *context) {
    loop_stop(context);
}

struct gateway *gateway_start(struct loop *loop, struct graph *graph, struct error *err) {
    struct gateway *gateway = malloc(sizeof *gateway);
    if (!gateway) {
        graph_free(graph);
        error_no_memory(err);
        return NULL;
    }
    int64_t now_ns = clock_monotonic_ns();
    *gateway = (struct gateway){.loop = loop,
                                .server = server_new(loop),
                                .workers = workers_new(),
                                .ticker = timer_new(loop, tick, gateway),
                                .waker = timer_new(loop, wake, loop),
                                .started_ns = now_ns,
                                .busy_ns = now_ns,
                                .histories = JFR_HISTORIES_EMPTY,
                                .duplicates = DUPLICATES_EMPTY};
    jvm_table_init(&gateway->jvm_table);
    service_apply_limits(&graph->service);
    bool has_workers = false;
    if (!gateway->server || !gateway->workers || !gateway->ticker || !gateway->waker) {
        graph_free(graph);
        error_no_memory(err);
    } else if (change_graph(gateway, graph, &has_workers, err) && has_workers) {
        timer_every(gateway->ticker, DISPATCH_TICK_NS);
        gateway->ready = true;
        log_info(NULL, "profgate " PROFGATE_VERSION " is ready, with %zu workers and a memory budget of %s",
                 service_workers(&graph->service), size_text(memory_budget()).text);
        return gateway;
    }
    gateway->hurried = true;
    gateway_shut_down(gateway);
    return NULL;
}

bool gateway_is_ready(const struct component *self) {
    return self->instance && self->instance->gateway->ready;
}

const struct graph *gateway_graph(const struct component *self) {
    return self->instance->gateway->graph;
}

const char *gateway_state_failure(const struct component *self) {
    const struct state *state = &self->instance->gateway->state;
    return state->has_failed ? state->failure.text : NULL;
}

int64_t gateway_uptime_ns(const struct component *self) {
    return clock_monotonic_ns() - self->instance->gateway->started_ns;
}

void jvm_table_watch(const struct component *self) {
    self->instance->gateway->jvm_table.watched = true;
}

struct jvm_table *jvm_table_of(const struct component *self) {
    struct gateway *gateway = self->instance ? self->instance->gateway : NULL;
    return gateway && gateway->jvm_table.watched ? &gateway->jvm_table : NULL;
}
