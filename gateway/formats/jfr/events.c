#include "formats/jfr/events.h"

#include "formats/jfr/root_path.h"
#include "formats/jfr/survivors.h"

#include <math.h>

/* async-profiler batches up to 1,000. */
#define MOST_BATCHED_SAMPLES 100000

static struct value field_value(struct event_reader *reader, const struct jfr_plan *plan,
                                const uint64_t *slots, int slot) {
    const struct jfr_field *field = plan->fields[slot];
    if (field->shape == SHAPE_FLOAT || field->shape == SHAPE_DOUBLE)
        return value_double(jfr_real(field, slots[plan->read_into[slot]]));
    if (field->shape == SHAPE_BOOLEAN) return value_bool(jfr_number(reader->chunk, plan, slots, slot));
    if (jfr_field_is_number(field)) return value_int(jfr_number(reader->chunk, plan, slots, slot));
    struct slice text = jfr_text(reader->chunk, plan, slots, slot);
    bool is_class = field->type && slice_is(field->type->name, "java.lang.Class");
    return value_string(is_class ? resolve_class_text(&reader->resolver, text) : text);
}

static NEVER_INLINE uint32_t with_field_attributes(struct event_reader *reader, const struct event_task *task,
                                                   uint32_t list) {
    struct dictionary *dictionary = &reader->batch->dictionary;
    uint32_t attributes[JFR_MOST_EVENT_ATTRIBUTES];
    size_t count = 0;
    for (int slot = SLOT_OWN; slot < SLOT_OWN + (int)task->plan->attribute_count; slot++) {
        struct value value = field_value(reader, task->plan, task->slots, slot);
        if (value.kind != VALUE_STRING || value.text.size)
            attributes[count++] =
                dictionary_add_attribute(dictionary, task->plan->fields[slot]->name, value, SLICE(""));
    }
    return count ? dictionary_join_lists(dictionary, list,
                                         dictionary_add_attribute_list(dictionary, attributes, count))
                 : list;
}

/* Everything but the weight. It is written where it will stay: a sample that is put together elsewhere and
 * then copied stalls the processor. `is_usual` is a constant, and says that the plan has a `usual_head`. */
static ALWAYS_INLINE void describe(struct event_reader *reader, const struct event_task *task, bool is_usual,
                                   uint32_t state, struct sample *sample) {
    const struct jfr_plan *plan = task->plan;
    const uint64_t *slots = task->slots;
    struct resolver *resolver = &reader->resolver;
    sample->time_ns = is_usual ? jfr_epoch_ns(&reader->chunk->header, slots[SLOT_TIME])
                               : jfr_event_time_ns(reader->chunk, plan, slots);
    sample->span_ns = 0;
    sample->count = 1;
    sample->link = 0;
    sample->attributes = state;
    resolve_stack(resolver, &task->stack, slots[SLOT_STACK], &sample->stack);
    sample->thread = resolve_thread(resolver, &task->thread, slots[SLOT_THREAD]);
    if (task->object_class.field)
        sample->attributes =
            dictionary_join_lists(resolver->dictionary, state,
                                  resolve_class_attributes(resolver, &task->object_class, slots[SLOT_CLASS]));
    if (is_usual) return;
    if (plan->attribute_count) sample->attributes = with_field_attributes(reader, task, sample->attributes);
    if (plan->has_inline_labels) labels_read_inline(&reader->labels, slots, sample);
}

static ALWAYS_INLINE uint32_t state_of(struct event_reader *reader, const struct event_task *task) {
    return resolve_state(&reader->resolver, &task->state, task->slots[SLOT_STATE]);
}

static NEVER_INLINE bool grow_profile(struct event_reader *reader, struct profile *profile) {
    /* Its samples are about to move. */
    resolve_awaited_stacks(&reader->resolver);
    bool ok = VECTOR_RESERVE(&profile->samples, 64);
    reader->batch->dictionary.failed |= !ok;
    return ok;
}

