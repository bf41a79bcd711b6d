#include "store/read/scan.h"

#include "store/read/running_jvms.h"

struct chosen_series {
    struct series series;
    uint64_t bits; /* The matcher's tests that its source and its type pass. */
    bool has_snapshot;
    int64_t snapshot_end_ns; /* Of its last. A processor may have cut that into several profiles. */
};

struct candidate {
    int64_t id, start_ns, end_ns;
    struct chosen_series *of;
};

struct scan {
    struct store_reader *reader;
    const struct scan_order *order;
    const struct store_filter *filter;
    struct sieve sieve;
    VECTOR(struct chosen_series) series;
    VECTOR(struct candidate) candidates;
    unsigned parts;     /* Of each chunk. */
    uint32_t kinds;     /* That the filter asks for. */
    struct map sources; /* The IDs of those that match. */
    int64_t block, visited_block;
    bool is_chunk_sound;
    struct chunk chunk;
    struct stored_profile profile;
};

static bool is_wanted(const struct scan *scan, const struct series *series) {
    const struct store_filter *filter = scan->filter;
    for (size_t i = 0; i < filter->type_count; i++)
        if (slice_equal(filter->types[i], dictionary_string(scan->order->dictionary, series->type.type)))
            return true;
    if (series->is_redundant) return false;
    return filter->kinds ? filter->kinds & PROFILE_KIND_BIT(series->type.kind) : !filter->type_count;
}

static uint32_t wanted_kinds(const struct store_filter *filter) {
    uint32_t kinds = filter->kinds || filter->type_count ? filter->kinds : PROFILE_KINDS_ALL;
    for (size_t i = 0; i < filter->type_count; i++)
        for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
            if (slice_is(filter->types[i], profile_kind_info(kind)->type)) kinds |= PROFILE_KIND_BIT(kind);
    return kinds;
}

static bool note_lower_bounds(void *context, const struct block *block, struct error *err) {
    struct scan *scan = context;
    if (!map_get(&scan->sources, (uint64_t)block->source->id)) return true;
    /* The scan counts the damage, if it needs that chunk. */
    if (!chunk_read_summary(&scan->chunk, block->blob, 0, err)) return err->kind == ERROR_DAMAGED;
    scan->reader->lower_bounds |= scan->chunk.lower_bounds & scan->kinds;
    return true;
}

/* A recorder may have left out every event of a kind, and then no profile leads to its chunks. */
static bool read_lower_bounds(struct scan *scan, const struct row_ids *blocks, struct error *err) {
    struct block_walk walk = {scan->filter->tenant, BLOCK_CHUNK, false, note_lower_bounds, scan};
    return reader_walk(scan->reader, blocks, walk, err);
}

/* A JVM's last chunk stands for the others, which have the same settings. */
static bool read_lower_bounds_of_sources(struct scan *scan, struct error *err) {
    MAP_EACH(entry, &scan->sources) {
        int64_t id;
        struct row_ids last = {.list = {.items = &id, .count = 1}};
        bool ok = database_ask(
            &scan->reader->database,
            "SELECT id FROM blocks WHERE source = ? AND kind = ? AND end_ns >= ? AND start_ns < ?"
            "  ORDER BY end_ns DESC LIMIT 1",
            PARAMETERS(value_int((int64_t)entry->key), value_int(BLOCK_CHUNK),
                       value_int(filter_from(scan->filter)), value_int(filter_to(scan->filter))),
            &id, err);
        if (ok ? !read_lower_bounds(scan, &last, err) : !reader_tolerates(scan->reader, err)) return false;
    }
    return true;
}

static uint64_t bits_of_type(const struct scan *scan, const struct series *series) {
    const struct dictionary *dictionary = scan->order->dictionary;
    struct indices list = dictionary_attribute_list(dictionary, series->type.attributes);
    uint64_t bits = 0;
    for (size_t i = 0; i < list.count; i++) {
        const struct attribute *attribute = &dictionary->attributes.items[list.items[i]];
        bits |= matcher_test(&scan->sieve.matcher, dictionary_string(dictionary, attribute->key),
                             attribute->value)
                    .passed;
    }
    return bits;
}

