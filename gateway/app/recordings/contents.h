/* app/recordings/contents.h: a running tally of what an input holds. A zeroed one is ready. */
#pragma once

#include "app/recordings/loader.h"
#include "formats/jfr/describe.h"

struct profile_tally {
    struct slice name, type, unit; /* `name` is what --type takes. */
    int64_t samples, total, period;
};

struct contents {
    struct arena arena;
    struct jfr_reader *reader;
    struct jfr_description events; /* It describes all chunks together. */
    VECTOR(struct profile_tally) profiles;
    int64_t start_ns, end_ns;
    int64_t activations, linked_samples, lost_samples, lost_activations;
    uint32_t lower_bounds; /* It means what a batch's does. */
    bool intervals_guessed;
};

/* Both give false when memory runs out. The first fills `description`, which the caller frees. */
bool contents_add_chunk(struct contents *contents, struct slice chunk, struct jfr_description *description);
bool contents_add_batch(struct contents *contents, const struct batch *batch);
void contents_free(struct contents *contents);

/* Says on stderr what there is, after a selection that matched nothing. */
void contents_explain(struct contents *contents, bool wants_links);
bool contents_have_type(const struct contents *contents, struct slice type);