/* NULL if the profile is not wanted, or memory runs out. */
static ALWAYS_INLINE struct sample *new_sample(struct event_reader *reader, struct profile *profile) {
    if (!profile) return NULL;
    if (UNLIKELY(profile->samples.count == profile->samples.capacity) && !grow_profile(reader, profile))
        return NULL;
    return &profile->samples.items[profile->samples.count++];
}

static ALWAYS_INLINE void weigh_interval(const struct event_reader *reader, const struct event_task *task,
                                         int64_t count, struct sample *sample) {
    sample->count = MAX(count, 1);
    sample->value = clamped_multiply(task->profile->period, sample->count);
    int64_t span_ns = jfr_number(reader->chunk, task->plan, task->slots, SLOT_TIME_SPAN);
    /* async-profiler 4.0 does not say. Its samples were an interval apart, if the sampler kept up. */
    if (!task->plan->fields[SLOT_TIME_SPAN])
        span_ns = MIN(clamped_subtract(sample->value, task->profile->period),
                      clamped_subtract(reader->batch->end_ns, sample->time_ns));
    sample->span_ns = count > 1 ? MAX(span_ns, 0) : 0;
}

static ALWAYS_INLINE int64_t weight_of(const struct event_reader *reader, const struct event_task *task) {
    const struct jfr_plan *plan = task->plan;
    int64_t weight =
        plan->fields[SLOT_WEIGHT] ? jfr_number(reader->chunk, plan, task->slots, SLOT_WEIGHT) : 1;
    if (LIKELY(!plan->fields[SLOT_SCALE])) return weight;
    return clamp_to_integer((double)weight * jfr_real(plan->fields[SLOT_SCALE], task->slots[SLOT_SCALE]));
}

/* The JVM picks an object with the chance 1 - e^(-size / interval). */
static ALWAYS_INLINE int64_t bytes_of_picked_object(int64_t size, int64_t interval) {
    /* The first two terms of the series are off by less than a part in 40,000 there. */
    if (LIKELY(size < interval / 64)) return interval + MAX(size, 0) / 2;
    return clamp_to_integer((double)size / -expm1(-(double)MAX(size, 1) / (double)interval));
}

/* For a recorder that keeps only some events. */
static ALWAYS_INLINE void weigh_kept_event(const struct event_reader *reader, const struct event_task *task,
                                           struct sample *sample) {
    const struct jfr_plan *plan = task->plan;
    int64_t recorded = sample->value;
    /* One is kept each time that the sum over all threads passes the interval. */
    sample->value = MAX(recorded, task->interval);
    if (plan->kind == PROFILE_ALLOC_IN_TLAB) {
        /* Where async-profiler lets the JVM pick objects, this stands in place of a TLAB's size. */
        int64_t size = jfr_number(reader->chunk, plan, task->slots, SLOT_DETAIL);
        sample->value = recorded == MAX(size, task->interval) ? bytes_of_picked_object(size, task->interval)
                                                              : MAX(recorded, reader->intervals.alloc_bytes);
    } else if (plan->kind == PROFILE_LIVE) {
        sample->value = bytes_of_picked_object(recorded, task->interval);
    } else if (recorded < task->interval && plan->fields[SLOT_WEIGHT] &&
               plan->fields[SLOT_WEIGHT]->time_unit_ns) {
        sample->span_ns = MAX(recorded, 1);
    }
}

static NEVER_INLINE void describe_live_object(struct event_reader *reader, const struct event_task *task,
                                              struct sample *sample) {
    const struct jfr_plan *plan = task->plan;
    int64_t allocated_ns = jfr_number(reader->chunk, plan, task->slots, SLOT_DETAIL);
    sample->span_ns = MAX(clamped_subtract(sample->time_ns, allocated_ns), 1);
    sample->attributes = survivors_with_age(&reader->batch->dictionary, sample->attributes, sample->span_ns);
    sample->attributes = root_path_add(&reader->resolver, plan->fields[SLOT_CLASS], task->slots[SLOT_CLASS],
                                       sample->attributes);
}

