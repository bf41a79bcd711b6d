#include "app/inspect/report.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "query/selection.h"

static void text_if_any(struct buffer *out, const char *key, struct slice text) {
    if (text.size) json_text(out, key, text);
}

static void write_times(struct buffer *out, int64_t start_ns, int64_t duration_ns) {
    text_if_any(out, "start", slice_of(start_ns ? time_text(start_ns).text : ""));
    json_number(out, "start_ns", start_ns);
    json_number(out, "duration_ns", duration_ns);
}

static void write_events(struct buffer *out, const struct jfr_description *description) {
    json_open(out, "events", '[');
    VECTOR_EACH(events, &description->events) {
        json_open(out, NULL, '{');
        text_if_any(out, "name", events->name);
        json_number(out, "count", (int64_t)events->count);
        json_number(out, "bytes", (int64_t)events->bytes);
        json_flag(out, "has_stack", events->has_stack);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void report_add_chunk_json(struct inspection *report, const struct loaded *loaded,
                           const struct jfr_description *chunk) {
    struct buffer *out = &report->chunks_json;
    json_open(out, NULL, '{');
    text_if_any(out, "file", slice_of(loaded->input));
    json_number(out, "offset", (int64_t)loaded->offset);
    json_number(out, "bytes", (int64_t)loaded->chunk.size);
    json_begin_value(out, "version");
    buffer_printf(out, "\"%u.%u\"", chunk->major, chunk->minor);
    text_if_any(out, "producer", slice_of(chunk->producer));
    write_times(out, chunk->start_ns, chunk->duration_ns);
    json_number(out, "ticks_per_second", chunk->ticks_per_second);
    json_flag(out, "finished", chunk->finished);
    json_number(out, "span_labels", (int64_t)loaded->batch->activations.count);
    write_events(out, chunk);
    json_close(out, '}');
}

static void write_texts(struct buffer *out, const char *name, const struct slice *texts, size_t count) {
    json_open(out, name, '[');
    for (size_t i = 0; i < count; i++) json_text(out, NULL, texts[i]);
    json_close(out, ']');
}

static void write_profiles(struct buffer *out, const struct contents *contents) {
    json_open(out, "profiles", '[');
    VECTOR_EACH(tally, &contents->profiles) {
        json_open(out, NULL, '{');
        text_if_any(out, "type", tally->name);
        text_if_any(out, "sample_type", tally->type);
        text_if_any(out, "unit", tally->unit);
        json_number(out, "samples", tally->samples);
        json_number(out, "total", tally->total);
        json_number(out, "period", tally->period);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_lower_bounds(struct buffer *out, uint32_t kinds) {
    json_open(out, "lower_bounds", '[');
    for (enum profile_kind kind; (kind = take_next_type(&kinds)) != PROFILE_KIND_COUNT;) {
        json_open(out, NULL, '{');
        text_if_any(out, "type", slice_of(profile_kind_info(kind)->name));
        text_if_any(out, "reason", slice_of(profile_kind_lower_bound_reason(kind)));
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_settings(struct buffer *out, const struct jfr_description *description) {
    json_open(out, "settings", '[');
    VECTOR_EACH(setting, &description->settings) {
        json_open(out, NULL, '{');
        text_if_any(out, "event", setting->event);
        text_if_any(out, "name", setting->name);
        text_if_any(out, "value", setting->value);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void report_write_json(const struct inspection *report, struct buffer *out) {
    const struct contents *contents = &report->contents;
    json_open(out, NULL, '{');
    text_if_any(out, "file", slice_of(report->file));
    text_if_any(out, "format", slice_of(report->format));
    write_texts(out, "producers", report->producers.items, report->producers.count);
    text_if_any(out, "agent_version", contents->events.agent_version);
    text_if_any(out, "jvm_name", contents->events.jvm_name);
    text_if_any(out, "jvm_version", contents->events.jvm_version);
    if (contents->events.pid) json_number(out, "pid", contents->events.pid);
    write_times(out, contents->start_ns, clamped_subtract(contents->end_ns, contents->start_ns));
    write_profiles(out, contents);
    write_lower_bounds(out, contents->lower_bounds);
    json_number(out, "span_labels", contents->activations);
    json_number(out, "lost_span_labels", contents->lost_activations);
    json_number(out, "lost_samples", contents->lost_samples);
    json_flag(out, "intervals_guessed", contents->intervals_guessed);
    write_settings(out, &contents->events);
    write_events(out, &contents->events);
    write_texts(out, "damage", report->damage.items, report->damage.count);
    json_open(out, "chunks", '[');
    buffer_append(out, buffer_slice(&report->chunks_json));
    buffer_text(out, "]}\n");
    out->failed |= report->chunks_json.failed;
}
