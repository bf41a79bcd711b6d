#include "formats/jfr/plan.h"

#define MOST_OWN_FIELDS 9

struct known_type {
    const char *name;
    enum jfr_meaning meaning;
    enum profile_kind kind;
    const char *weight, *class_field, *count, *scale, *detail;
    const char *yields_to;
    const char *own[MOST_OWN_FIELDS]; /* In the order of their slots in plan.h. */
};

#define WEIGHED(event, profile, ...)                                                                         \
    { .name = (event), .meaning = MEANS_WEIGHED, .kind = (profile), __VA_ARGS__ }
#define OTHER(type, what, ...)                                                                               \
    {                                                                                                        \
        .name = (type), .meaning = (what), .own = { __VA_ARGS__ }                                            \
    }

static const struct known_type known_types[] = {
    {.name = "jdk.ExecutionSample",
     .meaning = MEANS_EXECUTION,
     .kind = PROFILE_CPU,
     .yields_to = "jdk.CPUTimeSample"},
    {.name = "datadog.ExecutionSample", .meaning = MEANS_INTERVAL, .kind = PROFILE_CPU, .count = "weight"},
    {.name = "datadog.MethodSample", .meaning = MEANS_INTERVAL, .kind = PROFILE_WALL, .count = "weight"},
    {.name = "profiler.WallClockSample", .meaning = MEANS_INTERVAL, .kind = PROFILE_WALL, .count = "samples"},
    {.name = "profiler.Malloc", .meaning = MEANS_MALLOC, .kind = PROFILE_NATIVE_ALLOC, .weight = "size"},
    {.name = "profiler.Free", .meaning = MEANS_FREE, .kind = PROFILE_NATIVE_LIVE},
    WEIGHED("jdk.CPUTimeSample", PROFILE_CPU, .weight = "samplingPeriod"),
    WEIGHED("jdk.ObjectAllocationInNewTLAB", PROFILE_ALLOC_IN_TLAB, .weight = "tlabSize",
            .detail = "allocationSize", .class_field = "objectClass"),
    WEIGHED("jdk.ObjectAllocationOutsideTLAB", PROFILE_ALLOC_OUTSIDE_TLAB, .weight = "allocationSize",
            .class_field = "objectClass"),
    WEIGHED("jdk.ObjectAllocationSample", PROFILE_ALLOC_SAMPLE, .weight = "weight",
            .class_field = "objectClass"),
    WEIGHED("datadog.ObjectSample", PROFILE_ALLOC_SAMPLE, .weight = "size", .scale = "weight",
            .class_field = "objectClass"),
    WEIGHED("profiler.LiveObject", PROFILE_LIVE, .weight = "allocationSize", .detail = "allocationTime",
            .class_field = "objectClass"),
    WEIGHED("jdk.OldObjectSample", PROFILE_LIVE, .weight = "objectSize", .detail = "allocationTime",
            .class_field = "object"),
    WEIGHED("datadog.HeapLiveObject", PROFILE_LIVE, .weight = "size", .scale = "weight",
            .class_field = "objectClass"),
    WEIGHED("jdk.JavaMonitorEnter", PROFILE_LOCK, .weight = "duration", .class_field = "monitorClass"),
    WEIGHED("jdk.ThreadPark", PROFILE_PARK, .weight = "duration", .class_field = "parkedClass"),
    WEIGHED("profiler.NativeLock", PROFILE_NATIVE_LOCK, .weight = "duration"),
    WEIGHED("jdk.JavaExceptionThrow", PROFILE_EXCEPTION, .class_field = "thrownClass"),
    WEIGHED("jdk.JavaErrorThrow", PROFILE_EXCEPTION, .class_field = "thrownClass",
            .yields_to = "jdk.JavaExceptionThrow"),
    WEIGHED("datadog.ExceptionSample", PROFILE_EXCEPTION, .class_field = "type",
            .yields_to = "jdk.JavaExceptionThrow"),
    WEIGHED("jdk.SocketRead", PROFILE_SOCKET_READ, .weight = "duration"),
    WEIGHED("jdk.SocketWrite", PROFILE_SOCKET_WRITE, .weight = "duration"),
    WEIGHED("jdk.FileRead", PROFILE_FILE_READ, .weight = "duration"),
    WEIGHED("jdk.FileWrite", PROFILE_FILE_WRITE, .weight = "duration"),
    OTHER("jdk.ActiveSetting", MEANS_SETTING, "id", "name", "value"),
    OTHER("datadog.Endpoint", MEANS_ENDPOINT, "endpoint"),
    OTHER("profiler.Span", MEANS_SPAN, "tag"),
    OTHER("io.opentelemetry.context.Scope", MEANS_SCOPE, "traceId", "spanId"),
    OTHER("profgate.Chunk", MEANS_AGENT, "agentVersion", "labelsComplete", "droppedActivations", "wayIn",
          "engine", "spansObstacle", "reactiveObstacle", "virtualThreadsObstacle", "wallObstacle"),
    OTHER("profgate.Sampling", MEANS_SAMPLING, "cpuWeight", "unsampledCpuTime", "lockInterval",
          "collectedUntil", "javaVersion", "carrierThreads", "allocationPermille"),
    OTHER("profgate.ThreadSampling", MEANS_SAMPLING, "cpuWeight"),
    OTHER("jdk.ThreadAllocationStatistics", MEANS_COUNTER, "allocated"),
    OTHER("jdk.ExceptionStatistics", MEANS_COUNTER, "throwables"),
    OTHER("profgate.Holdup", MEANS_HOLDUP, "kind", "threadId", "otherThreadId", "cpuTime", "blockerId"),
    {.name = "profgate.ResumedStack", .meaning = MEANS_RESUMED_STACK},
    OTHER("profgate.GcPause", MEANS_PAUSE, "name", "cause"),
    {.name = "jdk.GCPhasePause", .meaning = MEANS_PAUSE, .own = {"name"}, .yields_to = "profgate.GcPause"},
    OTHER("profgate.JvmMemory", MEANS_MEMORY, "heapUsed", "heapCommitted", "heapMax", "metaspaceUsed",
          "metaspaceCommitted", "residentSize"),
    {.name = "jdk.GCHeapSummary",
     .meaning = MEANS_MEMORY,
     .own = {"heapUsed"},
     .yields_to = "profgate.JvmMemory"},
    OTHER("jdk.CPUTimeSamplesLost", MEANS_LOST_SAMPLES, "lostSamples"),
    OTHER("jdk.JVMInformation", MEANS_JVM, "jvmName", "jvmVersion", "pid"),
    OTHER("jdk.types.StackTrace", MEANS_STACK, "truncated", "frames"),
    OTHER("jdk.types.StackFrame", MEANS_FRAME, "method", "lineNumber", "type"),
    OTHER("jdk.types.Method", MEANS_METHOD, "type", "name", "descriptor"),
    OTHER("java.lang.Thread", MEANS_THREAD, "osName", "osThreadId", "javaName", "javaThreadId", "virtual"),
    OTHER("jdk.types.OldObject", MEANS_NAMED, "type"),
};

