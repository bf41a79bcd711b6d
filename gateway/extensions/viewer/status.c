#include "extensions/viewer/status.h"

#include "extensions/viewer/answer.h"
#include "pipeline/api/jvm_table.h"
#include "pipeline/delivery/queue.h"
#include "pipeline/graph/jvm_flags.h"
#include "pipeline/runtime/gateway.h"
#include "settings/describe.h"

#include <stdio.h>
#include <sys/stat.h>

#define MOST_JVMS 500 /* It is written on the loop thread. */

static void write_flags(struct buffer *out, const char *key, const struct graph *graph, bool with_traces) {
    struct buffer flags = {0};
    jvm_flags_append(&flags, graph, with_traces, " ");
    answer_text(out, key, buffer_slice(&flags));
    buffer_free(&flags);
}

static void write_store(struct buffer *out, const char *path) {
    if (!path) return answer_null(out, "store");
    char log_path[PATH_MAX];
    snprintf(log_path, sizeof log_path, "%s-wal", path);
    struct stat file, log;
    answer_open(out, "store", '{');
    answer_text(out, "path", slice_of(path));
    answer_number(out, "bytes",
                  (stat(path, &file) ? 0 : file.st_size) + (stat(log_path, &log) ? 0 : log.st_size));
    buffer_byte(out, '}');
}

static void write_state_failure(struct buffer *out, const char *failure) {
    if (!failure) return answer_null(out, "queues_in_memory");
    answer_text(out, "queues_in_memory", slice_of(failure));
}

static void write_endpoint(void *out, const char *path, const char *endpoint) {
    (void)path;
    answer_text(out, NULL, slice_of(endpoint));
}

static void write_receiver(struct buffer *out, const struct instance *receiver) {
    answer_open(out, "endpoints", '[');
    settings_visit_texts(&receiver->group, receiver->values, "endpoint", write_endpoint, out);
    buffer_byte(out, ']');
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
    answer_text(out, "health", slice_of(percent >= 100 ? "full" : queue.failing ? "failing" : "ok"));
    answer_number(out, "sent", (int64_t)sent);
    answer_number(out, "dropped", (int64_t)dropped);
    answer_number(out, "queued", (int64_t)queued);
    answer_number(out, "queue_percent", percent);
    answer_flag(out, "durable", queue.is_durable);
    if (queue.failing) return answer_text(out, "error", slice_of(queue.failure.text));
    answer_null(out, "error");
}

static void write_components(struct buffer *out, const struct graph *graph, enum component_kind kind,
                             void (*write)(struct buffer *out, const struct instance *instance)) {
    answer_open(out, component_section_name(kind), '[');
    VECTOR_EACH(slot, &graph->slots) {
        if (instance_kind((*slot)->instance) != kind) continue;
        answer_open(out, NULL, '{');
        answer_text(out, "id", slice_of((*slot)->instance->component.id));
        write(out, (*slot)->instance);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

static void write_jvm(void *out, const struct jvm_entry *jvm) {
    uint64_t spans = 0, correlated = 0;
    answer_open(out, NULL, '{');
    answer_text(out, "service", jvm->name.service);
    answer_text(out, "instance", jvm->name.instance);
    answer_number(out, "chunks", (int64_t)jvm->chunks);
    answer_instant(out, "last_chunk_us", jvm->last_chunk_ns);
    answer_open(out, "outcomes", '[');
    VECTOR_EACH(outcome, &jvm->outcomes) {
        spans += outcome->spans;
        correlated += outcome->correlated ? outcome->spans : 0;
        answer_open(out, NULL, '{');
        answer_text(out, "outcome", slice_of(outcome->name));
        answer_number(out, "spans", (int64_t)outcome->spans);
        answer_flag(out, "correlated", outcome->correlated);
        answer_flag(out, "problem", outcome->is_problem);
        answer_text(out, "explanation", slice_of(outcome->explanation));
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    answer_number(out, "spans", (int64_t)spans);
    answer_number(out, "correlated", (int64_t)correlated);
    buffer_byte(out, '}');
}

void status_write(const struct component *viewer, struct slice tenant, const char *store_path,
                  struct buffer *out) {
    const struct graph *graph = gateway_graph(viewer);
    int64_t now_ns = clock_epoch_ns();
    answer_open(out, NULL, '{');
    answer_text(out, "version", SLICE(PROFGATE_VERSION));
    answer_instant(out, "now_us", now_ns);
    answer_instant(out, "started_us", now_ns - gateway_uptime_ns(viewer));
    write_flags(out, "jvm_flags", graph, true);
    write_flags(out, "jvm_flags_without_traces", graph, false);
    write_store(out, store_path);
    write_state_failure(out, gateway_state_failure(viewer));
    write_components(out, graph, COMPONENT_RECEIVER, write_receiver);
    write_components(out, graph, COMPONENT_EXPORTER, write_exporter);
    answer_open(out, "jvms", '[');
    bool has_all = jvm_table_visit(jvm_table_of(viewer), tenant, MOST_JVMS, write_jvm, out);
    buffer_byte(out, ']');
    answer_flag(out, "truncated", !has_all);
    buffer_byte(out, '}');
}
