#include "extensions/viewer/sieve.h"

#include "model/idle.h"
#include "model/thread_pool.h"

enum judgement { UNJUDGED, PASSES, FAILS };

struct sieve {
    const struct parameters *side;
    unsigned keep;
    struct sieve_visitor visitor;
    bool hides_idle;
    struct idle_test idle;
    struct map by_function, by_stack, by_thread; /* They hold an enum judgement. */
    struct buffer pool;
    int64_t idle_weight;
    bool failed;
};

struct slice pool_of_thread(struct buffer *room, const struct dictionary *dictionary, uint32_t thread) {
    room->size = 0;
    thread_pool_append_name(room, dictionary, thread);
    return room->size ? buffer_slice(room) : SLICE(POOL_OF_UNNAMED_THREADS);
}

/* `Class#method` stands for that class in any package. */
static bool is_named(struct slice frame, struct slice method) {
    size_t hash = slice_find(method, SLICE("#"));
    if (hash == SLICE_NOT_FOUND || frame.size < method.size) return slice_equal(frame, method);
    if (slice_equal(frame, method)) return true;
    size_t start = frame.size - method.size;
    struct slice tail = slice_skip(frame, start);
    return (!start || frame.data[start - 1] == '.') && tail.data[hash] == '.' &&
           slice_equal(slice_head(tail, hash), slice_head(method, hash)) &&
           slice_equal(slice_skip(tail, hash + 1), slice_skip(method, hash + 1));
}

static bool remember(struct sieve *sieve, struct map *verdicts, uint32_t key, bool is_present) {
    sieve->failed |= !map_put(verdicts, key, is_present ? PASSES : FAILS);
    return is_present;
}

static bool is_the_method(struct sieve *sieve, const struct dictionary *dictionary, uint32_t location) {
    uint32_t function = dictionary->locations.items[location].function;
    uint64_t known = map_get(&sieve->by_function, function);
    if (known) return known == PASSES;
    bool is_it = is_named(dictionary_name_at(dictionary, location), sieve->side->method);
    return remember(sieve, &sieve->by_function, function, is_it);
}

static bool has_method(struct sieve *sieve, const struct dictionary *dictionary, uint32_t stack) {
    uint64_t known = map_get(&sieve->by_stack, stack);
    if (known) return known == PASSES;
    struct indices frames = dictionary_stack(dictionary, stack);
    bool is_present = false;
    for (size_t i = 0; !is_present && i < frames.count; i++)
        is_present = is_the_method(sieve, dictionary, frames.items[i]);
    return remember(sieve, &sieve->by_stack, stack, is_present);
}

static bool is_in_pool(struct sieve *sieve, const struct dictionary *dictionary, uint32_t thread) {
    uint64_t known = map_get(&sieve->by_thread, thread);
    if (known) return known == PASSES;
    bool is_inside = slice_equal(pool_of_thread(&sieve->pool, dictionary, thread), sieve->side->pool);
    return remember(sieve, &sieve->by_thread, thread, is_inside);
}

/* Leaves of a batched sample the weight of those that lie in the stripe. It goes a period at a time. */
static bool cut_to_stripe(struct sample *sample, struct stripe stripe) {
    if (sample->count < 2 || !sample->span_ns) {
        int64_t phase_ns = sample->time_ns % stripe.period_ns;
        return phase_ns >= stripe.from_ns && phase_ns < stripe.to_ns;
    }
    int64_t value = 0, count = 0;
    for (int64_t next = 0; next < sample->count;) {
        int64_t time_ns = sample_time_at(sample, next), start_ns = time_ns - time_ns % stripe.period_ns;
        int64_t first = sample_count_before(sample, clamped_add(start_ns, stripe.from_ns));
        int64_t end = sample_count_before(sample, clamped_add(start_ns, stripe.to_ns));
        if (first < end) value = clamped_add(value, sample_part(sample, first, end).value);
        count += end - first;
        next = MAX(sample_count_before(sample, clamped_add(start_ns, stripe.period_ns)), next + 1);
    }
    sample->value = value;
    sample->count = count;
    return count > 0;
}

