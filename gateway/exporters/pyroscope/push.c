#include "exporters/pyroscope/push.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/wire.h"
#include "exporters/cutter.h"
#include "exporters/pyroscope/running.h"
#include "formats/otlp/attributes.h"
#include "formats/pprof/pprof_write.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { REQUEST_SERIES = 1 };
enum { SERIES_LABELS = 1, SERIES_SAMPLES = 2 };
enum { LABEL_NAME = 1, LABEL_VALUE = 2 };
enum { SAMPLE_RAW_PROFILE = 1 };

#define LOWER_BOUND_LABEL "profgate_lower_bound"
#define GATEWAY_LABEL "profgate_gateway"
#define FIXED_LABELS 3 /* __name__, service_name and __delta__. */
#define GZIP_SIZE_BYTES 4

struct push {
    const struct push_rules *rules;
    struct moments *moments;
    struct label_plan labels;
    uint64_t labels_hash; /* With the tenant. */
    bool marks_lower_bounds, names_gateway;
    /* Of the profile in hand: */
    const struct profile *profile;
    struct slice family;
    struct pprof_options options;
};

static struct slice string_of(const struct push *push, uint32_t string) {
    return dictionary_string(&push->labels.batch->dictionary, string);
}

static struct slice family_of(struct push *push, const struct profile_type *type) {
    struct slice family = string_of(push, type->family);
    if (!family.size) family = slice_of(profile_kind_info(type->kind)->family);
    if (!family.size && slice_is(string_of(push, type->period_type), "cpu")) family = SLICE("process_cpu");
    if (!family.size) family = string_of(push, type->type);
    return family.size ? label_legal_name(&push->labels.arena, family) : SLICE("unknown");
}

/* With the family and the period, the columns make the type IDs that Grafana's dashboards and links ask for.
 */
static void choose_columns(struct push *push, const struct profile_type *type) {
    const char *count_type = profile_kind_info(type->kind)->count_type;
    struct arena *arena = &push->labels.arena;
    struct slice own = string_of(push, type->type);
    bool is_wait =
        type->kind == PROFILE_LOCK || type->kind == PROFILE_PARK || type->kind == PROFILE_NATIVE_LOCK;
    push->options.count_type = *count_type && strcmp(count_type, "samples") != 0 ? count_type : NULL;
    push->options.value_type = is_wait    ? "delay"
                               : own.size ? arena_text(arena, label_legal_name(arena, own))
                                          : "samples";
}

static bool write_pprof(const void *source, size_t first, size_t count, struct buffer *out, double *load,
                        struct error *err) {
    const struct push *push = source;
    struct pprof_options options = push->options;
    options.rows = (struct sample_range){first, count};
    size_t samples = 0;
    bool ok = pprof_write(push->labels.batch, push->profile, &options, out, &samples, err);
    *load = (double)samples / (double)push->rules->most_samples;
    return ok;
}

static void write_label(struct buffer *out, struct slice name, struct slice value) {
    size_t start = wire_begin(out, SERIES_LABELS);
    wire_write_bytes(out, LABEL_NAME, name);
    wire_write_bytes(out, LABEL_VALUE, value);
    wire_end(out, start);
}

/* The server keeps one profile for each series and millisecond, and the windows of two gateways start at
 * nearly the same time. */
static void write_gateway_label(struct buffer *out) {
    char host[HOST_NAME_MAX + 1] = "", name[sizeof host + 16];
    gethostname(host, HOST_NAME_MAX);
    snprintf(name, sizeof name, "%s:%d", host, (int)getpid());
    write_label(out, SLICE(GATEWAY_LABEL), slice_of(name));
}

static bool add_request(const struct push *push, struct slice pprof, size_t rows,
                        struct export_requests *exports, struct error *err) {
    struct buffer out = {0};
    size_t series = wire_begin(&out, REQUEST_SERIES);
    write_label(&out, SLICE("__name__"), push->family);
    VECTOR_EACH(label, &push->labels.series) write_label(&out, label->name, label->value);
    if (push->marks_lower_bounds && profile_is_lower_bound(push->labels.batch, push->profile))
        write_label(&out, SLICE(LOWER_BOUND_LABEL), SLICE("true"));
    if (push->names_gateway) write_gateway_label(&out);
    size_t sample = wire_begin(&out, SERIES_SAMPLES), raw = wire_begin(&out, SAMPLE_RAW_PROFILE);
    bool ok = compression_pack(push->rules->compression, pprof, &out, err);
    wire_end(&out, raw);
    wire_end(&out, sample);
    wire_end(&out, series);
    int64_t start_s = clamped_add(push->profile->start_ns, push->options.time_shift_ns) / NS_PER_S;
    ok = ok && export_requests_add(exports, &out, rows, (uint32_t)MIN(start_s, UINT32_MAX), err);
    buffer_free(&out);
    return ok;
}

