#include "model/labelling.h"

#include "base/map.h"

/* The agent's wrapper around a task. What lies below it on a stack is only the executor's loop. */
#define CARRIER_PREFIX "io.profgate.Carried"

/* A stretch of one thread's time with one innermost activation. It includes start_ns, but not end_ns. */
struct segment {
    int64_t start_ns, end_ns;
    uint32_t thread;
    uint32_t activation; /* A position in the batch's activations. */
};

struct segments {
    VECTOR(struct segment) list; /* By thread, then by time. They never overlap. */
};

static int compare_outer_first(const void *left, const void *right) {
    const struct segment *a = left, *b = right;
    if (a->thread != b->thread) return COMPARE(a->thread, b->thread);
    if (a->start_ns != b->start_ns) return COMPARE(a->start_ns, b->start_ns);
    if (a->end_ns != b->end_ns) return COMPARE(b->end_ns, a->end_ns);
    return COMPARE(a->activation, b->activation);
}

/* `sorted` becomes the stack of open activations as it is read. `out` has room for twice as many. */
static size_t flatten(struct segment *sorted, size_t count, struct segment *out) {
    size_t written = 0, open = 0;
    int64_t now_ns = 0;
    for (size_t i = 0; i <= count; i++) {
        while (open) {
            struct segment top = sorted[open - 1];
            bool interrupted = i < count && sorted[i].thread == top.thread && sorted[i].start_ns < top.end_ns;
            top.start_ns = now_ns;
            if (interrupted) top.end_ns = sorted[i].start_ns;
            if (top.start_ns < top.end_ns) out[written++] = top;
            now_ns = MAX(now_ns, top.end_ns);
            if (interrupted) break;
            open--;
        }
        if (i == count) break;
        now_ns = sorted[i].start_ns;
        sorted[open++] = sorted[i];
    }
    return written;
}

/* The innermost is the one that started last; on a tie the shorter, then the later in the batch.
 * That settles activations that overlap without nesting too. False when memory runs out. */
static bool segments_build(struct segments *segments, const struct batch *batch) {
    size_t count = 0;
    *segments = (struct segments){0};
    if (!batch->activations.count) return true;
    struct segment *sorted = malloc(batch->activations.count * sizeof *sorted);
    bool ok = sorted && VECTOR_RESERVE(&segments->list, 2 * batch->activations.count);
    for (uint32_t i = 0; ok && i < batch->activations.count; i++) {
        const struct activation *activation = &batch->activations.items[i];
        /* A sample at an activation's very end, or at the cut, is still inside it. */
        if (activation->thread && activation->start_ns <= activation->end_ns)
            sorted[count++] = (struct segment){activation->start_ns, clamped_add(activation->end_ns, 1),
                                               activation->thread, i};
    }
    if (ok) {
        qsort(sorted, count, sizeof *sorted, compare_outer_first);
        segments->list.count = flatten(sorted, count, segments->list.items);
    }
    free(sorted);
    return ok;
}

struct labeller {
    struct batch *batch;
    struct segments segments;
    uint32_t *thread_starts;  /* For each thread, and one more: its first segment. */
    struct map joined_stacks; /* By caller and own stack. */
    VECTOR(uint32_t) frames;
    size_t frames_left; /* Joined stacks may not outgrow the chunk without bound. */
};

static uint32_t join_stacks(struct labeller *labeller, uint32_t stack, uint32_t caller) {
    struct dictionary *dictionary = &labeller->batch->dictionary;
    uint64_t key = (uint64_t)caller << 32 | stack;
    uint32_t joined = (uint32_t)map_get(&labeller->joined_stacks, key);
    if (joined) return joined;
    struct indices own = dictionary_stack(dictionary, stack), below = dictionary_stack(dictionary, caller);
    if (own.count + below.count > labeller->frames_left) return stack;
    labeller->frames_left -= own.count + below.count;
    size_t kept = 0;
    while (kept < own.count &&
           !slice_starts_with(dictionary_name_at(dictionary, own.items[kept]), SLICE(CARRIER_PREFIX)))
        kept++;
    if (VECTOR_RESERVE(&labeller->frames, kept + below.count)) {
        memcpy(labeller->frames.items, own.items, kept * sizeof(uint32_t));
        memcpy(labeller->frames.items + kept, below.items, below.count * sizeof(uint32_t));
        joined = dictionary_add_stack(dictionary, labeller->frames.items, kept + below.count);
    }
    dictionary->failed |= !joined || !map_put(&labeller->joined_stacks, key, joined);
    return joined;
}

