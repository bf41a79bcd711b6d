#include "answers/explain/request_log.h"

#include "answers/explain/span_causes.h"
#include "base/clock.h"
#include "query/requests.h"

/* A JVM's early requests are those of this time, but of no more than a tenth of the whole. */
#define EARLY_NS (10 * NS_PER_S)
#define EARLY_DIVISOR 10

static bool add_request(struct request_log *log, const struct request_block *block,
                        const struct root_span *root) {
    struct span_causes causes = span_causes_read(root->span, root->duration_ns);
    struct logged_request request = {
        .start_ns = root->start_ns,
        .duration_ns = root->duration_ns,
        .block = block->id,
        .span_id = root->span_id,
        .endpoint = dictionary_add_string(&log->names, block->endpoints[root->name]),
        .by_method = dictionary_add_string(&log->names, causes.by_method),
        .pinned_method = dictionary_add_string(&log->names, causes.pinned_method),
        .first_part = (uint32_t)log->parts.count,
        .throttled_ns = (float)causes.throttled_ns,
        .pinned_ns = (float)causes.pinned_ns,
        .cause = causes.cause,
        .is_known = causes.is_known,
        .resource = block->resource};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        request.ns[cause] = (float)causes.ns[cause];
        if (!request.ns[cause]) continue;
        uint32_t method = dictionary_add_string(&log->names, span_causes_method(&causes, cause));
        if (!VECTOR_PUSH(&log->parts, (struct request_part){cause, method, request.ns[cause]})) return false;
        request.part_count++;
    }
    log->total_ns += (double)root->duration_ns;
    return VECTOR_PUSH(&log->requests, request) && !log->names.failed;
}

static bool add_block(void *context, struct request_block *block, struct error *err) {
    struct request_log *log = context;
    VECTOR_EACH(root, &block->list)
        if (!add_request(log, block, root)) return error_no_memory(err);
    log->is_full = log->requests.count >= REQUEST_LOG_MOST;
    return !log->is_full || error_set(err, ERROR_TOO_LARGE, "the log of requests is full");
}

static bool mark_early(struct request_log *log) {
    struct map first_by_jvm = {0};
    struct extent extent = EXTENT_EMPTY;
    bool ok = true;
    VECTOR_EACH(request, &log->requests) {
        uint64_t first_ns = map_get(&first_by_jvm, (uintptr_t)request->resource);
        extent_add(&extent, request->start_ns);
        if (!first_ns || (uint64_t)request->start_ns < first_ns)
            ok = ok && map_put(&first_by_jvm, (uintptr_t)request->resource, (uint64_t)request->start_ns);
    }
    int64_t early_ns = MIN(clamped_subtract(extent.end_ns, extent.start_ns) / EARLY_DIVISOR, EARLY_NS);
    VECTOR_EACH(request, &log->requests)
        request->is_early =
            request->start_ns - (int64_t)map_get(&first_by_jvm, (uintptr_t)request->resource) < early_ns;
    map_free(&first_by_jvm);
    return ok;
}

static int compare_requests(const void *first, const void *second) {
    const struct logged_request *a = first, *b = second;
    return a->endpoint != b->endpoint ? COMPARE(a->endpoint, b->endpoint)
                                      : COMPARE(a->duration_ns, b->duration_ns);
}

bool request_log_read(struct question *question, struct request_log *log, struct error *err) {
    if (!dictionary_init(&log->names)) return error_no_memory(err);
    struct request_visitor visitor = {add_block, log};
    if (!requests_walk(store_dataset(question->reader), question->selection, REQUESTS_WITH_SPANS, visitor,
                       err) &&
        !log->is_full)
        return false;
    if (log->is_full)
        question_note(question, "The causes are those of the newest %zu requests.", log->requests.count);
    VECTOR_SORT(&log->requests, compare_requests);
    return mark_early(log) || error_no_memory(err);
}

bool request_log_next_endpoint(struct request_log *log, struct request_range *range) {
    size_t first = range->items ? (size_t)(range->items - log->requests.items) + range->count : 0,
           end = first;
    while (end < log->requests.count &&
           log->requests.items[end].endpoint == log->requests.items[first].endpoint)
        end++;
    if (end > first) *range = (struct request_range){log->requests.items + first, end - first};
    return end > first;
}

void request_log_free(struct request_log *log) {
    dictionary_free(&log->names);
    VECTOR_FREE(&log->requests);
    VECTOR_FREE(&log->parts);
}
