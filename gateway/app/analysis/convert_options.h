/* app/analysis/convert_options.h: the command line of `profgate convert`. */
#pragma once

#include "formats/encoding/encoding.h"
#include "formats/jfr/jfr.h"
#include "model/resource.h"
#include "model/selection.h"

#include <getopt.h>

struct moment {
    bool is_set, is_relative; /* Relative to the start of the first input. */
    int64_t ns;
};

struct convert_options {
    struct arena arena;
    char **inputs;
    size_t input_count;
    const char *output; /* NULL for stdout. */
    enum output_format format;
    bool wants_help;

    uint32_t kinds;             /* 0 if --type named none. */
    VECTOR(struct slice) types; /* The names in --type that are no kind's, and so must be a sample type. */
    struct jfr_event_choice event;
    const char *event_attributes[JFR_MOST_EVENT_ATTRIBUTES];
    bool counts, raw_names;
    int64_t leak_floor;

    struct moment from, to;
    struct selection selection;
    struct collapsed_options frames;
    struct resource *resource; /* NULL without --resource. */
    const char *label_snapshot, *spans, *spans_output, *title;
    VECTOR(const char *) perf_maps;
};

extern const char convert_help[];

/* Free the options whatever this returns. */
bool convert_options_parse(int argc, char **argv, struct convert_options *options, struct error *err);

/* For another command that writes what `convert` does. Its own flags have values from OWN_FLAGS on. */
#define OWN_FLAGS 512
struct command_flags {
    const char *const *borrowed; /* Names of convert's. Ends with NULL. */
    const struct option *own;    /* Ends with {0}. */
    bool (*take)(void *context, int flag, const char *text, struct error *err);
    void *context;
};

bool convert_options_parse_for(int argc, char **argv, const struct command_flags *command,
                               struct convert_options *options, struct error *err);
void convert_options_free(struct convert_options *options);
