#include "processors/correlate/streams.h"

#include "base/text.h"

#define MOST_STREAMS 4096
#define MOST_PAUSES 4096
#define MOST_WORDS 64
#define READINGS_A_CHUNK 64
#define CLOCK_STEP_NS (50 * NS_PER_MS) /* A recorder reads the wall clock anew at each cut. */
#define RESTART_GAP_NS (250 * NS_PER_MS)
#define CONTINUATION_GAP_NS (2 * NS_PER_S)
#define LABEL_DELAY_NS (5 * NS_PER_MS) /* Between a span's end and the event that reports it. */
#define FIT_NS (2 * NS_PER_MS)
/* A shorter span may well be as long as some later task that ran in its context. */
#define UNMISTAKABLE_NS (20 * NS_PER_MS)

static int64_t gap_to(const struct stream *stream, const struct batch *batch) {
    int64_t gap_ns = sane_time(batch->start_ns) - stream->last_end_ns;
    return gap_ns < -CLOCK_STEP_NS ? INT64_MAX : llabs(gap_ns);
}

bool streams_are_continued_by(const struct streams *streams, const struct batch *batch) {
    VECTOR_EACH(stream, &streams->list)
        if (gap_to(stream, batch) <= RESTART_GAP_NS) return true;
    return false;
}

static size_t stream_bytes(const struct stream *stream) {
    return sizeof *stream + VECTOR_BYTES(&stream->pauses) + VECTOR_BYTES(&stream->words);
}

static void stream_free(struct stream *stream) {
    VECTOR_FREE(&stream->pauses);
    VECTOR_FREE(&stream->words);
}

uint32_t streams_choose(struct streams *streams, const struct batch *batch, struct stream_choice choice) {
    if (choice.is_only && streams->list.count) return 0;
    struct stream *nearest = NULL, *stalest = NULL;
    VECTOR_EACH(stream, &streams->list) {
        int64_t best_ns = nearest ? gap_to(nearest, batch) : CONTINUATION_GAP_NS;
        if (stream->sender == choice.sender && gap_to(stream, batch) < best_ns) nearest = stream;
        if (!stalest || stream->heard_ns < stalest->heard_ns) stalest = stream;
    }
    if (nearest) return (uint32_t)(nearest - streams->list.items);
    if (stalest && (stalest->heard_ns < choice.stale_before_ns || streams->list.count == MOST_STREAMS)) {
        streams->bytes -= stream_bytes(stalest) - sizeof *stalest;
        stream_free(stalest);
        *stalest = (struct stream){.sender = choice.sender};
        return (uint32_t)(stalest - streams->list.items);
    }
    if (!VECTOR_PUSH(&streams->list, (struct stream){.sender = choice.sender})) return NO_POSITION;
    streams->bytes += sizeof(struct stream);
    return (uint32_t)streams->list.count - 1;
}

static void add_range(struct stream *stream, struct time_range added) {
    struct time_range *ranges = stream->ranges;
    size_t at = stream->range_count++, kept = 0;
    for (; at && ranges[at - 1].start_ns > added.start_ns; at--) ranges[at] = ranges[at - 1];
    ranges[at] = added;
    /* With no room left, the oldest hole is given up. */
    bool is_full = stream->range_count > STREAM_MOST_RANGES;
    for (size_t i = 1; i < stream->range_count; i++) {
        if (ranges[i].start_ns - ranges[kept].end_ns <= RESTART_GAP_NS || (is_full && i == 1)) {
            ranges[kept].end_ns = MAX(ranges[kept].end_ns, ranges[i].end_ns);
        } else {
            ranges[++kept] = ranges[i];
        }
    }
    stream->range_count = kept + 1;
}

/* Word 0 is empty. */
static uint8_t number_word(struct stream *stream, struct slice text) {
    struct short_text word = {0};
    if (!stream->words.count && !VECTOR_PUSH(&stream->words, word)) return 0;
    text = utf8_head(text, sizeof word.text - 1);
    if (text.size) memcpy(word.text, text.data, text.size);
    for (size_t i = 0; i < stream->words.count; i++)
        if (strcmp(stream->words.items[i].text, word.text) == 0) return (uint8_t)i;
    return stream->words.count < MOST_WORDS && VECTOR_PUSH(&stream->words, word)
               ? (uint8_t)(stream->words.count - 1)
               : 0;
}

static int compare_pauses(const void *left, const void *right) {
    const struct pause *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns);
}

static void add_pauses(struct stream *stream, const struct batch *batch, int64_t history_ns) {
    VECTOR_EACH(added, &batch->pauses) {
        struct pause pause = {sane_time(added->start_ns), sane_time(added->end_ns),
                              number_word(stream, dictionary_string(&batch->dictionary, added->name)),
                              number_word(stream, dictionary_string(&batch->dictionary, added->cause))};
        if (pause.start_ns < pause.end_ns && stream->words.count && !VECTOR_PUSH(&stream->pauses, pause))
            break;
    }
    if (!batch->pauses.count || !stream->pauses.count) return;
    VECTOR_SORT(&stream->pauses, compare_pauses);
    size_t old = stream_pause_after(stream, sane_time(batch->start_ns) - history_ns);
    size_t kept = MIN(stream->pauses.count - old, MOST_PAUSES);
    memmove(stream->pauses.items, stream->pauses.items + stream->pauses.count - kept,
            kept * sizeof(struct pause));
    stream->pauses.count = kept;
}

