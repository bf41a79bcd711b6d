#include "base/clock.h"
#include "exporters/cutter.h"
#include "exporters/pyroscope/moments.h"
#include "unit.h"

#define MOST_BYTES 10000
#define ITEMS 5000

struct items {
    size_t sizes[ITEMS], overhead;
};

static size_t items_written;

static bool write_items(const void *source, size_t first, size_t count, struct buffer *out, double *load,
                        struct error *err) {
    (void)load, (void)err;
    const struct items *items = source;
    size_t size = items->overhead;
    for (size_t i = first; i < first + count; i++) size += items->sizes[i];
    buffer_reserve(out, size);
    out->size += size;
    items_written += count;
    return true;
}

static void pieces_fit_and_cover_every_item_once_at_a_bounded_cost(void **state) {
    (void)state;
    static struct items items;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        uint64_t random = seed, widest = 1 + random_below(&random, 400);
        items.overhead = random_below(&random, MOST_BYTES * 3 / 4);
        size_t total_bytes = 0, pieces = 0, giants = 0;
        for (size_t i = 0; i < ITEMS; i++) {
            bool giant = random_below(&random, 2000) == 0;
            items.sizes[i] = giant ? 50 * MOST_BYTES : 1 + random_below(&random, widest);
            giants += giant;
            total_bytes += giant ? 0 : items.sizes[i];
        }
        struct cutter cutter = {
            .write = write_items, .source = &items, .total = ITEMS, .most_bytes = MOST_BYTES};
        struct buffer piece = {0};
        struct error err;
        items_written = 0;
        for (size_t count, next = 0; next < ITEMS; pieces++) {
            assert_ok(cutter_next(&cutter, &piece, &count, &err), &err);
            assert_true(count == 1 || (count > 1 && piece.size <= MOST_BYTES));
            assert_int_equal(cutter.next, next += count);
        }
        assert_in_range(items_written, ITEMS, 10 * ITEMS);
        assert_in_range(pieces, 1, 3 * total_bytes / (MOST_BYTES - items.overhead) + 40 * (giants + 1));
        buffer_free(&piece);
    }
}

static void no_two_profiles_of_a_series_get_one_millisecond(void **state) {
    (void)state;
    enum { PROFILES = 3000 };
    static bool taken[2][PROFILES + 50];
    struct moments moments;
    moments_init(&moments);
    uint64_t random = 1;
    for (int i = 0; i < PROFILES; i++) {
        /* Enough of other series that what is remembered turns over on the way. */
        for (uint64_t other = 0; other < 12; other++)
            assert_int_equal(moments_take(&moments, 2 + other, i * NS_PER_S), 0);
        uint64_t series = random_below(&random, 2);
        int64_t time_ns = (int64_t)random_below(&random, 50 * NS_PER_MS);
        int64_t millisecond = (time_ns + moments_take(&moments, series, time_ns)) / NS_PER_MS;
        assert_false(taken[series][millisecond]);
        taken[series][millisecond] = true;
    }
    assert_true(moments.older.count > 0);
    moments_free(&moments);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_fit_and_cover_every_item_once_at_a_bounded_cost),
        cmocka_unit_test(no_two_profiles_of_a_series_get_one_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