static bool choose_series(struct scan *scan, struct error *err) {
    struct sources sources = {0};
    struct series_list all = {0};
    bool ok = reader_sources(scan->reader, scan->filter, &sources, err);
    VECTOR_EACH(source, &sources.list) {
        struct verdict verdict = matcher_test_resource(&scan->sieve.matcher, (*source)->resource);
        all.list.count = 0;
        if (ok && verdict.passed == verdict.tested)
            ok = (map_put(&scan->sources, (uint64_t)(*source)->id, 1) || error_no_memory(err)) &&
                 series_of_source(scan->reader, *source, scan->order->dictionary, &all, err);
        VECTOR_EACH(series, &all.list) {
            if (!ok || !is_wanted(scan, series)) continue;
            struct chosen_series chosen = {.series = *series,
                                           .bits = verdict.passed | bits_of_type(scan, series)};
            scan->parts |= sieve_needs(&scan->sieve, chosen.bits);
            ok = VECTOR_PUSH(&scan->series, chosen) || error_no_memory(err);
        }
    }
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&all.list);
    return ok;
}

static bool drop_stopped_jvms(struct scan *scan, struct error *err) {
    struct sources jvms = {0};
    struct map stopped = {0};
    bool ok = true;
    VECTOR_EACH(chosen, &scan->series) {
        const struct source *source = chosen->series.source;
        bool is_new = !jvms.list.count || jvms.list.items[jvms.list.count - 1] != source;
        if (ok && chosen->series.is_snapshot && is_new)
            ok = VECTOR_PUSH(&jvms.list, source) || error_no_memory(err);
    }
    ok = ok && find_stopped_jvms(scan->reader, scan->filter, &jvms, &stopped, err);
    size_t kept = 0;
    VECTOR_EACH(chosen, &scan->series)
        if (!chosen->series.is_snapshot || !map_get(&stopped, (uint64_t)chosen->series.source->id))
            scan->series.items[kept++] = *chosen;
    scan->series.count = kept;
    VECTOR_FREE(&jvms.list);
    map_free(&stopped);
    return ok;
}

#define SELECT_CANDIDATES                                                                                    \
    "SELECT id, start_ns, end_ns, series FROM profiles WHERE end_ns >= ? AND start_ns < ? AND "

static bool add_candidates(struct scan *scan, const struct map *series_by_id, const char *sql, int64_t key,
                           struct error *err) {
    if (!reader_may_go_on(scan->reader, err)) return false;
    struct rows rows = rows_begin(
        &scan->reader->database, sql,
        PARAMETERS(value_int(filter_from(scan->filter)), value_int(filter_to(scan->filter)), value_int(key)),
        err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        struct candidate candidate = {rows_number(&rows, 0), rows_number(&rows, 1), rows_number(&rows, 2),
                                      map_get_pointer(series_by_id, (uint64_t)rows_number(&rows, 3))};
        ok = !candidate.of || VECTOR_PUSH(&scan->candidates, candidate) || error_no_memory(err);
    }
    return reader_end_rows(scan->reader, &rows, ok);
}

static bool find_by_ids(struct scan *scan, const struct map *series_by_id, struct error *err) {
    struct keys *keys = &scan->sieve.spans.keys;
    for (size_t i = 0; !scan->filter->span_count && i < scan->filter->trace_count; i++)
        keys_add(keys, scan->filter->trace_ids + i * TRACE_ID_SIZE, TRACE_ID_SIZE);
    struct row_ids blocks = {0};
    bool ok = reader_find_keys(scan->reader, keys, &blocks, err) && read_lower_bounds(scan, &blocks, err);
    VECTOR_EACH(block, &blocks.list)
        ok = ok && add_candidates(scan, series_by_id,
                                  SELECT_CANDIDATES "id >= ?3 << 16 AND id < (?3 + 1) << 16", *block, err);
    VECTOR_FREE(&blocks.list);
    return ok;
}