void streams_add_chunk(struct streams *streams, uint32_t position, const struct batch *batch,
                       int64_t pause_history_ns, int64_t now_ns) {
    struct stream *stream = &streams->list.items[position];
    struct time_range window = {sane_time(batch->start_ns), sane_time(batch->end_ns)};
    streams->bytes -= stream_bytes(stream);
    stream->heard_ns = now_ns;
    stream->wanted_readings = READINGS_A_CHUNK;
    stream->last_end_ns = window.end_ns;
    if (batch->labels != LABELS_NONE) stream->labels_may_follow = batch->labels == LABELS_MAY_FOLLOW;
    VECTOR_EACH(profile, &batch->profiles) {
        if ((*profile)->samples.count) stream->kinds |= PROFILE_KIND_BIT((*profile)->type.kind);
    }
    if (window.start_ns < window.end_ns) add_range(stream, window);
    add_pauses(stream, batch, pause_history_ns);
    streams->bytes += stream_bytes(stream);
}

void streams_free(struct streams *streams) {
    VECTOR_EACH(stream, &streams->list) stream_free(stream);
    VECTOR_FREE(&streams->list);
    streams->bytes = 0;
}

bool stream_covers(const struct stream *stream, struct time_range span) {
    int64_t start_ns = span.start_ns - stream->offset_ns, end_ns = span.end_ns - stream->offset_ns;
    int64_t reported_ns = end_ns + (stream->labels_may_follow ? LABEL_DELAY_NS : 0);
    for (size_t i = stream->range_count; i-- > 0;) {
        const struct time_range *range = &stream->ranges[i];
        if (range->start_ns <= end_ns)
            return reported_ns <= range->end_ns && (i == 0 || range->start_ns <= start_ns);
    }
    return false;
}

static void add_reading(struct stream *stream, int64_t offset_ns) {
    stream->readings_ns[stream->reading_count++ % STREAM_OFFSET_READINGS] = offset_ns;
    if (stream->reading_count > STREAM_OFFSET_READINGS &&
        llabs(offset_ns - stream->offset_ns) < NS_PER_MS / 4)
        return;
    int64_t sorted[STREAM_OFFSET_READINGS] = {0};
    size_t count = MIN(stream->reading_count, STREAM_OFFSET_READINGS);
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at && sorted[at - 1] > stream->readings_ns[i]; at--) sorted[at] = sorted[at - 1];
        sorted[at] = stream->readings_ns[i];
    }
    stream->offset_ns = sorted[count / 2];
}

/* The offsets that put all of the span's labels inside it. Backwards if they outlast it. */
static struct time_range fitting_offsets(const struct trail *trail, struct time_range span) {
    return (struct time_range){span.start_ns - trail->active_from_ns, span.end_ns - trail->active_until_ns};
}

static bool fits_exactly(const struct trail *trail, struct time_range span, int64_t *offset_ns) {
    struct time_range fitting = fitting_offsets(trail, span);
    int64_t slack_ns = fitting.end_ns - fitting.start_ns;
    *offset_ns = fitting.start_ns + slack_ns / 2;
    return trail->is_exact && !trail->is_open &&
           llabs(slack_ns) <= MIN(FIT_NS, (span.end_ns - span.start_ns) / 10);
}

bool stream_offset_of_span(const struct stream *stream, const struct trail *trail, struct time_range span,
                           int64_t *offset_ns) {
    int64_t own_ns;
    if (!fits_exactly(trail, span, &own_ns)) return false;
    if (span.end_ns - span.start_ns < UNMISTAKABLE_NS && llabs(own_ns - stream->offset_ns) > FIT_NS)
        return false;
    *offset_ns = own_ns;
    return true;
}

static bool allows(struct time_range fitting, int64_t offset_ns) {
    return fitting.start_ns - FIT_NS <= offset_ns && offset_ns <= fitting.end_ns + FIT_NS;
}

void stream_measure(struct stream *stream, const struct trail *trail, struct time_range span) {
    struct time_range fitting = fitting_offsets(trail, span);
    int64_t offset_ns;
    stream->wanted_readings -= stream->wanted_readings > 0;
    if (fits_exactly(trail, span, &offset_ns)) {
        bool is_sure = span.end_ns - span.start_ns >= UNMISTAKABLE_NS;
        if (is_sure && !stream->has_sure_reading) stream->reading_count = 0;
        stream->has_sure_reading |= is_sure;
        add_reading(stream, offset_ns);
    } else if (!stream->has_sure_reading && trail->active_until_ns && fitting.start_ns <= fitting.end_ns) {
        /* Only bounds. Clocks usually agree; if they don't, a span is usually activated as it starts. */
        add_reading(stream, allows(fitting, 0)                   ? 0
                            : allows(fitting, stream->offset_ns) ? stream->offset_ns
                                                                 : fitting.start_ns);
    }
}

size_t stream_pause_after(const struct stream *stream, int64_t time_ns) {
    size_t low = 0, high = stream->pauses.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stream->pauses.items[middle].end_ns <= time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
