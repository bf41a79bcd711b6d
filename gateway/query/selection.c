#include "query/selection.h"

#include "base/text.h"
#include "model/cause.h"

#include <assert.h>

bool selection_add_types(struct selection *selection, struct slice names, struct error *err) {
    if (!names.size) return error_set(err, ERROR_INPUT, "it needs one of " PROFILE_KIND_NAMES);
    selection->type_text = names;
    while (names.size) {
        struct slice name = slice_trim(slice_split(&names, ','));
        uint32_t kinds = profile_kinds_named(name);
        selection->kinds |= kinds;
        if (!kinds && !VECTOR_PUSH(&selection->types, name)) return error_no_memory(err);
    }
    return true;
}

static bool parse_type(struct argument argument) {
    return selection_add_types(argument.field, argument.text, argument.err);
}

bool selection_parse_time(struct argument argument) {
    struct time_bound *bound = argument.field;
    bound->origin = TIME_SINCE_1970;
    if (text_parse_instant(argument.text, &bound->ns) && bound->ns > 0) return true;
    if (!duration_parse(argument.text, &bound->ns))
        return argument_refuse(argument,
                               "a time; write 2026-01-31T12:00:00Z, seconds since 1970, or a "
                               "duration with its unit: -15m for that long ago, +90s after the start");
    bound->ns = llabs(bound->ns);
    bound->origin = TIME_UNSIGNED;
    if (argument.text.data[0] == '-') bound->origin = TIME_BEFORE_NOW;
    /* A URL turns a plus sign into a space. */
    if (argument.text.data[0] == '+' || argument.text.data[0] == ' ') bound->origin = TIME_AFTER_START;
    return true;
}

bool selection_parse_attribute(struct argument argument) {
    struct selection *selection = argument.field;
    struct attribute_match match;
    if (selection->attributes.count == SELECTION_MOST_ATTRIBUTES)
        return error_set(argument.err, ERROR_INPUT, "the limit is %d", SELECTION_MOST_ATTRIBUTES);
    return argument_split(argument, &match.key, &match.value) &&
           (VECTOR_PUSH(&selection->attributes, match) || error_no_memory(argument.err));
}

bool selection_narrow(struct selection *copy, const struct selection *selection, struct attribute_match match,
                      struct error *err) {
    *copy = *selection;
    memset(&copy->attributes, 0, sizeof copy->attributes);
    if (!VECTOR_RESERVE(&copy->attributes, selection->attributes.count + 1)) return error_no_memory(err);
    VECTOR_EACH(own, &selection->attributes)
        if (!slice_equal(own->key, match.key)) copy->attributes.items[copy->attributes.count++] = *own;
    copy->attributes.items[copy->attributes.count++] = match;
    return copy->attributes.count <= SELECTION_MOST_ATTRIBUTES ||
           error_set(err, ERROR_INPUT, "give fewer than %d attributes", SELECTION_MOST_ATTRIBUTES);
}

static bool add_span_attribute(struct argument argument, struct attribute_match match) {
    struct selection *selection = argument.field;
    if (selection->span_attributes.count == SELECTION_MOST_ATTRIBUTES)
        return error_set(argument.err, ERROR_INPUT, "the limit is %d", SELECTION_MOST_ATTRIBUTES);
    return VECTOR_PUSH(&selection->span_attributes, match) || error_no_memory(argument.err);
}

static bool parse_span_attribute(struct argument argument) {
    struct attribute_match match;
    return argument_split(argument, &match.key, &match.value) && add_span_attribute(argument, match);
}

static bool parse_cause(struct argument argument) {
    enum cause cause;
    if (!cause_named(argument.text, &cause))
        return argument_refuse(argument, "a cause; use cpu, cpu_wait, gc, lock, pool, queue, io, remote, "
                                         "repeated_calls, sleep, wait or unknown");
    return add_span_attribute(argument, (struct attribute_match){SLICE(ATTRIBUTE_CAUSE), argument.text});
}

static bool parse_trace(struct argument argument) {
    struct selection *selection = argument.field;
    struct link link = {0};
    return id_parse(argument.text, link.trace_id, TRACE_ID_SIZE, argument.err) &&
           (VECTOR_PUSH(&selection->traces, link) || error_no_memory(argument.err));
}

static bool parse_span(struct argument argument) {
    struct selection *selection = argument.field;
    struct link link = {0};
    return id_parse(argument.text, link.span_id, SPAN_ID_SIZE, argument.err) &&
           (VECTOR_PUSH(&selection->spans, link) || error_no_memory(argument.err));
}

static bool parse_pattern(struct argument argument) {
    struct name_patterns *patterns = argument.field;
    return VECTOR_PUSH(&patterns->list, argument.text) || error_no_memory(argument.err);
}

