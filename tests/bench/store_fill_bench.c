/* Adds one hour of 20 JVMs of one service to a store, as the exporter would, for store_bench.py.
 * With MAX_SIZE, the store has that limit and rolls up, and its clock is that of the data.
 * docs/benchmarks.md says how the data is made. It prints the hour's totals as JSON. */
#include "unit.h"

#include "app/bench/traces.h"
#include "base/compression.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/jfr/jfr.h"
#include "formats/otlp/span.h"
#include "model/labelling.h"
#include "model/merge.h"
#include "sketch.h"
#include "store/format/block.h"
#include "store/write/writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define JVMS 20
#define CHUNK_NS (10 * NS_PER_S)
#define CHUNKS_AN_HOUR 360
#define WORKERS 10
#define REQUESTS_A_WORKER 10 /* In a chunk. */
#define MOST_NEW_FRAMES 6
#define LINES_A_METHOD 20

/* A row of the recording whose stack was seen once. The share of such stacks is the exponent at which the
 * number of distinct stacks grows with the number of samples. */
struct rarity {
    size_t profile, row;
    double growth;
};

struct fleet {
    struct batch *recording;
    VECTOR(struct rarity) rarities;
    uint32_t workers[WORKERS];
    struct trace_shapes shapes;
    struct store_writer *writer;
    uint64_t random;
    int64_t now_ns;
    struct error err;
    int64_t totals[PROFILE_KIND_COUNT], rows, spans, store_cpu_ns;
};

static double random_share(struct fleet *fleet) {
    return (double)(random_below(&fleet->random, UINT64_C(1) << 52) + 1) / 0x1p52;
}

static void find_rarities(struct fleet *fleet, size_t number) {
    const struct profile *profile = fleet->recording->profiles.items[number];
    int64_t *counts = calloc(dictionary_stack_count(&fleet->recording->dictionary), sizeof *counts);
    double stacks = 0, rare = 0;
    VECTOR_EACH(sample, &profile->samples) {
        stacks += !counts[sample->stack];
        counts[sample->stack] += sample->count;
    }
    VECTOR_EACH(sample, &profile->samples) rare += counts[sample->stack] == 1;
    for (size_t row = 0; row < profile->samples.count; row++)
        if (counts[profile->samples.items[row].stack] == 1)
            assert_true(VECTOR_PUSH(&fleet->rarities, (struct rarity){number, row, rare / stacks}));
    free(counts);
}

static void load(struct fleet *fleet, const char *path) {
    struct buffer packed = {0}, storage = {0};
    struct slice chunk;
    struct jfr_reader *reader = jfr_reader_new();
    assert_ok(file_read(path, GIB, &packed, &fleet->err) &&
                  compression_open(buffer_slice(&packed), GIB, &storage, &chunk, &fleet->err) &&
                  jfr_read(reader, &(struct jfr_options){.kinds = JFR_DEFAULT_KINDS},
                           &(struct jfr_history){0}, chunk, &fleet->recording, &fleet->err),
              &fleet->err);
    struct batch *batch = fleet->recording;
    batch->activations.count = 0;
    for (size_t i = 0; i < batch->profiles.count; i++) {
        VECTOR_EACH(sample, &batch->profiles.items[i]->samples) sample->link = 0;
        find_rarities(fleet, i);
    }
    /* A copy has no unused entries, and its own copies number their entries as it does. */
    batch = fleet->recording = batch_copy(batch);
    size_t found = 0;
    for (uint32_t i = 1; i < batch->dictionary.threads.count && found < WORKERS; i++) {
        struct slice name = dictionary_string(&batch->dictionary, batch->dictionary.threads.items[i].name);
        if (text_matches(name, SLICE("http-*-exec-*"))) fleet->workers[found++] = i;
    }
    assert_int_equal(found, WORKERS);
    assert_true(trace_shapes_make(&fleet->shapes));
}

