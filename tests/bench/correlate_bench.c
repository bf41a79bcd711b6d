/* Spans a CPU second through correlate, from OTLP bytes to OTLP bytes, and what a held span costs in memory.
 * Every span is labelled and sampled, is held for one second of the processor's clock, and is then matched.
 * Chunks enter decoded: transcode_bench measures that part. */
#include "correlate/stage.h"

#include "formats/otlp/traces.h"
#include "model/merge.h"

#include <malloc.h>
#include <stdio.h>

#define SECONDS 3
#define SPANS_A_REQUEST 512
#define TICKS_A_SECOND 20
#define TARGET_SPANS_A_SECOND 200000
#define TARGET_MEMORY_RATIO 1.5

struct load {
    size_t jvms;
    uint32_t threads;
    size_t padding;
    bool infers; /* Else one method sleeps through each request, which gains one wait span. */
};

struct bench {
    struct load load;
    struct stage stage;
    VECTOR(struct buffer) requests; /* One JVM's spans of the current second, with no resource. */
    struct buffer encoded;
    uint64_t spans_in, encoded_bytes;
    int64_t cpu_ns;
    double memory_ratio;
};

/* Each thread serves 14 requests a second, of 70 ms: two calls, the second of which makes a query. */
static void write_second(struct bench *bench, int64_t second) {
    struct scene *scene = &bench->stage.scene;
    size_t padding = bench->load.padding;
    scene_free(scene);
    scene->first_id = (uint64_t)second << 32;
    for (int64_t at = second * 1000; at + 70 <= second * 1000 + 1000; at += 70) {
        for (uint32_t thread = 1; thread <= bench->load.threads; thread++) {
            uint64_t root = SPAN(scene, "GET /cart", .start = at, .end = at + 69, .thread = thread,
                                 .route = "/cart", .kind = SPAN_KIND_SERVER, .padding = padding);
            SPAN(scene, "SELECT cart", root, at + 40, at + 60, .thread = thread, .kind = SPAN_KIND_CLIENT,
                 .padding = padding);
            if (!bench->load.infers) {
                scene_run(scene, thread, at, at + 70, "org.eclipse.jetty.Server.handle Shop.handle sleep");
                continue;
            }
            scene_run(scene, thread, at, at + 30,
                      "org.eclipse.jetty.Server.handle Shop.handle Shop.price:5 Tax.add");
            scene_run(scene, thread, at + 30, at + 70,
                      "org.eclipse.jetty.Server.handle Shop.handle Shop.load:9 org.h2.Driver.run sleep");
        }
    }
}

static void encode_requests(struct bench *bench) {
    const struct scene *scene = &bench->stage.scene;
    struct error err;
    VECTOR_EACH(request, &bench->requests) buffer_free(request);
    bench->requests.count = bench->encoded_bytes = 0;
    for (size_t first = 0; first < scene->spans.count; first += SPANS_A_REQUEST) {
        struct span_list *list = span_list_new();
        struct buffer request = {0};
        for (size_t i = first; i < MIN(first + SPANS_A_REQUEST, scene->spans.count); i++)
            scene_encode_span(scene, scene->first_id + i + 1, list);
        assert_ok(otlp_traces_write(NULL, list, SPAN_RANGE_ALL, &request, &err), &err);
        assert_true(VECTOR_PUSH(&bench->requests, request));
        bench->encoded_bytes += request.size * bench->load.jvms;
        span_list_release(list);
    }
}

static void encode_output(struct bench *bench, struct processor_output *output) {
    struct error err;
    VECTOR_EACH(message, &output->messages) {
        bench->encoded.size = 0;
        if (message->payload == PAYLOAD_SPANS)
            assert_ok(
                otlp_traces_write(message->resource, message->spans, SPAN_RANGE_ALL, &bench->encoded, &err),
                &err);
    }
    processor_output_free(output);
}

static struct message envelope_of(struct bench *bench, size_t jvm) {
    char instance[32];
    snprintf(instance, sizeof instance, "jvm-%zu", jvm);
    bench->stage.instance = instance;
    struct message message = stage_envelope(&bench->stage);
    bench->stage.instance = NULL;
    return message;
}

static void consume(struct bench *bench, struct message message) {
    struct processor_output output = {0};
    struct error err;
    assert_ok(correlate_processor.processor->consume(bench->stage.shard, &message, bench->stage.now_ns,
                                                     &output, &err),
              &err);
    encode_output(bench, &output);
}

