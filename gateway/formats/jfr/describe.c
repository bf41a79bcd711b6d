#include "formats/jfr/describe.h"

#include "base/text.h"
#include "formats/jfr/pools.h"

/* Both lists are searched in full when chunks are added up. */
#define MOST_LISTED 2048
#define LONGEST_TEXT 256

static struct slice keep(struct jfr_description *description, struct slice text) {
    return arena_copy(&description->arena, utf8_head(text, LONGEST_TEXT));
}

static void add_events(struct jfr_description *description, struct jfr_event_count more) {
    VECTOR_EACH(known, &description->events) {
        if (!slice_equal(known->name, more.name)) continue;
        known->count += more.count;
        known->bytes += more.bytes;
        return;
    }
    if (description->events.count == MOST_LISTED) return;
    more.name = keep(description, more.name);
    description->arena.failed |= !VECTOR_PUSH(&description->events, more);
}

static void add_setting(struct jfr_description *description, struct jfr_setting setting) {
    if (description->settings.count == MOST_LISTED) return;
    VECTOR_EACH(known, &description->settings) {
        if (slice_equal(known->event, setting.event) && slice_equal(known->name, setting.name) &&
            slice_equal(known->value, setting.value))
            return;
    }
    setting = (struct jfr_setting){keep(description, setting.event), keep(description, setting.name),
                                   keep(description, setting.value)};
    description->arena.failed |= !VECTOR_PUSH(&description->settings, setting);
}

static void describe_settings(struct jfr_chunk *chunk, struct jfr_description *description) {
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, SLICE("jdk.ActiveSetting"))};
    while (events.seen < MOST_LISTED && jfr_events_next(chunk, &events)) {
        const struct jfr_type *subject = jfr_type_by_id(chunk->metadata, events.slots[SETTING_TYPE_ID]);
        struct jfr_setting setting = {.event = subject ? subject->name : SLICE("")};
        setting.name = jfr_text(chunk, events.plan, events.slots, SETTING_NAME);
        setting.value = jfr_text(chunk, events.plan, events.slots, SETTING_VALUE);
        if (slice_is(setting.event, "jdk.ActiveRecording") && slice_is(setting.name, "version"))
            description->producer_version = keep(description, setting.value);
        /* The JDK lists hundreds, mostly for events that it did not record. */
        bool matters =
            subject && (chunk->uses[subject->number].events || chunk->metadata->producer != PRODUCER_JDK);
        if (matters && setting.value.size) add_setting(description, setting);
    }
}

static void describe_process(struct jfr_chunk *chunk, struct jfr_description *description) {
    struct jfr_events_of jvm = {.type = jfr_type_named(chunk->metadata, SLICE("jdk.JVMInformation"))};
    if (jfr_events_next(chunk, &jvm)) {
        description->jvm_name = keep(description, jfr_text(chunk, jvm.plan, jvm.slots, JVM_NAME));
        description->jvm_version = keep(description, jfr_text(chunk, jvm.plan, jvm.slots, JVM_VERSION));
        description->pid = jfr_number(chunk, jvm.plan, jvm.slots, JVM_PID);
    }
    struct jfr_events_of agent = {.type = jfr_type_named(chunk->metadata, SLICE("profgate.Chunk"))};
    if (jfr_events_next(chunk, &agent))
        description->agent_version =
            keep(description, jfr_text(chunk, agent.plan, agent.slots, AGENT_VERSION));
}

static void describe(struct jfr_chunk *chunk, struct jfr_description *description) {
    static const char *const producers[] = {"JDK Flight Recorder", "async-profiler", "Datadog profiler"};
    description->major = chunk->header.major;
    description->minor = chunk->header.minor;
    description->start_ns = chunk->header.start_ns;
    description->duration_ns = chunk->header.duration_ns;
    description->ticks_per_second = chunk->header.ticks_per_second;
    description->finished = chunk->header.finished;
    bool is_other = chunk->metadata->producer == PRODUCER_ASYNC_PROFILER &&
                    !jfr_type_named(chunk->metadata, SLICE("profiler.Log"));
    description->producer = is_other ? "unknown writer" : producers[chunk->metadata->producer];
    for (size_t i = 0; i < chunk->metadata->type_count; i++) {
        const struct jfr_type *type = &chunk->metadata->types[i];
        const struct type_use *use = &chunk->uses[i];
        if (use->events)
            add_events(description, (struct jfr_event_count){type->name, use->events, use->event_bytes,
                                                             jfr_field_named(type, "stackTrace")});
    }
    describe_settings(chunk, description);
    describe_process(chunk, description);
    chunk->scratch.failed |= description->arena.failed;
}

bool jfr_describe(struct jfr_reader *reader, struct slice bytes, struct jfr_description *description,
                  struct error *err) {
    struct jfr_chunk chunk;
    bool ok = jfr_chunk_open(&chunk, reader, bytes, 0, err) && jfr_pools_index(&chunk, 0, err);
    if (ok) describe(&chunk, description);
    ok = ok && jfr_chunk_check(&chunk, err);
    jfr_chunk_close(&chunk);
    return ok;
}

void jfr_description_free(struct jfr_description *description) {
    arena_free(&description->arena);
    VECTOR_FREE(&description->events);
    VECTOR_FREE(&description->settings);
    *description = (struct jfr_description){0};
}

bool jfr_description_add(struct jfr_description *total, const struct jfr_description *chunk) {
    VECTOR_EACH(events, &chunk->events) add_events(total, *events);
    VECTOR_EACH(setting, &chunk->settings) add_setting(total, *setting);
    if (!total->agent_version.size) total->agent_version = keep(total, chunk->agent_version);
    if (!total->jvm_name.size) total->jvm_name = keep(total, chunk->jvm_name);
    if (!total->jvm_version.size) total->jvm_version = keep(total, chunk->jvm_version);
    if (!total->pid) total->pid = chunk->pid;
    return !total->arena.failed;
}

static int compare_counts(const void *left, const void *right) {
    const struct jfr_event_count *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : slice_compare(a->name, b->name);
}

void jfr_description_sort(struct jfr_description *description) {
    VECTOR_SORT(&description->events, compare_counts);
}
