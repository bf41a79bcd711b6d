#include "formats/otlp/jvm_metrics.h"

#include "base/clock.h"
#include "formats/otlp/attributes.h"

enum { METRIC_NAME = 1, METRIC_UNIT = 3, METRIC_SUM = 7, METRIC_HISTOGRAM = 9 };
enum { DATA_POINTS = 1, DATA_TEMPORALITY = 2, DELTA = 1, CUMULATIVE = 2 };
enum { POINT_START = 2, POINT_TIME = 3, NUMBER_AS_INT = 6, NUMBER_ATTRIBUTES = 7 };
enum {
    HISTOGRAM_COUNT = 4,
    HISTOGRAM_SUM,
    HISTOGRAM_BUCKETS,
    HISTOGRAM_BOUNDS,
    HISTOGRAM_ATTRIBUTES = 9,
    HISTOGRAM_MIN = 11,
    HISTOGRAM_MAX
};

static const char *const names[JVM_METRIC_COUNT] = {
    "jvm.memory.used", "jvm.memory.committed", "jvm.memory.limit", "process.memory.usage", "jvm.gc.duration"};

/* Series of one metric follow one another. */
static const struct level {
    enum jvm_metric metric;
    const char *type, *pool;
    size_t offset;
} levels[] = {
    {JVM_MEMORY_USED, "heap", NULL, offsetof(struct jvm_memory, heap_used)},
    {JVM_MEMORY_USED, "non_heap", "Metaspace", offsetof(struct jvm_memory, metaspace_used)},
    {JVM_MEMORY_COMMITTED, "heap", NULL, offsetof(struct jvm_memory, heap_committed)},
    {JVM_MEMORY_COMMITTED, "non_heap", "Metaspace", offsetof(struct jvm_memory, metaspace_committed)},
    {JVM_MEMORY_LIMIT, "heap", NULL, offsetof(struct jvm_memory, heap_max)},
    {JVM_PROCESS_MEMORY, NULL, NULL, offsetof(struct jvm_memory, resident)},
};

static const double pause_bounds_s[] = {0.01, 0.1, 1, 10}; /* As the conventions advise. */

struct open_metric {
    const char *name;
    size_t metric, data;
};

static struct open_metric begin_metric(struct buffer *out, const char *name, const char *unit, uint32_t kind,
                                       int temporality) {
    struct open_metric open = {.name = name, .metric = wire_begin(out, 2)};
    wire_write_bytes(out, METRIC_NAME, slice_of(name));
    wire_write_bytes(out, METRIC_UNIT, slice_of(unit));
    open.data = wire_begin(out, kind);
    wire_write_varint(out, DATA_TEMPORALITY, (uint64_t)temporality);
    return open;
}

static void end_metric(struct buffer *out, const struct open_metric *open) {
    if (!open->name) return;
    wire_end(out, open->data);
    wire_end(out, open->metric);
}

static void write_label(struct buffer *out, uint32_t number, const char *key, struct slice text) {
    if (text.size) otlp_attribute_write(out, number, slice_of(key), value_string(text));
}

static void write_levels(const struct batch *batch, unsigned left_out, struct buffer *out) {
    struct open_metric open = {0};
    for (const struct level *level = levels; level < levels + COUNT_OF(levels); level++) {
        if (left_out & JVM_METRIC_BIT(level->metric)) continue;
        VECTOR_EACH(row, &batch->memory) {
            int64_t bytes;
            memcpy(&bytes, (const char *)row + level->offset, sizeof bytes);
            if (bytes < 0) continue;
            if (open.name != names[level->metric]) {
                end_metric(out, &open);
                open = begin_metric(out, names[level->metric], "By", METRIC_SUM, CUMULATIVE);
            }
            size_t point = wire_begin(out, DATA_POINTS);
            wire_write_fixed64(out, POINT_TIME, (uint64_t)row->time_ns);
            wire_write_fixed64(out, NUMBER_AS_INT, (uint64_t)bytes);
            write_label(out, NUMBER_ATTRIBUTES, "jvm.memory.type", slice_of(level->type));
            write_label(out, NUMBER_ATTRIBUTES, "jvm.memory.pool.name", slice_of(level->pool));
            wire_end(out, point);
        }
    }
    end_metric(out, &open);
}

static int compare_series(const void *left, const void *right) {
    const struct gc_pause *a = left, *b = right;
    return a->name != b->name ? COMPARE(a->name, b->name) : COMPARE(a->cause, b->cause);
}

