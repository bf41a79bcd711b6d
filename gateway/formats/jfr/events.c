#include "formats/jfr/events.h"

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
 * then copied stalls the processor. */
static ALWAYS_INLINE void describe(struct event_reader *reader, const struct event_task *task, uint32_t state,
                                   struct sample *sample) {
    const struct jfr_plan *plan = task->plan;
    const uint64_t *slots = task->slots;
    struct resolver *resolver = &reader->resolver;
    sample->time_ns = jfr_event_time_ns(reader->chunk, plan, slots);
    sample->span_ns = 0;
    sample->count = 1;
    resolve_stack(resolver, &task->stack, slots[SLOT_STACK], &sample->stack);
    sample->thread = resolve_thread(resolver, &task->thread, slots[SLOT_THREAD]);
    sample->link = 0;
    sample->attributes = state;
    if (task->object_class.field)
        sample->attributes =
            dictionary_join_lists(resolver->dictionary, state,
                                  resolve_class_attributes(resolver, &task->object_class, slots[SLOT_CLASS]));
    if (UNLIKELY(plan->attribute_count))
        sample->attributes = with_field_attributes(reader, task, sample->attributes);
    if (UNLIKELY(plan->has_inline_labels)) labels_read_inline(&reader->labels, slots, sample);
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

static ALWAYS_INLINE void read_execution(struct event_reader *reader, const struct event_task *task) {
    const struct intervals *intervals = &reader->intervals;
    uint32_t state = state_of(reader, task);
    bool is_wall = intervals->all_wall || (intervals->state_decides && state);
    struct sample *sample = new_sample(reader, is_wall ? task->wall_profile : task->profile);
    if (!sample) return;
    describe(reader, task, state, sample);
    sample->value = is_wall ? intervals->wall_ns : intervals_cpu_at(intervals, sample->time_ns);
}

static NEVER_INLINE void read_interval(struct event_reader *reader, const struct event_task *task,
                                       size_t offset) {
    int64_t count = jfr_number(reader->chunk, task->plan, task->slots, SLOT_COUNT);
    if (count > MOST_BATCHED_SAMPLES) {
        jfr_chunk_note_bad_event(reader->chunk, offset);
        return;
    }
    struct sample *sample = new_sample(reader, task->profile);
    if (!sample) return;
    describe(reader, task, state_of(reader, task), sample);
    sample->count = MAX(count, 1);
    sample->value = clamped_multiply(task->profile->period, sample->count);
    if (sample->count == 1) return;
    int64_t span_ns = jfr_number(reader->chunk, task->plan, task->slots, SLOT_TIME_SPAN);
    /* async-profiler 4.0 does not say. Its samples were an interval apart, if the sampler kept up. */
    if (!task->plan->fields[SLOT_TIME_SPAN])
        span_ns = MIN(sample->value - task->profile->period,
                      clamped_subtract(reader->batch->end_ns, sample->time_ns));
    sample->span_ns = MAX(span_ns, 0);
}

static NEVER_INLINE void read_weighed(struct event_reader *reader, const struct event_task *task,
                                      struct sample *sample) {
    const struct jfr_plan *plan = task->plan;
    describe(reader, task, state_of(reader, task), sample);
    sample->value = plan->fields[SLOT_WEIGHT] ? jfr_number(reader->chunk, plan, task->slots, SLOT_WEIGHT) : 1;
    if (plan->fields[SLOT_SCALE])
        sample->value = clamp_to_integer((double)sample->value *
                                         jfr_real(plan->fields[SLOT_SCALE], task->slots[SLOT_SCALE]));
}

static void read_heap_event(struct event_reader *reader, const struct event_task *task) {
    struct heap_event event = {.address = task->slots[SLOT_ADDRESS],
                               .order = (uint32_t)reader->heap.list.count + 1};
    event.sample.time_ns = jfr_event_time_ns(reader->chunk, task->plan, task->slots);
    if (task->plan->meaning == MEANS_MALLOC) {
        struct sample sample;
        read_weighed(reader, task, &sample);
        resolve_awaited_stacks(&reader->resolver);
        if (task->profile) batch_add_sample(reader->batch, task->profile, sample);
        /* One below the floor still shows that what was at its address has been freed. */
        if (sample.value >= reader->options->native_leak_floor) event.sample = sample;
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
    case MEANS_PAUSE: batch->dictionary.failed |= !read_pause(reader, plan, task->slots); break;
    case MEANS_MEMORY: batch->dictionary.failed |= !read_memory(reader, plan, task->slots); break;
    case MEANS_LOST_SAMPLES:
        add_count(&batch->lost_samples, jfr_number(reader->chunk, plan, task->slots, LOST_SAMPLES));
        break;
    case MEANS_AGENT:
        reader->saw_agent = jfr_number(reader->chunk, plan, task->slots, AGENT_LABELS_COMPLETE);
        add_count(&batch->lost_activations, jfr_number(reader->chunk, plan, task->slots, AGENT_DROPPED));
        break;
    default: break;
    }
}

void jfr_read_events(struct event_reader *reader) {
    struct jfr_chunk *chunk = reader->chunk;
    struct jfr_event event;
    for (size_t offset = JFR_HEADER_SIZE; offset < chunk->events_end && jfr_event_at(chunk, offset, &event);
         offset += event.size) {
        if (offset < reader->options->resume_offset) continue;
        const struct jfr_type *type =
            event.type_id > JFR_CHECKPOINT_TYPE ? jfr_type_by_id(chunk->metadata, event.type_id) : NULL;
        for (struct event_task *task = type ? reader->tasks[type->number] : NULL; task; task = task->next) {
            if (!jfr_event_read(chunk, &event, task->plan, task->slots)) break;
            if (task->plan->meaning == MEANS_EXECUTION) {
                read_execution(reader, task);
            } else if (task->plan->meaning == MEANS_INTERVAL) {
                read_interval(reader, task, offset);
            } else if (task->plan->meaning != MEANS_WEIGHED) {
                read_rare_event(reader, task);
            } else {
                struct sample *sample = new_sample(reader, task->profile);
                if (sample) read_weighed(reader, task, sample);
            }
        }
    }
    resolve_awaited_stacks(&reader->resolver);
}