static struct jfr_plan *plan_new(struct arena *arena, const struct jfr_type *type) {
    return arena_zeroed(arena, 1, sizeof(struct jfr_plan) + type->field_count * sizeof(struct jfr_step));
}

static void bind_number(struct jfr_plan *plan, enum jfr_slot slot, const struct jfr_type *type,
                        const char *name) {
    const struct jfr_field *field = jfr_field_named(type, name);
    if (field && jfr_field_is_number(field)) plan->fields[slot] = field;
}

static void bind_key(struct jfr_plan *plan, enum jfr_slot slot, const struct jfr_type *type,
                     const char *name) {
    const struct jfr_field *field = jfr_field_named(type, name);
    if (field && field->shape == SHAPE_KEY && field->type) plan->fields[slot] = field;
}

static void bind_inline_labels(struct jfr_plan *plan, const struct jfr_type *type) {
    static const char *const names[] = {"spanId",    "localRootSpanId", "traceIdHi",
                                        "traceIdLo", "contextId",       "spanName"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct jfr_field *field = jfr_field_named(type, names[i]);
        if (!field || field->shape != SHAPE_LONG) continue;
        plan->fields[SLOT_SPAN_ID + i] = field;
        plan->has_inline_labels = true;
    }
}

static void bind_event(struct jfr_plan *plan, const struct jfr_type *type) {
    bind_number(plan, SLOT_TIME, type, "startTime");
    const struct jfr_field *time = plan->fields[SLOT_TIME];
    plan->time_is_ticks =
        time && time->shape == SHAPE_LONG && time->is_timestamp && time->time_unit_ns == JFR_UNIT_TICKS;
    if (plan->meaning == MEANS_COUNTER) bind_key(plan, SLOT_THREAD, type, "thread");
    bind_key(plan, SLOT_THREAD, type, "eventThread");
    bind_key(plan, SLOT_THREAD, type, "sampledThread");
    bind_key(plan, SLOT_STACK, type, "stackTrace");
    const struct jfr_field *state = jfr_field_named(type, "state");
    if (state && state->type && slice_is(state->type->name, "jdk.types.ThreadState"))
        bind_key(plan, SLOT_STATE, type, "state");
    bind_inline_labels(plan, type);
}

