#include "extensions/viewer/status.h"

#include "extensions/viewer/answer.h"
#include "pipeline/api/jvm_table.h"
#include "pipeline/delivery/queue.h"
#include "pipeline/graph/jvm_flags.h"
#include "pipeline/runtime/gateway.h"
#include "settings/describe.h"
#include "store/store.h"

#define MOST_JVMS 500 /* It is written on the loop thread. */

static void write_flags(struct buffer *out, const char *key, const struct graph *graph, bool with_traces) {
    struct buffer flags = {0};
    jvm_flags_append(&flags, graph, with_traces, " ");
    json_text(out, key, buffer_slice(&flags));
    buffer_free(&flags);
}

static void write_store(struct buffer *out, const char *path) {
    if (!path) return json_null(out, "store");
    json_open(out, "store", '{');
    json_text(out, "path", slice_of(path));
    json_number(out, "bytes", store_file_size(path, "") + store_file_size(path, "-wal"));
    json_close(out, '}');
}

static void write_text_or_null(struct buffer *out, const char *key, const char *text) {
    if (!text) return json_null(out, key);
    json_text(out, key, slice_of(text));
}

static void write_endpoint(void *out, const char *path, const char *endpoint) {
    (void)path;
    json_text(out, NULL, slice_of(endpoint));
}

static void write_receiver(struct buffer *out, const struct instance *receiver) {
    json_open(out, "endpoints", '[');
    settings_visit_texts(&receiver->group, receiver->values, "endpoint", write_endpoint, out);
    json_close(out, ']');
}

static void write_exporter(struct buffer *out, const struct instance *exporter) {
    struct queue_figures queue = queue_figures(exporter->queue);
    unsigned percent = queue_percent_full(exporter->queue, NULL);
    uint64_t sent = 0, dropped = 0, queued = 0;
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++) {
        sent += exporter->component.flows[kind][FLOW_OUT];
        dropped += exporter->component.flows[kind][FLOW_DROPPED];
        queued += queue.held[kind];
    }
    json_text(out, "health", slice_of(percent >= 100 ? "full" : queue.failing ? "failing" : "ok"));
    json_number(out, "sent", (int64_t)sent);
    json_number(out, "dropped", (int64_t)dropped);
    json_number(out, "queued", (int64_t)queued);
    json_number(out, "queue_percent", percent);
    json_flag(out, "durable", queue.is_durable);
    write_text_or_null(out, "error", queue.failing ? queue.failure.text : NULL);
}

static void write_components(struct buffer *out, const struct graph *graph, enum component_kind kind,
                             void (*write)(struct buffer *out, const struct instance *instance)) {
    json_open(out, component_section_name(kind), '[');
    VECTOR_EACH(slot, &graph->slots) {
        if (instance_kind((*slot)->instance) != kind) continue;
        json_open(out, NULL, '{');
        json_text(out, "id", slice_of((*slot)->instance->component.id));
        write(out, (*slot)->instance);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_agent(struct buffer *out, const struct agent_setup *agent) {
    if (!agent->facts[AGENT_WAY_IN]) return json_null(out, "agent");
    json_open(out, "agent", '{');
    json_text(out, "way_in", slice_of(agent->facts[AGENT_WAY_IN]));
    json_text(out, "engine", slice_of(agent->facts[AGENT_ENGINE]));
    json_open(out, "obstacles", '[');
    for (enum agent_fact fact = OBSTACLE_TO_SPANS; fact < AGENT_FACT_COUNT; fact++)
        if (agent->facts[fact]) json_text(out, NULL, slice_of(agent->facts[fact]));
    json_close(out, ']');
    json_close(out, '}');
}

static void write_jvm(void *out, const struct jvm_entry *jvm) {
    uint64_t spans = 0, correlated = 0;
    json_open(out, NULL, '{');
    json_text(out, "service", jvm->name.service);
    json_text(out, "instance", jvm->name.instance);
    json_number(out, "chunks", (int64_t)jvm->chunks);
    answer_instant(out, "last_chunk_us", jvm->last_chunk_ns);
    write_agent(out, &jvm->agent);
    json_open(out, "outcomes", '[');
    VECTOR_EACH(outcome, &jvm->outcomes) {
        spans += outcome->spans;
        correlated += outcome->correlated ? outcome->spans : 0;
        json_open(out, NULL, '{');
        json_text(out, "outcome", slice_of(outcome->name));
        json_number(out, "spans", (int64_t)outcome->spans);
        json_flag(out, "correlated", outcome->correlated);
        json_flag(out, "problem", outcome->is_problem);
        json_text(out, "explanation", slice_of(outcome->explanation));
        json_close(out, '}');
    }
    json_close(out, ']');
    json_number(out, "spans", (int64_t)spans);
    json_number(out, "correlated", (int64_t)correlated);
    json_close(out, '}');
}

void status_write(const struct component *viewer, struct slice tenant, const char *store_path,
                  struct buffer *out) {
    const struct graph *graph = gateway_graph(viewer);
    int64_t now_ns = clock_epoch_ns();
    json_open(out, NULL, '{');
    json_text(out, "version", SLICE(PROFGATE_VERSION));
    answer_instant(out, "now_us", now_ns);
    answer_instant(out, "started_us", now_ns - gateway_uptime_ns(viewer));
    write_flags(out, "jvm_flags", graph, true);
    write_flags(out, "jvm_flags_without_traces", graph, false);
    write_store(out, store_path);
    write_text_or_null(out, "queues_in_memory", gateway_state_failure(viewer));
    write_components(out, graph, COMPONENT_RECEIVER, write_receiver);
    write_components(out, graph, COMPONENT_EXPORTER, write_exporter);
    json_open(out, "jvms", '[');
    bool has_all = jvm_table_visit(jvm_table_of(viewer), tenant, MOST_JVMS, write_jvm, out);
    json_close(out, ']');
    json_flag(out, "truncated", !has_all);
    json_close(out, '}');
}
