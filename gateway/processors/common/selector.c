#include "processors/common/selector.h"

#include "formats/otlp/span.h"
#include "processors/common/actions.h"

/* Works `answer` out only the first time. */
#define REMEMBERED(memory, answer) (((memory) ? (memory) : ((memory) = (answer) ? 2 : 1)) == 2)

static bool allows(struct selector *selector, const struct pattern_list *patterns, struct slice text) {
    return !patterns->items || patterns_match(patterns, text, &selector->matching);
}

static bool value_meets(struct selector *selector, const struct attribute_condition *condition,
                        const struct value *value) {
    if (!value || condition->value.kind == SCALAR_ABSENT) return value;
    if (condition->value.kind != SCALAR_STRING)
        return value_equal(*value, value_of_scalar(&condition->value)) ||
               (value->kind == VALUE_STRING && slice_is(value->text, condition->value.text));
    if (value->kind == VALUE_STRING)
        return pattern_matches(&condition->pattern, value->text, &selector->matching);
    selector->name.size = 0;
    value_append_text(&selector->name, *value);
    return pattern_matches(&condition->pattern, buffer_slice(&selector->name), &selector->matching);
}

static bool envelope_meets(struct selector *selector, const struct conditions *block) {
    const struct message *message = selector->message;
    const struct attribute_condition *all = block->resources.items;
    for (size_t i = 0; i < block->resources.count; i++)
        if (!value_meets(selector, &all[i], resource_get(message->resource, slice_of(all[i].key))))
            return false;
    return allows(selector, &block->tenants, slice_of(message->tenant.name)) &&
           allows(selector, &block->services, resource_text(message->resource, "service.name"));
}

/* Leaves the block without conditions if it has none for this signal's items. */
static void ask_items(struct selector *selector, struct block_state *state, const struct conditions *block) {
    const struct message *message = selector->message;
    struct arena *arena = &selector->arena;
    if (message->payload == PAYLOAD_SPANS && (block->about_spans || block->attributes.count)) {
        state->conditions = block;
        state->scopes = arena_zeroed(arena, message->spans->scopes.count + 1, 1);
    } else if (message->payload == PAYLOAD_PROFILES && (block->about_samples || block->attributes.count)) {
        const struct dictionary *dictionary = &message->batch->dictionary;
        state->conditions = block;
        state->threads = arena_zeroed(arena, dictionary->threads.count, 1);
        state->frames = arena_zeroed(arena, dictionary->locations.count, 1);
        state->leaves = arena_zeroed(arena, dictionary->locations.count, 1);
        state->stacks = arena_zeroed(arena, dictionary_stack_count(dictionary), 1);
        state->lists = arena_zeroed(arena, dictionary->attribute_lists.runs.count, 1);
    }
}

enum selected selector_start(struct selector *selector, const struct match_rules *rules,
                             const struct message *message) {
    *selector = (struct selector){.message = message};
    const struct conditions *include = rules->include, *exclude = rules->exclude;
    if (include && !envelope_meets(selector, include)) return SELECTED_NONE;
    if (include) ask_items(selector, &selector->include, include);
    if (exclude && !(message->signal == SIGNAL_TRACES ? exclude->about_samples : exclude->about_spans) &&
        envelope_meets(selector, exclude)) {
        ask_items(selector, &selector->exclude, exclude);
        if (!selector->exclude.conditions) return SELECTED_NONE;
    }
    if (selector->arena.failed) return SELECTED_NONE;
    return selector->include.conditions || selector->exclude.conditions ? SELECTED_SOME : SELECTED_ALL;
}

bool selector_finish(struct selector *selector, struct error *err) {
    selector->matching.failed |= selector->arena.failed || selector->name.failed;
    arena_free(&selector->arena);
    buffer_free(&selector->name);
    return matching_finish(&selector->matching, err);
}

static bool scope_meets(struct selector *selector, const struct conditions *block, struct slice scope) {
    const struct library_condition *all = block->libraries.items;
    struct slice version = otlp_field_bytes(otlp_field_bytes(scope, 1), 2);
    for (size_t i = 0; i < block->libraries.count; i++)
        if (pattern_matches(&all[i].name_pattern, otlp_scope_name(scope), &selector->matching) &&
            (!all[i].version || pattern_matches(&all[i].version_pattern, version, &selector->matching)))
            return true;
    return !block->libraries.count;
}

