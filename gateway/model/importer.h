/* model/importer.h: copies entries from one dictionary into another, each only once.
 * Failed allocations set the target's `failed`. The source must not grow meanwhile. */
#pragma once

#include "model/batch.h"

struct importer {
    struct dictionary *into;
    const struct dictionary *from;
    uint32_t *strings, *functions, *mappings, *locations, *stacks, *threads, *links, *lists;
    VECTOR(uint32_t) frames;
};

bool importer_init(struct importer *importer, struct dictionary *into, const struct dictionary *from);
void importer_free(struct importer *importer); /* Also after a failed init. */

/* Imports the frames of all these samples' stacks. That is much faster than meeting them one at a time. */
void import_frames_of(struct importer *importer, const struct sample *samples, size_t count);

/* Each takes an index in the source and gives one in the target. */
uint32_t import_string(struct importer *importer, uint32_t string);
uint32_t import_location(struct importer *importer, uint32_t location);
uint32_t import_stack(struct importer *importer, uint32_t stack);
uint32_t import_thread(struct importer *importer, uint32_t thread);
uint32_t import_link(struct importer *importer, uint32_t link);
uint32_t import_attribute_list(struct importer *importer, uint32_t list);
struct profile_type import_profile_type(struct importer *importer, struct profile_type type);
struct activation import_activation(struct importer *importer, struct activation activation);

/* Most samples name only what an earlier one did. */
static ALWAYS_INLINE struct sample import_sample(struct importer *importer, struct sample sample) {
    uint32_t stack = importer->stacks[sample.stack], thread = importer->threads[sample.thread],
             list = importer->lists[sample.attributes];
    sample.stack = stack ? stack : import_stack(importer, sample.stack);
    sample.thread = thread || !sample.thread ? thread : import_thread(importer, sample.thread);
    sample.link = sample.link ? import_link(importer, sample.link) : 0;
    sample.attributes =
        list || !sample.attributes ? list : import_attribute_list(importer, sample.attributes);
    return sample;
}
