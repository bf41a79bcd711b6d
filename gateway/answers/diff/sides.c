#include "answers/diff/sides.h"

#include "base/text.h"
#include "query/plausible_time.h"

#define MOST_LISTED_VERSIONS 8
#define LONGEST_QUOTE 60

struct known_versions {
    const struct store_version *items;
    size_t count;
};

struct comparison_side side_of_question(struct question *question, struct slice name) {
    return (struct comparison_side){question, name, .selection = *question->selection};
}

static bool side_with(struct question *question, struct slice name, struct attribute_match match,
                      struct comparison_side *side, struct error *err) {
    *side = (struct comparison_side){question, name, .owns_attributes = true};
    return selection_narrow(&side->selection, question->selection, match, err);
}

bool side_of_version(struct question *question, struct slice version, struct comparison_side *side,
                     struct error *err) {
    return side_with(question, version, (struct attribute_match){SLICE(VERSION_ATTRIBUTE), version}, side,
                     err);
}

static bool is_version(struct known_versions versions, struct slice text) {
    for (size_t i = 0; i < versions.count; i++)
        if (slice_equal(versions.items[i].name, text)) return true;
    return false;
}

/* A small number is more likely a version than a time in 1970. */
static bool parse_bound(struct slice text, struct time_bound *bound) {
    struct error ignored;
    return !text.size || (selection_parse_time((struct argument){NULL, text, bound, &ignored}) &&
                          (bound->origin != TIME_SINCE_1970 || bound->ns >= EARLIEST_PLAUSIBLE_NS));
}

static bool is_time(struct known_versions versions, struct slice text) {
    return text.size && !is_version(versions, text) && parse_bound(text, &(struct time_bound){0});
}

static bool split_range(struct slice text, struct slice *from, struct slice *to) {
    size_t dots = slice_find(text, SLICE("..")), slash = slice_find(text, SLICE("/"));
    size_t at = dots != SLICE_NOT_FOUND ? dots : slash;
    *from = slice_head(text, at);
    *to = at == SLICE_NOT_FOUND ? SLICE("") : slice_skip(text, at + (at == dots ? 2 : 1));
    return at != SLICE_NOT_FOUND && parse_bound(*from, &(struct time_bound){0}) &&
           parse_bound(*to, &(struct time_bound){0});
}

static bool side_in_range(struct question *question, struct slice from, struct slice to,
                          struct comparison_side *side, struct error *err) {
    *side = side_of_question(
        question, slice_of(question_text(question, "%.*s..%.*s", SLICE_ARGS(from), SLICE_ARGS(to))));
    parse_bound(from, &side->selection.from);
    parse_bound(to, &side->selection.to);
    if (!selection_resolve(&side->selection, TIME_BEFORE_NOW, clock_epoch_ns()))
        return error_set(err, ERROR_INPUT,
                         "the range %.*s ends before it begins; write the earlier time first",
                         SLICE_ARGS(side->name));
    return store_resolve_start(question->reader, &side->selection, err);
}

static const char *list_versions(struct question *question, struct known_versions versions) {
    const char *list = versions.count ? "the newest versions are" : "no resource has a " VERSION_ATTRIBUTE;
    for (size_t i = 0; i < MIN(versions.count, MOST_LISTED_VERSIONS); i++)
        list = question_text(
            question, "%s%s %.*s", list, i ? "," : "",
            SLICE_ARGS(utf8_head(versions.items[versions.count - 1 - i].name, LONGEST_QUOTE / 2)));
    return list;
}

static bool choose_side(struct question *question, struct known_versions versions, struct slice text,
                        struct comparison_side *side, struct error *err) {
    struct slice from, to, value = text, key = slice_split(&value, '=');
    if (is_version(versions, text)) return side_of_version(question, text, side, err);
    if (key.size && key.size < text.size)
        return side_with(question, text, (struct attribute_match){key, value}, side, err);
    if (split_range(text, &from, &to)) return side_in_range(question, from, to, side, err);
    return error_set(err, ERROR_INPUT,
                     "\"%.*s\" is no stored version, KEY=VALUE, or range of time such as 2h..1h; %s",
                     SLICE_ARGS(utf8_head(text, LONGEST_QUOTE)), list_versions(question, versions));
}

bool sides_choose(struct question *question, const struct slice texts[SIDE_COUNT],
                  struct comparison_side sides[SIDE_COUNT], struct error *err) {
    struct known_versions versions;
    if (!question_choose_service(question, err) || !question_choose_type(question, err) ||
        !store_versions(question->reader, question->selection, &versions.items, &versions.count, err))
        return false;
    if (!texts[BEFORE].size && !texts[AFTER].size) {
        if (versions.count < SIDE_COUNT)
            return error_set(err, ERROR_INPUT,
                             "there are no two versions to compare, so name two ranges of time such as "
                             "2h..1h and 1h..; %s",
                             list_versions(question, versions));
        return side_of_version(question, versions.items[versions.count - 2].name, &sides[BEFORE], err) &&
               side_of_version(question, versions.items[versions.count - 1].name, &sides[AFTER], err);
    }
    if (is_time(versions, texts[BEFORE]) && is_time(versions, texts[AFTER]))
        return side_in_range(question, texts[BEFORE], texts[AFTER], &sides[BEFORE], err) &&
               side_in_range(question, texts[AFTER], SLICE(""), &sides[AFTER], err);
    return choose_side(question, versions, texts[BEFORE], &sides[BEFORE], err) &&
           choose_side(question, versions, texts[AFTER], &sides[AFTER], err);
}

void sides_free(struct comparison_side sides[SIDE_COUNT]) {
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        if (sides[side].owns_attributes) VECTOR_FREE(&sides[side].selection.attributes);
}
