#include "store/read/scan.h"

#include "query/plausible_time.h"
#include "query/requests.h"
#include "query/snapshots.h"
#include "store/read/rollups.h"

#include <assert.h>

struct chosen_series {
    struct store_series series;
    uint64_t bits; /* The matcher's tests that its source and its type pass. */
    bool has_snapshot;
    /* Its last snapshot ends here. A processor may have cut that into several profiles. */
    int64_t snapshot_end_ns;
};

struct scan_candidate {
    int64_t id, start_ns, end_ns;
    struct chosen_series *of;
};

struct profile_scan {
    struct store_reader *reader;
    const struct scan_options *options;
    const struct selection *selection;
    struct sample_filter filter;
    VECTOR(struct chosen_series) series;
    VECTOR(struct scan_candidate) candidates;
    unsigned parts;     /* These tables of each chunk are read, as enum merge_keep. */
    uint32_t kinds;     /* The selection asks for these. */
    struct map sources; /* The IDs of those that match. */
    int64_t block, visited_block;
    bool is_chunk_sound;
    struct chunk chunk;
    struct stored_profile profile;

    struct rollup_plan plan;
    struct selection block_times; /* The selection, in the times for which the current block counts. */
    struct chunk rolled;          /* Its dictionary has the labels of all the roll-ups. */
    struct rollup_space space;
    VECTOR(uint32_t) node_stacks, frames;
};

/* A recorder may have left out every event of a kind, and then no profile leads to its chunks. */
static bool note_lower_bounds(void *context, const struct block *block, struct error *err) {
    struct profile_scan *scan = context;
    if (!map_get(&scan->sources, (uint64_t)block->source->id)) return true;
    /* The scan counts the damage, if it needs that chunk. */
    if (!chunk_read_summary(&scan->chunk, block->blob, 0, err)) return err->kind == ERROR_DAMAGED;
    scan->reader->dataset.lower_bounds |= scan->chunk.lower_bounds & scan->kinds;
    return true;
}

static bool read_lower_bounds(struct profile_scan *scan, int64_t block, struct error *err) {
    struct block_walk walk = {scan->selection->tenant, BLOCK_CHUNK, false, note_lower_bounds, scan};
    return reader_visit_block(scan->reader, block, walk, err);
}

/* A JVM's last chunk stands for the others, which have the same settings. */
static bool read_lower_bounds_of_sources(struct profile_scan *scan, struct error *err) {
    MAP_EACH(entry, &scan->sources) {
        int64_t id;
        if (!reader_last_block(scan->reader, (int64_t)entry->key, BLOCK_CHUNK, scan->selection, &id, err) ||
            !read_lower_bounds(scan, id, err))
            return false;
    }
    return true;
}

static bool choose_series_of(struct profile_scan *scan, const struct store_source *source,
                             struct error *err) {
    struct dictionary *dictionary = scan->options->dictionary;
    uint64_t resource_bits;
    if (!sample_filter_has_resource(&scan->filter, source->resource, &resource_bits)) return true;
    if (!map_put(&scan->sources, (uint64_t)source->id, 1)) return error_no_memory(err);
    struct series_list all = {0};
    bool ok = series_of_source(scan->reader, source, dictionary, &all, err);
    VECTOR_EACH(series, &all.list) {
        if (!ok || !selection_has_type(scan->selection, dictionary, series->type, series->is_redundant))
            continue;
        uint64_t bits =
            resource_bits | matcher_test_list(&scan->filter.matcher, dictionary, series->type.attributes);
        scan->parts |= sample_filter_needs(&scan->filter, bits);
        ok =
            VECTOR_PUSH(&scan->series, (struct chosen_series){*series, .bits = bits}) || error_no_memory(err);
    }
    VECTOR_FREE(&all.list);
    return ok;
}

static bool choose_series(struct profile_scan *scan, struct error *err) {
    struct sources sources = {0};
    bool ok = reader_sources(scan->reader, scan->selection, &sources, err);
    VECTOR_EACH(source, &sources.list) ok = ok && choose_series_of(scan, *source, err);
    VECTOR_FREE(&sources.list);
    return ok;
}

