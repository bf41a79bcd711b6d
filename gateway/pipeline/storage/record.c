#include "pipeline/storage/record.h"

#include "base/hash.h"

uint64_t record_checksum(const struct record *record) {
    int64_t numbers[] = {record->kind,   record->signal,      record->item_kind, record->items,
                         record->format, record->compression, record->stored_ns};
    struct slice parts[] = {slice_from(numbers, sizeof numbers),
                            record->owner,
                            record->tenant,
                            record->sender,
                            record->parameters,
                            record->body};
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) sum = hash_stable(parts[i], sum);
    return sum;
}
