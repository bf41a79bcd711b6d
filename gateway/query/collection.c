#include "query/collection.h"

#include "model/snapshot.h"
#include "query/span_labels.h"

#include <assert.h>

/* A JVM's last snapshot of one sample type. A processor may have cut it into several profiles. */
struct kept_snapshot {
    int64_t end_ns;
    struct merger merger;
};

struct collected_jvm {
    struct resource *resource;
    size_t input;
    bool is_selected;
    uint64_t bits; /* The filter's tests that its resource passes. */
    struct jvm_lifetime lifetime;
    struct map snapshots; /* Its keys are hashes of their sample types. */
};

static void merger_release(struct merger *merger) {
    batch_release(merger->into);
    merger_free(merger);
}

void collection_free(struct collection *collection) {
    VECTOR_EACH(jvm, &collection->jvms) {
        MAP_EACH(entry, &(*jvm)->snapshots) merger_release(&((struct kept_snapshot *)entry->pointer)->merger);
        map_free(&(*jvm)->snapshots);
        resource_release((*jvm)->resource);
    }
    merger_release(&collection->merger);
    sample_filter_free(&collection->filter);
    late_labels_free(&collection->late);
    map_free(&collection->jvms_by_key);
    map_free(&collection->label_extents);
    free(collection->outer_links);
    VECTOR_FREE(&collection->jvms);
    map_free(&collection->announced);
    arena_free(&collection->arena);
}

/* Gives NULL when memory runs out. */
static struct collected_jvm *jvm_for(struct collection *collection, struct resource *resource, size_t input) {
    uint64_t key = resource ? UINT64_MAX : input;
    for (size_t i = 0; resource && i < resource->attributes.count; i++)
        key += hash_pair(hash_bytes(resource->attributes.items[i].key),
                         value_hash(resource->attributes.items[i].value));
    struct collected_jvm *jvm = map_get_pointer(&collection->jvms_by_key, key);
    if (jvm) return jvm;
    jvm = ARENA_NEW(&collection->arena, struct collected_jvm, 1);
    if (!jvm || !map_put_pointer(&collection->jvms_by_key, key, jvm) || !VECTOR_PUSH(&collection->jvms, jvm))
        return NULL;
    if (resource) jvm->resource = resource_retain(resource);
    jvm->input = input;
    const struct resource *tested = resource ? resource : collection->usual_resource;
    jvm->lifetime = (struct jvm_lifetime){.id = key, .service = service_of(tested), .first_ns = INT64_MAX};
    jvm->is_selected = selection_has_service(&collection->selection, tested) &&
                       sample_filter_has_resource(&collection->filter, tested, &jvm->bits);
    return jvm;
}

bool collection_announce(struct collection *collection, const struct batch *batch, struct resource *resource,
                         size_t input, struct error *err) {
    struct selection *selection = &collection->selection;
    if (!collection->merger.into) {
        collection->merger = (struct merger){.into = batch_new(), .keep = collection->options.keep};
        if (!collection->merger.into) return error_no_memory(err);
        selection_resolve_start(selection, batch->start_ns);
        if (!sample_filter_init(&collection->filter, collection->dataset, selection, err)) return false;
    }
    struct collected_jvm *jvm = jvm_for(collection, resource, input);
    if (!jvm || !map_put_pointer(&collection->announced, (uintptr_t)batch, jvm)) return error_no_memory(err);
    struct jvm_lifetime *life = &jvm->lifetime;
    life->first_ns = MIN(life->first_ns, batch->start_ns);
    if (selection_overlaps(selection, batch->start_ns, batch->end_ns) && batch->end_ns > life->last_ns) {
        life->period_ns = clamped_subtract(batch->end_ns, life->last_ns ? life->last_ns : batch->start_ns);
        life->last_ns = batch->end_ns;
    }
    return true;
}

