/* What each thread did during one request: its own threads, and those that `correlate` named as holders.
 * A first reading finds the request's threads. A second takes all their samples within its time, whichever
 * request those are of, and like samples that follow each other become a run. */
#include "base/text.h"
#include "extensions/viewer/sieve.h"
#include "formats/otlp/span.h"
#include "model/cause.h"
#include "model/stack_methods.h"

#define MOST_THREADS 1000
#define MOST_STRETCHES 500000
#define MOST_RUNS 20000
#define FINEST_PARTS 2000 /* Of the request. A shorter run could not be seen, and takes in what follows. */
#define MARGIN_NS (100 * NS_PER_MS) /* A sample just outside the request may stand for time inside it. */

struct thread_run {
    int64_t start_ns, end_ns;
    uint32_t lane;
    uint32_t method, callee; /* Functions. */
    uint32_t link;
    struct slice state;
};

struct request_lane {
    uint32_t thread;
    bool is_holder;
    struct extent own; /* From its first sample of the request to its last. */
};

struct lane_reading {
    const struct span *request;
    struct map own_threads;                /* Its keys are from thread_key(). */
    struct map holder_names, holder_spans; /* The keys of the first are hashes. */
    struct map lanes_by_thread;            /* It holds positions in `lanes`, from 1. */
    VECTOR(struct request_lane) lanes;
    VECTOR(struct thread_run) runs;
    struct stack_methods methods;
    bool is_truncated;
};

/* A virtual thread keeps its Java ID from one carrier to the next. */
static uint64_t thread_key(const struct dictionary *dictionary, uint32_t number) {
    const struct thread *thread = &dictionary->threads.items[number];
    return hash_pair(hash_bytes(dictionary_string(dictionary, thread->name)),
                     (uint64_t)(thread->java_id ? thread->java_id : thread->os_id));
}

static bool note_own_thread(void *context, const struct dictionary *dictionary, const struct sample *sample) {
    struct lane_reading *reading = context;
    return !sample->thread || map_put(&reading->own_threads, thread_key(dictionary, sample->thread), 1);
}

static bool note_holder(struct lane_reading *reading, const struct span *span) {
    struct slice name = span_text(span->bytes, ATTRIBUTE_BY_THREAD);
    uint8_t id[SPAN_ID_SIZE];
    if (name.size && !map_put(&reading->holder_names, hash_bytes(name), 1)) return false;
    if (!hex_decode(span_text(span->bytes, ATTRIBUTE_BY_SPAN_ID), id, sizeof id) || !id_number(id))
        return true;
    return map_put(&reading->holder_spans, id_number(id), 1);
}

/* Those of the request, and of the waits under it. The spans of a request that it called are passed over. */
static bool note_holders(struct lane_reading *reading, const struct trace *trace, size_t root) {
    const struct trace_span *rows = trace->spans.items;
    size_t called_depth = SIZE_MAX;
    bool ok = note_holder(reading, &rows[root].span);
    for (size_t i = root + 1; ok && i < trace->spans.count && rows[i].depth > rows[root].depth; i++) {
        if (rows[i].depth > called_depth) continue;
        called_depth = span_is_local_root(&rows[i].span) ? rows[i].depth : SIZE_MAX;
        if (called_depth == SIZE_MAX) ok = note_holder(reading, &rows[i].span);
    }
    return ok;
}

static bool is_holding(const struct lane_reading *reading, const struct dictionary *dictionary,
                       const struct sample *sample) {
    const struct link *link = &dictionary->links.items[sample->link];
    struct slice name = dictionary_string(dictionary, dictionary->threads.items[sample->thread].name);
    return map_get(&reading->holder_names, hash_bytes(name)) ||
           map_get(&reading->holder_spans, id_number(link->span_id)) ||
           map_get(&reading->holder_spans, id_number(link->root_id));
}

static bool is_own(const struct span *request, const struct link *link) {
    if (id_number(link->root_id)) return id_number(link->root_id) == id_number(request->span_id);
    return id_number(link->span_id) == id_number(request->span_id) ||
           !memcmp(link->trace_id, request->trace_id, TRACE_ID_SIZE);
}

