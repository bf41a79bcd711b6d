/* The gateway's own metrics, under the Collector's names where it has them. */
#include "base/clock.h"
#include "base/machine.h"
#include "pipeline/api/memory.h"
#include "pipeline/api/metrics_page.h"
#include "pipeline/graph/shards.h"
#include "pipeline/runtime/gateway.h"
#include "pipeline/runtime/runtime.h"
#include "pipeline/runtime/state.h"
#include "pipeline/storage/storage.h"

#include <stdio.h>

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define COUNTER(name, help) (&(struct metric){name, help, false})
#define GAUGE(name, help) (&(struct metric){name, help, true})

static enum signal signal_of(enum item_kind kind) {
    return kind == ITEM_CHUNKS ? SIGNAL_PROFILES : (enum signal)kind;
}

static void add_by_kind(struct metrics_page *page, const struct instance *instance, const char *stem,
                        const char *help, enum item_kind kind, uint64_t value) {
    const char *role = component_kind_name(instance_kind(instance));
    char name[96];
    snprintf(name, sizeof name, "otelcol_%s_%s_%s", role, stem, item_kind_name(kind));
    metrics_page_add(page, COUNTER(name, help), LABELS(role, instance->component.id), (double)value);
}

static void add_balance(struct metrics_page *page, const struct instance *instance, enum item_kind kind,
                        const uint64_t *flows, uint64_t held) {
    static const char *const flow_names[FLOW_COUNT] = {"in", "created", "out", "merged", "dropped"};
    const char *labels[] = {"kind",      component_kind_name(instance_kind(instance)),
                            "component", instance->component.id,
                            "pipeline",  instance->pipeline,
                            "item",      item_kind_name(kind),
                            "flow",      NULL,
                            NULL};
    metrics_page_add(page, GAUGE("profgate_component_held_items", "Items that a component holds."), labels,
                     (double)held);
    for (size_t flow = 0; flow < FLOW_COUNT; flow++) {
        labels[9] = flow_names[flow];
        metrics_page_add(page,
                         COUNTER("profgate_component_items",
                                 "Items by flow: in + created = out + merged + dropped + held."),
                         labels, (double)flows[flow]);
    }
}

static void add_processor(struct metrics_page *page, const struct instance *instance, enum item_kind kind,
                          const uint64_t *flows) {
    if (kind == ITEM_CHUNKS) return;
    const char *const *labels = LABELS("processor", instance->component.id, "otel_signal",
                                       signal_name(signal_of(kind)), "pipeline", instance->pipeline);
    metrics_page_add(page, COUNTER("otelcol_processor_incoming_items", "Items passed to the processor."),
                     labels, (double)flows[FLOW_IN]);
    metrics_page_add(page, COUNTER("otelcol_processor_outgoing_items", "Items emitted by the processor."),
                     labels, (double)flows[FLOW_OUT]);
}

static void add_items(struct metrics_page *page, const struct instance *instance,
                      const struct queue_figures *queue, bool basic) {
    struct holdings holdings = instance->shards ? shards_holdings(instance->shards) : (struct holdings){0};
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++) {
        uint64_t flows[FLOW_COUNT], held = holdings.items[kind] + queue->held[kind];
        for (size_t flow = 0; flow < FLOW_COUNT; flow++) flows[flow] = instance->component.flows[kind][flow];
        bool expected = kind != ITEM_CHUNKS && instance->component.signals & SIGNAL_BIT(kind);
        if (!expected && !flows[FLOW_IN] && !flows[FLOW_CREATED]) continue;
        if (!basic) add_balance(page, instance, kind, flows, held);
        metrics_page_add(
            page,
            COUNTER("profgate_dropped_items", "Items that a component dropped, or was told to filter out."),
            LABELS("kind", component_kind_name(instance_kind(instance)), "component", instance->component.id,
                   "pipeline", instance->pipeline, "item", item_kind_name(kind)),
            (double)flows[FLOW_DROPPED]);
        if (instance_kind(instance) == COMPONENT_PROCESSOR) add_processor(page, instance, kind, flows);
        if (instance_kind(instance) == COMPONENT_RECEIVER) {
            add_by_kind(page, instance, "accepted", "Items pushed into the pipelines.", kind,
                        flows[FLOW_OUT]);
            add_by_kind(page, instance, "refused", "Items in a request that could not be read.", kind,
                        flows[FLOW_DROPPED]);
        }
        if (!instance->queue) continue;
        add_by_kind(page, instance, "sent", "Items that the backend took.", kind, flows[FLOW_OUT]);
        add_by_kind(page, instance, "send_failed",
                    "Items that the backend refused, or that ran out of retries.", kind,
                    queue->send_failed[kind]);
        add_by_kind(page, instance, "enqueue_failed", "Items dropped from a full queue.", kind,
                    queue->enqueue_failed[kind]);
    }
}

