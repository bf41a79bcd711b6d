#include "query/sample_filter.h"

#include "query/requests.h"

#include <assert.h>

#define MOST_NESTED_LINKS 256 /* It also ends a cycle. */

#define THREAD_BIT (MATCHER_ENDPOINT_BIT << 1)
#define LINK_BIT (MATCHER_ENDPOINT_BIT << 2)
/* This is no test. It marks a link that passes only at times. */
#define ONLY_IN_WINDOWS (MATCHER_ENDPOINT_BIT << 3)
static_assert(ONLY_IN_WINDOWS, "the tests fit in 64 bits");

static bool note_requests(void *context, struct request_block *block, struct error *err) {
    struct sample_filter *filter = context;
    VECTOR_EACH(request, &block->list) {
        filter->request_count += selection_has_time(filter->selection, request->start_ns);
        if (request->span_id && !map_put(&filter->requests, request->span_id, 1)) return error_no_memory(err);
    }
    return filter->requests.count <= QUERY_MOST_REQUESTS ||
           error_set(err, ERROR_TOO_LARGE, "more than %d requests match; choose a shorter time",
                     QUERY_MOST_REQUESTS);
}

bool sample_filter_init(struct sample_filter *filter, struct dataset *dataset,
                        const struct selection *selection, struct error *err) {
    assert(selection->from.origin == TIME_SINCE_1970 && selection->to.origin == TIME_SINCE_1970);
    *filter = (struct sample_filter){.selection = selection};
    struct request_visitor visitor = {note_requests, filter};
    if (selection_tests_requests(selection) &&
        !requests_walk(dataset, selection, REQUESTS_THAT_OVERLAP, visitor, err))
        return false;
    /* Samples are labelled [other] by correlate's limit on names, which is not the list's. */
    filter->needs_request = selection_needs_spans(selection) ||
                            (filter->requests.count && slice_is(selection->endpoint, QUERY_OTHER_ENDPOINTS));
    matcher_init(&filter->matcher, selection);
    if (selection->endpoint.size && !filter->needs_request)
        matcher_add_endpoint(&filter->matcher, selection->endpoint);
    filter->all = filter->matcher.all;
    if (filter->needs_request || selection_tests_ids(selection)) filter->all |= LINK_BIT;
    if (selection->threads.list.count) filter->all |= THREAD_BIT;
    filter->tests_threads =
        selection->threads.list.count ||
        matcher_test_thread(&filter->matcher, (struct slice){0}, &(struct thread){0}).tested;
    return !selection->spans.count || subtrees_find(&filter->subtrees, dataset, selection, err);
}

void sample_filter_free(struct sample_filter *filter) {
    subtrees_free(&filter->subtrees);
    map_free(&filter->requests);
    VECTOR_FREE(&filter->list_bits);
    VECTOR_FREE(&filter->thread_bits);
    VECTOR_FREE(&filter->link_bits);
    VECTOR_FREE(&filter->passed);
}

bool sample_filter_has_resource(const struct sample_filter *filter, const struct resource *resource,
                                uint64_t *bits) {
    struct match_result result = matcher_test_resource(&filter->matcher, resource);
    *bits = result.passed;
    return result.passed == result.tested;
}

unsigned sample_filter_needs(const struct sample_filter *filter, uint64_t bits) {
    return (bits != filter->matcher.all ? KEEP_ATTRIBUTES : 0) |
           ((filter->all & LINK_BIT) || filter->requests.count ? KEEP_LINKS : 0) |
           (filter->tests_threads || filter->subtrees.windows.count ? KEEP_THREADS : 0);
}

static bool is_in_traces(const struct selection *selection, const struct link *link) {
    /* Some agents give no trace ID. The span's is enough then. */
    if (!selection->traces.count || (selection->spans.count && id_is_zero(link->trace_id, TRACE_ID_SIZE)))
        return true;
    VECTOR_EACH(wanted, &selection->traces)
        if (!memcmp(wanted->trace_id, link->trace_id, TRACE_ID_SIZE)) return true;
    return false;
}

static bool lies_under(const struct sample_filter *filter, const struct map *spans, uint32_t number) {
    for (size_t steps = 0; number && steps < MOST_NESTED_LINKS; steps++) {
        const struct link *link = &filter->dictionary->links.items[number];
        uint64_t root = id_number(link->root_id), span = id_number(link->span_id);
        if (map_get(spans, root) || (span != root && map_get(spans, span))) return true;
        number = filter->outer_links[number];
    }
    return false;
}

