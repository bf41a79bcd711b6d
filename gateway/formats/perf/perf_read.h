/* formats/perf/perf_read.h: reads the text of `perf script`. common/lines.h has the limits. */
#pragma once

#include "formats/perf/perf_map.h"
#include "model/batch.h"

#define PERF_MOST_EVENTS 1024

bool perf_sniff(struct slice head);

/* Adds a profile for each event: cpu-clock or task-clock is `cpu`, other counters PROFILE_CPU_COUNTER, and
 * tracepoints PROFILE_OTHER. Times are by perf's clock, from boot, unless the header has a reference time.
 * A map whose PID the text mentions names only that process's frames; any other map names those of all.
 * After ERROR_DAMAGED, the batch holds the good samples. */
bool perf_read(struct slice text, const struct perf_map_file *maps, size_t map_count, struct batch *batch,
               struct error *err);