static void send_spans(struct bench *bench, size_t jvm) {
    VECTOR_EACH(request, &bench->requests) {
        struct otlp_traces traces = {0};
        struct error err;
        assert_ok(otlp_traces_read(buffer_slice(request), &traces, &err), &err);
        struct message message = envelope_of(bench, jvm);
        message.payload = PAYLOAD_SPANS;
        message.spans = span_list_retain(traces.parts.items[0].spans);
        bench->spans_in += message.spans->spans.count;
        otlp_traces_free(&traces);
        consume(bench, message);
    }
}

static size_t heap_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void play_second(struct bench *bench, int64_t second) {
    write_second(bench, second);
    encode_requests(bench);
    struct batch *chunk = scene_chunk(&bench->stage.scene, second * 1000, second * 1000 + 1000);

    size_t heap = heap_in_use();
    int64_t start_ns = clock_process_cpu_ns();
    for (size_t jvm = 0; jvm < bench->load.jvms; jvm++) send_spans(bench, jvm);
    for (int tick = 0; tick < TICKS_A_SECOND; tick++) stage_wait(&bench->stage, 1000 / TICKS_A_SECOND);
    bench->cpu_ns += clock_process_cpu_ns() - start_ns;
    assert_int_equal(stage_holdings(&bench->stage).items[ITEM_SPANS],
                     bench->load.jvms * bench->stage.scene.spans.count);
    bench->memory_ratio =
        MAX(bench->memory_ratio, ((double)heap_in_use() - (double)heap) / (double)bench->encoded_bytes);

    for (size_t jvm = 0; jvm < bench->load.jvms; jvm++) {
        struct message message = envelope_of(bench, jvm);
        message.payload = PAYLOAD_PROFILES;
        message.batch = batch_copy(chunk);
        start_ns = clock_process_cpu_ns();
        consume(bench, message);
        bench->cpu_ns += clock_process_cpu_ns() - start_ns;
    }
    batch_release(chunk);
}

static bool measure(struct load load) {
    struct bench bench = {.load = load};
    stage_restart(&bench.stage, "");
    for (int64_t second = 0; second < SECONDS; second++) play_second(&bench, second);
    /* Each request has two spans. It gets two inferred calls and one move, or else one wait. */
    assert_int_equal(stage_counter(&bench.stage, COUNTER_INFERRED_SPANS),
                     bench.spans_in / (load.infers ? 1 : 2));
    assert_int_equal(stage_counter(&bench.stage, COUNTER_CHILDREN_MOVED),
                     load.infers ? bench.spans_in / 2 : 0);
    assert_int_equal(stage_outcomes(&bench.stage, OUTCOME_INFERRED) +
                         stage_outcomes(&bench.stage, OUTCOME_NOTHING_TO_ADD),
                     bench.spans_in);

    double rate = (double)bench.spans_in * 1e9 / (double)bench.cpu_ns;
    uint64_t held = bench.spans_in / SECONDS;
    bool holds = rate >= TARGET_SPANS_A_SECOND && bench.memory_ratio <= TARGET_MEMORY_RATIO;
    printf("%6zu %12lu %11lu %19.0f %17.2f %16.1f  %s\n", load.jvms, held, bench.encoded_bytes / held, rate,
           bench.memory_ratio, load.infers ? 1 : 0.5, holds ? "ok" : "SHORT");
    correlate_processor.processor->shard_free(bench.stage.shard);
    component_close(bench.stage.component);
    span_list_release(bench.stage.spans);
    scene_free(&bench.stage.scene);
    VECTOR_EACH(request, &bench.requests) buffer_free(request);
    VECTOR_FREE(&bench.requests);
    buffer_free(&bench.encoded);
    return holds;
}

int main(void) {
    static const struct load loads[] = {{100, 72, 300, false},
                                        {100, 72, 0, true},
                                        {100, 72, 300, true},
                                        {1000, 8, 300, true},
                                        {1, 7200, 300, true}};
    bool holds = true;
    /* As the gateway sets them. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    printf("  JVMs   spans held  bytes each  spans a CPU second  memory / encoded  inferred a span\n");
    for (size_t i = 0; i < COUNT_OF(loads); i++) holds &= measure(loads[i]);
    printf("Targets: at least %d spans a CPU second; at most %.1f times the encoded size.\n",
           TARGET_SPANS_A_SECOND, TARGET_MEMORY_RATIO);
    return holds ? 0 : 1;
}
