#include "store/read/requests.h"

#include "store/format/plausible_time.h"
#include "store/read/trace.h"

struct request_walk {
    const struct store_filter *filter;
    enum request_times times;
    bool (*visit)(void *context, const struct requests *requests, struct error *err);
    void *context;
    struct span_block block;
    struct requests passed;
    bool lists_names;
    struct map listed;              /* The hashes of the names that are endpoints of their own. */
    VECTOR(struct slice) endpoints; /* By the block's names. */
    VECTOR(bool) is_decided;        /* Likewise. */
};

static bool enter_block(struct request_walk *walk, const struct block *block) {
    size_t count = walk->block.texts.count;
    if (!VECTOR_RESERVE(&walk->endpoints, count) || !VECTOR_RESERVE(&walk->is_decided, count)) return false;
    for (size_t i = 0; i < count; i++) {
        walk->endpoints.items[i] = walk->block.texts.items[i];
        walk->is_decided.items[i] = !walk->lists_names;
    }
    walk->passed.block = block;
    walk->passed.names = walk->block.texts.items;
    walk->passed.endpoints = walk->endpoints.items;
    walk->passed.name_count = count;
    walk->passed.list.count = 0;
    return true;
}

/* Only a request that starts in time puts its name on the list, so that every walk makes the same one. */
static bool decide_endpoint(struct request_walk *walk, uint32_t name, bool starts_in_time) {
    if (walk->is_decided.items[name]) return true;
    uint64_t hash = hash_bytes(walk->passed.names[name]);
    if (walk->listed.count < STORE_MOST_ENDPOINTS && !starts_in_time) return true;
    walk->is_decided.items[name] = true;
    if (walk->listed.count < STORE_MOST_ENDPOINTS) return map_put(&walk->listed, hash, 1);
    if (!map_get(&walk->listed, hash)) walk->endpoints.items[name] = SLICE(STORE_OTHER_ENDPOINTS);
    return true;
}

static bool take_request(struct request_walk *walk, const struct stored_request *request) {
    const struct store_filter *filter = walk->filter;
    int64_t end_ns = clamped_add(request->start_ns, request->duration_ns);
    bool starts_in_time = filter_has_time(filter, request->start_ns);
    bool overlaps = request->start_ns < filter_to(filter) && end_ns >= filter_from(filter);
    if (!(walk->times == REQUESTS_THAT_START ? starts_in_time : overlaps) ||
        !length_is_plausible(request->start_ns, end_ns, walk->passed.block->stored_ns))
        return true;
    if (!decide_endpoint(walk, request->name, starts_in_time)) return false;
    bool passes =
        (!filter->endpoint.size || slice_equal(walk->endpoints.items[request->name], filter->endpoint)) &&
        request->duration_ns >= filter->least_duration_ns &&
        (!filter->most_duration_ns || request->duration_ns <= filter->most_duration_ns);
    return !passes || VECTOR_PUSH(&walk->passed.list, *request);
}

static bool visit_block(void *context, const struct block *block, struct error *err) {
    struct request_walk *walk = context;
    if (!span_block_open_summary(&walk->block, block->blob, err)) return false;
    if (!enter_block(walk, block)) return error_no_memory(err);
    for (struct stored_request request; span_block_next_request(&walk->block, &request);)
        if (!take_request(walk, &request)) return error_no_memory(err);
    return column_reader_check(&walk->block.blob, err) &&
           (!walk->passed.list.count || walk->visit(walk->context, &walk->passed, err));
}

static int compare_newest_first(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

bool requests_walk(struct store_reader *reader, const struct store_filter *filter, enum request_times times,
                   bool (*visit)(void *context, const struct requests *requests, struct error *err),
                   void *context, struct error *err) {
    struct request_walk walk = {.filter = filter,
                                .times = times,
                                .visit = visit,
                                .context = context,
                                .lists_names = !filter->endpoint.size ||
                                               slice_is(filter->endpoint, STORE_OTHER_ENDPOINTS)};
    struct sources sources = {0};
    struct row_ids blocks = {0};
    bool ok = reader_matching_sources(reader, filter, &sources, err);
    VECTOR_EACH(source, &sources.list)
        ok = ok && reader_blocks(reader, *source, BLOCK_SPANS, filter, &blocks, err);
    VECTOR_SORT(&blocks.list, compare_newest_first);
    ok = ok && reader_walk(reader, &blocks,
                           (struct block_walk){filter->tenant, BLOCK_SPANS, false, visit_block, &walk}, err);
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&blocks.list);
    VECTOR_FREE(&walk.passed.list);
    VECTOR_FREE(&walk.endpoints);
    VECTOR_FREE(&walk.is_decided);
    map_free(&walk.listed);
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
    bool ok = requests_walk(reader, filter, REQUESTS_THAT_START, rank, &ranking, err);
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
