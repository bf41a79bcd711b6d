#include "sketch.h"

#include "base/text.h"
#include "formats/otlp/span.h"

#include <inttypes.h>

static void assert_written(struct buffer *text, const char *expected) {
    assert_text(buffer_slice(text), expected);
    buffer_free(text);
}

static uint32_t sketch_stack(struct dictionary *dictionary, struct slice names) {
    uint32_t frames[64];
    size_t leaf = COUNT_OF(frames);
    while (names.size)
        frames[--leaf] = dictionary_add_frame(dictionary, slice_split(&names, ';'), 0, FRAME_JAVA);
    return dictionary_add_stack(dictionary, frames + leaf, COUNT_OF(frames) - leaf);
}

static void sketch_label(struct dictionary *dictionary, struct slice text, struct sample *sample) {
    struct slice key = slice_split(&text, '=');
    if (slice_is(key, "thread"))
        sample->thread = dictionary_add_thread(
            dictionary, &(struct thread){.name = dictionary_add_string(dictionary, text)});
    else if (slice_is(key, "span"))
        sample->link =
            dictionary_add_link(dictionary, &(struct link){.trace_id = {1}, .span_id = {text.data[0] - '0'}});
    else
        sample->attributes =
            dictionary_list_with(dictionary, sample->attributes,
                                 dictionary_add_attribute(dictionary, key, value_string(text), SLICE("")));
}

struct batch *sketch_batch(int64_t start_s, const char *lines) {
    struct batch *batch = batch_new();
    batch_widen_window(batch, start_s * NS_PER_S, (start_s + 10) * NS_PER_S);
    for (struct slice rest = slice_of(lines); rest.size;) {
        struct slice line = slice_split(&rest, '\n'), type = slice_split(&line, ' ');
        enum profile_kind kind = 0;
        while (kind < PROFILE_OTHER && !slice_is(type, profile_kind_info(kind)->type)) kind++;
        struct sample sample = {.time_ns = batch->start_ns,
                                .count = 1,
                                .stack = sketch_stack(&batch->dictionary, slice_split(&line, ' '))};
        assert_true(kind < PROFILE_OTHER && text_parse_integer(slice_split(&line, ' '), &sample.value));
        while (line.size) sketch_label(&batch->dictionary, slice_split(&line, ' '), &sample);
        batch_add_sample(batch, batch_profile_for(batch, batch_profile_type(batch, kind)), sample);
    }
    return batch;
}

static void append_pair(struct buffer *out, struct slice key, struct value value) {
    buffer_printf(out, "%s%.*s=", out->size ? " " : "", SLICE_ARGS(key));
    value_append_text(out, value);
}

static void append_row(struct buffer *out, const struct dictionary *dictionary, const struct sample *sample) {
    struct indices frames = dictionary_stack(dictionary, sample->stack);
    for (size_t i = frames.count; i > 0; i--) {
        buffer_byte(out, i == frames.count ? ' ' : ';');
        dictionary_append_frame_name(dictionary, frames.items[i - 1], out);
    }
    buffer_printf(out, " %" PRId64, sample->value);
    uint32_t thread = dictionary->threads.items[sample->thread].name;
    if (thread) append_pair(out, SLICE("thread"), value_string(dictionary_string(dictionary, thread)));
    if (sample->link)
        append_pair(out, SLICE("span"), value_int(dictionary->links.items[sample->link].span_id[0]));
    struct indices labels = dictionary_attribute_list(dictionary, sample->attributes);
    for (size_t i = 0; i < labels.count; i++) {
        const struct attribute *label = &dictionary->attributes.items[labels.items[i]];
        append_pair(out, dictionary_string(dictionary, label->key), label->value);
    }
}

void assert_batch(const struct batch *batch, const char *lines) {
    struct buffer text = {0};
    VECTOR_EACH(profile, &batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            buffer_printf(&text, "%s%.*s", text.size ? "\n" : "",
                          SLICE_ARGS(dictionary_string(&batch->dictionary, (*profile)->type.type)));
            append_row(&text, &batch->dictionary, sample);
        }
    }
    assert_written(&text, lines);
}

struct resource *sketch_resource(const char *attributes) {
    struct resource *resource = resource_new();
    for (struct slice rest = slice_of(attributes); rest.size;) {
        struct slice text = slice_split(&rest, ' '), key = slice_split(&text, '=');
        assert_true(resource_set(resource, key, value_string(text)));
    }
    return resource;
}

void assert_resource(const struct resource *resource, const char *attributes) {
    struct buffer text = {0};
    VECTOR_EACH(attribute, &resource->attributes) append_pair(&text, attribute->key, attribute->value);
    assert_written(&text, attributes);
}

struct buffer sketch_json(const char *json) {
    struct buffer text = {0};
    for (; *json; json++) buffer_byte(&text, *json == '\'' ? '"' : (uint8_t)*json);
    return text;
}

struct buffer sketch_protobuf(enum otlp_message message, const char *json) {
    struct buffer text = sketch_json(json), protobuf = {0};
    struct error err;
    assert_ok(otlp_from_json(message, buffer_slice(&text), &protobuf, &err), &err);
    buffer_free(&text);
    return protobuf;
}

void assert_json(enum otlp_message message, struct slice protobuf, const char *json) {
    struct buffer expected = sketch_json(json), text = {0};
    struct error err;
    assert_ok(otlp_to_json(message, protobuf, &text, &err), &err);
    assert_written(&text, buffer_terminate(&expected));
    buffer_free(&expected);
}

static struct message sketch_envelope(enum signal signal, enum payload payload, const char *tenant,
                                      const char *resource) {
    struct message message = {.signal = signal, .payload = payload, .resource = sketch_resource(resource)};
    struct error err;
    assert_ok(tenant_set(&message.tenant, slice_of(tenant), &err), &err);
    return message;
}

struct message sketch_spans(const char *tenant, const char *resource, const char *names) {
    struct message message = sketch_envelope(SIGNAL_TRACES, PAYLOAD_SPANS, tenant, resource);
    message.spans = span_list_new();
    for (struct slice rest = slice_of(names); rest.size;) {
        struct buffer bytes = {0};
        struct span span;
        wire_write_bytes(&bytes, OTLP_SPAN_ID, SLICE("12345678"));
        wire_write_bytes(&bytes, OTLP_SPAN_NAME, slice_split(&rest, ' '));
        assert_true(otlp_span_parse(buffer_slice(&bytes), &span) &&
                    span_list_add(message.spans, &span, SLICE("")));
        buffer_free(&bytes);
    }
    return message;
}

struct message sketch_profiles(const char *tenant, const char *resource, int64_t start_s, const char *lines) {
    struct message message = sketch_envelope(SIGNAL_PROFILES, PAYLOAD_PROFILES, tenant, resource);
    message.batch = sketch_batch(start_s, lines);
    return message;
}

void assert_span_names(const struct span_list *list, const char *names) {
    struct buffer text = {0};
    VECTOR_EACH(span, &list->spans)
        buffer_printf(&text, "%s%.*s", text.size ? " " : "", SLICE_ARGS(otlp_span_name(span->bytes)));
    assert_written(&text, names);
}
