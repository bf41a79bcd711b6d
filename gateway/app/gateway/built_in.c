#include "app/gateway/built_in.h"

#include "base/file.h"
#include "base/text.h"
#include "net/server/server.h"
#include "pipeline/graph/jvm_flags.h"
#include "settings/describe.h"

#include <pwd.h>
#include <unistd.h>

#define SOURCE_NAME "the built-in configuration"
#define OTEL_AGENT_URL "https://github.com/open-telemetry/opentelemetry-java-instrumentation/releases"
#define AT(port) "{endpoint: '${env:PROFGATE_LISTEN:-localhost}:" port "'}"

/* clang-format off */
static const char configuration[] =
    "receivers:\n"
    "  jfr: {endpoint: '${env:PROFGATE_LISTEN:-localhost}:4319', native_leaks: true}\n"
    "  otlp:\n"
    "    protocols:\n"
    "      grpc: " AT("4317") "\n"
    "      http: " AT("4318") "\n"
    "  pyroscope: " AT("4040") "\n"
    "processors:\n"
    "  correlate: {}\n"
    "extensions:\n"
    "  viewer: " AT("4320") "\n"
    "service:\n"
    "  extensions: [viewer]\n"
    "  pipelines:\n"
    "    profiles: {receivers: [jfr, otlp, pyroscope], processors: [correlate], exporters: [store]}\n"
    "    traces: {receivers: [otlp], processors: [correlate], exporters: [store]}\n"
    "exporters:\n"
    "  store:\n"
    "    path: ";
/* clang-format on */

/* By the XDG base directory specification, which ignores a relative path. */
static void append_store_path(struct buffer *path) {
    const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(getuid());
    if (user) home = user->pw_dir;
    if (data && *data == '/')
        buffer_text(path, data);
    else
        buffer_printf(path, "%s/.local/share", home && *home ? home : ".");
    buffer_text(path, "/profgate/store.db");
}

bool built_in_add(struct document *document) {
    struct buffer path = {0}, literal = {0}, yaml = {0};
    append_store_path(&path);
    for (size_t i = 0; i < path.size; i++)
        buffer_append(&literal, path.data[i] == '$' ? SLICE("$$") : slice_from(path.data + i, 1));
    buffer_text(&yaml, configuration);
    text_append_json(&yaml, buffer_slice(&literal));
    bool ok = path.failed || literal.failed || yaml.failed
                  ? document_problem(document, NULL, NULL, "out of memory")
                  : document_add_text(document, SOURCE_NAME, buffer_slice(&yaml));
    buffer_free(&path);
    buffer_free(&literal);
    buffer_free(&yaml);
    return ok;
}

struct port_survey {
    const struct instance *instance;
    struct busy_ports *busy;
    size_t free_receivers;
    bool is_hopeless;
};

static void try_port(void *context, const char *path, const char *endpoint) {
    struct port_survey *survey = context;
    enum component_kind kind = instance_kind(survey->instance);
    const char *id = survey->instance->component.id;
    if (!server_endpoint_is_busy(endpoint)) {
        survey->free_receivers += kind == COMPONENT_RECEIVER;
        return;
    }
    struct buffer key = {0};
    buffer_printf(&key, "%s.%s.%s", component_section_name(kind), id, path);
    struct slice host = slice_head(slice_of(endpoint), slice_find_last(slice_of(endpoint), ':'));
    bool is_receiver = kind == COMPONENT_RECEIVER;
    log_write(NULL, is_receiver ? LOG_LEVEL_WARN : LOG_LEVEL_ERROR, id,
              "%s is in use, %s; move it with --set %s=%.*s:PORT", endpoint,
              is_receiver ? "so this receiver is off there" : "perhaps by another profgate",
              buffer_terminate(&key), SLICE_ARGS(host));
    survey->is_hopeless |= !is_receiver;
    buffer_append(&survey->busy->keys, buffer_slice(&key));
    buffer_byte(&survey->busy->keys, '\0');
    buffer_free(&key);
}

bool built_in_find_busy_ports(const struct graph *graph, struct busy_ports *busy) {
    struct port_survey survey = {.busy = busy};
    VECTOR_EACH(slot, &graph->slots) {
        survey.instance = (*slot)->instance;
        if (instance_kind(survey.instance) == COMPONENT_RECEIVER ||
            instance_kind(survey.instance) == COMPONENT_EXTENSION)
            settings_visit_texts(&survey.instance->group, survey.instance->values, "endpoint", try_port,
                                 &survey);
    }
    if (busy->keys.size && !survey.free_receivers) {
        log_error(NULL, "every receiver's port is in use");
        return false;
    }
    return !survey.is_hopeless;
}

