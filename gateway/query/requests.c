#include "query/requests.h"

#include "query/matcher.h"
#include "query/plausible_time.h"

#include <assert.h>

struct request_walk {
    const struct selection *selection;
    unsigned reach;
    struct matcher span_matcher;
    struct request_visitor visitor;
    bool lists_names;
    struct map listed; /* The hashes of the names that are endpoints of their own. */
    /* These two go by the names of the current block. */
    VECTOR(struct slice) endpoints;
    VECTOR(bool) is_decided;
};

static bool enter_block(struct request_walk *walk, struct request_block *block) {
    size_t count = block->name_count;
    if (!VECTOR_RESERVE(&walk->endpoints, count) || !VECTOR_RESERVE(&walk->is_decided, count)) return false;
    for (size_t i = 0; i < count; i++) {
        walk->endpoints.items[i] = block->names[i];
        walk->is_decided.items[i] = !walk->lists_names;
    }
    block->endpoints = walk->endpoints.items;
    return true;
}

/* Only a request that starts in time puts its name on the list, so that every walk makes the same one. */
static bool decide_endpoint(struct request_walk *walk, uint32_t name, bool starts_in_time) {
    if (walk->is_decided.items[name]) return true;
    uint64_t hash = hash_bytes(walk->endpoints.items[name]);
    if (walk->listed.count < QUERY_MOST_ENDPOINTS && !starts_in_time) return true;
    walk->is_decided.items[name] = true;
    if (walk->listed.count < QUERY_MOST_ENDPOINTS) return map_put(&walk->listed, hash, 1);
    if (!map_get(&walk->listed, hash)) walk->endpoints.items[name] = SLICE(QUERY_OTHER_ENDPOINTS);
    return true;
}

static bool filter_block(void *context, struct request_block *block, struct error *err) {
    struct request_walk *walk = context;
    const struct selection *selection = walk->selection;
    if (!enter_block(walk, block)) return error_no_memory(err);
    size_t kept = 0;
    VECTOR_EACH(request, &block->list) {
        int64_t end_ns = clamped_add(request->start_ns, request->duration_ns);
        bool starts_in_time = selection_has_time(selection, request->start_ns);
        bool is_in_time = starts_in_time || ((walk->reach & REQUESTS_THAT_OVERLAP) &&
                                             selection_overlaps(selection, request->start_ns, end_ns));
        if (!is_in_time || !length_is_plausible(request->start_ns, end_ns, block->arrived_ns)) continue;
        if (!decide_endpoint(walk, request->name, starts_in_time)) return error_no_memory(err);
        if (selection->endpoint.size && !slice_equal(block->endpoints[request->name], selection->endpoint))
            continue;
        if (!selection_has_duration(selection, request->duration_ns)) continue;
        if (selection->failed && !request->failed) continue;
        if (matcher_has_span(&walk->span_matcher, request->span)) block->list.items[kept++] = *request;
    }
    block->list.count = kept;
    return !kept || walk->visitor.visit(walk->visitor.context, block, err);
}

bool requests_walk(struct dataset *dataset, const struct selection *selection, unsigned reach,
                   struct request_visitor visitor, struct error *err) {
    assert(selection->from.origin == TIME_SINCE_1970 && selection->to.origin == TIME_SINCE_1970);
    struct request_walk walk = {.selection = selection,
                                .reach = reach,
                                .visitor = visitor,
                                .lists_names = !selection->endpoint.size ||
                                               slice_is(selection->endpoint, QUERY_OTHER_ENDPOINTS)};
    matcher_init_for_spans(&walk.span_matcher, selection);
    if (selection->span_attributes.count) reach |= REQUESTS_WITH_SPANS;
    struct request_visitor filter = {filter_block, &walk};
    bool ok = dataset->ops->walk_requests(dataset, selection, reach, filter, err);
    VECTOR_FREE(&walk.endpoints);
    VECTOR_FREE(&walk.is_decided);
    map_free(&walk.listed);
    return ok;
}

/* Collects twice as many as are wanted, and then drops the faster half. */
struct ranking {
    struct arena *arena;
    size_t most;
    int64_t bar_ns; /* No shorter request can make it. */
    VECTOR(struct slow_request) candidates;
};

static int compare_slowest_first(const void *first, const void *second) {
    const struct slow_request *a = first, *b = second;
    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : COMPARE(a->start_ns, b->start_ns);
}

static void keep_slowest(struct ranking *ranking) {
    VECTOR_SORT(&ranking->candidates, compare_slowest_first);
    if (ranking->candidates.count < ranking->most) return;
    ranking->candidates.count = ranking->most;
    ranking->bar_ns = ranking->candidates.items[ranking->most - 1].duration_ns;
}

static bool rank(void *context, struct request_block *block, struct error *err) {
    struct ranking *ranking = context;
    VECTOR_EACH(root, &block->list) {
        if (root->duration_ns <= ranking->bar_ns) continue;
        struct slow_request request = {.start_ns = root->start_ns,
                                       .duration_ns = root->duration_ns,
                                       .endpoint = arena_copy(ranking->arena, block->names[root->name]),
                                       .failed = root->failed,
                                       .block = block->id};
        memcpy(request.ids.span_id, &root->span_id, SPAN_ID_SIZE);
        if (ranking->arena->failed || !VECTOR_PUSH(&ranking->candidates, request))
            return error_no_memory(err);
        if (ranking->candidates.count / 2 >= ranking->most) keep_slowest(ranking);
    }
    return true;
}

bool dataset_slowest(struct dataset *dataset, const struct selection *selection, size_t most,
                     struct slow_request *requests, size_t *count, struct error *err) {
    assert(most);
    *count = 0;
    struct ranking ranking = {.arena = &dataset->arena, .most = most, .bar_ns = -1};
    bool ok = requests_walk(dataset, selection, REQUESTS_KEPT, (struct request_visitor){rank, &ranking}, err);
    keep_slowest(&ranking);
    VECTOR_EACH(candidate, &ranking.candidates) {
        struct link *ids = &candidate->ids;
        /* A sender may have sent it twice. */
        if (*count && id_number(requests[*count - 1].ids.span_id) == id_number(ids->span_id)) continue;
        ok = ok && dataset->ops->find_trace(dataset, selection->tenant, candidate->block, ids, err);
        requests[(*count)++] = *candidate;
    }
    VECTOR_FREE(&ranking.candidates);
    return ok;
}
