/* Only the blocks at either end of the index by time are looked at. One that has a wrong time beside right
 * ones is opened, if it holds spans. */
#include "store/read/time_range.h"

#include "store/format/plausible_time.h"
#include "store/format/span_block.h"

#define SELECT_BLOCKS                                                                                        \
    "SELECT id, start_ns, end_ns, stored_ns FROM blocks WHERE source = ?1 AND kind = ?2 AND "

/* ?3 is the earliest plausible time, and ?4 the latest. The block that ends first is nearly always the one
 * that starts first. */
static const char first_blocks[] = SELECT_BLOCKS "end_ns >= ?3 ORDER BY end_ns LIMIT 64";
static const char last_blocks[] = SELECT_BLOCKS "end_ns <= ?4 ORDER BY end_ns DESC LIMIT 4096";
static const char blocks_into_the_future[] =
    SELECT_BLOCKS "end_ns > ?4 AND start_ns <= ?4 ORDER BY end_ns DESC LIMIT 64";
static const char very_last_block[] = SELECT_BLOCKS "1 ORDER BY end_ns DESC LIMIT 1";

static void add_if_plausible(struct extent *extent, int64_t time_ns, int64_t stored_ns) {
    if (time_is_plausible(time_ns, stored_ns)) extent_add(extent, time_ns);
}

static bool add_spans(void *context, const struct block *block, struct error *err) {
    struct span_block spans = {0};
    bool ok = span_block_open_body(&spans, block->blob, err);
    for (struct span span; ok && span_block_next_span(&spans, &span);) {
        add_if_plausible(context, span.start_ns, block->stored_ns);
        add_if_plausible(context, span.end_ns, block->stored_ns);
    }
    span_block_free(&spans);
    return ok;
}

static bool add_blocks(struct time_range *range, struct store_reader *reader, const struct source *source,
                       enum block_kind kind, const char *sql, struct error *err) {
    struct rows rows =
        rows_begin(&reader->database, sql,
                   PARAMETERS(value_int(source->id), value_int(kind), value_int(EARLIEST_PLAUSIBLE_NS),
                              value_int(clock_epoch_ns() + PLAUSIBLE_CLOCK_SKEW_NS)),
                   err);
    struct extent *plausible = &range->plausible;
    bool ok = true;
    while (ok && rows_next(&rows)) {
        int64_t id = rows_number(&rows, 0), start_ns = rows_number(&rows, 1), end_ns = rows_number(&rows, 2),
                stored_ns = rows_number(&rows, 3);
        if (sql == last_blocks && end_ns < plausible->end_ns) break;
        if (start_ns > 0) extent_add(&range->stated, start_ns);
        extent_add(&range->stated, end_ns);
        add_if_plausible(plausible, start_ns, stored_ns);
        add_if_plausible(plausible, end_ns, stored_ns);
        bool may_hide_later = time_is_ahead(end_ns, stored_ns) && !time_is_ahead(start_ns, stored_ns) &&
                              stored_ns > plausible->end_ns;
        bool may_hide_earlier = sql == first_blocks && start_ns < EARLIEST_PLAUSIBLE_NS;
        if (kind != BLOCK_SPANS || !(may_hide_later || may_hide_earlier)) continue;
        struct row_ids one = {.list = {.items = &id, .count = 1}};
        ok = reader_walk(reader, &one, (struct block_walk){source->tenant, kind, true, add_spans, plausible},
                         err);
    }
    return reader_end_rows(reader, &rows, ok);
}

bool time_range_add(struct time_range *range, struct store_reader *reader, const struct source *source,
                    enum block_kind kind, struct error *err) {
    const char *const queries[] = {last_blocks, blocks_into_the_future, very_last_block, first_blocks};
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        if (!add_blocks(range, reader, source, kind, queries[i], err)) return false;
    return true;
}

struct extent time_range_result(const struct time_range *range) {
    return range->plausible.start_ns <= range->plausible.end_ns ? range->plausible : range->stated;
}
