/* Each JVM's memory readings, pauses and listings of live objects. */
#include "store/read/reader.h"
#include "store/read/series.h"

struct jvm_reading {
    struct store_reader *reader;
    const struct selection *selection;
    struct store_jvm jvm;
};

/* These are the names that HotSpot's collectors give such a pause, and the cause of one that is asked for. */
static bool is_full_collection(struct slice name, struct slice cause) {
    static const char *const marks[] = {"Old", "MarkSweep", "Full"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (slice_find(name, slice_of(marks[i])) != SLICE_NOT_FOUND) return true;
    return slice_is(cause, "System.gc()");
}

/* G1 reports the pauses of its cycles from JDK 20 on. Flight Recorder calls ZGC "Z". */
static bool is_of_concurrent_cycle(struct slice name) {
    if (slice_find(name, SLICE("Minor")) != SLICE_NOT_FOUND) return false;
    return slice_starts_with(name, SLICE("G1 Concurrent")) || slice_starts_with(name, SLICE("Z")) ||
           slice_starts_with(name, SLICE("Shenandoah"));
}

static bool read_chunk(void *context, const struct block *block, struct error *err) {
    struct jvm_reading *reading = context;
    struct store_jvm *jvm = &reading->jvm;
    struct column_reader *blob = &reading->reader->blob;
    unsigned wanted = COLUMN_BIT(SUMMARY_MEMORY) | COLUMN_BIT(SUMMARY_PAUSES);
    if (!column_reader_unpack(blob, block->blob, wanted, err)) return false;
    struct cursor *memory = &blob->columns[SUMMARY_MEMORY], *pauses = &blob->columns[SUMMARY_PAUSES];
    for (int64_t fields[MEMORY_FIELDS] = {0}; cursor_left(memory);) {
        struct jvm_memory point;
        for (size_t i = 0; i < MEMORY_FIELDS; i++) fields[i] = column_near(memory, fields[i]);
        memcpy(&point, fields, sizeof point);
        if (selection_has_time(reading->selection, point.time_ns) && !VECTOR_PUSH(&jvm->memory, point))
            return error_no_memory(err);
    }
    for (struct store_pause pause = {0}; cursor_left(pauses);) {
        pause.start_ns = column_near(pauses, pause.start_ns);
        pause.length_ns = column_near(pauses, 0);
        struct slice name = column_text(pauses);
        pause.is_full = is_full_collection(name, column_text(pauses));
        pause.covers_old = pause.is_full || is_of_concurrent_cycle(name);
        if (selection_has_time(reading->selection, pause.start_ns) && !VECTOR_PUSH(&jvm->pauses, pause))
            return error_no_memory(err);
    }
    return column_reader_check(blob, err);
}

static bool read_listings_of(struct jvm_reading *reading, int64_t series, struct error *err) {
    static const char sql[] = "SELECT DISTINCT end_ns FROM profiles WHERE series = ? AND end_ns <= ?";
    struct rows rows = rows_begin(&reading->reader->database, sql,
                                  PARAMETERS(value_int(series), value_int(reading->selection->to.ns)), err);
    bool ok = true;
    while (ok && rows_next(&rows))
        ok = VECTOR_PUSH(&reading->jvm.listings, rows_number(&rows, 0)) || error_no_memory(err);
    return reader_end_rows(reading->reader, &rows, ok);
}

static bool read_listings(struct jvm_reading *reading, const struct store_source *source, struct error *err) {
    struct dictionary types;
    struct series_list all = {0};
    bool ok = (dictionary_init(&types) || error_no_memory(err)) &&
              series_of_source(reading->reader, source, &types, &all, err);
    VECTOR_EACH(series, &all.list)
        if (ok && series->type.kind == PROFILE_LIVE) ok = read_listings_of(reading, series->id, err);
    dictionary_free(&types);
    VECTOR_FREE(&all.list);
    return ok;
}

static bool read_times(struct jvm_reading *reading, struct error *err) {
    struct store_reader *reader = reading->reader;
    struct store_jvm *jvm = &reading->jvm;
    const struct value *parameters = IN_TIME(jvm->source, BLOCK_CHUNK, reading->selection);
    const char *first = "SELECT start_ns FROM blocks WHERE source = ? AND kind = ? ORDER BY end_ns LIMIT 1";
    bool ok =
        reader_ask(reader, first, parameters, &jvm->first_ns, err) &&
        reader_ask(reader, "SELECT max(end_ns) FROM " BLOCKS_IN_TIME, parameters, &jvm->extent.end_ns, err);
    jvm->extent.start_ns = selection_clamp(reading->selection, jvm->first_ns);
    jvm->extent.end_ns = selection_clamp(reading->selection, jvm->extent.end_ns);
    return ok;
}

/* Each of the three kinds of item starts with its time. */
static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

bool store_visit_jvms(struct store_reader *reader, const struct selection *selection,
                      bool (*visit)(void *context, const struct store_jvm *jvm, struct error *err),
                      void *context, struct error *err) {
    struct sources sources = {0};
    bool ok = reader_matching_sources(reader, selection, &sources, err);
    for (size_t i = 0; ok && i < sources.list.count; i++) {
        const struct store_source *source = sources.list.items[i];
        struct jvm_reading reading = {
            reader, selection, {.source = source->id, .resource = source->resource}};
        struct store_jvm *jvm = &reading.jvm;
        struct block_walk walk = {selection->tenant, BLOCK_CHUNK, false, read_chunk, &reading};
        struct row_ids blocks = {0};
        ok = reader_blocks(reader, source, BLOCK_CHUNK, selection, &blocks, err);
        if (ok && blocks.list.count) {
            ok = reader_walk(reader, &blocks, walk, err) && read_times(&reading, err) &&
                 read_listings(&reading, source, err);
            VECTOR_SORT(&jvm->memory, compare_times);
            VECTOR_SORT(&jvm->pauses, compare_times);
            VECTOR_SORT(&jvm->listings, compare_times);
            ok = reader_finish(reader, ok, err) && visit(context, jvm, err);
        }
        VECTOR_FREE(&blocks.list);
        VECTOR_FREE(&jvm->memory);
        VECTOR_FREE(&jvm->pauses);
        VECTOR_FREE(&jvm->listings);
    }
    VECTOR_FREE(&sources.list);
    return reader_finish(reader, ok, err);
}
