#include "formats/jfr/labels.h"

#include "base/text.h"
#include "base/wire.h"

#define CALLER_KEY "profgate.caller"
#define TRACE_DIGITS ((size_t)2 * TRACE_ID_SIZE)
#define SPAN_DIGITS ((size_t)2 * SPAN_ID_SIZE)

void label_reader_free(struct label_reader *labels) {
    labels->batch->dictionary.failed |= labels->key.failed || labels->text.failed;
    map_free(&labels->tags);
    map_free(&labels->endpoints);
    map_free(&labels->strings);
    map_free(&labels->contexts);
    VECTOR_FREE(&labels->entries);
    VECTOR_FREE(&labels->frames);
    buffer_free(&labels->key);
    buffer_free(&labels->text);
}

static uint32_t text_attribute(struct label_reader *labels, struct slice key, struct slice text) {
    labels->resolver->chunk->text_budget -= (int64_t)(key.size + text.size);
    if (labels->resolver->chunk->text_budget < 0) return 0;
    return dictionary_add_attribute(&labels->batch->dictionary, key, value_string(text), SLICE(""));
}

/* An entry of a protobuf map whose key is a number. */
static bool read_map_entry(struct slice bytes, uint64_t *key, struct wire_field *value) {
    struct cursor in = cursor_over(bytes);
    *key = 0;
    *value = (struct wire_field){0};
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(1, WIRE_VARINT)) *key = field.value;
        if (field.tag >> 3 == 2) *value = field;
    }
    return !in.failed;
}

static void index_snapshot(struct label_reader *labels, struct slice snapshot) {
    struct cursor in = cursor_over(snapshot);
    for (struct wire_field field, value; wire_next(&in, &field);) {
        struct map *map = field.tag == WIRE_TAG(1, WIRE_BYTES)   ? &labels->contexts
                          : field.tag == WIRE_TAG(2, WIRE_BYTES) ? &labels->strings
                                                                 : NULL;
        uint64_t id;
        if (!map) continue;
        if (!read_map_entry(field.bytes, &id, &value)) cursor_fail(&in);
        if (!VECTOR_PUSH(&labels->entries, (struct snapshot_entry){.bytes = value.bytes}) ||
            !map_put(map, id, labels->entries.count))
            labels->batch->dictionary.failed = true;
    }
    labels->resolver->chunk->text_budget += (int64_t)(32 * snapshot.size);
    if (in.failed)
        jfr_chunk_note_damage(labels->resolver->chunk,
                              "the label snapshot is corrupt, so samples may lack their labels");
}

void labels_prepare(struct label_reader *labels, struct slice snapshot) {
    struct jfr_chunk *chunk = labels->resolver->chunk;
    index_snapshot(labels, snapshot);
    if (chunk->metadata->producer != PRODUCER_DATADOG) return;
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, SLICE("datadog.Endpoint"))};
    while (jfr_events_next(chunk, &events)) {
        uint32_t attribute = text_attribute(labels, SLICE("endpoint"),
                                            jfr_text(chunk, events.plan, events.slots, ENDPOINT_NAME));
        if (attribute && events.slots[SLOT_ROOT_ID] &&
            !map_put(&labels->endpoints, events.slots[SLOT_ROOT_ID], attribute))
            labels->batch->dictionary.failed = true;
    }
}

static struct slice snapshot_string(const struct label_reader *labels, uint64_t id) {
    uint64_t found = map_get(&labels->strings, id);
    return found ? labels->entries.items[found - 1].bytes : SLICE("");
}

static const struct snapshot_entry *snapshot_context(struct label_reader *labels, uint64_t id) {
    uint64_t found = map_get(&labels->contexts, id);
    struct snapshot_entry *context = found ? &labels->entries.items[found - 1] : NULL;
    if (!context || context->resolved) return context;
    context->resolved = true;
    uint32_t attributes[DICTIONARY_MOST_LIST_ATTRIBUTES];
    size_t count = 0;
    struct cursor in = cursor_over(context->bytes);
    for (struct wire_field field, value; count < COUNT_OF(attributes) && wire_next(&in, &field);) {
        uint64_t key_id, span_id;
        if (field.tag != WIRE_TAG(1, WIRE_BYTES) || !read_map_entry(field.bytes, &key_id, &value)) continue;
        struct slice key = snapshot_string(labels, key_id), text = snapshot_string(labels, value.value);
        /* Before it had a field for the span's ID, pyroscope-java made it a label. */
        if ((slice_is(key, "profile_id") || slice_is(key, "span_id")) &&
            hex_decode(text, (uint8_t *)&span_id, sizeof span_id)) {
            context->span_id = __builtin_bswap64(span_id);
        } else {
            attributes[count++] = text_attribute(labels, key, text);
        }
    }
    context->attributes =
        count ? dictionary_add_attribute_list(&labels->batch->dictionary, attributes, count) : 0;
    return context;
}

