#include "processors/correlate/causes/cause_writer.h"

#include "base/text.h"
#include "formats/otlp/span.h"

/* Tempo cuts an attribute's value at 2,048 bytes. */
#define LONGEST_VALUE 2048
#define LONGEST_QUOTE 160
#define MOST_WRITTEN_STEPS 20
/* A shorter request has too few samples to show an order, and the steps would be most of its bytes. */
#define LEAST_REQUEST_WITH_STEPS_NS (100 * NS_PER_MS)

enum { LINK_TRACE_ID = 1, LINK_SPAN_ID = 2, LINK_ATTRIBUTES = 4 };

static void write_text(struct buffer *out, struct slice key, struct slice text) {
    if (text.size)
        otlp_attribute_write(out, OTLP_SPAN_ATTRIBUTES, key, value_string(utf8_head(text, LONGEST_VALUE)));
}

static void write_time(struct buffer *out, struct slice key, int64_t ns) {
    otlp_attribute_write(out, OTLP_SPAN_ATTRIBUTES, key, value_double((double)ns / NS_PER_MS));
}

static void write_id(struct buffer *out, struct slice key, const uint8_t *id, size_t size) {
    char digits[2 * TRACE_ID_SIZE + 1];
    hex_encode(slice_from(id, size), digits);
    write_text(out, key, slice_of(digits));
}

void cause_write_party(struct buffer *out, const struct party *party) {
    const struct link *link = &party->link;
    write_text(out, SLICE(ATTRIBUTE_BY_METHOD), slice_of(party->method));
    write_text(out, SLICE(ATTRIBUTE_BY_THREAD), slice_of(party->thread));
    if (!id_number(link->span_id) || id_is_zero(link->trace_id, TRACE_ID_SIZE)) return;
    write_id(out, SLICE(ATTRIBUTE_BY_TRACE_ID), link->trace_id, TRACE_ID_SIZE);
    write_id(out, SLICE(ATTRIBUTE_BY_SPAN_ID), link->span_id, SPAN_ID_SIZE);
    size_t field = wire_begin(out, OTLP_SPAN_LINKS);
    wire_write_bytes(out, LINK_TRACE_ID, slice_from(link->trace_id, TRACE_ID_SIZE));
    wire_write_bytes(out, LINK_SPAN_ID, slice_from(link->span_id, SPAN_ID_SIZE));
    otlp_attribute_write(out, LINK_ATTRIBUTES, SLICE("profgate.link"), value_string(SLICE("held_by")));
    wire_end(out, field);
}

static void append_quote(struct buffer *text, struct slice quoted) {
    buffer_append(text, utf8_head(quoted, LONGEST_QUOTE));
    if (quoted.size > LONGEST_QUOTE) buffer_text(text, "...");
}

static void append_length(struct buffer *text, int64_t ns) {
    bool is_short = ns < 10 * NS_PER_MS;
    int64_t tenths = (ns + NS_PER_MS / 20) / (NS_PER_MS / 10);
    text_append_integer(text, is_short ? tenths / 10 : (tenths + 5) / 10);
    if (is_short) buffer_byte(text, '.');
    if (is_short) text_append_integer(text, tenths % 10);
    buffer_text(text, " ms ");
}

static void append_pause(struct buffer *text, const struct recording *recording, const struct pause *pause) {
    buffer_text(text, "stopped for garbage collection");
    if (pause->cause) buffer_printf(text, " (%s)", recording->words.items[pause->cause].text);
}

static void append_doing(struct buffer *text, const struct critical_path *path,
                         const struct verdict *verdict) {
    const struct step *step = verdict->step;
    const struct span *span = step ? path->spans.items[step->span].span : NULL;
    if (!step || verdict->cause == CAUSE_UNKNOWN) {
        buffer_text(text, "not sampled");
    } else if (verdict->cause == CAUSE_GC) {
        append_pause(text, path->recording, step->pause);
    } else if (verdict->cause == CAUSE_REPEATED_CALLS) {
        struct slice statement = call_statement(span);
        buffer_printf(text, "making %zu like calls, ", verdict->calls);
        append_quote(text, statement.size ? statement : otlp_span_name(span->bytes));
    } else if (verdict->cause == CAUSE_REMOTE && step->span &&
               path_span_is_call(&path->spans.items[step->span])) {
        buffer_text(text, "waiting for the call ");
        append_quote(text, otlp_span_name(span->bytes));
    } else if (verdict->cause == CAUSE_CPU_WAIT && step->activity != &activity_awaiting_carrier) {
        buffer_text(text, step->is_throttled ? "stopped by the container's CPU limit" : "waiting for a core");
    } else {
        buffer_text(text, step->activity->text);
    }
}

