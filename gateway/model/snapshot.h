/* model/snapshot.h: which profiles are levels at one moment, so that two in a row must not be added. */
#pragma once

#include "model/batch.h"

/* Besides our own kinds, those of Pyroscope's clients and of Go. */
static inline bool profile_type_is_snapshot(const struct dictionary *dictionary, struct profile_type type) {
    struct slice name = dictionary_string(dictionary, type.type);
    return profile_kind_info(type.kind)->is_snapshot || slice_is(name, "live") ||
           slice_starts_with(name, SLICE("inuse_")) || slice_starts_with(name, SLICE("goroutine"));
}