static bool note_label(struct collection *collection, const uint8_t id[SPAN_ID_SIZE], struct extent seen) {
    struct extent *extent = map_get_pointer(&collection->label_extents, id_number(id));
    if (!extent) {
        extent = ARENA_NEW(&collection->arena, struct extent, 1);
        if (!extent || !map_put_pointer(&collection->label_extents, id_number(id), extent)) return false;
        *extent = seen;
    }
    extent_join(extent, seen.start_ns, seen.end_ns);
    return true;
}

static bool note_labels(struct collection *collection, const struct batch *batch) {
    const struct link *links = batch->dictionary.links.items;
    struct extent *seen = find_link_extents(batch);
    bool ok = seen;
    for (size_t i = 1; ok && i < batch->dictionary.links.count; i++)
        ok = note_label(collection, links[i].span_id, seen[i]) &&
             note_label(collection, links[i].root_id, seen[i]);
    free(seen);
    return ok;
}

/* A label has no name, so such a request is of no endpoint. */
static bool uses_labels_as_requests(const struct collection *collection) {
    const struct selection *selection = &collection->selection;
    return collection->estimates_requests && selection_tests_durations(selection) &&
           !selection->endpoint.size && !selection->span_attributes.count && !selection->failed;
}

static bool choose_labels_as_requests(struct collection *collection, const struct dictionary *dictionary,
                                      const uint32_t *outer_links) {
    assert(outer_links);
    map_clear(&collection->filter.requests);
    for (size_t i = 1; i < dictionary->links.count; i++) {
        uint64_t id = id_number(dictionary->links.items[i].root_id);
        if (!id && !outer_links[i]) id = id_number(dictionary->links.items[i].span_id);
        const struct extent *extent = id ? map_get_pointer(&collection->label_extents, id) : NULL;
        if (!extent || extent->start_ns > extent->end_ns) continue;
        if (selection_has_duration(&collection->selection,
                                   clamped_subtract(extent->end_ns, extent->start_ns)) &&
            !map_put(&collection->filter.requests, id, 1))
            return false;
    }
    return true;
}

static bool enter_batch(struct collection *collection, const struct batch *batch) {
    free(collection->outer_links);
    collection->outer_links = collection->filter.all ? find_outer_links(batch) : NULL;
    if (collection->filter.all && !collection->outer_links) return false;
    if (uses_labels_as_requests(collection) &&
        !choose_labels_as_requests(collection, &batch->dictionary, collection->outer_links))
        return false;
    return sample_filter_enter_chunk(&collection->filter, &batch->dictionary, collection->outer_links);
}

static bool is_wanted(const struct collection *collection, const struct batch *batch,
                      const struct profile *profile) {
    if (!collection->event)
        return selection_has_type(&collection->selection, &batch->dictionary, profile->type,
                                  profile->redundant);
    return profile->type.kind == PROFILE_OTHER &&
           slice_is(dictionary_string(&batch->dictionary, profile->type.type), collection->event);
}

static bool is_snapshot_in_time(const struct selection *selection, const struct profile *profile) {
    /* That all native memory was freed is a level too, and must replace the one before. */
    if (!profile->samples.count && profile->type.kind != PROFILE_NATIVE_LIVE) return false;
    return profile->end_ns <= selection->to.ns ||
           snapshot_has_samples_in_time(selection, (struct extent){profile->start_ns, profile->end_ns},
                                        (struct sample_rows){profile->samples.items, profile->samples.count});
}