static void put_id(uint8_t *id, uint64_t number) {
    number = __builtin_bswap64(number);
    memcpy(id, &number, sizeof number);
}

static void resolve_inline(struct label_reader *labels, const uint64_t *slots) {
    struct dictionary *dictionary = &labels->batch->dictionary;
    const struct snapshot_entry *context =
        slots[SLOT_CONTEXT] ? snapshot_context(labels, slots[SLOT_CONTEXT]) : NULL;
    uint32_t attributes = context ? context->attributes : 0;
    struct slice span_name =
        slots[SLOT_SPAN_NAME] ? snapshot_string(labels, slots[SLOT_SPAN_NAME]) : SLICE("");
    if (span_name.size)
        attributes = dictionary_list_with(dictionary, attributes,
                                          text_attribute(labels, SLICE("span_name"), span_name));
    uint32_t endpoint = (uint32_t)map_get(&labels->endpoints, slots[SLOT_ROOT_ID]);
    labels->last.attributes = endpoint ? dictionary_list_with(dictionary, attributes, endpoint) : attributes;
    uint64_t span_id = slots[SLOT_SPAN_ID] || !context ? slots[SLOT_SPAN_ID] : context->span_id;
    struct link link = {0};
    put_id(link.trace_id, slots[SLOT_TRACE_HIGH]);
    put_id(link.trace_id + sizeof(uint64_t), slots[SLOT_TRACE_LOW]);
    put_id(link.span_id, span_id);
    put_id(link.root_id, slots[SLOT_ROOT_ID]);
    labels->last.link = span_id ? dictionary_add_link(dictionary, &link) : 0;
}

void labels_read_inline(struct label_reader *labels, const uint64_t *slots, struct sample *sample) {
    if (memcmp(labels->last.fields, &slots[SLOT_SPAN_ID], sizeof labels->last.fields) != 0) {
        memcpy(labels->last.fields, &slots[SLOT_SPAN_ID], sizeof labels->last.fields);
        resolve_inline(labels, slots);
    }
    sample->link = labels->last.link;
    sample->attributes =
        dictionary_join_lists(&labels->batch->dictionary, sample->attributes, labels->last.attributes);
}

/* `pkg.Class.method:line;...`, leaf first. */
static uint32_t read_caller(struct label_reader *labels, struct slice frames) {
    struct resolver *resolver = labels->resolver;
    labels->frames.count = 0;
    while (frames.size && labels->frames.count < resolver->max_depth) {
        struct slice frame = slice_split(&frames, ';');
        size_t colon = slice_find_last(frame, ':');
        int64_t line = 0;
        if (colon != SLICE_NOT_FOUND && text_parse_integer(slice_skip(frame, colon + 1), &line))
            frame.size = colon;
        size_t dot = slice_find_last(frame, '.');
        if (dot == SLICE_NOT_FOUND) continue;
        resolve_class_text(resolver, slice_head(frame, dot));
        buffer_append(&resolver->name, slice_skip(frame, dot));
        uint32_t location = dictionary_add_frame(resolver->dictionary, buffer_slice(&resolver->name),
                                                 line > 0 ? (int32_t)line : 0, FRAME_JAVA);
        resolver->dictionary->failed |= !VECTOR_PUSH(&labels->frames, location);
    }
    return dictionary_add_stack(resolver->dictionary, labels->frames.items, labels->frames.count);
}

static struct slice decoded(struct buffer *storage, struct slice text) {
    storage->size = 0;
    percent_decode(storage, text, false);
    return buffer_slice(storage);
}

