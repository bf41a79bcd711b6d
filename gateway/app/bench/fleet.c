#include "app/bench/fleet.h"

#include "app/bench/traces.h"
#include "base/text.h"
#include "formats/otlp/response.h"
#include "net/grpc.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

/* An OpenTelemetry SDK sends up to 512 spans at once, and at least every 5 s: twice for each chunk. */
#define SPANS_A_REQUEST 512
#define LEAST_SPAN_REQUESTS 2

struct fleet {
    struct fleet_plan *plan;
    const struct bench_options *options;
    struct bench_outcome *outcome;
    struct loop *loop;
    struct trace_shapes shapes;
    uint64_t run_id;
    int64_t started_ns, end_ns, epoch_offset_ns;
    int64_t active; /* JVMs that have more to send. */
    struct buffer plain, body;
    bool broken;
    struct error why_broken;
};

/* It sends one request at a time: the spans of a chunk's time in parts, then the chunk. */
struct simulated_jvm {
    struct fleet *fleet;
    struct resource *resource;
    struct bench_client chunk_client, span_client;
    struct timer *timer; /* It times the next request, or the reply. */
    size_t replay;
    int64_t chunks_sent, played_until_ns;
    struct trace_plan traces;
    size_t part, items;
    int64_t chunk_due_ns, due_ns, replied_ns, waiting_since_ns;
};

static bool sends_spans(const struct simulated_jvm *jvm) {
    return jvm->part < jvm->traces.parts;
}

static struct bench_client *client_of(struct simulated_jvm *jvm) {
    return sends_spans(jvm) ? &jvm->span_client : &jvm->chunk_client;
}

static struct request_tally *tally_of(const struct simulated_jvm *jvm) {
    return sends_spans(jvm) ? &jvm->fleet->outcome->spans : &jvm->fleet->outcome->chunks;
}

/* How long before its chunk a part of the spans is sent. */
static int64_t lead_ns(const struct simulated_jvm *jvm) {
    if (!sends_spans(jvm)) return 0;
    int64_t parts = (int64_t)jvm->traces.parts;
    return share_of(jvm->fleet->options->interval_ns, parts - 1 - (int64_t)jvm->part, parts);
}

static void choose_replay(struct simulated_jvm *jvm, size_t number) {
    const struct fleet *fleet = jvm->fleet;
    jvm->replay = number % fleet->plan->replays.count;
    const struct replay_chunk *replay = &fleet->plan->replays.items[jvm->replay];
    size_t total =
        fleet->options->spans_endpoint ? MAX(replay->spans.count, (size_t)fleet->options->spans) : 0;
    size_t parts = MAX((total + SPANS_A_REQUEST - 1) / SPANS_A_REQUEST, MIN(total, LEAST_SPAN_REQUESTS));
    jvm->traces = (struct trace_plan){.replay = replay, .total = total, .parts = parts};
    jvm->part = 0;
}

/* A chunk ends when it is due. To be matched with spans, it must not overlap the one before either. */
static void date_play(struct simulated_jvm *jvm) {
    int64_t duration_ns = jvm->traces.replay->duration_ns;
    int64_t start_ns =
        MAX(jvm->chunk_due_ns + jvm->fleet->epoch_offset_ns - duration_ns, jvm->played_until_ns);
    jvm->played_until_ns =
        clamped_add(start_ns, jvm->fleet->options->spans_endpoint ? MAX(duration_ns, 1) : 1);
    jvm->traces.play = (struct play){start_ns, random_number()};
}

static void schedule(struct simulated_jvm *jvm) {
    struct fleet *fleet = jvm->fleet;
    int64_t now_ns = clock_monotonic_ns();
    bool has_sent_all = fleet->options->chunks && jvm->chunks_sent == fleet->options->chunks;
    /* Spans that have left are owed their chunk. */
    if (!jvm->part && (has_sent_all || MAX(jvm->chunk_due_ns, now_ns) >= fleet->end_ns)) {
        timer_cancel(jvm->timer);
        if (!--fleet->active) loop_stop(fleet->loop);
        return;
    }
    if (!jvm->part) date_play(jvm);
    jvm->due_ns = fleet->options->interval_ns ? jvm->chunk_due_ns - lead_ns(jvm) : now_ns;
    timer_once(jvm->timer, jvm->due_ns - now_ns);
}