/* Moves the samples out of the batch, and keeps them unless the JVM has a later snapshot. */
static bool keep_snapshot(struct collection *collection, struct collected_jvm *jvm, const struct batch *batch,
                          struct profile *profile, int64_t end_ns, struct error *err) {
    uint64_t type = hash_bytes(dictionary_string(&batch->dictionary, profile->type.type));
    struct kept_snapshot *kept = map_get_pointer(&jvm->snapshots, type);
    if (!kept) kept = ARENA_NEW(&collection->arena, struct kept_snapshot, 1);
    if (!kept || !map_put_pointer(&jvm->snapshots, type, kept)) return error_no_memory(err);
    if (!kept->merger.into || end_ns > kept->end_ns) {
        collection->replaced_snapshots += kept->merger.into && profile->type.kind == PROFILE_LIVE;
        merger_release(&kept->merger);
        *kept = (struct kept_snapshot){end_ns, {.into = batch_new(), .keep = collection->merger.keep}};
        if (!kept->merger.into) return error_no_memory(err);
    }
    struct batch alone = {.dictionary = batch->dictionary, .profiles = {&profile, 1, 1}};
    bool ok = end_ns < kept->end_ns || (selection_filter_stacks(&collection->selection, &alone, err) &&
                                        merger_add(&kept->merger, &alone, err));
    profile->samples.count = 0;
    return ok;
}

static void clamp_window(const struct selection *selection, int64_t *start_ns, int64_t *end_ns) {
    if (*start_ns) *start_ns = selection_clamp(selection, *start_ns);
    if (*end_ns) *end_ns = selection_clamp(selection, *end_ns);
}

static bool filter_profile(struct sample_filter *filter, uint64_t bits, struct profile *profile) {
    struct sample_rows rows = {profile->samples.items, profile->samples.count};
    if (!sample_filter_apply(filter, bits, &(struct extent){profile->start_ns, profile->end_ns}, &rows))
        return false;
    profile->samples.count = 0;
    if (!VECTOR_RESERVE(&profile->samples, rows.count)) return false;
    if (rows.count) memcpy(profile->samples.items, rows.items, rows.count * sizeof *rows.items);
    profile->samples.count = rows.count;
    return true;
}

static bool filter_batch(struct collection *collection, struct collected_jvm *jvm, struct batch *batch,
                         struct error *err) {
    const struct selection *selection = &collection->selection;
    struct sample_filter *filter = &collection->filter;
    bool tests_samples = filter->all || selection->from.ns != INT64_MIN || selection->to.ns != INT64_MAX;
    bool ok = !tests_samples || enter_batch(collection, batch) || error_no_memory(err);
    for (size_t i = 0; ok && i < batch->profiles.count; i++) {
        struct profile *profile = batch->profiles.items[i];
        bool is_kept_apart = profile_type_is_snapshot(&batch->dictionary, profile->type) &&
                             is_snapshot_in_time(selection, profile);
        uint64_t bits =
            jvm->bits | matcher_test_list(&filter->matcher, &batch->dictionary, profile->type.attributes);
        if (tests_samples && !filter_profile(filter, bits, profile)) ok = error_no_memory(err);
        int64_t end_ns = profile->end_ns;
        clamp_window(selection, &profile->start_ns, &profile->end_ns);
        if (ok && is_kept_apart) ok = keep_snapshot(collection, jvm, batch, profile, end_ns, err);
    }
    clamp_window(selection, &batch->start_ns, &batch->end_ns);
    batch->activations.count = 0;
    return ok && selection_filter_stacks(selection, batch, err);
}

static bool merge(struct collection *collection, const struct batch *batch, struct error *err) {
    if (!merger_add(&collection->merger, batch, err)) return false;
    const struct batch *merged = collection->merger.into;
    size_t most_rows = QUERY_MOST_LABELLED_ROWS + dictionary_stack_count(&merged->dictionary);
    if (!collection->options.may_drop_labels || !collection->merger.keep ||
        batch_sample_rows(merged) <= most_rows)
        return true;
    struct merger plain = {.into = batch_new()};
    bool ok = plain.into ? merger_add(&plain, merged, err) : error_no_memory(err);
    merger_release(&collection->merger);
    collection->merger = plain;
    collection->dropped_labels = true;
    return ok;
}

