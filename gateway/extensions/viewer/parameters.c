#include "extensions/viewer/parameters.h"

#include "base/text.h"
#include "net/server/request.h"
#include "settings/node.h"

#define BASE_PREFIX SLICE("base.")
#define REPEATABLE                                                                                           \
    (PARAMETER_ATTRIBUTE | PARAMETER_TRACE | PARAMETER_SPAN | PARAMETER_THREAD | PARAMETER_INCLUDE |         \
     PARAMETER_EXCLUDE)
#define LONGEST_QUOTE 100

/* In the order of the bits. */
static const char *const names[] = {
    "service", "from",    "to",    "attribute", "endpoint", "slower_than", "faster_than", "type",
    "trace",   "span",    "count", "limit",     "cells",    "points",      "format",      "lines",
    "threads", "classes", "kinds", "no_labels", "title",    "thread",      "include",     "exclude"};

struct pair {
    enum parameter parameter;
    bool of_base;
    struct slice value; /* With a NUL after it. */
};

struct pairs {
    struct arena *arena;
    int64_t now_ns;
    VECTOR(struct pair) list;
    unsigned of_base; /* The parameters that the base has values of its own for. */
};

static const char *name_of(unsigned parameters) {
    return names[__builtin_ctz(parameters)];
}

static bool refuse(struct slice text, const char *wanted, struct error *err) {
    return error_set(err, ERROR_INPUT, "\"%.*s\" is not %s", SLICE_ARGS(utf8_head(text, LONGEST_QUOTE)),
                     wanted);
}

static bool has_room(size_t count, struct error *err) {
    return count < PARAMETER_MOST_REPEATS ||
           error_set(err, ERROR_INPUT, "the limit is %d values", PARAMETER_MOST_REPEATS);
}

static bool parse_instant(struct slice text, int64_t now_ns, int64_t *ns, struct error *err) {
    int64_t ago_ns;
    if (duration_parse(text, &ago_ns) && ago_ns >= 0) {
        *ns = MAX(now_ns - ago_ns, 1);
        return true;
    }
    return (text_parse_instant(text, ns) && *ns > 0) ||
           refuse(text,
                  "a time; write 2026-01-31T12:00:00Z, a whole count of seconds, ms, us or ns since 1970, or "
                  "15m for that long ago",
                  err);
}

static bool parse_duration(struct slice text, int64_t least_ns, int64_t *ns, struct error *err) {
    return (duration_parse(text, ns) && *ns >= least_ns) ||
           refuse(text, "a duration that a request can have; write one such as 500ms", err);
}

static bool parse_number(struct slice text, int64_t most, int64_t *number, struct error *err) {
    return (text_parse_integer(text, number) && *number >= 1 && *number <= most) ||
           error_set(err, ERROR_INPUT, "it must be a whole number from 1 to %lld", (long long)most);
}

static bool parse_flag(struct slice text, bool *flag, struct error *err) {
    *flag = slice_is(text, "true");
    return *flag || slice_is(text, "false") || refuse(text, "true or false", err);
}

static bool add_match(struct parameters *out, struct slice text, struct error *err) {
    size_t equals = slice_find(text, SLICE("="));
    if (!equals || equals == SLICE_NOT_FOUND) return refuse(text, "KEY=VALUE", err);
    if (!has_room(out->filter.attribute_count, err)) return false;
    out->matches[out->filter.attribute_count++] =
        (struct store_match){slice_head(text, equals), slice_skip(text, equals + 1)};
    return true;
}

bool parameters_set_type(struct parameters *parameters, struct slice list, struct error *err) {
    struct store_filter *filter = &parameters->filter;
    for (parameters->type = list; list.size;) {
        struct slice name = slice_trim(slice_split(&list, ','));
        filter->kinds |= profile_kinds_named(name);
        if (profile_kinds_named(name)) continue;
        if (!has_room(filter->type_count, err)) return false;
        parameters->types[filter->type_count++] = name;
    }
    return true;
}

static bool add_pattern(struct arena *arena, struct patterns *patterns, struct slice text,
                        struct error *err) {
    return has_room(patterns->list.count, err) &&
           ((arena ? patterns_add_frame(arena, patterns, text) : VECTOR_PUSH(&patterns->list, text)) ||
            error_no_memory(err));
}

