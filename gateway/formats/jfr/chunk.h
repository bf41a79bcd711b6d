/* formats/jfr/chunk.h: one chunk while it is being read: its events, its constant pools and their text. */
#pragma once

#include "formats/jfr/header.h"
#include "formats/jfr/plan.h"

#define JFR_METADATA_TYPE 0
#define JFR_CHECKPOINT_TYPE 1
#define JFR_READ_AHEAD 16 /* Past an event, so that its last varints are still read a word at a time. */

struct pool_entry {
    uint64_t key;
    uint32_t offset;   /* Of the value, in the chunk; 0 in the entry that stands for a missing key. */
    uint32_t resolved; /* For whoever reads this pool: what the value became, or 0. */
};

struct pool_part;

/* Metadata can give one pool two uses. The first gets it, so that `resolved` has one meaning. */
enum pool_use {
    POOL_UNUSED,
    POOL_OF_STACKS,
    POOL_OF_METHODS,
    POOL_OF_CLASSES,
    POOL_OF_FRAME_TYPES,
    POOL_OF_THREADS,
    POOL_OF_STATES
};

/* Small slots keep a sparse table in the processor's cache. An empty one is 0, and so leads to entry 0, which
 * is all zeros. */
struct pool_table {
    uint32_t *slots;
    struct pool_entry *entries;
    uint32_t mask, shift;
};

struct pool {
    struct pool_table table;
    uint32_t count, capacity;
    struct pool_part *parts; /* Not indexed yet. Only stacks and what they name are indexed on the way. */
    enum pool_use use;
};

struct type_use {
    struct pool pool;
    uint32_t events, event_bytes;
    uint32_t first_event; /* An offset. */
};

struct jfr_chunk {
    struct slice bytes;
    struct jfr_header header;
    struct jfr_metadata *metadata; /* Borrowed. */
    struct arena scratch;          /* Its `failed` stands for every failed allocation outside the batch. */
    struct type_use *uses;         /* By type number. */
    size_t events_end;             /* Where the sound events end. */
    size_t undeclared_events;
    size_t bad_events; /* Events whose fields do not fit them, or make no sense. */
    size_t first_bad_event;
    int64_t text_budget; /* Keys let a few bytes name a long string over and over. Below 0, the chunk is
                            refused. */
    struct map decoded;  /* By offset: the strings that had to be copied to be read. */
    struct error damage;
    bool is_damaged;
};

struct jfr_event {
    size_t offset, size;
    uint64_t type_id;
    struct cursor fields; /* Ends at the chunk's end, which lets varints be read a word at a time. */
};

/* Reads the header and the metadata, and counts the events. Close the chunk whatever this returns. */
bool jfr_chunk_open(struct jfr_chunk *chunk, struct jfr_reader *reader, struct slice bytes,
                    size_t max_metadata_depth, struct error *err);
void jfr_chunk_close(struct jfr_chunk *chunk);

/* Keeps the first. */
void jfr_chunk_note_damage(struct jfr_chunk *chunk, const char *format, ...) PRINTF_LIKE(2, 3);
void jfr_chunk_note_bad_event(struct jfr_chunk *chunk, size_t offset);
bool jfr_chunk_check(struct jfr_chunk *chunk, struct error *err); /* All that went wrong, as one error. */

static inline struct cursor jfr_chunk_cursor(const struct jfr_chunk *chunk, size_t offset) {
    return (struct cursor){.at = chunk->bytes.data + offset, .end = chunk->bytes.data + chunk->bytes.size};
}

/* False if no sound event starts there. */
static ALWAYS_INLINE bool jfr_event_at(const struct jfr_chunk *chunk, size_t offset,
                                       struct jfr_event *event) {
    struct cursor in = jfr_chunk_cursor(chunk, offset);
    event->offset = offset;
    if (LIKELY(offset + 2 <= chunk->bytes.size && (in.at[0] | in.at[1]) < 0x80)) {
        event->size = *in.at++;
        event->type_id = *in.at++;
    } else {
        event->size = jfr_varint(&in);
        event->type_id = jfr_varint(&in);
    }
    event->fields = in;
    return !in.failed && event->size <= chunk->bytes.size - offset &&
           event->size >= (size_t)(in.at - chunk->bytes.data) - offset;
}

