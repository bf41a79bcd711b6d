#include "store/rollup/keep.h"

#include "base/clock.h"
#include "store/format/block.h"
#include "store/read/kept.h"

/* New data waits meanwhile. A request that misses its turn is not kept, and the slowest come first. */
#define MOST_COPIES_A_STEP 128
#define LONGEST_COPYING_NS (2 * NS_PER_S)
#define LARGEST_COPY MIB
#define MOST_SAMPLED_SERVICES 8

/* The kept requests that one competes with. ?1 is the source, and ?2 the start of the hour. */
#define RIVALS                                                                                               \
    "kept_requests WHERE source = ?1 AND start_ns >= ?2 AND start_ns - ?2 < 3600000000000 AND endpoint = ?3" \
    "  AND failed = ?4 AND start_ns < ?5"

struct keep_candidate {
    const struct gathered_request *request;
    int64_t rank; /* Among its rivals, from 0. */
};

struct keep_candidates {
    VECTOR(struct keep_candidate) list;
};

static int64_t hour_of(const struct gathered_request *request) {
    return request->root.start_ns / ROLLUP_HOUR_NS * ROLLUP_HOUR_NS;
}

static int64_t places_for(const struct gathered_request *request) {
    return request->root.failed ? KEPT_FAILED : KEPT_SLOWEST;
}

#define RIVALS_OF(request, last)                                                                             \
    PARAMETERS(value_int((request)->group->source), value_int(hour_of(request)),                             \
               value_int((request)->endpoint_key), value_int((request)->root.failed),                        \
               value_int(clamped_add(hour_of(request), ROLLUP_HOUR_NS)), value_int(last))

static int compare_contests(const struct gathered_request *a, const struct gathered_request *b) {
    if (a->group != b->group) return COMPARE((uintptr_t)a->group, (uintptr_t)b->group);
    if (a->endpoint_key != b->endpoint_key) return COMPARE(a->endpoint_key, b->endpoint_key);
    return hour_of(a) != hour_of(b) ? COMPARE(hour_of(a), hour_of(b))
                                    : COMPARE(a->root.failed, b->root.failed);
}

static int compare_requests(const void *first, const void *second) {
    const struct gathered_request *a = first, *b = second;
    int order = compare_contests(a, b);
    return order ? order : COMPARE(b->root.duration_ns, a->root.duration_ns);
}

static int compare_candidates(const void *first, const void *second) {
    const struct keep_candidate *a = first, *b = second;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank)
                              : COMPARE(b->request->root.duration_ns, a->request->root.duration_ns);
}

static bool find_source(struct store_reader *reader, struct rollup_group *group, struct error *err) {
    return group->source ||
           reader_ask(reader, "SELECT id FROM sources WHERE tenant = ? AND service = ? AND digest = ?",
                      PARAMETERS(value_string(group->tenant), value_string(group->service),
                                 value_int((int64_t)hash_stable(group->resource, 0))),
                      &group->source, err);
}

static bool choose(struct gathering *gathering, struct keep_candidates *candidates, struct error *err) {
    VECTOR_SORT(&gathering->requests, compare_requests);
    int64_t ahead = 0;
    VECTOR_EACH(request, &gathering->requests) {
        ahead =
            request == gathering->requests.items || compare_contests(request - 1, request) ? 0 : ahead + 1;
        if (ahead >= places_for(request) || !request->root.span_id) continue;
        int64_t slower;
        if (!find_source(gathering->reader, request->group, err) ||
            !reader_ask(gathering->reader, "SELECT count(*) FROM " RIVALS " AND duration_ns >= ?6",
                        RIVALS_OF(request, request->root.duration_ns), &slower, err))
            return false;
        struct keep_candidate candidate = {request, ahead + slower};
        if (candidate.rank < places_for(request) && !VECTOR_PUSH(&candidates->list, candidate))
            return error_no_memory(err);
    }
    VECTOR_SORT(&candidates->list, compare_candidates);
    return true;
}

struct trace_copier {
    struct dataset *dataset;
    struct slice tenant;
    struct link link;
    struct trace trace;
    struct buffer encoded, blocks;
};

static void add_encoded(struct trace_copier *copier) {
    column_put_text(&copier->blocks, buffer_slice(&copier->encoded));
    copier->encoded.size = 0;
}

static bool copy_spans_of(struct trace_copier *copier, const struct resource *resource, struct error *err) {
    struct span_list *list = span_list_new();
    bool ok = list;
    VECTOR_EACH(each, &copier->trace.spans)
        if (ok && each->resource == resource) ok = span_list_add(list, &each->span, SLICE(""));
    ok =
        ok ? block_encode_spans(resource, list, SPAN_RANGE_ALL, &copier->encoded, err) : error_no_memory(err);
    add_encoded(copier);
    span_list_release(list);
    return ok;
}

static bool copy_samples_of(struct trace_copier *copier, struct slice service, struct error *err) {
    struct selection selection = selection_of_service(copier->tenant, service);
    selection.traces.items = &copier->link;
    selection.traces.count = 1;
    selection.type_text = SLICE("all but the levels");
    selection.kinds =
        PROFILE_KINDS_ALL & ~(PROFILE_KIND_BIT(PROFILE_LIVE) | PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE));
    struct selected_profile profile;
    struct profile_options options = {.keep = KEEP_ALL};
    if (!copier->dataset->ops->read_profile(copier->dataset, &selection, options, &profile, err))
        return false;
    bool ok = true;
    if (batch_sample_rows(profile.batch)) {
        ok = block_encode_batch(profile.resource, profile.batch, 0, &copier->encoded, err);
        add_encoded(copier);
    }
    batch_release(profile.batch);
    return ok;
}

