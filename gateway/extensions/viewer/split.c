/* Where each span's time went, by the rules of correlate's attributes. Those are only on real spans, and
 * leave out a span's children, while a bar of a waterfall needs all that it covers. */
#include "base/clock.h"
#include "base/map.h"
#include "extensions/viewer/waterfall.h"
#include "formats/otlp/span.h"

/* For a span with very many inferred ones. Past it, the rest of the trace's get no samples. */
#define MOST_SAMPLE_VISITS 100000000

enum activity { ON_CPU, RUNNING, ASLEEP, LOCKED_OUT, ACTIVITY_COUNT };

struct linked_sample {
    const struct sample *sample;
    enum activity activity;
    const struct linked_sample *next;
};

struct tally {
    int64_t ns[ACTIVITY_COUNT];
};

struct account {
    size_t real; /* The row itself, or the real span that it was inferred from; or WATERFALL_NO_ROW. */
    const struct linked_sample *samples;
    struct tally own, beneath; /* The second is of real spans. */
    bool cpu_from_wall;
};

struct splitter {
    struct waterfall *waterfall;
    const struct dictionary *dictionary;
    struct account *accounts; /* By row. */
    struct map real_rows;     /* By span ID, plus 1. */
    struct map lock_waits;    /* By their thread and start. */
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
static enum activity activity_of(const struct splitter *splitter, enum profile_kind kind,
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

static void add_time(struct tally *tally, enum activity activity, int64_t ns) {
    tally->ns[activity] = clamped_add(tally->ns[activity], ns);
}

static void add_tally(struct tally *sum, const struct tally *part) {
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        add_time(sum, activity, part->ns[activity]);
}

static bool link_samples(struct splitter *splitter, const struct profile *profile) {
    VECTOR_EACH(sample, &profile->samples) {
        size_t row =
            map_get(&splitter->real_rows, id_number(splitter->dictionary->links.items[sample->link].span_id));
        enum activity activity = activity_of(splitter, profile->type.kind, sample);
        if (!row || activity == ACTIVITY_COUNT || sample->value <= 0) continue;
        struct account *account = &splitter->accounts[row - 1];
        struct linked_sample *linked = ARENA_NEW(splitter->arena, struct linked_sample, 1);
        if (!linked) return false;
        *linked = (struct linked_sample){sample, activity, account->samples};
        account->samples = linked;
        add_time(&account->own, activity, sample->value);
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
    if (linked->activity == LOCKED_OUT) {
        /* A wait that was sampled weighs more than its own length. */
        int64_t length_ns = sample->span_ns ? sample->span_ns : sample->value;
        return share_of(sample->value, overlap_ns(span, sample->time_ns, length_ns), length_ns);
    }
    int64_t first = sample_count_before(sample, span->start_ns),
            end = sample_count_before(sample, span->end_ns);
    return first < end ? sample_part(sample, first, end).value : 0;
}

static void tally_inferred(struct splitter *splitter, const struct span *span, struct account *account) {
    struct value wanted = {0};
    bool names_thread =
        otlp_span_attribute(span->bytes, SLICE(ATTRIBUTE_THREAD_ID), &wanted) && wanted.kind == VALUE_INT;
    for (const struct linked_sample *linked = splitter->accounts[account->real].samples;
         linked && splitter->visits++ < MOST_SAMPLE_VISITS; linked = linked->next) {
        const struct thread *thread = &splitter->dictionary->threads.items[linked->sample->thread];
        if (!names_thread || wanted.integer == (thread->java_id ? thread->java_id : thread->os_id))
            add_time(&account->own, linked->activity, part_inside(span, linked));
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

static bool same_jvm(const struct store_span *a, const struct store_span *b) {
    static const char *const keys[] = {"service.name", "service.instance.id"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!slice_equal(resource_text(a->resource, keys[i]), resource_text(b->resource, keys[i])))
            return false;
    return true;
}

/* After the rows beneath it. */
static void settle(struct splitter *splitter, size_t at) {
    struct waterfall_row *rows = splitter->waterfall->rows, *row = &rows[at];
    struct account *account = &splitter->accounts[at];
    if (account->real == WATERFALL_NO_ROW) return;
    if (row->stored->is_inferred) tally_inferred(splitter, &row->stored->span, account);
    struct tally all = account->own;
    if (splitter->accounts[account->real].cpu_from_wall) all.ns[ON_CPU] = all.ns[RUNNING];
    add_tally(&all, &account->beneath);
    int64_t gc_ns = paused_ns(&row->stored->span, &rows[account->real].stored->span);
    row->split =
        (struct time_split){.cpu_ns = all.ns[ON_CPU],
                            .lock_ns = all.ns[LOCKED_OUT],
                            .gc_ns = gc_ns,
                            .wait_ns = MAX(all.ns[ASLEEP] - clamped_add(all.ns[LOCKED_OUT], gc_ns), 0)};
    /* A server's time is already there as its client's waiting, also where a JVM calls itself. */
    if (row->parent != WATERFALL_NO_ROW && row->stored->span.kind != SPAN_KIND_SERVER &&
        same_jvm(row->stored, rows[row->parent].stored))
        add_tally(&splitter->accounts[row->parent].beneath,
                  row->stored->is_inferred ? &account->beneath : &all);
}

bool waterfall_split(struct waterfall *waterfall, const struct batch *samples, struct arena *arena) {
    struct splitter splitter = {.waterfall = waterfall,
                                .dictionary = &samples->dictionary,
                                .accounts = ARENA_NEW(arena, struct account, waterfall->count + 1),
                                .arena = arena};
    bool ok = splitter.accounts && map_reserve(&splitter.real_rows, waterfall->count);
    for (size_t at = 0; ok && at < waterfall->count; at++) {
        const struct waterfall_row *row = &waterfall->rows[at];
        splitter.accounts[at].real = !row->stored->is_inferred         ? at
                                     : row->parent == WATERFALL_NO_ROW ? WATERFALL_NO_ROW
                                                                       : splitter.accounts[row->parent].real;
        if (!row->stored->is_inferred)
            map_put(&splitter.real_rows, id_number(row->stored->span.span_id), at + 1);
    }
    VECTOR_EACH(profile, &samples->profiles) ok = ok && note_lock_waits(&splitter, *profile);
    VECTOR_EACH(profile, &samples->profiles) ok = ok && link_samples(&splitter, *profile);
    /* Where CPU time is sampled, correlate has said that a span with no such sample took none. */
    for (size_t at = 0; ok && at < waterfall->count; at++)
        splitter.accounts[at].cpu_from_wall =
            !splitter.accounts[at].own.ns[ON_CPU] &&
            attribute_ns(&waterfall->rows[at].stored->span, SLICE("profgate.cpu_ms"));
    for (size_t at = waterfall->count; ok && at--;) settle(&splitter, at);
    map_free(&splitter.real_rows);
    map_free(&splitter.lock_waits);
    return ok;
}
