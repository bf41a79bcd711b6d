/* A selection's samples by thread pool, or by thread within one pool, and by time. */
#include "extensions/viewer/sieve.h"

#define MOST_LISTED_LANES 200
#define MOST_LANES 2000 /* There may be a virtual thread for each request. The rest share a lane. */
#define OTHER_THREADS "[other]"

struct thread_lane {
    struct slice name;
    int64_t threads, total;
    int64_t *cells;
};

struct thread_tally {
    struct query *query;
    struct map by_name, by_thread; /* Both hold a position in `lanes`, from 1. */
    VECTOR(struct thread_lane) lanes;
    int64_t total;
    struct buffer name;
};

static struct slice lane_name(struct thread_tally *tally, const struct dictionary *dictionary,
                              uint32_t number) {
    if (!tally->query->own.pool.size) return pool_of_thread(&tally->name, dictionary, number);
    const struct thread *thread = &dictionary->threads.items[number];
    if (thread->name || !number) return dictionary_string(dictionary, thread->name);
    tally->name.size = 0;
    buffer_printf(&tally->name, "#%lld", (long long)(thread->java_id ? thread->java_id : thread->os_id));
    return buffer_slice(&tally->name);
}

/* Gives 0 when memory runs out. */
static size_t position_of_name(struct thread_tally *tally, struct slice name) {
    if (tally->lanes.count >= MOST_LANES && !map_get(&tally->by_name, hash_bytes(name)))
        name = SLICE(OTHER_THREADS);
    size_t position = map_get(&tally->by_name, hash_bytes(name));
    if (position) return position;
    struct arena *arena = &tally->query->arena;
    struct thread_lane lane = {.name = arena_copy(arena, name),
                               .cells = ARENA_NEW(arena, int64_t, (size_t)tally->query->own.points)};
    if (!lane.cells || !VECTOR_PUSH(&tally->lanes, lane)) return 0;
    return map_put(&tally->by_name, hash_bytes(name), tally->lanes.count) ? tally->lanes.count : 0;
}

static bool add_sample(void *context, const struct dictionary *dictionary, const struct sample *sample) {
    struct thread_tally *tally = context;
    const struct parameters *own = &tally->query->own;
    size_t position = map_get(&tally->by_thread, sample->thread);
    if (!position) {
        position = position_of_name(tally, lane_name(tally, dictionary, sample->thread));
        if (!position || tally->name.failed || !map_put(&tally->by_thread, sample->thread, position))
            return false;
        tally->lanes.items[position - 1].threads++;
    }
    struct thread_lane *lane = &tally->lanes.items[position - 1];
    bool counts = own->export.encoding.counts;
    lane->total = clamped_add(lane->total, counts ? sample->count : sample->value);
    tally->total = clamped_add(tally->total, counts ? sample->count : sample->value);
    store_add_to_cells(&own->selection, (size_t)own->points, counts, sample, lane->cells);
    return true;
}

static int compare_largest_first(const void *first, const void *second) {
    const struct thread_lane *a = first, *b = second;
    return a->total != b->total ? COMPARE(b->total, a->total) : slice_compare(a->name, b->name);
}

static void write_lanes(struct query *query, const struct thread_tally *tally) {
    struct buffer *out = &query->out;
    json_flag(out, "truncated", tally->lanes.count > MOST_LISTED_LANES);
    json_open(out, "lanes", '[');
    for (size_t i = 0; i < MIN(tally->lanes.count, MOST_LISTED_LANES); i++) {
        const struct thread_lane *lane = &tally->lanes.items[i];
        json_open(out, NULL, '{');
        json_text(out, "name", lane->name);
        json_number(out, "threads", lane->threads);
        answer_exact(out, "total", lane->total);
        answer_numbers(out, "cells", lane->cells, (size_t)query->own.points);
        json_close(out, '}');
    }
    json_close(out, ']');
}

bool query_threads(struct query *query, struct error *err) {
    struct thread_tally tally = {.query = query};
    struct sieve_visitor visitor = {KEEP_THREADS | KEEP_TIMES, add_sample, &tally};
    struct sifted sifted = {0};
    bool ok = query_choose_type(query, err) && sieve_visit(query, &query->own, visitor, &sifted, err);
    VECTOR_SORT(&tally.lanes, compare_largest_first);
    answer_exact(&query->out, "total", tally.total);
    answer_exact(&query->out, "idle", sifted.idle);
    write_lanes(query, &tally);
    query_write_lower_bounds(query);
    batch_release(sifted.profile.batch);
    map_free(&tally.by_name);
    map_free(&tally.by_thread);
    VECTOR_FREE(&tally.lanes);
    buffer_free(&tally.name);
    return ok;
}
