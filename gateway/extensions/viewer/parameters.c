#include "extensions/viewer/parameters.h"

#include "base/text.h"
#include "net/server/request.h"
#include "settings/node.h"

#include <assert.h>

#define BASE_PREFIX "base."
#define MOST_PARAMETERS 48

static bool parse_stripe(struct argument argument) {
    struct stripe *stripe = argument.field;
    struct slice rest = argument.text;
    bool is_parsed = duration_parse(slice_split(&rest, ','), &stripe->period_ns) &&
                     duration_parse(slice_split(&rest, ','), &stripe->from_ns) &&
                     duration_parse(rest, &stripe->to_ns);
    if (is_parsed && stripe->from_ns >= 0 && stripe->from_ns < stripe->to_ns &&
        stripe->to_ns <= stripe->period_ns)
        return true;
    return argument_refuse(argument,
                           "a period with the start and the end of a part of it; write 1s,200ms,300ms");
}

#define AT(field) offsetof(struct parameters, field)

static const struct parameter viewer_parameters[] = {
    {"limit", "N", parse_count, AT(limit), .max = 1000, .topic = TAKES_LIMIT},
    {"by", "KEY", parse_slice, AT(by), .topic = TAKES_BY},
    {"show-idle", NULL, parse_switch, AT(show_idle), .topic = TAKES_BY},
    {"before", "SIDE", parse_slice, AT(before), .topic = TAKES_SIDES},
    {"after", "SIDE", parse_slice, AT(after), .topic = TAKES_SIDES},
    {"cells", "N", parse_count, AT(cells), .max = 200000, .topic = TAKES_CELLS},
    {"points", "N", parse_count, AT(points), .max = 2000, .topic = TAKES_POINTS},
    {"method", "NAME", parse_slice, AT(method), .topic = TAKES_SIEVE},
    {"pool", "NAME", parse_slice, AT(pool), .topic = TAKES_SIEVE},
    {"stripe", "PERIOD,FROM,TO", parse_stripe, AT(stripe), .topic = TAKES_SIEVE},
    {"hide-idle", NULL, parse_switch, AT(hide_idle), .topic = TAKES_SIEVE},
    {0},
};

/* The values that are not empty. */
struct url_values {
    struct slice list[PARAMETER_MOST_REPEATS];
    size_t count;
    bool is_named; /* The URL has the parameter, if only with an empty value. */
};

struct url_parameter {
    const struct parameter *row;
    char name[16];
    size_t offset; /* It is that of its field in a struct parameters. */
    struct url_values own, base;
};

/* The parameters that a route takes. */
struct url_table {
    struct url_parameter list[MOST_PARAMETERS];
    size_t count;
    bool takes_base, has_base;
    int64_t now_ns;
};

static void add_rows(struct url_table *table, const struct parameter *rows, size_t offset, unsigned topics) {
    for (const struct parameter *row = rows; row->name; row++) {
        if (!(row->topic & topics)) continue;
        assert(table->count < MOST_PARAMETERS && strlen(row->name) < sizeof table->list->name);
        struct url_parameter *added = &table->list[table->count++];
        *added = (struct url_parameter){row, .offset = offset + row->offset};
        for (size_t i = 0; row->name[i]; i++)
            added->name[i] = (char)(row->name[i] == '-' ? '_' : row->name[i]);
    }
}

static bool add_value(struct url_table *table, const char *key, struct slice value, struct error *err) {
    bool is_of_base = table->takes_base && slice_starts_with(slice_of(key), SLICE(BASE_PREFIX));
    struct guess guess = {.typed = key + (is_of_base ? strlen(BASE_PREFIX) : 0)};
    table->has_base |= is_of_base;
    for (struct url_parameter *known = table->list; known < table->list + table->count; known++) {
        if (is_of_base && !(known->row->topic & TOPICS_OF_A_BASE)) continue;
        guess_offer(&guess, known->name);
        if (strcmp(guess.typed, known->name) != 0) continue;
        struct url_values *values = is_of_base ? &known->base : &known->own;
        values->is_named = true;
        if (!value.size) return true;
        if (values->count && known->row->repeats != PARAMETER_REPEATS)
            return error_set(err, ERROR_INPUT, "%s: give it only once", key);
        if (values->count == PARAMETER_MOST_REPEATS)
            return error_set(err, ERROR_INPUT, "%s: the limit is %d values", key, PARAMETER_MOST_REPEATS);
        values->list[values->count++] = value;
        return true;
    }
    return error_set(err, ERROR_INPUT, "unknown parameter \"%.*s\"%s",
                     SLICE_ARGS(utf8_head(slice_of(key), ARGUMENT_LONGEST_QUOTE)), guess_text(&guess));
}

static bool read_values(struct url_table *table, struct slice query, struct arena *arena, struct error *err) {
    struct buffer key = {0}, value = {0};
    bool ok = true;
    while (ok && query_next(&query, &key, &value)) {
        const char *text = arena_text(arena, buffer_slice(&value));
        ok = text && !value.failed
                 ? add_value(table, buffer_terminate(&key), slice_from(text, value.size), err)
                 : error_no_memory(err);
    }
    buffer_free(&key);
    buffer_free(&value);
    return ok;
}

static bool fill(const struct url_table *table, bool as_base, struct parameters *out, struct error *err) {
    *out = (struct parameters){.given = table->has_base ? TAKES_BASE : 0,
                               .selection = SELECTION_ALL,
                               .export.encoding.format = OUTPUT_PPROF,
                               .limit = 50,
                               .cells = 3000,
                               .points = 300};
    for (const struct url_parameter *known = table->list; known < table->list + table->count; known++) {
        bool is_of_base = as_base && known->base.is_named;
        const struct url_values *values = is_of_base ? &known->base : &known->own;
        for (size_t i = 0; i < values->count; i++) {
            out->given |= known->row->topic;
            if (!known->row->parse(
                    (struct argument){known->row, values->list[i], (char *)out + known->offset, err}))
                return error_wrap(err, "%s%s", is_of_base ? BASE_PREFIX : "", known->name);
        }
    }
    return selection_resolve(&out->selection, TIME_BEFORE_NOW, table->now_ns) ||
           error_set(err, ERROR_INPUT, "%sfrom must be earlier than to", as_base ? "in the base, " : "");
}

bool parameters_parse(struct slice query, const struct parameter_rules *rules, struct arena *arena,
                      struct parameters *own, struct parameters *base, struct error *err) {
    struct url_table table = {.takes_base = rules->topics & TAKES_BASE, .now_ns = clock_epoch_ns()};
    add_rows(&table, selection_parameters, AT(selection), rules->topics);
    add_rows(&table, export_parameters, AT(export), rules->topics);
    add_rows(&table, viewer_parameters, 0, rules->topics);
    if (!read_values(&table, query, arena, err) || !fill(&table, false, own, err)) return false;
    for (const struct url_parameter *known = table.list; known < table.list + table.count; known++)
        for (size_t i = 0; i < COUNT_OF(rules->required); i++)
            if (!known->own.count && slice_is(slice_of(rules->required[i]), known->name))
                return error_set(err, ERROR_INPUT, "%s is missing", known->name);
    return fill(&table, true, base, err);
}
