/* Workers that meet in a processor's shard. */
#include "base/clock.h"
#include "formats/jfr/jfr.h"
#include "model/spans.h"
#include "pipeline/api/memory.h"
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/graph/shards.h"
#include "pipeline/ingest/request_state.h"
#include "unit.h"

#include <semaphore.h>
#include <unistd.h>

#define WORKERS 4
#define PATIENCE_NS (30 * NS_PER_S)

/* A processor with one shard, whose hooks wait until the test lets them go on. */
static struct {
    sem_t may_go_on;
    atomic_int entered, sheds;
    size_t bytes;
} holder;

static void *shard_new(struct component *self) {
    return self;
}

static void shard_free(void *shard) {
    (void)shard;
}

static bool consume(void *shard, struct message *message, int64_t now_ns, struct processor_output *output,
                    struct error *err) {
    (void)shard, (void)message, (void)now_ns, (void)output, (void)err;
    holder.entered++;
    sem_wait(&holder.may_go_on);
    return true;
}

static void shed(void *shard, size_t bytes, int64_t now_ns, struct processor_output *output) {
    (void)shard, (void)now_ns, (void)output;
    /* Lets the other workers see the same excess. Without it the test could only pass too easily. */
    usleep(50000);
    holder.sheds++;
    holder.bytes -= bytes;
}

static struct holdings holdings(const void *shard) {
    (void)shard;
    return (struct holdings){.bytes = holder.bytes};
}

static bool parse(struct component *self, const struct ingest_request *upload, struct parse_context *parsing,
                  struct error *err) {
    (void)self;
    struct resource *resource = resource_new();
    struct jfr_options options = {.kinds = UINT32_MAX};
    bool ok = parse_emit_jfr(parsing, resource, buffer_slice(&upload->body), &options, SIZE_MAX, err);
    resource_release(resource);
    return ok;
}

static const struct component_type receiver_type = {.kind = COMPONENT_RECEIVER,
                                                    .receiver = &(const struct receiver_ops){.parse = parse}};
static const struct component_type processor_type = {
    .kind = COMPONENT_PROCESSOR,
    .processor = &(const struct processor_ops){.shard_new = shard_new,
                                               .shard_free = shard_free,
                                               .consume = consume,
                                               .shed = shed,
                                               .holdings = holdings}};

/* One pipeline, from that receiver into that processor. */
static struct rig {
    struct gateway gateway;
    struct graph graph;
    struct instance receiver, processor;
    struct slot slots[2], *slot_list[2];
    struct pipeline pipeline;
    struct buffer chunk;
} rig;

static int set_up(void **state) {
    (void)state;
    memory_set_budget(64 * MIB);
    holder.entered = holder.sheds = 0;
    holder.bytes = 0;
    sem_init(&holder.may_go_on, 0, 0);
    rig = (struct rig){
        .gateway = {.graph = &rig.graph, .histories = JFR_HISTORIES_EMPTY, .duplicates = DUPLICATES_EMPTY},
        .graph = {.slots = {rig.slot_list, 2, 2}, .pipelines = &rig.pipeline, .pipeline_count = 1},
        .receiver.component = {.type = &receiver_type, .id = "receiver"},
        .processor.component = {.type = &processor_type, .id = "holder"},
        .slots = {{.instance = &rig.receiver}, {.instance = &rig.processor}},
        .slot_list = {&rig.slots[0], &rig.slots[1]},
        .pipeline = {.signal = SIGNAL_PROFILES,
                     .receivers = {&rig.slot_list[0], 1},
                     .processors = {&rig.slot_list[1], 1}},
        .chunk = load_recording("ap45-spans")};
    struct jfr_walk walk = {.rest = buffer_slice(&rig.chunk)};
    struct slice first;
    assert_true(jfr_walk_next(&walk, &first));
    rig.chunk.size = first.size;
    rig.processor.shards = shards_new(&rig.processor.component);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    shards_free(rig.processor.shards);
    jfr_histories_free(&rig.gateway.histories);
    buffer_free(&rig.chunk);
    return memory_used(MEMORY_REQUESTS) || memory_used(MEMORY_HELD);
}

static void *take_in_a_chunk(void *context) {
    struct request_state pending = {.incoming = {.signal = SIGNAL_PROFILES, .body = rig.chunk},
                                    .gateway = &rig.gateway,
                                    .receiver = &rig.receiver};
    struct jfr_reader *reader = jfr_reader_new();
    request_state_parse(&pending, &rig.slots[0], reader);
    jfr_reader_free(reader);
    VECTOR_FREE(&pending.digests);
    return context;
}

static uint64_t samples_at_the_shard(void) {
    return rig.processor.component.flows[ITEM_SAMPLES][FLOW_IN];
}

static void a_worker_that_waits_for_a_shard_has_returned_its_loan(void **state) {
    (void)state;
    pthread_t inside, waiting;
    int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
    pthread_create(&inside, NULL, take_in_a_chunk, NULL);
    while (!holder.entered && clock_monotonic_ns() < deadline_ns) usleep(1000);
    size_t one_loan = memory_used(MEMORY_REQUESTS), held = memory_used(MEMORY_HELD);
    uint64_t one_chunk = samples_at_the_shard();

    pthread_create(&waiting, NULL, take_in_a_chunk, NULL);
    while (samples_at_the_shard() == one_chunk && clock_monotonic_ns() < deadline_ns) usleep(1000);

    size_t lent = memory_used(MEMORY_REQUESTS), held_now = memory_used(MEMORY_HELD);
    sem_post(&holder.may_go_on);
    sem_post(&holder.may_go_on);
    pthread_join(inside, NULL);
    pthread_join(waiting, NULL);
    assert_true(one_loan > 0 && held_now > held);
    assert_int_equal(lent, one_loan);
}

static void *keep_in_budget(void *context) {
    dispatch_keep_held_state_in_budget(&rig.graph, &(struct dispatch){0});
    return context;
}

static void workers_that_see_one_excess_shed_it_once(void **state) {
    (void)state;
    holder.bytes = memory_limit(MEMORY_HELD) + MIB;
    sem_post(&holder.may_go_on);
    struct message message = {.payload = PAYLOAD_SPANS, .spans = span_list_new(), .resource = resource_new()};
    struct error err;
    assert_ok(shards_consume(rig.processor.shards, &message, &(struct processor_output){0}, &err), &err);

    pthread_t workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) pthread_create(&workers[i], NULL, keep_in_budget, NULL);
    for (size_t i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);

    assert_int_equal(holder.sheds, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_worker_that_waits_for_a_shard_has_returned_its_loan, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(workers_that_see_one_excess_shed_it_once, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
