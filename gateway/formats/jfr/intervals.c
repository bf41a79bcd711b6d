#include "formats/jfr/intervals.h"

#include "base/text.h"

#include <stdio.h>

#define DEFAULT_CPU_NS (10 * NS_PER_MS)
#define DEFAULT_WALL_NS (50 * NS_PER_MS)
#define DEFAULT_PICKING_BYTES 524287
#define DEFAULT_JDK_PERIOD_NS (20 * NS_PER_MS)

/* One chunk's settings replace those of an earlier run, which may share the file or the JVM. */
struct settings_reading {
    struct jfr_settings *settings;
    bool saw_profiler, saw_period;
    uint32_t recorded, thresholded, throttled; /* The JDK repeats these in each chunk. */
};

static void note_period(struct settings_reading *reading, int64_t time_ns, struct slice text) {
    struct jfr_settings *settings = reading->settings;
    int64_t period_ns;
    if (!duration_parse(text, &period_ns) || period_ns <= 0) return;
    if (!reading->saw_period) settings->period_count = 0;
    reading->saw_period = true;
    size_t at = settings->period_count;
    while (at && settings->periods[at - 1].time_ns > time_ns) at--;
    if (settings->period_count == MOST_PERIOD_CHANGES) return;
    if (at && at == settings->period_count && settings->periods[at - 1].period_ns == period_ns) return;
    memmove(&settings->periods[at + 1], &settings->periods[at],
            (settings->period_count++ - at) * sizeof *settings->periods);
    /* The JDK's sampler sleeps in whole milliseconds. */
    settings->periods[at] =
        (struct period_change){time_ns, MAX(period_ns - period_ns % NS_PER_MS, NS_PER_MS)};
}

static int64_t positive_number(struct slice text) {
    int64_t number = 0;
    return text_parse_integer(text, &number) ? MAX(number, 0) : 0;
}

static void begin_profiler_run(struct settings_reading *reading) {
    struct jfr_settings *settings = reading->settings;
    reading->saw_profiler = true;
    settings->known = true;
    settings->has_wall = settings->has_alloc = settings->has_lock = settings->fires_at_ticks = false;
    settings->event[0] = '\0';
    settings->interval = settings->wall = settings->alloc = settings->lock = 0;
    settings->native_memory = settings->native_lock = 0;
}

static void note_profiler_setting(struct settings_reading *reading, struct slice name, struct slice text) {
    struct jfr_settings *settings = reading->settings;
    const struct {
        struct slice name;
        int64_t *number;
        bool *is_given;
    } numbers[] = {{SLICE("interval"), &settings->interval, NULL},
                   {SLICE("wall"), &settings->wall, &settings->has_wall},
                   {SLICE("alloc"), &settings->alloc, &settings->has_alloc},
                   {SLICE("lock"), &settings->lock, &settings->has_lock},
                   {SLICE("nativemem"), &settings->native_memory, NULL},
                   {SLICE("nativelock"), &settings->native_lock, NULL}};
    size_t row = 0;
    while (row < COUNT_OF(numbers) && !slice_equal(name, numbers[row].name)) row++;
    bool is_event = slice_is(name, "event");
    if (row == COUNT_OF(numbers) && !is_event && !slice_is(name, "engine")) return;
    if (!reading->saw_profiler) begin_profiler_run(reading);
    if (row < COUNT_OF(numbers)) {
        *numbers[row].number = positive_number(text);
        if (numbers[row].is_given) *numbers[row].is_given = true;
        return;
    }
    if (is_event) snprintf(settings->event, sizeof settings->event, "%.*s", SLICE_ARGS(text));
    settings->fires_at_ticks |= slice_is(text, "ctimer") || slice_is(text, "itimer");
}

/* If a setting changes inside the chunk, the one that leaves events out counts. */
static void note_jdk_setting(struct settings_reading *reading, enum profile_kind kind, struct slice name,
                             struct slice text) {
    bool starts_with_amount = text.size && text.data[0] >= '1' && text.data[0] <= '9';
    if (slice_is(name, "enabled") && slice_is(text, "true")) reading->recorded |= PROFILE_KIND_BIT(kind);
    if (slice_is(name, "threshold") && starts_with_amount) reading->thresholded |= PROFILE_KIND_BIT(kind);
    if (slice_is(name, "throttle") && starts_with_amount) reading->throttled |= PROFILE_KIND_BIT(kind);
}

