#include "processors/correlate/recordings.h"

#include "base/text.h"

#define MOST_RECORDINGS 4096
#define MOST_PAUSES 4096
#define MOST_WORDS 64
#define MOST_PAUSERS 128
#define MOST_THROTTLINGS 2048 /* Over three minutes of a JVM that is stopped in every period. */
#define USUAL_INTERVAL_NS (20 * NS_PER_MS)
#define READINGS_A_CHUNK 64
#define CLOCK_STEP_NS (50 * NS_PER_MS) /* A recorder reads the wall clock anew at each cut. */
#define RESTART_GAP_NS (250 * NS_PER_MS)
#define CONTINUATION_GAP_NS (2 * NS_PER_S)
#define LABEL_DELAY_NS (5 * NS_PER_MS) /* Between a span's end and the event that reports it. */
#define FIT_NS (2 * NS_PER_MS)
/* A shorter span may well be as long as some later task that ran in its context. */
#define UNMISTAKABLE_NS (20 * NS_PER_MS)

static int64_t gap_to(const struct recording *recording, const struct batch *batch) {
    int64_t gap_ns = sane_time(batch->start_ns) - recording->last_end_ns;
    return gap_ns < -CLOCK_STEP_NS ? INT64_MAX : llabs(gap_ns);
}

bool recordings_are_continued_by(const struct recordings *recordings, const struct batch *batch) {
    VECTOR_EACH(recording, &recordings->list)
        if (gap_to(recording, batch) <= RESTART_GAP_NS) return true;
    return false;
}

static size_t recording_bytes(const struct recording *recording) {
    return sizeof *recording + VECTOR_BYTES(&recording->pauses) + VECTOR_BYTES(&recording->words) +
           VECTOR_BYTES(&recording->pausers) + VECTOR_BYTES(&recording->throttlings);
}

static void recording_free(struct recording *recording) {
    VECTOR_FREE(&recording->pauses);
    VECTOR_FREE(&recording->words);
    VECTOR_FREE(&recording->pausers);
    VECTOR_FREE(&recording->throttlings);
}

uint32_t recordings_choose(struct recordings *recordings, const struct batch *batch,
                           struct recording_choice choice) {
    if (choice.is_only && recordings->list.count) return 0;
    struct recording *nearest = NULL, *stalest = NULL;
    VECTOR_EACH(recording, &recordings->list) {
        int64_t best_ns = nearest ? gap_to(nearest, batch) : CONTINUATION_GAP_NS;
        if (recording->resource_key == choice.resource_key && gap_to(recording, batch) < best_ns)
            nearest = recording;
        if (!stalest || recording->heard_ns < stalest->heard_ns) stalest = recording;
    }
    if (nearest) return (uint32_t)(nearest - recordings->list.items);
    if (stalest &&
        (stalest->heard_ns < choice.stale_before_ns || recordings->list.count == MOST_RECORDINGS)) {
        recordings->bytes -= recording_bytes(stalest) - sizeof *stalest;
        recording_free(stalest);
        *stalest = (struct recording){.resource_key = choice.resource_key};
        return (uint32_t)(stalest - recordings->list.items);
    }
    if (!VECTOR_PUSH(&recordings->list, (struct recording){.resource_key = choice.resource_key}))
        return NO_POSITION;
    recordings->bytes += sizeof(struct recording);
    return (uint32_t)recordings->list.count - 1;
}

static void add_range(struct recording *recording, struct time_window added) {
    struct time_window *ranges = recording->ranges;
    size_t at = recording->range_count++, kept = 0;
    for (; at && ranges[at - 1].start_ns > added.start_ns; at--) ranges[at] = ranges[at - 1];
    ranges[at] = added;
    /* With no room left, the oldest hole is given up. */
    bool is_full = recording->range_count > RECORDING_MOST_RANGES;
    for (size_t i = 1; i < recording->range_count; i++) {
        if (ranges[i].start_ns - ranges[kept].end_ns <= RESTART_GAP_NS || (is_full && i == 1)) {
            ranges[kept].end_ns = MAX(ranges[kept].end_ns, ranges[i].end_ns);
        } else {
            ranges[++kept] = ranges[i];
        }
    }
    recording->range_count = kept + 1;
}