static bool encode_profile(struct push *push, const struct profile *profile, struct export_requests *exports,
                           struct error *err) {
    push->profile = profile;
    push->family = family_of(push, &profile->type);
    choose_columns(push, &profile->type);
    if (push->labels.arena.failed) return error_no_memory(err);
    uint64_t series = hash_pair(hash_pair(push->labels_hash, hash_bytes(push->family)),
                                hash_bytes(slice_of(push->options.value_type)));
    int64_t start_ns = profile->start_ns > 0 ? profile->start_ns : clock_epoch_ns();
    struct cutter cutter = {.write = write_pprof,
                            .source = push,
                            .total = profile->samples.count,
                            .most_bytes = (size_t)push->rules->most_bytes};
    struct buffer pprof = {0};
    bool ok = true;
    for (size_t rows = 0; ok && cutter.next < cutter.total;) {
        push->options.time_shift_ns = clamped_add(clamped_subtract(start_ns, profile->start_ns),
                                                  moments_take(push->moments, series, start_ns));
        ok = cutter_next(&cutter, &pprof, &rows, err);
        if (ok && pprof.size > cutter.most_bytes) {
            /* The server might answer 429 for ever, as if it were only busy. */
            export_requests_drop(exports, rows, "one stack alone is larger than max_profile_size");
        } else {
            ok = ok && add_request(push, buffer_slice(&pprof), rows, exports, err);
        }
    }
    buffer_free(&pprof);
    return ok;
}

bool push_encode(const char *source, const struct push_rules *rules, struct moments *moments,
                 const struct message *message, struct export_requests *exports, struct error *err) {
    struct push push = {
        .rules = rules, .moments = moments, .labels_hash = hash_bytes(slice_of(message->tenant.name))};
    struct batch *batch = running_add_cpu_profile(message);
    if (!batch) return error_no_memory(err);
    struct label_rules label_rules = rules->labels;
    push.names_gateway = batch->is_aggregate && label_rules.most_labels > FIXED_LABELS &&
                         !resource_get(message->resource, SLICE(GATEWAY_LABEL));
    label_rules.most_labels -= push.names_gateway;
    push.marks_lower_bounds = batch->lower_bounds && label_rules.most_labels > FIXED_LABELS &&
                              !resource_get(message->resource, SLICE(LOWER_BOUND_LABEL));
    label_rules.most_labels -= push.marks_lower_bounds;
    bool ok = label_plan_make(&push.labels, &label_rules, message->resource, batch, err);
    batch_release(batch);
    if (push.labels.first_left_out.size)
        log_warn(
            source,
            "the label %.*s is left out, past the limit of %lld; narrow resource_labels or sample_labels, or "
            "raise max_labels",
            SLICE_ARGS(push.labels.first_left_out), (long long)rules->labels.most_labels);
    /* A sum, since the order of labels does not tell series apart. */
    VECTOR_EACH(label, &push.labels.series)
        push.labels_hash += hash_pair(hash_bytes(label->name), hash_bytes(label->value));
    push.options = (struct pprof_options){.attributes = true,
                                          .attribute_keys = push.labels.sample_keys.items,
                                          .attribute_labels = push.labels.sample_names.items,
                                          .links = true,
                                          .without_trace_ids = !rules->trace_ids,
                                          .profile_ids = true,
                                          .slashed_packages = true,
                                          .max_depth = (size_t)rules->most_frames};
    VECTOR_EACH(profile, &push.labels.batch->profiles)
        ok = ok && encode_profile(&push, *profile, exports, err);
    label_plan_free(&push.labels);
    return ok;
}

int64_t push_start_ns(const struct export_request *outgoing) {
    return (int64_t)outgoing->format * NS_PER_S;
}

size_t push_plain_size(const struct export_request *outgoing) {
    struct slice request = outgoing->body->bytes;
    struct slice sample = otlp_field_bytes(otlp_field_bytes(request, REQUEST_SERIES), SERIES_SAMPLES);
    struct slice pprof = otlp_field_bytes(sample, SAMPLE_RAW_PROFILE);
    if (pprof.size < GZIP_SIZE_BYTES || compression_sniff(pprof) != COMPRESSION_GZIP) return request.size;
    /* A gzip member ends with its size. */
    struct cursor trailer = cursor_over(slice_skip(pprof, pprof.size - GZIP_SIZE_BYTES));
    return request.size - pprof.size + cursor_little_endian(&trailer, GZIP_SIZE_BYTES);
}
