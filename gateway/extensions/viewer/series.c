/* Figures by time: the heat map, and the heap and GC curves. */
#include "extensions/viewer/sieve.h"

#define MOST_JVMS 100

static void write_range(struct query *query) {
    answer_instant(&query->out, "from_us", query->own.selection.from.ns);
    answer_instant(&query->out, "to_us", query->own.selection.to.ns);
}

struct heat_tally {
    const struct parameters *own;
    int64_t *cells;
};

static bool add_to_heat(void *context, const struct dictionary *dictionary, const struct sample *sample) {
    (void)dictionary;
    const struct heat_tally *tally = context;
    const struct parameters *own = tally->own;
    store_add_to_cells(&own->selection, (size_t)own->cells, own->export.encoding.counts, sample,
                       tally->cells);
    return true;
}

static bool read_heat(struct query *query, const int64_t **cells, struct error *err) {
    const struct parameters *own = &query->own;
    /* This needs no stacks, and so is faster. */
    if (!sieve_has_tests(own))
        return store_heat_map(query->reader, &own->selection, (size_t)own->cells, own->export.encoding.counts,
                              cells, err);
    struct heat_tally tally = {own, ARENA_NEW(&query->arena, int64_t, (size_t)own->cells)};
    if (!tally.cells) return error_no_memory(err);
    *cells = tally.cells;
    struct sifted sifted;
    bool ok = sieve_visit(query, own, (struct sieve_visitor){KEEP_TIMES, add_to_heat, &tally}, &sifted, err);
    batch_release(sifted.profile.batch);
    return ok;
}

bool query_heat(struct query *query, struct error *err) {
    const int64_t *cells = NULL;
    if (!query_choose_type(query, err) || !read_heat(query, &cells, err)) return false;
    write_range(query);
    answer_numbers(&query->out, "cells", cells, (size_t)query->own.cells);
    query_write_lower_bounds(query);
    return true;
}

/* The first three are -1 in a part that has no reading. The others are of the pauses that start in it. */
enum curve { CURVE_USED, CURVE_COMMITTED, CURVE_AFTER_GC, CURVE_PAUSE_NS, CURVE_PAUSES, CURVE_COUNT };

struct curves {
    struct query *query;
    int64_t *points[CURVE_COUNT];
    size_t jvm_count;
};

static int64_t *point_at(const struct curves *curves, enum curve curve, int64_t time_ns) {
    const struct parameters *own = &curves->query->own;
    int64_t from_ns = own->selection.from.ns, length_ns = clamped_subtract(own->selection.to.ns, from_ns);
    return &curves->points[curve][MIN(share_of(own->points, time_ns - from_ns, length_ns), own->points - 1)];
}

static void raise_to(int64_t *point, int64_t bytes) {
    *point = MAX(*point, bytes);
}

static void lower_to(int64_t *point, int64_t bytes) {
    if (bytes >= 0 && (*point < 0 || bytes < *point)) *point = bytes;
}

/* The heap after a pause is the lowest reading from its start up to the first after its end, since recorders
 * differ in when they read. viewer/src/profile/memory.ts does the same for a recording. */
static void add_pauses(const struct curves *curves, const struct store_jvm *jvm) {
    const struct jvm_memory *readings = jvm->memory.items;
    size_t first = 0;
    VECTOR_EACH(pause, &jvm->pauses) {
        int64_t *paused_ns = point_at(curves, CURVE_PAUSE_NS, pause->start_ns);
        *paused_ns = clamped_add(*paused_ns, MAX(pause->length_ns, 0));
        ++*point_at(curves, CURVE_PAUSES, pause->start_ns);
        while (first < jvm->memory.count && readings[first].time_ns < pause->start_ns) first++;
        for (; first < jvm->memory.count; first++) {
            lower_to(point_at(curves, CURVE_AFTER_GC, pause->start_ns), readings[first].heap_used);
            if (readings[first].time_ns >= clamped_add(pause->start_ns, pause->length_ns)) break;
        }
    }
}

static bool write_jvm(void *context, const struct store_jvm *jvm, struct error *err) {
    (void)err;
    static const char *const keys[CURVE_COUNT] = {"heap_used", "heap_committed", "heap_after_gc",
                                                  "gc_pause_ns", "gc_pauses"};
    struct curves *curves = context;
    if ((!jvm->memory.count && !jvm->pauses.count) || ++curves->jvm_count > MOST_JVMS) return true;
    size_t count = (size_t)curves->query->own.points;
    for (enum curve curve = 0; curve < CURVE_COUNT; curve++)
        for (size_t i = 0; i < count; i++) curves->points[curve][i] = curve < CURVE_PAUSE_NS ? -1 : 0;
    VECTOR_EACH(reading, &jvm->memory) {
        raise_to(point_at(curves, CURVE_USED, reading->time_ns), reading->heap_used);
        raise_to(point_at(curves, CURVE_COMMITTED, reading->time_ns), reading->heap_committed);
    }
    add_pauses(curves, jvm);
    struct buffer *out = &curves->query->out;
    struct slice pod = resource_text(jvm->resource, "k8s.pod.name");
    json_open(out, NULL, '{');
    json_text(out, "instance", resource_text(jvm->resource, "service.instance.id"));
    json_text(out, "host", pod.size ? pod : resource_text(jvm->resource, "host.name"));
    json_text(out, "version", resource_text(jvm->resource, VERSION_ATTRIBUTE));
    for (enum curve curve = 0; curve < CURVE_COUNT; curve++) {
        json_open(out, keys[curve], '[');
        for (size_t i = 0; i < count; i++) answer_if_known(out, NULL, curves->points[curve][i]);
        json_close(out, ']');
    }
    json_close(out, '}');
    return true;
}

bool query_memory(struct query *query, struct error *err) {
    struct curves curves = {.query = query};
    for (enum curve curve = 0; curve < CURVE_COUNT; curve++) {
        curves.points[curve] = ARENA_NEW(&query->arena, int64_t, (size_t)query->own.points);
        if (!curves.points[curve]) return error_no_memory(err);
    }
    write_range(query);
    json_open(&query->out, "jvms", '[');
    bool ok = store_visit_jvms(query->reader, &query->own.selection, write_jvm, &curves, err);
    json_close(&query->out, ']');
    json_flag(&query->out, "truncated", curves.jvm_count > MOST_JVMS);
    return ok;
}
