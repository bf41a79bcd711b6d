/* receivers/pyroscope/pyroscope.h: what the routes of the pyroscope receiver share. */
#pragma once

#include "formats/pprof/pprof_read.h"
#include "receivers/ingress.h"
#include "receivers/recording.h"

struct pyroscope_receiver_settings {
    struct ingress_settings ingress;
    struct recording_settings recording;
};

/* In upload->format. The last goes with OTLP_FORMAT_JSON. */
enum { PYROSCOPE_INGEST = 1, PYROSCOPE_PUSH = 2, PYROSCOPE_PUSH_JSON = 3, PYROSCOPE_OTLP = 4 };

/* One upload, on a worker. */
struct pyroscope_request {
    const struct pyroscope_receiver_settings *settings;
    const struct ingest_request *incoming;
    struct parse_context *parsing;
    size_t room; /* What is left of max_inflated_size. */
};

/* The labels of a series, on their way to a resource. A zeroed one is ready. */
struct pyroscope_series {
    struct resource *resource;
    struct slice family; /* __name__. Borrowed from the label. */
};

bool series_add_label(struct pyroscope_series *series, struct slice name, struct slice value,
                      struct error *err);
/* Marks all the attributes as the sender's own labels. series_finish() does it too. */
bool series_list_labels(struct resource *resource, struct error *err);
bool series_finish(struct pyroscope_series *series, const struct pyroscope_request *received,
                   struct error *err);
void series_free(struct pyroscope_series *series);

/* Both after series_finish(). The first takes the batch. */
bool series_emit(const struct pyroscope_series *series, struct pyroscope_request *received,
                 struct batch *batch, struct error *err);
bool series_emit_pprof(const struct pyroscope_series *series, struct pyroscope_request *received,
                       struct slice packed, const struct pprof_read_options *options, struct error *err);

/* Unpacks a part of the request, and reserves the memory for reading it. */
bool pyroscope_unpack_pprof(struct pyroscope_request *received, struct slice packed, struct slice *plain,
                            struct error *err);

int ingest_prepare(const struct request *request, struct ingest_request *incoming, struct error *err);
bool ingest_parse(struct pyroscope_request *received, struct slice body, const struct error *damage,
                  struct error *err);

bool push_parse(struct pyroscope_request *received, struct slice request, struct error *err);
bool push_parse_json(struct pyroscope_request *received, struct slice json, struct error *err);
