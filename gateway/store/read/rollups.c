#include "store/read/rollups.h"

#include "formats/otlp/span.h"
#include "model/cause.h"
#include "store/read/reader.h"

bool rollup_progress_read(struct database *database, struct rollup_progress *progress, struct error *err) {
    struct rows rows =
        rows_begin(database, "SELECT rolled_block, deleted_until_ns FROM rollup_progress", NULL, err);
    *progress = (struct rollup_progress){0};
    if (rows_next(&rows)) *progress = (struct rollup_progress){rows_number(&rows, 0), rows_number(&rows, 1)};
    return rows_end(&rows);
}

/* Roll-ups know no single request, thread or JVM. */
static bool can_answer(const struct selection *selection) {
    VECTOR_EACH(match, &selection->attributes)
        if (rollup_drops_key(match->key) || slice_is(match->key, ATTRIBUTE_THREAD_ID)) return false;
    VECTOR_EACH(match, &selection->span_attributes)
        if (!slice_is(match->key, ATTRIBUTE_CAUSE)) return false;
    return !selection_tests_ids(selection) && !selection_tests_durations(selection) && !selection->source;
}

/* Roll-ups know threads only by their pools. */
static bool selects_threads(const struct selection *selection) {
    VECTOR_EACH(match, &selection->attributes)
        if (slice_is(match->key, ATTRIBUTE_THREAD_NAME)) return true;
    return selection->threads.list.count;
}

/* The start of the earliest selected roll-up that has outlived a block of its own, or INT64_MAX. */
static bool find_earliest_only_copy(struct store_reader *reader, const struct selection *selection,
                                    int64_t *earliest_ns, struct error *err) {
    static const char sql[] = "SELECT coalesce(min(start_ns), 9223372036854775807) FROM " ROLLUPS_IN_TIME
                              " AND first_block < (SELECT coalesce(min(id), 1 << 62) FROM blocks)";
    struct sources sources = {0};
    bool ok = reader_matching_sources(reader, selection, &sources, err);
    *earliest_ns = INT64_MAX;
    for (size_t i = 0; ok && i < sources.list.count; i++) {
        int64_t start_ns;
        ok = reader_ask(reader, sql, IN_TIME(sources.list.items[i]->id, 0, selection), &start_ns, err);
        *earliest_ns = MIN(*earliest_ns, start_ns);
    }
    VECTOR_FREE(&sources.list);
    return ok;
}

bool rollups_plan(struct store_reader *reader, const struct selection *selection, bool wants_detail,
                  struct rollup_plan *plan, struct error *err) {
    *plan = ROLLUP_PLAN_NONE;
    if (!reader->has_rollups || selection_tests_ids(selection)) return true;
    struct rollup_progress progress;
    if (!reader_may_go_on(reader, err)) return false;
    if (!rollup_progress_read(&reader->database, &progress, err)) return reader_tolerates(reader, err);
    if (reader->prefers_rollups && can_answer(selection)) {
        *plan = (struct rollup_plan){INT64_MAX, progress.rolled_block};
        return true;
    }
    if (!progress.deleted_until_ns || selection->from.ns > progress.deleted_until_ns) return true;
    int64_t earliest_ns;
    if (!find_earliest_only_copy(reader, selection, &earliest_ns, err)) return false;
    int64_t boundary_ns =
        clamped_multiply(progress.deleted_until_ns / ROLLUP_MINUTE_NS + 1, ROLLUP_MINUTE_NS);
    if (earliest_ns >= boundary_ns) return true;
    reader->dataset.rolled_up_until_ns = boundary_ns;
    if (!can_answer(selection)) return true;
    bool is_long = clamped_subtract(boundary_ns, MAX(earliest_ns, selection->from.ns)) > ROLLUP_HOUR_NS;
    wants_detail |= selects_threads(selection);
    *plan = (struct rollup_plan){is_long && !wants_detail ? INT64_MAX : boundary_ns, progress.rolled_block};
    return true;
}

bool store_needs_rollups(struct store_reader *reader, const struct selection *selection, bool *needs,
                         struct error *err) {
    struct rollup_plan plan;
    bool ok = rollups_plan(reader, selection, false, &plan, err);
    *needs = plan.boundary_ns != INT64_MIN;
    return ok;
}

