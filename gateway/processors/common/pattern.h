/* processors/common/pattern.h: what settings match text with. Patterns lie in the settings' arena, and any
 * thread may use them, each with a `struct matching` of its own. */
#pragma once

#include "base/slice.h"
#include "settings/setting.h"

/* A regular expression sees no more of a text than this, so that a sender cannot choose how long it takes. */
#define PATTERN_LONGEST_TEXT (16 * KIB)
#define PATTERN_MOST_GROUPS 31

enum match_type { MATCH_WILDCARD, MATCH_STRICT, MATCH_REGEXP };
extern const char *const match_type_names[];

#define MATCH_TYPE_SETTING(settings_struct)                                                                  \
    {                                                                                                        \
        .key = "match_type", .type = SETTING_ENUM, .offset = offsetof(settings_struct, match_type),          \
        .preset = "wildcard", .choices = match_type_names,                                                   \
        .help = "How names are matched: whole, with * for any text; whole and exactly; or by a regular "     \
                "expression, anywhere in the name."                                                          \
    }

struct pattern {
    enum match_type type;
    const char *text;
    void *code;
    uint32_t groups;
};

struct pattern_list {
    struct setting_strings texts; /* First, so that a SETTING_STRINGS row can point at the whole struct. */
    struct pattern *items;
};

/* Errors start with `key`. */
bool pattern_compile(struct pattern *pattern, const char *key, enum match_type type, const char *text,
                     struct arena *arena, struct error *err);
bool patterns_compile(struct pattern_list *patterns, const char *key, enum match_type type,
                      struct arena *arena, struct error *err);
const char *pattern_group_name(const struct pattern *pattern,
                               uint32_t group); /* From 1; NULL if it has none. */

/* Working memory. Zero it, and end with matching_finish(), which fails if memory ran out on the way. */
struct matching {
    void *data, *context;
    bool failed;
};

bool matching_finish(struct matching *matching, struct error *err);

bool pattern_matches(const struct pattern *pattern, struct slice text, struct matching *matching);
bool patterns_match(const struct pattern_list *patterns, struct slice text,
                    struct matching *matching); /* Any of them. */

/* For regular expressions: the next match at or after `from`, and then its groups; group 0 is the whole
 * match. */
bool pattern_find(const struct pattern *pattern, struct slice text, size_t from, struct matching *matching);
struct slice matching_group(const struct matching *matching, struct slice text, uint32_t group);
