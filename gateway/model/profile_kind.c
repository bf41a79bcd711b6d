#include "model/profile_kind.h"

#define NS "nanoseconds"

/* Where Pyroscope has a name for a Java profile, we use it in every format, so that dashboards carry over. */
static const struct profile_kind_info kinds[PROFILE_KIND_COUNT] = {
    [PROFILE_CPU] = {"cpu", "cpu", NS, "samples", "cpu", NS, "process_cpu", false},
    [PROFILE_WALL] = {"wall", "wall", NS, "samples", "wall", NS, "wall", false},
    [PROFILE_ALLOC_IN_TLAB] = {"alloc", "alloc_in_new_tlab_bytes", "bytes", "alloc_in_new_tlab_objects",
                               "space", "bytes", "memory", false},
    [PROFILE_ALLOC_OUTSIDE_TLAB] = {"alloc", "alloc_outside_tlab_bytes", "bytes",
                                    "alloc_outside_tlab_objects", "space", "bytes", "memory", false},
    [PROFILE_ALLOC_SAMPLE] = {"alloc", "alloc_sample_bytes", "bytes", "alloc_sample_objects", "space",
                              "bytes", "memory", false},
    [PROFILE_LIVE] = {"live", "live_bytes", "bytes", "live", "objects", "count", "memory", true},
    [PROFILE_LOCK] = {"lock", "lock", NS, "contentions", "mutex", "count", "mutex", false},
    [PROFILE_PARK] = {"park", "park", NS, "contentions", "block", "count", "block", false},
    [PROFILE_NATIVE_ALLOC] = {"native-alloc", "malloc_bytes", "bytes", "malloc_objects", "", "", "memory",
                              false},
    [PROFILE_NATIVE_LIVE] = {"native-live", "malloc_live_bytes", "bytes", "malloc_live_objects", "", "",
                             "memory", true},
    [PROFILE_NATIVE_LOCK] = {"native-lock", "native_lock", NS, "contentions", "native_lock", "count",
                             "native_lock", false},
    [PROFILE_EXCEPTION] = {"exception", "exceptions", "count", "", "exceptions", "count", "exceptions",
                           false},
    [PROFILE_SOCKET_READ] = {"socket-read", "socket_read", NS, "socket_reads", "io", "count", "io", false},
    [PROFILE_SOCKET_WRITE] = {"socket-write", "socket_write", NS, "socket_writes", "io", "count", "io",
                              false},
    [PROFILE_FILE_READ] = {"file-read", "file_read", NS, "file_reads", "io", "count", "io", false},
    [PROFILE_FILE_WRITE] = {"file-write", "file_write", NS, "file_writes", "io", "count", "io", false},
    [PROFILE_CPU_COUNTER] = {"cpu", "", "count", "samples", "", "", "perf_event", false},
    [PROFILE_OTHER] = {"", "", "count", "", "", "", "", false},
};

const struct profile_kind_info *profile_kind_info(enum profile_kind kind) {
    return &kinds[kind];
}

enum profile_kind profile_kind_of_type(struct slice type, struct slice unit) {
    for (enum profile_kind kind = 0; type.size && kind < PROFILE_KIND_COUNT; kind++)
        if (slice_is(type, kinds[kind].type) && slice_is(unit, kinds[kind].unit)) return kind;
    return PROFILE_OTHER;
}

const char *profile_kind_lower_bound_reason(enum profile_kind kind) {
    switch (kind) {
    case PROFILE_CPU:
        return "the JDK's recorder samples only Java code that it can walk, in at most five threads at a "
               "time";
    case PROFILE_ALLOC_IN_TLAB:
    case PROFILE_ALLOC_OUTSIDE_TLAB:
        return "before Java 10, some compiled code allocates unseen, unless the JVM runs with "
               "-XX:-FastTLABRefill";
    case PROFILE_LIVE:
        return "the recorder follows only some objects, and knows them to be live only after a GC";
    case PROFILE_LOCK:
    case PROFILE_PARK:
        return "the recorder left out the waits below its threshold, or those of virtual threads";
    case PROFILE_EXCEPTION: return "the recorder kept only some exceptions, and did not count the others";
    default: return "the recorder left out the events below its threshold or above its throttle";
    }
}

uint32_t profile_kinds_named(struct slice name) {
    const uint32_t socket = PROFILE_KIND_BIT(PROFILE_SOCKET_READ) | PROFILE_KIND_BIT(PROFILE_SOCKET_WRITE);
    const uint32_t file = PROFILE_KIND_BIT(PROFILE_FILE_READ) | PROFILE_KIND_BIT(PROFILE_FILE_WRITE);
    if (slice_is(name, "socket")) return socket;
    if (slice_is(name, "file")) return file;
    if (slice_is(name, "io")) return socket | file;
    uint32_t found = 0;
    for (enum profile_kind kind = 0; name.size && kind < PROFILE_KIND_COUNT; kind++)
        if (slice_is(name, kinds[kind].name)) found |= PROFILE_KIND_BIT(kind);
    return found;
}
