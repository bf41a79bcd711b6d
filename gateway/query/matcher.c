#include "query/matcher.h"

#include "formats/otlp/span.h"

#include <assert.h>

static void add_match(struct matcher *matcher, struct attribute_match match, uint64_t bit) {
    assert(matcher->count < COUNT_OF(matcher->matches));
    matcher->matches[matcher->count] = match;
    matcher->bits[matcher->count++] = bit;
    matcher->all |= bit;
}

static void init_with(struct matcher *matcher, const struct attribute_match *matches, size_t count) {
    *matcher = (struct matcher){0};
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (!slice_equal(matches[first].key, matches[i].key)) first++;
        add_match(matcher, matches[i], UINT64_C(1) << first);
    }
}

void matcher_init(struct matcher *matcher, const struct selection *selection) {
    init_with(matcher, selection->attributes.items, selection->attributes.count);
}

void matcher_init_for_spans(struct matcher *matcher, const struct selection *selection) {
    init_with(matcher, selection->span_attributes.items, selection->span_attributes.count);
}

void matcher_add_endpoint(struct matcher *matcher, struct slice endpoint) {
    add_match(matcher, (struct attribute_match){SLICE(ENDPOINT_ATTRIBUTE), endpoint}, MATCHER_ENDPOINT_BIT);
}

static bool value_reads_as(struct value value, struct slice text) {
    if (value.kind == VALUE_STRING) return slice_equal(value.text, text);
    struct buffer written = {0};
    value_append_text(&written, value);
    bool is_equal = slice_equal(buffer_slice(&written), text);
    buffer_free(&written);
    return is_equal;
}

static bool value_matches(struct value value, struct slice text) {
    struct cursor items = otlp_items_of(value);
    for (struct value item; otlp_next_item(&items, &item);)
        if (value_reads_as(item, text)) return true;
    return value_reads_as(value, text);
}

static void add_test(const struct matcher *matcher, struct slice key, struct value value,
                     struct match_result *result) {
    for (size_t i = 0; i < matcher->count; i++) {
        if (!slice_equal(matcher->matches[i].key, key)) continue;
        result->tested |= matcher->bits[i];
        if (value_matches(value, matcher->matches[i].value)) result->passed |= matcher->bits[i];
    }
}

uint64_t matcher_test_list(const struct matcher *matcher, const struct dictionary *dictionary,
                           uint32_t list) {
    struct indices members = dictionary_attribute_list(dictionary, list);
    struct match_result result = {0};
    for (size_t i = 0; matcher->count && i < members.count; i++) {
        const struct attribute *attribute = &dictionary->attributes.items[members.items[i]];
        add_test(matcher, dictionary_string(dictionary, attribute->key), attribute->value, &result);
    }
    return result.passed;
}

bool matcher_has_span(const struct matcher *matcher, struct slice span) {
    struct match_result result = {0};
    struct cursor in = cursor_over(span);
    struct slice key;
    struct value value;
    while (result.passed != matcher->all && otlp_next_attribute(&in, OTLP_SPAN_ATTRIBUTES, &key, &value))
        add_test(matcher, key, value, &result);
    return result.passed == matcher->all;
}

struct match_result matcher_test_resource(const struct matcher *matcher, const struct resource *resource) {
    struct match_result result = {0};
    if (!resource) return result;
    VECTOR_EACH(attribute, &resource->attributes)
        add_test(matcher, attribute->key, attribute->value, &result);
    return result;
}

struct match_result matcher_test_thread(const struct matcher *matcher, struct slice name,
                                        const struct thread *thread) {
    struct match_result result = {0};
    add_test(matcher, SLICE(ATTRIBUTE_THREAD_NAME), value_string(name), &result);
    add_test(matcher, SLICE(ATTRIBUTE_THREAD_ID),
             value_int(thread->java_id ? thread->java_id : thread->os_id), &result);
    return result;
}
