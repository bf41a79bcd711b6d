#include "formats/perf/perf_events.h"

/* The unit of an event whose samples have no period. They must not add up with counted events. */
#define UNWEIGHED_UNIT "samples"
#define PLAIN_TYPE "samples" /* Of samples with no event, as in collapsed stacks. */

static bool is_clock(struct slice name) {
    return slice_is(name, "cpu-clock") || slice_is(name, "task-clock");
}

/* Each kind of core in a hybrid processor counts its own share of one event: `cpu_core/cycles/P` and
 * `cpu_atom/cycles/P`. Gives `cycles/P`, or `cycles` for `cpu_core/cycles/`. */
static struct slice without_unit(struct slice event) {
    struct slice name = perf_event_name(event);
    event = slice_skip(event, (size_t)(name.data - event.data));
    return event.size == name.size + 1 ? name : event;
}

static void set_measure(struct batch *batch, struct profile_type *type, struct slice name, const char *unit) {
    type->type = type->period_type = dictionary_add_string(&batch->dictionary, name);
    type->unit = type->period_unit = dictionary_add_string(&batch->dictionary, slice_of(unit));
}

struct profile_type perf_event_type(struct batch *batch, const struct perf_heading *heading) {
    struct slice name = perf_event_name(heading->event);
    bool is_tracepoint = slice_find(name, SLICE(":")) != SLICE_NOT_FOUND;
    struct profile_type type = batch_profile_type(batch, is_tracepoint ? PROFILE_OTHER : PROFILE_CPU_COUNTER);
    const char *unit = "count";
    if (heading->period && is_clock(name)) unit = profile_kind_info(PROFILE_CPU)->unit;
    if (!heading->period && !is_tracepoint && name.size) unit = UNWEIGHED_UNIT;
    set_measure(batch, &type, name.size ? without_unit(heading->event) : SLICE(PLAIN_TYPE), unit);
    return type;
}

static struct slice spelling_of(const struct batch *batch, const struct profile *profile) {
    return dictionary_string(&batch->dictionary, profile->type.period_type);
}

/* `cycles` of `cycles:u` and of `cycles/P`. */
static struct slice name_of(const struct batch *batch, const struct profile *profile) {
    struct slice spelling = spelling_of(batch, profile);
    if (slice_find(spelling, SLICE("/event=")) != SLICE_NOT_FOUND) return spelling;
    struct slice event = slice_split(&spelling, '/');
    return perf_event_name(slice_split(&event, ','));
}

static size_t count_spellings(const struct batch *batch, size_t first, struct slice name) {
    size_t count = 0;
    for (size_t i = first; i < batch->profiles.count; i++)
        count += slice_equal(name_of(batch, batch->profiles.items[i]), name);
    return count;
}

static bool leaves_out_user_or_kernel(struct slice modifiers) {
    return (slice_find(modifiers, SLICE("u")) == SLICE_NOT_FOUND) !=
           (slice_find(modifiers, SLICE("k")) == SLICE_NOT_FOUND);
}

/* The first clock that sees both user and kernel time, or else the only clock. NULL if there is none. */
static struct profile *find_cpu_clock(const struct batch *batch, size_t first) {
    struct profile *last = NULL;
    size_t clocks = 0;
    for (size_t i = first; i < batch->profiles.count; i++) {
        struct profile *profile = batch->profiles.items[i];
        struct slice name = name_of(batch, profile), spelling = spelling_of(batch, profile);
        if (!is_clock(name)) continue;
        size_t terms_end = slice_find_last(spelling, '/');
        if (!leaves_out_user_or_kernel(
                slice_skip(spelling, terms_end == SLICE_NOT_FOUND ? name.size : terms_end)))
            return profile;
        last = profile;
        clocks++;
    }
    return clocks == 1 ? last : NULL;
}

void perf_events_finish(struct batch *batch, size_t first) {
    struct dictionary *dictionary = &batch->dictionary;
    struct profile *clock = find_cpu_clock(batch, first);
    for (size_t i = first; i < batch->profiles.count; i++) {
        struct profile *profile = batch->profiles.items[i];
        struct slice name = name_of(batch, profile);
        if (count_spellings(batch, first, name) == 1)
            profile->type.type = dictionary_add_string(dictionary, name);
    }
    for (size_t i = first; i < batch->profiles.count; i++)
        batch->profiles.items[i]->type.period_type = batch->profiles.items[i]->type.type;
    if (!clock) return;
    if (slice_is(dictionary_string(dictionary, clock->type.unit), UNWEIGHED_UNIT))
        set_measure(batch, &clock->type, SLICE(PLAIN_TYPE), "count");
    else
        clock->type = batch_profile_type(batch, PROFILE_CPU);
}
