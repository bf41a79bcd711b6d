#include "correlate/stage.h"

#include "formats/otlp/span.h"
#include "processors/correlate/span_samples.h"

#define TICK_MS 50

static const struct processor_ops *ops(void) {
    return correlate_processor.processor;
}

static void check_balance(const struct stage *stage) {
    struct holdings held = stage_holdings(stage);
    const _Atomic uint64_t *spans = stage->component->flows[ITEM_SPANS],
                           *rows = stage->component->flows[ITEM_SAMPLES];
    uint64_t rows_out = 0, outcomes = 0;
    VECTOR_EACH(batch, &stage->batches) rows_out += batch_sample_rows(*batch);
    for (int i = 0; i < OUTCOME_COUNT; i++) outcomes += stage_outcomes(stage, i);
    assert_int_equal(stage->spans_in + spans[FLOW_CREATED],
                     stage->spans->spans.count + spans[FLOW_MERGED] + held.items[ITEM_SPANS]);
    assert_int_equal(stage->rows_in + rows[FLOW_CREATED], rows_out + held.items[ITEM_SAMPLES]);
    assert_int_equal(stage->spans_in, outcomes + held.items[ITEM_SPANS]);
}

static void stop(struct stage *stage) {
    if (!stage->component) return;
    check_balance(stage);
    ops()->shard_free(stage->shard);
    component_close(stage->component);
    span_list_release(stage->spans);
    VECTOR_EACH(batch, &stage->batches) batch_release(*batch);
    VECTOR_EACH(message, &stage->others) message_release(message);
    VECTOR_FREE(&stage->batches);
    VECTOR_FREE(&stage->cuts);
    VECTOR_FREE(&stage->others);
    buffer_free(&stage->text);
}

void stage_restart(struct stage *stage, const char *yaml) {
    struct error err;
    stop(stage);
    *stage = (struct stage){.scene = stage->scene,
                            .now_ns = 1000 * NS_PER_S,
                            .tenant = "",
                            .instance = "one",
                            .spans = span_list_new()};
    stage->component = component_open(&correlate_processor, yaml,
                                      SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES), &err);
    assert_ok(stage->component, &err);
    stage->shard = ops()->shard_new(stage->component);
}

int stage_setup(void **state) {
    *state = calloc(1, sizeof(struct stage));
    stage_restart(*state, "");
    return 0;
}

int stage_teardown(void **state) {
    struct stage *stage = *state;
    stop(stage);
    scene_free(&stage->scene);
    free(stage);
    return 0;
}

static void collect(struct stage *stage, struct processor_output *output) {
    VECTOR_EACH(message, &output->messages) {
        if (message->payload == PAYLOAD_SPANS) {
            assert_true(span_list_add_all(stage->spans, message->spans));
            assert_true(VECTOR_PUSH(&stage->cuts, stage->spans->spans.count));
        } else if (message->payload == PAYLOAD_PROFILES) {
            assert_true(VECTOR_PUSH(&stage->batches, batch_retain(message->batch)));
        } else {
            assert_true(VECTOR_PUSH(&stage->others, message_share(message)));
        }
    }
    processor_output_free(output);
}

struct message stage_envelope(const struct stage *stage) {
    struct message message = {.resource = resource_new(), .ticket = ticket_retain(stage->ticket)};
    struct error err;
    assert_ok(tenant_set(&message.tenant, slice_of(stage->tenant), &err), &err);
    resource_set(message.resource, SLICE("service.name"), value_string(SLICE("shop")));
    if (stage->instance)
        resource_set(message.resource, SLICE("service.instance.id"), value_string(slice_of(stage->instance)));
    if (stage->language)
        resource_set(message.resource, SLICE("telemetry.sdk.language"),
                     value_string(slice_of(stage->language)));
    return message;
}

void stage_consume(struct stage *stage, struct message message) {
    struct processor_output output = {0};
    struct error err;
    assert_ok(ops()->consume(stage->shard, &message, stage->now_ns, &output, &err), &err);
    assert_int_equal(message.payload, PAYLOAD_NONE);
    collect(stage, &output);
}