/* Adds the source's, if it has chunks within the selection. */
static bool add_lifetime(struct profile_scan *scan, const struct store_source *source,
                         struct jvm_lifetimes *jvms, struct error *err) {
    struct store_reader *reader = scan->reader;
    if (!reader_may_go_on(reader, err)) return false;
    struct jvm_lifetime life = {.id = (uint64_t)source->id, .service = source->service};
    const struct value *parameters = IN_TIME(source->id, BLOCK_CHUNK, scan->selection);
    const char *sql =
        "SELECT start_ns, end_ns, stored_ns FROM " BLOCKS_IN_TIME " ORDER BY end_ns DESC LIMIT 2";
    struct rows rows = rows_begin(&reader->database, sql, parameters, err);
    if (!rows_next(&rows)) return reader_end_rows(reader, &rows, true);
    life.last_ns = rows_number(&rows, 1);
    life.period_ns = clamped_subtract(life.last_ns, rows_number(&rows, 0));
    life.is_clock_ahead = time_is_ahead(life.last_ns, rows_number(&rows, 2));
    /* The gap is the better measure, since a chunk reaches back to its oldest live allocation. */
    if (rows_next(&rows) && rows_number(&rows, 1) < life.last_ns)
        life.period_ns = clamped_subtract(life.last_ns, rows_number(&rows, 1));
    if (!reader_end_rows(reader, &rows, true)) return false;
    sql = "SELECT start_ns FROM blocks WHERE source = ? AND kind = ? ORDER BY end_ns LIMIT 1";
    if (!reader_ask(reader, sql, parameters, &life.first_ns, err)) return false;
    return VECTOR_PUSH(&jvms->list, life) || error_no_memory(err);
}

static bool drop_stopped_jvms(struct profile_scan *scan, struct error *err) {
    struct jvm_lifetimes jvms = {0};
    struct map stopped = {0};
    const struct store_source *last = NULL;
    bool ok = true;
    VECTOR_EACH(chosen, &scan->series) {
        if (!ok || !chosen->series.is_snapshot || chosen->series.source == last) continue;
        last = chosen->series.source;
        ok = add_lifetime(scan, last, &jvms, err);
    }
    if (!find_stopped_jvms(scan->selection, &jvms, &stopped)) ok = error_no_memory(err);
    size_t kept = 0;
    VECTOR_EACH(chosen, &scan->series)
        if (!chosen->series.is_snapshot || !map_get(&stopped, (uint64_t)chosen->series.source->id))
            scan->series.items[kept++] = *chosen;
    scan->series.count = kept;
    map_free(&stopped);
    return ok;
}

#define SELECT_CANDIDATES "SELECT id, start_ns, end_ns, series FROM " PROFILES_IN_TIME " AND "

static bool add_candidates(struct profile_scan *scan, const struct map *series_by_id, const char *sql,
                           int64_t key, struct error *err) {
    if (!reader_may_go_on(scan->reader, err)) return false;
    struct rows rows = rows_begin(&scan->reader->database, sql, IN_TIME(key, 0, scan->selection), err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        struct scan_candidate candidate = {rows_number(&rows, 0), rows_number(&rows, 1),
                                           rows_number(&rows, 2),
                                           map_get_pointer(series_by_id, (uint64_t)rows_number(&rows, 3))};
        bool is_rolled_up =
            candidate.of && !candidate.of->series.is_snapshot &&
            candidate.end_ns < rollup_plan_from(&scan->plan, candidate.id >> PROFILE_NUMBER_BITS);
        ok = !candidate.of || is_rolled_up || VECTOR_PUSH(&scan->candidates, candidate) ||
             error_no_memory(err);
    }
    return reader_end_rows(scan->reader, &rows, ok);
}

/* Every chunk that has selected samples mentions one of these IDs. */
static void add_selected_ids(const struct profile_scan *scan, struct keys *keys) {
    const struct subtrees *subtrees = &scan->filter.subtrees;
    MAP_EACH(entry, &subtrees->whole) keys_add(keys, (const uint8_t *)&entry->key, SPAN_ID_SIZE);
    VECTOR_EACH(window, &subtrees->windows) keys_add(keys, (const uint8_t *)&window->real_span, SPAN_ID_SIZE);
    if (scan->selection->spans.count) return;
    VECTOR_EACH(link, &scan->selection->traces) keys_add(keys, link->trace_id, TRACE_ID_SIZE);
}

