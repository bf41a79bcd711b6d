/* app/analysis/collection.h: selects from each batch of a conversion, and merges what is left into one. */
#pragma once

#include "app/analysis/convert_options.h"
#include "model/late_labels.h"
#include "model/merge.h"

/* pprof's labels make samples distinct. Past this many, memory would follow the input, so the labels go. */
#define COLLECTION_MOST_LABELLED_ROWS 300000

struct collection {
    struct convert_options *options;
    struct merger merger;
    struct late_labels late;
    struct span_lengths lengths;
    struct batch *snapshots[PROFILE_KIND_COUNT]; /* The latest of each kind in the current input. */
    size_t replaced_snapshots;
    bool has_start, dropped_labels;
};

bool collection_init(struct collection *collection, struct convert_options *options, struct error *err);
void collection_free(struct collection *collection);

/* Takes the reference. Of one JVM's chunks, a later snapshot replaces an earlier. */
bool collection_add(struct collection *collection, struct batch *batch, bool is_chunk, struct error *err);
bool collection_end_input(struct collection *collection, struct error *err);
