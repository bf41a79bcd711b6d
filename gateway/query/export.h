/* query/export.h: selected samples as a file, as `convert`, `query` and the viewer's download write it. */
#pragma once

#include "formats/encoding/encoding.h"
#include "query/dataset.h"

struct export_options {
    struct encoding encoding;
    bool has_format, no_labels;
};

/* These continue enum selection_topic. */
enum export_topic { EXPORTS_COUNTS = 1 << 9, EXPORTS_LINES = 1 << 10, EXPORTS_FILE = 1 << 11 };

extern const struct parameter export_parameters[];

struct export_file_type {
    const char *content_type;
    const char *endings[2]; /* The usual one comes first. The second may be NULL. */
};

/* An enum output_format indexes it. */
extern const struct export_file_type export_file_types[OUTPUT_HTML + 1];

static inline struct slice export_usual_title(const struct selection *selection) {
    return selection->service.size ? selection->service : SLICE("All services");
}

/* What to ask of a dataset. */
struct profile_options export_needs(const struct export_options *options);

/* Empties the profiles that must not be added to the others. If it had to choose, it gives the name of the
 * one that it kept, and appends " NAME," to `others` for each of the rest. */
struct slice export_choose_profile(const struct export_options *options, const struct selection *selection,
                                   struct batch *batch, struct buffer *others);