/* One of the stack's endless variants, which end in other frames. Their popularity follows a power law. */
static uint32_t vary_stack(struct fleet *fleet, struct dictionary *dictionary, uint32_t stack,
                           double growth) {
    uint64_t variant = (uint64_t)fmin(pow(random_share(fleet), -growth / (1 - growth)), 1e15);
    uint64_t seed = hash_stable(slice_from(&variant, sizeof variant), stack) | 1;
    struct indices old = dictionary_stack(dictionary, stack);
    uint32_t frames[2048];
    size_t depth = MIN(old.count, COUNT_OF(frames)), changed = 1 + random_below(&seed, MOST_NEW_FRAMES);
    memcpy(frames, old.items, depth * sizeof *frames);
    for (size_t i = 0; i < MIN(changed, depth); i++) {
        struct location location =
            dictionary->locations
                .items[1 + random_below(&seed, fleet->recording->dictionary.locations.count - 1)];
        if (location.line)
            location.line = location.line / LINES_A_METHOD * LINES_A_METHOD +
                            (int32_t)random_below(&seed, LINES_A_METHOD);
        frames[i] = dictionary_add_location(dictionary, &location);
    }
    return dictionary_add_stack(dictionary, frames, depth);
}

static struct batch *next_chunk(struct fleet *fleet, int64_t start_ns) {
    struct batch *batch = batch_copy(fleet->recording);
    int64_t shift_ns = start_ns - batch->start_ns;
    batch->start_ns += shift_ns;
    batch->end_ns += shift_ns;
    VECTOR_EACH(profile, &batch->profiles) {
        (*profile)->start_ns += shift_ns;
        (*profile)->end_ns += shift_ns;
        VECTOR_EACH(sample, &(*profile)->samples)
            sample->time_ns += shift_ns + (int64_t)random_below(&fleet->random, 100 * NS_PER_US);
    }
    VECTOR_EACH(point, &batch->memory) point->time_ns += shift_ns;
    VECTOR_EACH(pause, &batch->pauses) {
        pause->start_ns += shift_ns;
        pause->end_ns += shift_ns;
    }
    VECTOR_EACH(rarity, &fleet->rarities) {
        struct sample *sample = &batch->profiles.items[rarity->profile]->samples.items[rarity->row];
        sample->stack = vary_stack(fleet, &batch->dictionary, sample->stack, rarity->growth);
    }
    return batch;
}

static void fill_randomly(struct fleet *fleet, uint8_t *id, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = next_random(&fleet->random);
        memcpy(id + at, &word, sizeof word);
    }
}

/* Under `parent`, in a random part of its tenths `from` to `to`. */
static struct span span_under(struct fleet *fleet, const struct span *parent, int from, int to) {
    struct span span = *parent;
    double tenth = (double)(parent->end_ns - parent->start_ns) / 10;
    memcpy(span.parent_id, parent->span_id, SPAN_ID_SIZE);
    fill_randomly(fleet, span.span_id, SPAN_ID_SIZE);
    span.start_ns = parent->start_ns + (int64_t)(tenth * (from + random_share(fleet) / 2));
    span.end_ns = parent->start_ns + (int64_t)(tenth * (to - random_share(fleet) / 2));
    return span;
}

