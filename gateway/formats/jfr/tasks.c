/* Decides which of a chunk's event types are read, and into which profiles. */
#include "formats/jfr/events.h"

#include "base/text.h"

static bool wants(const struct event_reader *reader, enum profile_kind kind) {
    return reader->kinds & PROFILE_KIND_BIT(kind);
}

static struct event_task *add_task(struct event_reader *reader, const struct jfr_type *type,
                                   const struct jfr_plan *plan) {
    struct event_task *task = plan ? ARENA_NEW(&reader->chunk->scratch, struct event_task, 1) : NULL;
    if (!task) return NULL;
    task->plan = plan;
    task->stack = resolver_bind(&reader->resolver, plan->fields[SLOT_STACK], POOL_OF_STACKS);
    task->thread = resolver_bind(&reader->resolver, plan->fields[SLOT_THREAD], POOL_OF_THREADS);
    task->state = resolver_bind(&reader->resolver, plan->fields[SLOT_STATE], POOL_OF_STATES);
    task->object_class = resolver_bind(&reader->resolver, plan->fields[SLOT_CLASS], POOL_OF_CLASSES);
    task->next = reader->tasks[type->number];
    reader->tasks[type->number] = task;
    reader->saw_inline_labels |= plan->fields[SLOT_SPAN_ID] != NULL;
    return task;
}

static struct profile *open_profile(struct event_reader *reader, struct profile_type type, int64_t period,
                                    size_t events) {
    struct profile *profile = wants(reader, type.kind) || type.kind == PROFILE_OTHER
                                  ? batch_profile_for(reader->batch, type)
                                  : NULL;
    if (!profile) return NULL;
    profile->period = period;
    reader->batch->dictionary.failed |= !VECTOR_RESERVE(&profile->samples, events);
    return profile;
}

static void open_execution_profiles(struct event_reader *reader, struct event_task *task, size_t events) {
    const struct intervals *intervals = &reader->intervals;
    struct batch *batch = reader->batch;
    task->repeats = repeats_new(&reader->chunk->scratch, events, reader->resolver.expected_stacks);
    struct profile_type type =
        batch_profile_type(batch, intervals->counter ? PROFILE_CPU_COUNTER : PROFILE_CPU);
    if (intervals->counter) {
        type.type = type.period_type =
            dictionary_add_string(&batch->dictionary, slice_of(intervals->counter));
        type.period_unit = type.unit;
    }
    /* Where wall samples have events of their own, these are all CPU samples. */
    bool apart = jfr_count_events(reader->chunk, "profiler.WallClockSample");
    if (!intervals->all_wall)
        task->profile =
            open_profile(reader, type, intervals->cpu, intervals->state_decides && !apart ? 0 : events);
    if (intervals->all_wall || intervals->state_decides) {
        task->wall_profile = open_profile(reader, batch_profile_type(batch, PROFILE_WALL), intervals->wall_ns,
                                          apart ? 0 : events);
    }
}

/* In the unit of the kind's weight; 0 if every event is kept, or if it says itself what it stands for. */
static int64_t sampling_interval(const struct event_reader *reader, enum profile_kind kind) {
    const struct intervals *intervals = &reader->intervals;
    switch (kind) {
    case PROFILE_ALLOC_IN_TLAB:
    case PROFILE_LIVE: return intervals->picking_bytes;
    case PROFILE_ALLOC_OUTSIDE_TLAB: return intervals->alloc_bytes;
    case PROFILE_LOCK:
    case PROFILE_PARK: return MAX(intervals->lock_ns, reader->stated.lock_interval_ns);
    case PROFILE_NATIVE_ALLOC: return intervals->native_bytes;
    case PROFILE_NATIVE_LOCK: return intervals->native_lock_ns;
    default: return 0;
    }
}

static void open_sample_profile(struct event_reader *reader, struct event_task *task, size_t events) {
    const struct jfr_plan *plan = task->plan;
    struct profile_type type = batch_profile_type(reader->batch, plan->kind);
    /* Older JDKs don't give an old object's size. */
    if (plan->kind == PROFILE_LIVE && !plan->fields[SLOT_WEIGHT]) {
        type.type = dictionary_add_string(&reader->batch->dictionary,
                                          slice_of(profile_kind_info(PROFILE_LIVE)->count_type));
        type.unit = type.period_unit;
    }
    int64_t period = plan->meaning != MEANS_INTERVAL ? 0
                     : plan->kind == PROFILE_WALL    ? reader->intervals.wall_ns
                                                     : reader->intervals.cpu;
    task->profile = open_profile(reader, type, period, events);
    task->interval = sampling_interval(reader, plan->kind);
    if (task->profile && plan->kind == PROFILE_ALLOC_SAMPLE)
        task->profile->redundant = jfr_count_events(reader->chunk, "jdk.ObjectAllocationInNewTLAB");
}

