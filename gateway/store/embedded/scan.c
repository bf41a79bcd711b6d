#include "store/embedded/scan.h"

struct chosen_series {
    struct series series;
    uint64_t bits; /* The matcher's tests that its source and its type pass. */
    bool is_done;  /* A snapshot that has given its samples. */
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
    unsigned parts; /* Of each chunk. */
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
            ok = series_of_source(scan->reader, *source, scan->order->dictionary, &all, err);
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

#define SELECT_CANDIDATES                                                                                    \
    "SELECT id, start_ns, end_ns, series FROM profiles WHERE end_ns >= ? AND start_ns < ? AND "

static bool add_candidates(struct scan *scan, const struct map *series_by_id, const char *sql, int64_t key,
                           struct error *err) {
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
    bool ok = key_index_find(&scan->reader->database, keys, &blocks, &scan->reader->damage, err);
    VECTOR_EACH(block, &blocks.list)
        ok = ok && add_candidates(scan, series_by_id,
                                  SELECT_CANDIDATES "id >= ?3 << 16 AND id < (?3 + 1) << 16", *block, err);
    VECTOR_FREE(&blocks.list);
    return ok;
}

static bool is_snapshot(const struct candidate *candidate) {
    return profile_kind_info(candidate->of->series.type.kind)->is_snapshot;
}

/* In the order of the file. Snapshots follow, the newest first. */
static int compare_candidates(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    if (is_snapshot(a) != is_snapshot(b)) return COMPARE(is_snapshot(a), is_snapshot(b));
    return is_snapshot(a) && a->end_ns != b->end_ns ? COMPARE(b->end_ns, a->end_ns) : COMPARE(a->id, b->id);
}

static bool find_candidates(struct scan *scan, struct error *err) {
    struct map series_by_id = {0};
    bool ok = true, has_ids = scan->filter->trace_count || scan->filter->span_count;
    VECTOR_EACH(chosen, &scan->series) {
        ok = ok &&
             (map_put_pointer(&series_by_id, (uint64_t)chosen->series.id, chosen) || error_no_memory(err));
        if (ok && !has_ids)
            ok = add_candidates(scan, &series_by_id, SELECT_CANDIDATES "series = ?", chosen->series.id, err);
    }
    ok = ok && (!has_ids || find_by_ids(scan, &series_by_id, err));
    VECTOR_SORT(&scan->candidates, compare_candidates);
    map_free(&series_by_id);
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

static bool visit(struct scan *scan, const struct candidate *candidate, struct error *err) {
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
    if (!sieve_apply(&scan->sieve, &scan->chunk, candidate->of->bits, tests_times ? &scan->profile : NULL,
                     &scanned.rows))
        return error_no_memory(err);
    if (!scanned.rows.count) return true;
    scan->visited_block = scan->block;
    candidate->of->is_done = is_snapshot(candidate);
    return scan->order->visit(scan->order->context, &scanned, err);
}

bool scan_profiles(struct store_reader *reader, const struct scan_order *order, struct error *err) {
    struct scan scan = {.reader = reader,
                        .order = order,
                        .filter = order->filter,
                        .parts = order->keep,
                        .block = INT64_MIN,
                        .visited_block = INT64_MIN};
    bool ok = sieve_init(&scan.sieve, reader, order->filter, order->requests, err) &&
              choose_series(&scan, err) && find_candidates(&scan, err);
    if (order->requests) *order->requests = scan.sieve.requests;
    VECTOR_EACH(candidate, &scan.candidates)
        if (ok && !candidate->of->is_done)
            ok = reader_may_go_on(reader, err) &&
                 (visit(&scan, candidate, err) || reader_tolerates(reader, err));
    sieve_free(&scan.sieve);
    chunk_free(&scan.chunk);
    stored_profile_free(&scan.profile);
    VECTOR_FREE(&scan.series);
    VECTOR_FREE(&scan.candidates);
    return ok;
}
