#include "model/selection.h"

#include "base/text.h"
#include "model/labelling.h"

static uint64_t key_of(const uint8_t id[SPAN_ID_SIZE]) {
    uint64_t key;
    memcpy(&key, id, sizeof key);
    return key;
}

bool span_lengths_note(struct span_lengths *lengths, const uint8_t id[SPAN_ID_SIZE], int64_t start_ns,
                       int64_t end_ns) {
    if (!key_of(id)) return true;
    uint64_t position = map_get(&lengths->positions, key_of(id));
    if (!position)
        return VECTOR_PUSH(&lengths->extents, (struct span_extent){start_ns, end_ns}) &&
               map_put(&lengths->positions, key_of(id), lengths->extents.count);
    struct span_extent *extent = &lengths->extents.items[position - 1];
    *extent = (struct span_extent){MIN(extent->start_ns, start_ns), MAX(extent->end_ns, end_ns)};
    return true;
}

static bool note_link(struct span_lengths *lengths, const struct link *link, int64_t start_ns,
                      int64_t end_ns) {
    return span_lengths_note(lengths, link->span_id, start_ns, end_ns) &&
           span_lengths_note(lengths, link->root_id, start_ns, end_ns);
}

bool span_lengths_learn(struct span_lengths *lengths, const struct batch *batch) {
    const struct link *links = batch->dictionary.links.items;
    bool ok = true;
    VECTOR_EACH(activation, &batch->activations)
        ok = ok && note_link(lengths, &links[activation->link], activation->start_ns, activation->end_ns);
    VECTOR_EACH(profile, &batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            if (sample->link && sample->time_ns)
                ok = ok && note_link(lengths, &links[sample->link], sample->time_ns,
                                     clamped_add(sample->time_ns, sample->span_ns));
        }
    }
    return ok;
}

void span_lengths_free(struct span_lengths *lengths) {
    map_free(&lengths->positions);
    VECTOR_FREE(&lengths->extents);
}

void selection_free(struct selection *selection) {
    VECTOR_FREE(&selection->threads.list);
    VECTOR_FREE(&selection->includes.list);
    VECTOR_FREE(&selection->excludes.list);
    VECTOR_FREE(&selection->traces);
    VECTOR_FREE(&selection->spans);
}

static bool matches(struct slice name, struct slice pattern) {
    return slice_find(pattern, SLICE("*")) == SLICE_NOT_FOUND ? slice_find(name, pattern) != SLICE_NOT_FOUND
                                                              : text_matches(name, pattern);
}

static bool matches_any(const struct patterns *patterns, struct slice name) {
    VECTOR_EACH(pattern, &patterns->list) {
        if (matches(name, *pattern)) return true;
    }
    return false;
}

static bool keeps_thread(const struct selection *selection, const struct dictionary *dictionary,
                         const struct thread *thread) {
    VECTOR_EACH(pattern, &selection->threads.list) {
        struct slice name = dictionary_string(dictionary, thread->name);
        int64_t id;
        if (text_parse_integer(*pattern, &id)
                ? id == thread->java_id || id == thread->os_id || slice_equal(name, *pattern)
                : matches(name, *pattern))
            return true;
    }
    return !selection->threads.list.count;
}

static bool is_slow(const struct selection *selection, const uint8_t id[SPAN_ID_SIZE]) {
    uint64_t position = map_get(&selection->lengths->positions, key_of(id));
    const struct span_extent *extent = position ? &selection->lengths->extents.items[position - 1] : NULL;
    return extent && clamped_subtract(extent->end_ns, extent->start_ns) >= selection->slower_than_ns;
}

enum link_test { IN_TRACE = 1, IN_SPAN = 2, IN_SLOW_SPAN = 4, ALL_LINK_TESTS = 7 };

static uint8_t tests_passed(const struct selection *selection, const struct link *link) {
    uint8_t passed = (selection->traces.count ? 0 : IN_TRACE) | (selection->spans.count ? 0 : IN_SPAN);
    VECTOR_EACH(wanted, &selection->traces)
        passed |= memcmp(wanted->trace_id, link->trace_id, TRACE_ID_SIZE) == 0 ? IN_TRACE : 0;
    VECTOR_EACH(wanted, &selection->spans) {
        if (key_of(wanted->span_id) == key_of(link->span_id) ||
            key_of(wanted->span_id) == key_of(link->root_id))
            passed |= IN_SPAN;
    }
    if (!selection->slower_than_ns || is_slow(selection, link->span_id) || is_slow(selection, link->root_id))
        passed |= IN_SLOW_SPAN;
    return passed;
}

/* Each entry of the dictionary is judged once. */
struct verdicts {
    struct arena arena;
    bool *stacks, *threads;
    uint8_t *links;
    struct segments in_span, in_slow_span;
};

static void judge_stacks(const struct selection *selection, const struct dictionary *dictionary,
                         struct verdicts *verdicts) {
    enum { INCLUDED = 1, EXCLUDED = 2 };
    uint8_t *functions = ARENA_NEW(&verdicts->arena, uint8_t, dictionary->functions.count);
    for (size_t i = 0; functions && i < dictionary->functions.count; i++) {
        struct slice name = dictionary_string(dictionary, dictionary->functions.items[i].name);
        functions[i] = (matches_any(&selection->includes, name) ? INCLUDED : 0) |
                       (matches_any(&selection->excludes, name) ? EXCLUDED : 0);
    }
    for (uint32_t stack = 0; functions && stack < dictionary_stack_count(dictionary); stack++) {
        struct indices frames = dictionary_stack(dictionary, stack);
        uint8_t found = selection->includes.list.count ? 0 : INCLUDED;
        for (size_t i = 0; i < frames.count; i++)
            found |= functions[dictionary->locations.items[frames.items[i]].function];
        verdicts->stacks[stack] = found == INCLUDED;
    }
}

