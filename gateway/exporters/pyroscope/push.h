/* exporters/pyroscope/push.h: a batch as requests of Pyroscope's push API.
 * A request holds one pprof, since the server takes or refuses each by itself but gives one answer. */
#pragma once

#include "base/compression.h"
#include "exporters/pyroscope/labels.h"
#include "exporters/pyroscope/moments.h"
#include "pipeline/exporter.h"

struct push_rules {
    struct label_rules labels;
    int64_t most_bytes, most_samples, most_frames;
    enum compression compression; /* Of the pprof. */
};

/* `source` is for the log. */
bool push_encode(const char *source, const struct push_rules *rules, struct moments *moments,
                 const struct message *message, struct parcels *parcels, struct error *err);
