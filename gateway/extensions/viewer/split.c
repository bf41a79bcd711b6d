/* Where each span's time went, by the rules of correlate's attributes. Those are only on real spans, and
 * leave out a span's children, while a bar of a waterfall needs all that it covers. */
#include "extensions/viewer/split.h"

#include "base/clock.h"
#include "formats/otlp/span.h"

/* This bounds the work for a span with very many inferred ones. Past it, inferred spans get no samples. */
#define MOST_SAMPLE_VISITS 100000000

enum thread_use { ON_CPU, RUNNING, ASLEEP, LOCKED_OUT, ACTIVITY_COUNT };

struct linked_sample {
    const struct sample *sample;
    enum thread_use activity;
    const struct linked_sample *next;
};

struct activity_times {
    int64_t ns[ACTIVITY_COUNT];
};

struct row_times {
    size_t real; /* The row itself, or the real span that it was inferred from; or TRACE_NO_SPAN. */
    const struct linked_sample *samples;
    struct activity_times own, beneath; /* The second is of real spans. */
    bool cpu_from_wall;
};

struct splitter {
    const struct trace_span *rows;
    const struct dictionary *dictionary;
    struct row_times *times; /* There is one for each row. */
    struct map real_rows;    /* It maps a span ID to its row, plus 1. */
    struct map lock_waits;   /* Its keys are made of their thread and start. */
    struct arena *arena;
    size_t visits;
};

static struct slice sample_text(const struct splitter *splitter, const struct sample *sample,
                                const char *key) {
    const struct value *value = dictionary_list_get(splitter->dictionary, sample->attributes, slice_of(key));
    return value && value->kind == VALUE_STRING ? value->text : (struct slice){0};
}

static uint64_t wait_key(const struct sample *sample) {
    return hash_pair(sample->thread, (uint64_t)sample->time_ns);
}

/* A park on a lock is in the lock profile too, except in data from before version 2 of the store. */
static bool note_lock_waits(struct splitter *splitter, const struct profile *profile) {
    if (profile->type.kind != PROFILE_LOCK) return true;
    VECTOR_EACH(sample, &profile->samples)
        if (!map_put(&splitter->lock_waits, wait_key(sample), 1)) return false;
    return true;
}

/* ACTIVITY_COUNT for a sample that is none of them. */
static enum thread_use activity_of(const struct splitter *splitter, enum profile_kind kind,
                                   const struct sample *sample) {
    switch (kind) {
    case PROFILE_CPU: return ON_CPU;
    case PROFILE_WALL:
        return thread_state_is_running(sample_text(splitter, sample, ATTRIBUTE_THREAD_STATE)) ? RUNNING
                                                                                              : ASLEEP;
    case PROFILE_LOCK: return LOCKED_OUT;
    case PROFILE_PARK:
        if (map_get(&splitter->lock_waits, wait_key(sample))) return ACTIVITY_COUNT;
        return class_is_a_lock(sample_text(splitter, sample, ATTRIBUTE_OBJECT_CLASS)) ? LOCKED_OUT
                                                                                      : ACTIVITY_COUNT;
    default: return ACTIVITY_COUNT;
    }
}

static void add_time(struct activity_times *sum, enum thread_use activity, int64_t ns) {
    sum->ns[activity] = clamped_add(sum->ns[activity], ns);
}

static void add_times(struct activity_times *sum, const struct activity_times *part) {
    for (enum thread_use activity = 0; activity < ACTIVITY_COUNT; activity++)
        add_time(sum, activity, part->ns[activity]);
}

static bool link_samples(struct splitter *splitter, const struct profile *profile) {
    VECTOR_EACH(sample, &profile->samples) {
        size_t row =
            map_get(&splitter->real_rows, id_number(splitter->dictionary->links.items[sample->link].span_id));
        enum thread_use activity = activity_of(splitter, profile->type.kind, sample);
        if (!row || activity == ACTIVITY_COUNT || sample->value <= 0) continue;
        struct row_times *of_row = &splitter->times[row - 1];
        struct linked_sample *linked = ARENA_NEW(splitter->arena, struct linked_sample, 1);
        if (!linked) return false;
        *linked = (struct linked_sample){sample, activity, of_row->samples};
        of_row->samples = linked;
        add_time(&of_row->own, activity, sample->value);
    }
    return true;
}

