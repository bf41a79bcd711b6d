#include "app/recordings/contents.h"

#include "app/cli/console.h"
#include "base/clock.h"

#include <inttypes.h>

#define MOST_TALLIES 256
#define MOST_LISTED_EVENTS 12

bool contents_add_chunk(struct contents *contents, struct slice chunk, struct jfr_description *description) {
    if (!contents->reader) contents->reader = jfr_reader_new();
    struct error err;
    /* Damage is reported where the chunk is read. */
    return contents->reader &&
           (jfr_describe(contents->reader, chunk, description, &err) || err.kind != ERROR_SYSTEM) &&
           jfr_description_add(&contents->events, description);
}

static struct profile_tally *tally_of(struct contents *contents, const struct batch *batch,
                                      const struct profile *profile) {
    struct slice type = dictionary_string(&batch->dictionary, profile->type.type),
                 unit = dictionary_string(&batch->dictionary, profile->type.unit);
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
    if (batch->start_ns && (!contents->start_ns || batch->start_ns < contents->start_ns))
        contents->start_ns = batch->start_ns;
    contents->end_ns = MAX(contents->end_ns, batch->end_ns);
    contents->activations += (int64_t)batch->activations.count;
    contents->lost_samples = clamped_add(contents->lost_samples, batch->lost_samples);
    contents->lost_activations = clamped_add(contents->lost_activations, batch->lost_activations);
    contents->lower_bounds |= batch->lower_bounds;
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

void contents_explain(struct contents *contents, bool wants_links) {
    struct buffer list = {0};
    VECTOR_EACH(tally, &contents->profiles) {
        buffer_printf(&list, "%s%.*s", list.size ? ", " : "", SLICE_ARGS(tally->name));
        if (!slice_equal(tally->name, tally->type)) buffer_printf(&list, " as %.*s", SLICE_ARGS(tally->type));
        buffer_printf(&list, " (%" PRId64 " samples)", tally->samples);
    }
    if (list.size) console_say("the input has %s", buffer_terminate(&list));
    if (list.size && contents->start_ns)
        console_say("it runs from %s to %s", time_text(contents->start_ns).text,
                    time_text(contents->end_ns).text);
    if (list.size && wants_links && !contents->activations && !contents->linked_samples)
        console_say("it has no span labels");
    list.size = 0;
    size_t listed = 0;
    jfr_description_sort(&contents->events);
    VECTOR_EACH(events, &contents->events.events) {
        if (!events->has_stack || slice_starts_with(events->name, SLICE("jdk.Active")) ||
            listed++ >= MOST_LISTED_EVENTS)
            continue;
        buffer_printf(&list, "%s%.*s (%" PRIu64 ")", list.size ? ", " : "", SLICE_ARGS(events->name),
                      events->count);
    }
    if (list.size)
        console_say("--event takes the events that have a stack: %s%s", buffer_terminate(&list),
                    listed > MOST_LISTED_EVENTS ? ", ..." : "");
    if (!list.size && !contents->profiles.count) console_say("the input holds no event with a stack");
    buffer_free(&list);
}

bool contents_have_type(const struct contents *contents, struct slice type) {
    VECTOR_EACH(tally, &contents->profiles)
        if (slice_equal(tally->type, type)) return true;
    return false;
}