void stage_send_batch(struct stage *stage, struct batch *batch) {
    struct message message = stage_envelope(stage);
    message.payload = PAYLOAD_PROFILES;
    message.batch = batch;
    stage->rows_in += batch_sample_rows(batch);
    stage_consume(stage, message);
}

void stage_send_list(struct stage *stage, struct span_list *list) {
    struct message message = stage_envelope(stage);
    message.signal = SIGNAL_TRACES;
    message.payload = PAYLOAD_SPANS;
    message.spans = list;
    stage->spans_in += list->spans.count;
    stage_consume(stage, message);
}

void stage_send_chunk(struct stage *stage, int64_t start, int64_t end) {
    stage_send_batch(stage, scene_chunk(&stage->scene, start, end));
}

void stage_send_span(struct stage *stage, uint64_t id) {
    struct span_list *list = span_list_new();
    scene_encode_span(&stage->scene, id, list);
    stage_send_list(stage, list);
}

void stage_send_spans(struct stage *stage) {
    struct span_list *list = span_list_new();
    for (size_t i = 1; i <= stage->scene.spans.count; i++)
        scene_encode_span(&stage->scene, stage->scene.first_id + i, list);
    stage_send_list(stage, list);
}

void stage_wait(struct stage *stage, int64_t ms) {
    struct processor_output output = {0};
    for (; ms > 0; ms -= TICK_MS) {
        stage->now_ns += MIN(ms, TICK_MS) * NS_PER_MS;
        ops()->tick(stage->shard, stage->now_ns, &output);
        VECTOR_EACH(message, &output.rerouted) stage_consume(stage, message_take(message));
        output.rerouted.count = 0;
    }
    collect(stage, &output);
}

void stage_flush(struct stage *stage) {
    struct processor_output output = {0};
    ops()->flush(stage->shard, stage->now_ns, &output);
    collect(stage, &output);
}

void stage_shed(struct stage *stage, size_t bytes) {
    struct processor_output output = {0};
    ops()->shed(stage->shard, bytes, stage->now_ns, &output);
    collect(stage, &output);
}

void stage_play(struct stage *stage, int64_t chunk_ms, int64_t end) {
    stage_send_spans(stage);
    for (int64_t start = 0; start < end; start += chunk_ms) stage_send_chunk(stage, start, start + chunk_ms);
}

struct holdings stage_holdings(const struct stage *stage) {
    return ops()->holdings(stage->shard);
}

uint64_t stage_outcomes(const struct stage *stage, enum correlate_outcome outcome) {
    return ((const struct shared_counts *)stage->component->state)->outcomes[outcome];
}

uint64_t stage_counter(const struct stage *stage, enum correlate_counter kind) {
    return ((const struct shared_counts *)stage->component->state)->counters[kind];
}

const struct span *stage_span(const struct stage *stage, uint64_t id) {
    VECTOR_EACH(span, &stage->spans->spans)
        if (id_number(span->span_id) == id) return span;
    return NULL;
}

const struct span *stage_named(const struct stage *stage, const char *name) {
    VECTOR_EACH(span, &stage->spans->spans)
        if (slice_is(otlp_span_name(span->bytes), name)) return span;
    fail_msg("no span is named %s", name);
    return NULL;
}

bool stage_is_inferred(const struct stage *stage, const struct span *span) {
    return slice_is(otlp_scope_name(span_list_scope_of(stage->spans, span)), "profgate.inferred");
}

const char *stage_attribute(struct stage *stage, const struct span *span, const char *key) {
    struct value value;
    assert_non_null(span);
    stage->text.size = 0;
    if (otlp_span_attribute(span->bytes, slice_of(key), &value)) value_append_text(&stage->text, value);
    return buffer_terminate(&stage->text);
}

static double scene_ms(int64_t time_ns) {
    return (double)(time_ns - SCENE_START_NS) / 1e6;
}

