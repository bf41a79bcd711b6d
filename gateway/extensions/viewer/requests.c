/* Requests: by endpoint, by cause, the slowest, and those that have the most samples. */
#include "query/requests.h"
#include "extensions/viewer/sieve.h"
#include "formats/otlp/span.h"
#include "model/cause.h"

/* A start-up's or a job's local root answers nobody. A span that cannot be found is given the benefit. */
static bool is_served(const struct span *span) {
    return !span->bytes.size || span->kind == SPAN_KIND_SERVER || span->kind == SPAN_KIND_CONSUMER;
}

bool query_endpoints(struct query *query, struct error *err) {
    static const char *const keys[] = {"p25_ns", "p50_ns", "p75_ns", "p90_ns", "p95_ns", "p99_ns", "max_ns"};
    const struct selection *selection = &query->own.selection;
    const struct endpoint_summary *endpoints;
    size_t count;
    if (!dataset_endpoints(query->dataset, selection, &endpoints, &count, err)) return false;
    struct buffer *out = &query->out;
    json_open(out, "endpoints", '[');
    for (const struct endpoint_summary *endpoint = endpoints; endpoint < endpoints + count; endpoint++) {
        struct span example;
        if (!store_find_span(query->reader, selection->tenant, endpoint->example_block,
                             endpoint->example_span_id, &example, err))
            return false;
        json_open(out, NULL, '{');
        json_text(out, "name", endpoint->name);
        json_flag(out, "served", is_served(&example));
        json_number(out, "requests", endpoint->count);
        json_number(out, "failed", endpoint->failed);
        for (size_t rank = 0; rank < PERCENTILE_COUNT; rank++)
            json_number(out, keys[rank], endpoint->percentiles_ns[rank]);
        json_close(out, '}');
    }
    json_close(out, ']');
    return true;
}

/* Leaves the request's object open. */
static bool write_request(struct query *query, const struct slow_request *request, struct error *err) {
    struct span span;
    if (!store_find_span(query->reader, query->own.selection.tenant, request->block,
                         id_number(request->ids.span_id), &span, err))
        return false;
    struct buffer *out = &query->out;
    struct slice cause = span_text(span.bytes, ATTRIBUTE_CAUSE);
    json_open(out, NULL, '{');
    answer_id(out, "trace", span.trace_id, TRACE_ID_SIZE);
    answer_id(out, "span", request->ids.span_id, SPAN_ID_SIZE);
    json_text(out, "name", request->endpoint);
    answer_instant(out, "start_us", request->start_ns);
    json_number(out, "duration_ns", request->duration_ns);
    json_flag(out, "failed", request->failed);
    if (cause.size)
        json_text(out, "cause", cause);
    else
        json_null(out, "cause");
    return true;
}

bool query_traces(struct query *query, struct error *err) {
    size_t most = (size_t)query->own.limit, count;
    struct slow_request *requests = ARENA_NEW(&query->arena, struct slow_request, most);
    if (!requests) return error_no_memory(err);
    if (!dataset_slowest(query->dataset, &query->own.selection, most, requests, &count, err)) return false;
    json_open(&query->out, "traces", '[');
    for (size_t i = 0; i < count; i++) {
        if (!write_request(query, &requests[i], err)) return false;
        json_close(&query->out, '}');
    }
    json_close(&query->out, ']');
    return true;
}

struct sampled_request {
    struct slow_request request;
    int64_t total;
};

struct request_ranking {
    struct query *query;
    struct map totals; /* By a local root's span ID. */
    VECTOR(struct sampled_request) heaviest;
    int64_t count;
};

static bool add_to_request(void *context, const struct dictionary *dictionary, const struct sample *sample) {
    struct request_ranking *ranking = context;
    const struct link *link = &dictionary->links.items[sample->link];
    uint64_t id = link_root_or_span_id(link);
    int64_t weight = ranking->query->own.export.encoding.counts ? sample->count : sample->value;
    if (!id || weight <= 0) return true;
    return map_put(&ranking->totals, id,
                   (uint64_t)clamped_add((int64_t)map_get(&ranking->totals, id), weight));
}

static int compare_heaviest_first(const void *first, const void *second) {
    const struct sampled_request *a = first, *b = second;
    if (a->total != b->total) return COMPARE(b->total, a->total);
    return COMPARE(b->request.duration_ns, a->request.duration_ns);
}

