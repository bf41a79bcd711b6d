/* Where a span's time went, summed from the samples that link to it. */
#include "processors/correlate/timeline.h"

struct summing {
    const struct chunk_input *chunk;
    struct span_samples **by_link; /* By link. */
    struct map news;     /* Of a relabelled batch: by link and thread, 1 + the start of its new activation. */
    uint8_t *list_facts; /* By attribute list: enum list_fact bits. */
};

enum list_fact {
    LIST_IS_READ = 1,
    LIST_RUNNING = 2,
    LIST_NAMES_A_LOCK = 4,
    LIST_IN_LOCK_PROFILE = 8,
    LIST_AWAITS_CARRIER = 16,
    LIST_PINNED = 32
};

static struct slice text_in(const struct dictionary *dictionary, uint32_t list, struct slice key) {
    const struct value *value = dictionary_list_get(dictionary, list, key);
    return value && value->kind == VALUE_STRING ? value->text : (struct slice){0};
}

static unsigned facts_of(struct summing *summing, uint32_t list) {
    if (summing->list_facts[list]) return summing->list_facts[list];
    const struct dictionary *dictionary = &summing->chunk->batch->dictionary;
    struct slice state = text_in(dictionary, list, SLICE(ATTRIBUTE_THREAD_STATE));
    unsigned facts = LIST_IS_READ;
    if (thread_state_is_running(state)) facts |= LIST_RUNNING;
    if (slice_is(state, THREAD_STATE_WAITING_FOR_CARRIER)) facts |= LIST_AWAITS_CARRIER;
    if (slice_is(state, THREAD_STATE_PINNED)) facts |= LIST_PINNED;
    if (class_is_a_lock(text_in(dictionary, list, SLICE(ATTRIBUTE_OBJECT_CLASS)))) facts |= LIST_NAMES_A_LOCK;
    return summing->list_facts[list] = (uint8_t)facts;
}

/* Our reader puts a park on a lock into the lock profile too. Other senders have it only among the parks. */
static void note_lock_profile(struct summing *summing) {
    const struct profile *locks = batch_find_profile(summing->chunk->batch, PROFILE_LOCK);
    for (size_t i = 0; locks && i < locks->samples.count; i++) {
        uint32_t list = locks->samples.items[i].attributes;
        summing->list_facts[list] = (uint8_t)(facts_of(summing, list) | LIST_IN_LOCK_PROFILE);
    }
}

static bool is_uncounted_lock(unsigned facts) {
    return (facts & LIST_NAMES_A_LOCK) && !(facts & LIST_IN_LOCK_PROFILE);
}

static void add_lock_wait(struct summing *summing, struct span_samples *samples,
                          const struct sample *sample) {
    const struct chunk_input *chunk = summing->chunk;
    samples->totals.lock_ns = clamped_add(samples->totals.lock_ns, sample->value);
    int64_t length_ns = wait_length_ns(sample);
    if (chunk->settings->events && sample->time_ns > 0 && length_ns >= chunk->settings->long_lock_wait_ns)
        span_samples_add_lock_wait(
            chunk->span_table, samples, sane_time(sample->time_ns), sane_time(length_ns),
            text_in(&chunk->batch->dictionary, sample->attributes, SLICE(ATTRIBUTE_OBJECT_CLASS)));
}

static void add_wall_time(struct span_totals *totals, unsigned facts, int64_t ns) {
    int64_t *total = facts & LIST_RUNNING ? &totals->running_ns : &totals->asleep_ns;
    *total = clamped_add(*total, ns);
    if (facts & LIST_AWAITS_CARRIER) totals->carrier_wait_ns = clamped_add(totals->carrier_wait_ns, ns);
    if (facts & LIST_PINNED) totals->pinned_ns = clamped_add(totals->pinned_ns, ns);
}

static void add_sample(struct summing *summing, struct span_samples *samples, enum profile_kind kind,
                       const struct sample *sample) {
    struct span_totals *totals = &samples->totals;
    int64_t *total = NULL;
    switch (kind) {
    case PROFILE_CPU: total = &totals->cpu_ns; break;
    case PROFILE_WALL: add_wall_time(totals, facts_of(summing, sample->attributes), sample->value); break;
    case PROFILE_ALLOC_IN_TLAB:
    case PROFILE_ALLOC_OUTSIDE_TLAB:
    case PROFILE_ALLOC_SAMPLE: total = &totals->allocated_bytes; break;
    case PROFILE_PARK:
        if (is_uncounted_lock(facts_of(summing, sample->attributes))) add_lock_wait(summing, samples, sample);
        break;
    case PROFILE_LOCK: add_lock_wait(summing, samples, sample); break;
    default: break;
    }
    if (total) *total = clamped_add(*total, sample->value);
}

static struct span_samples *samples_of(struct summing *summing, uint32_t index) {
    if (summing->by_link[index]) return summing->by_link[index];
    struct link link = summing->chunk->batch->dictionary.links.items[index];
    struct span_samples *samples = chunk_samples_of(summing->chunk, &link);
    if (!samples) return NULL;
    samples->has_samples = true;
    memcpy(link.span_id, link.root_id, SPAN_ID_SIZE);
    struct span_samples *root =
        id_number(link.span_id) == samples->span_id ? samples : chunk_samples_of(summing->chunk, &link);
    if (root) root->roots_samples = true;
    return summing->by_link[index] = samples;
}

static uint64_t news_key(uint32_t link, uint32_t thread) {
    return (uint64_t)link << 32 | thread;
}

static bool list_news(struct summing *summing) {
    const struct batch *batch = summing->chunk->batch;
    for (size_t i = summing->chunk->first_activation; i < batch->activations.count; i++) {
        const struct activation *activation = &batch->activations.items[i];
        uint64_t key = news_key(activation->link, activation->thread), known = map_get(&summing->news, key);
        uint64_t start = (uint64_t)sane_time(activation->start_ns) + 1;
        if ((!known || start < known) && !map_put(&summing->news, key, start)) return false;
    }
    return true;
}

static bool is_news(const struct summing *summing, const struct sample *sample) {
    if (!summing->chunk->is_relabelled) return true;
    uint64_t start = map_get(&summing->news, news_key(sample->link, sample->thread));
    return start && sample->time_ns >= (int64_t)start - 1;
}

static void add_profile(struct summing *summing, const struct profile *profile) {
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint32_t ahead =
            i + SPAN_TABLE_LOOK_AHEAD < profile->samples.count ? sample[SPAN_TABLE_LOOK_AHEAD].link : 0;
        if (ahead && !summing->by_link[ahead]) chunk_prefetch_samples(summing->chunk, ahead);
        struct span_samples *samples =
            sample->link && is_news(summing, sample) ? samples_of(summing, sample->link) : NULL;
        if (samples && !profile->redundant && sample->value > 0)
            add_sample(summing, samples, profile->type.kind, sample);
    }
}

bool timeline_add_totals(const struct chunk_input *chunk) {
    const struct dictionary *dictionary = &chunk->batch->dictionary;
    struct summing summing = {.chunk = chunk,
                              .by_link = calloc(dictionary->links.count, sizeof(struct span_samples *)),
                              .list_facts = calloc(dictionary->attribute_lists.runs.count, 1)};
    bool ok = summing.by_link && summing.list_facts && (!chunk->is_relabelled || list_news(&summing));
    if (ok) note_lock_profile(&summing);
    for (size_t i = 0; ok && i < chunk->batch->profiles.count; i++)
        add_profile(&summing, chunk->batch->profiles.items[i]);
    free(summing.by_link);
    free(summing.list_facts);
    map_free(&summing.news);
    return ok;
}