/* False, and counted, if the fields run past the event. */
static ALWAYS_INLINE bool jfr_event_read(struct jfr_chunk *chunk, const struct jfr_event *event,
                                         const struct jfr_plan *plan, uint64_t *slots) {
    struct cursor in = event->fields;
    size_t end = event->offset + event->size;
    if (LIKELY(plan->plain_room <= cursor_left(&in))) {
        if (LIKELY(jfr_plan_run_plain(plan, in.at, slots) <= chunk->bytes.data + end)) return true;
    } else if (plan->step_count <= event->size + SLOT_TOTAL) {
        /* An event may cost only its own bytes, whatever its type or its lengths claim. Nearly every step
         * takes one. */
        struct cursor own = {.at = in.at,
                             .end = chunk->bytes.data + MIN(end + JFR_READ_AHEAD, chunk->bytes.size)};
        jfr_plan_run_checked(plan, &own, chunk->bytes.data, slots);
        if (!own.failed && own.at <= chunk->bytes.data + end) return true;
    }
    jfr_chunk_note_bad_event(chunk, event->offset);
    return false;
}

size_t jfr_count_events(const struct jfr_chunk *chunk, const char *type_name); /* The name may be NULL. */

/* The events of one type, for those that must be read before the others. Zero it and set `type`. */
struct jfr_events_of {
    struct jfr_type *type; /* May be NULL. */
    size_t offset, seen;
    const struct jfr_plan *plan;
    uint64_t slots[SLOT_TOTAL];
};

bool jfr_events_next(struct jfr_chunk *chunk, struct jfr_events_of *events);

static inline const struct jfr_plan *jfr_chunk_plan(struct jfr_chunk *chunk, struct jfr_type *type) {
    const struct jfr_plan *plan = LIKELY(type->plan) ? type->plan : jfr_plan_compile(chunk->metadata, type);
    chunk->scratch.failed |= !plan;
    return plan;
}

/* A number as its field declares it, times in nanoseconds. 0 if the field is absent or is no number. */
int64_t jfr_convert_number(const struct jfr_chunk *chunk, const struct jfr_field *field, uint64_t raw);
double jfr_real(const struct jfr_field *field, uint64_t raw);

static ALWAYS_INLINE int64_t jfr_number(const struct jfr_chunk *chunk, const struct jfr_plan *plan,
                                        const uint64_t *slots, int slot) {
    const struct jfr_field *field = plan->fields[slot];
    if (!field) return 0;
    uint64_t raw = slots[plan->read_into[slot]];
    if (LIKELY(field->shape == SHAPE_LONG && !field->time_unit_ns)) return (int64_t)raw;
    if (field->shape <= SHAPE_INT && raw <= INT32_MAX && !field->is_timestamp) {
        if (!field->time_unit_ns) return (int64_t)raw;
        if (field->time_unit_ns == JFR_UNIT_TICKS) return jfr_ticks_to_ns(&chunk->header, (int64_t)raw);
    }
    return jfr_convert_number(chunk, field, raw);
}

static inline int64_t jfr_event_time_ns(const struct jfr_chunk *chunk, const struct jfr_plan *plan,
                                        const uint64_t *slots) {
    return LIKELY(plan->time_is_ticks) ? jfr_epoch_ns(&chunk->header, slots[SLOT_TIME])
                                       : jfr_number(chunk, plan, slots, SLOT_TIME);
}

int64_t jfr_event_end_ns(const struct jfr_chunk *chunk, const struct jfr_plan *plan, const uint64_t *slots);
