/* formats/jfr/plan.h: what a type means to us, and a small program that picks its fields out by name. */
#pragma once

#include "formats/jfr/jfr.h"
#include "formats/jfr/metadata.h"
#include "formats/jfr/value.h"

/* Where a plan puts a field. A type with a meaning of its own uses SLOT_OWN and up, as plan.c lists. */
enum jfr_slot {
    SLOT_UNUSED,
    SLOT_TIME,
    SLOT_DURATION,
    SLOT_THREAD,
    SLOT_STACK,
    SLOT_STATE,
    SLOT_CLASS,
    SLOT_WEIGHT,
    SLOT_SCALE,
    SLOT_DETAIL, /* Of a new TLAB, the size of the object. Of a live object, the time of its allocation. */
    SLOT_COUNT,
    SLOT_TIME_SPAN,
    SLOT_ADDRESS,
    SLOT_SPAN_ID,
    SLOT_ROOT_ID,
    SLOT_TRACE_HIGH,
    SLOT_TRACE_LOW,
    SLOT_CONTEXT,
    SLOT_SPAN_NAME,
    SLOT_OWN,
    SLOT_TOTAL = SLOT_OWN + JFR_MOST_EVENT_ATTRIBUTES,
};

enum { SETTING_TYPE_ID = SLOT_OWN, SETTING_NAME, SETTING_VALUE };
enum { SPAN_TAG = SLOT_OWN };
enum { SCOPE_TRACE_ID = SLOT_OWN, SCOPE_SPAN_ID };
enum { ENDPOINT_NAME = SLOT_OWN };
enum { AGENT_VERSION = SLOT_OWN, AGENT_LABELS_COMPLETE, AGENT_DROPPED, AGENT_FIRST_FACT };
enum {
    SAMPLING_CPU_WEIGHT = SLOT_OWN,
    SAMPLING_UNSAMPLED_CPU,
    SAMPLING_LOCK_INTERVAL,
    SAMPLING_COLLECTED_UNTIL,
    SAMPLING_JAVA_VERSION,
    SAMPLING_CARRIER_THREADS,
    SAMPLING_ALLOCATION_PERMILLE
};
enum { COUNTER_TOTAL = SLOT_OWN };
enum { HOLDUP_KIND = SLOT_OWN, HOLDUP_THREAD, HOLDUP_OTHER_THREAD, HOLDUP_CPU, HOLDUP_BLOCKER };
enum { PAUSE_NAME = SLOT_OWN, PAUSE_CAUSE };
enum {
    MEMORY_HEAP_USED = SLOT_OWN,
    MEMORY_HEAP_COMMITTED,
    MEMORY_HEAP_MAX,
    MEMORY_METASPACE_USED,
    MEMORY_METASPACE_COMMITTED,
    MEMORY_RESIDENT
};
enum { LOST_SAMPLES = SLOT_OWN };
enum { JVM_NAME = SLOT_OWN, JVM_VERSION, JVM_PID };
enum { STACK_TRUNCATED = SLOT_OWN, STACK_FRAMES };
enum { FRAME_METHOD = SLOT_OWN, FRAME_LINE, FRAME_TYPE };
enum { METHOD_CLASS = SLOT_OWN, METHOD_NAME, METHOD_DESCRIPTOR };
enum { THREAD_OS_NAME = SLOT_OWN, THREAD_OS_ID, THREAD_JAVA_NAME, THREAD_JAVA_ID, THREAD_VIRTUAL };
enum { NAMED_BY = SLOT_OWN };

enum jfr_meaning {
    MEANS_NOTHING,
    /* Events that become samples. */
    MEANS_EXECUTION, /* CPU or wall, as the settings and the thread's state say. */
    MEANS_INTERVAL,  /* Weighs its sampling interval. */
    MEANS_WEIGHED,   /* Weighs one of its fields, or 1. */
    MEANS_MALLOC,
    /* Other events. */
    MEANS_FREE,
    MEANS_SETTING,
    MEANS_ENDPOINT,
    MEANS_SPAN,
    MEANS_SCOPE,
    MEANS_AGENT,
    MEANS_SAMPLING,
    MEANS_COUNTER,
    MEANS_HOLDUP,
    MEANS_RESUMED_STACK,
    MEANS_PAUSE,
    MEANS_MEMORY,
    MEANS_LOST_SAMPLES,
    MEANS_JVM,
    /* Values in pools. */
    MEANS_STACK,
    MEANS_FRAME,
    MEANS_METHOD,
    MEANS_THREAD,
    MEANS_NAMED, /* One field stands for the whole: a class's name, a symbol's string. */
};

struct jfr_step {
    const struct jfr_field *field;
    uint8_t slot;
    bool is_varint;
};

struct jfr_plan {
    enum jfr_meaning meaning;
    enum profile_kind kind;
    const char *yields_to;                      /* An event type that measures the same, better. */
    const struct jfr_field *fields[SLOT_TOTAL]; /* NULL where the type has none. */
    uint8_t read_into[SLOT_TOTAL]; /* The slot itself, unless an earlier one has the same field. */
    size_t attribute_count;        /* Of a sample: fields from SLOT_OWN on that become attributes. */
    bool has_inline_labels;
    bool time_is_ticks; /* SLOT_TIME is a long that counts ticks, as all recorders have it. */
    size_t plain_room;  /* If it reads a few varints and no more, the most bytes they take. Else SIZE_MAX. */
    /* Of an event that starts with ticks, perhaps a duration, a thread and a stack, and is all varints, with
     * no labels: how many steps those first fields are. Else 0. */
    size_t usual_head;
    size_t step_count;
    struct jfr_step steps[];
};

/* Both give NULL when memory runs out. The first is kept in the metadata. */
const struct jfr_plan *jfr_plan_compile(struct jfr_metadata *metadata, struct jfr_type *type);
const struct jfr_plan *jfr_plan_for_choice(struct arena *arena, const struct jfr_type *type,
                                           const struct jfr_event_choice *choice);

uint64_t jfr_read_other_field(struct cursor *in, const struct jfr_field *field, const uint8_t *chunk);

/* Fills the slots of the fields that the type has, and stops after the last. A number or a key goes there as
 * it was written; of a string, a struct or an array, its offset in `chunk`. */
void jfr_plan_run_checked(const struct jfr_plan *plan, struct cursor *in, const uint8_t *chunk,
                          uint64_t *slots);

/* The same, where there are the plan's `plain_room` bytes at `at`. Gives the end of what it read. */
static ALWAYS_INLINE const uint8_t *jfr_plan_run_plain(const struct jfr_plan *plan, const uint8_t *at,
                                                       uint64_t *slots) {
    const struct jfr_step *step = plan->steps, *end = step + plan->step_count;
    for (; step != end; step++) slots[step->slot] = jfr_take_varint(&at);
    return at;
}

static inline bool jfr_field_is_number(const struct jfr_field *field) {
    return field->shape <= SHAPE_DOUBLE;
}