/* What an OTLP reply says in words. A success says nothing. */
static struct slice span_reply_text(int status, struct slice body) {
    int64_t rejected = 0;
    struct slice message = {0};
    struct grpc_status refusal = {0};
    if (status / 100 != 2) return status && grpc_status_read(body, &refusal) ? refusal.message : body;
    otlp_response_read(body, &rejected, &message);
    return rejected > 0 && !message.size ? SLICE("some spans were rejected") : message;
}

static void on_reply(void *context, int status, struct slice text) {
    struct simulated_jvm *jvm = context;
    int64_t interval_ns = jvm->fleet->options->interval_ns;
    jvm->replied_ns = clock_monotonic_ns();
    tally_add(tally_of(jvm), status, sends_spans(jvm) ? span_reply_text(status, text) : text, jvm->items,
              jvm->replied_ns - jvm->waiting_since_ns);
    if (sends_spans(jvm)) {
        jvm->part = status || jvm->replied_ns < jvm->fleet->end_ns ? jvm->part + 1 : jvm->traces.parts;
    } else {
        jvm->chunks_sent++;
        jvm->chunk_due_ns = interval_ns ? jvm->chunk_due_ns + interval_ns : jvm->replied_ns;
        choose_replay(jvm, jvm->replay + 1);
    }
    schedule(jvm);
}

static bool write_body(struct simulated_jvm *jvm, struct error *err) {
    struct fleet *fleet = jvm->fleet;
    fleet->plain.size = fleet->body.size = 0;
    if (!sends_spans(jvm)) {
        jvm->items = jvm->traces.replay->samples;
        return replay_play(&fleet->plan->replays.items[jvm->replay], &jvm->traces.play, &fleet->body, err);
    }
    jvm->items = traces_write(&fleet->shapes, &jvm->traces, jvm->part, jvm->resource, &fleet->plain);
    if (fleet->plain.failed) return error_no_memory(err);
    return compression_pack(fleet->options->compression, buffer_slice(&fleet->plain), &fleet->body, err);
}

static void write_head(struct simulated_jvm *jvm, struct buffer *out) {
    const struct bench_options *options = jvm->fleet->options;
    const struct url *url = &client_of(jvm)->destination->url;
    buffer_printf(out, "POST %.*s%.*s", SLICE_ARGS(url->path), SLICE_ARGS(url->query));
    for (size_t i = 0; !sends_spans(jvm) && i < jvm->resource->attributes.count; i++) {
        const struct resource_attribute *attribute = &jvm->resource->attributes.items[i];
        buffer_printf(out, "%c%.*s=", i || url->query.size ? '&' : '?', SLICE_ARGS(attribute->key));
        percent_encode(out, attribute->value.text);
    }
    buffer_printf(out, " HTTP/1.1\r\ncontent-type: application/%s\r\ncontent-length: %zu\r\n",
                  sends_spans(jvm) ? "x-protobuf" : "octet-stream", jvm->fleet->body.size);
    if (!header_list_get(&options->headers, "host")) buffer_printf(out, "host: %s\r\n", url->authority);
    if (options->compression != COMPRESSION_NONE)
        buffer_printf(out, "content-encoding: %s\r\n", compression_name(options->compression));
    VECTOR_EACH(header, &options->headers.lines)
        buffer_printf(out, "%s: %s\r\n", header->name, header->value);
    buffer_text(out, "\r\n");
}

static void send_request(struct simulated_jvm *jvm) {
    struct fleet *fleet = jvm->fleet;
    struct buffer request = {0};
    bool ok = write_body(jvm, &fleet->why_broken);
    write_head(jvm, &request);
    buffer_append(&request, buffer_slice(&fleet->body));
    if (ok && request.failed) ok = error_no_memory(&fleet->why_broken);
    if (!ok) {
        fleet->broken = true;
        buffer_free(&request);
        return loop_stop(fleet->loop);
    }
    int64_t now_ns = clock_monotonic_ns();
    fleet->outcome->most_late_ns = MAX(fleet->outcome->most_late_ns, now_ns - jvm->due_ns);
    /* The time that a slow reply kept this request back counts too, or overload would hide itself. */
    jvm->waiting_since_ns = now_ns - MAX(jvm->replied_ns - jvm->due_ns, 0);
    tally_of(jvm)->requests++;
    tally_of(jvm)->bytes += fleet->body.size;
    timer_once(jvm->timer, fleet->options->timeout_ns);
    bench_client_send(client_of(jvm), &request);
}

