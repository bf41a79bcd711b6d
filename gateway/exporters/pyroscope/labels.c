#include "exporters/pyroscope/labels.h"

#include "base/map.h"
#include "base/text.h"
#include "model/merge.h"

#include <ctype.h>

#define LONGEST_NAME 1024
#define LONGEST_VALUE 2048

struct slice label_legal_name(struct arena *arena, struct slice name) {
    name = slice_head(name, LONGEST_NAME - 1);
    bool digit_first = name.size && isdigit(name.data[0]), legal = !digit_first;
    for (size_t i = 0; legal && i < name.size; i++) legal = isalnum(name.data[i]) || name.data[i] == '_';
    if (legal) return name;
    uint8_t *copy = arena_alloc(arena, name.size + 1), *end = copy;
    if (!copy) return (struct slice){0};
    if (digit_first) *end++ = '_';
    for (size_t i = 0; i < name.size; i++) {
        bool continues_character = (name.data[i] & 0xc0) == 0x80;
        if (!continues_character) *end++ = isalnum(name.data[i]) ? name.data[i] : '_';
    }
    return slice_from(copy, (size_t)(end - copy));
}

/* Empty for a key that cannot be a label. Names that start with __ steer the server, so only one passes. */
static struct slice name_for(struct label_plan *plan, const struct label_rules *rules, struct slice key) {
    struct slice name =
        rules->utf8_names ? utf8_head(key, LONGEST_NAME) : label_legal_name(&plan->arena, key);
    bool is_private = slice_starts_with(name, SLICE("__")) && slice_starts_with(key, SLICE("__"));
    if (is_private) return slice_is(name, "__session_id__") ? name : (struct slice){0};
    while (slice_starts_with(name, SLICE("__"))) name = slice_skip(name, 1);
    return name;
}

static struct slice text_for(struct label_plan *plan, struct value value) {
    if (value_has_bytes(value))
        return value.kind == VALUE_STRING ? utf8_head(value.text, LONGEST_VALUE) : (struct slice){0};
    struct buffer text = {0};
    value_append_text(&text, value);
    struct slice copy = arena_copy(&plan->arena, buffer_slice(&text));
    plan->arena.failed |= text.failed;
    buffer_free(&text);
    return copy;
}

static bool in_series(const struct label_plan *plan, struct slice name) {
    VECTOR_EACH(label, &plan->series)
        if (slice_equal(label->name, name)) return true;
    return false;
}

/* How many more labels a series may get, beside __name__. */
static size_t room_left(const struct label_plan *plan, const struct label_rules *rules) {
    return (size_t)rules->most_labels - 1 - plan->series.count;
}

/* Of two with one name, the first stays. */
static void add_to_series(struct label_plan *plan, const struct label_rules *rules, struct slice name,
                          struct slice value) {
    if (!name.size || !value.size || in_series(plan, name)) return;
    if (room_left(plan, rules)) {
        plan->arena.failed |= !VECTOR_PUSH(&plan->series, (struct label){name, value});
    } else if (!plan->first_left_out.size) {
        plan->first_left_out = name;
    }
}

static void add_attribute(struct label_plan *plan, const struct label_rules *rules,
                          const struct resource *resource, struct slice key) {
    const struct value *value = resource_get(resource, key);
    if (value && !slice_is(key, RESOURCE_SENDER_LABELS) && !slice_is(key, "service.name"))
        add_to_series(plan, rules, name_for(plan, rules, key), text_for(plan, *value));
}