static bool may_be_left_out(enum profile_kind kind) {
    return kind == PROFILE_LOCK || kind == PROFILE_PARK ||
           (kind >= PROFILE_EXCEPTION && kind <= PROFILE_FILE_WRITE);
}

/* async-profiler gives the property java.vm.version, such as 21.0.8+9. That of Java 8 starts with 25, but it
 * has no virtual threads, which is all that the version is asked for. */
static void read_java_version(struct jfr_chunk *chunk, struct jfr_settings *settings) {
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, SLICE("jdk.JVMInformation"))};
    if (!jfr_events_next(chunk, &events)) return;
    struct slice text = jfr_text(chunk, events.plan, events.slots, JVM_VERSION);
    settings->java_version = positive_number(slice_head(text, 2));
}

static void read_settings(struct jfr_chunk *chunk, struct settings_reading *reading) {
    struct jfr_settings *settings = reading->settings;
    bool is_jdk = chunk->metadata->producer == PRODUCER_JDK;
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, SLICE("jdk.ActiveSetting"))};
    while (jfr_events_next(chunk, &events)) {
        struct jfr_type *subject = jfr_type_by_id(chunk->metadata, events.slots[SETTING_TYPE_ID]);
        const struct jfr_plan *plan = subject ? jfr_chunk_plan(chunk, subject) : NULL;
        if (!plan) continue;
        bool makes_samples = plan->meaning != MEANS_NOTHING && plan->meaning <= MEANS_MALLOC;
        if (!makes_samples && !slice_is(subject->name, "jdk.ActiveRecording")) continue;
        bool is_execution = plan->meaning == MEANS_EXECUTION;
        int64_t *datadog_ns = slice_is(subject->name, "datadog.ExecutionSample") ? &settings->datadog_cpu_ns
                              : slice_is(subject->name, "datadog.MethodSample")  ? &settings->datadog_wall_ns
                                                                                 : NULL;
        struct slice name = jfr_text(chunk, events.plan, events.slots, SETTING_NAME);
        struct slice text = jfr_text(chunk, events.plan, events.slots, SETTING_VALUE);
        if (datadog_ns) {
            if (slice_is(name, "interval")) *datadog_ns = positive_number(text);
        } else if (is_execution && slice_is(name, "period")) {
            note_period(reading, jfr_event_time_ns(chunk, events.plan, events.slots), text);
        } else if (is_jdk && may_be_left_out(plan->kind)) {
            note_jdk_setting(reading, plan->kind, name, text);
        } else if (!slice_starts_with(subject->name, SLICE("datadog."))) {
            note_profiler_setting(reading, name, text);
        }
    }
    if (!reading->saw_period && settings->period_count > 1) {
        settings->periods[0] = settings->periods[settings->period_count - 1];
        settings->period_count = 1;
    }
}

static bool counts_time(const char *event) {
    static const char *const timers[] = {"",          "cpu",        "wall",  "itimer", "ctimer",
                                         "cpu-clock", "task-clock", "alloc", "lock",   "nativemem"};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        if (strcmp(event, timers[i]) == 0) return true;
    return false;
}

/* What async-profiler takes for a counter when it is given no interval. */
static int64_t default_counter_interval(const char *event) {
    static const struct {
        const char *event;
        int64_t interval;
    } defaults[] = {{"context-switches", 2},
                    {"cycles", 1000000},
                    {"instructions", 1000000},
                    {"cache-references", 1000000},
                    {"cache-misses", 1000},
                    {"branches", 1000000},
                    {"branch-instructions", 1000000},
                    {"branch-misses", 1000},
                    {"bus-cycles", 1000000},
                    {"ref-cycles", 1000000},
                    {"L1-dcache-load-misses", 1000000},
                    {"LLC-load-misses", 1000},
                    {"dTLB-load-misses", 1000}};
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (strcmp(event, defaults[i].event) == 0) return defaults[i].interval;
    bool is_raw = event[0] == 'r' && event[1] && !event[1 + strspn(event + 1, "0123456789abcdefABCDEF")];
    bool is_unit_event = strchr(event, '/') && !strchr(event, ':');
    return is_raw || is_unit_event ? 1000 : 1;
}