static void append_event(struct buffer *out, struct slice event) {
    struct cursor in = cursor_over(event);
    struct slice key;
    struct value value;
    buffer_printf(out, "%s%.*s", out->size ? " " : "", SLICE_ARGS(otlp_field_bytes(event, OTLP_EVENT_NAME)));
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(OTLP_EVENT_TIME, WIRE_FIXED64))
            buffer_printf(out, "@%g", scene_ms((int64_t)field.value));
    for (in = cursor_over(event); otlp_next_attribute(&in, OTLP_EVENT_ATTRIBUTES, &key, &value);) {
        buffer_byte(out, ':');
        value_append_text(out, value);
    }
}

const char *stage_events(struct stage *stage, const struct span *span) {
    struct cursor in = cursor_over(span->bytes);
    stage->text.size = 0;
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(OTLP_SPAN_EVENTS, WIRE_BYTES)) append_event(&stage->text, field.bytes);
    return buffer_terminate(&stage->text);
}

static bool is_shown(const struct stage *stage, const struct span *span) {
    struct value cause;
    return stage->shows_waits || !otlp_span_attribute(span->bytes, SLICE("profgate.wait"), &cause);
}

size_t stage_span_count(const struct stage *stage) {
    size_t count = 0;
    VECTOR_EACH(span, &stage->spans->spans) count += is_shown(stage, span);
    return count;
}

static bool comes_before(const struct span *a, const struct span *b) {
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a < b;
}

static const struct span *next_child(const struct stage *stage, uint64_t id, const struct span *after) {
    const struct span *next = NULL;
    VECTOR_EACH(span, &stage->spans->spans) {
        if (id_number(span->parent_id) == id && is_shown(stage, span) &&
            (!after || comes_before(after, span)) && (!next || comes_before(span, next)))
            next = span;
    }
    return next;
}

static void append_children(struct stage *stage, uint64_t id) {
    const char *separator = "";
    for (const struct span *child = next_child(stage, id, NULL); child;
         child = next_child(stage, id, child), separator = ", ") {
        buffer_printf(&stage->text, "%s%.*s", separator, SLICE_ARGS(otlp_span_name(child->bytes)));
        if (stage_is_inferred(stage, child))
            buffer_printf(&stage->text, " %g-%g", scene_ms(child->start_ns), scene_ms(child->end_ns));
        if (!next_child(stage, id_number(child->span_id), NULL)) continue;
        buffer_text(&stage->text, " (");
        append_children(stage, id_number(child->span_id));
        buffer_text(&stage->text, ")");
    }
}

const char *stage_tree(struct stage *stage, uint64_t id) {
    stage->text.size = 0;
    append_children(stage, id);
    return buffer_terminate(&stage->text);
}

typedef bool sample_test(const struct dictionary *dictionary, const struct sample *sample,
                         const void *wanted);

static int64_t total_where(const struct stage *stage, sample_test *test, const void *wanted) {
    int64_t total = 0;
    VECTOR_EACH(batch, &stage->batches) {
        VECTOR_EACH(sample, &(*batch)->profiles.items[0]->samples) {
            if (!test || test(&(*batch)->dictionary, sample, wanted)) total += sample->value;
        }
    }
    return total / NS_PER_MS;
}

int64_t stage_profile_total(const struct stage *stage) {
    return total_where(stage, NULL, NULL);
}

static bool has_link(const struct dictionary *dictionary, const struct sample *sample, const void *wanted) {
    const struct link *link = &dictionary->links.items[sample->link];
    uint64_t ids[] = {id_number(link->span_id), id_number(link->root_id),
                      id_number(link->trace_id + SPAN_ID_SIZE)};
    return memcmp(ids, wanted, sizeof ids) == 0;
}

int64_t stage_linked_total(const struct stage *stage, uint64_t span, uint64_t root, uint64_t trace) {
    return total_where(stage, has_link, (uint64_t[]){span, root, trace});
}

static bool has_attribute(const struct dictionary *dictionary, const struct sample *sample,
                          const void *wanted) {
    const char *const *pair = wanted;
    const struct value *value = dictionary_list_get(dictionary, sample->attributes, slice_of(pair[0]));
    return value && slice_is(value->text, pair[1]);
}

int64_t stage_attribute_total(const struct stage *stage, const char *key, const char *value) {
    return total_where(stage, has_attribute, (const char *[]){key, value});
}