static ALWAYS_INLINE void weigh_event(struct event_reader *reader, const struct event_task *task,
                                      struct sample *sample) {
    const struct jfr_plan *plan = task->plan;
    sample->value = weight_of(reader, task);
    if (task->interval) weigh_kept_event(reader, task, sample);
    if (UNLIKELY(plan->kind == PROFILE_LIVE) && plan->fields[SLOT_DETAIL])
        describe_live_object(reader, task, sample);
}

static ALWAYS_INLINE bool is_wall_sample(const struct intervals *intervals, uint32_t state) {
    return intervals->all_wall || (intervals->state_decides && state);
}

static ALWAYS_INLINE int64_t execution_weight(const struct intervals *intervals, bool is_wall,
                                              int64_t time_ns) {
    return is_wall ? intervals->wall_ns : intervals_cpu_at(intervals, time_ns);
}

/* Gives the sample, if it made one. */
static ALWAYS_INLINE const struct sample *
read_sample(struct event_reader *reader, const struct event_task *task, bool is_usual, size_t offset) {
    const struct intervals *intervals = &reader->intervals;
    const enum jfr_meaning meaning = task->plan->meaning;
    int64_t count =
        meaning == MEANS_INTERVAL ? jfr_number(reader->chunk, task->plan, task->slots, SLOT_COUNT) : 1;
    if (UNLIKELY(count > MOST_BATCHED_SAMPLES)) {
        jfr_chunk_note_bad_event(reader->chunk, offset);
        return NULL;
    }
    uint32_t state = state_of(reader, task);
    bool is_wall = meaning == MEANS_EXECUTION && is_wall_sample(intervals, state);
    struct sample *sample = new_sample(reader, is_wall ? task->wall_profile : task->profile);
    if (!sample) return NULL;
    describe(reader, task, is_usual, state, sample);
    if (meaning == MEANS_EXECUTION) {
        sample->value = execution_weight(intervals, is_wall, sample->time_ns);
    } else if (meaning == MEANS_INTERVAL) {
        weigh_interval(reader, task, count, sample);
    } else {
        weigh_event(reader, task, sample);
    }
    return sample;
}

static ALWAYS_INLINE void repeat_sample(struct event_reader *reader, const struct event_task *task,
                                        const struct repeat *repeat, uint64_t ticks) {
    struct sample *sample = new_sample(reader, repeat->is_wall ? task->wall_profile : task->profile);
    if (!sample) return;
    int64_t time_ns = jfr_epoch_ns(&reader->chunk->header, ticks);
    *sample = (struct sample){.time_ns = time_ns,
                              .value = execution_weight(&reader->intervals, repeat->is_wall, time_ns),
                              .count = 1,
                              .stack = repeat->stack,
                              .thread = repeat->thread,
                              .attributes = repeat->attributes};
}

static void read_heap_event(struct event_reader *reader, const struct event_task *task) {
    struct heap_event event = {.address = task->slots[SLOT_ADDRESS],
                               .order = (uint32_t)reader->heap.list.count + 1};
    event.sample.time_ns = jfr_event_time_ns(reader->chunk, task->plan, task->slots);
    if (task->plan->meaning == MEANS_MALLOC) {
        struct sample sample;
        describe(reader, task, false, state_of(reader, task), &sample);
        weigh_event(reader, task, &sample);
        resolve_awaited_stacks(&reader->resolver);
        if (task->profile) batch_add_sample(reader->batch, task->profile, sample);
        /* One below the floor still shows that what was at its address has been freed. */
        if (weight_of(reader, task) >= reader->options->native_leak_floor) event.sample = sample;
    }
    if (event.address && (reader->options->kinds & PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE)))
        reader->batch->dictionary.failed |= !VECTOR_PUSH(&reader->heap.list, event);
}

static bool read_pause(struct event_reader *reader, const struct jfr_plan *plan, const uint64_t *slots) {
    struct jfr_chunk *chunk = reader->chunk;
    struct gc_pause pause = {.start_ns = jfr_event_time_ns(chunk, plan, slots),
                             .end_ns = jfr_event_end_ns(chunk, plan, slots)};
    pause.name = dictionary_add_string(&reader->batch->dictionary, jfr_text(chunk, plan, slots, PAUSE_NAME));
    pause.cause =
        dictionary_add_string(&reader->batch->dictionary, jfr_text(chunk, plan, slots, PAUSE_CAUSE));
    return pause.end_ns < pause.start_ns || VECTOR_PUSH(&reader->batch->pauses, pause);
}