static bool find_by_ids(struct profile_scan *scan, const struct map *series_by_id, struct error *err) {
    struct keys keys = {0};
    struct row_ids blocks = {0};
    add_selected_ids(scan, &keys);
    bool ok = reader_find_keys(scan->reader, keys, &blocks, err);
    VECTOR_EACH(block, &blocks.list)
        ok = ok && read_lower_bounds(scan, *block, err) &&
             add_candidates(scan, series_by_id, SELECT_CANDIDATES "id >= ?1 << 16 AND id < (?1 + 1) << 16",
                            *block, err);
    VECTOR_FREE(&blocks.list);
    return ok;
}

static bool is_snapshot(const struct scan_candidate *candidate) {
    return candidate->of->series.is_snapshot;
}

/* Profiles come in the order of the file. Snapshots follow, the newest first. */
static int compare_candidates(const void *first, const void *second) {
    const struct scan_candidate *a = first, *b = second;
    if (is_snapshot(a) != is_snapshot(b)) return COMPARE(is_snapshot(a), is_snapshot(b));
    return is_snapshot(a) && a->end_ns != b->end_ns ? COMPARE(b->end_ns, a->end_ns) : COMPARE(a->id, b->id);
}

/* Snapshots are never looked up by ID: the last one counts, even if it no longer has that span. */
static bool find_candidates(struct profile_scan *scan, struct error *err) {
    struct map by_time = {0}, by_id = {0};
    bool ok = true, has_ids = selection_tests_ids(scan->selection);
    VECTOR_EACH(chosen, &scan->series) {
        struct map *series = has_ids && !chosen->series.is_snapshot ? &by_id : &by_time;
        ok = ok && (map_put_pointer(series, (uint64_t)chosen->series.id, chosen) || error_no_memory(err));
        if (ok && series == &by_time)
            ok = add_candidates(scan, series, SELECT_CANDIDATES "series = ?1", chosen->series.id, err);
    }
    ok = ok && (has_ids ? find_by_ids(scan, &by_id, err) : read_lower_bounds_of_sources(scan, err));
    VECTOR_SORT(&scan->candidates, compare_candidates);
    map_free(&by_time);
    map_free(&by_id);
    return ok;
}

static bool read_chunk(struct profile_scan *scan, struct error *err) {
    bool needs_links = scan->parts & KEEP_LINKS;
    struct rows rows = rows_begin(&scan->reader->database,
                                  needs_links ? "SELECT summary, body FROM blocks WHERE id = ?"
                                              : "SELECT summary FROM blocks WHERE id = ?",
                                  PARAMETERS(value_int(scan->block)), err);
    bool ok =
        (rows_next(&rows) || (!rows.failed && columns_fail(err))) &&
        chunk_read_summary(&scan->chunk, rows_bytes(&rows, 0), scan->parts, err) &&
        (!needs_links || chunk_read_links(&scan->chunk, rows_bytes(&rows, 1), err)) &&
        (sample_filter_enter_chunk(&scan->filter, &scan->chunk.dictionary, scan->chunk.outer_links.items) ||
         error_no_memory(err));
    if (ok) scan->reader->dataset.lower_bounds |= scan->chunk.lower_bounds & scan->kinds;
    return rows_end(&rows) && ok;
}

static bool read_profile(struct profile_scan *scan, int64_t id, bool needs_samples, struct scanned *scanned,
                         struct error *err) {
    struct stored_profile *profile = &scan->profile;
    struct rows rows =
        rows_begin(&scan->reader->database,
                   needs_samples ? "SELECT symbol_table, stacks, totals, samples FROM profiles WHERE id = ?"
                                 : "SELECT symbol_table, stacks, totals FROM profiles WHERE id = ?",
                   PARAMETERS(value_int(id)), err);
    bool ok =
        (rows_next(&rows) || (!rows.failed && columns_fail(err))) &&
        stored_profile_read_totals(profile, &scan->chunk, rows_bytes(&rows, 1), rows_bytes(&rows, 2), err) &&
        (!needs_samples || stored_profile_read_samples(profile, &scan->chunk, rows_bytes(&rows, 3), err));
    if (ok) {
        scanned->symbol_table = rows_number(&rows, 0);
        scanned->period = profile->period;
        scanned->start_ns = selection_clamp(scan->selection, profile->start_ns);
        scanned->end_ns = selection_clamp(scan->selection, profile->end_ns);
        scanned->rows = needs_samples ? (struct sample_rows){profile->samples.items, profile->samples.count}
                                      : (struct sample_rows){profile->groups.items, profile->groups.count};
    }
    return rows_end(&rows) && ok;
}