static bool is_snapshot(const struct candidate *candidate) {
    return candidate->of->series.is_snapshot;
}

/* In the order of the file. Snapshots follow, the newest first. */
static int compare_candidates(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    if (is_snapshot(a) != is_snapshot(b)) return COMPARE(is_snapshot(a), is_snapshot(b));
    return is_snapshot(a) && a->end_ns != b->end_ns ? COMPARE(b->end_ns, a->end_ns) : COMPARE(a->id, b->id);
}

/* Snapshots are never looked up by ID: the last one counts, even if it no longer has that span. */
static bool find_candidates(struct scan *scan, struct error *err) {
    struct map by_time = {0}, by_id = {0};
    bool ok = true, has_ids = scan->filter->trace_count || scan->filter->span_count;
    VECTOR_EACH(chosen, &scan->series) {
        struct map *series = has_ids && !chosen->series.is_snapshot ? &by_id : &by_time;
        ok = ok && (map_put_pointer(series, (uint64_t)chosen->series.id, chosen) || error_no_memory(err));
        if (ok && series == &by_time)
            ok = add_candidates(scan, series, SELECT_CANDIDATES "series = ?", chosen->series.id, err);
    }
    ok = ok && (has_ids ? find_by_ids(scan, &by_id, err) : read_lower_bounds_of_sources(scan, err));
    VECTOR_SORT(&scan->candidates, compare_candidates);
    map_free(&by_time);
    map_free(&by_id);
    return ok;
}

static bool read_chunk(struct scan *scan, struct error *err) {
    bool needs_links = scan->parts & KEEP_LINKS;
    struct rows rows = rows_begin(&scan->reader->database,
                                  needs_links ? "SELECT summary, body FROM blocks WHERE id = ?"
                                              : "SELECT summary FROM blocks WHERE id = ?",
                                  PARAMETERS(value_int(scan->block)), err);
    bool ok = (rows_next(&rows) || (!rows.failed && columns_fail(err))) &&
              chunk_read_summary(&scan->chunk, rows_bytes(&rows, 0), scan->parts, err) &&
              (!needs_links || chunk_read_links(&scan->chunk, rows_bytes(&rows, 1), err)) &&
              (sieve_judge_chunk(&scan->sieve, &scan->chunk) || error_no_memory(err));
    if (ok) scan->reader->lower_bounds |= scan->chunk.lower_bounds & scan->kinds;
    return rows_end(&rows) && ok;
}

static bool read_profile(struct scan *scan, int64_t id, bool needs_samples, struct scanned *scanned,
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
        int64_t from_ns = filter_from(scan->filter), to_ns = filter_to(scan->filter);
        scanned->symbol_table = rows_number(&rows, 0);
        scanned->period = profile->period;
        scanned->start_ns = MIN(MAX(profile->start_ns, from_ns), to_ns);
        scanned->end_ns = MIN(MAX(profile->end_ns, from_ns), to_ns);
        scanned->rows = needs_samples ? (struct sample_rows){profile->samples.items, profile->samples.count}
                                      : (struct sample_rows){profile->groups.items, profile->groups.count};
    }
    return rows_end(&rows) && ok;
}

static bool has_samples_in_time(const struct scan *scan, struct sample_rows rows) {
    int64_t from_ns = filter_from(scan->filter), to_ns = filter_to(scan->filter);
    bool window_overlaps = scan->profile.start_ns < to_ns && scan->profile.end_ns >= from_ns;
    for (size_t i = 0; i < rows.count; i++) {
        struct sample sample = rows.items[i];
        if (sample_cut(&sample, window_overlaps, from_ns, to_ns)) return true;
    }
    return false;
}

