#include "base/file.h"
#include "base/machine.h"
#include "pipeline/api/memory.h"
#include "pipeline/api/ticket.h"
#include "pipeline/ingest/duplicates.h"
#include "pipeline/ingest/jfr_histories.h"
#include "pipeline/ingest/quotas.h"
#include "unit.h"

#include <ftw.h>
#include <stdio.h>

static void count_up(void *context) {
    ++*(int *)context;
}

static void a_merged_ticket_settles_each_request_once_and_only_at_the_end(void **state) {
    (void)state;
    enum { COUNT = 100000 };
    int settled = 0;
    struct ticket *merged = NULL, *snapshot = NULL;
    for (int i = 0; i < COUNT; i++) {
        struct ticket *one = ticket_new(count_up, &settled);
        if (i == 20) ticket_mark_paced(one);
        assert_true(ticket_merge(&merged, one) && ticket_merge(&merged, one));
        ticket_release(one);
        if (i == 9) snapshot = ticket_retain(merged);
    }
    assert_true(ticket_is_paced(merged) && !ticket_is_paced(snapshot));
    assert_int_equal(settled, 0);
    ticket_release(merged);
    assert_int_equal(settled, COUNT - 10);
    ticket_release(snapshot);
    assert_int_equal(settled, COUNT);
}

static void a_request_that_awaits_its_commit_keeps_a_ticket_but_does_not_hold_it(void **state) {
    (void)state;
    int settled = 0;
    struct ticket *ticket = ticket_new(count_up, &settled);
    ticket_retain_for_commit(ticket);
    assert_true(ticket_is_shared(ticket) && !ticket_is_held(ticket));
    assert_true(ticket_is_held(ticket_retain(ticket)));
    ticket_release(ticket);
    ticket_release(ticket);
    assert_int_equal(settled, 0);
    ticket_release_after_commit(ticket);
    assert_int_equal(settled, 1);
}

static void put_file(const char *root, const char *folder, const char *name, const char *text) {
    char path[256];
    struct error err;
    snprintf(path, sizeof path, "%s/%s", root, folder);
    assert_ok(file_make_folders(path, 0700, &err), &err);
    snprintf(path, sizeof path, "%s/%s/%s", root, folder, name);
    assert_ok(file_replace(path, slice_of(text), 0600, &err), &err);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void the_lowest_limit_of_a_cgroup_and_its_parents_counts(void **state) {
    (void)state;
    char root[] = "/tmp/profgate-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(cgroup_memory_limit(root), SIZE_MAX);
    put_file(root, "proc/self", "cgroup", "0::/pods/ours\n");
    put_file(root, "sys/fs/cgroup/pods/ours", "memory.max", "max\n");
    assert_int_equal(cgroup_memory_limit(root), SIZE_MAX);
    put_file(root, "sys/fs/cgroup/pods", "memory.max", "5000\n");
    assert_int_equal(cgroup_memory_limit(root), 5000);
    put_file(root, "sys/fs/cgroup/pods/ours", "cpu.max", "max 100000\n");
    assert_int_equal(cgroup_cpu_limit(root), SIZE_MAX);
    put_file(root, "sys/fs/cgroup/pods", "cpu.max", "150000 100000\n");
    assert_int_equal(cgroup_cpu_limit(root), 2);
    /* Version 1 in a container, which sees its own group as the root. */
    put_file(root, "proc/self", "cgroup", "5:cpu,cpuacct:/docker/x\n4:memory:/docker/x\n");
    put_file(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "7000\n");
    assert_int_equal(cgroup_memory_limit(root), 7000);
    put_file(root, "sys/fs/cgroup/cpu", "cpu.cfs_period_us", "100000\n");
    put_file(root, "sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cgroup_cpu_limit(root), SIZE_MAX);
    put_file(root, "sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "400000\n");
    assert_int_equal(cgroup_cpu_limit(root), 4);
    assert_int_equal(nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static struct work *taken[5];
static size_t taken_count;

static void note_taken(struct work *work) {
    taken[taken_count++] = work;
}

static void workers_serve_clients_in_turn(void **state) {
    (void)state;
    struct workers *workers = workers_new();
    struct client_queue noisy = {0}, quiet = {0};
    struct work work[5];
    for (size_t i = 0; i < COUNT_OF(work); i++) {
        work[i].cancel = note_taken;
        workers_submit(workers, i < 3 ? &noisy : &quiet, &work[i]);
    }
    workers_cancel(workers);
    static const size_t order[] = {0, 3, 1, 4, 2};
    for (size_t i = 0; i < COUNT_OF(order); i++) assert_ptr_equal(taken[i], &work[order[i]]);
    assert_int_equal(taken_count, COUNT_OF(work));
    workers_free(workers);
}

static void a_sender_that_has_gone_is_forgotten(void **state) {
    (void)state;
    struct quotas quotas = {0};
    struct client_quota *quota = quotas_enter(&quotas, "10.0.0.1");
    assert_int_equal(quotas_charge(&quotas, quota, 0, MIB), CHARGE_OK);
    quotas_leave(&quotas, quota, MIB, true);
    assert_int_equal(memory_used(MEMORY_REQUESTS), 0);
    assert_false(quotas_is_noisy(&quotas, quota));
    for (int second = 0; second < 21; second++) quotas_age(&quotas);
    assert_int_equal(quotas.by_client.count, 0);
    quotas_free(&quotas);
}

static void state_for_jvms_and_digests_stays_in_its_share_and_keeps_the_newest(void **state) {
    (void)state;
    enum { COUNT = 50000 };
    memory_set_budget(16 * MIB);
    struct jfr_histories histories = JFR_HISTORIES_EMPTY;
    struct duplicates duplicates = DUPLICATES_EMPTY;
    for (int i = 1; i <= COUNT; i++) {
        jfr_histories_give_back(&histories, jfr_histories_borrow(&histories, (uint64_t)i), i);
        duplicates_add(&duplicates, (uint64_t)i);
    }
    assert_in_range(memory_used(MEMORY_HELD), 1, memory_limit(MEMORY_HELD) / 2);
    assert_true(duplicates_contain(&duplicates, COUNT - 8000) && !duplicates_contain(&duplicates, 1));
    jfr_histories_expire(&histories, COUNT - 2);
    assert_int_equal(jfr_histories_count(&histories), 3);
    jfr_histories_free(&histories);
    duplicates_free(&duplicates);
    assert_int_equal(memory_used(MEMORY_HELD), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merged_ticket_settles_each_request_once_and_only_at_the_end),
        cmocka_unit_test(a_request_that_awaits_its_commit_keeps_a_ticket_but_does_not_hold_it),
        cmocka_unit_test(the_lowest_limit_of_a_cgroup_and_its_parents_counts),
        cmocka_unit_test(workers_serve_clients_in_turn),
        cmocka_unit_test(a_sender_that_has_gone_is_forgotten),
        cmocka_unit_test(state_for_jvms_and_digests_stays_in_its_share_and_keeps_the_newest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