static void on_timer(void *context) {
    struct simulated_jvm *jvm = context;
    if (client_of(jvm)->busy)
        bench_client_give_up(client_of(jvm), "no reply came within --timeout");
    else
        send_request(jvm);
}

static bool set_numbered(struct resource *resource, const char *key, const char *stem, int64_t number) {
    struct buffer text = {0};
    buffer_printf(&text, "%s-%" PRId64, stem, number);
    bool ok = !text.failed && resource_set(resource, slice_of(key), value_string(buffer_slice(&text)));
    buffer_free(&text);
    return ok;
}

static bool prepare_jvm(struct fleet *fleet, struct simulated_jvm *jvm, int64_t number) {
    const struct bench_options *options = fleet->options;
    struct bench_client client = {
        .loop = fleet->loop, .number = (uint32_t)number, .done = on_reply, .context = jvm};
    *jvm = (struct simulated_jvm){.fleet = fleet,
                                  .resource = resource_new(),
                                  .chunk_client = client,
                                  .span_client = client,
                                  .timer = timer_new(fleet->loop, on_timer, jvm)};
    jvm->chunk_client.destination = &fleet->plan->chunks_to;
    jvm->span_client.destination = &fleet->plan->spans_to;
    choose_replay(jvm, fleet->plan->firsts.items[(size_t)number % fleet->plan->firsts.count]);
    char run[24];
    snprintf(run, sizeof run, "%016" PRIx64, fleet->run_id);
    return jvm->resource && jvm->timer &&
           set_numbered(jvm->resource, "service.name", options->service, number % options->services) &&
           set_numbered(jvm->resource, "service.instance.id", run, number) &&
           set_numbered(jvm->resource, "host.name", "bench-host", number) &&
           resource_set(jvm->resource, SLICE("telemetry.sdk.language"), value_string(SLICE("java")));
}

/* A request that a signal cut short counts as never made. */
static void free_jvm(struct simulated_jvm *jvm) {
    if (!jvm->fleet) return;
    tally_of(jvm)->requests -= client_of(jvm)->busy;
    bench_client_close(&jvm->chunk_client);
    bench_client_close(&jvm->span_client);
    timer_free(jvm->timer);
    resource_release(jvm->resource);
}

static void on_signal(void *context) {
    loop_stop(context);
}

static void run(struct fleet *fleet, struct simulated_jvm *jvms, int64_t count) {
    const struct bench_options *options = fleet->options;
    int64_t cpu_ns = clock_process_cpu_ns();
    fleet->started_ns = clock_monotonic_ns();
    fleet->epoch_offset_ns = clock_epoch_ns() - fleet->started_ns;
    fleet->end_ns = fleet->started_ns + options->duration_ns;
    fleet->active = count;
    for (int64_t i = 0; i < count; i++) {
        jvms[i].chunk_due_ns =
            fleet->started_ns + share_of(options->interval_ns, i, count) + lead_ns(&jvms[i]);
        schedule(&jvms[i]);
    }
    loop_run(fleet->loop);
    fleet->outcome->elapsed_ns = clock_monotonic_ns() - fleet->started_ns;
    fleet->outcome->cpu_ns = clock_process_cpu_ns() - cpu_ns;
}

bool fleet_run(struct fleet_plan *plan, struct bench_outcome *outcome, struct error *err) {
    struct fleet fleet = {.plan = plan,
                          .options = plan->options,
                          .outcome = outcome,
                          .loop = loop_new(err),
                          .run_id = random_number()};
    int64_t count = plan->options->jvms;
    struct simulated_jvm *jvms = calloc((size_t)count, sizeof *jvms);
    bool ok = fleet.loop && loop_on_signal(fleet.loop, SIGINT, on_signal, fleet.loop, err) &&
              loop_on_signal(fleet.loop, SIGTERM, on_signal, fleet.loop, err) &&
              ((jvms && trace_shapes_make(&fleet.shapes)) || error_no_memory(err));
    for (int64_t i = 0; ok && jvms && i < count; i++)
        ok = prepare_jvm(&fleet, &jvms[i], i) || error_no_memory(err);
    if (ok && jvms) run(&fleet, jvms, count);
    if (fleet.broken) *err = fleet.why_broken;
    for (int64_t i = 0; jvms && i < count; i++) free_jvm(&jvms[i]);
    free(jvms);
    trace_shapes_free(&fleet.shapes);
    buffer_free(&fleet.plain);
    buffer_free(&fleet.body);
    loop_free(fleet.loop);
    return ok && !fleet.broken;
}