/* One of a kind that a later agent has added is passed over. */
static bool read_holdup(struct event_reader *reader, const struct jfr_plan *plan, const uint64_t *slots) {
    static const char *const kinds[HOLDUP_KIND_COUNT] = {"owner", "waker", "cores", "throttling"};
    struct jfr_chunk *chunk = reader->chunk;
    struct holdup holdup = {.start_ns = jfr_event_time_ns(chunk, plan, slots),
                            .end_ns = jfr_event_end_ns(chunk, plan, slots),
                            .thread_id = jfr_number(chunk, plan, slots, HOLDUP_THREAD),
                            .other_thread_id = jfr_number(chunk, plan, slots, HOLDUP_OTHER_THREAD),
                            .cpu_ns = jfr_number(chunk, plan, slots, HOLDUP_CPU),
                            .blocker = (uint32_t)jfr_number(chunk, plan, slots, HOLDUP_BLOCKER)};
    struct slice kind = jfr_text(chunk, plan, slots, HOLDUP_KIND);
    while (holdup.kind < HOLDUP_KIND_COUNT && !slice_is(kind, kinds[holdup.kind])) holdup.kind++;
    if (holdup.kind == HOLDUP_KIND_COUNT || holdup.end_ns < holdup.start_ns) return true;
    return VECTOR_PUSH(&reader->batch->holdups, holdup);
}

static bool read_memory(struct event_reader *reader, const struct jfr_plan *plan, const uint64_t *slots) {
    struct jvm_memory memory = {.time_ns = jfr_event_time_ns(reader->chunk, plan, slots)};
    int64_t *sizes[] = {&memory.heap_used,      &memory.heap_committed,      &memory.heap_max,
                        &memory.metaspace_used, &memory.metaspace_committed, &memory.resident};
    for (int i = 0; i < (int)COUNT_OF(sizes); i++)
        *sizes[i] = plan->fields[MEMORY_HEAP_USED + i]
                        ? jfr_number(reader->chunk, plan, slots, MEMORY_HEAP_USED + i)
                        : -1;
    return VECTOR_PUSH(&reader->batch->memory, memory);
}

static void read_agent_facts(struct event_reader *reader, const struct jfr_plan *plan,
                             const uint64_t *slots) {
    for (int fact = 0; fact < AGENT_FACT_COUNT; fact++) {
        struct slice text = jfr_text(reader->chunk, plan, slots, AGENT_FIRST_FACT + fact);
        reader->batch->agent_facts[fact] = dictionary_add_string(&reader->batch->dictionary, text);
    }
}

static void add_count(int64_t *total, int64_t count) {
    if (count > 0) *total = clamped_add(*total, count);
}

static NEVER_INLINE void read_rare_event(struct event_reader *reader, const struct event_task *task) {
    const struct jfr_plan *plan = task->plan;
    struct batch *batch = reader->batch;
    switch (plan->meaning) {
    case MEANS_MALLOC:
    case MEANS_FREE: read_heap_event(reader, task); break;
    case MEANS_SPAN:
    case MEANS_SCOPE: labels_read_activation(&reader->labels, plan, &task->thread, task->slots); break;
    case MEANS_HOLDUP: batch->dictionary.failed |= !read_holdup(reader, plan, task->slots); break;
    case MEANS_PAUSE: batch->dictionary.failed |= !read_pause(reader, plan, task->slots); break;
    case MEANS_MEMORY: batch->dictionary.failed |= !read_memory(reader, plan, task->slots); break;
    case MEANS_LOST_SAMPLES:
        add_count(&batch->lost_samples, jfr_number(reader->chunk, plan, task->slots, LOST_SAMPLES));
        break;
    case MEANS_AGENT:
        reader->saw_agent = jfr_number(reader->chunk, plan, task->slots, AGENT_LABELS_COMPLETE);
        add_count(&batch->lost_activations, jfr_number(reader->chunk, plan, task->slots, AGENT_DROPPED));
        read_agent_facts(reader, plan, task->slots);
        break;
    default: break;
    }
}