static void add_span(struct fleet *fleet, struct span_list *list, struct span span,
                     const struct buffer *shape, int64_t inferred_on_thread) {
    struct buffer bytes = {0};
    char id[2 * SPAN_ID_SIZE + 1];
    wire_write_bytes(&bytes, OTLP_SPAN_TRACE_ID, slice_from(span.trace_id, TRACE_ID_SIZE));
    wire_write_bytes(&bytes, OTLP_SPAN_ID, slice_from(span.span_id, SPAN_ID_SIZE));
    if (id_number(span.parent_id))
        wire_write_bytes(&bytes, OTLP_SPAN_PARENT_ID, slice_from(span.parent_id, SPAN_ID_SIZE));
    wire_write_fixed64(&bytes, OTLP_SPAN_START, (uint64_t)span.start_ns);
    wire_write_fixed64(&bytes, OTLP_SPAN_END, (uint64_t)span.end_ns);
    if (shape) {
        buffer_append(&bytes, buffer_slice(shape));
        otlp_attribute_write(&bytes, OTLP_SPAN_ATTRIBUTES, SLICE("profgate.cpu_ms"),
                             value_double(10.0 * (double)random_below(&fleet->random, 8)));
        otlp_attribute_write(&bytes, OTLP_SPAN_ATTRIBUTES, SLICE("profgate.other_wait_ms"),
                             value_double(20.0 * (double)random_below(&fleet->random, 8)));
    } else {
        wire_write_bytes(&bytes, OTLP_SPAN_NAME, SLICE("Orders#load"));
        otlp_attribute_write(&bytes, OTLP_SPAN_ATTRIBUTES, SLICE("is_inferred"), value_bool(true));
        otlp_attribute_write(&bytes, OTLP_SPAN_ATTRIBUTES, SLICE("thread.id"), value_int(inferred_on_thread));
    }
    hex_encode(slice_from(span.span_id, SPAN_ID_SIZE), id);
    if (!id_number(span.parent_id))
        otlp_attribute_write(&bytes, OTLP_SPAN_ATTRIBUTES, SLICE("pyroscope.profile.id"),
                             value_string(slice_of(id)));
    assert_true(otlp_span_parse(buffer_slice(&bytes), &span) &&
                span_list_add(list, &span, buffer_slice(&fleet->shapes.scope)));
    buffer_free(&bytes);
}

/* A request, an inferred span, a query under that, and another query. */
static void add_request(struct fleet *fleet, struct batch *batch, struct span_list *list, uint32_t thread,
                        int64_t start_ns) {
    struct dictionary *dictionary = &batch->dictionary;
    const struct buffer *shape = &fleet->shapes.requests[random_below(&fleet->random, TRACES_ROUTES)];
    struct span root = {.start_ns = start_ns + (int64_t)random_below(&fleet->random, 50 * NS_PER_MS)};
    root.end_ns = root.start_ns + (int64_t)(50e6 / (random_share(fleet) + 0.056));
    fill_randomly(fleet, root.trace_id, TRACE_ID_SIZE);
    fill_randomly(fleet, root.span_id, SPAN_ID_SIZE);
    struct span inferred = span_under(fleet, &root, 0, 6);
    struct span real[] = {span_under(fleet, &inferred, 4, 9), span_under(fleet, &root, 7, 9), root};
    uint32_t endpoint = dictionary_add_attribute(
        dictionary, SLICE("span.name"), value_string(otlp_span_name(buffer_slice(shape))), SLICE(""));
    add_span(fleet, list, inferred, NULL, dictionary->threads.items[thread].java_id);
    for (const struct span *span = real; span < real + COUNT_OF(real); span++) {
        struct link link = {0};
        memcpy(link.trace_id, root.trace_id, TRACE_ID_SIZE);
        memcpy(link.span_id, span->span_id, SPAN_ID_SIZE);
        memcpy(link.root_id, root.span_id, SPAN_ID_SIZE);
        add_span(fleet, list, *span, id_number(span->parent_id) ? &fleet->shapes.query : shape, 0);
        assert_true(VECTOR_PUSH(
            &batch->activations,
            (struct activation){span->start_ns, span->end_ns, thread, dictionary_add_link(dictionary, &link),
                                .attributes = dictionary_list_with(dictionary, 0, endpoint)}));
    }
}

static void catch_up(struct fleet *fleet) {
    for (bool is_behind = true; is_behind;)
        assert_ok(store_writer_maintain(fleet->writer, fleet->now_ns, &is_behind, &fleet->err), &fleet->err);
}

static void store(struct fleet *fleet, struct buffer *encoded) {
    assert_ok(store_writer_add(fleet->writer, SLICE(""), buffer_slice(encoded), fleet->now_ns, &fleet->err),
              &fleet->err);
    catch_up(fleet);
    assert_false(store_writer_figures(fleet->writer)->duplicate_blocks);
    buffer_free(encoded);
}