/* Sets `*is_new` unless the key was in the map. */
static bool note(struct map *seen, uint64_t key, bool *is_new, struct error *err) {
    *is_new = !map_get(seen, key);
    return map_put(seen, key, 1) || error_no_memory(err);
}

static bool copy_trace(struct trace_copier *copier, struct request_copy *copy, struct error *err) {
    struct map resources = {0}, services = {0};
    bool ok = true, is_new = false;
    for (size_t i = 0; ok && i < copier->trace.spans.count && copier->blocks.size <= LARGEST_COPY; i++) {
        const struct trace_span *each = &copier->trace.spans.items[i];
        struct slice service = service_of(each->resource);
        ok = note(&resources, (uintptr_t)each->resource, &is_new, err) &&
             (!is_new || copy_spans_of(copier, each->resource, err));
        ok = ok && note(&services, hash_bytes(service), &is_new, err) &&
             (!is_new || services.count > MOST_SAMPLED_SERVICES || copy_samples_of(copier, service, err));
        if (ok && id_number(each->span.span_id) == copy->request->root.span_id)
            ok = column_pack_one(each->span.bytes, &copy->root, err);
    }
    map_free(&resources);
    map_free(&services);
    if (ok && copier->blocks.failed) return error_no_memory(err);
    return ok && (copier->blocks.size > LARGEST_COPY ||
                  column_pack_one(buffer_slice(&copier->blocks), &copy->blocks, err));
}

/* The copy stays empty if the trace cannot be found, or is too large. */
static bool copy_request(struct store_reader *reader, struct request_copy *copy, struct error *err) {
    const struct gathered_request *request = copy->request;
    struct trace_copier copier = {&reader->dataset, .tenant = request->group->tenant};
    memcpy(copier.link.span_id, &request->root.span_id, SPAN_ID_SIZE);
    copier.trace = (struct trace){.id = copier.link.trace_id, .whole_bytes = SIZE_MAX};
    bool ok =
        reader->dataset.ops->find_trace(copier.dataset, copier.tenant, request->block, &copier.link, err) &&
        dataset_trace(copier.dataset, copier.tenant, &copier.trace, err) && copy_trace(&copier, copy, err);
    copy->trace_key = kept_trace_key(copier.link.trace_id);
    trace_free(&copier.trace);
    buffer_free(&copier.encoded);
    buffer_free(&copier.blocks);
    return ok || err->kind == ERROR_TOO_LARGE || err->kind == ERROR_DAMAGED;
}

static void request_copy_free(struct request_copy *copy) {
    buffer_free(&copy->root);
    buffer_free(&copy->blocks);
}

bool keep_copy_requests(struct gathering *gathering, size_t most_bytes, struct request_copies *copies,
                        struct error *err) {
    struct keep_candidates candidates = {0};
    bool ok = choose(gathering, &candidates, err);
    int64_t until_ns = clock_monotonic_ns() + LONGEST_COPYING_NS;
    for (size_t i = 0; ok && i < MIN(candidates.list.count, MOST_COPIES_A_STEP); i++) {
        if (clock_monotonic_ns() > until_ns) break;
        struct request_copy copy = {.request = candidates.list.items[i].request};
        ok = copy_request(gathering->reader, &copy, err);
        size_t bytes = copy.root.size + copy.blocks.size;
        bool is_kept = ok && copy.root.size && copy.blocks.size && copies->bytes + bytes <= most_bytes;
        if (is_kept && !VECTOR_PUSH(&copies->list, copy)) ok = error_no_memory(err);
        if (is_kept && ok)
            copies->bytes += bytes;
        else
            request_copy_free(&copy);
    }
    VECTOR_FREE(&candidates.list);
    return reader_finish(gathering->reader, ok, err);
}

bool keep_insert(struct database *database, const struct request_copies *copies, int64_t stored_ns,
                 struct error *err) {
    static const char displace[] = "DELETE FROM kept_requests WHERE id IN (SELECT id FROM " RIVALS
                                   " ORDER BY duration_ns DESC LIMIT -1 OFFSET ?6)";
    VECTOR_EACH(copy, &copies->list) {
        const struct gathered_request *request = copy->request;
        const struct value *row =
            PARAMETERS(value_int(request->group->source), value_int(copy->trace_key),
                       value_int((int64_t)request->root.span_id), value_int(request->endpoint_key),
                       value_int(request->root.failed), value_int(request->root.start_ns),
                       value_int(request->root.duration_ns), value_int(stored_ns),
                       value_int((int64_t)(copy->root.size + copy->blocks.size)),
                       value_string(buffer_slice(&copy->root)), value_string(buffer_slice(&copy->blocks)));
        if (!database_run(database,
                          "INSERT INTO kept_requests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row,
                          err) ||
            !database_run(database, displace, RIVALS_OF(request, places_for(request)), err))
            return false;
    }
    return true;
}

void request_copies_free(struct request_copies *copies) {
    VECTOR_EACH(copy, &copies->list) request_copy_free(copy);
    VECTOR_FREE(&copies->list);
}
