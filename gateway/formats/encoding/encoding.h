/* formats/encoding/encoding.h: a merged batch in the format that a user asked for, as `convert`, `query` and
 * the viewer write it. */
#pragma once

#include "formats/collapsed/collapsed_write.h"
#include "model/resource.h"

enum output_format {
    OUTPUT_COLLAPSED,
    OUTPUT_PPROF,
    OUTPUT_OTLP,
    OUTPUT_OTLP_JSON,
    OUTPUT_NFLX,
    OUTPUT_HTML
};

bool output_format_parse(const char *text, enum output_format *format, struct error *err);

static inline bool holds_one_profile(enum output_format format) {
    return format == OUTPUT_COLLAPSED || format == OUTPUT_PPROF || format == OUTPUT_NFLX;
}

/* The enum merge_keep bits of what the format can show. */
unsigned output_format_keeps(enum output_format format, const struct collapsed_options *frames);

struct encoding {
    enum output_format format;
    bool counts; /* Instead of weights. */
    struct collapsed_options frames;
    struct slice page, title, findings; /* For html. */
};

/* Among the profiles that pass `is_rival`, or among all if that is NULL, keeps the first kind that is there,
 * in the order of enum profile_kind, and gives its name. Appends " NAME," for each rival that it empties. */
typedef bool profile_test(const void *context, const struct batch *batch, const struct profile *profile);
struct slice encoding_keep_usual_among(struct batch *batch, profile_test *is_rival, const void *context,
                                       struct buffer *others);

/* The batch must have samples, and is changed. ERROR_INPUT means that the options cannot work on it. */
bool encoding_write(const struct encoding *options, struct batch *batch, const struct resource *resource,
                    struct buffer *out, struct error *err);
