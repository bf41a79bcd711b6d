/* Counts each endpoint's requests in a histogram, so that memory does not follow their number. */
#include "query/requests.h"

#define STEP_BITS 7 /* An octave has 128 steps, each under 1% wide. */
#define STEPS (1 << STEP_BITS)
#define OCTAVES (64 - STEP_BITS)

struct histogram_step {
    int64_t count, longest_ns;
};

struct latency_histogram {
    struct endpoint_summary endpoint;
    struct histogram_step *octaves[OCTAVES];
};

struct histograms {
    struct dataset *dataset;
    struct arena arena;
    struct map by_name;
    VECTOR(struct latency_histogram *) of_block; /* There is one for each of the block's names. */
};

static struct latency_histogram *histogram_named(struct histograms *histograms, struct slice name) {
    struct latency_histogram *histogram = map_get_pointer(&histograms->by_name, hash_bytes(name));
    if (histogram) return histogram;
    histogram = ARENA_NEW(&histograms->arena, struct latency_histogram, 1);
    if (!histogram || !map_put_pointer(&histograms->by_name, hash_bytes(name), histogram)) return NULL;
    histogram->endpoint.name = arena_copy(&histograms->dataset->arena, name);
    return histogram;
}

static bool count_request(struct arena *arena, struct latency_histogram *histogram,
                          const struct root_span *request) {
    uint64_t duration = (uint64_t)request->duration_ns;
    int octave = duration < STEPS ? 0 : 64 - STEP_BITS - __builtin_clzll(duration);
    struct histogram_step **steps = &histogram->octaves[octave];
    if (!*steps) *steps = ARENA_NEW(arena, struct histogram_step, STEPS);
    if (!*steps) return false;
    struct histogram_step *step = &(*steps)[(duration >> MAX(octave - 1, 0)) % STEPS];
    step->count += request->count;
    step->longest_ns = MAX(step->longest_ns, request->duration_ns);
    histogram->endpoint.count += request->count;
    histogram->endpoint.failed += request->failed ? request->count : 0;
    return true;
}

static bool count_requests(void *context, struct request_block *block, struct error *err) {
    struct histograms *histograms = context;
    if (!VECTOR_RESERVE(&histograms->of_block, block->name_count)) return error_no_memory(err);
    memset(histograms->of_block.items, 0, block->name_count * sizeof *histograms->of_block.items);
    VECTOR_EACH(request, &block->list) {
        struct latency_histogram **histogram = &histograms->of_block.items[request->name];
        if (!*histogram) *histogram = histogram_named(histograms, block->endpoints[request->name]);
        if (!*histogram || !count_request(&histograms->arena, *histogram, request))
            return error_no_memory(err);
        struct endpoint_summary *endpoint = &(*histogram)->endpoint;
        if (endpoint->example_span_id || !request->span_id) continue;
        endpoint->example_span_id = request->span_id;
        endpoint->example_block = block->id;
    }
    return true;
}

static struct endpoint_summary summarize(const struct latency_histogram *histogram) {
    struct endpoint_summary endpoint = histogram->endpoint;
    static const int64_t percents[PERCENTILE_COUNT] = {25, 50, 75, 90, 95, 99, 100};
    size_t next = 0;
    int64_t seen = 0;
    for (size_t octave = 0; octave < OCTAVES; octave++) {
        for (size_t i = 0; histogram->octaves[octave] && i < STEPS; i++) {
            struct histogram_step step = histogram->octaves[octave][i];
            seen += step.count;
            while (next < PERCENTILE_COUNT && seen * 100 >= endpoint.count * percents[next])
                endpoint.percentiles_ns[next++] = step.longest_ns;
        }
    }
    return endpoint;
}

static int compare_endpoints(const void *first, const void *second) {
    const struct endpoint_summary *a = first, *b = second;
    int order = COMPARE(b->percentiles_ns[P99], a->percentiles_ns[P99]);
    return order ? order : slice_compare(a->name, b->name);
}

bool dataset_endpoints(struct dataset *dataset, const struct selection *selection,
                       const struct endpoint_summary **endpoints, size_t *count, struct error *err) {
    struct histograms histograms = {.dataset = dataset};
    bool ok = requests_walk(dataset, selection, REQUESTS_ROLLED_UP,
                            (struct request_visitor){count_requests, &histograms}, err);
    struct endpoint_summary *list =
        ARENA_NEW(&dataset->arena, struct endpoint_summary, histograms.by_name.count + 1);
    *endpoints = list;
    *count = 0;
    if (ok && list) {
        MAP_EACH(entry, &histograms.by_name) list[(*count)++] = summarize(entry->pointer);
        qsort(list, *count, sizeof *list, compare_endpoints);
    }
    map_free(&histograms.by_name);
    VECTOR_FREE(&histograms.of_block);
    arena_free(&histograms.arena);
    return ok && (!dataset->arena.failed || error_no_memory(err));
}
