/* exporters/pyroscope/push.h: a batch as requests of Pyroscope's push API.
 * An export request is a request of one series with one pprof, since the server takes or refuses each by
 * itself. Its `format` is the profile's start in Unix seconds, or 0 if that is not known. */
#pragma once

#include "base/compression.h"
#include "exporters/pyroscope/labels.h"
#include "exporters/pyroscope/moments.h"
#include "pipeline/api/exporter.h"

struct push_rules {
    struct label_rules labels;
    int64_t most_bytes, most_samples, most_frames;
    enum compression compression; /* Of the pprof. */
    bool trace_ids;
};

/* `source` is for the log. */
bool push_encode(const char *source, const struct push_rules *rules, struct moments *moments,
                 const struct message *message, struct export_requests *exports, struct error *err);

int64_t push_start_ns(const struct export_request *outgoing);
size_t push_plain_size(const struct export_request *outgoing); /* With its pprof unpacked. */
