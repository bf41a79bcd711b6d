#include "processors/correlate/coverage.h"

struct coverage coverage_of(const struct jvm_context *context) {
    struct coverage coverage = {.farthest_ns = INT64_MIN, .horizon_ns = INT64_MAX};
    VECTOR_EACH(recording, &context->jvm->recordings.list) {
        if (!recording->range_count) continue;
        int64_t reach_ns = recording->ranges[recording->range_count - 1].end_ns + recording->offset_ns;
        coverage.farthest_ns = MAX(coverage.farthest_ns, reach_ns);
        if (context->now_ns - recording->heard_ns < context->settings->wait_ns)
            coverage.horizon_ns = MIN(coverage.horizon_ns, reach_ns);
    }
    /* Offline, the next file may be another JVM's recording of the same time. */
    bool expects_more_jvms = context->correlator->is_offline ||
                             (jvm_is_anonymous(context->jvm) && context->now_ns < context->jvm->all_heard_ns);
    coverage.horizon_ns = expects_more_jvms ? INT64_MIN : MIN(coverage.horizon_ns, coverage.farthest_ns);
    return coverage;
}

bool coverage_includes(const struct coverage *coverage, const struct jvm_state *jvm,
                       const struct recording *recording, struct time_window span) {
    if (recording) return recording_covers(recording, span);
    if (span.end_ns > coverage->horizon_ns) return false;
    VECTOR_EACH(any, &jvm->recordings.list)
        if (recording_covers(any, span)) return true;
    return false;
}
