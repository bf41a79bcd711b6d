/* processors/common/batch_view.h: some of a batch's samples, as a batch that can be merged or copied.
 * It borrows the dictionary, so it is only read, and never retained or released. */
#pragma once

#include "model/batch.h"

struct batch_view {
    struct batch batch; /* With no activations, pauses, memory counters or losses. */
    struct profile *profiles;
};

/* A view's batch with no profiles, for a caller that lends it some. There is nothing to free. */
struct batch batch_view_heading(const struct batch *of);

typedef bool sample_chooser(void *context, const struct profile *profile, const struct sample *sample);

/* False when memory runs out; free it either way. A zeroed view may be freed too. */
bool batch_view_init(struct batch_view *view, const struct batch *of, sample_chooser *chooses, void *context);
bool batch_view_of_rows(struct batch_view *view, const struct batch *of, struct sample_range rows);
void batch_view_free(struct batch_view *view);