static void append_aggravation(struct buffer *text, const struct verdict *verdict) {
    enum cause cause = verdict->cause;
    if (!verdict->step || cause == CAUSE_GC || cause == CAUSE_CPU_WAIT || cause == CAUSE_UNKNOWN) return;
    if (verdict->step->on_event_loop && verdict->step->samples > 1)
        buffer_text(text, ", which blocks its event loop");
    if (verdict->step->is_pinned) buffer_text(text, ", pinned to its carrier thread");
}

static const char *party_opening(const struct critical_path *path, const struct verdict *verdict) {
    const struct step *step = verdict->step;
    if (verdict->cause == CAUSE_GC) {
        bool is_explicit =
            strcmp(path->recording->words.items[step->pause->cause].text, PAUSE_CAUSE_EXPLICIT) == 0;
        return is_explicit ? "It was asked for by " : "Most was allocated before it by ";
    }
    if (verdict->cause == CAUSE_POOL) return "The pool was held by ";
    if (verdict->cause == CAUSE_LOCK) return "It was held by ";
    return step->activity == &activity_in_event_loop_queue ? "It was blocked by "
                                                           : "Its threads were taken by ";
}

static void append_party(struct buffer *text, const struct party *party, struct slice endpoint) {
    if (!id_number(party->link.span_id)) {
        buffer_printf(text, "the thread %s", party->thread);
    } else if (party->requests > 1) {
        buffer_printf(text, "%u requests", party->requests);
    } else {
        buffer_text(text, "a request");
    }
    if (endpoint.size) buffer_text(text, " to ");
    append_quote(text, endpoint);
    if (party->method[0]) buffer_printf(text, ", in %s", party->method);
    buffer_byte(text, '.');
}

static void append_summary(struct buffer *text, const struct critical_path *path,
                           const struct verdict *verdict, struct slice party_endpoint) {
    append_length(text, verdict->times_ns[verdict->cause]);
    append_doing(text, path, verdict);
    if (verdict->method) {
        bool is_spread = verdict->other_methods_ns > verdict->times_ns[verdict->cause] / 10;
        buffer_text(text, is_spread ? ", mainly in " : ", in ");
        call_append_label(text, verdict->method);
    }
    append_aggravation(text, verdict);
    buffer_byte(text, '.');
    if (!verdict->party) return;
    buffer_byte(text, ' ');
    buffer_text(text, party_opening(path, verdict));
    append_party(text, verdict->party, party_endpoint);
}

/* The steps from `first` on that a reader would see as one. A loop of calls is shown at the span above them.
 */
static const struct step *join_steps(const struct critical_path *path, const struct step *first,
                                     struct step *joined) {
    const struct step *end = path->steps.list.items + path->steps.list.count, *next = first + 1;
    *joined = *first;
    for (; next < end && next->cause == first->cause; next++) {
        bool is_alike =
            next->span == first->span && next->thread == first->thread && next->method == first->method;
        if (!is_alike && first->cause != CAUSE_REPEATED_CALLS) break;
        joined->end_ns = next->end_ns;
        if (!joined->method) joined->method = next->method;
    }
    if (first->cause == CAUSE_REPEATED_CALLS && next > first + 1 && first->span)
        joined->span = path->spans.items[first->span].parent;
    return next;
}