/* Those after the time. Gives their end. */
static ALWAYS_INLINE const uint8_t *read_usual_fields(struct event_task *task, const uint8_t *at) {
    const struct jfr_plan *plan = task->plan;
    if (plan->steps[1].slot != SLOT_THREAD) task->slots[plan->steps[1].slot] = jfr_take_long_varint(&at);
    task->slots[SLOT_THREAD] = jfr_take_varint(&at);
    task->slots[SLOT_STACK] = jfr_take_varint(&at);
    for (size_t i = plan->usual_head; i < plan->step_count; i++)
        task->slots[plan->steps[i].slot] = jfr_take_varint(&at);
    return at;
}

/* Reads samples of the usual tasks for as long as they come, and gives the offset of the first other event.
 * Opening the chunk has checked the events' sizes. */
static NEVER_INLINE size_t read_usual_samples(struct event_reader *reader, size_t offset) {
    const struct slice bytes = reader->chunk->bytes;
    const size_t room = 2 + SLOT_TOTAL * JFR_LONGEST_VARINT;
    const size_t end = MIN(reader->chunk->events_end, bytes.size - MIN(bytes.size, room));
    for (size_t size; offset < end; offset += size) {
        const uint8_t *start = bytes.data + offset, *at = start + 2;
        size = start[0];
        struct event_task *task = (size | start[1]) < 0x80 ? reader->usual_tasks[start[1]] : NULL;
        if (UNLIKELY(!task)) break;
        uint64_t ticks = jfr_take_long_varint(&at), rest = 0;
        size_t rest_size = size - (size_t)(at - start);
        struct repeat *repeat = NULL;
        if (task->repeats.entries && rest_size - 1 < LONGEST_REPEAT) {
            rest = load_word(at) & load_word(mask_of_first(rest_size));
            repeat = repeats_entry(&task->repeats, rest);
            if (LIKELY(repeat->bytes == rest && repeat->size == rest_size)) {
                repeat_sample(reader, task, repeat, ticks);
                continue;
            }
        }
        task->slots[SLOT_TIME] = ticks;
        if (UNLIKELY(read_usual_fields(task, at) > start + size)) break;
        const struct sample *sample = read_sample(reader, task, true, offset);
        /* An execution sample's only attribute is its state. */
        if (repeat && sample && sample->stack)
            *repeat = (struct repeat){rest,
                                      sample->stack,
                                      sample->thread,
                                      sample->attributes,
                                      (uint8_t)rest_size,
                                      is_wall_sample(&reader->intervals, sample->attributes)};
    }
    return offset;
}

static void read_any_event(struct event_reader *reader, const struct jfr_event *event) {
    const struct jfr_type *type =
        event->type_id > JFR_CHECKPOINT_TYPE ? jfr_type_by_id(reader->chunk->metadata, event->type_id) : NULL;
    for (struct event_task *task = type ? reader->tasks[type->number] : NULL; task; task = task->next) {
        if (!jfr_event_read(reader->chunk, event, task->plan, task->slots)) break;
        if (task->plan->meaning <= MEANS_WEIGHED) {
            read_sample(reader, task, false, event->offset);
        } else {
            read_rare_event(reader, task);
        }
    }
}

void jfr_read_events(struct event_reader *reader) {
    struct jfr_chunk *chunk = reader->chunk;
    struct jfr_event event;
    for (size_t offset = JFR_HEADER_SIZE;; offset += event.size) {
        bool is_new = offset >= reader->options->resume_offset;
        if (is_new) offset = read_usual_samples(reader, offset);
        if (offset >= chunk->events_end || !jfr_event_at(chunk, offset, &event)) break;
        if (is_new) read_any_event(reader, &event);
    }
    resolve_awaited_stacks(&reader->resolver);
}