static void read_query(struct label_reader *labels, struct slice query, struct activation *activation) {
    uint32_t attributes[DICTIONARY_MOST_LIST_ATTRIBUTES];
    size_t count = 0;
    while (query.size && count < COUNT_OF(attributes)) {
        struct slice pair = slice_split(&query, '&'), key = decoded(&labels->key, slice_split(&pair, '='));
        if (slice_is(key, CALLER_KEY)) {
            activation->caller = read_caller(labels, decoded(&labels->text, pair));
        } else {
            attributes[count++] = text_attribute(labels, key, decoded(&labels->text, pair));
        }
    }
    if (count)
        activation->attributes = dictionary_add_attribute_list(&labels->batch->dictionary, attributes, count);
}

static bool take_id(struct slice *text, uint8_t id[SPAN_ID_SIZE]) {
    uint8_t bytes[SPAN_ID_SIZE];
    if (!slice_starts_with(*text, SLICE("-")) ||
        !hex_decode(slice_head(slice_skip(*text, 1), SPAN_DIGITS), bytes, sizeof bytes))
        return false;
    memcpy(id, bytes, sizeof bytes);
    *text = slice_skip(*text, 1 + SPAN_DIGITS);
    return true;
}

static uint32_t add_link(struct label_reader *labels, const struct link *link) {
    return id_is_zero(link->span_id, SPAN_ID_SIZE) ? 0
                                                   : dictionary_add_link(&labels->batch->dictionary, link);
}

/* TRACE-SPAN[-ROOT][!][~][+][?key=value&...] */
static bool parse_tag(struct label_reader *labels, struct slice tag, struct activation *activation) {
    struct link link = {0};
    struct slice ids = slice_split(&tag, '?');
    if (!hex_decode(slice_head(ids, TRACE_DIGITS), link.trace_id, TRACE_ID_SIZE)) return false;
    ids = slice_skip(ids, TRACE_DIGITS);
    if (!take_id(&ids, link.span_id)) return false;
    take_id(&ids, link.root_id);
    for (size_t i = 0; i < ids.size; i++) {
        link.unsampled |= ids.data[i] == '!';
        activation->resumes |= ids.data[i] == '~';
        activation->open |= ids.data[i] == '+';
    }
    activation->link = add_link(labels, &link);
    read_query(labels, tag, activation);
    return true;
}

static bool read_tag(struct label_reader *labels, const struct jfr_plan *plan, const uint64_t *slots,
                     struct activation *activation) {
    bool is_pooled = plan->fields[SPAN_TAG] && plan->fields[SPAN_TAG]->shape == SHAPE_KEY;
    uint64_t known = is_pooled ? map_get(&labels->tags, slots[SPAN_TAG]) : 0;
    if (known && known <= labels->batch->activations.count) {
        *activation = labels->batch->activations.items[known - 1];
        return true;
    }
    struct slice tag = jfr_text(labels->resolver->chunk, plan, slots, SPAN_TAG);
    if (!parse_tag(labels, tag, activation)) return false;
    /* Only labels make a tag dear enough to remember. */
    if (is_pooled && (activation->attributes || activation->caller) &&
        !map_put(&labels->tags, slots[SPAN_TAG], labels->batch->activations.count + 1))
        labels->batch->dictionary.failed = true;
    return true;
}

static bool read_scope(struct label_reader *labels, const struct jfr_plan *plan, const uint64_t *slots,
                       struct activation *activation) {
    struct jfr_chunk *chunk = labels->resolver->chunk;
    struct link link = {0};
    if (!hex_decode(jfr_text(chunk, plan, slots, SCOPE_TRACE_ID), link.trace_id, TRACE_ID_SIZE) ||
        !hex_decode(jfr_text(chunk, plan, slots, SCOPE_SPAN_ID), link.span_id, SPAN_ID_SIZE))
        return false;
    activation->link = add_link(labels, &link);
    return true;
}

void labels_read_activation(struct label_reader *labels, const struct jfr_plan *plan,
                            const struct bound_field *thread, const uint64_t *slots) {
    struct jfr_chunk *chunk = labels->resolver->chunk;
    struct activation activation = {0};
    if (!(plan->meaning == MEANS_SPAN ? read_tag : read_scope)(labels, plan, slots, &activation)) return;
    activation.thread = resolve_thread(labels->resolver, thread, slots[SLOT_THREAD]);
    activation.start_ns = jfr_event_time_ns(chunk, plan, slots);
    activation.end_ns = jfr_event_end_ns(chunk, plan, slots);
    labels->batch->dictionary.failed |= !VECTOR_PUSH(&labels->batch->activations, activation);
}
