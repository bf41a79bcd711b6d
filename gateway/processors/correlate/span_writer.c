#include "processors/correlate/span_writer.h"

#include "base/text.h"
#include "formats/otlp/span.h"
#include "processors/correlate/causes/cause_writer.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>

#define LONGEST_STACKTRACE 2048 /* Tempo cuts an attribute's value at so many bytes. */
#define GAP_LINE_ROOM 32
#define STACKTRACE_END_SIZE ((LONGEST_STACKTRACE - GAP_LINE_ROOM) / 2)
#define LONGEST_FRAME (STACKTRACE_END_SIZE - 1) /* So each end has at least one, with its line feed. */
#define MOST_PAUSE_EVENTS 16

uint64_t inferred_span_id(const struct span *real, const struct inferred *inferred) {
    const struct step *wait = inferred->wait;
    uint64_t name_hash =
        wait ? hash_stable(slice_of(wait->activity->text), 0) : inferred->outermost->name_hash;
    /* A library's work may begin with its caller. */
    if (inferred->is_library_work) name_hash = inferred->innermost->name_hash;
    uint64_t facts[] = {id_number(real->trace_id),
                        id_number(real->trace_id + SPAN_ID_SIZE),
                        id_number(real->span_id),
                        name_hash,
                        wait ? 0 : inferred->outermost->depth,
                        inferred->thread,
                        (uint64_t)inferred->recorded_start_ns};
    uint64_t id = hash_stable(slice_from(facts, sizeof facts), 0);
    return id ? id : 1;
}

static void append_frame(struct buffer *out, const struct call *call, int32_t line) {
    struct slice simple_class = call_simple_class(call), file = slice_split(&simple_class, '$');
    size_t start = out->size;
    buffer_append(out, SLICE("at "));
    buffer_append(out, call_name(call));
    buffer_byte(out, '(');
    buffer_append(out, file);
    buffer_append(out, SLICE(".java"));
    if (line > 0) {
        buffer_byte(out, ':');
        text_append_integer(out, line);
    }
    buffer_byte(out, ')');
    if (out->size - start > LONGEST_FRAME)
        out->size = start + utf8_head(slice_skip(buffer_slice(out), start), LONGEST_FRAME).size;
    buffer_byte(out, '\n');
}

/* Replaces lines in the middle of the text from `start` on by one that counts them. */
static void drop_middle_frames(struct buffer *out, size_t start) {
    assert(out->data && out->size - start > LONGEST_STACKTRACE);
    struct slice text = slice_from(out->data + start, out->size - start);
    size_t head_size = slice_find_last(slice_head(text, STACKTRACE_END_SIZE), '\n') + 1;
    size_t tail_start = text.size - STACKTRACE_END_SIZE;
    while (text.data[tail_start - 1] != '\n') tail_start++;
    size_t dropped = 0;
    for (size_t at = head_size; at < tail_start; at++) dropped += text.data[at] == '\n';
    char gap[GAP_LINE_ROOM];
    size_t gap_size = (size_t)snprintf(gap, sizeof gap, "... %zu more\n", dropped);
    uint8_t *gap_start = out->data + start + head_size;
    memmove(gap_start + gap_size, text.data + tail_start, text.size - tail_start);
    memcpy(gap_start, gap, gap_size);
    buffer_end_at(out, gap_start + gap_size + (text.size - tail_start));
}

/* Innermost first, as Java prints them. A long chain keeps both ends: where the time went, and who asked. */
static void append_stacktrace(struct buffer *out, const struct inferred *inferred) {
    size_t start = out->size;
    int32_t line = 0;
    for (const struct call *call = inferred->innermost; call != inferred->outermost->caller;
         call = call->caller) {
        append_frame(out, call, line);
        line = call->site;
    }
    if (out->failed) return;
    out->size--; /* The last line has no line feed. */
    if (out->size - start > LONGEST_STACKTRACE) drop_middle_frames(out, start);
}

static void write_attribute(struct buffer *out, struct slice key, struct value value) {
    otlp_attribute_write(out, OTLP_SPAN_ATTRIBUTES, key, value);
}

static void append_name(struct buffer *text, const struct inferred *inferred) {
    if (!inferred->wait) {
        call_append_label(text, inferred->named_after);
        return;
    }
    const char *name = inferred->wait->activity->text;
    buffer_byte(text, (uint8_t)toupper((uint8_t)name[0]));
    buffer_text(text, name + 1);
}