static int64_t overlap_ns(const struct span *span, int64_t start_ns, int64_t length_ns) {
    int64_t from_ns = MAX(start_ns, span->start_ns),
            to_ns = MIN(clamped_add(start_ns, length_ns), span->end_ns);
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

static int64_t part_inside(const struct span *span, const struct linked_sample *linked) {
    const struct sample *sample = linked->sample;
    /* A wait that was sampled weighs more than its own length. */
    int64_t wait_ns = wait_length_ns(sample);
    if (linked->activity == LOCKED_OUT)
        return share_of(sample->value, overlap_ns(span, sample->time_ns, wait_ns), wait_ns);
    int64_t first = sample_count_before(sample, span->start_ns),
            end = sample_count_before(sample, span->end_ns);
    return first < end ? sample_part(sample, first, end).value : 0;
}

static void add_inferred_times(struct splitter *splitter, const struct span *span, struct row_times *of_row) {
    struct value wanted = {0};
    bool names_thread =
        otlp_span_attribute(span->bytes, SLICE(ATTRIBUTE_THREAD_ID), &wanted) && wanted.kind == VALUE_INT;
    for (const struct linked_sample *linked = splitter->times[of_row->real].samples;
         linked && splitter->visits++ < MOST_SAMPLE_VISITS; linked = linked->next) {
        const struct thread *thread = &splitter->dictionary->threads.items[linked->sample->thread];
        if (!names_thread || wanted.integer == (thread->java_id ? thread->java_id : thread->os_id))
            add_time(&of_row->own, linked->activity, part_inside(span, linked));
    }
}

/* Negative unless it is a number that a time can be. */
static int64_t ms_as_ns(struct value ms) {
    double ns = (ms.kind == VALUE_DOUBLE ? ms.real
                 : ms.kind == VALUE_INT  ? (double)ms.integer
                                         : -1) *
                (double)NS_PER_MS;
    return ns >= 0 && ns < 1e18 ? (int64_t)ns : -1;
}

static int64_t attribute_ns(const struct span *span, struct slice key) {
    struct value ms;
    return otlp_span_attribute(span->bytes, key, &ms) ? ms_as_ns(ms) : -1;
}

bool span_next_event(struct cursor *in, struct span_event *event) {
    for (struct wire_field field; wire_next(in, &field);) {
        if (field.tag != WIRE_TAG(OTLP_SPAN_EVENTS, WIRE_BYTES)) continue;
        *event =
            (struct span_event){.name = otlp_field_bytes(field.bytes, OTLP_EVENT_NAME), .bytes = field.bytes};
        for (struct cursor inside = cursor_over(event->bytes); wire_next(&inside, &field);)
            if (field.tag == WIRE_TAG(OTLP_EVENT_TIME, WIRE_FIXED64))
                event->time_ns = (int64_t)MIN(field.value, INT64_MAX);
        return true;
    }
    return false;
}

static int64_t pause_length_ns(const struct span_event *event) {
    if (!slice_is(event->name, "profgate.gc_pause")) return 0;
    struct cursor in = cursor_over(event->bytes);
    struct slice key;
    for (struct value value; otlp_next_attribute(&in, OTLP_EVENT_ATTRIBUTES, &key, &value);)
        if (slice_is(key, "duration_ms")) return MAX(ms_as_ns(value), 0);
    return 0;
}

/* A real span has events only for its longer pauses. The rest of its total is spread evenly. */
static int64_t paused_ns(const struct span *span, const struct span *real) {
    int64_t inside_ns = 0, rest_ns = attribute_ns(real, SLICE("profgate.gc_pause_ms"));
    if (span == real && rest_ns >= 0) return rest_ns;
    struct cursor in = cursor_over(real->bytes);
    for (struct span_event event; span_next_event(&in, &event);) {
        int64_t length_ns = pause_length_ns(&event);
        inside_ns = clamped_add(inside_ns, overlap_ns(span, event.time_ns, length_ns));
        rest_ns = clamped_subtract(rest_ns, overlap_ns(real, event.time_ns, length_ns));
    }
    int64_t whole_ns = real->end_ns - real->start_ns;
    if (rest_ns <= 0 || whole_ns <= 0) return inside_ns;
    return clamped_add(inside_ns, share_of(rest_ns, overlap_ns(span, real->start_ns, whole_ns), whole_ns));
}

static bool same_jvm(const struct trace_span *a, const struct trace_span *b) {
    static const char *const keys[] = {"service.name", "service.instance.id"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!slice_equal(resource_text(a->resource, keys[i]), resource_text(b->resource, keys[i])))
            return false;
    return true;
}

/* The rows beneath it must be split already. */
static void split_row(struct splitter *splitter, size_t at, struct time_split *split) {
    const struct trace_span *rows = splitter->rows, *row = &rows[at];
    struct row_times *of_row = &splitter->times[at];
    if (of_row->real == TRACE_NO_SPAN) return;
    if (row->is_inferred) add_inferred_times(splitter, &row->span, of_row);
    struct activity_times all = of_row->own;
    if (splitter->times[of_row->real].cpu_from_wall) all.ns[ON_CPU] = all.ns[RUNNING];
    add_times(&all, &of_row->beneath);
    int64_t gc_ns = paused_ns(&row->span, &rows[of_row->real].span);
    *split = (struct time_split){.cpu_ns = all.ns[ON_CPU],
                                 .lock_ns = all.ns[LOCKED_OUT],
                                 .gc_ns = gc_ns,
                                 .wait_ns = MAX(all.ns[ASLEEP] - clamped_add(all.ns[LOCKED_OUT], gc_ns), 0)};
    /* A server's time is already there as its client's waiting, also where a JVM calls itself. */
    if (row->parent != TRACE_NO_SPAN && row->span.kind != SPAN_KIND_SERVER &&
        same_jvm(row, &rows[row->parent]))
        add_times(&splitter->times[row->parent].beneath, row->is_inferred ? &of_row->beneath : &all);
}

const struct time_split *split_trace(const struct trace *trace, const struct batch *samples,
                                     struct arena *arena) {
    size_t count = trace->spans.count;
    struct time_split *splits = ARENA_NEW(arena, struct time_split, count + 1);
    struct row_times *times = ARENA_NEW(arena, struct row_times, count + 1);
    struct splitter splitter = {trace->spans.items, &samples->dictionary, times, .arena = arena};
    bool ok = splits && times && map_reserve(&splitter.real_rows, count);
    for (size_t at = 0; ok && at < count; at++) {
        const struct trace_span *row = &splitter.rows[at];
        if (row->is_inferred) {
            times[at].real = row->parent == TRACE_NO_SPAN ? TRACE_NO_SPAN : times[row->parent].real;
        } else {
            times[at].real = at;
            map_put(&splitter.real_rows, id_number(row->span.span_id), at + 1);
        }
    }
    VECTOR_EACH(profile, &samples->profiles) ok = ok && note_lock_waits(&splitter, *profile);
    VECTOR_EACH(profile, &samples->profiles) ok = ok && link_samples(&splitter, *profile);
    /* Where CPU time is sampled, correlate has said that a span with no such sample took none. */
    for (size_t at = 0; ok && at < count; at++)
        times[at].cpu_from_wall =
            !times[at].own.ns[ON_CPU] && attribute_ns(&splitter.rows[at].span, SLICE("profgate.cpu_ms"));
    for (size_t at = count; ok && at--;) split_row(&splitter, at, &splits[at]);
    map_free(&splitter.real_rows);
    map_free(&splitter.lock_waits);
    return ok ? splits : NULL;
}
