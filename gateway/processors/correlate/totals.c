/* Where a span's time went, summed from the samples that link to it. */
#include "processors/correlate/timeline.h"

struct tally {
    const struct evidence *evidence;
    struct trail **trails; /* By link. */
    struct map news;     /* Of a relabelled batch: by link and thread, 1 + the start of its new activation. */
    uint8_t *list_facts; /* By attribute list: enum list_fact bits. */
};

enum list_fact { LIST_IS_READ = 1, LIST_RUNNING = 2, LIST_NAMES_A_LOCK = 4, LIST_IN_LOCK_PROFILE = 8 };

static struct slice text_in(const struct dictionary *dictionary, uint32_t list, struct slice key) {
    const struct value *value = dictionary_list_get(dictionary, list, key);
    return value && value->kind == VALUE_STRING ? value->text : (struct slice){0};
}

static unsigned facts_of(struct tally *tally, uint32_t list) {
    if (tally->list_facts[list]) return tally->list_facts[list];
    const struct dictionary *dictionary = &tally->evidence->batch->dictionary;
    struct slice state = text_in(dictionary, list, SLICE(ATTRIBUTE_THREAD_STATE));
    unsigned facts = LIST_IS_READ;
    if (thread_state_is_running(state)) facts |= LIST_RUNNING;
    if (class_is_a_lock(text_in(dictionary, list, SLICE(ATTRIBUTE_OBJECT_CLASS)))) facts |= LIST_NAMES_A_LOCK;
    return tally->list_facts[list] = (uint8_t)facts;
}

/* Our reader puts a park on a lock into the lock profile too. Other senders have it only among the parks. */
static void note_lock_profile(struct tally *tally) {
    const struct profile *locks = batch_find_profile(tally->evidence->batch, PROFILE_LOCK);
    for (size_t i = 0; locks && i < locks->samples.count; i++) {
        uint32_t list = locks->samples.items[i].attributes;
        tally->list_facts[list] = (uint8_t)(facts_of(tally, list) | LIST_IN_LOCK_PROFILE);
    }
}

static bool is_uncounted_lock(unsigned facts) {
    return (facts & LIST_NAMES_A_LOCK) && !(facts & LIST_IN_LOCK_PROFILE);
}

static void add_lock_wait(struct tally *tally, struct trail *trail, const struct sample *sample) {
    const struct evidence *evidence = tally->evidence;
    trail->totals.lock_ns = clamped_add(trail->totals.lock_ns, sample->value);
    int64_t length_ns = wait_length_ns(sample);
    if (evidence->settings->events && sample->time_ns > 0 &&
        length_ns >= evidence->settings->long_lock_wait_ns)
        trails_add_lock_wait(
            evidence->trails, trail, sane_time(sample->time_ns), sane_time(length_ns),
            text_in(&evidence->batch->dictionary, sample->attributes, SLICE(ATTRIBUTE_OBJECT_CLASS)));
}

static void add_sample(struct tally *tally, struct trail *trail, enum profile_kind kind,
                       const struct sample *sample) {
    struct span_totals *totals = &trail->totals;
    int64_t *total = NULL;
    switch (kind) {
    case PROFILE_CPU: total = &totals->cpu_ns; break;
    case PROFILE_WALL:
        total = facts_of(tally, sample->attributes) & LIST_RUNNING ? &totals->running_ns : &totals->asleep_ns;
        break;
    case PROFILE_ALLOC_IN_TLAB:
    case PROFILE_ALLOC_OUTSIDE_TLAB:
    case PROFILE_ALLOC_SAMPLE: total = &totals->allocated_bytes; break;
    case PROFILE_PARK:
        if (is_uncounted_lock(facts_of(tally, sample->attributes))) add_lock_wait(tally, trail, sample);
        break;
    case PROFILE_LOCK: add_lock_wait(tally, trail, sample); break;
    default: break;
    }
    if (total) *total = clamped_add(*total, sample->value);
}

static struct trail *trail_of(struct tally *tally, uint32_t index) {
    if (tally->trails[index]) return tally->trails[index];
    struct link link = tally->evidence->batch->dictionary.links.items[index];
    struct trail *trail = evidence_trail(tally->evidence, &link);
    if (!trail) return NULL;
    trail->has_samples = true;
    memcpy(link.span_id, link.root_id, SPAN_ID_SIZE);
    struct trail *root =
        id_number(link.span_id) == trail->span_id ? trail : evidence_trail(tally->evidence, &link);
    if (root) root->roots_samples = true;
    return tally->trails[index] = trail;
}

static uint64_t news_key(uint32_t link, uint32_t thread) {
    return (uint64_t)link << 32 | thread;
}

static bool list_news(struct tally *tally) {
    const struct batch *batch = tally->evidence->batch;
    for (size_t i = tally->evidence->first_activation; i < batch->activations.count; i++) {
        const struct activation *activation = &batch->activations.items[i];
        uint64_t key = news_key(activation->link, activation->thread), known = map_get(&tally->news, key);
        uint64_t start = (uint64_t)sane_time(activation->start_ns) + 1;
        if ((!known || start < known) && !map_put(&tally->news, key, start)) return false;
    }
    return true;
}

static bool is_news(const struct tally *tally, const struct sample *sample) {
    if (!tally->evidence->is_relabelled) return true;
    uint64_t start = map_get(&tally->news, news_key(sample->link, sample->thread));
    return start && sample->time_ns >= (int64_t)start - 1;
}

static void add_profile(struct tally *tally, const struct profile *profile) {
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint32_t ahead = i + TRAILS_LOOK_AHEAD < profile->samples.count ? sample[TRAILS_LOOK_AHEAD].link : 0;
        if (ahead && !tally->trails[ahead]) evidence_prefetch_trail(tally->evidence, ahead);
        struct trail *trail = sample->link && is_news(tally, sample) ? trail_of(tally, sample->link) : NULL;
        if (trail && !profile->redundant && sample->value > 0)
            add_sample(tally, trail, profile->type.kind, sample);
    }
}

bool timeline_add_totals(const struct evidence *evidence) {
    const struct dictionary *dictionary = &evidence->batch->dictionary;
    struct tally tally = {.evidence = evidence,
                          .trails = calloc(dictionary->links.count, sizeof(struct trail *)),
                          .list_facts = calloc(dictionary->attribute_lists.runs.count, 1)};
    bool ok = tally.trails && tally.list_facts && (!evidence->is_relabelled || list_news(&tally));
    if (ok) note_lock_profile(&tally);
    for (size_t i = 0; ok && i < evidence->batch->profiles.count; i++)
        add_profile(&tally, evidence->batch->profiles.items[i]);
    free(tally.trails);
    free(tally.list_facts);
    map_free(&tally.news);
    return ok;
}
