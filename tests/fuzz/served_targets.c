/* The parsers that only a running gateway reaches: HTTP, queries, and Pyroscope's push API. */
#include "served.h"
#include "targets.h"

#include "base/base64.h"
#include "base/wire.h"
#include "sketch.h"

static struct buffer copy_of(struct slice bytes) {
    struct buffer copy = {0};
    buffer_append(&copy, bytes);
    return copy;
}

static uint64_t run_connection(struct slice input) {
    served_start(NULL);
    served_exchange(input, true);
    return 1;
}

static struct buffer push_request(void) {
    struct buffer out = {0}, pprof = example_pprof();
    size_t series = wire_begin(&out, 1);
    wire_write_bytes(&out, 1, SLICE("\x0a\x08__name__\x12\x0bprocess_cpu"));
    wire_write_bytes(&out, 1, SLICE("\x0a\x0cservice_name\x12\x04shop"));
    size_t sample = wire_begin(&out, 2);
    wire_write_bytes(&out, 1, buffer_slice(&pprof));
    wire_end(&out, sample);
    wire_end(&out, series);
    buffer_free(&pprof);
    return out;
}

static struct buffer push_json(void) {
    struct buffer out = sketch_json(
                      "{'series':[{'labels':[{'name':'__name__','value':'wall'}],'samples':[{'rawProfile':'"),
                  pprof = example_pprof();
    base64_append(&out, buffer_slice(&pprof), true);
    buffer_text(&out, "\"}]}]}");
    buffer_free(&pprof);
    return out;
}

static struct buffer form_around(struct buffer pprof) {
    struct buffer out = copy_of(SLICE("--x\r\nContent-Disposition: form-data; name=\"profile\"\r\n\r\n"));
    buffer_append(&out, buffer_slice(&pprof));
    buffer_text(&out, "\r\n--x--\r\n");
    buffer_free(&pprof);
    return out;
}

#define PUSH_PATH "/push.v1.PusherService/Push"

/* The allocation test sends these too, so each ends its connection. */
static void seed_connection(struct seeds *seeds) {
    seeds_take(seeds, http_post("/v1/traces", "application/x-protobuf", example_traces()));
    seeds_take(seeds,
               grpc_post("/opentelemetry.proto.collector.trace.v1.TraceService/Export", example_traces()));
    seeds_take(seeds, http_post("/v1/jfr?service.name=a%20b&service.instance.id=1",
                                "application/octet-stream", example_chunk("ap45-unicode")));
    seeds_take(seeds, http_post("/v1development/profiles", "application/x-protobuf", example_profiles()));
    seeds_take(seeds, http_post(PUSH_PATH, "application/proto", push_request()));
    seeds_take(seeds, http_post("/ingest?name=shop%7Ba=b%7D&format=pprof", "multipart/form-data; boundary=x",
                                form_around(example_pprof())));
    seeds_take(seeds,
               http_post("/ingest?name=shop.cpu&from=1700000000", "text/plain", copy_of(SLICE("a;b 1\n"))));
    seeds_add_text(seeds, "POST /v1/logs HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Type: "
                          "application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
                          "11\r\n{\"resourceLogs\":[\r\n4\r\n{}]}\r\n0\r\n\r\n");
}

static uint64_t run_push(struct slice input) {
    struct buffer request =
        http_post(PUSH_PATH, slice_starts_with(input, SLICE("{")) ? "application/json" : "application/proto",
                  copy_of(input));
    served_start(NULL);
    bool ok = slice_starts_with(served_exchange(buffer_slice(&request), false), SLICE("HTTP/1.1 200"));
    buffer_free(&request);
    return ok;
}

static void seed_push(struct seeds *seeds) {
    seeds_take(seeds, push_request());
    seeds_take(seeds, push_json());
}

const struct target served_targets[] = {
    {"connection", run_connection, seed_connection, true},
    {"pyroscope_push", run_push, seed_push, true},
    {0},
};
