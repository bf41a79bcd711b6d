#include "store/read/sample_filter.h"

#include "store/read/requests.h"

#define MOST_NESTED_LINKS 256

enum link_verdict { LINK_FAILS, LINK_PASSES, LINK_PASSES_IN_WINDOWS };

static bool note_requests(void *context, const struct requests *requests, struct error *err) {
    struct sieve *sieve = context;
    VECTOR_EACH(request, &requests->list) {
        sieve->requests += filter_has_time(sieve->filter, request->start_ns);
        if (request->span_id && !map_put(&sieve->roots, request->span_id, 1)) return error_no_memory(err);
    }
    return sieve->roots.count <= STORE_MOST_REQUESTS ||
           error_set(err, ERROR_TOO_LARGE, "more than %d requests match; choose a shorter time",
                     STORE_MOST_REQUESTS);
}

bool sieve_init(struct sieve *sieve, struct store_reader *reader, const struct store_filter *filter,
                struct error *err) {
    *sieve = (struct sieve){.filter = filter};
    bool has_durations = filter->least_duration_ns || filter->most_duration_ns;
    if ((has_durations || filter->endpoint.size) &&
        !requests_walk(reader, filter, REQUESTS_THAT_OVERLAP, note_requests, sieve, err))
        return false;
    /* Samples are labelled [other] by correlate's limit on names, which is not the list's. */
    sieve->tests_roots =
        has_durations || (sieve->roots.count && slice_is(filter->endpoint, STORE_OTHER_ENDPOINTS));
    sieve->tests_links = sieve->tests_roots || filter->trace_count || filter->span_count;
    if (!matcher_init(&sieve->matcher, filter, sieve->tests_roots ? (struct slice){0} : filter->endpoint,
                      err))
        return false;
    sieve->tests_threads =
        matcher_test_thread(&sieve->matcher, (struct slice){0}, &(struct thread){0}).tested;
    return !filter->span_count || span_choice_make(&sieve->spans, reader, filter, err);
}

void sieve_free(struct sieve *sieve) {
    span_choice_free(&sieve->spans);
    map_free(&sieve->roots);
    VECTOR_FREE(&sieve->attribute_bits);
    VECTOR_FREE(&sieve->list_bits);
    VECTOR_FREE(&sieve->thread_bits);
    VECTOR_FREE(&sieve->link_bits);
    VECTOR_FREE(&sieve->link_verdicts);
    VECTOR_FREE(&sieve->passed);
}

unsigned sieve_needs(const struct sieve *sieve, uint64_t bits) {
    return (bits != sieve->matcher.all ? KEEP_ATTRIBUTES : 0) |
           (sieve->tests_links || sieve->roots.count ? KEEP_LINKS : 0) |
           (sieve->tests_threads || sieve->spans.windows.count ? KEEP_THREADS : 0);
}

static bool is_in_traces(const struct store_filter *filter, const struct link *link) {
    /* Some agents give no trace ID. The span's is enough then. */
    if (!filter->trace_count || (filter->span_count && id_is_zero(link->trace_id, TRACE_ID_SIZE)))
        return true;
    for (size_t i = 0; i < filter->trace_count; i++)
        if (!memcmp(filter->trace_ids + i * TRACE_ID_SIZE, link->trace_id, TRACE_ID_SIZE)) return true;
    return false;
}

static bool lies_under(const struct map *spans, const struct chunk *chunk, uint32_t number) {
    for (size_t steps = 0; number && steps < MOST_NESTED_LINKS; steps++) {
        const struct chunk_link *entry = &chunk->links.items[number];
        if (map_get(spans, id_number(entry->link.root_id)) ||
            (id_number(entry->link.span_id) != id_number(entry->link.root_id) &&
             map_get(spans, id_number(entry->link.span_id))))
            return true;
        number = entry->outer;
    }
    return false;
}

static bool is_of_chosen_request(const struct sieve *sieve, const struct chunk *chunk, uint32_t number) {
    uint64_t root = id_number(chunk->links.items[number].link.root_id);
    return root ? map_get(&sieve->roots, root) : lies_under(&sieve->roots, chunk, number);
}

static enum link_verdict judge_link(const struct sieve *sieve, const struct chunk *chunk, uint32_t number) {
    const struct link *link = &chunk->links.items[number].link;
    if (!sieve->tests_links) return LINK_PASSES;
    if (!number || !is_in_traces(sieve->filter, link)) return LINK_FAILS;
    if (sieve->tests_roots && !is_of_chosen_request(sieve, chunk, number)) return LINK_FAILS;
    if (!sieve->filter->span_count || lies_under(&sieve->spans.whole, chunk, number)) return LINK_PASSES;
    VECTOR_EACH(window, &sieve->spans.windows)
        if (window->real_span == id_number(link->span_id)) return LINK_PASSES_IN_WINDOWS;
    return LINK_FAILS;
}

