#include "answers/explain/span_causes.h"

#include "base/clock.h"
#include "formats/otlp/span.h"

#include <math.h>

#define MOST_WEIGHED_METHODS 32

static double nanoseconds_of(struct value milliseconds, int64_t most_ns) {
    double ms = milliseconds.kind == VALUE_DOUBLE ? milliseconds.real : 0;
    if (milliseconds.kind == VALUE_INT) ms = (double)milliseconds.integer;
    return ms > 0 ? fmin(ms * NS_PER_MS, (double)most_ns) : 0;
}

static void read_text(struct span_causes *causes, struct slice key, struct slice text) {
    if (slice_is(key, ATTRIBUTE_CAUSE)) causes->is_known = cause_named(text, &causes->cause);
    if (slice_is(key, ATTRIBUTE_CAUSE_METHOD)) causes->method = text;
    if (slice_is(key, ATTRIBUTE_CAUSE_SUMMARY)) causes->summary = text;
    if (slice_is(key, ATTRIBUTE_CRITICAL_PATH)) causes->path = text;
    if (slice_is(key, ATTRIBUTE_BY_METHOD)) causes->by_method = text;
    if (slice_is(key, ATTRIBUTE_BY_TRACE_ID)) causes->by_trace = text;
    if (slice_is(key, ATTRIBUTE_PINNED_METHOD)) causes->pinned_method = text;
}

static void read_time(struct span_causes *causes, struct slice key, double ns) {
    if (slice_is(key, ATTRIBUTE_THROTTLED_MS)) causes->throttled_ns = ns;
    if (slice_is(key, ATTRIBUTE_PINNED_MS)) causes->pinned_ns = ns;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (slice_is(key, cause_time_attribute(cause))) causes->ns[cause] = ns;
}

struct span_causes span_causes_read(struct slice span, int64_t duration_ns) {
    struct span_causes causes = {0};
    struct cursor in = cursor_over(span);
    struct slice key;
    for (struct value value; otlp_next_attribute(&in, OTLP_SPAN_ATTRIBUTES, &key, &value);) {
        if (!slice_starts_with(key, SLICE("profgate."))) continue;
        if (value.kind == VALUE_STRING)
            read_text(&causes, key, value.text);
        else
            read_time(&causes, key, nanoseconds_of(value, duration_ns));
    }
    if (!causes.is_known) causes.ns[CAUSE_UNKNOWN] = (double)duration_ns;
    return causes;
}

struct slice span_causes_method(const struct span_causes *causes, enum cause cause) {
    if (cause == causes->cause && causes->method.size) return causes->method;
    struct path_step sums[MOST_WEIGHED_METHODS], step;
    size_t count = 0, longest = 0;
    for (struct slice rest = causes->path; rest.size && path_step_next(&rest, &step);) {
        if (step.cause != cause || !step.method.size) continue;
        size_t at = 0;
        while (at < count && !slice_equal(sums[at].method, step.method)) at++;
        if (at == MOST_WEIGHED_METHODS) continue;
        if (at == count) sums[count++] = (struct path_step){.method = step.method};
        sums[at].length_ns = clamped_add(sums[at].length_ns, step.length_ns);
        if (sums[at].length_ns > sums[longest].length_ns) longest = at;
    }
    return count ? sums[longest].method : SLICE("");
}