static void plan_series(struct label_plan *plan, const struct label_rules *rules,
                        const struct resource *resource) {
    struct slice service = utf8_head(resource_text(resource, "service.name"), LONGEST_VALUE);
    add_to_series(plan, rules, SLICE("service_name"), service.size ? service : SLICE("unknown_service"));
    /* Else the older storage takes allocations as running totals. */
    struct slice delta = resource_text(resource, "__delta__");
    add_to_series(plan, rules, SLICE("__delta__"), slice_is(delta, "true") ? delta : SLICE("false"));
    for (struct slice keys = resource_text(resource, RESOURCE_SENDER_LABELS); keys.size;)
        add_attribute(plan, rules, resource, slice_split(&keys, ','));
    for (size_t i = 0; resource && i < rules->resource_keys.count; i++)
        VECTOR_EACH(attribute, &resource->attributes) {
            if (!text_matches(attribute->key, slice_of(rules->resource_keys.items[i]))) continue;
            /* Grafana's trace-to-profile link spells this one with an underscore, always. */
            if (slice_is(attribute->key, "service.namespace")) {
                add_to_series(plan, rules, SLICE("service_namespace"), text_for(plan, attribute->value));
            } else {
                add_attribute(plan, rules, resource, attribute->key);
            }
        }
}

/* Each value of a label makes a series, so what has many values by nature must be asked for by its full name.
 */
static bool is_wanted(const struct label_rules *rules, struct slice key, enum value_kind kind) {
    bool by_name_only = kind != VALUE_STRING || slice_is(key, ATTRIBUTE_THREAD_NAME) ||
                        slice_is(key, ATTRIBUTE_THREAD_STATE) || slice_is(key, ATTRIBUTE_OBJECT_CLASS) ||
                        slice_is(key, ATTRIBUTE_OBJECT_ROOT_PATH);
    for (size_t i = 0; i < rules->sample_keys.count; i++) {
        const char *pattern = rules->sample_keys.items[i];
        if (by_name_only ? slice_is(key, pattern) : text_matches(key, slice_of(pattern))) return true;
    }
    return false;
}

/* The link has the IDs, and the series wins over a sample. */
static bool name_is_free(const struct label_plan *plan, struct slice name) {
    return name.size && !slice_is(name, "span_id") && !slice_is(name, "profile_id") &&
           !slice_is(name, "trace_id") && !in_series(plan, name);
}

/* False if the key cannot simply be renamed: its label is another key's too, or is one too many. */
static bool note_key(struct label_plan *plan, const struct label_rules *rules, struct slice key) {
    struct slice name = name_for(plan, rules, key);
    if (!name_is_free(plan, name)) return true;
    if (plan->sample_keys.count == room_left(plan, rules) || slice_find(key, SLICE("\0")) != SLICE_NOT_FOUND)
        return false;
    VECTOR_EACH(taken, &plan->sample_names)
        if (slice_is(name, *taken)) return false;
    plan->arena.failed |= !VECTOR_PUSH(&plan->sample_keys, arena_text(&plan->arena, key)) ||
                          !VECTOR_PUSH(&plan->sample_names, arena_text(&plan->arena, name));
    return true;
}

/* The usual case, which needs no copy of the batch: the values will do as they are, and the writer renames
 * the keys. */
static bool plan_renaming(struct label_plan *plan, const struct label_rules *rules) {
    const struct dictionary *dictionary = &plan->batch->dictionary;
    struct map noted = {0};
    bool fit = !is_wanted(rules, SLICE(ATTRIBUTE_THREAD_NAME), VALUE_STRING);
    for (size_t i = 1; fit && i < dictionary->attributes.count; i++) {
        const struct attribute *attribute = &dictionary->attributes.items[i];
        struct slice key = dictionary_string(dictionary, attribute->key);
        if (!is_wanted(rules, key, VALUE_STRING)) continue;
        fit = attribute->value.kind == VALUE_STRING && attribute->value.text.size <= LONGEST_VALUE &&
              (map_get(&noted, attribute->key) ||
               (map_put(&noted, attribute->key, 1) && note_key(plan, rules, key)));
    }
    map_free(&noted);
    return fit;
}

