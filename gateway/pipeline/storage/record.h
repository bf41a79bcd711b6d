/* pipeline/storage/record.h: what the queue file and the dead letters keep. Its numbers are stored: never
 * change them.
 */
#pragma once

#include "base/slice.h"

enum record_kind {
    RECORD_NONE = 0,
    RECORD_EXPORT = 1,  /* On its way to a backend. */
    RECORD_REQUEST = 2, /* A receiver's request: in the journal, or unreadable among the dead letters. */
};

/* It borrows all its slices. */
struct record {
    int64_t id, kind, signal, item_kind, items, format, compression, stored_ns;
    struct slice owner; /* The exporter's or receiver's ID. */
    struct slice tenant, sender, parameters, body;
};

/* Of everything but the ID. */
uint64_t record_checksum(const struct record *record);

static inline size_t record_size(const struct record *record) {
    return record->body.size + record->parameters.size;
}