static bool apply(const struct pairs *pairs, struct parameters *out, enum parameter parameter,
                  struct slice text, struct error *err) {
    struct store_filter *filter = &out->filter;
    struct collapsed_options *frames = &out->encoding.frames;
    if (out->given & parameter & ~REPEATABLE) return error_set(err, ERROR_INPUT, "give it only once");
    out->given |= parameter;
    switch (parameter) {
    case PARAMETER_SERVICE: {
        filter->service = text;
        return true;
    }
    case PARAMETER_ENDPOINT: {
        filter->endpoint = text;
        return true;
    }
    case PARAMETER_FROM: return parse_instant(text, pairs->now_ns, &filter->from_ns, err);
    case PARAMETER_TO: return parse_instant(text, pairs->now_ns, &filter->to_ns, err);
    case PARAMETER_ATTRIBUTE: return add_match(out, text, err);
    case PARAMETER_SLOWER_THAN: return parse_duration(text, 0, &filter->least_duration_ns, err);
    case PARAMETER_FASTER_THAN:
        /* The store's bound is included, and 0 there means none. */
        return parse_duration(text, 2, &filter->most_duration_ns, err) && --filter->most_duration_ns;
    case PARAMETER_TYPE: return parameters_set_type(out, text, err);
    case PARAMETER_TRACE:
        return has_room(filter->trace_count, err) &&
               id_parse(text, out->trace_ids[filter->trace_count++], TRACE_ID_SIZE, err);
    case PARAMETER_SPAN:
        return has_room(filter->span_count, err) &&
               id_parse(text, out->span_ids[filter->span_count++], SPAN_ID_SIZE, err);
    case PARAMETER_COUNT: return parse_flag(text, &out->encoding.counts, err);
    case PARAMETER_LIMIT: return parse_number(text, 1000, &out->limit, err);
    case PARAMETER_CELLS: return parse_number(text, 200000, &out->cells, err);
    case PARAMETER_POINTS: return parse_number(text, 2000, &out->points, err);
    case PARAMETER_FORMAT: return output_format_parse((const char *)text.data, &out->encoding.format, err);
    case PARAMETER_LINES: return parse_flag(text, &frames->lines, err);
    case PARAMETER_THREADS: return parse_flag(text, &frames->threads, err);
    case PARAMETER_CLASSES: return parse_flag(text, &frames->classes, err);
    case PARAMETER_KINDS: return parse_flag(text, &frames->kinds, err);
    case PARAMETER_NO_LABELS: return parse_flag(text, &out->no_labels, err);
    case PARAMETER_TITLE: {
        out->encoding.title = text;
        return true;
    }
    case PARAMETER_THREAD: return add_pattern(NULL, &out->selection.threads, text, err);
    case PARAMETER_INCLUDE: return add_pattern(pairs->arena, &out->selection.includes, text, err);
    default: return add_pattern(pairs->arena, &out->selection.excludes, text, err);
    }
}

static bool identify(const char *key, unsigned allowed, struct pair *pair, struct error *err) {
    pair->of_base = (allowed & PARAMETER_BASE) && slice_starts_with(slice_of(key), BASE_PREFIX);
    if (pair->of_base) allowed = PARAMETERS_OF_A_BASE;
    struct guess guess = {.typed = key + (pair->of_base ? BASE_PREFIX.size : 0)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        pair->parameter = 1 << i;
        if (!(allowed & pair->parameter)) continue;
        if (slice_is(slice_of(guess.typed), names[i])) return true;
        guess_offer(&guess, names[i]);
    }
    return error_set(err, ERROR_INPUT, "unknown parameter \"%.*s\"%s",
                     SLICE_ARGS(utf8_head(slice_of(key), LONGEST_QUOTE)), guess_text(&guess));
}

static bool read_pairs(struct slice query, unsigned allowed, struct pairs *pairs, struct error *err) {
    struct buffer key = {0}, value = {0};
    bool ok = true;
    while (ok && query_next(&query, &key, &value)) {
        struct pair pair = {.value = slice_from(arena_text(pairs->arena, buffer_slice(&value)), value.size)};
        ok = identify(buffer_terminate(&key), allowed, &pair, err) &&
             ((pair.value.data && !value.failed && VECTOR_PUSH(&pairs->list, pair)) || error_no_memory(err));
        if (pair.of_base) pairs->of_base |= pair.parameter;
    }
    buffer_free(&key);
    buffer_free(&value);
    return ok;
}

static bool fill(const struct pairs *pairs, bool as_base, unsigned required, struct parameters *out,
                 struct error *err) {
    *out = (struct parameters){.filter = {.attributes = out->matches,
                                          .types = out->types,
                                          .trace_ids = out->trace_ids[0],
                                          .span_ids = out->span_ids[0]},
                               .encoding.format = OUTPUT_PPROF,
                               .limit = 50,
                               .cells = 3000,
                               .points = 300};
    VECTOR_EACH(pair, &pairs->list) {
        if (!pair->value.size || pair->of_base != (as_base && (pairs->of_base & pair->parameter))) continue;
        if (!apply(pairs, out, pair->parameter, pair->value, err))
            return error_wrap(err, "%s%s", pair->of_base ? "base." : "", name_of(pair->parameter));
    }
    if (required & ~out->given)
        return error_set(err, ERROR_INPUT, "%s is missing", name_of(required & ~out->given));
    return !out->filter.to_ns || out->filter.from_ns < out->filter.to_ns ||
           error_set(err, ERROR_INPUT, "%sfrom must be earlier than to", as_base ? "in the base, " : "");
}

bool parameters_parse(struct slice query, unsigned allowed, unsigned required, struct arena *arena,
                      struct parameters *own, struct parameters *base, struct error *err) {
    struct pairs pairs = {.arena = arena, .now_ns = clock_epoch_ns()};
    bool ok = read_pairs(query, allowed, &pairs, err) && fill(&pairs, false, required, own, err) &&
              fill(&pairs, true, 0, base, err);
    if (pairs.of_base) own->given |= PARAMETER_BASE;
    VECTOR_FREE(&pairs.list);
    return ok;
}

void parameters_free(struct parameters *parameters) {
    selection_free(&parameters->selection);
}
