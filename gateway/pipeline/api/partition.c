#include "pipeline/api/partition.h"

#include "base/clock.h"

#include <stdatomic.h>

/* Messages come in bursts, so the clock may be this far ahead of their timestamps and wait for them. Beyond
 * it, the source was not idle but out of reach, and its backlog must move the clock again. */
#define LONGEST_LEAD_NS (2 * NS_PER_S)
/* Longer than any hold, so that no timestamp can overflow the clock. */
#define LONGEST_STEP_NS (3 * 86400 * NS_PER_S)

struct partition {
    size_t references;
    uint64_t serial;
    atomic_bool is_open;
    _Atomic int64_t now_ns;
    int64_t newest_stamp_ns, lead_ns, stepped_ns;
};

static struct partition partitions[MOST_PARTITIONS];
static atomic_size_t slots_used;

struct partition *partition_new(void) {
    static uint64_t serial;
    size_t slot = 0;
    while (slot < MOST_PARTITIONS && partitions[slot].references) slot++;
    if (slot == MOST_PARTITIONS) return NULL;
    struct partition *partition = &partitions[slot];
    partition->references = 1;
    partition->serial = ++serial;
    partition->newest_stamp_ns = partition->lead_ns = 0;
    partition->now_ns = partition->stepped_ns = clock_monotonic_ns();
    partition->is_open = true;
    if (slot == slots_used) slots_used++;
    return partition;
}

struct partition *partition_retain(struct partition *partition) {
    if (partition) partition->references++;
    return partition;
}

void partition_release(struct partition *partition) {
    if (partition) partition->references--;
}

void partition_reach(struct partition *partition, int64_t stamp_ns) {
    if (stamp_ns <= partition->newest_stamp_ns) return;
    int64_t step_ns =
        partition->newest_stamp_ns ? MIN(stamp_ns - partition->newest_stamp_ns, LONGEST_STEP_NS) : 0;
    int64_t covered_ns = MIN(step_ns, partition->lead_ns);
    partition->now_ns += step_ns - covered_ns;
    partition->lead_ns = MIN(partition->lead_ns - covered_ns, LONGEST_LEAD_NS);
    partition->newest_stamp_ns = stamp_ns;
}

void partition_idle(struct partition *partition, int64_t elapsed_ns) {
    partition->now_ns += elapsed_ns;
    partition->lead_ns += elapsed_ns;
}

void partition_close(struct partition *partition) {
    partition->is_open = false;
}

size_t partition_slot(const struct partition *partition) {
    return (size_t)(partition - partitions);
}

size_t partition_slots_used(void) {
    return slots_used;
}

const struct partition *partition_at(size_t slot) {
    return &partitions[slot];
}

uint64_t partition_serial(const struct partition *partition) {
    return partition ? partition->serial : 0;
}

bool partition_is_open(const struct partition *partition) {
    return partition->is_open;
}

int64_t partition_now_ns(const struct partition *partition) {
    return partition->now_ns;
}

bool partition_take_step(struct partition *partition, int64_t step_ns) {
    int64_t now_ns = partition->now_ns;
    if (now_ns - partition->stepped_ns < step_ns) return false;
    partition->stepped_ns = now_ns;
    return true;
}
