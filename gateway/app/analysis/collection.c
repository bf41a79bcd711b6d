#include "app/analysis/collection.h"

#include "app/recordings/contents.h"

bool collection_init(struct collection *collection, struct convert_options *options, struct error *err) {
    *collection = (struct collection){
        .options = options,
        .merger = {.into = batch_new(), .keep = output_format_keeps(options->format, &options->frames)}};
    options->selection.lengths = &collection->lengths;
    return collection->merger.into || error_no_memory(err);
}

void collection_free(struct collection *collection) {
    for (size_t i = 0; i < PROFILE_KIND_COUNT; i++) batch_release(collection->snapshots[i]);
    batch_release(collection->merger.into);
    merger_free(&collection->merger);
    late_labels_free(&collection->late);
    span_lengths_free(&collection->lengths);
}

static bool is_wanted(const struct convert_options *options, const struct batch *batch,
                      const struct profile *profile) {
    struct slice type = dictionary_string(&batch->dictionary, profile->type.type);
    VECTOR_EACH(name, &options->types) {
        if (slice_equal(*name, type)) return true;
    }
    if (options->event.name)
        return profile->type.kind == PROFILE_OTHER && slice_is(type, options->event.name);
    if (profile->redundant) return false;
    return options->kinds ? options->kinds & PROFILE_KIND_BIT(profile->type.kind) : !options->types.count;
}

static bool drop_labels(struct collection *collection, struct error *err) {
    struct merger plain = {.into = batch_new()};
    bool ok = plain.into ? merger_add(&plain, collection->merger.into, err) : error_no_memory(err);
    batch_release(collection->merger.into);
    merger_free(&collection->merger);
    collection->merger = plain;
    collection->dropped_labels = true;
    return ok;
}

static bool merge(struct collection *collection, const struct batch *batch, struct error *err) {
    if (!merger_add(&collection->merger, batch, err)) return false;
    const struct batch *merged = collection->merger.into;
    bool too_many = collection->options->format == OUTPUT_PPROF && collection->merger.keep &&
                    batch_sample_rows(merged) >
                        COLLECTION_MOST_LABELLED_ROWS + dictionary_stack_count(&merged->dictionary);
    return !too_many || drop_labels(collection, err);
}

/* Moves the profile's samples into a batch of their own. */
static bool keep_snapshot(struct collection *collection, struct batch *batch, struct profile *profile,
                          struct error *err) {
    struct batch **kept = &collection->snapshots[profile->type.kind];
    collection->replaced_snapshots += *kept && profile->type.kind == PROFILE_LIVE;
    batch_release(*kept);
    *kept = batch_copy(batch);
    if (!*kept) return error_no_memory(err);
    VECTOR_EACH(other, &(*kept)->profiles) {
        if ((*other)->type.kind != profile->type.kind) VECTOR_FREE(&(*other)->samples);
    }
    profile->samples.count = 0;
    return true;
}

static bool select_and_merge(struct collection *collection, struct batch *batch, bool is_chunk,
                             struct error *err) {
    const struct convert_options *options = collection->options;
    bool ok = batch_check(batch, err) && selection_apply(&options->selection, batch, err);
    batch->activations.count = 0;
    VECTOR_EACH(each, &batch->profiles) {
        struct profile *profile = *each;
        /* Allocations have their own times. Other snapshots are taken at one moment, which may be out of
         * range. */
        bool is_snapshot = profile->type.kind == PROFILE_NATIVE_LIVE ||
                           (profile->type.kind == PROFILE_LIVE && profile->samples.count);
        if (ok && is_chunk && is_snapshot) ok = keep_snapshot(collection, batch, profile, err);
    }
    ok = ok && merge(collection, batch, err);
    batch_release(batch);
    return ok;
}

static bool release_held(struct collection *collection, bool all, struct error *err) {
    bool ok = true;
    for (struct batch *batch; ok && (batch = late_labels_take(&collection->late, all));)
        ok = select_and_merge(collection, batch, true, err);
    return ok;
}

static int64_t resolve_moment(struct moment moment, int64_t start_ns) {
    return !moment.is_set ? 0 : moment.is_relative ? clamped_add(start_ns, moment.ns) : moment.ns;
}

bool collection_add(struct collection *collection, struct batch *batch, bool is_chunk, struct error *err) {
    struct convert_options *options = collection->options;
    struct selection *selection = &options->selection;
    if (!collection->has_start) {
        collection->has_start = true;
        selection->from_ns = resolve_moment(options->from, batch->start_ns);
        selection->to_ns = resolve_moment(options->to, batch->start_ns);
    }
    /* A file of spans knows their lengths better than labels do. */
    bool learns_lengths = selection->slower_than_ns && !options->spans;
    if (learns_lengths && !span_lengths_learn(&collection->lengths, batch)) batch->dictionary.failed = true;
    VECTOR_EACH(each, &batch->profiles) {
        struct profile *profile = *each;
        if (!is_wanted(options, batch, profile)) VECTOR_FREE(&profile->samples);
        profile->redundant = false;
    }
    bool needs_links = selection_needs_links(selection) || (collection->merger.keep & KEEP_LINKS);
    bool must_wait = learns_lengths || (needs_links && batch->labels == LABELS_MAY_FOLLOW);
    if (is_chunk && must_wait)
        return late_labels_add(&collection->late, batch) ? release_held(collection, false, err)
                                                         : error_no_memory(err);
    if (release_held(collection, true, err)) return select_and_merge(collection, batch, is_chunk, err);
    batch_release(batch);
    return false;
}

bool collection_end_input(struct collection *collection, struct error *err) {
    bool ok = release_held(collection, true, err);
    for (struct batch **snapshot = collection->snapshots;
         snapshot < collection->snapshots + PROFILE_KIND_COUNT; snapshot++) {
        ok = ok && (!*snapshot || merge(collection, *snapshot, err));
        batch_release(*snapshot);
        *snapshot = NULL;
    }
    return ok;
}