static void write_pause_series(const struct batch *batch, const struct gc_pause *pauses, size_t count,
                               struct buffer *out) {
    uint64_t buckets[COUNT_OF(pause_bounds_s) + 1] = {0};
    double sum = 0, least = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        double seconds = (double)MAX(0, clamped_subtract(pauses[i].end_ns, pauses[i].start_ns)) / NS_PER_S;
        size_t bucket = 0;
        while (bucket < COUNT_OF(pause_bounds_s) && seconds > pause_bounds_s[bucket]) bucket++;
        buckets[bucket]++;
        sum += seconds;
        least = i ? MIN(least, seconds) : seconds;
        most = MAX(most, seconds);
    }
    size_t point = wire_begin(out, DATA_POINTS);
    wire_write_fixed64(out, POINT_START, (uint64_t)batch->start_ns);
    wire_write_fixed64(out, POINT_TIME, (uint64_t)batch->end_ns);
    wire_write_fixed64(out, HISTOGRAM_COUNT, count);
    wire_write_double(out, HISTOGRAM_SUM, sum);
    wire_write_bytes(out, HISTOGRAM_BUCKETS, slice_from(buckets, sizeof buckets));
    wire_write_bytes(out, HISTOGRAM_BOUNDS, slice_from(pause_bounds_s, sizeof pause_bounds_s));
    write_label(out, HISTOGRAM_ATTRIBUTES, "jvm.gc.name",
                dictionary_string(&batch->dictionary, pauses->name));
    write_label(out, HISTOGRAM_ATTRIBUTES, "jvm.gc.cause",
                dictionary_string(&batch->dictionary, pauses->cause));
    wire_write_double(out, HISTOGRAM_MIN, least);
    wire_write_double(out, HISTOGRAM_MAX, most);
    wire_end(out, point);
}

/* A delta over the batch's window, so that no gateway has to remember a JVM's earlier chunks. */
static void write_pauses(const struct batch *batch, struct buffer *out) {
    size_t count = batch->pauses.count;
    struct gc_pause *pauses = count ? reallocarray(NULL, count, sizeof *pauses) : NULL;
    out->failed |= count && !pauses;
    if (!pauses) return;
    qsort(memcpy(pauses, batch->pauses.items, count * sizeof *pauses), count, sizeof *pauses, compare_series);
    struct open_metric open = begin_metric(out, names[JVM_GC_DURATION], "s", METRIC_HISTOGRAM, DELTA);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_series(&pauses[first], &pauses[end]) == 0) end++;
        write_pause_series(batch, pauses + first, end - first, out);
    }
    end_metric(out, &open);
    free(pauses);
}

bool otlp_jvm_metrics_write(const struct resource *resource, const struct batch *batch, unsigned left_out,
                            struct buffer *out, struct error *err) {
    size_t before = out->size;
    size_t group = wire_begin(out, 1);
    otlp_resource_write(out, resource);
    size_t scope = wire_begin(out, 2);
    otlp_scope_write(out, SLICE("profgate"), SLICE(PROFGATE_VERSION));
    size_t without_metrics = out->size;
    write_levels(batch, left_out, out);
    if (!(left_out & JVM_METRIC_BIT(JVM_GC_DURATION))) write_pauses(batch, out);
    bool any = out->size > without_metrics;
    wire_end(out, scope);
    wire_end(out, group);
    if (!any || out->failed) out->size = before;
    return !out->failed || error_no_memory(err);
}

static unsigned metrics_in_scope(struct slice scope) {
    unsigned found = 0;
    struct cursor in = cursor_over(scope);
    for (struct wire_field metric; wire_next(&in, &metric);) {
        if (metric.tag != WIRE_TAG(2, WIRE_BYTES)) continue;
        struct slice name = otlp_field_bytes(metric.bytes, METRIC_NAME);
        for (enum jvm_metric each = 0; each < JVM_METRIC_COUNT; each++)
            if (slice_is(name, names[each])) found |= JVM_METRIC_BIT(each);
    }
    return found;
}

unsigned otlp_jvm_metrics_in(struct slice group) {
    unsigned found = 0;
    struct cursor in = cursor_over(group);
    for (struct wire_field scope; wire_next(&in, &scope);)
        if (scope.tag == WIRE_TAG(2, WIRE_BYTES)) found |= metrics_in_scope(scope.bytes);
    return found;
}