static struct slice state_of(const struct dictionary *dictionary, const struct sample *sample) {
    const struct value *state =
        dictionary_list_get(dictionary, sample->attributes, SLICE(ATTRIBUTE_THREAD_STATE));
    if (!state || state->kind != VALUE_STRING || thread_state_is_running(state->text))
        return SLICE("running");
    if (slice_is(state->text, "pinned")) return SLICE("pinned");
    return slice_is(state->text, "waiting_for_carrier") ? SLICE("waiting_for_carrier") : SLICE("waiting");
}

/* The function that the innermost call of `method` called, or 0. */
static uint32_t callee_of(const struct dictionary *dictionary, uint32_t stack, uint32_t method) {
    struct indices frames = dictionary_stack(dictionary, stack);
    uint32_t callee = 0;
    for (size_t i = 0; i < frames.count; i++) {
        uint32_t function = dictionary->locations.items[frames.items[i]].function;
        if (function == method) return callee;
        callee = function;
    }
    return 0;
}

/* Each single sample stands for the time around it. */
static struct thread_run run_of(struct lane_reading *reading, const struct dictionary *dictionary,
                                const struct sample *sample) {
    int64_t half_ns = MAX(sample->value, 0) / MAX(sample->count, 1) / 2;
    int64_t last_ns = sample_time_at(sample, MAX(sample->count - 1, 0));
    reading->methods.dictionary = dictionary;
    uint32_t method = stack_methods_innermost(&reading->methods, sample->stack);
    return (struct thread_run){
        .start_ns = MAX(clamped_subtract(sample->time_ns, half_ns), reading->request->start_ns),
        .end_ns = MIN(clamped_add(last_ns, half_ns), reading->request->end_ns),
        .method = method,
        .callee = callee_of(dictionary, sample->stack, method),
        .link = sample->link,
        .state = state_of(dictionary, sample)};
}

static bool take_sample(void *context, const struct dictionary *dictionary, const struct sample *sample) {
    struct lane_reading *reading = context;
    uint64_t key = thread_key(dictionary, sample->thread);
    bool is_holder = is_holding(reading, dictionary, sample);
    if (!sample->thread || !(is_holder || map_get(&reading->own_threads, key))) return true;
    struct thread_run run = run_of(reading, dictionary, sample);
    if (run.start_ns >= run.end_ns) return true;
    size_t position = map_get(&reading->lanes_by_thread, key);
    if (reading->runs.count == MOST_STRETCHES ||
        (!position && !is_holder && reading->lanes.count >= MOST_THREADS)) {
        reading->is_truncated = true;
        return true;
    }
    if (!position) {
        position = reading->lanes.count + 1;
        struct request_lane lane = {.thread = sample->thread, .own = EXTENT_EMPTY};
        if (!VECTOR_PUSH(&reading->lanes, lane) || !map_put(&reading->lanes_by_thread, key, position))
            return false;
    }
    struct request_lane *lane = &reading->lanes.items[position - 1];
    lane->is_holder |= is_holder;
    if (is_own(reading->request, &dictionary->links.items[sample->link]))
        extent_join(&lane->own, run.start_ns, run.end_ns);
    run.lane = (uint32_t)position - 1;
    return !reading->methods.failed && VECTOR_PUSH(&reading->runs, run);
}

/* Holders come first, so that no limit cuts them off. The rest are in the order in which they joined in. */
static int compare_runs(const void *first, const void *second, void *context) {
    const struct thread_run *a = first, *b = second;
    const struct request_lane *lanes = context, *of_a = &lanes[a->lane], *of_b = &lanes[b->lane];
    if (of_a->is_holder != of_b->is_holder) return COMPARE(of_b->is_holder, of_a->is_holder);
    if (of_a->own.start_ns != of_b->own.start_ns) return COMPARE(of_a->own.start_ns, of_b->own.start_ns);
    if (of_a->own.end_ns != of_b->own.end_ns) return COMPARE(of_b->own.end_ns, of_a->own.end_ns);
    return a->lane != b->lane ? COMPARE(a->lane, b->lane) : COMPARE(a->start_ns, b->start_ns);
}

