#include "correlate/scene.h"

#include "base/text.h"
#include "formats/otlp/span.h"
#include "model/labelling.h"
#include "unit.h"

#include <stdio.h>

#define MOST_FRAMES 400

const struct scene_span *scene_span(const struct scene *scene, uint64_t id) {
    return &scene->spans.items[id - scene->first_id - 1];
}

static bool has_local_parent(const struct scene *scene, const struct scene_span *span) {
    return !span->remote_parent && span->parent > scene->first_id &&
           span->parent - scene->first_id <= (size_t)(span - scene->spans.items);
}

uint64_t scene_add_span(struct scene *scene, struct scene_span span) {
    assert_true(VECTOR_PUSH(&scene->spans, span));
    uint64_t id = scene->first_id + scene->spans.count;
    struct scene_span *added = &scene->spans.items[scene->spans.count - 1];
    if (!added->trace)
        added->trace = has_local_parent(scene, added) ? scene_span(scene, span.parent)->trace : id;
    if (span.thread) scene_activate(scene, id, span.thread, span.start, span.end);
    return id;
}

void scene_run(struct scene *scene, uint32_t thread, int64_t start, int64_t end, const char *stack) {
    assert_true(VECTOR_PUSH(&scene->steps, (struct scene_step){thread, start, end, stack}));
}

void scene_activate(struct scene *scene, uint64_t span, uint32_t thread, int64_t start, int64_t end) {
    assert_true(VECTOR_PUSH(&scene->activations, (struct scene_activation){span, thread, start, end}));
}

void scene_add_event(struct scene *scene, struct scene_event event) {
    assert_true(VECTOR_PUSH(&scene->events, event));
}

void scene_hold_up(struct scene *scene, struct holdup in_milliseconds) {
    assert_true(VECTOR_PUSH(&scene->holdups, in_milliseconds));
}

void scene_free(struct scene *scene) {
    VECTOR_FREE(&scene->holdups);
    VECTOR_FREE(&scene->spans);
    VECTOR_FREE(&scene->steps);
    VECTOR_FREE(&scene->activations);
    VECTOR_FREE(&scene->events);
}

static int64_t recorded(const struct scene *scene, int64_t ms) {
    return SCENE_START_NS + ms * NS_PER_MS + scene->clock_ahead_ns;
}

static uint32_t add_frame(struct dictionary *dictionary, struct slice text) {
    struct slice name = slice_split(&text, ':');
    int64_t line = 0;
    char full[256];
    if (text.size) assert_true(text_parse_integer(text, &line));
    if (slice_is(name, "sleep")) name = SLICE("java.lang.Thread.sleep");
    if (slice_is(name, "park")) name = SLICE("java.util.concurrent.locks.LockSupport.park");
    size_t dot = slice_find(name, SLICE("."));
    if (dot == SLICE_NOT_FOUND) return dictionary_add_frame(dictionary, name, 0, FRAME_NATIVE);
    snprintf(full, sizeof full, "%s%.*s", dot == slice_find_last(name, '.') ? "com.example." : "",
             SLICE_ARGS(name));
    return dictionary_add_frame(dictionary, slice_of(full), (int32_t)line, FRAME_COMPILED);
}

static uint32_t add_stack(struct dictionary *dictionary, const char *text) {
    uint32_t frames[MOST_FRAMES];
    size_t first = MOST_FRAMES;
    if (text[0] != '!') frames[--first] = add_frame(dictionary, SLICE("java.lang.Thread.run"));
    for (struct slice rest = slice_of(text + (text[0] == '!')); rest.size;)
        frames[--first] = add_frame(dictionary, slice_split(&rest, ' '));
    return dictionary_add_stack(dictionary, frames + first, MOST_FRAMES - first);
}

static uint32_t add_thread(struct dictionary *dictionary, uint32_t thread) {
    return dictionary_add_thread(dictionary, &(struct thread){.java_id = thread});
}

static uint32_t one_attribute(struct dictionary *dictionary, const char *key, const char *value) {
    return dictionary_list_with(
        dictionary, 0,
        dictionary_add_attribute(dictionary, slice_of(key), value_string(slice_of(value)), SLICE("")));
}