void store_prefer_rollups(struct store_reader *reader, bool prefers) {
    reader->prefers_rollups = prefers;
}

struct found_rollup {
    int64_t id;
    struct extent extent;
    bool is_open;
    const struct rollup_series *series;
};

struct rollup_reading {
    struct store_reader *reader;
    const struct rollup_walk *walk;
    struct selection times; /* The selection's, up to the boundary. */
    VECTOR(struct found_rollup) found;
    struct rollup_table table;
};

static bool find_rollups(struct rollup_reading *reading, const struct rollup_series *series,
                         struct error *err) {
    struct rows rows =
        rows_begin(&reading->reader->database,
                   "SELECT id, start_ns, end_ns, level FROM " ROLLUPS_IN_TIME " AND series = ?2",
                   IN_TIME(series->source->id, series->id, &reading->times), err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        struct found_rollup found = {rows_number(&rows, 0),
                                     {rows_number(&rows, 1), rows_number(&rows, 2)},
                                     rows_number(&rows, 3) == ROLLUP_OPEN,
                                     series};
        ok = VECTOR_PUSH(&reading->found, found) || error_no_memory(err);
    }
    return reader_end_rows(reading->reader, &rows, ok);
}

/* A minute counts where its data begins, so that a range from the first sample on has it. */
static void keep_rows_in_time(struct rollup_reading *reading, struct extent extent) {
    struct rollup_table *table = &reading->table;
    size_t kept = 0;
    VECTOR_EACH(row, &table->rows) {
        row->time_ns = MAX(row->time_ns, extent.start_ns);
        if (selection_has_time(&reading->times, row->time_ns)) table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
}

static bool visit_rollup(struct rollup_reading *reading, const struct found_rollup *found,
                         struct error *err) {
    const struct rollup_walk *walk = reading->walk;
    bool needs_minutes = walk->by_minute || !selection_has_time(&reading->times, found->extent.start_ns) ||
                         !selection_has_time(&reading->times, found->extent.end_ns);
    struct rows rows = rows_begin(&reading->reader->database,
                                  needs_minutes ? "SELECT minutes FROM rollups WHERE id = ?"
                                                : "SELECT totals FROM rollups WHERE id = ?",
                                  PARAMETERS(value_int(found->id)), err);
    struct rollup_table *table = &reading->table;
    table->is_of_requests = !found->series->id;
    table->lower_bounds = 0;
    table->rows.count = 0;
    bool ok = !rows_next(&rows) || rollup_table_decode(walk->space, rows_bytes(&rows, 0), table, err) ||
              reader_tolerates(reading->reader, err);
    if (!reader_end_rows(reading->reader, &rows, ok)) return false;
    keep_rows_in_time(reading, found->extent);
    struct extent extent = {selection_clamp(&reading->times, found->extent.start_ns),
                            selection_clamp(&reading->times, found->extent.end_ns)};
    return !table->rows.count || walk->visit(walk->context, found->series, table, extent, err);
}

static int compare_newest_first(const void *a, const void *b) {
    return COMPARE(((const struct found_rollup *)b)->id, ((const struct found_rollup *)a)->id);
}

/* Open roll-ups may be merged at any time, so they are read in the snapshot that lists them and tells which
 * blocks are rolled up. Sealed ones keep their IDs and their totals. */
bool rollups_walk(struct store_reader *reader, const struct rollup_walk *walk, struct error *err) {
    struct rollup_reading reading = {reader, walk, .times = *walk->selection};
    reading.times.to.ns = MIN(reading.times.to.ns, walk->plan->boundary_ns);
    struct rollup_progress progress = {0};
    bool ok = reader_may_go_on(reader, err) &&
              (rollup_progress_read(&reader->database, &progress, err) || reader_tolerates(reader, err));
    walk->plan->rolled_block = progress.rolled_block;
    VECTOR_EACH(series, &walk->series) ok = ok && find_rollups(&reading, series, err);
    VECTOR_SORT(&reading.found, compare_newest_first);
    VECTOR_EACH(found, &reading.found)
        if (ok && found->is_open) ok = visit_rollup(&reading, found, err);
    VECTOR_EACH(found, &reading.found)
        if (ok && !found->is_open) ok = reader_may_go_on(reader, err) && visit_rollup(&reading, found, err);
    VECTOR_FREE(&reading.found);
    VECTOR_FREE(&reading.table.rows);
    return ok;
}

/* What an attribute list says of its requests. */
struct request_label {
    bool failed;
    struct slice span;
};

struct request_rollups {
    struct request_visitor visitor;
    struct dictionary labels;
    struct arena arena;
    /* These two go by the attribute lists. */
    VECTOR(struct slice) names;
    VECTOR(struct request_label) known;
    struct request_block block;
};

static bool learn_label(struct request_rollups *requests, uint32_t list) {
    const struct value *name = dictionary_list_get(&requests->labels, list, SLICE(ENDPOINT_ATTRIBUTE));
    const struct value *cause = dictionary_list_get(&requests->labels, list, SLICE(ATTRIBUTE_CAUSE));
    struct buffer span = {0};
    if (cause) otlp_attribute_write(&span, OTLP_SPAN_ATTRIBUTES, SLICE(ATTRIBUTE_CAUSE), *cause);
    struct request_label label = {
        dictionary_list_get(&requests->labels, list, SLICE(ROLLUP_FAILED_ATTRIBUTE)),
        arena_copy(&requests->arena, buffer_slice(&span))};
    bool ok = !span.failed && !requests->arena.failed && VECTOR_PUSH(&requests->known, label) &&
              VECTOR_PUSH(&requests->names, name && name->kind == VALUE_STRING ? name->text : SLICE(""));
    buffer_free(&span);
    return ok;
}

static bool visit_requests(void *context, const struct rollup_series *series, struct rollup_table *table,
                           struct extent extent, struct error *err) {
    (void)extent;
    struct request_rollups *requests = context;
    struct request_block *block = &requests->block;
    while (requests->names.count < requests->labels.attribute_lists.runs.count)
        if (!learn_label(requests, (uint32_t)requests->names.count)) return error_no_memory(err);
    block->list.count = 0;
    if (!VECTOR_RESERVE(&block->list, table->rows.count)) return error_no_memory(err);
    VECTOR_EACH(row, &table->rows) {
        const struct request_label *label = &requests->known.items[row->attributes];
        if (row->count <= 0 || row->value < 0) continue;
        block->list.items[block->list.count++] = (struct root_span){.name = row->attributes,
                                                                    .failed = label->failed,
                                                                    .start_ns = row->time_ns,
                                                                    .duration_ns = row->value / row->count,
                                                                    .span = label->span,
                                                                    .count = row->count};
    }
    block->id = INT64_MAX;
    block->arrived_ns = INT64_MAX; /* Their lengths were checked when they were rolled up. */
    block->resource = series->source->resource;
    block->names = requests->names.items;
    block->name_count = requests->names.count;
    return requests->visitor.visit(requests->visitor.context, block, err);
}

bool rollups_walk_requests(struct store_reader *reader, const struct selection *selection,
                           const struct sources *sources, struct rollup_plan *plan, bool by_minute,
                           struct request_visitor visitor, struct error *err) {
    struct request_rollups requests = {.visitor = visitor};
    struct rollup_space space = {.labels = &requests.labels};
    struct rollup_walk walk = {selection,           plan, &space, by_minute, .visit = visit_requests,
                               .context = &requests};
    bool ok = dictionary_init(&requests.labels);
    VECTOR_EACH(source, &sources->list)
        ok = ok && VECTOR_PUSH(&walk.series, (struct rollup_series){.source = *source});
    ok = ok ? rollups_walk(reader, &walk, err) : error_no_memory(err);
    VECTOR_FREE(&walk.series);
    rollup_space_free(&space);
    dictionary_free(&requests.labels);
    arena_free(&requests.arena);
    VECTOR_FREE(&requests.names);
    VECTOR_FREE(&requests.known);
    VECTOR_FREE(&requests.block.list);
    return ok;
}
