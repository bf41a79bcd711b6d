/* How correlate scales with the JVMs of one service: over two workers, and with chunks that name no instance.
 * Spans go from OTLP bytes to OTLP bytes. Chunks enter decoded: transcode_bench measures that part. */
#include "correlate/stage.h"

#include "formats/otlp/traces.h"
#include "model/merge.h"
#include "pipeline/graph/shards.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define FLEET 1000
#define SMALL_FLEET 30
#define CHUNK_MS 10000
#define REQUEST_MS 70
#define THREADS 2
#define SPANS_A_PERIOD (2 * THREADS * (CHUNK_MS / REQUEST_MS))
#define TICK_MS 50
#define TURNS 3
#define ANONYMOUS_TURNS 11

#define TARGET_SPEED_UP 1.7
#define TARGET_SHARE_OF_PROCESSES 0.95
#define TARGET_COST_RATIO 1.3

/* One JVM's ten seconds: a chunk, and its 568 spans as a request with no resource. */
struct period {
    struct batch *chunk;
    struct buffer spans;
};

static struct period record_period(uint64_t number, int64_t start_ms) {
    struct scene scene = {.first_id = number << 32};
    for (int64_t at = start_ms; at + REQUEST_MS <= start_ms + CHUNK_MS; at += REQUEST_MS) {
        for (uint32_t thread = 1; thread <= THREADS; thread++) {
            uint64_t root =
                SPAN(&scene, "GET /cart", .start = at, .end = at + REQUEST_MS - 1, .thread = thread,
                     .route = "/cart", .kind = SPAN_KIND_SERVER, .padding = 300);
            SPAN(&scene, "SELECT cart", root, at + 40, at + 60, .thread = thread, .kind = SPAN_KIND_CLIENT,
                 .padding = 300);
            scene_run(&scene, thread, at, at + 30, "Shop.handle Shop.price:5 Tax.add");
            scene_run(&scene, thread, at + 30, at + REQUEST_MS,
                      "Shop.handle Shop.load:9 org.h2.Driver.run sleep");
        }
    }
    struct period period = {.chunk = scene_chunk(&scene, start_ms, start_ms + CHUNK_MS)};
    struct span_list *list = span_list_new();
    struct error err;
    for (size_t i = 1; i <= scene.spans.count; i++) scene_encode_span(&scene, scene.first_id + i, list);
    assert_ok(otlp_traces_write(NULL, list, SPAN_RANGE_ALL, &period.spans, &err), &err);
    span_list_release(list);
    scene_free(&scene);
    return period;
}

/* With a negative number, it names no instance. */
static struct message envelope_of(long jvm) {
    char instance[32];
    snprintf(instance, sizeof instance, "jvm-%ld", jvm);
    return stage_envelope(&(struct stage){.tenant = "", .instance = jvm < 0 ? NULL : instance});
}

static struct message spans_message(long jvm, const struct buffer *request) {
    struct otlp_traces traces = {0};
    struct error err;
    assert_ok(otlp_traces_read(buffer_slice(request), &traces, &err), &err);
    struct message message = envelope_of(jvm);
    message.signal = SIGNAL_TRACES;
    message.payload = PAYLOAD_SPANS;
    message.spans = span_list_retain(traces.parts.items[0].spans);
    otlp_traces_free(&traces);
    return message;
}

static struct message chunk_message(long jvm, struct batch *chunk) {
    struct message message = envelope_of(jvm);
    message.payload = PAYLOAD_PROFILES;
    message.batch = chunk;
    return message;
}

static void encode_output(struct processor_output *output, struct buffer *encoded) {
    struct error err;
    VECTOR_EACH(message, &output->messages) {
        encoded->size = 0;
        if (message->payload == PAYLOAD_SPANS)
            assert_ok(otlp_traces_write(message->resource, message->spans, SPAN_RANGE_ALL, encoded, &err),
                      &err);
    }
    processor_output_free(output);
}

static int compare_figures(const void *left, const void *right) {
    return COMPARE(*(const double *)left, *(const double *)right);
}

static double median(double *figures, size_t count) {
    qsort(figures, count, sizeof *figures, compare_figures);
    return figures[count / 2];
}

static void wait_for_children(void) {
    for (int status; wait(&status) > 0;) assert_int_equal(status, 0);
}

/* Workers take the fleet's requests from one queue, as the gateway's do. */
struct race {
    struct shards *shards;
    const struct period *period;
    long first_jvm, jvms;
    atomic_long next;
};