static uint32_t add_link(const struct scene *scene, struct dictionary *dictionary, uint64_t id) {
    if (!id) return 0;
    uint64_t root = id;
    while (has_local_parent(scene, scene_span(scene, root))) root = scene_span(scene, root)->parent;
    struct link link = {.unsampled = scene_span(scene, id)->unsampled};
    memcpy(link.span_id, scene->style == STYLE_PYROSCOPE ? &root : &id, SPAN_ID_SIZE);
    if (scene->style == STYLE_AGENT || scene->style == STYLE_DATADOG)
        memcpy(link.root_id, &root, SPAN_ID_SIZE);
    if (scene->style == STYLE_AGENT || scene->style == STYLE_SPAN_API)
        memcpy(link.trace_id + SPAN_ID_SIZE, &scene_span(scene, id)->trace, SPAN_ID_SIZE);
    return dictionary_add_link(dictionary, &link);
}

static void add_step(const struct scene *scene, struct batch *batch, struct profile *profile,
                     const struct scene_step *step) {
    int64_t period = profile->period, half = period / 2, origin = recorded(scene, 0);
    int64_t from = MAX(recorded(scene, step->start), batch->start_ns),
            until = MIN(recorded(scene, step->end), batch->end_ns);
    int64_t first = origin + half + (from - origin - half + period - 1) / period * period;
    bool sleeps = slice_ends_with(slice_of(step->stack), SLICE("sleep")) ||
                  slice_ends_with(slice_of(step->stack), SLICE("park"));
    if (first >= until || (sleeps && scene->cpu_only)) return;
    struct sample sample = {.value = period,
                            .count = 1,
                            .stack = add_stack(&batch->dictionary, step->stack),
                            .thread = add_thread(&batch->dictionary, step->thread),
                            .attributes = one_attribute(&batch->dictionary, ATTRIBUTE_THREAD_STATE,
                                                        sleeps ? "sleeping" : "runnable")};
    if (sleeps && scene->batches_sleep) {
        sample.count = (until - 1 - first) / period + 1;
        sample.span_ns = (sample.count - 1) * period;
        sample.value *= sample.count;
    }
    for (sample.time_ns = first; sample.time_ns < until; sample.time_ns += sample.value) {
        uint64_t seed = (uint64_t)(sample.time_ns - origin) + step->thread;
        if (random_below(&seed, 100) >= scene->lost_percent) batch_add_sample(batch, profile, sample);
    }
}

static void add_event(const struct scene *scene, struct batch *batch, const struct scene_event *event) {
    struct dictionary *dictionary = &batch->dictionary;
    int64_t start_ns = recorded(scene, event->start),
            value = event->value * (event->kind == PROFILE_ALLOC_SAMPLE ? 1 : NS_PER_MS);
    if (start_ns < batch->start_ns || start_ns >= batch->end_ns) return;
    if (event->kind == PROFILE_OTHER) {
        assert_true(VECTOR_PUSH(
            &batch->pauses, (struct gc_pause){start_ns, start_ns + value,
                                              dictionary_add_string(dictionary, slice_of(event->name)), 0}));
        return;
    }
    batch_add_sample(
        batch, batch_profile_for(batch, batch_profile_type(batch, event->kind)),
        (struct sample){.time_ns = start_ns,
                        .value = value,
                        .count = 1,
                        .stack = add_stack(dictionary, "Any.method"),
                        .thread = add_thread(dictionary, event->thread),
                        .attributes = one_attribute(dictionary, ATTRIBUTE_OBJECT_CLASS, event->name)});
}

static void add_activation(const struct scene *scene, struct batch *batch,
                           const struct scene_activation *source) {
    struct activation activation = {.start_ns = recorded(scene, source->start),
                                    .end_ns = recorded(scene, source->end)};
    if (activation.start_ns >= batch->end_ns || activation.end_ns <= batch->start_ns) return;
    activation.open = activation.end_ns > batch->end_ns;
    if (activation.open && scene->style == STYLE_SPAN_API) return;
    activation.end_ns = MIN(activation.end_ns, batch->end_ns);
    activation.thread = add_thread(&batch->dictionary, source->thread);
    activation.link = add_link(scene, &batch->dictionary, source->span);
    assert_true(VECTOR_PUSH(&batch->activations, activation));
}

static void add_holdup(const struct scene *scene, struct batch *batch, struct holdup holdup) {
    holdup.start_ns = recorded(scene, holdup.start_ns);
    holdup.end_ns = recorded(scene, holdup.end_ns);
    holdup.cpu_ns *= NS_PER_MS;
    if (holdup.end_ns > batch->start_ns && holdup.end_ns <= batch->end_ns)
        assert_true(VECTOR_PUSH(&batch->holdups, holdup));
}

