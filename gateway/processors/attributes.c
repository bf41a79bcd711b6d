/* processors/attributes.c: changes the attributes of spans and samples. */
#include "base/map.h"
#include "formats/common/indexed.h"
#include "formats/otlp/span.h"
#include "model/merge.h"
#include "pipeline/api/processor.h"
#include "processors/common/actions.h"
#include "processors/common/selector.h"

#define ATTRIBUTE_TAG WIRE_TAG(OTLP_SPAN_ATTRIBUTES, WIRE_BYTES)

struct attributes_settings {
    struct setting_list actions;
    struct match_rules rules;
};

static const struct setting rows[] = {
    {SETTING("actions", SETTING_GROUP_LIST, struct attributes_settings, actions), .required = true,
     .group = &action_group, .help = "Applied in this order."},
    {.type = SETTING_INLINE,
     .offset = offsetof(struct attributes_settings, rules),
     .group = &match_rules_group},
    {0},
};

struct attributes_work {
    const struct setting_list *actions;
    struct message *message;
    struct selector selector;
    struct draft draft;
    struct map results; /* From a thread and an attribute list to the changed pair, plus 1. */
};

/* Gives whether `out` holds a changed span. */
static bool change_span(struct attributes_work *work, struct slice bytes, struct buffer *out) {
    struct draft *draft = &work->draft;
    draft_clear(draft);
    out->size = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        struct slice key;
        struct value value;
        if (field.tag == ATTRIBUTE_TAG && otlp_attribute_read(field.bytes, &key, &value))
            draft_add(draft, key, value, field.whole);
        else
            buffer_append(out, field.whole);
    }
    if (!actions_apply(work->actions, &work->message->tenant, draft)) return false;
    VECTOR_EACH(attribute, &draft->attributes) {
        if (attribute->origin.size)
            buffer_append(out, attribute->origin);
        else
            otlp_attribute_write(out, OTLP_SPAN_ATTRIBUTES, attribute->key, attribute->value);
    }
    return true;
}

static bool change_spans(struct attributes_work *work, struct error *err) {
    if (!span_list_own(&work->message->spans, err)) return false;
    struct span_list *list = work->message->spans;
    struct buffer changed = {0};
    VECTOR_EACH(span, &list->spans) {
        if (selector_takes_span(&work->selector, span) && change_span(work, span->bytes, &changed))
            span->bytes = arena_copy(&list->arena, buffer_slice(&changed));
    }
    bool ok = !changed.failed && !list->arena.failed;
    buffer_free(&changed);
    return ok || error_no_memory(err);
}

/* A sample's thread leaves as two attributes, so actions see it as those. */
static void draft_sample(struct draft *draft, const struct dictionary *dictionary, struct thread thread,
                         uint32_t list) {
    draft_clear(draft);
    if (thread.name)
        draft_add(draft, SLICE(ATTRIBUTE_THREAD_NAME),
                  value_string(dictionary_string(dictionary, thread.name)), (struct slice){0});
    if (thread.java_id || thread.os_id)
        draft_add(draft, SLICE(ATTRIBUTE_THREAD_ID),
                  value_int(thread.java_id ? thread.java_id : thread.os_id), SLICE(ATTRIBUTE_THREAD_ID));
    struct indices members = dictionary_attribute_list(dictionary, list);
    for (size_t i = 0; i < members.count; i++) {
        const struct attribute *attribute = &dictionary->attributes.items[members.items[i]];
        draft_add(draft, dictionary_string(dictionary, attribute->key), attribute->value,
                  dictionary_string(dictionary, attribute->unit));
    }
}

/* Gives the thread in the upper half, and the attribute list in the lower. */
static uint64_t change_labels(struct attributes_work *work, uint32_t thread_index, uint32_t list) {
    struct dictionary *dictionary = &work->message->batch->dictionary;
    struct thread before = dictionary->threads.items[thread_index], after = {.is_virtual = before.is_virtual};
    draft_sample(&work->draft, dictionary, before, list);
    if (!actions_apply(work->actions, &work->message->tenant, &work->draft))
        return (uint64_t)thread_index << 32 | list;
    uint32_t members[DICTIONARY_MOST_LIST_ATTRIBUTES];
    size_t count = 0;
    VECTOR_EACH(attribute, &work->draft.attributes) {
        if (slice_is(attribute->key, ATTRIBUTE_THREAD_NAME) && attribute->value.kind == VALUE_STRING) {
            after.name = dictionary_add_string(dictionary, attribute->value.text);
        } else if (slice_is(attribute->key, ATTRIBUTE_THREAD_ID) && attribute->value.kind == VALUE_INT) {
            after.java_id = attribute->origin.size ? before.java_id : attribute->value.integer;
            after.os_id = attribute->origin.size ? before.os_id : 0;
        } else if (count < COUNT_OF(members)) {
            members[count++] =
                dictionary_add_attribute(dictionary, attribute->key, attribute->value, attribute->origin);
        }
    }
    return (uint64_t)dictionary_add_thread(dictionary, &after) << 32 |
           dictionary_add_attribute_list(dictionary, members, count);
}

static void change_sample(struct attributes_work *work, const struct profile *profile,
                          struct sample *sample) {
    if (!selector_takes_sample(&work->selector, profile, sample)) return;
    uint64_t key = (uint64_t)sample->thread << 32 | sample->attributes, result = map_get(&work->results, key);
    if (!result) {
        result = change_labels(work, sample->thread, sample->attributes) + 1;
        work->draft.failed |= !map_put(&work->results, key, result);
    }
    sample->thread = (uint32_t)((result - 1) >> 32);
    sample->attributes = (uint32_t)(result - 1);
}

static void change_samples(struct attributes_work *work) {
    struct batch *batch = work->message->batch;
    VECTOR_EACH(profile, &batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples) change_sample(work, *profile, sample);
    /* Correlation labels samples again from these, which must not bring a deleted value back. */
    VECTOR_EACH(activation, &batch->activations) {
        struct sample labels = {.thread = activation->thread, .attributes = activation->attributes};
        change_sample(work, NULL, &labels);
        activation->thread = labels.thread;
        if (activation->attributes) activation->attributes = labels.attributes;
    }
}

static bool process(struct component *self, struct message *message, struct error *err) {
    const struct attributes_settings *own = self->settings;
    struct attributes_work work = {.actions = &own->actions, .message = message};
    /* A copy has other indices, so it is made before the selector learns any. */
    if (message->payload == PAYLOAD_PROFILES && !batch_own(&message->batch, err)) return false;
    bool ok = true;
    if (selector_start(&work.selector, &own->rules, message) != SELECTED_NONE) {
        if (message->payload == PAYLOAD_PROFILES) change_samples(&work);
        ok = message->payload == PAYLOAD_SPANS ? change_spans(&work, err) : batch_check(message->batch, err);
    }
    map_free(&work.results);
    ok = selector_finish(&work.selector, err) && ok;
    return draft_finish(&work.draft, err) && ok;
}

const struct component_type attributes_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "attributes",
    .help = "Sets, removes, hashes or converts the attributes of spans and samples.",
    .settings = {.rows = rows, .size = sizeof(struct attributes_settings)},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES),
    .processor = &(const struct processor_ops){.process = process},
};
