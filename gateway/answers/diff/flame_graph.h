/* answers/diff/flame_graph.h: a comparison as a differential flame graph. The side before is scaled as the
 * comparison scaled it on the whole, and the warm-up is in both. */
#pragma once

#include "answers/diff/comparison.h"

enum flame_format {
    FLAME_SVG,       /* A frame is as wide as its cost after. It is red if that grew, and blue if it fell. */
    FLAME_HTML,      /* The same picture, as a page. */
    FLAME_COLLAPSED, /* Each stack with both costs, as difffolded.pl writes them. */
};

bool flame_graph_write(const struct comparison *comparison, enum flame_format format, struct buffer *out,
                       struct error *err);
