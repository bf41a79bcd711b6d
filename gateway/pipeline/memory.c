#include "pipeline/memory.h"

#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* The last fifth is for what is not charged: code, connections, and batches on their way through a worker. */
static const size_t percent_of_budget[MEMORY_SHARE_COUNT] = {25, 30, 25};
static atomic_size_t budget = SIZE_MAX, used[MEMORY_SHARE_COUNT];

/* The `position`th word of a file, or SIZE_MAX if that is no number. */
static size_t number_in_file(const char *path, int position) {
    struct buffer text = {0};
    struct error err;
    int64_t number = -1;
    if (file_read(path, 4 * KIB, &text, &err)) {
        struct slice rest = buffer_slice(&text), word = {0};
        for (int i = 0; i <= position; i++) word = slice_split(&rest, ' ');
        if (!text_parse_integer(slice_trim(word), &number)) number = -1;
    }
    buffer_free(&text);
    return number < 0 ? SIZE_MAX : (size_t)number;
}

/* The lowest limit from the group up to the root. In a container, only the root exists under that name. */
static size_t lowest_limit(const char *root, const char *folder, struct slice group, const char *file) {
    size_t lowest = SIZE_MAX;
    for (;;) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%.*s/%s", root, folder, SLICE_ARGS(group), file);
        size_t limit = number_in_file(path, 0), slash = slice_find_last(group, '/');
        lowest = MIN(lowest, limit);
        if (slash == SLICE_NOT_FOUND) return lowest;
        group = slice_head(group, slash);
    }
}

size_t memory_cgroup_limit(const char *root) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    struct buffer text = {0};
    struct error err;
    size_t lowest = SIZE_MAX;
    struct slice lines = file_read(path, 64 * KIB, &text, &err) ? buffer_slice(&text) : (struct slice){0};
    while (lines.size) {
        struct slice group = slice_split(&lines, '\n');
        slice_split(&group, ':');
        struct slice controllers = slice_split(&group, ':');
        size_t limit = SIZE_MAX;
        if (!controllers.size) limit = lowest_limit(root, "", group, "memory.max");
        if (slice_is(controllers, "memory"))
            limit = lowest_limit(root, "/memory", group, "memory.limit_in_bytes");
        lowest = MIN(lowest, limit);
    }
    buffer_free(&text);
    return lowest;
}

size_t memory_available(void) {
    size_t machine = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
           group = memory_cgroup_limit("");
    return MIN(machine, group);
}

size_t memory_resident(void) {
    size_t pages = number_in_file("/proc/self/statm", 1);
    return pages == SIZE_MAX ? 0 : pages * (size_t)sysconf(_SC_PAGESIZE);
}

void memory_set_budget(size_t bytes) {
    budget = bytes;
}

size_t memory_budget(void) {
    return budget;
}

size_t memory_limit(enum memory_share share) {
    return budget / 100 * percent_of_budget[share];
}

size_t memory_used(enum memory_share share) {
    return used[share];
}

bool memory_try_charge(enum memory_share share, size_t bytes) {
    size_t limit = memory_limit(share), before = used[share];
    do {
        if (bytes > limit || before > limit - bytes) return false;
    } while (!atomic_compare_exchange_weak(&used[share], &before, before + bytes));
    return true;
}

void memory_charge(enum memory_share share, size_t bytes) {
    used[share] += bytes;
}

void memory_refund(enum memory_share share, size_t bytes) {
    used[share] -= bytes;
}
