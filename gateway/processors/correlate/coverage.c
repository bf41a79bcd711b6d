#include "processors/correlate/coverage.h"

struct coverage coverage_of(const struct turn *turn) {
    struct coverage coverage = {.farthest_ns = INT64_MIN, .horizon_ns = INT64_MAX};
    VECTOR_EACH(stream, &turn->jvm->streams.list) {
        if (!stream->range_count) continue;
        int64_t reach_ns = stream->ranges[stream->range_count - 1].end_ns + stream->offset_ns;
        coverage.farthest_ns = MAX(coverage.farthest_ns, reach_ns);
        if (turn->now_ns - stream->heard_ns < turn->settings->wait_ns)
            coverage.horizon_ns = MIN(coverage.horizon_ns, reach_ns);
    }
    /* Offline, the next file may be another JVM's recording of the same time. */
    coverage.horizon_ns =
        turn->correlator->is_offline ? INT64_MIN : MIN(coverage.horizon_ns, coverage.farthest_ns);
    return coverage;
}

bool coverage_includes(const struct coverage *coverage, const struct jvm *jvm, const struct stream *stream,
                       struct time_range span) {
    if (stream) return stream_covers(stream, span);
    if (span.end_ns > coverage->horizon_ns) return false;
    VECTOR_EACH(any, &jvm->streams.list)
        if (stream_covers(any, span)) return true;
    return false;
}
