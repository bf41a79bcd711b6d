/* base/machine.h: what this process may use of the machine, in a container too. */
#pragma once

#include "base/util.h"

size_t machine_cpus(void);   /* Those it may run on, or its cgroup's quota if that is less. At least 1. */
size_t machine_memory(void); /* Its cgroup's limit, or all memory if that is less. */
size_t machine_memory_resident(void); /* Asks the kernel: microseconds. */

/* SIZE_MAX if there is no limit. /proc and /sys are looked for under `root`, which is "" outside tests. */
size_t cgroup_memory_limit(const char *root);
size_t cgroup_cpu_limit(const char *root); /* Rounded up. */