static void write_wait(struct buffer *out, const struct step *wait) {
    write_attribute(out, SLICE(ATTRIBUTE_WAIT), value_string(slice_of(cause_name(wait->cause))));
    if (wait->blocking) cause_write_party(out, &wait->blocking->party);
}

void inferred_span_write(const struct span *real, struct slice trace_state, const struct inferred *inferred,
                         uint64_t parent_id, struct buffer *text, struct buffer *out, struct span *span) {
    *span = (struct span){.start_ns = inferred->start_ns,
                          .end_ns = inferred->end_ns,
                          .kind = SPAN_KIND_INTERNAL,
                          .flags = real->flags & ~SPAN_FLAG_REMOTE_PARENT};
    memcpy(span->trace_id, real->trace_id, TRACE_ID_SIZE);
    memcpy(span->span_id, &inferred->span_id, SPAN_ID_SIZE);
    memcpy(span->parent_id, &parent_id, SPAN_ID_SIZE);
    out->size = text->size = 0;
    append_name(text, inferred);
    size_t name_size = text->size;
    if (inferred->innermost) append_stacktrace(text, inferred);

    wire_write_bytes(out, OTLP_SPAN_TRACE_ID, slice_from(span->trace_id, TRACE_ID_SIZE));
    wire_write_bytes(out, OTLP_SPAN_ID, slice_from(span->span_id, SPAN_ID_SIZE));
    if (trace_state.size) wire_write_bytes(out, OTLP_SPAN_TRACE_STATE, trace_state);
    wire_write_bytes(out, OTLP_SPAN_PARENT_ID, slice_from(span->parent_id, SPAN_ID_SIZE));
    wire_write_bytes(out, OTLP_SPAN_NAME, slice_head(buffer_slice(text), name_size));
    wire_write_varint(out, OTLP_SPAN_KIND, span->kind);
    wire_write_fixed64(out, OTLP_SPAN_START, (uint64_t)span->start_ns);
    wire_write_fixed64(out, OTLP_SPAN_END, (uint64_t)span->end_ns);
    write_attribute(out, SLICE("is_inferred"), value_bool(true));
    if (inferred->wait) write_wait(out, inferred->wait);
    if (inferred->innermost)
        write_attribute(out, SLICE("code.stacktrace"),
                        value_string(slice_skip(buffer_slice(text), name_size)));
    write_attribute(out, SLICE("profgate.inferred_from"),
                    value_string(inferred->from_cpu ? SLICE("cpu") : SLICE("wall")));
    write_attribute(out, SLICE("profgate.samples"), value_int((int64_t)inferred->samples));
    if (thread_java_id(inferred->thread))
        write_attribute(out, SLICE(ATTRIBUTE_THREAD_ID), value_int(inferred->thread));
    if (span->flags) wire_write_fixed32(out, OTLP_SPAN_FLAGS, span->flags);
    out->failed |= text->failed;
    span->bytes = buffer_slice(out);
}

