/* settings/setting.h: a setting is declared once, in a table that parsing, validation, `components` and the
 * reference page all read. Parsed values are read-only, and live as long as their component.
 *
 *     static const struct setting rows[] = {
 *         {.key = "wait", .type = SETTING_DURATION, .offset = offsetof(struct own, wait_ns), .preset = "20s",
 *          .min = NS_PER_MS, .help = "The longest that a span is held."},
 *         {.key = "tls", .type = SETTING_GROUP, .offset = offsetof(struct own, tls), .group = &tls_group},
 *         {0},
 *     };
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Each with the C type of its field. With no preset, an absent setting is zero, NULL or empty. */
enum setting_type {
    SETTING_END,
    SETTING_BOOL,      /* bool */
    SETTING_INT,       /* int64_t */
    SETTING_DOUBLE,    /* double */
    SETTING_DURATION,  /* int64_t, in nanoseconds: 10s, 1m30s */
    SETTING_SIZE,      /* int64_t, in bytes: 512MiB */
    SETTING_ENUM,      /* int, or an enum: the position in `choices` */
    SETTING_STRING,    /* const char * */
    SETTING_EXTENSION, /* const char *: the ID of an enabled extension, whose type is one of `choices` */
    SETTING_SCALAR,    /* struct setting_scalar */
    SETTING_STRINGS, /* struct setting_strings; a lone string is a list of one; `choices` may restrict them */
    SETTING_MAP,     /* struct setting_map; also written as a list of {name, value} */
    SETTING_GROUP,   /* The group's struct, under `key`. It gets its presets even when absent. */
    SETTING_INLINE,  /* The group's struct, with its keys at this level. The row has no key. */
    SETTING_SECTION, /* A pointer to the group's struct: NULL when absent, set by `key:` or `key: {}`. */
    SETTING_GROUP_LIST, /* struct setting_list */
};

struct setting_strings {
    const char *const *items;
    size_t count;
};

struct setting_pair {
    const char *key, *value;
};

struct setting_map {
    const struct setting_pair *items; /* In the order written. */
    size_t count;
};

struct setting_list {
    const void *items; /* An array of the group's struct. */
    size_t count;
};

/* A value whose type is YAML's choice: 1 is a number, and "1" is a string. */
struct setting_scalar {
    enum { SCALAR_ABSENT, SCALAR_STRING, SCALAR_INT, SCALAR_DOUBLE, SCALAR_BOOL } kind;
    const char *text; /* Set for every kind but SCALAR_ABSENT. */
    int64_t integer;  /* Of SCALAR_BOOL too. */
    double real;
};

struct setting_group {
    const struct setting *rows; /* Ends with {0}. NULL for no settings. */
    size_t size;                /* Of the struct. */
    /* Optional; runs once all rows are good. It checks what spans several settings, and may fill in fields
     * that have no row, with memory from `arena`. It touches no file or socket, since `validate` runs it too.
     * An error that starts with "KEY: " is reported at that key's line. */
    bool (*validate)(void *settings, struct arena *arena, struct error *err);
};

struct setting {
    const char *key;
    enum setting_type type;
    size_t offset;
    /* The default, as YAML: "20s", "[a, b]"; a string's is the bare text. For a group, an inline group or a
     * section, it overrides the group's own presets: "{endpoint: 'localhost:4317'}". */
    const char *preset;
    bool required;
    bool secret;                /* Never printed. Of a map, the values. */
    int64_t min, max;           /* Of numbers, durations and sizes. A `max` of 0 means none. */
    const char *const *choices; /* Ends with NULL. */
    const struct setting_group *group;
    const char *help; /* Whole sentences, for the reference page. */
};

/* Starts a row: its key, its type, and the field of `owner` that gets its value. */
#define SETTING(name, kind, owner, field) .key = (name), .type = (kind), .offset = offsetof(owner, field)

/* For tests and commands: fills `settings` (group->size bytes) from YAML text, or with the presets alone from
 * "". The values lie in `arena`. */
bool settings_from_text(const struct setting_group *group, const char *yaml, struct arena *arena,
                        void *settings, struct error *err);