/* Word 0 is empty. */
static uint8_t number_word(struct recording *recording, struct slice text) {
    struct short_text word = {0};
    if (!recording->words.count && !VECTOR_PUSH(&recording->words, word)) return 0;
    text = utf8_head(text, sizeof word.text - 1);
    if (text.size) memcpy(word.text, text.data, text.size);
    for (size_t i = 0; i < recording->words.count; i++)
        if (strcmp(recording->words.items[i].text, word.text) == 0) return (uint8_t)i;
    return recording->words.count < MOST_WORDS && VECTOR_PUSH(&recording->words, word)
               ? (uint8_t)(recording->words.count - 1)
               : 0;
}

static int compare_pauses(const void *left, const void *right) {
    const struct pause *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns);
}

static void add_pauses(struct recording *recording, const struct batch *batch, int64_t history_ns) {
    VECTOR_EACH(added, &batch->pauses) {
        struct pause pause = {sane_time(added->start_ns), sane_time(added->end_ns),
                              number_word(recording, dictionary_string(&batch->dictionary, added->name)),
                              number_word(recording, dictionary_string(&batch->dictionary, added->cause))};
        if (pause.start_ns < pause.end_ns && recording->words.count &&
            !VECTOR_PUSH(&recording->pauses, pause))
            break;
    }
    if (!batch->pauses.count || !recording->pauses.count) return;
    VECTOR_SORT(&recording->pauses, compare_pauses);
    size_t old = recording_pause_after(recording, sane_time(batch->start_ns) - history_ns);
    size_t kept = MIN(recording->pauses.count - old, MOST_PAUSES);
    memmove(recording->pauses.items, recording->pauses.items + recording->pauses.count - kept,
            kept * sizeof(struct pause));
    recording->pauses.count = kept;
}

/* Forgets the older half of a list that is full. */
static void make_room(void *items, size_t *count, size_t most, size_t item_size) {
    if (*count < most) return;
    *count /= 2;
    memmove(items, (uint8_t *)items + (most - *count) * item_size, *count * item_size);
}

static int compare_ends(const void *left, const void *right) {
    const struct time_window *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns);
}

static void add_throttlings(struct recording *recording, const struct batch *batch) {
    bool has_added = false;
    VECTOR_EACH(holdup, &batch->holdups) {
        if (holdup->kind != HOLDUP_THROTTLING) continue;
        struct time_window stop = {sane_time(holdup->start_ns), sane_time(holdup->end_ns)};
        make_room(recording->throttlings.items, &recording->throttlings.count, MOST_THROTTLINGS, sizeof stop);
        has_added |= VECTOR_PUSH(&recording->throttlings, stop);
    }
    if (has_added) VECTOR_SORT(&recording->throttlings, compare_ends);
}

static void note_interval(struct recording *recording, const struct batch *batch) {
    const struct profile *wall = batch_find_profile(batch, PROFILE_WALL);
    const struct profile *timed = wall && wall->samples.count ? wall : batch_find_profile(batch, PROFILE_CPU);
    if (timed && timed->period > 0) recording->interval_ns = MIN(timed->period, LONGEST_INTERVAL_NS);
    if (!recording->interval_ns) recording->interval_ns = USUAL_INTERVAL_NS;
}

void recordings_add_pauser(struct recordings *recordings, uint32_t position, const struct blocking *pauser) {
    struct recording *recording = &recordings->list.items[position];
    recordings->bytes -= recording_bytes(recording);
    make_room(recording->pausers.items, &recording->pausers.count, MOST_PAUSERS, sizeof *pauser);
    (void)VECTOR_PUSH(&recording->pausers, *pauser);
    recordings->bytes += recording_bytes(recording);
}

const struct party *recording_pauser(const struct recording *recording, const struct pause *pause) {
    VECTOR_EACH(pauser, &recording->pausers)
        if (pauser->start_ns == pause->start_ns) return &pauser->party;
    return NULL;
}

void recordings_add_chunk(struct recordings *recordings, uint32_t position, const struct batch *batch,
                          int64_t pause_history_ns, int64_t now_ns) {
    struct recording *recording = &recordings->list.items[position];
    struct time_window window = {sane_time(batch->start_ns), sane_time(batch->end_ns)};
    recordings->bytes -= recording_bytes(recording);
    recording->heard_ns = now_ns;
    recording->wanted_readings = READINGS_A_CHUNK;
    recording->last_end_ns = window.end_ns;
    if (batch->labels != LABELS_NONE) recording->labels_may_follow = batch->labels == LABELS_MAY_FOLLOW;
    VECTOR_EACH(profile, &batch->profiles) {
        if ((*profile)->samples.count) recording->kinds |= PROFILE_KIND_BIT((*profile)->type.kind);
    }
    if (window.start_ns < window.end_ns) add_range(recording, window);
    add_pauses(recording, batch, pause_history_ns);
    add_throttlings(recording, batch);
    note_interval(recording, batch);
    recordings->bytes += recording_bytes(recording);
}