/* All that a real span or one of its events can gain. A set has room for each of them once. */
enum key {
    KEY_PROFILE_ID,
    KEY_ORIGINAL_PARENT,
    KEY_CPU,
    KEY_LOCK_WAIT,
    KEY_OTHER_WAIT,
    KEY_GC_PAUSE,
    KEY_ALLOCATED,
    KEY_HOTTEST,
    KEY_CARRIER_WAIT,
    KEY_PINNED,
    KEY_PINNED_METHOD,
    KEY_DURATION,
    KEY_GC_NAME,
    KEY_GC_CAUSE,
    KEY_LOCK_CLASS,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {
    [KEY_PROFILE_ID] = PROFILE_ID_ATTRIBUTE,
    [KEY_ORIGINAL_PARENT] = ORIGINAL_PARENT_ATTRIBUTE,
    [KEY_CPU] = "profgate.cpu_ms",
    [KEY_LOCK_WAIT] = "profgate.lock_wait_ms",
    [KEY_OTHER_WAIT] = "profgate.other_wait_ms",
    [KEY_GC_PAUSE] = "profgate.gc_pause_ms",
    [KEY_ALLOCATED] = "profgate.allocated_bytes",
    [KEY_HOTTEST] = "profgate.hottest_method",
    [KEY_CARRIER_WAIT] = ATTRIBUTE_CARRIER_WAIT_MS,
    [KEY_PINNED] = ATTRIBUTE_PINNED_MS,
    [KEY_PINNED_METHOD] = ATTRIBUTE_PINNED_METHOD,
    [KEY_DURATION] = "duration_ms",
    [KEY_GC_NAME] = "jvm.gc.name",
    [KEY_GC_CAUSE] = "jvm.gc.cause",
    [KEY_LOCK_CLASS] = "lock.class",
};

struct attribute_set {
    struct resource_attribute items[KEY_COUNT];
    size_t count;
};

static ALWAYS_INLINE void set_attribute(struct attribute_set *set, enum key key, struct value value) {
    assert(set->count < COUNT_OF(set->items));
    set->items[set->count++] = (struct resource_attribute){slice_of(key_names[key]), value};
}

/* To the microsecond. */
static struct value milliseconds(int64_t ns) {
    int64_t microseconds = ns / NS_PER_US;
    return value_double((double)microseconds / 1000);
}

/* The GC pauses that overlap a span, by the recorder's clock. */
struct hits {
    const struct pause *pauses;
    size_t count;
    int64_t paused_ns;
};

static struct hits find_hits(const struct additions *additions, struct time_window span) {
    const struct recording *recording = additions->recording;
    if (!recording || !recording->pauses.count || span.end_ns <= span.start_ns) return (struct hits){0};
    int64_t start_ns = MAX(span.start_ns - additions->offset_ns, additions->own_time.start_ns);
    int64_t end_ns = MIN(span.end_ns - additions->offset_ns, additions->own_time.end_ns);
    if (end_ns <= start_ns) return (struct hits){0};
    struct hits hits = {.pauses = recording->pauses.items + recording_pause_after(recording, start_ns)};
    for (const struct pause *pause = hits.pauses;
         pause < recording->pauses.items + recording->pauses.count && pause->start_ns < end_ns; pause++) {
        hits.count++;
        hits.paused_ns =
            clamped_add(hits.paused_ns, MIN(pause->end_ns, end_ns) - MAX(pause->start_ns, start_ns));
    }
    return hits;
}

/* Only what the recording measures: a 0 must mean none, not unknown. */
static void set_times(struct attribute_set *set, const struct additions *additions, int64_t paused_ns) {
    static const struct span_totals none;
    const struct span_totals *totals = additions->samples ? &additions->samples->totals : &none;
    uint32_t kinds = additions->recording->kinds;
    bool has_cpu = kinds & PROFILE_KIND_BIT(PROFILE_CPU), has_wall = kinds & PROFILE_KIND_BIT(PROFILE_WALL);
    if (has_cpu || has_wall)
        set_attribute(set, KEY_CPU, milliseconds(has_cpu ? totals->cpu_ns : totals->running_ns));
    if (kinds & (PROFILE_KIND_BIT(PROFILE_LOCK) | PROFILE_KIND_BIT(PROFILE_PARK)))
        set_attribute(set, KEY_LOCK_WAIT, milliseconds(totals->lock_ns));
    int64_t other_ns = totals->asleep_ns - MIN(clamped_add(totals->lock_ns, paused_ns), totals->asleep_ns);
    const struct path_span *on_path = additions->on_path;
    if (on_path) other_ns = clamped_add(other_ns - MIN(on_path->lent_ns, other_ns), on_path->gained_ns);
    if (has_wall) set_attribute(set, KEY_OTHER_WAIT, milliseconds(other_ns));
    if (kinds & (PROFILE_KIND_BIT(PROFILE_ALLOC_IN_TLAB) | PROFILE_KIND_BIT(PROFILE_ALLOC_OUTSIDE_TLAB) |
                 PROFILE_KIND_BIT(PROFILE_ALLOC_SAMPLE)))
        set_attribute(set, KEY_ALLOCATED, value_int(totals->allocated_bytes));
    if (additions->hottest) set_attribute(set, KEY_HOTTEST, value_string(call_name(additions->hottest)));
    if (totals->carrier_wait_ns) set_attribute(set, KEY_CARRIER_WAIT, milliseconds(totals->carrier_wait_ns));
    if (totals->pinned_ns) set_attribute(set, KEY_PINNED, milliseconds(totals->pinned_ns));
    if (additions->pinning)
        set_attribute(set, KEY_PINNED_METHOD, value_string(call_name(additions->pinning)));
}

static void append_event(struct buffer *out, struct time_window span, int64_t time_ns, struct slice name,
                         const struct attribute_set *set) {
    otlp_span_append_event(out, MAX(span.start_ns, MIN(time_ns, span.end_ns)), name, set->items, set->count);
}

/* Of too many, the first that are at least of average length. */
static void append_pauses(struct buffer *out, const struct additions *additions, struct time_window span,
                          struct hits hits) {
    int64_t least_ns = hits.count > MOST_PAUSE_EVENTS ? hits.paused_ns / (int64_t)hits.count : 0;
    size_t written = 0;
    for (const struct pause *pause = hits.pauses;
         hits.count && pause < hits.pauses + hits.count && written < MOST_PAUSE_EVENTS; pause++) {
        if (pause->end_ns - pause->start_ns < least_ns) continue;
        const struct short_text *words = additions->recording->words.items;
        struct attribute_set set = {0};
        set_attribute(&set, KEY_DURATION, milliseconds(pause->end_ns - pause->start_ns));
        if (pause->name) set_attribute(&set, KEY_GC_NAME, value_string(slice_of(words[pause->name].text)));
        if (pause->cause) set_attribute(&set, KEY_GC_CAUSE, value_string(slice_of(words[pause->cause].text)));
        append_event(out, span, pause->start_ns + additions->offset_ns, SLICE("profgate.gc_pause"), &set);
        written++;
    }
}

static void append_lock_waits(struct buffer *out, const struct additions *additions,
                              struct time_window span) {
    VECTOR_EACH(wait, &additions->samples->lock_waits) {
        struct attribute_set set = {0};
        set_attribute(&set, KEY_DURATION, milliseconds(wait->duration_ns));
        if (wait->class_name) set_attribute(&set, KEY_LOCK_CLASS, value_string(slice_of(wait->class_name)));
        append_event(out, span, wait->start_ns + additions->offset_ns, SLICE("profgate.lock_wait"), &set);
    }
}

bool real_span_write(const struct span *span, const struct additions *additions, struct buffer *out) {
    const struct correlate_settings *settings = additions->settings;
    struct time_window time = {sane_time(span->start_ns), sane_time(span->end_ns)};
    struct hits hits = find_hits(additions, time);
    bool is_sampled = additions->samples && additions->samples->has_samples;
    char own_id[2 * SPAN_ID_SIZE + 1], parent_id[2 * SPAN_ID_SIZE + 1];
    struct attribute_set set;
    set.count = 0;
    if (additions->has_profile_id) {
        hex_encode(slice_from(span->span_id, SPAN_ID_SIZE), own_id);
        set_attribute(&set, KEY_PROFILE_ID, value_string(slice_of(own_id)));
    }
    if (additions->new_parent_id) {
        hex_encode(slice_from(span->parent_id, SPAN_ID_SIZE), parent_id);
        set_attribute(&set, KEY_ORIGINAL_PARENT, value_string(slice_of(parent_id)));
    }
    bool has_times = is_sampled || (additions->on_path && additions->on_path->gained_ns);
    if (settings->time_attributes && has_times) set_times(&set, additions, hits.paused_ns);
    if (settings->time_attributes && (hits.count || (is_sampled && additions->recording->pauses.count)))
        set_attribute(&set, KEY_GC_PAUSE, milliseconds(hits.paused_ns));
    bool has_events =
        settings->events && (hits.count || (is_sampled && additions->samples->lock_waits.count));
    if (!set.count && !has_events && !additions->cause_fields.size) return false;

    out->size = 0;
    struct span_edit edit = {.parent_id =
                                 additions->new_parent_id ? (const uint8_t *)&additions->new_parent_id : NULL,
                             .set = set.items,
                             .set_count = set.count};
    otlp_span_edit(span->bytes, &edit, out);
    buffer_append(out, additions->cause_fields);
    if (has_events) append_pauses(out, additions, time, hits);
    if (has_events && is_sampled) append_lock_waits(out, additions, time);
    return !out->failed;
}
