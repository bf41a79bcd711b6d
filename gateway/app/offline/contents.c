#include "app/offline/contents.h"

#define MOST_TALLIES 256

struct slice profile_name(const struct batch *batch, const struct profile *profile) {
    struct slice name = slice_of(profile_kind_info(profile->type.kind)->name);
    return name.size ? name : dictionary_string(&batch->dictionary, profile->type.type);
}

bool contents_add_chunk(struct contents *contents, struct slice chunk, struct jfr_description *description) {
    if (!contents->reader) contents->reader = jfr_reader_new();
    struct error err;
    /* Damage is reported where the chunk is read. */
    return contents->reader && (jfr_describe(contents->reader, chunk, description, &err) || err.kind != ERROR_SYSTEM) &&
           jfr_description_add(&contents->events, description);
}

static struct profile_tally *tally_of(struct contents *contents, const struct batch *batch, const struct profile *profile) {
    struct slice type = dictionary_string(&batch->dictionary, profile->type.type), unit = dictionary_string(&batch->dictionary, profile->type.unit);
    VECTOR_EACH(tally, &contents->profiles) {
        if (slice_equal(tally->type, type) && slice_equal(tally->unit, unit)) return tally;
    }
    if (contents->profiles.count == MOST_TALLIES) return NULL;
    struct profile_tally fresh = {.name = arena_copy(&contents->arena, profile_name(batch, profile)),
                                  .type = arena_copy(&contents->arena, type),
                                  .unit = arena_copy(&contents->arena, unit),
                                  .period = profile->period};
    contents->arena.failed |= !VECTOR_PUSH(&contents->profiles, fresh);
    return contents->arena.failed ? NULL : &contents->profiles.items[contents->profiles.count - 1];
}

bool contents_add_batch(struct contents *contents, const struct batch *batch) {
    if (batch->start_ns && (!contents->start_ns || batch->start_ns < contents->start_ns)) contents->start_ns = batch->start_ns;
    contents->end_ns = MAX(contents->end_ns, batch->end_ns);
    contents->activations += (int64_t)batch->activations.count;
    contents->pauses += (int64_t)batch->pauses.count;
    contents->lost_samples = clamped_add(contents->lost_samples, batch->lost_samples);
    contents->lost_activations = clamped_add(contents->lost_activations, batch->lost_activations);
    contents->intervals_guessed |= batch->intervals_guessed;
    VECTOR_EACH(each, &batch->profiles) {
        const struct profile *profile = *each;
        struct profile_tally *tally = profile->samples.count ? tally_of(contents, batch, profile) : NULL;
        if (!tally) continue;
        if (profile_kind_info(profile->type.kind)->is_snapshot) tally->samples = tally->total = 0;
        VECTOR_EACH(sample, &profile->samples) {
            tally->samples = clamped_add(tally->samples, sample->count);
            tally->total = clamped_add(tally->total, sample->value);
            if (sample->link) contents->linked_samples = clamped_add(contents->linked_samples, sample->count);
        }
    }
    return !contents->arena.failed;
}

void contents_free(struct contents *contents) {
    jfr_reader_free(contents->reader);
    jfr_description_free(&contents->events);
    VECTOR_FREE(&contents->profiles);
    arena_free(&contents->arena);
}