struct batch *scene_chunk(const struct scene *scene, int64_t start, int64_t end) {
    struct batch *batch = batch_new();
    struct error err;
    batch->start_ns = recorded(scene, start);
    batch->end_ns = recorded(scene, end);
    batch->labels = scene->style == STYLE_NONE       ? LABELS_NONE
                    : scene->style == STYLE_SPAN_API ? LABELS_MAY_FOLLOW
                                                     : LABELS_COMPLETE;
    struct profile *profile =
        batch_add_profile(batch, batch_profile_type(batch, scene->cpu_only ? PROFILE_CPU : PROFILE_WALL));
    profile->period = (scene->interval ? scene->interval : 10) * NS_PER_MS;
    VECTOR_EACH(step, &scene->steps) add_step(scene, batch, profile, step);
    VECTOR_EACH(event, &scene->events) add_event(scene, batch, event);
    VECTOR_EACH(holdup, &scene->holdups) add_holdup(scene, batch, *holdup);
    VECTOR_EACH(activation, &scene->activations)
        if (scene->style != STYLE_NONE) add_activation(scene, batch, activation);
    assert_ok(batch_label_samples(batch, &err), &err);
    if (scene->style == STYLE_DATADOG || scene->style == STYLE_PYROSCOPE) batch->activations.count = 0;
    return batch;
}

static void write_text_attribute(struct buffer *out, const char *key, struct slice text) {
    otlp_attribute_write(out, OTLP_SPAN_ATTRIBUTES, slice_of(key), value_string(text));
}

void scene_encode_span(const struct scene *scene, uint64_t id, struct span_list *list) {
    const struct scene_span *source = scene_span(scene, id);
    uint64_t trace[2] = {0, source->trace};
    struct buffer bytes = {0}, scope = {0};
    wire_write_bytes(&bytes, OTLP_SPAN_TRACE_ID, slice_from(trace, sizeof trace));
    wire_write_bytes(&bytes, OTLP_SPAN_ID, slice_from(&id, sizeof id));
    wire_write_bytes(&bytes, OTLP_SPAN_TRACE_STATE, SLICE(SCENE_TRACE_STATE));
    if (source->parent) wire_write_bytes(&bytes, OTLP_SPAN_PARENT_ID, slice_from(&source->parent, sizeof id));
    wire_write_bytes(&bytes, OTLP_SPAN_NAME, slice_of(source->name));
    wire_write_varint(&bytes, OTLP_SPAN_KIND, source->kind ? source->kind : SPAN_KIND_INTERNAL);
    wire_write_fixed64(&bytes, OTLP_SPAN_START, (uint64_t)(SCENE_START_NS + source->start * NS_PER_MS));
    wire_write_fixed64(&bytes, OTLP_SPAN_END, (uint64_t)(SCENE_START_NS + source->end * NS_PER_MS));
    if (source->route) write_text_attribute(&bytes, "http.route", slice_of(source->route));
    if (source->thread_attribute)
        otlp_attribute_write(&bytes, OTLP_SPAN_ATTRIBUTES, SLICE("thread.id"),
                             value_int(source->thread_attribute));
    for (size_t end = bytes.size + source->padding, i = 0; bytes.size < end; i++) {
        char key[32];
        snprintf(key, sizeof key, "attribute.%zu", i);
        write_text_attribute(&bytes, key, SLICE("of a usual length"));
    }
    if (source->failed) wire_write_bytes(&bytes, OTLP_SPAN_STATUS, SLICE("\x18\x02"));
    wire_write_fixed32(&bytes, OTLP_SPAN_FLAGS,
                       SPAN_FLAG_KNOWS_REMOTE | (source->unsampled ? 0 : SPAN_FLAG_SAMPLED) |
                           (source->remote_parent ? SPAN_FLAG_REMOTE_PARENT : 0));
    wire_write_varint(&bytes, 99, 7); /* A field from the future. */
    otlp_scope_write(&scope, slice_of(source->scope ? source->scope : "manual"), SLICE(""));
    struct span span;
    assert_true(otlp_span_parse(buffer_slice(&bytes), &span) &&
                span_list_add(list, &span, buffer_slice(&scope)));
    buffer_free(&bytes);
    buffer_free(&scope);
}
