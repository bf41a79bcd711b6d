#include "store/format/chunk_encoder.h"
#include "store/format/entries.h"

struct group {
    uint32_t stack, list;
    int64_t count, value;
};

struct groups {
    struct map numbers; /* From 1. */
    VECTOR(struct group) list;
};

/* A thread's samples follow one another in stack, link and time. They come nearly in order
 * of time already. */
static const struct sample **order_by_thread(struct chunk_encoder *encoder, const struct profile *profile) {
    size_t threads = encoder->batch->dictionary.threads.count;
    size_t *starts = calloc(threads + 1, sizeof *starts);
    const struct sample **order = starts ? calloc(profile->samples.count + 1, sizeof *order) : NULL;
    if (order) {
        VECTOR_EACH(sample, &profile->samples) starts[sample->thread + 1]++;
        for (size_t i = 1; i < threads; i++) starts[i] += starts[i - 1];
        VECTOR_EACH(sample, &profile->samples) order[starts[sample->thread]++] = sample;
    }
    free(starts);
    return order;
}

static int64_t usual_value(const struct profile *profile) {
    if (!profile->samples.count) return 0;
    const struct sample *first = profile->samples.items;
    int64_t usual = first->count > 0 ? first->value / first->count : 0;
    size_t fitting = 0;
    VECTOR_EACH(sample, &profile->samples) fitting += sample->value == usual_value_of(sample->count, usual);
    return 2 * fitting > profile->samples.count ? usual : 0;
}

/* Gives the sample's number in SAMPLE_GROUPS. `last` is the group of the sample before, from 1. */
static uint64_t enter_group(struct chunk_encoder *encoder, struct groups *groups, const struct sample *sample,
                            uint64_t *last) {
    uint64_t key = (uint64_t)sample->stack << 32 | sample->attributes,
             number = map_get(&groups->numbers, key);
    uint64_t code = !number ? 0 : number == *last ? 1 : number + 1;
    if (!number) {
        struct group group = {.stack = number_of(&encoder->stacks, sample->stack),
                              .list = number_of(&encoder->lists, sample->attributes)};
        if (!VECTOR_PUSH(&groups->list, group) || !map_put(&groups->numbers, key, groups->list.count)) {
            encoder->out->failed = true;
            return 0;
        }
        number = groups->list.count;
    }
    struct group *group = &groups->list.items[number - 1];
    group->count = clamped_add(group->count, sample->count);
    group->value = clamped_add(group->value, sample->value);
    *last = number;
    return code;
}

static void put_samples(struct chunk_encoder *encoder, const struct sample **order, size_t count,
                        int64_t usual, struct groups *groups) {
    struct buffer *columns = encoder->columns.columns;
    struct sample last = {0};
    uint64_t last_group = 0;
    for (size_t i = 0; i < count; i++) {
        struct sample sample = *order[i];
        column_put(&columns[SAMPLE_GROUPS], enter_group(encoder, groups, &sample, &last_group));
        sample.thread = number_of(&encoder->threads, sample.thread);
        sample.link = number_of(&encoder->links, sample.link);
        column_put_near(&columns[SAMPLE_THREADS], sample.thread, last.thread);
        column_put_near(&columns[SAMPLE_TIMES], sample.time_ns, last.time_ns);
        column_put_near(&columns[SAMPLE_SPANS], MAX(sample.span_ns, 0), 0);
        column_put_near(&columns[SAMPLE_COUNTS], sample.count, 0);
        column_put_near(&columns[SAMPLE_VALUES], sample.value, usual_value_of(sample.count, usual));
        column_put_near(&columns[SAMPLE_LINKS], sample.link, last.link);
        last = sample;
    }
}

static void put_totals(struct chunk_encoder *encoder, const struct profile *profile, struct extent window,
                       int64_t usual, const struct groups *groups) {
    struct buffer *columns = encoder->columns.columns;
    const int64_t head[] = {profile->period, window.start_ns, window.end_ns, usual};
    for (size_t i = 0; i < COUNT_OF(head); i++) column_put_near(&columns[TOTALS_HEAD], head[i], 0);
    size_t stacks = wire_begin(encoder->out, PARCEL_STACKS);
    VECTOR_EACH(group, &groups->list) {
        column_put(encoder->out, group->stack);
        column_put(&columns[TOTALS_LISTS], group->list);
        column_put_near(&columns[TOTALS_COUNTS], group->count, 0);
        column_put_near(&columns[TOTALS_VALUES], group->value, usual_value_of(group->count, usual));
    }
    wire_end(encoder->out, stacks);
}

/* A sample with no time lies in all of the window. One that is known at one end only is a moment. */
static struct extent extent_of(const struct profile *profile, int64_t now_ns, struct extent *window) {
    struct extent extent = EXTENT_EMPTY;
    bool needs_window = profile->start_ns || profile->end_ns || !profile->samples.count;
    VECTOR_EACH(sample, &profile->samples) {
        needs_window |= !sample->time_ns;
        if (!sample->time_ns) continue;
        extent_add(&extent, sample->time_ns);
        extent_add(&extent, clamped_add(sample->time_ns, sample->span_ns));
    }
    int64_t start_ns = profile->start_ns ? profile->start_ns : profile->end_ns ? profile->end_ns : now_ns;
    *window = needs_window ? (struct extent){start_ns, MAX(start_ns, profile->end_ns)} : extent;
    extent_add(&extent, window->start_ns);
    extent_add(&extent, window->end_ns);
    return extent;
}

bool chunk_encode_profile(struct chunk_encoder *encoder, const struct profile *profile, int64_t now_ns,
                          struct error *err) {
    const struct sample **order = order_by_thread(encoder, profile);
    if (!order) return error_no_memory(err);
    struct buffer *out = encoder->out;
    struct extent window, extent = extent_of(profile, now_ns, &window);
    extent_add(&encoder->extent, extent.start_ns);
    extent_add(&encoder->extent, extent.end_ns);
    const int64_t facts[] = {profile->type.kind, extent.start_ns, extent.end_ns, profile_total(profile),
                             profile_count(profile)};
    encoder->unlabelled_digest += hash_stable(slice_from(facts, sizeof facts), 0);

    size_t start = wire_begin(out, PARCEL_PROFILE);
    parcel_put_extent(out, extent);
    size_t type = wire_begin(out, PARCEL_TYPE);
    entry_put_type(out, &encoder->batch->dictionary, profile);
    wire_end(out, type);
    struct groups groups = {0};
    int64_t usual = usual_value(profile);
    put_samples(encoder, order, profile->samples.count, usual, &groups);
    bool ok = parcel_put_columns(out, PARCEL_SAMPLES, &encoder->columns, err);
    put_totals(encoder, profile, window, usual, &groups);
    ok = ok && parcel_put_columns(out, PARCEL_TOTALS, &encoder->columns, err);
    wire_end(out, start);
    map_free(&groups.numbers);
    VECTOR_FREE(&groups.list);
    free(order);
    return ok;
}