static bool visit(struct scan *scan, const struct candidate *candidate, struct error *err) {
    struct chosen_series *series = candidate->of;
    bool had_snapshot = series->has_snapshot;
    /* Also if it turns out damaged, no older snapshot stands in for it. */
    series->has_snapshot = is_snapshot(candidate);
    series->snapshot_end_ns = candidate->end_ns;
    if (scan->block != candidate->id >> PROFILE_NUMBER_BITS) {
        scan->block = candidate->id >> PROFILE_NUMBER_BITS;
        if (!(scan->is_chunk_sound = read_chunk(scan, err))) return false;
    }
    if (!scan->is_chunk_sound) return true;
    bool tests_times = scan->sieve.spans.windows.count ||
                       !filter_has_time(scan->filter, candidate->start_ns) ||
                       !filter_has_time(scan->filter, candidate->end_ns);
    struct scanned scanned = {.series = &candidate->of->series,
                              .chunk = &scan->chunk,
                              .is_new_chunk = scan->block != scan->visited_block};
    if (!read_profile(scan, candidate->id, tests_times || (scan->parts & ~KEEP_ATTRIBUTES), &scanned, err))
        return false;
    /* Its chunk may begin before the selection's end, and the snapshot still be taken after it. */
    if (series->has_snapshot && !had_snapshot && candidate->end_ns > filter_to(scan->filter))
        series->has_snapshot = has_samples_in_time(scan, scanned.rows);
    if (!sieve_apply(&scan->sieve, &scan->chunk, candidate->of->bits, tests_times ? &scan->profile : NULL,
                     &scanned.rows))
        return error_no_memory(err);
    if (!scanned.rows.count) return true;
    scan->visited_block = scan->block;
    return scan->order->visit(scan->order->context, &scanned, err);
}

/* In one transaction, so that retention cannot take the profile's stacks while they are read. A profile
 * that it has taken since the scan began is no damage. */
static bool visit_if_stored(struct scan *scan, const struct candidate *candidate, struct error *err) {
    struct database *database = &scan->reader->database;
    bool ok = reader_begin(scan->reader, err) && visit(scan, candidate, err);
    struct error ignored;
    int64_t oldest;
    if (!ok && err->kind == ERROR_DAMAGED &&
        database_ask(database, "SELECT min(id) FROM blocks", NULL, &oldest, &ignored))
        ok = !oldest || candidate->id >> PROFILE_NUMBER_BITS < oldest;
    reader_end(scan->reader);
    return ok;
}

static bool is_superseded(const struct candidate *candidate) {
    return candidate->of->has_snapshot && candidate->end_ns < candidate->of->snapshot_end_ns;
}

bool scan_profiles(struct store_reader *reader, const struct scan_order *order, struct error *err) {
    struct scan scan = {.reader = reader,
                        .order = order,
                        .filter = order->filter,
                        .parts = order->keep,
                        .kinds = wanted_kinds(order->filter),
                        .block = INT64_MIN,
                        .visited_block = INT64_MIN};
    bool ok = sieve_init(&scan.sieve, reader, order->filter, err) && choose_series(&scan, err) &&
              drop_stopped_jvms(&scan, err) && find_candidates(&scan, err);
    if (order->requests) *order->requests = scan.sieve.requests;
    VECTOR_EACH(candidate, &scan.candidates)
        if (ok && !is_superseded(candidate))
            ok = reader_may_go_on(reader, err) &&
                 (visit_if_stored(&scan, candidate, err) || reader_tolerates(reader, err));
    sieve_free(&scan.sieve);
    chunk_free(&scan.chunk);
    stored_profile_free(&scan.profile);
    map_free(&scan.sources);
    VECTOR_FREE(&scan.series);
    VECTOR_FREE(&scan.candidates);
    return ok;
}
