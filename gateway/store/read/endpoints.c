/* Counts each endpoint's requests in a histogram, so that memory does not follow their number. */
#include "store/read/requests.h"

#define STEP_BITS 7 /* An octave has 128 steps, each under 1% wide. */
#define STEPS (1 << STEP_BITS)
#define OCTAVES (64 - STEP_BITS)

struct step {
    int64_t count, longest_ns;
};

struct tally {
    struct store_endpoint endpoint;
    struct step *octaves[OCTAVES];
};

struct tallies {
    struct store_reader *reader;
    struct arena arena;
    struct map by_name;
    VECTOR(struct tally *) of_block; /* By the block's name. */
};

static struct tally *tally_named(struct tallies *tallies, struct slice name) {
    struct tally *tally = map_get_pointer(&tallies->by_name, hash_bytes(name));
    if (tally) return tally;
    tally = ARENA_NEW(&tallies->arena, struct tally, 1);
    if (!tally || !map_put_pointer(&tallies->by_name, hash_bytes(name), tally)) return NULL;
    tally->endpoint.name = arena_copy(&tallies->reader->arena, name);
    return tally;
}

static bool count_request(struct arena *arena, struct tally *tally, const struct stored_request *request) {
    uint64_t duration = (uint64_t)request->duration_ns;
    int octave = duration < STEPS ? 0 : 64 - STEP_BITS - __builtin_clzll(duration);
    struct step **steps = &tally->octaves[octave];
    if (!*steps && !(*steps = ARENA_NEW(arena, struct step, STEPS))) return false;
    struct step *step = &(*steps)[(duration >> MAX(octave - 1, 0)) % STEPS];
    step->count++;
    step->longest_ns = MAX(step->longest_ns, request->duration_ns);
    tally->endpoint.count++;
    tally->endpoint.failed += request->failed;
    tally->endpoint.total_ns = clamped_add(tally->endpoint.total_ns, request->duration_ns);
    return true;
}

static bool count_requests(void *context, const struct requests *requests, struct error *err) {
    struct tallies *tallies = context;
    if (!VECTOR_RESERVE(&tallies->of_block, requests->name_count)) return error_no_memory(err);
    memset(tallies->of_block.items, 0, requests->name_count * sizeof *tallies->of_block.items);
    VECTOR_EACH(request, &requests->list) {
        struct tally **tally = &tallies->of_block.items[request->name];
        if (!*tally) *tally = tally_named(tallies, requests->endpoints[request->name]);
        if (!*tally || !count_request(&tallies->arena, *tally, request)) return error_no_memory(err);
    }
    return true;
}

static struct store_endpoint summarize(const struct tally *tally) {
    struct store_endpoint endpoint = tally->endpoint;
    const struct {
        int64_t percent, *ns;
    } ranks[] = {{25, &endpoint.p25_ns}, {50, &endpoint.p50_ns}, {75, &endpoint.p75_ns},
                 {90, &endpoint.p90_ns}, {95, &endpoint.p95_ns}, {99, &endpoint.p99_ns},
                 {100, &endpoint.max_ns}};
    size_t next = 0;
    int64_t seen = 0;
    for (size_t octave = 0; octave < OCTAVES; octave++) {
        for (size_t i = 0; tally->octaves[octave] && i < STEPS; i++) {
            struct step step = tally->octaves[octave][i];
            seen += step.count;
            while (next < COUNT_OF(ranks) && seen * 100 >= endpoint.count * ranks[next].percent)
                *ranks[next++].ns = step.longest_ns;
        }
    }
    return endpoint;
}

static int compare_endpoints(const void *first, const void *second) {
    const struct store_endpoint *a = first, *b = second;
    return a->p99_ns != b->p99_ns ? COMPARE(b->p99_ns, a->p99_ns) : slice_compare(a->name, b->name);
}

bool store_endpoints(struct store_reader *reader, const struct store_filter *filter,
                     const struct store_endpoint **endpoints, size_t *count, struct error *err) {
    struct tallies tallies = {.reader = reader};
    bool ok = requests_walk(reader, filter, REQUESTS_THAT_START, count_requests, &tallies, err);
    struct store_endpoint *list = ARENA_NEW(&reader->arena, struct store_endpoint, tallies.by_name.count + 1);
    *endpoints = list;
    *count = 0;
    if (ok && list) {
        MAP_EACH(entry, &tallies.by_name) list[(*count)++] = summarize(entry->pointer);
        qsort(list, *count, sizeof *list, compare_endpoints);
    }
    map_free(&tallies.by_name);
    VECTOR_FREE(&tallies.of_block);
    arena_free(&tallies.arena);
    return ok && reader_check(reader, err);
}
