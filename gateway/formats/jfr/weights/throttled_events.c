/* The JDK leaves out events below a threshold and, since JDK 25, above a rate. Exceptions are also counted,
 * so they can be scaled. The others are lower bounds. */
#include "formats/jfr/weights/samples.h"
#include "formats/jfr/weights/weights.h"

#include <math.h>

/* The JVM's count of all throwables, about once a second. */
struct throwable_count {
    int64_t time_ns, total;
    size_t samples; /* Since the count before. */
    double weight;  /* Of each of those. */
};

static int compare_times(const void *left, const void *right) {
    const struct throwable_count *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

/* The count that ends the stretch in which a time lies: 0 before the first, and `count` after the last. */
static size_t stretch_of(const struct throwable_count *counts, size_t count, int64_t time_ns) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (counts[middle].time_ns < time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* False if the chunk has too few counts. */
static bool scale_exceptions(struct event_reader *reader, struct profile *profile) {
    struct jfr_chunk *chunk = reader->chunk;
    const char *name = "jdk.ExceptionStatistics";
    struct throwable_count *counts =
        ARENA_NEW(&chunk->scratch, struct throwable_count, jfr_count_events(chunk, name) + 1);
    size_t count = 0;
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, slice_of(name))};
    while (counts && jfr_events_next(chunk, &events))
        counts[count++] =
            (struct throwable_count){.time_ns = jfr_event_time_ns(chunk, events.plan, events.slots),
                                     .total = jfr_number(chunk, events.plan, events.slots, COUNTER_TOTAL)};
    if (count < 2) return false;
    qsort(counts, count, sizeof *counts, compare_times);
    VECTOR_EACH(sample, &profile->samples) counts[stretch_of(counts, count, sample->time_ns)].samples++;
    for (size_t i = 1; i < count; i++) {
        double thrown = (double)clamped_subtract(counts[i].total, counts[i - 1].total);
        counts[i].weight = counts[i].samples ? MAX(thrown / (double)counts[i].samples, 1) : 1;
    }
    /* The chunk's ends are taken to be like the stretches beside them. */
    counts[0].weight = counts[1].weight;
    counts[count].weight = counts[count - 1].weight;
    double owed = 0;
    VECTOR_EACH(sample, &profile->samples) {
        owed += counts[stretch_of(counts, count, sample->time_ns)].weight;
        sample->value = clamp_to_integer(round(owed));
        owed -= (double)sample->value;
    }
    return true;
}

/* The JDK records an Error twice: in Throwable's constructor, and again in its own. */
static void remove_second_events_of_errors(struct event_reader *reader, struct profile *profile) {
    const struct dictionary *dictionary = &reader->batch->dictionary;
    uint32_t constructor = dictionary_find_string(dictionary, SLICE("java.lang.Error.<init>"));
    if (!constructor || !dictionary_find_string(dictionary, SLICE("java.lang.Throwable.<init>"))) return;
    VECTOR_EACH(sample, &profile->samples)
        if (leaf_name_of(dictionary, sample->stack) == constructor) sample->count = SAMPLE_REMOVED;
    remove_marked_samples(profile);
}

static void weigh_exceptions(struct event_reader *reader) {
    struct profile *profile = sampled_profile(reader, PROFILE_EXCEPTION);
    if (!profile) return;
    /* Else these are errors alone, or Datadog's samples. */
    if (!jfr_count_events(reader->chunk, "jdk.JavaExceptionThrow")) {
        mark_lower_bound(reader, PROFILE_EXCEPTION);
        return;
    }
    bool is_throttled = reader->intervals.throttled & PROFILE_KIND_BIT(PROFILE_EXCEPTION);
    if (is_throttled && !scale_exceptions(reader, profile)) mark_lower_bound(reader, PROFILE_EXCEPTION);
    remove_second_events_of_errors(reader, profile);
}

/* In older JVMs, code from the C1 compiler takes new TLABs and large arrays from the heap with no event. */
static void check_tlab_events(struct event_reader *reader) {
    const int64_t first_java_that_reports_all = 10;
    int64_t version = reader->stated.java_version;
    if (!version || version >= first_java_that_reports_all) return;
    for (enum profile_kind kind = PROFILE_ALLOC_IN_TLAB; kind <= PROFILE_ALLOC_OUTSIDE_TLAB; kind++)
        if (sampled_profile(reader, kind)) mark_lower_bound(reader, kind);
}

void weigh_throttled_events(struct event_reader *reader) {
    const struct intervals *intervals = &reader->intervals;
    uint32_t partial = intervals->thresholded | intervals->throttled;
    /* Parks on locks are in the lock profile too. */
    if (partial & intervals->recorded & PROFILE_KIND_BIT(PROFILE_PARK))
        mark_lower_bound(reader, PROFILE_LOCK);
    partial &= intervals->recorded & ~PROFILE_KIND_BIT(PROFILE_EXCEPTION);
    reader->batch->lower_bounds |= partial & reader->options->kinds;
    weigh_exceptions(reader);
    check_tlab_events(reader);
}
