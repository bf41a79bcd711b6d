/* formats/common/indexed.h: what the readers of pprof and of OTLP profiles share. In both, a few bytes can
 * name a large table entry again and again, so a reader pays for what it builds from an allowance that
 * follows its input's size. A reading keeps its first fault: read a whole profile, then check once. */
#pragma once

#include "base/wire.h"
#include "model/batch.h"

#define INDEXED_BYTES_PER_BYTE 16
#define INDEXED_FREE_BYTES (32 * MIB)

/* One entry of one of the input's tables. It is read when first used. */
struct indexed_entry {
    struct slice bytes;
    uint32_t batch_number; /* The batch for which `result` holds. */
    uint32_t result;
};

struct indexed_table {
    VECTOR(struct indexed_entry) entries;
};

struct indexed_reading {
    struct batch *batch;
    uint32_t batch_number; /* From 1. */
    struct indexed_table strings;
    VECTOR(uint32_t) frames; /* Of the stack being read. */
    VECTOR(uint32_t) lines;  /* For each location read: how many frames it stands for, then those. */
    size_t allowance;
    const char *fault;
    bool too_large, no_memory;
};

void indexed_init(struct indexed_reading *reading, size_t input_size);
void indexed_free(struct indexed_reading *reading);
bool indexed_new_batch(struct indexed_reading *reading); /* The caller has taken or released the last one. */

uint32_t indexed_fail(struct indexed_reading *reading, const char *fault);  /* Gives 0. */
void indexed_end(struct indexed_reading *reading, const struct cursor *in); /* Fails if the cursor has. */
bool indexed_spend(struct indexed_reading *reading, size_t bytes);
bool indexed_check(const struct indexed_reading *reading, struct error *err);

void indexed_add_entry(struct indexed_reading *reading, struct indexed_table *table, struct slice bytes);

/* What `read` makes of an entry, once for each batch. */
uint32_t indexed_resolve(struct indexed_reading *reading, struct indexed_table *table, uint64_t position,
                         uint32_t (*read)(struct indexed_reading *reading, struct slice bytes));
uint32_t indexed_string(struct indexed_reading *reading, uint64_t position);   /* As a string of the batch. */
struct slice indexed_text(struct indexed_reading *reading, uint64_t position); /* Paid for at each call. */

/* The varints of a repeated field, packed or not. */
struct cursor indexed_numbers(const struct wire_field *field);

/* A Function's name, system name, file and start line are four fields in a row, from `first_number` on. */
uint32_t indexed_function(struct indexed_reading *reading, struct slice bytes, uint32_t first_number);

/* A frame for each Line in the field `number` of a Location, or one bare frame. `place` holds what they
 * share. The result is for indexed_push_frames(). */
uint32_t indexed_lines(struct indexed_reading *reading, struct slice location, uint32_t number,
                       struct location place,
                       uint32_t (*function_of)(struct indexed_reading *reading, uint64_t reference));
void indexed_push_frames(struct indexed_reading *reading, uint32_t lines);
uint32_t indexed_take_stack(struct indexed_reading *reading);

/* Attributes of the batch, on their way into a list. Set `count` to 0. */
struct indexed_labels {
    size_t count;
    uint32_t items[DICTIONARY_MOST_LIST_ATTRIBUTES];
};

void indexed_add_label(struct indexed_reading *reading, struct indexed_labels *labels, uint32_t attribute);
/* Removes the label if it is there and of that kind. The attribute is borrowed until the next add. */
const struct attribute *indexed_take_label(struct indexed_reading *reading, struct indexed_labels *labels,
                                           struct slice key, enum value_kind kind);
uint32_t indexed_take_thread(struct indexed_reading *reading, struct indexed_labels *labels);
uint32_t indexed_list(struct indexed_reading *reading, const struct indexed_labels *labels);

/* Reads a ValueType into two strings of the batch. */
void indexed_measure(struct indexed_reading *reading, struct slice bytes, uint32_t *type, uint32_t *unit);
enum profile_kind indexed_kind(const struct indexed_reading *reading, const struct profile_type *type);

/* For a format with no counts: how much of a sample's value makes one sample, or 0 if that cannot be told. */
int64_t indexed_value_per_count(const struct indexed_reading *reading, const struct profile *profile);
int64_t indexed_count(int64_t value, int64_t value_per_count);
void indexed_add_sample(struct indexed_reading *reading, struct profile *profile, struct sample sample);