static void add_queue(struct metrics_page *page, const char *id, const struct queue_figures *queue) {
    const char *const *labels = LABELS("exporter", id);
    metrics_page_add(page,
                     GAUGE("otelcol_exporter_queue_size", "What the queue holds, in the unit of its sizer."),
                     labels, (double)queue->size);
    metrics_page_add(page, GAUGE("otelcol_exporter_queue_capacity", "Its queue_size."), labels,
                     (double)queue->capacity);
    metrics_page_add(page, GAUGE("profgate_exporter_queue_memory_bytes", "Memory that the queue holds."),
                     labels, (double)queue->memory);
    metrics_page_add(
        page, GAUGE("profgate_exporter_durable", "1 if the queue has a file, and so outlasts a crash."),
        labels, queue->is_durable);
    metrics_page_add(page, GAUGE("profgate_exporter_failing", "1 if the last attempt to send failed."),
                     labels, queue->failing);
    metrics_page_add(page, COUNTER("profgate_exporter_retries", "Attempts that failed and are made again."),
                     labels, (double)queue->retries);
    metrics_page_add(page, COUNTER("profgate_exporter_dead_letters", "Requests written to the dead letters."),
                     labels, (double)queue->dead_letters);
}

static void add_component(struct metrics_page *page, struct instance *instance, bool basic) {
    struct component *component = &instance->component;
    struct queue_figures queue = instance->queue ? queue_figures(instance->queue) : (struct queue_figures){0};
    add_items(page, instance, &queue, basic);
    if (instance->queue) add_queue(page, component->id, &queue);
    for (enum signal signal = 0; signal < SIGNAL_COUNT && instance_kind(instance) == COMPONENT_RECEIVER;
         signal++)
        if (component->signals & SIGNAL_BIT(signal) || instance->refused_requests[signal])
            metrics_page_add(
                page,
                COUNTER("profgate_receiver_refused_requests",
                        "Requests turned away whole, mostly before their items could be counted."),
                LABELS("receiver", component->id, "otel_signal", signal_name(signal)),
                (double)instance->refused_requests[signal]);
    page->component = component->id;
    page->pipeline = instance->pipeline;
    if (!basic && component->type->collect) component->type->collect(component, page);
}