/* Java's frames have dots here and slashes in other tools, so a pattern with slashes gets a twin. */
static bool parse_frame_pattern(struct argument argument) {
    struct name_patterns *patterns = argument.field;
    char *dotted = arena_text(&patterns->arena, argument.text);
    if (!dotted) return error_no_memory(argument.err);
    text_replace_byte((uint8_t *)dotted, argument.text.size, '/', '.');
    if (!slice_is(argument.text, dotted) && !VECTOR_PUSH(&patterns->list, slice_of(dotted)))
        return error_no_memory(argument.err);
    return parse_pattern(argument);
}

#define AT(field) offsetof(struct selection, field)

const struct parameter selection_parameters[] = {
    {"type", "T[,T]", parse_type, 0, PROFILE_KIND_NAMES ", or a sample type of the data", .letter = 't',
     .topic = SELECTS_TYPE},
    {"service", "NAME", parse_slice, AT(service), "of the service with that service.name",
     .repeats = PARAMETER_ONCE, .topic = SELECTS_SERVICE},
    {"from", "T", selection_parse_time, AT(from),
     "from that time: 2026-01-31T12:00:00Z, seconds to nanoseconds since 1970, -15m for that long ago, or "
     "+90s for that long after the start of the data",
     .topic = SELECTS_TIME},
    {"to", "T", selection_parse_time, AT(to), "before that time", .topic = SELECTS_TIME},
    {"attribute", "KEY=VALUE", selection_parse_attribute, 0,
     "with that attribute on the sample, its thread or its resource, such as service.version=2",
     .repeats = PARAMETER_REPEATS, .topic = SELECTS_ATTRIBUTES},
    {"endpoint", "NAME", parse_slice, AT(endpoint), "of requests whose local root span has that name",
     .repeats = PARAMETER_ONCE, .topic = SELECTS_REQUESTS},
    {"slower-than", "D", parse_duration, AT(slower_than_ns),
     "of requests that took at least this long, such as 500ms", .topic = SELECTS_REQUESTS},
    {"faster-than", "D", parse_duration, AT(faster_than_ns), "of requests that took less than this", .min = 1,
     .topic = SELECTS_REQUESTS},
    {"span-attribute", "KEY=VALUE", parse_span_attribute, 0,
     "of requests whose local root span has that attribute, or an array with that item",
     .repeats = PARAMETER_REPEATS, .topic = SELECTS_REQUESTS},
    {"cause", "CAUSE", parse_cause, 0, "of requests that spent the most time on that cause, such as lock",
     .repeats = PARAMETER_REPEATS, .topic = SELECTS_REQUESTS},
    {"failed", NULL, parse_switch, AT(failed), "of requests whose status is an error",
     .topic = SELECTS_REQUESTS},
    {"trace", "ID", parse_trace, 0, "inside that trace", .repeats = PARAMETER_REPEATS,
     .topic = SELECTS_TRACE},
    {"span", "ID", parse_span, 0, "inside that span, real or inferred, or those under it in its JVM",
     .repeats = PARAMETER_REPEATS, .topic = SELECTS_SPAN},
    {"thread", "P", parse_pattern, AT(threads), "of threads with such a name, or with that Java or native ID",
     .repeats = PARAMETER_REPEATS, .topic = SELECTS_THREADS},
    {"include", "P", parse_frame_pattern, AT(includes), "whose stack has such a frame",
     .repeats = PARAMETER_REPEATS, .topic = SELECTS_FRAMES},
    {"exclude", "P", parse_frame_pattern, AT(excludes), "whose stack has no such frame",
     .repeats = PARAMETER_REPEATS, .topic = SELECTS_FRAMES},
    {0},
};

void selection_free(struct selection *selection) {
    VECTOR_FREE(&selection->attributes);
    VECTOR_FREE(&selection->span_attributes);
    VECTOR_FREE(&selection->types);
    VECTOR_FREE(&selection->traces);
    VECTOR_FREE(&selection->spans);
    VECTOR_FREE(&selection->threads.list);
    VECTOR_FREE(&selection->includes.list);
    VECTOR_FREE(&selection->excludes.list);
    arena_free(&selection->includes.arena);
    arena_free(&selection->excludes.arena);
}

static void resolve_bound(struct time_bound *bound, enum time_origin unsigned_origin, int64_t now_ns) {
    if (bound->origin == TIME_UNSIGNED) bound->origin = unsigned_origin;
    if (bound->origin == TIME_BEFORE_NOW)
        *bound = (struct time_bound){MAX(now_ns - bound->ns, 1), TIME_SINCE_1970};
}

bool selection_resolve(struct selection *selection, enum time_origin unsigned_origin, int64_t now_ns) {
    assert(unsigned_origin == TIME_BEFORE_NOW || unsigned_origin == TIME_AFTER_START);
    resolve_bound(&selection->from, unsigned_origin, now_ns);
    resolve_bound(&selection->to, unsigned_origin, now_ns);
    return selection->from.origin != selection->to.origin || selection->from.ns < selection->to.ns;
}