static bool visit(struct profile_scan *scan, const struct scan_candidate *candidate, struct error *err) {
    struct chosen_series *series = candidate->of;
    bool had_snapshot = series->has_snapshot;
    /* Also if it turns out damaged, no older snapshot stands in for it. */
    series->has_snapshot = is_snapshot(candidate);
    series->snapshot_end_ns = candidate->end_ns;
    if (scan->block != candidate->id >> PROFILE_NUMBER_BITS) {
        scan->block = candidate->id >> PROFILE_NUMBER_BITS;
        scan->is_chunk_sound = read_chunk(scan, err);
        if (!scan->is_chunk_sound) return false;
    }
    if (!scan->is_chunk_sound) return true;
    scan->block_times.from = scan->selection->from;
    if (!is_snapshot(candidate))
        scan->block_times.from.ns =
            MAX(scan->block_times.from.ns, rollup_plan_from(&scan->plan, scan->block));
    bool tests_times = scan->filter.subtrees.windows.count ||
                       !selection_has_time(&scan->block_times, candidate->start_ns) ||
                       !selection_has_time(scan->selection, candidate->end_ns);
    struct scanned scanned = {.series = &candidate->of->series,
                              .chunk = &scan->chunk,
                              .is_new_chunk = scan->block != scan->visited_block};
    int64_t precision_ns = scan->options->precision_ns;
    bool is_too_long =
        precision_ns && clamped_subtract(candidate->end_ns, candidate->start_ns) > precision_ns;
    bool needs_samples = tests_times || is_too_long || (scan->parts & ~KEEP_ATTRIBUTES);
    if (!read_profile(scan, candidate->id, needs_samples, &scanned, err)) return false;
    struct extent window = {scan->profile.start_ns, scan->profile.end_ns};
    if (series->has_snapshot && !had_snapshot && candidate->end_ns > scan->selection->to.ns)
        series->has_snapshot = snapshot_has_samples_in_time(scan->selection, window, scanned.rows);
    if (!sample_filter_apply(&scan->filter, series->bits, tests_times ? &window : NULL, &scanned.rows))
        return error_no_memory(err);
    if (!scanned.rows.count) return true;
    scan->visited_block = scan->block;
    return scan->options->visit(scan->options->context, &scanned, err);
}

/* One snapshot covers the visit, so retention cannot take the profile's stacks while they are read. A profile
 * that it has taken since the scan began is no damage. */
static bool visit_if_stored(struct profile_scan *scan, const struct scan_candidate *candidate,
                            struct error *err) {
    struct database *database = &scan->reader->database;
    assert(scan->reader->snapshot_until_ns);
    bool ok = visit(scan, candidate, err);
    struct error ignored;
    int64_t oldest;
    if (!ok && err->kind == ERROR_DAMAGED &&
        database_ask(database, "SELECT min(id) FROM blocks", NULL, &oldest, &ignored))
        ok = !oldest || candidate->id >> PROFILE_NUMBER_BITS < oldest;
    return ok;
}

static bool is_superseded(const struct scan_candidate *candidate) {
    return candidate->of->has_snapshot && candidate->end_ns < candidate->of->snapshot_end_ns;
}

static uint32_t stack_of_node(struct profile_scan *scan, uint32_t node) {
    uint32_t *stack = &scan->node_stacks.items[node];
    if (*stack || !node) return *stack;
    scan->frames.count = 0;
    for (; node; node = scan->space.nodes.items[node].parent)
        scan->space.failed |= !VECTOR_PUSH(&scan->frames, scan->space.nodes.items[node].frame);
    *stack = dictionary_add_stack(scan->options->dictionary, scan->frames.items, scan->frames.count);
    return *stack;
}

static bool visit_rollup(void *context, const struct rollup_series *series, struct rollup_table *table,
                         struct extent extent, struct error *err) {
    static const uint32_t no_links[1];
    struct profile_scan *scan = context;
    const struct chosen_series *chosen = series->owner;
    struct scanned scanned = {.series = &chosen->series,
                              .chunk = &scan->rolled,
                              .is_new_chunk = true,
                              .period = table->period,
                              .start_ns = extent.start_ns,
                              .end_ns = extent.end_ns,
                              .rows = {table->rows.items, table->rows.count}};
    scan->reader->dataset.lower_bounds |= table->lower_bounds & scan->kinds;
    while (scan->node_stacks.count <= scan->space.nodes.count)
        if (!VECTOR_PUSH(&scan->node_stacks, 0)) return error_no_memory(err);
    VECTOR_EACH(row, &table->rows) row->stack = stack_of_node(scan, row->stack);
    if (!sample_filter_enter_chunk(&scan->filter, &scan->rolled.dictionary, no_links) ||
        !sample_filter_apply(&scan->filter, chosen->bits, NULL, &scanned.rows))
        return error_no_memory(err);
    return rollup_space_check(&scan->space, err) &&
           (!scanned.rows.count || scan->options->visit(scan->options->context, &scanned, err));
}