static void apply(struct labeller *labeller, struct sample *sample, const struct segment *segment) {
    const struct activation *activation = &labeller->batch->activations.items[segment->activation];
    sample->link = activation->link;
    sample->attributes =
        dictionary_join_lists(&labeller->batch->dictionary, sample->attributes, activation->attributes);
    if (activation->caller) sample->stack = join_stacks(labeller, sample->stack, activation->caller);
}

/* The thread's first segment that ends after `time_ns`, or NULL. */
static const struct segment *segment_from(const struct labeller *labeller, uint32_t thread, int64_t time_ns) {
    const struct segment *list = labeller->segments.list.items;
    size_t low = labeller->thread_starts[thread], end = labeller->thread_starts[thread + 1], high = end;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list[middle].end_ns <= time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < end ? &list[low] : NULL;
}

/* The first part takes the sample's place, and the others go to the end of the profile. */
static void label_batched(struct labeller *labeller, struct profile *profile, size_t row,
                          size_t *parts_left) {
    const struct sample whole = profile->samples.items[row];
    for (int64_t first = 0, end; first < whole.count; first = end) {
        int64_t time_ns = sample_time_at(&whole, first);
        const struct segment *segment = *parts_left ? segment_from(labeller, whole.thread, time_ns) : NULL;
        bool inside = segment && segment->start_ns <= time_ns;
        end =
            segment ? sample_count_before(&whole, inside ? segment->end_ns : segment->start_ns) : whole.count;
        if (end <= first) end = whole.count;
        struct sample part = sample_part(&whole, first, end);
        if (inside) apply(labeller, &part, segment);
        if (first == 0) {
            profile->samples.items[row] = part;
        } else {
            batch_add_sample(labeller->batch, profile, part);
            *parts_left -= *parts_left > 0;
        }
    }
}

static void label_profile(struct labeller *labeller, struct profile *profile) {
    /* A snapshot's samples were made long before their time, under other spans. */
    if (profile_kind_info(profile->type.kind)->is_snapshot) return;
    /* A thread's real batches don't overlap, so each segment splits one at most twice. */
    size_t rows = profile->samples.count, parts_left = 4 * labeller->segments.list.count;
    for (size_t row = 0; row < rows; row++) {
        struct sample *sample = &profile->samples.items[row];
        const struct segment *segment = segment_from(labeller, sample->thread, sample->time_ns);
        if (!segment) continue;
        if (sample->count > 1 && sample->span_ns > 0) {
            label_batched(labeller, profile, row, &parts_left);
        } else if (segment->start_ns <= sample->time_ns) {
            apply(labeller, sample, segment);
        }
    }
}

bool batch_label_samples(struct batch *batch, struct error *err) {
    if (!batch->activations.count) return true;
    size_t threads = batch->dictionary.threads.count;
    struct labeller labeller = {.batch = batch,
                                .thread_starts = calloc(threads + 1, sizeof(uint32_t)),
                                .frames_left = 4 * MIB + 16 * batch->dictionary.stacks.members.count};
    if (labeller.thread_starts && segments_build(&labeller.segments, batch)) {
        VECTOR_EACH(segment, &labeller.segments.list) labeller.thread_starts[segment->thread + 1]++;
        for (size_t i = 0; i < threads; i++) labeller.thread_starts[i + 1] += labeller.thread_starts[i];
        VECTOR_EACH(profile, &batch->profiles) label_profile(&labeller, *profile);
        /* A second call must not add the submitter's frames again. */
        VECTOR_EACH(activation, &batch->activations) activation->caller = 0;
    } else {
        batch->dictionary.failed = true;
    }
    free(labeller.thread_starts);
    VECTOR_FREE(&labeller.segments.list);
    map_free(&labeller.joined_stacks);
    VECTOR_FREE(&labeller.frames);
    return batch_check(batch, err);
}
