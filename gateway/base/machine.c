#include "base/machine.h"

#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* The `position`th word of a file, or SIZE_MAX if that is no number, or below 0. */
static size_t number_in_file(const char *folder, const char *name, int position) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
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

/* Reads one group's own limit. */
typedef size_t limit_reader(const char *folder, bool is_version_1);

static size_t memory_limit_in(const char *folder, bool is_version_1) {
    return number_in_file(folder, is_version_1 ? "memory.limit_in_bytes" : "memory.max", 0);
}

static size_t cpu_limit_in(const char *folder, bool is_version_1) {
    size_t quota = number_in_file(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
    size_t period =
        is_version_1 ? number_in_file(folder, "cpu.cfs_period_us", 0) : number_in_file(folder, "cpu.max", 1);
    return quota == SIZE_MAX || period == SIZE_MAX || !period ? SIZE_MAX : (quota + period - 1) / period;
}

/* From the group up to the root. In a container, only the root exists under that name. */
static size_t lowest_on_the_way_up(const char *root, const char *mount, struct slice group,
                                   limit_reader *read_limit) {
    size_t lowest = SIZE_MAX;
    for (;;) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%.*s", root, mount, SLICE_ARGS(group));
        size_t limit = read_limit(folder, *mount), slash = slice_find_last(group, '/');
        lowest = MIN(lowest, limit);
        if (slash == SLICE_NOT_FOUND) return lowest;
        group = slice_head(group, slash);
    }
}

static size_t cgroup_limit(const char *root, const char *controller, limit_reader *read_limit) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    struct buffer text = {0};
    struct error err;
    size_t lowest = SIZE_MAX;
    struct slice lines = file_read(path, 64 * KIB, &text, &err) ? buffer_slice(&text) : (struct slice){0};
    while (lines.size) {
        struct slice group = slice_split(&lines, '\n');
        slice_split(&group, ':');
        struct slice controllers = slice_split(&group, ':'); /* None in version 2. */
        const char *mount = controllers.size ? NULL : "";
        while (controllers.size)
            if (slice_is(slice_split(&controllers, ','), controller)) mount = controller;
        size_t limit = mount ? lowest_on_the_way_up(root, mount, group, read_limit) : SIZE_MAX;
        lowest = MIN(lowest, limit);
    }
    buffer_free(&text);
    return lowest;
}

size_t cgroup_memory_limit(const char *root) {
    return cgroup_limit(root, "memory", memory_limit_in);
}

size_t cgroup_cpu_limit(const char *root) {
    return cgroup_limit(root, "cpu", cpu_limit_in);
}

size_t machine_cpus(void) {
    cpu_set_t cpus;
    size_t allowed = sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
    size_t quota = cgroup_cpu_limit("");
    return MAX(MIN(allowed, quota), 1);
}

size_t machine_memory(void) {
    size_t all = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t limit = cgroup_memory_limit("");
    return MIN(all, limit);
}

size_t machine_memory_resident(void) {
    size_t pages = number_in_file("/proc/self", "statm", 1);
    return pages == SIZE_MAX ? 0 : pages * (size_t)sysconf(_SC_PAGESIZE);
}
