/* No JVM says that it stops. One counts as stopped if it has been silent for a few of its periods while
 * another of its service went on, or if another began only after its last chunk. */
#include "store/read/running_jvms.h"

#include "store/format/plausible_time.h"

/* A chunk may be held back or lost, so one missing period proves nothing. */
#define SILENT_PERIODS 3
#define LEAST_SILENCE_NS (30 * NS_PER_S)

struct lifetime {
    int64_t first_ns, last_ns, period_ns;
    bool is_clock_ahead; /* Then its times say nothing of the others. */
    bool has_chunks;     /* Within the selection. */
};

static bool read_lifetime(struct store_reader *reader, const struct store_filter *filter, int64_t source,
                          struct lifetime *life, struct error *err) {
    *life = (struct lifetime){0};
    const struct value *parameters = PARAMETERS(value_int(source), value_int(BLOCK_CHUNK),
                                                value_int(filter_from(filter)), value_int(filter_to(filter)));
    struct rows rows =
        rows_begin(&reader->database,
                   "SELECT start_ns, end_ns, stored_ns FROM blocks WHERE source = ? AND kind = ?"
                   "  AND end_ns >= ? AND start_ns < ? ORDER BY end_ns DESC LIMIT 2",
                   parameters, err);
    life->has_chunks = rows_next(&rows);
    if (life->has_chunks) {
        int64_t end_ns = rows_number(&rows, 1);
        life->last_ns = MIN(end_ns, filter_to(filter));
        life->period_ns = clamped_subtract(end_ns, rows_number(&rows, 0));
        life->is_clock_ahead = time_is_ahead(end_ns, rows_number(&rows, 2));
        /* The gap is the better measure, since a chunk reaches back to its oldest live allocation. */
        if (rows_next(&rows) && rows_number(&rows, 1) < end_ns)
            life->period_ns = clamped_subtract(end_ns, rows_number(&rows, 1));
    }
    return reader_end_rows(reader, &rows, true) &&
           (database_ask(&reader->database,
                         "SELECT start_ns FROM blocks WHERE source = ? AND kind = ? ORDER BY end_ns LIMIT 1",
                         parameters, &life->first_ns, err) ||
            reader_tolerates(reader, err));
}

static bool has_stopped(const struct lifetime *life, const struct lifetime *latest) {
    int64_t most_silence_ns = MAX(clamped_multiply(life->period_ns, SILENT_PERIODS), LEAST_SILENCE_NS);
    return clamped_subtract(latest->last_ns, life->last_ns) > most_silence_ns ||
           (life->last_ns <= latest->first_ns && life->first_ns < latest->first_ns);
}

static bool judge_service(struct store_reader *reader, const struct store_filter *filter,
                          const struct source *const *jvms, size_t count, struct map *stopped,
                          struct error *err) {
    struct lifetime *lives = ARENA_NEW(&reader->arena, struct lifetime, count);
    if (!lives) return error_no_memory(err);
    struct lifetime latest = {.first_ns = INT64_MIN, .last_ns = INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        if (!reader_may_go_on(reader, err) || !read_lifetime(reader, filter, jvms[i]->id, &lives[i], err))
            return false;
        if (!lives[i].has_chunks || lives[i].is_clock_ahead) continue;
        latest.first_ns = MAX(latest.first_ns, lives[i].first_ns);
        latest.last_ns = MAX(latest.last_ns, lives[i].last_ns);
    }
    for (size_t i = 0; i < count; i++)
        if (lives[i].has_chunks && has_stopped(&lives[i], &latest) &&
            !map_put(stopped, (uint64_t)jvms[i]->id, 1))
            return error_no_memory(err);
    return true;
}

bool find_stopped_jvms(struct store_reader *reader, const struct store_filter *filter,
                       const struct sources *jvms, struct map *stopped, struct error *err) {
    const struct source *const *items = jvms->list.items;
    for (size_t first = 0, end; first < jvms->list.count; first = end) {
        end = first + 1;
        while (end < jvms->list.count && slice_equal(items[end]->service, items[first]->service)) end++;
        if (!judge_service(reader, filter, items + first, end - first, stopped, err)) return false;
    }
    return true;
}