static struct intervals profiler_intervals(const struct jfr_settings *settings) {
    int64_t wall_ns = settings->has_wall ? settings->wall : settings->interval;
    struct intervals intervals = {.guessed = !settings->known,
                                  .all_wall = strcmp(settings->event, "wall") == 0,
                                  .state_decides = settings->has_wall,
                                  .counter = counts_time(settings->event) ? NULL : settings->event,
                                  .cpu = settings->interval,
                                  .wall_ns = wall_ns ? wall_ns : DEFAULT_WALL_NS,
                                  .fires_at_ticks = settings->fires_at_ticks,
                                  .records_locks = settings->has_lock,
                                  .alloc_bytes = settings->alloc,
                                  .lock_ns = settings->lock,
                                  .native_bytes = settings->native_memory,
                                  .native_lock_ns = settings->native_lock,
                                  .java_version = settings->java_version};
    if (settings->has_alloc)
        intervals.picking_bytes = settings->alloc ? settings->alloc : DEFAULT_PICKING_BYTES;
    if (!intervals.cpu)
        intervals.cpu = intervals.counter ? default_counter_interval(settings->event) : DEFAULT_CPU_NS;
    return intervals;
}

struct intervals jfr_read_intervals(struct jfr_chunk *chunk, struct jfr_settings *settings) {
    struct settings_reading reading = {.settings = settings};
    read_settings(chunk, &reading);
    if (chunk->metadata->producer == PRODUCER_ASYNC_PROFILER) read_java_version(chunk, settings);
    if (chunk->metadata->producer == PRODUCER_DATADOG)
        return (struct intervals){.guessed = !settings->datadog_cpu_ns && !settings->datadog_wall_ns,
                                  .cpu = settings->datadog_cpu_ns ? settings->datadog_cpu_ns : DEFAULT_CPU_NS,
                                  .wall_ns = settings->datadog_wall_ns ? settings->datadog_wall_ns
                                                                       : DEFAULT_WALL_NS};
    /* Other writers copy the JDK's types or async-profiler's, and either one's settings. */
    bool is_jdk = chunk->metadata->producer == PRODUCER_JDK;
    if (!is_jdk && (settings->known || !settings->period_count)) return profiler_intervals(settings);
    return (struct intervals){.guessed = !settings->period_count,
                              .cpu = settings->period_count ? settings->periods[0].period_ns
                                                            : DEFAULT_JDK_PERIOD_NS,
                              .wall_ns = DEFAULT_WALL_NS,
                              .periods = settings->periods,
                              .period_count = settings->period_count,
                              .recorded = reading.recorded,
                              .thresholded = reading.thresholded,
                              .throttled = reading.throttled};
}

struct stated_sampling jfr_read_stated_sampling(struct jfr_chunk *chunk) {
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, SLICE("profgate.Sampling"))};
    if (!jfr_events_next(chunk, &events)) return (struct stated_sampling){0};
    const struct jfr_plan *plan = events.plan;
    return (struct stated_sampling){
        .is_present = true,
        .cpu_weight_ns = jfr_number(chunk, plan, events.slots, SAMPLING_CPU_WEIGHT),
        .unsampled_cpu_ns = jfr_number(chunk, plan, events.slots, SAMPLING_UNSAMPLED_CPU),
        .lock_interval_ns = jfr_number(chunk, plan, events.slots, SAMPLING_LOCK_INTERVAL),
        .collected_until_ns = jfr_number(chunk, plan, events.slots, SAMPLING_COLLECTED_UNTIL),
        .java_version = jfr_number(chunk, plan, events.slots, SAMPLING_JAVA_VERSION),
        .carrier_threads = jfr_number(chunk, plan, events.slots, SAMPLING_CARRIER_THREADS),
        .allocation_permille = jfr_number(chunk, plan, events.slots, SAMPLING_ALLOCATION_PERMILLE)};
}