static bool visit_rollups(struct profile_scan *scan, struct error *err) {
    const struct scan_options *options = scan->options;
    if (scan->plan.boundary_ns == INT64_MIN) return true;
    scan->space = (struct rollup_space){.frames = options->without_stacks ? NULL : options->dictionary,
                                        .labels = &scan->rolled.dictionary};
    bool by_minute =
        (options->keep & KEEP_TIMES) || (options->precision_ns && options->precision_ns < ROLLUP_HOUR_NS);
    struct rollup_walk walk = {scan->selection, &scan->plan,           &scan->space,
                               by_minute,       .visit = visit_rollup, .context = scan};
    bool ok = dictionary_init(&scan->rolled.dictionary);
    VECTOR_EACH(chosen, &scan->series)
        ok = ok && VECTOR_PUSH(&walk.series,
                               (struct rollup_series){chosen->series.source, chosen->series.id, chosen});
    ok = ok ? rollups_walk(scan->reader, &walk, err) : error_no_memory(err);
    VECTOR_FREE(&walk.series);
    return ok;
}

static bool count_requests(void *context, struct request_block *block, struct error *err) {
    (void)err;
    int64_t *count = context;
    VECTOR_EACH(request, &block->list) *count = clamped_add(*count, request->count);
    return true;
}

/* The filter needs only the requests of the blocks that will be read. */
static bool begin(struct profile_scan *scan, struct error *err) {
    static const char sql[] = "SELECT coalesce(min(start_ns), 9223372036854775807) FROM blocks WHERE id > ?";
    struct store_reader *reader = scan->reader;
    const struct selection *selection = scan->selection;
    if (!rollups_plan(reader, selection, scan->options->keep & KEEP_LINKS, &scan->plan, err)) return false;
    if (selection_needs_spans(selection)) scan->plan = ROLLUP_PLAN_NONE;
    scan->block_times = *selection;
    int64_t from_ns = INT64_MIN, *requests = scan->options->requests;
    if (scan->plan.boundary_ns == INT64_MAX &&
        !reader_ask(reader, sql, PARAMETERS(value_int(scan->plan.rolled_block)), &from_ns, err))
        return false;
    scan->block_times.from.ns = MAX(selection->from.ns, from_ns);
    if (!sample_filter_init(&scan->filter, &reader->dataset, &scan->block_times, err)) return false;
    if (!requests) return true;
    *requests = scan->filter.request_count;
    if (scan->plan.boundary_ns == INT64_MIN || !selection_tests_requests(selection)) return true;
    *requests = 0;
    return requests_walk(&reader->dataset, selection, REQUESTS_ROLLED_UP,
                         (struct request_visitor){count_requests, requests}, err);
}

bool scan_profiles(struct store_reader *reader, const struct scan_options *options, struct error *err) {
    struct profile_scan scan = {.reader = reader,
                                .options = options,
                                .selection = options->selection,
                                .parts = options->keep,
                                .kinds = selection_kinds(options->selection),
                                .block = INT64_MIN,
                                .visited_block = INT64_MIN};
    bool ok = begin(&scan, err) && choose_series(&scan, err) && drop_stopped_jvms(&scan, err) &&
              visit_rollups(&scan, err) && find_candidates(&scan, err);
    VECTOR_EACH(candidate, &scan.candidates)
        if (ok && !is_superseded(candidate))
            ok = reader_may_go_on(reader, err) &&
                 (visit_if_stored(&scan, candidate, err) || reader_tolerates(reader, err));
    sample_filter_free(&scan.filter);
    chunk_free(&scan.chunk);
    chunk_free(&scan.rolled);
    rollup_space_free(&scan.space);
    VECTOR_FREE(&scan.node_stacks);
    VECTOR_FREE(&scan.frames);
    stored_profile_free(&scan.profile);
    map_free(&scan.sources);
    VECTOR_FREE(&scan.series);
    VECTOR_FREE(&scan.candidates);
    return reader_finish(reader, ok, err);
}
