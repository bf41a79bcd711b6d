/* The gateway with no sockets: `workers_bench WORKERS CHUNKS FILE...`. The loop thread submits gzipped chunks
 * to the jfr receiver, and the OTLP exporter's senders count its zstd export requests instead of sending
 * them. It prints the wall and CPU seconds for CHUNKS of them, and their samples, as JSON. */
#include "app/bench/replay.h"
#include "app/recordings/loader.h"
#include "base/clock.h"
#include "net/loop.h"
#include "pipeline/api/exporter.h"
#include "pipeline/api/receiver.h"
#include "pipeline/runtime/gateway.h"
#include "settings/node.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#define IN_FLIGHT 16
#define JVMS 1000
#define WARM_UP_CHUNKS 50

extern const struct component_type jfr_receiver, otlp_http_exporter;

static struct {
    VECTOR(struct replay_chunk) replays;
    struct loop *loop;
    struct component *receiver;
    size_t submitted, answered, wanted;
    uint64_t samples_in;
    _Atomic uint64_t samples_out;
} bench;

static void require(bool ok, const char *why) {
    if (ok) return;
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static bool take(void *context, const struct loaded *loaded, struct error *err) {
    (void)context;
    struct replay_chunk replay;
    require(replay_make(&replay, loaded->chunk, loaded->batch, COMPRESSION_GZIP, err), err->text);
    batch_release(loaded->batch);
    return VECTOR_PUSH(&bench.replays, replay) || error_no_memory(err);
}

static void fail_on_fault(void *context, const char *input, const struct error *err) {
    (void)context, (void)input;
    require(false, err->text);
}

static void submit(void);

static void on_response(void *context, const struct response *response) {
    (void)context;
    require(response->status == RESPONSE_OK, response->text);
    if (bench.submitted < bench.wanted) submit();
    if (++bench.answered == bench.wanted) loop_stop(bench.loop);
}

static void submit(void) {
    size_t number = bench.submitted++;
    struct replay_chunk *replay = &bench.replays.items[number % bench.replays.count];
    struct response refusal;
    struct error err;
    struct ingest_request *incoming =
        ingest_begin(bench.receiver,
                     (struct ingest_head){
                         .signal = SIGNAL_PROFILES, .sender = "bench", .size = replay->packed_middle.size},
                     &refusal);
    require(incoming, refusal.text);
    buffer_printf(&incoming->parameters, "service.name=bench&service.instance.id=%zu", number % JVMS);
    require(replay_play(replay, &(struct play){clock_epoch_ns(), random_number()}, &incoming->body, &err),
            err.text);
    bench.samples_in += replay->samples;
    ingest_submit(incoming, on_response, NULL);
}

static void run_chunks(size_t count) {
    bench.wanted += count;
    for (size_t i = 0; i < MIN(count, IN_FLIGHT); i++) submit();
    loop_run(bench.loop);
}

static void count_export(struct component *self, void *sender, const struct export_request *outgoing,
                         struct send_result *result) {
    (void)self, (void)sender, (void)result;
    bench.samples_out += outgoing->items;
}

static bool listen_nowhere(struct component *self, struct error *err) {
    (void)err;
    bench.receiver = self;
    return true;
}

static struct graph *build_graph(const char *workers) {
    static struct component_type receiver, exporter;
    static struct exporter_ops counting;
    static const struct component_type *const types[] = {&receiver, &exporter};
    receiver = jfr_receiver;
    receiver.start = listen_nowhere;
    exporter = otlp_http_exporter;
    counting = (struct exporter_ops){.encode = exporter.exporter->encode, .send = count_export};
    exporter.exporter = &counting;
    char yaml[400];
    snprintf(yaml, sizeof yaml,
             "{receivers: {jfr: {}}, exporters: {otlp_http: {endpoint: 'http://localhost', compression: zstd,"
             " sending_queue: {storage: none}}},"
             " service: {workers: %s, telemetry: {metrics: {level: none}},"
             " pipelines: {profiles: {receivers: [jfr], exporters: [otlp_http]}}}}",
             workers);
    struct document document = {0};
    document_add_text(&document, "bench", slice_of(yaml));
    struct graph *graph = graph_build(&(struct registry){types, COUNT_OF(types)}, &document);
    require(graph, document_problems(&document));
    document_free(&document);
    return graph;
}

int main(int argc, char **argv) {
    require(argc > 3, "usage: workers_bench WORKERS CHUNKS FILE...");
    mallopt(M_MMAP_THRESHOLD, 4 * MIB); /* As the gateway's main() does. */
    struct loader loader = {.jfr.kinds = JFR_DEFAULT_KINDS, .take = take, .fault = fail_on_fault};
    for (int i = 3; i < argc; i++) loader_read(&loader, argv[i]);
    loader_free(&loader);
    struct error err;
    require((bench.loop = loop_new(&err)), err.text);
    struct gateway *gateway = gateway_start(bench.loop, build_graph(argv[1]), &err);
    require(gateway, err.text);

    run_chunks(WARM_UP_CHUNKS);
    int64_t wall_ns = clock_monotonic_ns(), cpu_ns = clock_process_cpu_ns();
    run_chunks(strtoul(argv[2], NULL, 10));
    wall_ns = clock_monotonic_ns() - wall_ns;
    cpu_ns = clock_process_cpu_ns() - cpu_ns;

    gateway_shut_down(gateway);
    require(bench.samples_out == bench.samples_in, "samples were lost");
    printf("{\"seconds\":%f,\"cpu_seconds\":%f,\"samples\":%" PRIu64 "}\n", (double)wall_ns / NS_PER_S,
           (double)cpu_ns / NS_PER_S, bench.samples_in);
    return 0;
}
