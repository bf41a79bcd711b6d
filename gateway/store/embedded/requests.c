#include "store/embedded/requests.h"

#include "store/embedded/trace.h"

struct request_walk {
    const struct store_filter *filter;
    bool (*visit)(void *context, const struct requests *requests, struct error *err);
    void *context;
    struct span_block block;
    struct requests passed;
};

static bool visit_block(void *context, const struct block *block, struct error *err) {
    struct request_walk *walk = context;
    const struct store_filter *filter = walk->filter;
    struct requests *passed = &walk->passed;
    if (!span_block_open_summary(&walk->block, block->blob, err)) return false;
    passed->block = block;
    passed->names = walk->block.texts.items;
    passed->name_count = walk->block.texts.count;
    passed->list.count = 0;
    size_t endpoint = 0;
    while (endpoint < passed->name_count && !slice_equal(passed->names[endpoint], filter->endpoint))
        endpoint++;
    for (struct stored_request request; span_block_next_request(&walk->block, &request);) {
        bool passes = (!filter->endpoint.size || request.name == endpoint) &&
                      filter_has_time(filter, request.start_ns) &&
                      request.duration_ns >= filter->least_duration_ns &&
                      (!filter->most_duration_ns || request.duration_ns <= filter->most_duration_ns);
        if (passes && !VECTOR_PUSH(&passed->list, request)) return error_no_memory(err);
    }
    return column_reader_check(&walk->block.blob, err) &&
           (!passed->list.count || walk->visit(walk->context, passed, err));
}

bool requests_walk(struct store_reader *reader, const struct store_filter *filter,
                   bool (*visit)(void *context, const struct requests *requests, struct error *err),
                   void *context, struct error *err) {
    struct request_walk walk = {.filter = filter, .visit = visit, .context = context};
    struct sources sources = {0};
    struct row_ids blocks = {0};
    bool ok = reader_matching_sources(reader, filter, &sources, err);
    VECTOR_EACH(source, &sources.list)
        ok = ok && reader_blocks(reader, *source, BLOCK_SPANS, filter, &blocks, err);
    row_ids_sort(&blocks);
    ok = ok && reader_walk(reader, &blocks,
                           (struct block_walk){filter->tenant, BLOCK_SPANS, false, visit_block, &walk}, err);
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&blocks.list);
    VECTOR_FREE(&walk.passed.list);
    span_block_free(&walk.block);
    return ok;
}

struct candidate {
    struct store_request request;
    int64_t block;
};

/* Collects twice as many as are wanted, and then drops the faster half. */
struct ranking {
    struct store_reader *reader;
    size_t most;
    int64_t bar_ns; /* No shorter request can make it. */
    VECTOR(struct candidate) candidates;
};

static int compare_candidates(const void *first, const void *second) {
    const struct store_request *a = &((const struct candidate *)first)->request,
                               *b = &((const struct candidate *)second)->request;
    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : COMPARE(a->start_ns, b->start_ns);
}

static void cut(struct ranking *ranking) {
    VECTOR_SORT(&ranking->candidates, compare_candidates);
    if (ranking->candidates.count < ranking->most) return;
    ranking->candidates.count = ranking->most;
    ranking->bar_ns = ranking->candidates.items[ranking->most - 1].request.duration_ns;
}

static bool rank(void *context, const struct requests *requests, struct error *err) {
    struct ranking *ranking = context;
    VECTOR_EACH(stored, &requests->list) {
        if (stored->duration_ns <= ranking->bar_ns) continue;
        struct candidate candidate = {
            .request = {.start_ns = stored->start_ns,
                        .duration_ns = stored->duration_ns,
                        .endpoint = arena_copy(&ranking->reader->arena, requests->names[stored->name]),
                        .resource = requests->block->source->resource,
                        .failed = stored->failed},
            .block = requests->block->id};
        memcpy(candidate.request.span_id, &stored->span_id, SPAN_ID_SIZE);
        if (!VECTOR_PUSH(&ranking->candidates, candidate)) return error_no_memory(err);
        if (ranking->candidates.count / 2 >= ranking->most) cut(ranking);
    }
    return true;
}

bool store_slowest(struct store_reader *reader, const struct store_filter *filter, size_t most,
                   struct store_request *requests, size_t *count, struct error *err) {
    *count = 0;
    if (!most) return true;
    struct ranking ranking = {.reader = reader, .most = most, .bar_ns = -1};
    bool ok = requests_walk(reader, filter, rank, &ranking, err);
    cut(&ranking);
    VECTOR_EACH(candidate, &ranking.candidates) {
        struct store_request *request = &candidate->request;
        /* A sender may have sent it twice. */
        if (*count && id_number(requests[*count - 1].span_id) == id_number(request->span_id)) continue;
        ok = ok && trace_of_span_in(reader, filter->tenant, candidate->block, request->span_id,
                                    request->trace_id, err);
        requests[(*count)++] = *request;
    }
    VECTOR_FREE(&ranking.candidates);
    return ok && reader_check(reader, err);
}