static void bind_sample(struct jfr_plan *plan, const struct jfr_type *type, const struct known_type *known) {
    bind_number(plan, SLOT_WEIGHT, type, known->weight);
    bind_number(plan, SLOT_SCALE, type, known->scale);
    bind_number(plan, SLOT_DETAIL, type, known->detail);
    bind_number(plan, SLOT_COUNT, type, known->count);
    if (known->count) bind_number(plan, SLOT_TIME_SPAN, type, "timeSpan");
    if (known->meaning >= MEANS_MALLOC) bind_number(plan, SLOT_ADDRESS, type, "address");
    plan->fields[SLOT_CLASS] = jfr_field_named(type, known->class_field);
    /* Datadog's context attributes are fields that the user has named. */
    for (size_t i = 0; i < type->field_count && plan->attribute_count < JFR_MOST_EVENT_ATTRIBUTES; i++) {
        const struct jfr_field *field = &type->fields[i];
        if (field->shape == SHAPE_KEY && field->type &&
            slice_is(field->type->name, "profiler.types.AttributeValue"))
            plan->fields[SLOT_OWN + plan->attribute_count++] = field;
    }
}

static bool takes_no_bytes(const struct jfr_field *field) {
    return field->shape == SHAPE_STRUCT && field->type && field->type->is_readable &&
           !field->type->skip_count;
}

static size_t count_usual_head(const struct jfr_plan *plan) {
    if (plan->plain_room == SIZE_MAX || plan->step_count < 3 || !plan->time_is_ticks ||
        plan->attribute_count || plan->has_inline_labels || plan->steps[0].slot != SLOT_TIME)
        return 0;
    size_t thread = plan->steps[1].slot == SLOT_THREAD ? 1 : 2;
    bool is_usual = thread + 1 < plan->step_count && plan->steps[thread].slot == SLOT_THREAD &&
                    plan->steps[thread + 1].slot == SLOT_STACK;
    return is_usual ? thread + 2 : 0;
}