static void keep_heaviest(struct request_ranking *ranking) {
    VECTOR_SORT(&ranking->heaviest, compare_heaviest_first);
    ranking->heaviest.count = MIN(ranking->heaviest.count, (size_t)ranking->query->own.limit);
}

static bool rank_requests(void *context, struct request_block *block, struct error *err) {
    struct request_ranking *ranking = context;
    VECTOR_EACH(root, &block->list) {
        struct sampled_request next = {.request = {.start_ns = root->start_ns,
                                                   .duration_ns = root->duration_ns,
                                                   .failed = root->failed,
                                                   .block = block->id},
                                       .total = (int64_t)map_remove(&ranking->totals, root->span_id)};
        if (!next.total) continue;
        ranking->count++;
        next.request.endpoint = arena_copy(&ranking->query->arena, block->names[root->name]);
        memcpy(next.request.ids.span_id, &root->span_id, SPAN_ID_SIZE);
        if (!VECTOR_PUSH(&ranking->heaviest, next)) return error_no_memory(err);
        if (ranking->heaviest.count / 2 >= (size_t)ranking->query->own.limit) keep_heaviest(ranking);
    }
    return true;
}

bool query_sampled_requests(struct query *query, struct error *err) {
    struct request_ranking ranking = {.query = query};
    struct sieve_visitor of_samples = {KEEP_LINKS, add_to_request, &ranking};
    struct request_visitor of_requests = {rank_requests, &ranking};
    struct sifted sifted = {0};
    bool ok = query_choose_type(query, err) && sieve_visit(query, &query->own, of_samples, &sifted, err) &&
              requests_walk(query->dataset, &query->own.selection, REQUESTS_THAT_OVERLAP | REQUESTS_KEPT,
                            of_requests, err);
    keep_heaviest(&ranking);
    json_number(&query->out, "requests", ranking.count);
    json_open(&query->out, "traces", '[');
    VECTOR_EACH(sampled, &ranking.heaviest) {
        ok = ok && write_request(query, &sampled->request, err);
        answer_exact(&query->out, "total", sampled->total);
        json_close(&query->out, '}');
    }
    json_close(&query->out, ']');
    batch_release(sifted.profile.batch);
    map_free(&ranking.totals);
    VECTOR_FREE(&ranking.heaviest);
    return ok;
}

struct endpoint_causes {
    struct slice name;
    int64_t requests[CAUSE_COUNT];
};

struct cause_tally {
    struct arena *arena;
    struct map by_name;
};

static bool count_causes(void *context, struct request_block *block, struct error *err) {
    struct cause_tally *tally = context;
    VECTOR_EACH(root, &block->list) {
        enum cause cause;
        if (!cause_named(span_text(root->span, ATTRIBUTE_CAUSE), &cause)) continue;
        struct slice name = block->endpoints[root->name];
        struct endpoint_causes *causes = map_get_pointer(&tally->by_name, hash_bytes(name));
        if (!causes) {
            causes = ARENA_NEW(tally->arena, struct endpoint_causes, 1);
            if (!causes || !map_put_pointer(&tally->by_name, hash_bytes(name), causes))
                return error_no_memory(err);
            causes->name = arena_copy(tally->arena, name);
        }
        causes->requests[cause] += root->count;
    }
    return true;
}

bool query_causes(struct query *query, struct error *err) {
    struct cause_tally tally = {.arena = &query->arena};
    bool ok = requests_walk(query->dataset, &query->own.selection, REQUESTS_WITH_SPANS | REQUESTS_ROLLED_UP,
                            (struct request_visitor){count_causes, &tally}, err);
    struct buffer *out = &query->out;
    json_open(out, "endpoints", '[');
    MAP_EACH(entry, &tally.by_name) {
        const struct endpoint_causes *causes = entry->pointer;
        json_open(out, NULL, '{');
        json_text(out, "name", causes->name);
        json_open(out, "causes", '{');
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
            if (causes->requests[cause]) json_number(out, cause_name(cause), causes->requests[cause]);
        json_close(out, '}');
        json_close(out, '}');
    }
    json_close(out, ']');
    map_free(&tally.by_name);
    return ok;
}
