#include "store/read/matcher.h"

#include "formats/common/indexed.h"

bool matcher_init(struct matcher *matcher, const struct store_filter *filter, struct slice endpoint,
                  struct error *err) {
    *matcher = (struct matcher){0};
    if (filter->attribute_count > STORE_MOST_MATCHES)
        return error_set(err, ERROR_TOO_LARGE, "a query takes at most %d attributes", STORE_MOST_MATCHES);
    for (size_t i = 0; i < filter->attribute_count; i++) {
        size_t first = 0;
        while (!slice_equal(filter->attributes[first].key, filter->attributes[i].key)) first++;
        matcher->matches[i] = filter->attributes[i];
        matcher->all |= matcher->bits[matcher->count++] = UINT64_C(1) << first;
    }
    if (!endpoint.size) return true;
    matcher->matches[matcher->count] = (struct store_match){SLICE(ENDPOINT_KEY), endpoint};
    matcher->all |= matcher->bits[matcher->count++] = MATCHER_ENDPOINT_BIT;
    return true;
}

static bool value_reads_as(struct value value, struct slice text) {
    if (value.kind == VALUE_STRING) return slice_equal(value.text, text);
    struct buffer written = {0};
    value_append_text(&written, value);
    bool is_equal = slice_equal(buffer_slice(&written), text);
    buffer_free(&written);
    return is_equal;
}

static void add_test(const struct matcher *matcher, struct slice key, struct value value,
                     struct verdict *verdict) {
    for (size_t i = 0; i < matcher->count; i++) {
        if (!slice_equal(matcher->matches[i].key, key)) continue;
        verdict->tested |= matcher->bits[i];
        if (value_reads_as(value, matcher->matches[i].value)) verdict->passed |= matcher->bits[i];
    }
}

struct verdict matcher_test(const struct matcher *matcher, struct slice key, struct value value) {
    struct verdict verdict = {0};
    add_test(matcher, key, value, &verdict);
    return verdict;
}

struct verdict matcher_test_resource(const struct matcher *matcher, const struct resource *resource) {
    struct verdict verdict = {0};
    VECTOR_EACH(attribute, &resource->attributes)
        add_test(matcher, attribute->key, attribute->value, &verdict);
    return verdict;
}

struct verdict matcher_test_thread(const struct matcher *matcher, struct slice name,
                                   const struct thread *thread) {
    struct verdict verdict = matcher_test(matcher, SLICE(ATTRIBUTE_THREAD_NAME), value_string(name));
    add_test(matcher, SLICE(ATTRIBUTE_THREAD_ID),
             value_int(thread->java_id ? thread->java_id : thread->os_id), &verdict);
    return verdict;
}
