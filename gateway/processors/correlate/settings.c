#include "processors/correlate/settings.h"

#include "base/clock.h"
#include "processors/correlate/causes/activities.h"

#define DAY_NS (86400 * NS_PER_S)

static const struct setting endpoint_rows[] = {
    {SETTING("enabled", SETTING_BOOL, struct endpoint_settings, enabled), .preset = "true",
     .help =
         "Gives samples the name of their local root span, as span.name. A profile waits for those spans."},
    {SETTING("attributes", SETTING_STRINGS, struct endpoint_settings, attributes), .preset = "[http.route]",
     .help = "Attributes of the local root span that samples get too. At most 7."},
    {SETTING("max_values", SETTING_INT, struct endpoint_settings, max_values), .preset = "200", .min = 1,
     .max = 60000,
     .help = "Distinct values of the name, and of each attribute, in one service. A further one replaces one "
             "that was unused for 10 minutes, or else becomes [other]."},
    {0},
};

static const struct setting keep_rows[] = {
    {SETTING("slower_than", SETTING_DURATION, struct keep_settings, slower_than_ns), .preset = "0s",
     .help = "Keeps the detail of requests that took at least this long. 0s selects none."},
    {SETTING("failed", SETTING_BOOL, struct keep_settings, failed), .preset = "false",
     .help = "Keeps the detail of requests in which a span has the status ERROR."},
    {0},
};

static const struct setting_group endpoint_group = {.rows = endpoint_rows,
                                                    .size = sizeof(struct endpoint_settings)};
static const struct setting_group keep_group = {.rows = keep_rows, .size = sizeof(struct keep_settings)};
static const char *const modes[] = {"full", "inferred_only", NULL};
static const char *const profile_ids[] = {"root", "innermost", NULL};

const struct setting correlate_setting_rows[] = {
    {SETTING("wait", SETTING_DURATION, struct correlate_settings, wait_ns), .preset = "20s", .min = NS_PER_MS,
     .max = DAY_NS,
     .help =
         "The longest that a span is held for the chunk that covers it, or a profile for its labels and root "
         "spans. Keep it above the agent's upload interval."},
    {SETTING("retention", SETTING_DURATION, struct correlate_settings, retention_ns), .preset = "90s",
     .min = NS_PER_MS, .max = DAY_NS,
     .help = "How long labelled samples are kept for a span that has not come. Profiles don't wait for it."},
    {SETTING("max_span_duration", SETTING_DURATION, struct correlate_settings, max_span_duration_ns),
     .preset = "15m", .min = NS_PER_MS, .max = DAY_NS,
     .help = "How long the calls of a span that is still running are kept."},
    {SETTING("match_by", SETTING_STRINGS, struct correlate_settings, match_by),
     .preset = "[service.name, service.instance.id]",
     .help = "Resource attributes in which a JVM's chunks and spans must agree. Chunks with no instance ID "
             "meet the spans of each instance that sends no chunks of its own."},
    {SETTING("mode", SETTING_ENUM, struct correlate_settings, mode), .preset = "full", .choices = modes,
     .help = "With inferred_only, the real spans are a copy, and only inferred spans go on."},
    {SETTING("profile_id", SETTING_ENUM, struct correlate_settings, profile_id), .preset = "root",
     .choices = profile_ids,
     .help = "Which spans get pyroscope.profile.id, and so which span's ID a sample carries to Pyroscope."},
    {SETTING("reparent", SETTING_BOOL, struct correlate_settings, reparent), .preset = "true",
     .help = "Moves a real child span under the inferred span of the call that made it."},
    {SETTING("min_duration", SETTING_DURATION, struct correlate_settings, min_duration_ns), .preset = "0s",
     .help = "Shorter calls give no inferred span. A call seen in only one sample never does."},
    {SETTING("include", SETTING_STRINGS, struct correlate_settings, include),
     .help =
         "Class patterns, such as com.example.*, whose methods become spans. If empty: all but the JDK and "
         "well-known frameworks."},
    {SETTING("exclude", SETTING_STRINGS, struct correlate_settings, exclude),
     .help = "Class patterns whose methods never become spans, whatever include says."},
    {SETTING("activities", SETTING_GROUP_LIST, struct correlate_settings, activities),
     .group = &activity_setting_group,
     .help = "Methods that wait, or do a library's work, beside those that profgate knows."},
    {SETTING("max_inferred_per_span", SETTING_INT, struct correlate_settings, max_inferred_per_span),
     .preset = "100", .max = 10000,
     .help = "Inferred spans beneath one real span. The longest are kept. 0 turns them off."},
    {SETTING("max_inferred_per_trace", SETTING_INT, struct correlate_settings, max_inferred_per_trace),
     .preset = "500", .min = 1, .max = 1000000, .help = "Inferred spans that one JVM adds to one trace."},
    {SETTING("time_attributes", SETTING_BOOL, struct correlate_settings, time_attributes), .preset = "true",
     .help = "Gives each sampled span its CPU time, waits, GC pause time, allocated bytes and hottest "
             "method, and each request its cause."},
    {SETTING("events", SETTING_BOOL, struct correlate_settings, events), .preset = "true",
     .help = "Adds GC pauses and long lock waits to the spans that they hit, as events."},
    {SETTING("long_lock_wait", SETTING_DURATION, struct correlate_settings, long_lock_wait_ns),
     .preset = "10ms", .help = "The shortest lock wait that becomes an event."},
    {SETTING("endpoints", SETTING_GROUP, struct correlate_settings, endpoints), .group = &endpoint_group,
     .help = "Profiles by endpoint."},
    {SETTING("keep", SETTING_GROUP, struct correlate_settings, keep), .group = &keep_group,
     .help =
         "If either is set, other requests get no inferred spans, and their samples lose their span links. "
         "Totals stay whole."},
    {0},
};

bool correlate_settings_validate(void *settings, struct arena *arena, struct error *err) {
    struct correlate_settings *own = settings;
    if (own->endpoints.attributes.count > ENDPOINT_MOST_ATTRIBUTES)
        return error_set(err, ERROR_INPUT, "endpoints: attributes names %zu keys; keep at most %d",
                         own->endpoints.attributes.count, ENDPOINT_MOST_ATTRIBUTES);
    const char **keys = ARENA_NEW(arena, const char *, own->match_by.count + 1);
    if (!keys) return error_no_memory(err);
    own->service_attributes = (struct setting_strings){.items = keys};
    for (size_t i = 0; i < own->match_by.count; i++) {
        if (strcmp(own->match_by.items[i], INSTANCE_ATTRIBUTE) == 0) {
            own->matches_instance = true;
        } else {
            keys[own->service_attributes.count++] = own->match_by.items[i];
        }
    }
    return true;
}