static bool is_needed(const struct event_reader *reader, const struct jfr_plan *plan) {
    if (jfr_count_events(reader->chunk, plan->yields_to)) return false;
    switch (plan->meaning) {
    case MEANS_EXECUTION:
        return wants(reader, PROFILE_CPU) || wants(reader, PROFILE_CPU_COUNTER) ||
               wants(reader, PROFILE_WALL);
    case MEANS_MALLOC: return wants(reader, PROFILE_NATIVE_ALLOC) || wants(reader, PROFILE_NATIVE_LIVE);
    case MEANS_INTERVAL:
    case MEANS_WEIGHED:
    case MEANS_FREE: return wants(reader, plan->kind);
    case MEANS_LOST_SAMPLES: return wants(reader, PROFILE_CPU);
    case MEANS_SPAN:
    case MEANS_SCOPE:
    case MEANS_AGENT:
    case MEANS_HOLDUP:
    case MEANS_PAUSE:
    case MEANS_MEMORY: return true;
    default: return false;
    }
}

static void assign_known(struct event_reader *reader, struct jfr_type *type, size_t events) {
    const struct jfr_plan *plan = jfr_chunk_plan(reader->chunk, type);
    struct event_task *task = plan && is_needed(reader, plan) ? add_task(reader, type, plan) : NULL;
    if (!task || plan->meaning > MEANS_MALLOC) return;
    if (plan->meaning == MEANS_EXECUTION) {
        open_execution_profiles(reader, task, events);
    } else {
        open_sample_profile(reader, task, events);
    }
    bool needs_interval =
        plan->meaning <= MEANS_INTERVAL || reader->chunk->metadata->producer == PRODUCER_ASYNC_PROFILER;
    if (needs_interval && (task->profile || task->wall_profile))
        reader->batch->intervals_guessed |= reader->intervals.guessed;
}

static bool lacks_field(const struct jfr_type *type, const char *name, bool numbers_only, struct error *err) {
    const struct jfr_field *found = jfr_field_named(type, name);
    if (!name || (found && (!numbers_only || jfr_field_is_number(found)))) return false;
    struct buffer names = {0};
    for (const struct jfr_field *field = type->fields; field < type->fields + type->field_count; field++)
        if (!numbers_only || jfr_field_is_number(field))
            buffer_printf(&names, "%s%.*s", names.size ? ", " : "", SLICE_ARGS(field->name));
    error_set(err, ERROR_INPUT, "%.*s has no %sfield \"%s\"; choose one of %s", SLICE_ARGS(type->name),
              numbers_only ? "numeric " : "", name, buffer_terminate(&names));
    buffer_free(&names);
    return true;
}

static bool check_fields(const struct jfr_type *type, const struct jfr_event_choice *choice,
                         struct error *err) {
    if (lacks_field(type, choice->weight, true, err)) return false;
    for (size_t i = 0; i < choice->attribute_count; i++)
        if (lacks_field(type, choice->attributes[i], false, err)) return false;
    return true;
}

bool jfr_check_choice(struct jfr_reader *reader, struct slice bytes, const struct jfr_event_choice *choice,
                      struct error *err) {
    struct jfr_chunk chunk;
    const struct jfr_type *type = jfr_chunk_open(&chunk, reader, bytes, 0, err)
                                      ? jfr_type_named(chunk.metadata, slice_of(choice->name))
                                      : NULL;
    bool ok = !type || check_fields(type, choice, err);
    jfr_chunk_close(&chunk);
    return ok;
}

static void assign_choice(struct event_reader *reader, const struct jfr_event_choice *choice) {
    struct jfr_chunk *chunk = reader->chunk;
    const struct jfr_type *type = jfr_type_named(chunk->metadata, slice_of(choice->name));
    if (!type || !chunk->uses[type->number].events) return;
    const struct jfr_plan *plan = jfr_plan_for_choice(&chunk->scratch, type, choice);
    const struct jfr_field *weight = plan ? plan->fields[SLOT_WEIGHT] : NULL;
    struct error mismatch;
    if (!check_fields(type, choice, &mismatch)) {
        if (choice->is_optional) return;
        jfr_chunk_note_damage(chunk, "%s", mismatch.text);
    }
    if (choice->weight && !weight) return;
    struct event_task *task = add_task(reader, type, plan);
    if (!task) return;
    struct dictionary *dictionary = &reader->batch->dictionary;
    const char *unit = !weight                ? "count"
                       : weight->time_unit_ns ? "nanoseconds"
                       : weight->is_bytes     ? "bytes"
                                              : "count";
    struct profile_type profile_type = {
        .kind = PROFILE_OTHER,
        .type = dictionary_add_string(dictionary, choice->type ? slice_of(choice->type) : type->name),
        .unit = dictionary_add_string(dictionary, slice_of(unit))};
    task->profile = open_profile(reader, profile_type, 0, chunk->uses[type->number].events);
}

void jfr_assign_tasks(struct event_reader *reader) {
    struct jfr_chunk *chunk = reader->chunk;
    for (size_t i = 0; i < chunk->metadata->type_count; i++)
        if (chunk->uses[i].events) assign_known(reader, &chunk->metadata->types[i], chunk->uses[i].events);
    for (size_t i = 0; i < reader->options->event_count; i++)
        assign_choice(reader, &reader->options->events[i]);
    for (size_t id = JFR_CHECKPOINT_TYPE + 1; id < COUNT_OF(reader->usual_tasks); id++) {
        const struct jfr_type *type = jfr_type_by_id(chunk->metadata, id);
        struct event_task *task = type ? reader->tasks[type->number] : NULL;
        if (task && !task->next && task->plan->usual_head && task->plan->meaning <= MEANS_WEIGHED)
            reader->usual_tasks[id] = task;
    }
}