/* A field that is wanted twice, as a weight and as an attribute, is read into the first of its slots. */
static void write_steps(struct jfr_plan *plan, const struct jfr_type *type) {
    size_t count = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct jfr_field *field = &type->fields[i];
        struct jfr_step *step = &plan->steps[count];
        *step = (struct jfr_step){.field = field,
                                  .is_varint = field->shape <= SHAPE_CHAR || field->shape == SHAPE_KEY};
        for (size_t slot = SLOT_UNUSED + 1; slot < SLOT_TOTAL; slot++) {
            if (plan->fields[slot] != field) continue;
            if (!step->slot) step->slot = (uint8_t)slot;
            plan->read_into[slot] = step->slot;
        }
        if (!step->slot && takes_no_bytes(field)) continue;
        count++;
        /* Frames lie side by side, so each must be read to its end. */
        if (step->slot || plan->meaning == MEANS_FRAME) plan->step_count = count;
    }
    bool is_plain = plan->step_count <= SLOT_TOTAL;
    for (size_t i = 0; i < plan->step_count; i++) is_plain &= plan->steps[i].is_varint;
    plan->plain_room = is_plain ? plan->step_count * JFR_LONGEST_VARINT : SIZE_MAX;
    plan->usual_head = count_usual_head(plan);
}

static const struct known_type *find_known(const struct jfr_type *type) {
    for (size_t i = 0; i < COUNT_OF(known_types); i++)
        if (slice_is(type->name, known_types[i].name)) return &known_types[i];
    return NULL;
}

const struct jfr_plan *jfr_plan_compile(struct jfr_metadata *metadata, struct jfr_type *type) {
    if (type->plan) return type->plan;
    struct jfr_plan *plan = plan_new(&metadata->arena, type);
    if (!plan) return NULL;
    const struct known_type *known = find_known(type);
    if (known) {
        *plan =
            (struct jfr_plan){.meaning = known->meaning, .kind = known->kind, .yields_to = known->yields_to};
        if (known->meaning < MEANS_STACK) bind_event(plan, type);
        if (known->meaning <= MEANS_FREE) bind_sample(plan, type, known);
        if (known->meaning > MEANS_FREE) bind_number(plan, SLOT_DURATION, type, "duration");
        for (size_t i = 0; i < MOST_OWN_FIELDS && known->own[i]; i++)
            plan->fields[SLOT_OWN + i] = jfr_field_named(type, known->own[i]);
    } else if (!type->is_event) {
        plan->fields[NAMED_BY] = type->field_count == 1 ? type->fields : jfr_field_named(type, "name");
        if (plan->fields[NAMED_BY]) plan->meaning = MEANS_NAMED;
    }
    write_steps(plan, type);
    type->plan = plan;
    return plan;
}

const struct jfr_plan *jfr_plan_for_choice(struct arena *arena, const struct jfr_type *type,
                                           const struct jfr_event_choice *choice) {
    struct jfr_plan *plan = plan_new(arena, type);
    if (!plan) return NULL;
    *plan = (struct jfr_plan){.meaning = MEANS_WEIGHED, .kind = PROFILE_OTHER};
    bind_event(plan, type);
    bind_number(plan, SLOT_WEIGHT, type, choice->weight);
    for (size_t i = 0; i < choice->attribute_count && plan->attribute_count < JFR_MOST_EVENT_ATTRIBUTES;
         i++) {
        const struct jfr_field *field = jfr_field_named(type, choice->attributes[i]);
        if (field) plan->fields[SLOT_OWN + plan->attribute_count++] = field;
    }
    write_steps(plan, type);
    return plan;
}

uint64_t jfr_read_other_field(struct cursor *in, const struct jfr_field *field, const uint8_t *chunk) {
    if (field->shape == SHAPE_BYTE || field->shape == SHAPE_BOOLEAN) return cursor_u8(in);
    if (field->shape == SHAPE_FLOAT) return cursor_big_endian(in, 4);
    if (field->shape == SHAPE_DOUBLE) return cursor_big_endian(in, 8);
    uint64_t offset = (uint64_t)(in->at - chunk);
    jfr_skip_field(in, field);
    return offset;
}

void jfr_plan_run_checked(const struct jfr_plan *plan, struct cursor *in, const uint8_t *chunk,
                          uint64_t *slots) {
    for (const struct jfr_step *step = plan->steps; step != plan->steps + plan->step_count; step++)
        slots[step->slot] = step->is_varint ? jfr_varint(in) : jfr_read_other_field(in, step->field, chunk);
}