static bool passes(struct sieve *sieve, const struct dictionary *dictionary, struct sample *sample) {
    const struct parameters *side = sieve->side;
    if (side->pool.size && !is_in_pool(sieve, dictionary, sample->thread)) return false;
    if (side->method.size && !has_method(sieve, dictionary, sample->stack)) return false;
    if (side->stripe.period_ns && !cut_to_stripe(sample, side->stripe)) return false;
    if (!sieve->hides_idle) return true;
    /* Most routes read no links, and all must agree on what is idle. */
    struct sample unlinked = *sample;
    unlinked.link = 0;
    sieve->idle.methods.dictionary = dictionary;
    if (!sample_is_idle(&sieve->idle, &unlinked)) return true;
    int64_t weight = side->export.encoding.counts ? sample->count : sample->value;
    sieve->idle_weight = clamped_add(sieve->idle_weight, weight);
    return false;
}

static bool sift(void *context, const struct dictionary *dictionary, struct sample *sample) {
    struct sieve *sieve = context;
    if (!passes(sieve, dictionary, sample)) return false;
    if (sieve->visitor.visit) {
        sieve->failed |= !sieve->visitor.visit(sieve->visitor.context, dictionary, sample);
        return false;
    }
    if (!(sieve->keep & KEEP_THREADS)) sample->thread = 0;
    if (!(sieve->keep & KEEP_ATTRIBUTES)) sample->attributes = 0;
    return true;
}

/* Only wall time has idle threads, and a request has none. */
static bool hides_idle(const struct parameters *side) {
    const struct selection *selection = &side->selection;
    return side->hide_idle && selection->kinds == PROFILE_KIND_BIT(PROFILE_WALL) &&
           !selection_tests_requests(selection) && !selection_tests_ids(selection);
}

bool sieve_has_tests(const struct parameters *side) {
    return hides_idle(side) || side->pool.size || side->method.size || side->stripe.period_ns;
}

static bool run(struct query *query, struct sieve *sieve, unsigned keep, struct sifted *sifted,
                struct error *err) {
    const struct parameters *side = sieve->side;
    sieve->hides_idle = hides_idle(side);
    sieve->keep = keep;
    unsigned needs = sieve->visitor.needs | (sieve->hides_idle ? KEEP_ATTRIBUTES : 0) |
                     (side->pool.size ? KEEP_THREADS : 0) | (side->stripe.period_ns ? KEEP_TIMES : 0);
    struct sample_test test = {needs, sift, sieve};
    bool ok = store_sift(query->reader, &side->selection, keep, test, &sifted->profile, err);
    if (ok && (sieve->failed || sieve->pool.failed || sieve->idle.methods.failed)) ok = error_no_memory(err);
    sifted->idle = sieve->idle_weight;
    idle_test_free(&sieve->idle);
    map_free(&sieve->by_function);
    map_free(&sieve->by_stack);
    map_free(&sieve->by_thread);
    buffer_free(&sieve->pool);
    return ok;
}

bool sieve_read(struct query *query, const struct parameters *side, struct profile_options options,
                struct sifted *sifted, struct error *err) {
    *sifted = (struct sifted){0};
    if (!sieve_has_tests(side))
        return query->dataset->ops->read_profile(query->dataset, &side->selection, options, &sifted->profile,
                                                 err);
    return run(query, &(struct sieve){.side = side}, options.keep, sifted, err);
}

bool sieve_visit(struct query *query, const struct parameters *side, struct sieve_visitor visitor,
                 struct sifted *sifted, struct error *err) {
    *sifted = (struct sifted){0};
    return run(query, &(struct sieve){.side = side, .visitor = visitor}, 0, sifted, err);
}