static uint64_t request_of(const struct dictionary *dictionary, uint32_t number) {
    const struct link *link = &dictionary->links.items[number];
    return link_root_or_span_id(link);
}

/* Code that runs calls many things by turns, so only a wait is told by its callee. */
static bool are_alike(const struct dictionary *dictionary, const struct thread_run *a,
                      const struct thread_run *b) {
    return a->method == b->method && slice_equal(a->state, b->state) &&
           request_of(dictionary, a->link) == request_of(dictionary, b->link) &&
           (a->callee == b->callee || slice_is(a->state, "running"));
}

static void join_runs(struct lane_reading *reading, const struct dictionary *dictionary) {
    struct thread_run *runs = reading->runs.items;
    if (!runs) return;
    qsort_r(runs, reading->runs.count, sizeof *runs, compare_runs, reading->lanes.items);
    int64_t finest_ns = (reading->request->end_ns - reading->request->start_ns) / FINEST_PARTS;
    size_t kept = 1;
    for (size_t i = 1; i < reading->runs.count; i++) {
        struct thread_run *last = &runs[kept - 1], next = runs[i];
        /* Samples are seldom quite an interval apart. A gap of a whole one is time with no sample. */
        int64_t slack_ns = MIN(last->end_ns - last->start_ns, next.end_ns - next.start_ns) / 2;
        bool touches = last->lane == next.lane && next.start_ns - last->end_ns <= MIN(slack_ns, MARGIN_NS);
        if (touches && (are_alike(dictionary, last, &next) || last->end_ns - last->start_ns < finest_ns)) {
            last->end_ns = MAX(last->end_ns, next.end_ns);
            if (last->callee != next.callee) last->callee = 0;
            continue;
        }
        if (touches) next.start_ns = last->end_ns;
        if (next.start_ns < next.end_ns) runs[kept++] = next;
    }
    reading->is_truncated |= kept > MOST_RUNS;
    reading->runs.count = MIN(kept, MOST_RUNS);
}

static void write_method(struct buffer *out, const char *key, const struct dictionary *dictionary,
                         uint32_t function) {
    struct buffer name = {0};
    if (function) method_append_name(&name, dictionary, function);
    json_text(out, key, buffer_slice(&name));
    out->failed |= name.failed;
    buffer_free(&name);
}

static void write_run(struct buffer *out, const struct lane_reading *reading,
                      const struct dictionary *dictionary, const struct thread_run *run, int64_t origin_ns) {
    const struct link *link = &dictionary->links.items[run->link];
    json_open(out, NULL, '{');
    json_number(out, "offset_ns", run->start_ns - origin_ns);
    json_number(out, "duration_ns", run->end_ns - run->start_ns);
    json_text(out, "state", run->state);
    write_method(out, "method", dictionary, run->method);
    write_method(out, "callee", dictionary, run->callee);
    json_flag(out, "own", is_own(reading->request, link));
    /* A span that was not sampled was never sent. */
    static const struct link no_link;
    if (link->unsampled) link = &no_link;
    answer_id(out, "trace", link->trace_id, TRACE_ID_SIZE);
    answer_id(out, "span", id_number(link->root_id) ? link->root_id : link->span_id, SPAN_ID_SIZE);
    json_close(out, '}');
}

static void write_lanes(struct buffer *out, const struct lane_reading *reading,
                        const struct dictionary *dictionary, int64_t origin_ns) {
    const struct thread_run *runs = reading->runs.items;
    struct buffer pool = {0};
    for (size_t next = 0; next < reading->runs.count;) {
        uint32_t number = runs[next].lane;
        const struct request_lane *lane = &reading->lanes.items[number];
        const struct thread *thread = &dictionary->threads.items[lane->thread];
        json_open(out, NULL, '{');
        json_text(out, "name", dictionary_string(dictionary, thread->name));
        json_number(out, "id", thread->java_id ? thread->java_id : thread->os_id);
        json_text(out, "pool", pool_of_thread(&pool, dictionary, lane->thread));
        json_flag(out, "holder", lane->is_holder);
        json_open(out, "runs", '[');
        for (; next < reading->runs.count && runs[next].lane == number; next++)
            write_run(out, reading, dictionary, &runs[next], origin_ns);
        json_close(out, ']');
        json_close(out, '}');
    }
    out->failed |= pool.failed;
    buffer_free(&pool);
}