/* The time in which some span that passes `test` was active, however deep its children went. */
static bool find_enclosing(const struct batch *batch, const struct verdicts *verdicts, enum link_test test,
                           struct segments *segments) {
    struct batch chosen = {0};
    bool ok = true;
    VECTOR_EACH(activation, &batch->activations) {
        if (activation->link && (verdicts->links[activation->link] & test))
            ok = ok && VECTOR_PUSH(&chosen.activations, *activation);
    }
    ok = ok && segments_build(segments, &chosen);
    VECTOR_FREE(&chosen.activations);
    return ok;
}

static bool judge(const struct selection *selection, const struct batch *batch, struct verdicts *verdicts) {
    const struct dictionary *dictionary = &batch->dictionary;
    verdicts->stacks = ARENA_NEW(&verdicts->arena, bool, dictionary_stack_count(dictionary));
    verdicts->threads = ARENA_NEW(&verdicts->arena, bool, dictionary->threads.count);
    verdicts->links = ARENA_NEW(&verdicts->arena, uint8_t, dictionary->links.count);
    if (verdicts->arena.failed) return false;
    judge_stacks(selection, dictionary, verdicts);
    for (size_t i = 0; i < dictionary->threads.count; i++)
        verdicts->threads[i] = keeps_thread(selection, dictionary, &dictionary->threads.items[i]);
    for (size_t i = 0; i < dictionary->links.count; i++)
        verdicts->links[i] = tests_passed(selection, &dictionary->links.items[i]);
    return !verdicts->arena.failed &&
           (!selection->spans.count || find_enclosing(batch, verdicts, IN_SPAN, &verdicts->in_span)) &&
           (!selection->slower_than_ns ||
            find_enclosing(batch, verdicts, IN_SLOW_SPAN, &verdicts->in_slow_span));
}

static int compare_with_segment(const void *key, const void *item) {
    const struct sample *sample = key;
    const struct segment *segment = item;
    if (sample->thread != segment->thread) return COMPARE(sample->thread, segment->thread);
    return sample->time_ns < segment->start_ns ? -1 : sample->time_ns >= segment->end_ns;
}

static bool lies_in(const struct segments *segments, const struct sample *sample) {
    return sample->link && segments->list.count &&
           bsearch(sample, segments->list.items, segments->list.count, sizeof(struct segment),
                   compare_with_segment);
}

static bool keeps(const struct verdicts *verdicts, const struct sample *sample) {
    if (!verdicts->stacks[sample->stack] || !verdicts->threads[sample->thread]) return false;
    uint8_t passed = verdicts->links[sample->link];
    if (!(passed & IN_SPAN) && lies_in(&verdicts->in_span, sample)) passed |= IN_SPAN;
    if (!(passed & IN_SLOW_SPAN) && lies_in(&verdicts->in_slow_span, sample)) passed |= IN_SLOW_SPAN;
    return passed == ALL_LINK_TESTS;
}

static void narrow(int64_t from_ns, int64_t to_ns, int64_t *start_ns, int64_t *end_ns) {
    *start_ns = *start_ns ? MIN(MAX(*start_ns, from_ns), to_ns) : 0;
    *end_ns = *end_ns ? MIN(MAX(*end_ns, from_ns), to_ns) : 0;
}

static void filter_profile(const struct verdicts *verdicts, int64_t from_ns, int64_t to_ns,
                           struct profile *profile) {
    bool overlaps = profile->start_ns < to_ns && profile->end_ns >= from_ns;
    size_t kept = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (keeps(verdicts, sample) && sample_cut(sample, overlaps, from_ns, to_ns))
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
    narrow(from_ns, to_ns, &profile->start_ns, &profile->end_ns);
}

bool selection_apply(const struct selection *selection, struct batch *batch, struct error *err) {
    if (!selection->from_ns && !selection->to_ns && !selection->threads.list.count &&
        !selection->includes.list.count && !selection->excludes.list.count &&
        !selection_needs_links(selection))
        return true;
    int64_t from_ns = selection->from_ns ? selection->from_ns : INT64_MIN,
            to_ns = selection->to_ns ? selection->to_ns : INT64_MAX;
    struct verdicts verdicts = {0};
    bool ok = judge(selection, batch, &verdicts);
    VECTOR_EACH(profile, &batch->profiles) {
        if (ok) filter_profile(&verdicts, from_ns, to_ns, *profile);
    }
    narrow(from_ns, to_ns, &batch->start_ns, &batch->end_ns);
    segments_free(&verdicts.in_span);
    segments_free(&verdicts.in_slow_span);
    arena_free(&verdicts.arena);
    return ok || error_no_memory(err);
}

/* Java's frames have dots here, and slashes in other tools. */
bool patterns_add_frame(struct arena *arena, struct patterns *patterns, struct slice text) {
    char *dotted = arena_text(arena, text);
    if (dotted) text_replace_byte((uint8_t *)dotted, text.size, '/', '.');
    return dotted && VECTOR_PUSH(&patterns->list, text) &&
           (slice_is(text, dotted) || VECTOR_PUSH(&patterns->list, slice_of(dotted)));
}