static bool span_meets(struct selector *selector, struct block_state *state, const struct span *span) {
    const struct conditions *block = state->conditions;
    const struct attribute_condition *all = block->attributes.items;
    for (size_t i = 0; i < block->attributes.count; i++) {
        struct value value;
        if (!otlp_span_attribute(span->bytes, slice_of(all[i].key), &value) ||
            !value_meets(selector, &all[i], &value))
            return false;
    }
    return allows(selector, &block->span_kinds, span_kind_name(span->kind)) &&
           allows(selector, &block->span_names, otlp_span_name(span->bytes)) &&
           REMEMBERED(state->scopes[span->scope],
                      scope_meets(selector, block, span_list_scope_of(selector->message->spans, span)));
}

bool selector_takes_span(struct selector *selector, const struct span *span) {
    return (!selector->include.conditions || span_meets(selector, &selector->include, span)) &&
           !(selector->exclude.conditions && span_meets(selector, &selector->exclude, span));
}

static const struct dictionary *dictionary_of(const struct selector *selector) {
    return &selector->message->batch->dictionary;
}

static bool frame_meets(struct selector *selector, const struct pattern_list *patterns, uint32_t location) {
    selector->name.size = 0;
    dictionary_append_frame_name(dictionary_of(selector), location, &selector->name);
    return patterns_match(patterns, buffer_slice(&selector->name), &selector->matching);
}

static bool stack_meets(struct selector *selector, struct block_state *state, uint32_t stack) {
    const struct conditions *block = state->conditions;
    struct indices frames = dictionary_stack(dictionary_of(selector), stack);
    if (block->leaf_frames.items &&
        !(frames.count && REMEMBERED(state->leaves[frames.items[0]],
                                     frame_meets(selector, &block->leaf_frames, frames.items[0]))))
        return false;
    for (size_t i = 0; block->frames.items && i < frames.count; i++)
        if (REMEMBERED(state->frames[frames.items[i]],
                       frame_meets(selector, &block->frames, frames.items[i])))
            return true;
    return !block->frames.items;
}

static bool list_meets(struct selector *selector, const struct conditions *block, uint32_t list) {
    const struct attribute_condition *all = block->attributes.items;
    for (size_t i = 0; i < block->attributes.count; i++)
        if (!value_meets(selector, &all[i],
                         dictionary_list_get(dictionary_of(selector), list, slice_of(all[i].key))))
            return false;
    return true;
}

static bool type_meets(struct selector *selector, const struct pattern_list *types,
                       const struct profile_type *type) {
    for (size_t i = 0; i < types->texts.count; i++)
        if (profile_kinds_named(slice_of(types->texts.items[i])) & PROFILE_KIND_BIT(type->kind)) return true;
    return allows(selector, types, dictionary_string(dictionary_of(selector), type->type)) ||
           (type->kind != PROFILE_OTHER &&
            allows(selector, types, slice_of(profile_kind_info(type->kind)->name)));
}

static bool sample_meets(struct selector *selector, struct block_state *state, const struct profile *profile,
                         const struct sample *sample) {
    const struct conditions *block = state->conditions;
    const struct dictionary *dictionary = dictionary_of(selector);
    if (profile && profile != state->profile) {
        state->profile = profile;
        state->profile_meets = type_meets(selector, &block->profile_types, &profile->type);
    }
    return (profile ? state->profile_meets : !block->profile_types.items) &&
           REMEMBERED(
               state->threads[sample->thread],
               allows(selector, &block->threads,
                      dictionary_string(dictionary, dictionary->threads.items[sample->thread].name))) &&
           REMEMBERED(state->lists[sample->attributes], list_meets(selector, block, sample->attributes)) &&
           REMEMBERED(state->stacks[sample->stack], stack_meets(selector, state, sample->stack));
}

bool selector_takes_sample(struct selector *selector, const struct profile *profile,
                           const struct sample *sample) {
    return (!selector->include.conditions || sample_meets(selector, &selector->include, profile, sample)) &&
           !(selector->exclude.conditions && sample_meets(selector, &selector->exclude, profile, sample));
}
