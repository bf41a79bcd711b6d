/* model/profile_kind.h: what a profile measures, and what each format calls that. */
#pragma once

#include "base/slice.h"

enum profile_kind {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_ALLOC_IN_TLAB,
    PROFILE_ALLOC_OUTSIDE_TLAB,
    PROFILE_ALLOC_SAMPLE,
    PROFILE_LIVE,
    PROFILE_LOCK,
    PROFILE_PARK,
    PROFILE_NATIVE_ALLOC,
    PROFILE_NATIVE_LIVE,
    PROFILE_NATIVE_LOCK,
    PROFILE_EXCEPTION,
    PROFILE_SOCKET_READ,
    PROFILE_SOCKET_WRITE,
    PROFILE_FILE_READ,
    PROFILE_FILE_WRITE,
    PROFILE_CPU_COUNTER, /* A hardware counter. The profile's own type names it. */
    PROFILE_OTHER,       /* A user's event, or a sample type that we don't know. */
    PROFILE_KIND_COUNT,
};

struct profile_kind_info {
    const char *name;        /* For `--type` and settings. The three allocation kinds share one. */
    const char *type, *unit; /* Of a sample's value. */
    const char *count_type;  /* In pprof, the type of the column of counts. */
    const char *period_type, *period_unit; /* Empty if it has none. */
    const char *family;                    /* Pyroscope's __name__. */
    bool is_snapshot;                      /* A level at one moment: two in a row must not be added. */
};

const struct profile_kind_info *profile_kind_info(enum profile_kind kind);
enum profile_kind profile_kind_of_type(struct slice type, struct slice unit); /* PROFILE_OTHER if unknown. */

/* Why a recording may hold only a part of this kind, as a clause for a person. */
const char *profile_kind_lower_bound_reason(enum profile_kind kind);

#define PROFILE_KIND_BIT(kind) (UINT32_C(1) << (kind))
#define PROFILE_KINDS_ALL (PROFILE_KIND_BIT(PROFILE_KIND_COUNT) - 1)

/* The kinds that a name selects, as bits; 0 if it is unknown. Also takes the groups socket, file and io. */
uint32_t profile_kinds_named(struct slice name);
#define PROFILE_KIND_NAMES                                                                                   \
    "cpu, wall, alloc, live, lock, park, native-alloc, native-live, native-lock, exception, socket-read, "   \
    "socket-write, file-read, file-write, socket, file, io"