/* Takes the reference. */
static bool filter_and_merge(struct collection *collection, struct batch *batch, struct error *err) {
    struct collected_jvm *jvm = map_get_pointer(&collection->announced, (uintptr_t)batch);
    assert(jvm);
    map_remove(&collection->announced, (uintptr_t)batch);
    const struct batch_sink *sink = &collection->sink;
    bool ok = !jvm->is_selected || batch_check(batch, err);
    if (ok && sink->take)
        ok = sink->take(sink->context, batch, jvm->resource, jvm->input, err);
    else if (ok && jvm->is_selected)
        ok = filter_batch(collection, jvm, batch, err) && merge(collection, batch, err);
    batch_release(batch);
    return ok;
}

static bool release_held(struct collection *collection, bool all, struct error *err) {
    for (struct batch *batch; (batch = late_labels_take(&collection->late, all));)
        if (!filter_and_merge(collection, batch, err)) return false;
    return true;
}

bool collection_add(struct collection *collection, struct batch *batch, struct error *err) {
    bool uses_labels = uses_labels_as_requests(collection);
    if (uses_labels && !note_labels(collection, batch)) batch->dictionary.failed = true;
    VECTOR_EACH(profile, &batch->profiles) {
        if (!is_wanted(collection, batch, *profile)) VECTOR_FREE(&(*profile)->samples);
        (*profile)->redundant = false;
    }
    /* A label also brings attributes. */
    bool needs_labels = (sample_filter_needs(&collection->filter, 0) & (KEEP_LINKS | KEEP_ATTRIBUTES)) ||
                        (collection->merger.keep & KEEP_LINKS);
    bool must_wait = uses_labels || (needs_labels && batch->labels == LABELS_MAY_FOLLOW);
    if (must_wait)
        return (late_labels_add(&collection->late, batch) || error_no_memory(err)) &&
               release_held(collection, false, err);
    if (release_held(collection, true, err)) return filter_and_merge(collection, batch, err);
    batch_release(batch);
    return false;
}

bool collection_end_input(struct collection *collection, struct error *err) {
    return release_held(collection, true, err);
}

/* Nothing says which service a batch with no resource is of, so its JVM is never taken to have stopped. */
static bool merge_snapshots(struct collection *collection, struct error *err) {
    struct jvm_lifetimes lifetimes = {0};
    struct map stopped = {0};
    bool has_memory = true;
    VECTOR_EACH(jvm, &collection->jvms)
        if ((*jvm)->resource && (*jvm)->snapshots.count && (*jvm)->lifetime.last_ns)
            has_memory &= VECTOR_PUSH(&lifetimes.list, (*jvm)->lifetime);
    has_memory &= find_stopped_jvms(&collection->selection, &lifetimes, &stopped);
    bool ok = has_memory || error_no_memory(err);
    VECTOR_EACH(jvm, &collection->jvms) {
        if (map_get(&stopped, (*jvm)->lifetime.id)) continue;
        MAP_EACH(entry, &(*jvm)->snapshots)
            ok = ok && merge(collection, ((struct kept_snapshot *)entry->pointer)->merger.into, err);
    }
    map_free(&stopped);
    return ok;
}

bool collection_finish(struct collection *collection, struct selected_profile *profile, struct error *err) {
    if (!collection_end_input(collection, err) || !merge_snapshots(collection, err)) return false;
    struct batch *merged = collection->merger.into;
    *profile = (struct selected_profile){.batch = merged ? batch_retain(merged) : batch_new(),
                                         .requests = collection->filter.request_count,
                                         .dropped_labels = collection->dropped_labels};
    VECTOR_EACH(jvm, &collection->jvms) {
        if (!(*jvm)->is_selected || !(*jvm)->resource) continue;
        collection->resources_differ |= profile->resource != NULL;
        profile->resource = (*jvm)->resource;
    }
    if (collection->resources_differ) profile->resource = NULL;
    return profile->batch || error_no_memory(err);
}
