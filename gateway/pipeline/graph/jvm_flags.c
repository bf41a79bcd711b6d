#include "pipeline/graph/jvm_flags.h"

#include <ctype.h>
#include <stdio.h>

bool agent_jar_find(char found[PATH_MAX], struct error *err) {
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) return error_errno(err, "cannot find profgate's own folder");
    *strrchr(folder, '/') = '\0';
    static const char *const places[] = {"", "/../share/profgate"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%s%s/" AGENT_JAR_NAME, folder, places[i]);
        if (realpath(path, found)) return true;
    }
    return error_set(err, ERROR_INPUT,
                     AGENT_JAR_NAME " is not in %s or in ../share/profgate; name it with --jar", folder);
}

static const char *text_in(const struct instance *instance, const char *group, const char *key) {
    char path[80];
    snprintf(path, sizeof path, "%s%s", group, key);
    return instance ? instance_text(instance, path) : NULL;
}

bool listener_append_url(struct buffer *out, const struct instance *instance, const char *group) {
    struct slice endpoint = slice_of(text_in(instance, group, "endpoint"));
    if (!endpoint.size) return false;
    struct slice host = slice_head(endpoint, slice_find_last(endpoint, ':')),
                 port = slice_skip(endpoint, host.size);
    if (!host.size || slice_is(host, "0.0.0.0") || slice_is(host, "[::]")) host = SLICE("localhost");
    bool has_tls = text_in(instance, group, "tls.cert_file") || text_in(instance, group, "tls.cert_pem");
    buffer_printf(out, "%s://%.*s%.*s", has_tls ? "https" : "http", SLICE_ARGS(host), SLICE_ARGS(port));
    return true;
}

struct flags {
    struct buffer *out;
    const char *separator;
    size_t count;
};

static void add_flag(struct flags *flags, const char *start, const char *value) {
    bool is_plain = true;
    for (const char *at = value; *at; at++) is_plain &= isalnum((uint8_t)*at) || strchr("/:._-", *at);
    buffer_printf(flags->out, "%s%s%s", flags->count++ ? flags->separator : "", start, is_plain ? "" : "'");
    for (const char *at = value; *at; at++)
        buffer_append(flags->out, *at == '\'' ? SLICE("'\\''") : slice_from(at, 1));
    if (!is_plain) buffer_byte(flags->out, '\'');
}

static bool has_pipeline_for(const struct graph *graph, enum signal signal) {
    GRAPH_EACH_PIPELINE(pipeline, graph)
    if (pipeline->signal == signal) return true;
    return false;
}

void jvm_flags_append(struct buffer *out, const struct graph *graph, bool with_traces,
                      const char *separator) {
    const struct instance *otlp = graph_first_of_type(graph, COMPONENT_RECEIVER, "otlp", NULL);
    struct buffer chunks_url = {0}, spans_url = {0};
    bool has_http = listener_append_url(&spans_url, otlp, "protocols.http.");
    bool takes_spans = has_http || listener_append_url(&spans_url, otlp, "protocols.grpc.");
    if (listener_append_url(&chunks_url, graph_first_of_type(graph, COMPONENT_RECEIVER, "jfr", NULL), "") &&
        (takes_spans || !with_traces)) {
        char found[PATH_MAX] = "";
        struct error err;
        struct flags flags = {out, separator, 0};
        if (with_traces) add_flag(&flags, "-javaagent:", "opentelemetry-javaagent.jar");
        add_flag(&flags, with_traces ? "-Dotel.javaagent.extensions=" : "-javaagent:",
                 agent_jar_find(found, &err) ? found : AGENT_JAR_NAME);
        add_flag(&flags, "-Dotel.service.name=", "my-service");
        if (!slice_is(buffer_slice(&chunks_url), "http://localhost:4319"))
            add_flag(&flags, "-Dprofgate.endpoint=", buffer_terminate(&chunks_url));
        if (with_traces && !slice_is(buffer_slice(&spans_url), "http://localhost:4318"))
            add_flag(&flags, "-Dotel.exporter.otlp.endpoint=", buffer_terminate(&spans_url));
        if (with_traces && !has_http) add_flag(&flags, "-Dotel.exporter.otlp.protocol=", "grpc");
        /* Else the agent would log each refusal. */
        if (with_traces && !has_pipeline_for(graph, SIGNAL_METRICS))
            add_flag(&flags, "-Dotel.metrics.exporter=", "none");
        if (with_traces && !has_pipeline_for(graph, SIGNAL_LOGS))
            add_flag(&flags, "-Dotel.logs.exporter=", "none");
    }
    buffer_free(&chunks_url);
    buffer_free(&spans_url);
}