/* From a map by its key, or from a list by its text. Accepts NULL. */
static void take_out(struct node *node, struct slice name) {
    if (!node) return;
    size_t kept = 0;
    for (size_t i = 0; i < node->count; i++) {
        const struct node *named = node->kind == NODE_MAP ? node->entries[i].key : node->entries[i].value;
        if (!slice_is(name, named->text)) node->entries[kept++] = node->entries[i];
    }
    node->count = kept;
}

static void take_out_receiver(struct document *document, struct slice id) {
    take_out(node_get(document->root, "receivers"), id);
    struct node *pipelines = node_get(node_get(document->root, "service"), "pipelines");
    for (size_t i = pipelines ? pipelines->count : 0; i--;) {
        struct node *receivers = node_get(pipelines->entries[i].value, "receivers");
        take_out(receivers, id);
        if (receivers && (receivers->kind == NODE_LIST ? !receivers->count : slice_is(id, receivers->text)))
            take_out(pipelines, slice_of(pipelines->entries[i].key->text));
    }
}

void built_in_turn_off(struct document *document, const struct busy_ports *busy) {
    for (struct slice keys = buffer_slice(&busy->keys); keys.size;) {
        struct slice key = slice_split(&keys, '\0');
        slice_split(&key, '.');
        struct slice id = slice_split(&key, '.');
        const char *name = arena_text(&document->arena, id);
        struct node *protocols =
            name ? node_get(node_get(node_get(document->root, "receivers"), name), "protocols") : NULL;
        if (slice_is(slice_split(&key, '.'), "protocols")) take_out(protocols, slice_split(&key, '.'));
        if (!protocols || !protocols->count) take_out_receiver(document, id);
    }
}

static void append_command(struct buffer *text, const struct graph *graph, bool with_traces,
                           const char *heading) {
    struct buffer flags = {0};
    jvm_flags_append(&flags, graph, with_traces, " \\\n       ");
    if (flags.size)
        buffer_printf(text, "%s\n\n  java %s \\\n       -jar my-service.jar\n\n", heading,
                      buffer_terminate(&flags));
    buffer_free(&flags);
}

void built_in_print_welcome(const struct graph *graph) {
    const struct instance *viewer = graph_first_of_type(graph, COMPONENT_EXTENSION, "viewer", NULL),
                          *store = graph_first_of_type(graph, COMPONENT_EXPORTER, "store", NULL);
    struct buffer text = {0};
    buffer_text(&text, "\nprofgate runs its built-in configuration. Ctrl-C stops it.\n\n");
    if (viewer) {
        buffer_text(&text, "  Viewer  ");
        listener_append_url(&text, viewer, "");
        buffer_byte(&text, '\n');
    }
    if (store) buffer_printf(&text, "  Store   %s\n", instance_text(store, "path"));
    buffer_byte(&text, '\n');
    size_t before = text.size;
    append_command(&text, graph, true,
                   "For traces with the methods that took the time, start a JVM with OpenTelemetry's agent:");
    if (text.size > before) buffer_text(&text, "OpenTelemetry's agent is at\n  " OTEL_AGENT_URL "\n\n");
    append_command(&text, graph, false,
                   "For profiles alone, or with Spring Boot's or Quarkus's own tracing:");
    if (text.size == before) buffer_text(&text, "profgate's agent needs the jfr receiver, which is off.\n\n");
    struct error ignored; /* A service may have no stdout. */
    file_write_all(STDOUT_FILENO, buffer_slice(&text), &ignored);
    buffer_free(&text);
}

bool built_in_add_viewer(struct document *document, const char *endpoint) {
    struct buffer yaml = {0};
    buffer_text(&yaml,
                "service: {extensions: [viewer], telemetry: {logs: {level: warn}, metrics: {level: none}}}\n"
                "extensions:\n"
                "  viewer:\n"
                "    endpoint: ");
    text_append_json(&yaml, slice_of(endpoint));
    bool ok = yaml.failed ? document_problem(document, NULL, NULL, "out of memory")
                          : document_add_text(document, SOURCE_NAME, buffer_slice(&yaml));
    buffer_free(&yaml);
    return ok;
}

void built_in_print_viewer(const struct graph *graph) {
    struct buffer text = {0};
    buffer_text(&text, "The viewer is at ");
    listener_append_url(&text, graph_first_of_type(graph, COMPONENT_EXTENSION, "viewer", NULL), "");
    buffer_text(&text, "/#/?latest=all\nCtrl-C stops it.\n");
    struct error ignored;
    file_write_all(STDOUT_FILENO, buffer_slice(&text), &ignored);
    buffer_free(&text);
}