static void *work(void *argument) {
    struct race *race = argument;
    struct buffer encoded = {0};
    for (long step = race->next++; step < 2 * race->jvms; step = race->next++) {
        long jvm = race->first_jvm + step % race->jvms;
        struct message message = step < race->jvms ? spans_message(jvm, &race->period->spans)
                                                   : chunk_message(jvm, batch_copy(race->period->chunk));
        struct processor_output output = {0};
        struct error err;
        assert_ok(shards_consume(race->shards, &message, &output, &err), &err);
        encode_output(&output, &encoded);
    }
    buffer_free(&encoded);
    return NULL;
}

static void correlate_jvms(const struct period *periods, long first_jvm, long jvms, size_t workers) {
    struct stage stage = {0};
    stage_restart(&stage, "");
    struct shards *shards = shards_new(stage.component);
    for (size_t i = 0; i < TURNS; i++) {
        struct race race = {.shards = shards, .period = &periods[i], .first_jvm = first_jvm, .jvms = jvms};
        pthread_t threads[2];
        for (size_t j = 0; j < workers; j++)
            assert_int_equal(pthread_create(&threads[j], NULL, work, &race), 0);
        for (size_t j = 0; j < workers; j++) pthread_join(threads[j], NULL);
    }
    assert_int_equal(stage_counter(&stage, COUNTER_INFERRED_SPANS), TURNS * jvms * SPANS_A_PERIOD);
}

/* Seconds by the clock. Each run is in processes of its own, so that all start with the same heap. */
static double time_fleet(const struct period *periods, long processes, size_t workers) {
    int64_t start_ns = clock_monotonic_ns();
    for (long i = 0; i < processes; i++) {
        if (fork() != 0) continue;
        correlate_jvms(periods, i * FLEET / processes, FLEET / processes, workers);
        _exit(0);
    }
    wait_for_children();
    return (double)(clock_monotonic_ns() - start_ns) / NS_PER_S;
}

static bool measure_workers(void) {
    struct period periods[TURNS];
    double speed_ups[TURNS], shares[TURNS];
    for (int i = 0; i < TURNS; i++) periods[i] = record_period((uint64_t)i, (int64_t)i * CHUNK_MS);
    for (size_t turn = 0; turn < TURNS; turn++) {
        double two_workers = time_fleet(periods, 1, 2);
        speed_ups[turn] = time_fleet(periods, 1, 1) / two_workers;
        shares[turn] = time_fleet(periods, 2, 1) / two_workers;
    }
    double speed_up = median(speed_ups, TURNS), share = median(shares, TURNS);
    bool holds = speed_up >= TARGET_SPEED_UP || share >= TARGET_SHARE_OF_PROCESSES;
    printf("%d JVMs on two workers: %.2f times as fast as on one (target %.1f), or %.2f of two processes "
           "(%.2f)  %s\n",
           FLEET, speed_up, TARGET_SPEED_UP, share, TARGET_SHARE_OF_PROCESSES, holds ? "ok" : "SHORT");
    return holds;
}

struct anonymous_fleet {
    struct stage stage;
    struct buffer encoded;
    long jvms, steps;
    bool spans_name_instances;
    struct batch *chunks[FLEET]; /* Of the spans that have been sent. */
    int64_t ticked_ms;
};

static void consume(struct anonymous_fleet *fleet, struct message message) {
    struct processor_output output = {0};
    struct error err;
    assert_ok(correlate_processor.processor->consume(fleet->stage.shard, &message, fleet->stage.now_ns,
                                                     &output, &err),
              &err);
    encode_output(&output, &fleet->encoded);
}

static void tick_until(struct anonymous_fleet *fleet, int64_t time_ms) {
    for (; fleet->ticked_ms < time_ms; fleet->ticked_ms += TICK_MS) {
        struct processor_output output = {0};
        fleet->stage.now_ns += TICK_MS * NS_PER_MS;
        correlate_processor.processor->tick(fleet->stage.shard, fleet->stage.now_ns, &output);
        VECTOR_EACH(message, &output.rerouted) consume(fleet, message_take(message));
        encode_output(&output, &fleet->encoded);
    }
}

/* The JVMs cut their chunks one after the other, and a chunk comes half a period after its spans. Gives the
 * CPU milliseconds for a chunk and its spans. */
