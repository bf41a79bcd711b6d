/* exporters/debug.c: says in the log what passes, for trying a pipeline out. */
#include "base/log.h"
#include "base/text.h"
#include "formats/otlp/span.h"
#include "pipeline/api/exporter.h"

#define MOST_SPANS_SHOWN 100
#define MOST_METHODS_SHOWN 5

enum verbosity { VERBOSITY_BASIC, VERBOSITY_NORMAL, VERBOSITY_DETAILED };

struct debug_settings {
    enum verbosity verbosity;
};

static const char *const verbosities[] = {"basic", "normal", "detailed", NULL};

static const struct setting rows[] = {
    {SETTING("verbosity", SETTING_ENUM, struct debug_settings, verbosity), .choices = verbosities,
     .preset = "basic",
     .help = "basic is a line a batch. normal adds a line for each profile and for the first 100 spans. "
             "detailed adds "
             "the resource's attributes and each profile's five heaviest methods."},
    {0},
};

/* An export request is lines, each ended by a NUL, which printable text cannot hold. */
static void end_line(struct buffer *out) {
    buffer_byte(out, '\0');
}

static void append_quoted(struct buffer *out, const char *key, struct slice text) {
    if (!text.size) return;
    buffer_printf(out, " %s=", key);
    text_append_json(out, text);
}

static void describe_resource(const struct resource *resource, struct buffer *out) {
    struct buffer value = {0};
    VECTOR_EACH(attribute, &resource->attributes) {
        value.size = 0;
        value_append_text(&value, attribute->value);
        buffer_text(out, "  resource");
        append_quoted(out, "key", attribute->key);
        append_quoted(out, "value", buffer_slice(&value));
        end_line(out);
    }
    buffer_free(&value);
}

static void describe_methods(const struct dictionary *dictionary, const struct profile *profile,
                             struct buffer *out) {
    int64_t *weights = calloc(dictionary->functions.count, sizeof *weights);
    out->failed |= !weights;
    if (!weights) return;
    VECTOR_EACH(sample, &profile->samples) {
        struct indices stack = dictionary_stack(dictionary, sample->stack);
        uint32_t leaf = stack.count ? dictionary->locations.items[stack.items[0]].function : 0;
        weights[leaf] = clamped_add(weights[leaf], sample->value);
    }
    for (int shown = 0; shown < MOST_METHODS_SHOWN; shown++) {
        size_t top = 0;
        for (size_t i = 1; i < dictionary->functions.count; i++)
            if (weights[i] > weights[top]) top = i;
        if (weights[top] <= 0) break;
        struct slice name = dictionary_string(dictionary, dictionary->functions.items[top].name);
        buffer_printf(out, "    self=%lld", (long long)weights[top]);
        append_quoted(out, "method", name.size ? name : SLICE(FRAME_NAME_UNKNOWN));
        end_line(out);
        weights[top] = 0;
    }
    free(weights);
}

static void describe_profiles(const struct batch *batch, enum verbosity verbosity, struct buffer *out) {
    VECTOR_EACH(entry, &batch->profiles) {
        const struct profile *profile = *entry;
        size_t linked = 0;
        VECTOR_EACH(sample, &profile->samples) linked += sample->link != 0;
        if (!profile->samples.count) continue;
        buffer_text(out, "  profile");
        append_quoted(out, "type", dictionary_string(&batch->dictionary, profile->type.type));
        append_quoted(out, "unit", dictionary_string(&batch->dictionary, profile->type.unit));
        buffer_printf(out, " total=%lld samples=%zu linked=%zu start=%s duration=%s",
                      (long long)profile_total(profile), profile->samples.count, linked,
                      time_text(profile->start_ns).text,
                      duration_text(clamped_subtract(profile->end_ns, profile->start_ns)).text);
        end_line(out);
        if (verbosity == VERBOSITY_DETAILED) describe_methods(&batch->dictionary, profile, out);
    }
}

static void append_id(struct buffer *out, const char *key, const uint8_t *id, size_t size) {
    char hex[2 * TRACE_ID_SIZE + 1];
    hex_encode(slice_from(id, size), hex);
    if (!id_is_zero(id, size)) buffer_printf(out, " %s=%s", key, hex);
}

static void describe_spans(const struct span_list *list, struct buffer *out) {
    for (size_t i = 0; i < MIN(list->spans.count, MOST_SPANS_SHOWN); i++) {
        const struct span *span = &list->spans.items[i];
        buffer_text(out, "  span");
        append_quoted(out, "name", otlp_span_name(span->bytes));
        append_id(out, "trace", span->trace_id, TRACE_ID_SIZE);
        append_id(out, "id", span->span_id, SPAN_ID_SIZE);
        append_id(out, "parent", span->parent_id, SPAN_ID_SIZE);
        buffer_printf(out, " duration=%s", duration_text(span->end_ns - span->start_ns).text);
        end_line(out);
    }
}

static bool encode(struct component *self, const struct message *message, struct export_requests *exports,
                   struct error *err) {
    enum verbosity verbosity = ((const struct debug_settings *)self->settings)->verbosity;
    struct buffer out = {0};
    if (message->payload == PAYLOAD_OPAQUE) {
        buffer_printf(&out, "%s bytes=%zu", signal_name(message->signal), message->opaque->bytes.size);
    } else {
        buffer_printf(&out, "%s %s=%zu", signal_name(message->signal),
                      message->payload == PAYLOAD_SPANS ? "spans" : "samples", message_items(message));
    }
    append_quoted(&out, "service", resource_text(message->resource, "service.name"));
    append_quoted(&out, "instance", resource_text(message->resource, "service.instance.id"));
    append_quoted(&out, "tenant", slice_of(message->tenant.name));
    end_line(&out);
    if (verbosity == VERBOSITY_DETAILED && message->resource) describe_resource(message->resource, &out);
    if (verbosity > VERBOSITY_BASIC && message->payload == PAYLOAD_PROFILES)
        describe_profiles(message->batch, verbosity, &out);
    if (verbosity > VERBOSITY_BASIC && message->payload == PAYLOAD_SPANS)
        describe_spans(message->spans, &out);
    return export_requests_add(exports, &out, message_items(message), 0, err);
}

static void send_export(struct component *self, void *sender, const struct export_request *outgoing,
                        struct send_result *result) {
    (void)sender, (void)result;
    for (struct slice lines = outgoing->body->bytes; lines.size;) {
        struct slice line = slice_split(&lines, '\0');
        log_write(NULL, LOG_LEVEL_INFO, self->id, "%.*s", SLICE_ARGS(line));
    }
}

static const struct exporter_ops ops = {.encode = encode, .send = send_export, .sends_in_order = true};

const struct component_type debug_exporter = {
    .kind = COMPONENT_EXPORTER,
    .name = "debug",
    .help = "Says in the log what passes.",
    .settings = {rows, sizeof(struct debug_settings), NULL},
    .signals = SIGNALS_ALL,
    .exporter = &ops,
};
