/* formats/html/html_write.h: all of a batch's profiles as one self-contained page.
 *
 * The data takes the place of @recording@ in the template, gzipped and in base64, so no name can become
 * markup. viewer/src/profile/recording.ts reads it. Numbers are varints, a text is its size and UTF-8, and a
 * list starts with its count:
 *
 *     version, title, start (whole seconds since 1970), threads (each a name and a pool), frame names,
 *     node count, and a column each of: node minus its parent, name, kind, 1 if the application's,
 *     profiles, each: type, unit, why it is a lower bound (or empty), 1 if timed,
 *         sample count, and a column each of:
 *         microseconds since the sample before, span in microseconds, node, thread, value, count, 1 if idle,
 *     heap readings, each: microseconds since the start, and 1 more than the used and the committed bytes,
 *     pauses, each: microseconds since the start, and their length,
 *     findings */
#pragma once

#include "model/batch.h"

struct html_options {
    struct slice page; /* The template: viewer_page(). */
    struct slice title;
    bool lines;            /* `:line` after each frame that has one. */
    struct slice findings; /* The JSON of `profgate explain`, or nothing. */
};

/* Appends to `out`. Redundant profiles are left out, and those that `--type` gives one name are joined.
 * The allocated, locked or thrown class is the leaf frame. Keep the samples' times, threads and attributes.
 */
bool html_write(const struct batch *batch, const struct html_options *options, struct buffer *out,
                struct error *err);

unsigned html_page_kind(enum frame_kind kind); /* The number by which the pages know it. */
