/* query/span_labels.h: what a batch's span labels say of their spans, for when the spans are not at hand. */
#pragma once

#include "query/selection.h"

/* Both give an array with an entry for each of the batch's links, which the caller frees, or NULL when memory
 * runs out. */

/* An entry is the link that was active around that one on its thread, or 0. */
uint32_t *find_outer_links(const struct batch *batch);

/* An entry reaches from the link's first activation or sample to its last, or is EXTENT_EMPTY. */
struct extent *find_link_extents(const struct batch *batch);
