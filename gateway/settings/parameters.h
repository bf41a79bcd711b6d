/* settings/parameters.h: named values that come from a command line or from a URL's query string.
 * A table of rows declares them, and the same rows parse, check and document them. app/cli/arguments.h reads
 * a table as flags (`--slower-than 1s`), and the viewer as URL parameters (`slower_than=1s`). */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/vector.h"

#define ARGUMENT_LONGEST_QUOTE 100 /* Of a wrong value, in an error. */

/* One value that a user gave. */
struct argument {
    const struct parameter *row;
    /* It is empty for a flag that is a switch. A NUL follows it. It must outlast `field`, which may point
     * into it. */
    struct slice text;
    void *field;
    struct error *err;
};

typedef bool parameter_parser(struct argument argument);

enum parameter_repeats {
    PARAMETER_OVERRIDES, /* A later flag replaces an earlier one. A URL may have it only once. */
    PARAMETER_ONCE,      /* A second one is an error. */
    PARAMETER_REPEATS,   /* Each one adds a value. */
};

/* A table ends with a zeroed row. */
struct parameter {
    const char *name;  /* With hyphens between its words. */
    const char *value; /* What the help calls its value. A switch has none. */
    parameter_parser *parse;
    size_t offset; /* Of its field, in the struct that the table fills. */
    const char *help;
    char letter; /* Of its short flag, if it has one. */
    enum parameter_repeats repeats;
    int64_t min, max;
    unsigned topic; /* A bit, by which a route of the viewer's API names the rows that it takes. */
};

/* A table, and the struct that it fills. A list of groups ends with a zeroed one. */
struct parameter_group {
    const char *title; /* In the help. A group without one continues the group before it. */
    const struct parameter *rows;
    void *values;
};

struct parameter_strings {
    VECTOR(const char *) list;
};

parameter_parser parse_switch;   /* Fills a bool. A flag has no value, and a URL says true or false. */
parameter_parser parse_string;   /* Fills a const char *. */
parameter_parser parse_slice;    /* Fills a struct slice. */
parameter_parser parse_strings;  /* Adds to a struct parameter_strings. */
parameter_parser parse_count;    /* Fills an int64_t with a number from 1 to `max`. */
parameter_parser parse_duration; /* Fills an int64_t with nanoseconds from `min` to `max`, if that is set. */

static inline const char *argument_string(struct argument argument) {
    return (const char *)argument.text.data;
}

/* Sets the error `"TEXT" is not WANTED`, and gives false. */
bool argument_refuse(struct argument argument, const char *wanted);

/* Splits KEY=VALUE at its first equals sign. */
bool argument_split(struct argument argument, struct slice *key, struct slice *value);