static void add_period(struct fleet *fleet, const struct resource *resource, int64_t start_ns) {
    struct batch *batch = next_chunk(fleet, start_ns);
    struct span_list *list = span_list_new();
    for (int64_t slot = 0; slot < REQUESTS_A_WORKER; slot++)
        for (size_t worker = 0; worker < WORKERS; worker++)
            add_request(fleet, batch, list, fleet->workers[worker],
                        start_ns + slot * CHUNK_NS / REQUESTS_A_WORKER);
    assert_ok(batch_label_samples(batch, &fleet->err), &fleet->err);
    VECTOR_EACH(profile, &batch->profiles) fleet->totals[(*profile)->type.kind] += profile_total(*profile);
    fleet->rows += (int64_t)batch_sample_rows(batch);
    fleet->spans += (int64_t)list->spans.count;

    struct buffer encoded = {0};
    fleet->store_cpu_ns -= clock_process_cpu_ns();
    assert_ok(block_encode_batch(resource, batch, 0, &encoded, &fleet->err), &fleet->err);
    store(fleet, &encoded);
    /* An SDK sends every 5 s. */
    for (size_t half = 0, count = list->spans.count / 2; half < 2; half++) {
        assert_ok(block_encode_spans(resource, list, (struct span_range){half * count, count}, &encoded,
                                     &fleet->err),
                  &fleet->err);
        store(fleet, &encoded);
    }
    fleet->store_cpu_ns += clock_process_cpu_ns();
    span_list_release(list);
    batch_release(batch);
}

int main(int argc, char **argv) {
    int64_t start_ns;
    struct store_retention retention = {.rolls_up = argc == 5};
    if (argc < 4 || argc > 5 || !text_parse_instant(slice_of(argv[3]), &start_ns) ||
        (retention.rolls_up && !text_parse_integer(slice_of(argv[4]), &retention.max_size))) {
        fputs("Usage: store_fill_bench RECORDING STORE START [MAX_SIZE]\n", stderr);
        return 2;
    }
    static struct fleet fleet;
    fleet.random = hash_stable(slice_of(argv[3]), 0) | 1;
    load(&fleet, argv[1]);
    assert_ok(fleet.writer = store_writer_open(argv[2], retention, "store", &fleet.err), &fleet.err);
    for (int64_t turn = 0; turn < CHUNKS_AN_HOUR * JVMS; turn++) {
        char attributes[128];
        int jvm = (int)(turn % JVMS);
        snprintf(attributes, sizeof attributes,
                 "service.name=shop service.instance.id=jvm-%d service.version=%d", jvm, 1 + jvm % 2);
        struct resource *resource = sketch_resource(attributes);
        int64_t chunk_start_ns = start_ns + turn * CHUNK_NS / JVMS;
        fleet.now_ns = retention.rolls_up ? chunk_start_ns + CHUNK_NS : clock_epoch_ns();
        add_period(&fleet, resource, chunk_start_ns);
        resource_release(resource);
    }
    /* An hour's silence lets the store finish its roll-ups. */
    fleet.now_ns += CHUNKS_AN_HOUR * CHUNK_NS;
    fleet.store_cpu_ns -= clock_process_cpu_ns();
    catch_up(&fleet);
    fleet.store_cpu_ns += clock_process_cpu_ns();
    store_writer_close(fleet.writer);
    printf("{\"chunks\": %d, \"rows\": %" PRId64 ", \"spans\": %" PRId64 ", \"cpu\": %" PRId64
           ", \"wall\": %" PRId64 ", \"store_cpu_ns\": %" PRId64 "}\n",
           CHUNKS_AN_HOUR * JVMS, fleet.rows, fleet.spans, fleet.totals[PROFILE_CPU],
           fleet.totals[PROFILE_WALL], fleet.store_cpu_ns);
    return 0;
}