void recordings_free(struct recordings *recordings) {
    VECTOR_EACH(recording, &recordings->list) recording_free(recording);
    VECTOR_FREE(&recordings->list);
    recordings->bytes = 0;
}

bool recording_covers(const struct recording *recording, struct time_window span) {
    int64_t start_ns = span.start_ns - recording->offset_ns, end_ns = span.end_ns - recording->offset_ns;
    int64_t reported_ns = end_ns + (recording->labels_may_follow ? LABEL_DELAY_NS : 0);
    for (size_t i = recording->range_count; i-- > 0;) {
        const struct time_window *range = &recording->ranges[i];
        if (range->start_ns <= end_ns)
            return reported_ns <= range->end_ns && (i == 0 || range->start_ns <= start_ns);
    }
    return false;
}

static void add_reading(struct recording *recording, int64_t offset_ns) {
    recording->readings_ns[recording->reading_count++ % RECORDING_OFFSET_READINGS] = offset_ns;
    if (recording->reading_count > RECORDING_OFFSET_READINGS &&
        llabs(offset_ns - recording->offset_ns) < NS_PER_MS / 4)
        return;
    int64_t sorted[RECORDING_OFFSET_READINGS] = {0};
    size_t count = MIN(recording->reading_count, RECORDING_OFFSET_READINGS);
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at && sorted[at - 1] > recording->readings_ns[i]; at--) sorted[at] = sorted[at - 1];
        sorted[at] = recording->readings_ns[i];
    }
    recording->offset_ns = sorted[count / 2];
}

/* The offsets that put all of the span's labels inside it. Backwards if they outlast it. */
static struct time_window fitting_offsets(const struct span_samples *samples, struct time_window span) {
    return (struct time_window){span.start_ns - samples->active_from_ns,
                                span.end_ns - samples->active_until_ns};
}

static bool fits_exactly(const struct span_samples *samples, struct time_window span, int64_t *offset_ns) {
    struct time_window fitting = fitting_offsets(samples, span);
    int64_t slack_ns = fitting.end_ns - fitting.start_ns;
    *offset_ns = fitting.start_ns + slack_ns / 2;
    return samples->is_exact && !samples->is_open &&
           llabs(slack_ns) <= MIN(FIT_NS, (span.end_ns - span.start_ns) / 10);
}

bool recording_offset_of_span(const struct recording *recording, const struct span_samples *samples,
                              struct time_window span, int64_t *offset_ns) {
    int64_t own_ns;
    if (!fits_exactly(samples, span, &own_ns)) return false;
    if (span.end_ns - span.start_ns < UNMISTAKABLE_NS && llabs(own_ns - recording->offset_ns) > FIT_NS)
        return false;
    *offset_ns = own_ns;
    return true;
}

static bool allows(struct time_window fitting, int64_t offset_ns) {
    return fitting.start_ns - FIT_NS <= offset_ns && offset_ns <= fitting.end_ns + FIT_NS;
}

void recording_measure(struct recording *recording, const struct span_samples *samples,
                       struct time_window span) {
    struct time_window fitting = fitting_offsets(samples, span);
    int64_t offset_ns;
    recording->wanted_readings -= recording->wanted_readings > 0;
    if (fits_exactly(samples, span, &offset_ns)) {
        bool is_sure = span.end_ns - span.start_ns >= UNMISTAKABLE_NS;
        if (is_sure && !recording->has_sure_reading) recording->reading_count = 0;
        recording->has_sure_reading |= is_sure;
        add_reading(recording, offset_ns);
    } else if (!recording->has_sure_reading && samples->active_until_ns &&
               fitting.start_ns <= fitting.end_ns) {
        /* Only bounds. Clocks usually agree; if they don't, a span is usually activated as it starts. */
        add_reading(recording, allows(fitting, 0)                      ? 0
                               : allows(fitting, recording->offset_ns) ? recording->offset_ns
                                                                       : fitting.start_ns);
    }
}

size_t recording_pause_after(const struct recording *recording, int64_t time_ns) {
    size_t low = 0, high = recording->pauses.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (recording->pauses.items[middle].end_ns <= time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