static double play(struct anonymous_fleet *fleet, long steps) {
    int64_t cpu_ns = 0;
    for (long end = fleet->steps + steps; fleet->steps < end; fleet->steps++) {
        long jvm = fleet->steps % fleet->jvms;
        int64_t time_ms = fleet->steps * CHUNK_MS / fleet->jvms;
        struct period period = record_period((uint64_t)fleet->steps, time_ms);
        struct batch **due = &fleet->chunks[(jvm + fleet->jvms / 2) % fleet->jvms];
        /* A chunk that has just been decoded is in the cache. */
        struct batch *chunk = *due ? batch_copy(*due) : NULL;
        batch_release(*due);
        *due = NULL;
        fleet->chunks[jvm] = period.chunk;

        int64_t start_ns = clock_process_cpu_ns();
        if (chunk) consume(fleet, chunk_message(-1, chunk));
        consume(fleet, spans_message(fleet->spans_name_instances ? jvm : -1, &period.spans));
        tick_until(fleet, time_ms);
        cpu_ns += clock_process_cpu_ns() - start_ns;
        buffer_free(&period.spans);
    }
    return (double)cpu_ns / NS_PER_MS / (double)steps;
}

/* A process that plays a quarter period of the large fleet for each byte that it reads, and answers with the
 * cost. Each fleet so has a heap of its own. */
struct player {
    int orders, answers;
};

static void serve(struct player player, long jvms, bool spans_name_instances) {
    static struct anonymous_fleet fleet;
    fleet = (struct anonymous_fleet){.jvms = jvms, .spans_name_instances = spans_name_instances};
    stage_restart(&fleet.stage, "");
    for (int turn = 0; turn <= ANONYMOUS_TURNS; turn++) {
        char order;
        assert_int_equal(read(player.orders, &order, 1), 1);
        /* The first turn fills its tables. */
        double cost_ms = play(&fleet, turn ? FLEET / 4 : 2 * jvms);
        assert_int_equal(write(player.answers, &cost_ms, sizeof cost_ms), sizeof cost_ms);
    }
    /* All got their inferred spans but those of the last period, which are still held. */
    uint64_t inferred = stage_counter(&fleet.stage, COUNTER_INFERRED_SPANS);
    assert_in_range(inferred / SPANS_A_PERIOD, fleet.steps - jvms, fleet.steps);
}

static double take_turn(struct player player) {
    double cost_ms = 0;
    assert_int_equal(write(player.orders, "", 1), 1);
    assert_int_equal(read(player.answers, &cost_ms, sizeof cost_ms), sizeof cost_ms);
    return cost_ms;
}

static struct player player_start(long jvms, bool spans_name_instances) {
    int orders[2] = {0}, answers[2] = {0};
    assert_true(pipe(orders) == 0 && pipe(answers) == 0);
    if (fork() == 0) {
        serve((struct player){orders[0], answers[1]}, jvms, spans_name_instances);
        _exit(0);
    }
    close(orders[0]);
    close(answers[1]);
    struct player player = {orders[1], answers[0]};
    take_turn(player);
    return player;
}

/* The two fleets take turns, since the machine's speed drifts. */
static bool measure_anonymous(bool spans_name_instances) {
    struct player small = player_start(SMALL_FLEET, spans_name_instances);
    struct player large = player_start(FLEET, spans_name_instances);
    double small_ms[ANONYMOUS_TURNS], large_ms[ANONYMOUS_TURNS], ratios[ANONYMOUS_TURNS];
    for (size_t turn = 0; turn < ANONYMOUS_TURNS; turn++) {
        small_ms[turn] = take_turn(small);
        large_ms[turn] = take_turn(large);
        ratios[turn] = large_ms[turn] / small_ms[turn];
    }
    wait_for_children();
    double ratio = median(ratios, ANONYMOUS_TURNS);
    printf("No instance IDs on %s: a chunk costs %.2f ms at %d JVMs and %.2f ms at %d, %.2f times as much "
           "(target %.1f)  %s\n",
           spans_name_instances ? "chunks" : "chunks or spans", median(small_ms, ANONYMOUS_TURNS),
           SMALL_FLEET, median(large_ms, ANONYMOUS_TURNS), FLEET, ratio, TARGET_COST_RATIO,
           ratio <= TARGET_COST_RATIO ? "ok" : "SHORT");
    return ratio <= TARGET_COST_RATIO;
}

int main(void) {
    /* As the gateway sets them. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool holds = measure_workers();
    holds &= measure_anonymous(true);
    holds &= measure_anonymous(false);
    return holds ? 0 : 1;
}
