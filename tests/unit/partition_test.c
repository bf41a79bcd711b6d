#include "pipeline/api/partition.h"

#include "base/clock.h"
#include "pipeline/api/ticket.h"
#include "unit.h"

#define START_MS INT64_C(1700000000000)

static void the_clock_follows_timestamps_and_counts_idle_time_once(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int64_t idle_ms, stamp_ms, clock_ms;
    } steps[] = {
        {"the first message", 0, 0, 0},
        {"a backlog", 0, 600000, 600000},
        {"an older timestamp", 0, 590000, 600000},
        {"idle, then a burst", 1000, 600100, 601000},
        {"the burst's end", 0, 601000, 601000},
        {"idle for as long as the timestamps say", 30000, 631000, 631000},
        {"out of reach", 60000, 631001, 691000},
        {"the backlog from that time", 0, 641001, 699000},
    };
    struct partition *partition = partition_new();
    int64_t start_ns = partition_now_ns(partition);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        partition_idle(partition, steps[i].idle_ms * NS_PER_MS);
        partition_reach(partition, (START_MS + steps[i].stamp_ms) * NS_PER_MS);
        if (partition_now_ns(partition) - start_ns != steps[i].clock_ms * NS_PER_MS)
            fail_msg("%s", steps[i].name);
    }
    partition_release(partition);
}

static void merged_data_has_a_partition_only_if_all_of_it_does(void **state) {
    (void)state;
    struct partition *own = partition_new(), *other = partition_new();
    const struct partition *sources[] = {own, own, other, own}, *merged_sources[] = {own, own, NULL, NULL};
    struct ticket *merged = NULL;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct ticket *ticket = ticket_new(NULL, NULL);
        ticket_set_partition(ticket, sources[i]);
        assert_true(ticket_merge(&merged, ticket));
        ticket_release(ticket);
        assert_ptr_equal(ticket_partition(merged), merged_sources[i]);
    }
    ticket_release(merged);
    partition_release(own);
    partition_release(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_clock_follows_timestamps_and_counts_idle_time_once),
        cmocka_unit_test(merged_data_has_a_partition_only_if_all_of_it_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
