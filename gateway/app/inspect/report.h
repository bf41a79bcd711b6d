/* app/inspect/report.h: what `profgate inspect` found, as text or as JSON. */
#pragma once

#include "app/recordings/contents.h"

struct inspection {
    const char *file, *format;
    bool as_json;
    struct contents contents;
    VECTOR(struct slice) producers, damage; /* The texts are in the arena of `contents`. */
    size_t chunk_count;
    uint64_t chunk_bytes;
    unsigned major, minor;
    struct buffer chunks_json;
};

void report_add_chunk_json(struct inspection *report, const struct loaded *loaded,
                           const struct jfr_description *chunk);
void report_write_json(const struct inspection *report, struct buffer *out);
void report_write_text(const struct inspection *report, struct buffer *out);
