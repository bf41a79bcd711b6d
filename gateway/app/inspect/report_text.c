#include "app/cli/console.h"
#include "app/inspect/report.h"
#include "base/text.h"

#include <inttypes.h>

#define LINE_WIDTH 100

/* The text comes from the recording, so a terminal must not obey it. */
static void PRINTF_LIKE(2, 3) line(struct buffer *out, const char *format, ...) {
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    while (text.size && text.data[text.size - 1] == ' ') text.size--;
    text_append_printable(out, buffer_slice(&text));
    buffer_byte(out, '\n');
    out->failed |= text.failed;
    buffer_free(&text);
}

static void heading(struct buffer *out, const char *title) {
    buffer_printf(out, "\n%s\n", title);
}

static void write_summary(const struct inspection *report, struct buffer *out) {
    const struct contents *contents = &report->contents;
    const struct jfr_description *jfr = &contents->events;
    line(out, "File         %s", report->file);
    if (report->chunk_count) {
        line(out, "Format       JFR %u.%u, %zu %s, %s", report->major, report->minor, report->chunk_count,
             report->chunk_count == 1 ? "chunk" : "chunks", size_text(report->chunk_bytes).text);
    } else {
        line(out, "Format       %s", report->format);
    }
    VECTOR_EACH(producer, &report->producers) line(out, "Producer     %.*s", SLICE_ARGS(*producer));
    if (jfr->agent_version.size) line(out, "Agent        profgate %.*s", SLICE_ARGS(jfr->agent_version));
    if (jfr->jvm_version.size) line(out, "JVM          %.*s", SLICE_ARGS(jfr->jvm_version));
    if (jfr->pid) line(out, "Process      %" PRId64, jfr->pid);
    if (contents->start_ns)
        line(out, "Time         %s to %s (%s)", time_text(contents->start_ns).text,
             time_text(contents->end_ns).text,
             duration_text(clamped_subtract(contents->end_ns, contents->start_ns)).text);
    if (contents->activations) {
        line(out, "Span labels  %" PRId64 " activations", contents->activations);
    } else if (contents->linked_samples) {
        line(out, "Span labels  on %" PRId64 " samples", contents->linked_samples);
    } else {
        line(out, "Span labels  none");
    }
    if (contents->lost_samples || contents->lost_activations)
        line(out, "Lost         %" PRId64 " samples and %" PRId64 " span labels, before they were written",
             contents->lost_samples, contents->lost_activations);
    if (!report->damage.count) line(out, "Damage       none");
    VECTOR_EACH(damage, &report->damage) line(out, "Damage       %.*s", SLICE_ARGS(*damage));
}

static void write_profiles(const struct contents *contents, struct buffer *out) {
    heading(out, contents->profiles.count
                     ? "Profiles (--type)                              samples       total    interval"
                     : "No profiles");
    VECTOR_EACH(tally, &contents->profiles) {
        struct buffer total = {0}, period = {0};
        console_append_amount(&total, tally->total, tally->unit);
        if (tally->period) console_append_amount(&period, tally->period, tally->unit);
        struct slice type = slice_equal(tally->name, tally->type) ? SLICE("") : tally->type;
        line(out, "  %-14.*s %-26.*s %10" PRId64 " %11s %11s", SLICE_ARGS(tally->name), SLICE_ARGS(type),
             tally->samples, buffer_terminate(&total), buffer_terminate(&period));
        buffer_free(&total);
        buffer_free(&period);
    }
    uint32_t kinds = contents->lower_bounds;
    for (enum profile_kind kind; (kind = take_next_type(&kinds)) != PROFILE_KIND_COUNT;)
        line(out, "  %s is a lower bound: %s.", profile_kind_info(kind)->name,
             profile_kind_lower_bound_reason(kind));
    if (contents->intervals_guessed)
        line(out, "  The recording does not give its intervals, so the recorder's defaults were taken.");
}

static void write_events(const struct jfr_description *jfr, struct buffer *out) {
    if (jfr->events.count) heading(out, "Events (--event takes those with a stack)        count       bytes");
    VECTOR_EACH(events, &jfr->events)
        line(out, "  %-41.*s %10" PRIu64 " %11s  %s", SLICE_ARGS(events->name), events->count,
             size_text(events->bytes).text, events->has_stack ? "stack" : "");
}

static bool is_first_of_its_event(const struct jfr_description *jfr, const struct jfr_setting *setting) {
    const struct jfr_setting *first = jfr->settings.items;
    while (!slice_equal(first->event, setting->event)) first++;
    return first == setting;
}

/* That an event with samples was enabled, or one without was not, tells the reader nothing. */
static void write_settings(const struct jfr_description *jfr, struct buffer *out) {
    struct buffer values = {0};
    if (jfr->settings.count) heading(out, "Settings");
    VECTOR_EACH(first, &jfr->settings) {
        if (!is_first_of_its_event(jfr, first)) continue;
        struct slice event = first->event;
        VECTOR_EACH(setting, &jfr->settings) {
            if (!slice_equal(setting->event, first->event) || slice_is(setting->name, "enabled")) continue;
            if (values.size && values.size + setting->name.size + setting->value.size > LINE_WIDTH - 40) {
                line(out, "  %-36.*s%s", SLICE_ARGS(event), buffer_terminate(&values));
                event.size = values.size = 0;
            }
            buffer_printf(&values, " %.*s=%.*s", SLICE_ARGS(setting->name), SLICE_ARGS(setting->value));
        }
        if (values.size) line(out, "  %-36.*s%s", SLICE_ARGS(event), buffer_terminate(&values));
        values.size = 0;
    }
    buffer_free(&values);
}

void report_write_text(const struct inspection *report, struct buffer *out) {
    write_summary(report, out);
    write_profiles(&report->contents, out);
    write_events(&report->contents.events, out);
    write_settings(&report->contents.events, out);
}
