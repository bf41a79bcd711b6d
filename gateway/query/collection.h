/* query/collection.h: selects from batches as they stream by, and merges what is left into one.
 *
 * A batch is announced when it is read, and added when correlation is done with it. It is then held while a
 * later chunk may still label its samples, filtered, and merged. Memory follows the distinct samples that
 * are selected, besides LATE_LABELS_MOST_BYTES and each JVM's last snapshots. */
#pragma once

#include "model/late_labels.h"
#include "query/snapshots.h"

struct collected_jvm;

/* If `take` is set, it borrows each batch once its labels are complete, and nothing is selected or merged. */
struct batch_sink {
    bool (*take)(void *context, const struct batch *batch, const struct resource *resource, size_t input,
                 struct error *err);
    void *context;
};

/* Zero it, and set the first group. */
struct collection {
    struct dataset *dataset;
    struct selection selection; /* A borrowed copy, in which the first batch resolves the times. */
    struct profile_options options;
    const char *event;                     /* If it is set, only the profile of this JFR event is wanted. */
    const struct resource *usual_resource; /* It stands in for that of a batch which has none. */
    /* With no spans at hand, each outermost label is a request, from its first to its last sign. */
    bool estimates_requests;
    struct batch_sink sink;

    struct merger merger;
    struct sample_filter filter;
    struct late_labels late;
    struct map jvms_by_key;
    VECTOR(struct collected_jvm *) jvms; /* They are in the order of their first batches. */
    struct map announced;                /* By the address of a batch that is not filtered yet, its JVM. */
    struct map label_extents;            /* Its keys are span IDs. */
    uint32_t *outer_links;               /* They are those of the batch that is being filtered. */
    struct arena arena;
    size_t replaced_snapshots; /* It counts only those of the live heap. */
    bool dropped_labels, resources_differ;
};

/* Batches with equal resources are of one JVM. So are those with none that have the same `input`. */
bool collection_announce(struct collection *collection, const struct batch *batch, struct resource *resource,
                         size_t input, struct error *err);

/* Takes the reference to a batch that was announced. */
bool collection_add(struct collection *collection, struct batch *batch, struct error *err);

bool collection_end_input(struct collection *collection, struct error *err);
bool collection_finish(struct collection *collection, struct selected_profile *profile, struct error *err);
void collection_free(struct collection *collection);