static bool is_of_chosen_request(const struct sample_filter *filter, uint32_t number) {
    uint64_t root = id_number(filter->dictionary->links.items[number].root_id);
    return root ? map_get(&filter->requests, root) : lies_under(filter, &filter->requests, number);
}

static uint64_t test_link(const struct sample_filter *filter, uint32_t number) {
    const struct link *link = &filter->dictionary->links.items[number];
    uint64_t bits = filter->all & MATCHER_ENDPOINT_BIT;
    if (bits && !is_of_chosen_request(filter, number)) bits = 0;
    if (!(filter->all & LINK_BIT) || !is_in_traces(filter->selection, link)) return bits;
    if (filter->needs_request && !is_of_chosen_request(filter, number)) return bits;
    if (!filter->selection->spans.count || lies_under(filter, &filter->subtrees.whole, number))
        return bits | LINK_BIT;
    VECTOR_EACH(window, &filter->subtrees.windows)
        if (window->real_span == id_number(link->span_id)) return bits | LINK_BIT | ONLY_IN_WINDOWS;
    return bits;
}

static uint64_t test_thread(const struct sample_filter *filter, const struct thread *thread) {
    struct slice name = dictionary_string(filter->dictionary, thread->name);
    uint64_t bits = matcher_test_thread(&filter->matcher, name, thread).passed;
    return selection_has_thread(filter->selection, name, thread) ? bits | THREAD_BIT : bits;
}

bool sample_filter_enter_chunk(struct sample_filter *filter, const struct dictionary *dictionary,
                               const uint32_t *outer_links) {
    size_t lists = dictionary->attribute_lists.runs.count, threads = dictionary->threads.count;
    assert(lists && threads && dictionary->links.count);
    filter->dictionary = dictionary;
    filter->outer_links = outer_links;
    if (!VECTOR_RESERVE(&filter->list_bits, lists) || !VECTOR_RESERVE(&filter->thread_bits, threads) ||
        !VECTOR_RESERVE(&filter->link_bits, dictionary->links.count))
        return false;
    for (uint32_t i = 0; i < lists; i++)
        filter->list_bits.items[i] = matcher_test_list(&filter->matcher, dictionary, i);
    for (size_t i = 0; i < threads; i++)
        filter->thread_bits.items[i] =
            i && filter->tests_threads ? test_thread(filter, &dictionary->threads.items[i]) : 0;
    for (uint32_t i = 0; i < dictionary->links.count; i++)
        filter->link_bits.items[i] = i ? test_link(filter, i) : 0;
    return true;
}

static bool pass_within(struct sample_filter *filter, struct sample sample, const struct extent *window,
                        int64_t from_ns, int64_t to_ns) {
    return !sample_cut(&sample, window->start_ns < to_ns && window->end_ns >= from_ns, from_ns, to_ns) ||
           VECTOR_PUSH(&filter->passed, sample);
}

static bool pass_in_spans(struct sample_filter *filter, const struct sample *sample,
                          const struct extent *window) {
    const struct selection *selection = filter->selection;
    uint64_t span = id_number(filter->dictionary->links.items[sample->link].span_id);
    int64_t thread = filter->dictionary->threads.items[sample->thread].java_id;
    VECTOR_EACH(inferred, &filter->subtrees.windows) {
        if (!sample->time_ns || inferred->real_span != span) continue;
        if (inferred->thread_id && inferred->thread_id != thread) continue;
        if (!pass_within(filter, *sample, window, MAX(inferred->start_ns, selection->from.ns),
                         MIN(inferred->end_ns, selection->to.ns)))
            return false;
    }
    return true;
}

bool sample_filter_apply(struct sample_filter *filter, uint64_t bits, const struct extent *window,
                         struct sample_rows *rows) {
    assert(window || !filter->subtrees.windows.count);
    if (!window && !sample_filter_needs(filter, bits)) return true;
    bool ok = true;
    filter->passed.count = 0;
    for (size_t i = 0; ok && i < rows->count; i++) {
        const struct sample *sample = &rows->items[i];
        uint64_t has = bits | filter->list_bits.items[sample->attributes] |
                       filter->thread_bits.items[sample->thread] | filter->link_bits.items[sample->link];
        if ((has & filter->all) != filter->all) continue;
        if (!window)
            ok = VECTOR_PUSH(&filter->passed, *sample);
        else if (has & ONLY_IN_WINDOWS)
            ok = pass_in_spans(filter, sample, window);
        else
            ok = pass_within(filter, *sample, window, filter->selection->from.ns, filter->selection->to.ns);
    }
    *rows = (struct sample_rows){filter->passed.items, filter->passed.count};
    return ok;
}