static void append_step(struct buffer *text, const struct critical_path *path, const struct step *step,
                        struct buffer *label) {
    const struct call *method = step->method ? step->method : step->entry;
    label->size = 0;
    if (method) call_append_label(label, method);
    struct path_step written = {.start_ns = step->start_ns - path->spans.items[0].time.start_ns,
                                .length_ns = step_length_ns(step),
                                .cause = step->cause,
                                .thread_id = thread_java_id(step->thread),
                                .method = utf8_head(buffer_slice(label), PARTY_TEXT_SIZE / 2)};
    memcpy(written.span_id, path->spans.items[step->span].span->span_id, SPAN_ID_SIZE);
    size_t before = text->size;
    path_step_append(text, &written);
    if (text->size > LONGEST_VALUE) text->size = before;
}

/* Gives the number of steps, and the length of the shortest that is written. */
static size_t choose_steps(const struct critical_path *path, int64_t *least_ns) {
    const struct step *end = path->steps.list.items + path->steps.list.count;
    int64_t longest_ns[MOST_WRITTEN_STEPS] = {0};
    size_t count = 0;
    struct step joined;
    for (const struct step *step = path->steps.list.items; step < end; count++) {
        step = join_steps(path, step, &joined);
        size_t at = 0;
        for (; at < MOST_WRITTEN_STEPS && longest_ns[at] < step_length_ns(&joined); at++)
            if (at) longest_ns[at - 1] = longest_ns[at];
        if (at) longest_ns[at - 1] = step_length_ns(&joined);
    }
    *least_ns = MAX(longest_ns[0], NS_PER_MS / 10);
    return count;
}

static void write_path(struct cause_writer writer, const struct critical_path *path) {
    int64_t least_ns;
    struct time_window root = path->spans.items[0].time;
    if (root.end_ns - root.start_ns < LEAST_REQUEST_WITH_STEPS_NS) return;
    if (path->steps.list.count < 2 || choose_steps(path, &least_ns) < 2) return;
    const struct step *end = path->steps.list.items + path->steps.list.count;
    struct buffer label = {0};
    struct step joined;
    writer.text->size = 0;
    for (const struct step *step = path->steps.list.items; step < end;) {
        step = join_steps(path, step, &joined);
        if (step_length_ns(&joined) >= least_ns) append_step(writer.text, path, &joined, &label);
    }
    buffer_free(&label);
    write_text(writer.out, SLICE(ATTRIBUTE_CRITICAL_PATH), buffer_slice(writer.text));
}

void cause_write_verdict(struct cause_writer writer, struct critical_path *path,
                         const struct verdict *verdict, struct slice party_endpoint) {
    struct buffer *out = writer.out, *text = writer.text;
    write_text(out, SLICE(ATTRIBUTE_CAUSE), slice_of(cause_name(verdict->cause)));
    write_time(out, SLICE(ATTRIBUTE_CAUSE_MS), verdict->times_ns[verdict->cause]);
    text->size = 0;
    if (verdict->method) call_append_label(text, verdict->method);
    write_text(out, SLICE(ATTRIBUTE_CAUSE_METHOD), buffer_slice(text));
    text->size = 0;
    append_summary(text, path, verdict, party_endpoint);
    write_text(out, SLICE(ATTRIBUTE_CAUSE_SUMMARY), buffer_slice(text));
    if (verdict->party) cause_write_party(out, verdict->party);
    if (verdict->calls) {
        otlp_attribute_write(out, OTLP_SPAN_ATTRIBUTES, SLICE(ATTRIBUTE_CAUSE_CALLS),
                             value_int((int64_t)verdict->calls));
        write_text(out, SLICE(ATTRIBUTE_CAUSE_STATEMENT),
                   call_statement(path->spans.items[verdict->step->span].span));
    }
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (verdict->times_ns[cause])
            write_time(out, slice_of(cause_time_attribute(cause)), verdict->times_ns[cause]);
    if (verdict->throttled_ns) write_time(out, SLICE(ATTRIBUTE_THROTTLED_MS), verdict->throttled_ns);
    write_path(writer, path);
    out->failed |= text->failed;
}

bool span_has_cause(const struct span *span) {
    struct value cause;
    return otlp_span_attribute(span->bytes, SLICE(ATTRIBUTE_CAUSE), &cause);
}