static void add_process(struct metrics_page *page, struct gateway *gateway) {
    static const char *const share_names[MEMORY_SHARE_COUNT] = {"requests", "held", "queues"};
    metrics_page_add(page, GAUGE("profgate_build_info", "Always 1."), LABELS("version", PROFGATE_VERSION), 1);
    metrics_page_add(page, COUNTER("otelcol_process_uptime", "Seconds since the start."), NULL,
                     (double)(clock_monotonic_ns() - gateway->started_ns) / NS_PER_S);
    metrics_page_add(page, COUNTER("otelcol_process_cpu_seconds", "CPU time, user and system."), NULL,
                     (double)clock_process_cpu_ns() / NS_PER_S);
    metrics_page_add(page, GAUGE("otelcol_process_memory_rss", "Resident memory, in bytes."), NULL,
                     (double)machine_memory_resident());
    metrics_page_add(page, GAUGE("profgate_memory_budget_bytes", "The whole budget."), NULL,
                     (double)memory_budget());
    for (enum memory_share share = 0; share < MEMORY_SHARE_COUNT; share++) {
        const char *const *labels = LABELS("share", share_names[share]);
        metrics_page_add(page,
                         GAUGE("profgate_memory_used_bytes", "What is charged to a share of the budget."),
                         labels, (double)memory_used(share));
        metrics_page_add(page, GAUGE("profgate_memory_limit_bytes", "The size of a share of the budget."),
                         labels, (double)memory_limit(share));
    }
    metrics_page_add(page, GAUGE("profgate_connections", "Open connections from clients."), NULL,
                     (double)server_connection_count(gateway->server));
    metrics_page_add(page,
                     GAUGE("profgate_jvms", "JVMs whose chunks were decoded within service.jvm_expiry."),
                     NULL, (double)jfr_histories_count(&gateway->histories));
    metrics_page_add(page, COUNTER("profgate_duplicate_chunks", "JFR chunks that had already arrived."), NULL,
                     (double)gateway->duplicate_chunks);
    const struct metric *reloads = COUNTER("profgate_reloads", "Reloads of the configuration.");
    metrics_page_add(page, reloads, LABELS("result", "ok"), (double)gateway->reloads);
    metrics_page_add(page, reloads, LABELS("result", "failed"), (double)gateway->failed_reloads);
}

static void serve_page(void *context, struct request *request) {
    struct gateway *gateway = context;
    struct metrics_page page = {0};
    struct buffer text = {0};
    add_process(&page, gateway);
    VECTOR_EACH(slot, &gateway->graph->slots)
        add_component(&page, (*slot)->instance,
                      gateway->graph->service.telemetry.metrics.level == METRICS_BASIC);
    page.component = STATE_NAME;
    page.pipeline = "";
    if (gateway->state.storage && gateway->graph->service.telemetry.metrics.level != METRICS_BASIC)
        storage_collect(gateway->state.storage, &page);
    metrics_page_finish(&page, &text);
    if (text.failed)
        request_reply_text(request, 503, "out of memory");
    else
        request_reply(request, &(struct reply){.status = 200,
                                               .content_type = "text/plain; version=0.0.4; charset=utf-8",
                                               .body = buffer_slice(&text)});
    buffer_free(&text);
}

void telemetry_unbind(struct gateway *gateway) {
    server_unbind(gateway->metrics_binding);
    free(gateway->metrics_address);
    gateway->metrics_binding = NULL;
    gateway->metrics_address = NULL;
}

bool telemetry_bind(struct gateway *gateway, const struct graph *graph, struct error *err) {
    static const struct route routes[] = {{.method = "GET", .path = "/metrics", .handle = serve_page}, {0}};
    const struct metrics_settings *settings = &graph->service.telemetry.metrics;
    const char *wanted = settings->address ? settings->address : METRICS_DEFAULT_ADDRESS;
    if (settings->level == METRICS_NONE) {
        telemetry_unbind(gateway);
        return true;
    }
    if (gateway->metrics_binding && strcmp(wanted, gateway->metrics_address) == 0) return true;
    char *address = strdup(wanted);
    if (!address) return error_no_memory(err);
    struct binding_options options = {
        .name = "service.telemetry.metrics", .endpoint = address, .routes = routes, .context = gateway};
    struct binding *binding = server_bind(gateway->server, &options, err);
    if (!binding && settings->address) {
        free(address);
        return error_wrap(err, "service.telemetry.metrics");
    }
    /* A Collector on the same host has the same default. */
    if (!binding)
        log_warn(NULL, "the metrics page is off: %s. Set service.telemetry.metrics.address", err->text);
    telemetry_unbind(gateway);
    gateway->metrics_binding = binding;
    gateway->metrics_address = address;
    return true;
}