void selection_resolve_start(struct selection *selection, int64_t start_ns) {
    struct time_bound *bounds[] = {&selection->from, &selection->to};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (bounds[i]->origin == TIME_AFTER_START)
            *bounds[i] = (struct time_bound){clamped_add(start_ns, bounds[i]->ns), TIME_SINCE_1970};
}

bool selection_has_type(const struct selection *selection, const struct dictionary *dictionary,
                        struct profile_type type, bool is_redundant) {
    VECTOR_EACH(name, &selection->types)
        if (slice_equal(*name, dictionary_string(dictionary, type.type))) return true;
    return !is_redundant && (!selection->type_text.size || (selection->kinds & PROFILE_KIND_BIT(type.kind)));
}

uint32_t selection_named_kinds(const struct selection *selection) {
    uint32_t kinds = selection->kinds;
    VECTOR_EACH(name, &selection->types)
        for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
            if (slice_is(*name, profile_kind_info(kind)->type)) kinds |= PROFILE_KIND_BIT(kind);
    return kinds;
}

enum profile_kind take_next_type(uint32_t *kinds) {
    if (!*kinds) return PROFILE_KIND_COUNT;
    enum profile_kind kind = (enum profile_kind)__builtin_ctz(*kinds);
    *kinds &= ~(PROFILE_KIND_BIT(kind) | profile_kinds_named(slice_of(profile_kind_info(kind)->name)));
    return kind;
}

static bool matches(struct slice name, struct slice pattern) {
    if (slice_find(pattern, SLICE("*")) != SLICE_NOT_FOUND) return text_matches(name, pattern);
    return slice_find(name, pattern) != SLICE_NOT_FOUND;
}

static bool matches_any(const struct name_patterns *patterns, struct slice name) {
    VECTOR_EACH(pattern, &patterns->list)
        if (matches(name, *pattern)) return true;
    return false;
}

bool selection_has_thread(const struct selection *selection, struct slice name, const struct thread *thread) {
    VECTOR_EACH(pattern, &selection->threads.list) {
        int64_t id;
        bool is_id = text_parse_integer(*pattern, &id);
        if (is_id && (id == thread->java_id || id == thread->os_id || slice_equal(name, *pattern)))
            return true;
        if (!is_id && matches(name, *pattern)) return true;
    }
    return false;
}

/* Says for each stack whether it passes, and tests each function once. Gives NULL when memory runs out. */
static bool *test_stacks(const struct selection *selection, const struct dictionary *dictionary,
                         struct arena *arena) {
    enum { INCLUDED = 1, EXCLUDED = 2 };
    uint8_t *functions = ARENA_NEW(arena, uint8_t, dictionary->functions.count);
    bool *stacks = ARENA_NEW(arena, bool, dictionary_stack_count(dictionary));
    if (arena->failed) return NULL;
    for (size_t i = 0; i < dictionary->functions.count; i++) {
        struct slice name = dictionary_string(dictionary, dictionary->functions.items[i].name);
        functions[i] = (matches_any(&selection->includes, name) ? INCLUDED : 0) |
                       (matches_any(&selection->excludes, name) ? EXCLUDED : 0);
    }
    for (uint32_t stack = 0; stack < dictionary_stack_count(dictionary); stack++) {
        struct indices frames = dictionary_stack(dictionary, stack);
        uint8_t found = selection->includes.list.count ? 0 : INCLUDED;
        for (size_t i = 0; i < frames.count; i++)
            found |= functions[dictionary->locations.items[frames.items[i]].function];
        stacks[stack] = found == INCLUDED;
    }
    return stacks;
}

bool selection_filter_stacks(const struct selection *selection, struct batch *batch, struct error *err) {
    if (!selection->includes.list.count && !selection->excludes.list.count) return true;
    struct arena arena = {0};
    const bool *passes = test_stacks(selection, &batch->dictionary, &arena);
    for (size_t i = 0; passes && i < batch->profiles.count; i++) {
        struct profile *profile = batch->profiles.items[i];
        size_t kept = 0;
        VECTOR_EACH(sample, &profile->samples)
            if (passes[sample->stack]) profile->samples.items[kept++] = *sample;
        profile->samples.count = kept;
    }
    bool ok = passes || error_no_memory(err);
    arena_free(&arena);
    return ok;
}

struct slice service_of(const struct resource *resource) {
    struct slice name = resource_text(resource, "service.name");
    return name.size ? name : SLICE(UNNAMED_SERVICE);
}

bool selection_has_service(const struct selection *selection, const struct resource *resource) {
    return !selection->service.size || slice_equal(selection->service, service_of(resource));
}