struct rewriter {
    struct label_plan *plan;
    const struct label_rules *rules;
    struct dictionary *dictionary;
    struct map lists; /* Gives the new list, plus 1, of an old one and a thread. */
    uint32_t labels[DICTIONARY_MOST_LIST_ATTRIBUTES];
    size_t count;
};

static void rewrite_attribute(struct rewriter *rewriter, struct slice key, struct value value) {
    struct label_plan *plan = rewriter->plan;
    struct dictionary *dictionary = rewriter->dictionary;
    if (!is_wanted(rewriter->rules, key, value.kind)) return;
    struct slice name = name_for(plan, rewriter->rules, key), text = text_for(plan, value);
    if (!text.size || !name_is_free(plan, name)) return;
    uint32_t label = dictionary_add_attribute(dictionary, name, value_string(text), (struct slice){0});
    const struct attribute *attributes = dictionary->attributes.items;
    for (size_t i = 0; i < rewriter->count; i++)
        if (attributes[rewriter->labels[i]].key == attributes[label].key) return;
    if (rewriter->count < MIN(room_left(plan, rewriter->rules), COUNT_OF(rewriter->labels))) {
        rewriter->labels[rewriter->count++] = label;
    } else if (!plan->first_left_out.size) {
        plan->first_left_out = name;
    }
}

static uint32_t rewrite_list(struct rewriter *rewriter, uint32_t list, uint32_t thread_name) {
    struct dictionary *dictionary = rewriter->dictionary;
    uint64_t key = (uint64_t)list << 32 | thread_name, known = map_get(&rewriter->lists, key);
    if (known) return (uint32_t)(known - 1);
    rewriter->count = 0;
    struct indices members = dictionary_attribute_list(dictionary, list);
    for (size_t i = 0; i < members.count; i++) {
        struct attribute attribute = dictionary->attributes.items[members.items[i]];
        rewrite_attribute(rewriter, dictionary_string(dictionary, attribute.key), attribute.value);
    }
    rewrite_attribute(rewriter, SLICE(ATTRIBUTE_THREAD_NAME),
                      value_string(dictionary_string(dictionary, thread_name)));
    uint32_t rewritten = dictionary_add_attribute_list(dictionary, rewriter->labels, rewriter->count);
    dictionary->failed |= !map_put(&rewriter->lists, key, (uint64_t)rewritten + 1);
    return rewritten;
}

static bool rewrite_samples(struct label_plan *plan, const struct label_rules *rules, struct error *err) {
    struct batch *copy = batch_copy(plan->batch);
    if (!copy) return error_no_memory(err);
    batch_release(plan->batch);
    plan->batch = copy;
    VECTOR_FREE(&plan->sample_keys);
    VECTOR_FREE(&plan->sample_names);
    struct rewriter rewriter = {.plan = plan, .rules = rules, .dictionary = &copy->dictionary};
    VECTOR_EACH(profile, &copy->profiles)
        VECTOR_EACH(sample, &(*profile)->samples)
            sample->attributes = rewrite_list(&rewriter, sample->attributes,
                                              copy->dictionary.threads.items[sample->thread].name);
    map_free(&rewriter.lists);
    return batch_check(copy, err);
}

bool label_plan_make(struct label_plan *plan, const struct label_rules *rules,
                     const struct resource *resource, struct batch *batch, struct error *err) {
    plan->batch = batch_retain(batch);
    plan_series(plan, rules, resource);
    if (plan_renaming(plan, rules)) {
        plan->arena.failed |= !VECTOR_PUSH(&plan->sample_keys, NULL);
    } else if (!rewrite_samples(plan, rules, err)) {
        return false;
    }
    return !plan->arena.failed || error_no_memory(err);
}

void label_plan_free(struct label_plan *plan) {
    arena_free(&plan->arena);
    VECTOR_FREE(&plan->series);
    VECTOR_FREE(&plan->sample_keys);
    VECTOR_FREE(&plan->sample_names);
    batch_release(plan->batch);
}