bool sieve_judge_chunk(struct sieve *sieve, const struct chunk *chunk) {
    const struct matcher *matcher = &sieve->matcher;
    if (!VECTOR_RESERVE(&sieve->attribute_bits, chunk->attributes.count) ||
        !VECTOR_RESERVE(&sieve->list_bits, chunk->lists.count) ||
        !VECTOR_RESERVE(&sieve->thread_bits, chunk->threads.count) ||
        !VECTOR_RESERVE(&sieve->link_bits, chunk->links.count) ||
        !VECTOR_RESERVE(&sieve->link_verdicts, chunk->links.count))
        return false;
    uint64_t *bits = sieve->attribute_bits.items;
    VECTOR_EACH(attribute, &chunk->attributes)
        *bits++ = matcher_test(matcher, attribute->key, attribute->value).passed;
    for (size_t i = 0; i < chunk->lists.count; i++) {
        struct run list = chunk->lists.items[i];
        sieve->list_bits.items[i] = 0;
        for (size_t member = list.first; member < list.first + list.count; member++)
            sieve->list_bits.items[i] |= sieve->attribute_bits.items[chunk->list_members.items[member]];
    }
    for (size_t i = 0; i < chunk->threads.count; i++) {
        const struct chunk_thread *thread = &chunk->threads.items[i];
        sieve->thread_bits.items[i] =
            i && sieve->tests_threads ? matcher_test_thread(matcher, thread->name, &thread->ids).passed : 0;
    }
    for (uint32_t i = 0; i < chunk->links.count; i++) {
        sieve->link_verdicts.items[i] = judge_link(sieve, chunk, i);
        bool has_endpoint = (matcher->all & MATCHER_ENDPOINT_BIT) && is_of_chosen_request(sieve, chunk, i);
        sieve->link_bits.items[i] = has_endpoint ? MATCHER_ENDPOINT_BIT : 0;
    }
    return true;
}

static bool pass_within(struct sieve *sieve, const struct sample *sample,
                        const struct stored_profile *profile, int64_t from_ns, int64_t to_ns) {
    struct sample part = *sample;
    return !sample_cut(&part, profile->start_ns < to_ns && profile->end_ns >= from_ns, from_ns, to_ns) ||
           VECTOR_PUSH(&sieve->passed, part);
}

static bool pass_in_windows(struct sieve *sieve, const struct chunk *chunk, const struct sample *sample,
                            const struct stored_profile *profile) {
    uint64_t span = id_number(chunk->links.items[sample->link].link.span_id);
    int64_t thread = chunk->threads.items[sample->thread].ids.java_id;
    VECTOR_EACH(window, &sieve->spans.windows) {
        if (sample->time_ns && window->real_span == span &&
            (!window->thread_id || window->thread_id == thread) &&
            !pass_within(sieve, sample, profile, MAX(window->start_ns, filter_from(sieve->filter)),
                         MIN(window->end_ns, filter_to(sieve->filter))))
            return false;
    }
    return true;
}

bool sieve_apply(struct sieve *sieve, const struct chunk *chunk, uint64_t bits,
                 const struct stored_profile *profile, struct sample_rows *rows) {
    if (!profile && !sieve_needs(sieve, bits)) return true;
    int64_t from_ns = filter_from(sieve->filter), to_ns = filter_to(sieve->filter);
    bool ok = true;
    sieve->passed.count = 0;
    for (const struct sample *sample = rows->items; ok && sample < rows->items + rows->count; sample++) {
        uint8_t verdict = sieve->link_verdicts.items[sample->link];
        if (verdict == LINK_FAILS ||
            (bits | sieve->list_bits.items[sample->attributes] | sieve->thread_bits.items[sample->thread] |
             sieve->link_bits.items[sample->link]) != sieve->matcher.all)
            continue;
        ok = !profile                            ? VECTOR_PUSH(&sieve->passed, *sample)
             : verdict == LINK_PASSES_IN_WINDOWS ? pass_in_windows(sieve, chunk, sample, profile)
                                                 : pass_within(sieve, sample, profile, from_ns, to_ns);
    }
    *rows = (struct sample_rows){sieve->passed.items, sieve->passed.count};
    return ok;
}