/* Leaves in the selection the type that has the request's samples: wall time, or else CPU time. */
static bool find_own_threads(struct query *query, struct lane_reading *reading, struct selection *selection,
                             struct sifted *sifted, struct error *err) {
    static const char *const types[] = {"wall", "cpu", "wall"};
    struct sieve_visitor visitor = {KEEP_THREADS, note_own_thread, reading};
    bool ok = true;
    for (size_t i = 0; ok && !reading->own_threads.count && i < COUNT_OF(types); i++) {
        selection->type_text = slice_of(types[i]);
        selection->kinds = profile_kinds_named(selection->type_text);
        batch_release(sifted->profile.batch);
        ok = sieve_visit(query, &(struct parameters){.selection = *selection}, visitor, sifted, err);
    }
    return ok;
}

static bool read_lanes(struct query *query, struct lane_reading *reading, const struct trace_span *root,
                       int64_t origin_ns, struct error *err) {
    struct selection selection = query->own.selection;
    selection.service = service_of(root->resource);
    struct selection meanwhile = selection_of_service(selection.tenant, selection.service);
    meanwhile.from.ns = root->span.start_ns;
    meanwhile.to.ns = clamped_add(root->span.end_ns, 1);
    struct store_coverage coverage;
    if (!store_coverage(query->reader, &meanwhile, &coverage, err)) return false;
    bool is_rolled_up = !coverage.jvm_ns;
    struct sifted own = {0}, all = {0};
    bool ok = find_own_threads(query, reading, &selection, &own, err);
    /* The samples name their JVM best, since a profiler may know no instance where the SDK made one up. */
    const struct resource *jvm = reading->own_threads.count ? own.profile.resource : root->resource;
    struct attribute_match instance = {SLICE("service.instance.id"),
                                       resource_text(jvm, "service.instance.id")};
    selection.attributes.items = &instance;
    selection.attributes.count = instance.value.size > 0;
    /* Of a request that has outlived its chunks, only its own samples are left. */
    if (!is_rolled_up) selection.traces.count = selection.spans.count = 0;
    selection.from.ns = clamped_subtract(root->span.start_ns, MARGIN_NS);
    selection.to.ns = clamped_add(root->span.end_ns, MARGIN_NS);
    struct sieve_visitor visitor = {KEEP_ALL, take_sample, reading};
    ok = ok && sieve_visit(query, &(struct parameters){.selection = selection}, visitor, &all, err);
    if (ok) {
        join_runs(reading, &all.profile.batch->dictionary);
        write_lanes(&query->out, reading, &all.profile.batch->dictionary, origin_ns);
    }
    batch_release(own.profile.batch);
    batch_release(all.profile.batch);
    return ok;
}

static void lane_reading_free(struct lane_reading *reading) {
    map_free(&reading->own_threads);
    map_free(&reading->holder_names);
    map_free(&reading->holder_spans);
    map_free(&reading->lanes_by_thread);
    VECTOR_FREE(&reading->lanes);
    VECTOR_FREE(&reading->runs);
    stack_methods_free(&reading->methods);
}

bool query_lanes(struct query *query, struct error *err) {
    const struct selection *selection = &query->own.selection;
    if (selection->spans.count > 1) return error_set(err, ERROR_INPUT, "span: give it only once");
    struct trace trace = {0};
    struct lane_reading reading = {0};
    bool ok = query_read_trace(query, &trace, err);
    json_open(&query->out, "threads", '[');
    for (size_t i = 0; ok && i < trace.spans.count; i++) {
        const struct trace_span *row = &trace.spans.items[i];
        if (id_number(row->span.span_id) != id_number(selection->spans.items[0].span_id)) continue;
        reading.request = &row->span;
        ok = (note_holders(&reading, &trace, i) || error_no_memory(err)) &&
             read_lanes(query, &reading, row, trace_start_ns(&trace), err);
    }
    json_close(&query->out, ']');
    json_flag(&query->out, "truncated", reading.is_truncated);
    lane_reading_free(&reading);
    trace_free(&trace);
    return ok;
}
