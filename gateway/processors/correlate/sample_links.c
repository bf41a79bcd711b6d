/* Gives samples what the trace knows: the trace ID, the local root, the endpoint, and whether `keep` keeps
 * them. */
#include "processors/correlate/causes/thread_states.h"
#include "processors/correlate/profiles.h"

struct link_change {
    uint32_t link;
    uint32_t endpoint; /* An attribute list. */
};

/* Dictionary entries that were made once and are wanted again. */
struct list_cache {
    struct map by_endpoint, by_pair;
};

static uint32_t endpoint_list(const struct jvm_context *context, struct list_cache *cache,
                              struct endpoint_id endpoint, struct dictionary *dictionary) {
    uint64_t key = hash_bytes(slice_from(&endpoint, sizeof endpoint));
    uint32_t list = (uint32_t)map_get(&cache->by_endpoint, key);
    if (list) return list;
    struct service *service = context->jvm->service;
    pthread_mutex_lock(&service->lock);
    list = endpoint_attributes(&service->endpoints, &context->settings->endpoints, endpoint, dictionary);
    pthread_mutex_unlock(&service->lock);
    if (list) map_put(&cache->by_endpoint, key, list);
    return list;
}

/* A label that the application set wins over the span's attribute. */
static uint32_t joined_list(struct list_cache *cache, uint32_t endpoint, uint32_t own,
                            struct dictionary *dictionary) {
    uint64_t key = (uint64_t)endpoint << 32 | own;
    uint32_t list = (uint32_t)map_get(&cache->by_pair, key);
    if (list) return list;
    list = dictionary_join_lists(dictionary, endpoint, own);
    if (list) map_put(&cache->by_pair, key, list);
    return list ? list : own;
}

static struct link_change change_of(const struct jvm_context *context, struct list_cache *cache,
                                    const struct span_samples *source, uint32_t index,
                                    struct dictionary *dictionary) {
    struct link link = dictionary->links.items[index];
    struct link_change change = {
        .link = link.unsampled && keep_is_selective(&context->settings->keep) ? 0 : index};
    if (!source) return change;
    const struct request_info *request = &source->request;
    change.endpoint = endpoint_list(context, cache, request->endpoint, dictionary);
    if (request->is_left_out) {
        change.link = 0;
    } else if (id_is_zero(link.trace_id, TRACE_ID_SIZE) || !id_number(link.root_id)) {
        if (id_is_zero(link.trace_id, TRACE_ID_SIZE)) memcpy(link.trace_id, request->trace_id, TRACE_ID_SIZE);
        if (!id_number(link.root_id)) memcpy(link.root_id, &request->root_id, SPAN_ID_SIZE);
        uint32_t completed = dictionary_add_link(dictionary, &link);
        if (completed) change.link = completed;
    }
    return change;
}

/* Moves the part of a wall sample that waited for a client span to that span. The other parts become rows at
 * the end, and are looked at in their turn. */
static void adopt_part(struct batch *batch, struct profile *wall, size_t row,
                       const struct adoption *adoption) {
    const struct sample whole = wall->samples.items[row];
    struct link link = batch->dictionary.links.items[whole.link];
    if (id_number(link.span_id) != adoption->parent_id ||
        thread_number(&batch->dictionary, whole.thread) != adoption->thread)
        return;
    struct sample part = whole;
    if (!sample_cut(&part, false, adoption->start_ns, adoption->end_ns) || !VECTOR_RESERVE(&wall->samples, 2))
        return;
    memcpy(link.span_id, &adoption->span_id, SPAN_ID_SIZE);
    part.link = dictionary_add_link(&batch->dictionary, &link);
    if (!part.link) return;
    wall->samples.items[row] = part;
    struct sample before = whole, after = whole;
    if (sample_cut(&before, false, INT64_MIN, adoption->start_ns)) batch_add_sample(batch, wall, before);
    if (sample_cut(&after, false, adoption->end_ns, INT64_MAX)) batch_add_sample(batch, wall, after);
}

/* Gives the number of rows that it added. */
static size_t adopt_samples(struct waiting_profile *profile) {
    struct batch *batch = profile->message.batch;
    struct map requests = {0}; /* By their roots' IDs: those that have adoptions. */
    VECTOR_EACH(source, &profile->link_samples)
        if (*source && (*source)->adoptions.count) map_put_pointer(&requests, (*source)->span_id, *source);
    size_t rows = requests.count ? batch_sample_rows(batch) : 0;
    VECTOR_EACH(entry, &batch->profiles) {
        struct profile *wall = *entry;
        for (size_t row = 0; requests.count && wall->type.kind == PROFILE_WALL && row < wall->samples.count;
             row++) {
            const struct link *link = &batch->dictionary.links.items[wall->samples.items[row].link];
            const struct span_samples *root = map_get_pointer(&requests, link_root_or_span_id(link));
            for (size_t i = 0; root && i < root->adoptions.count; i++)
                adopt_part(batch, wall, row, &root->adoptions.items[i]);
        }
    }
    size_t added = requests.count ? batch_sample_rows(batch) - rows : 0;
    map_free(&requests);
    return added;
}

void profile_complete_links(const struct jvm_context *context, struct waiting_profile *profile) {
    struct batch *batch = profile->message.batch;
    struct dictionary *dictionary = &batch->dictionary;
    size_t count = profile->link_samples.count;
    struct link_change *changes = count ? calloc(count, sizeof *changes) : NULL;
    struct list_cache cache = {0};
    bool had_failed = dictionary->failed;
    batch->innermost_profile_ids = context->settings->profile_id == PROFILE_ID_INNERMOST;
    if (!changes) return;
    for (uint32_t i = 1; i < count; i++)
        changes[i] = change_of(context, &cache, profile->link_samples.items[i], i, dictionary);
    VECTOR_EACH(entry, &batch->profiles) {
        VECTOR_EACH(sample, &(*entry)->samples) {
            if (!sample->link || sample->link >= count) continue;
            struct link_change change = changes[sample->link];
            sample->link = change.link;
            if (change.endpoint)
                sample->attributes = joined_list(&cache, change.endpoint, sample->attributes, dictionary);
        }
    }
    component_count(context->correlator->self, ITEM_SAMPLES, FLOW_CREATED, adopt_samples(profile));
    map_free(&cache.by_endpoint);
    map_free(&cache.by_pair);
    free(changes);
    /* What could not be added was left out, so the samples are still sound. */
    dictionary->failed = had_failed;
}
