#include "app/cli/console.h"
#include "app/inspect/report.h"

#include "base/text.h"

#include <inttypes.h>

static void separate(struct buffer *out) {
    if (out->size && !strchr("{[", out->data[out->size - 1])) buffer_byte(out, ',');
}

static void key(struct buffer *out, const char *name) {
    separate(out);
    buffer_printf(out, "\"%s\":", name);
}

static void text_member(struct buffer *out, const char *name, struct slice text) {
    if (!text.size) return;
    key(out, name);
    text_append_json(out, text);
}

static void number_member(struct buffer *out, const char *name, int64_t number) {
    key(out, name);
    buffer_printf(out, "%" PRId64, number);
}

static void flag_member(struct buffer *out, const char *name, bool flag) {
    key(out, name);
    buffer_text(out, flag ? "true" : "false");
}

static void open_list(struct buffer *out, const char *name) {
    key(out, name);
    buffer_byte(out, '[');
}

static void open_item(struct buffer *out) {
    separate(out);
    buffer_byte(out, '{');
}

static void write_times(struct buffer *out, int64_t start_ns, int64_t duration_ns) {
    text_member(out, "start", slice_of(start_ns ? time_text(start_ns).text : ""));
    number_member(out, "start_ns", start_ns);
    number_member(out, "duration_ns", duration_ns);
}

static void write_events(struct buffer *out, const struct jfr_description *description) {
    open_list(out, "events");
    VECTOR_EACH(events, &description->events) {
        open_item(out);
        text_member(out, "name", events->name);
        number_member(out, "count", (int64_t)events->count);
        number_member(out, "bytes", (int64_t)events->bytes);
        flag_member(out, "has_stack", events->has_stack);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

void report_add_chunk_json(struct report *report, const struct loaded *loaded,
                           const struct jfr_description *chunk) {
    struct buffer *out = &report->chunks_json;
    open_item(out);
    text_member(out, "file", slice_of(loaded->input));
    number_member(out, "offset", (int64_t)loaded->offset);
    number_member(out, "bytes", (int64_t)loaded->chunk.size);
    buffer_printf(out, ",\"version\":\"%u.%u\"", chunk->major, chunk->minor);
    text_member(out, "producer", slice_of(chunk->producer));
    write_times(out, chunk->start_ns, chunk->duration_ns);
    number_member(out, "ticks_per_second", chunk->ticks_per_second);
    flag_member(out, "finished", chunk->finished);
    number_member(out, "span_labels", (int64_t)loaded->batch->activations.count);
    write_events(out, chunk);
    buffer_byte(out, '}');
}

static void write_texts(struct buffer *out, const char *name, const struct slice *texts, size_t count) {
    open_list(out, name);
    for (size_t i = 0; i < count; i++) {
        separate(out);
        text_append_json(out, texts[i]);
    }
    buffer_byte(out, ']');
}

static void write_profiles(struct buffer *out, const struct contents *contents) {
    open_list(out, "profiles");
    VECTOR_EACH(tally, &contents->profiles) {
        open_item(out);
        text_member(out, "type", tally->name);
        text_member(out, "sample_type", tally->type);
        text_member(out, "unit", tally->unit);
        number_member(out, "samples", tally->samples);
        number_member(out, "total", tally->total);
        number_member(out, "period", tally->period);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

static void write_lower_bounds(struct buffer *out, uint32_t kinds) {
    open_list(out, "lower_bounds");
    for (enum profile_kind kind; (kind = console_take_type(&kinds)) != PROFILE_KIND_COUNT;) {
        open_item(out);
        text_member(out, "type", slice_of(profile_kind_info(kind)->name));
        text_member(out, "reason", slice_of(profile_kind_lower_bound_reason(kind)));
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

static void write_settings(struct buffer *out, const struct jfr_description *description) {
    open_list(out, "settings");
    VECTOR_EACH(setting, &description->settings) {
        open_item(out);
        text_member(out, "event", setting->event);
        text_member(out, "name", setting->name);
        text_member(out, "value", setting->value);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

void report_write_json(const struct report *report, struct buffer *out) {
    const struct contents *contents = &report->contents;
    buffer_byte(out, '{');
    text_member(out, "file", slice_of(report->file));
    text_member(out, "format", slice_of(report->format));
    write_texts(out, "producers", report->producers.items, report->producers.count);
    text_member(out, "agent_version", contents->events.agent_version);
    text_member(out, "jvm_name", contents->events.jvm_name);
    text_member(out, "jvm_version", contents->events.jvm_version);
    if (contents->events.pid) number_member(out, "pid", contents->events.pid);
    write_times(out, contents->start_ns, clamped_subtract(contents->end_ns, contents->start_ns));
    write_profiles(out, contents);
    write_lower_bounds(out, contents->lower_bounds);
    number_member(out, "span_labels", contents->activations);
    number_member(out, "lost_span_labels", contents->lost_activations);
    number_member(out, "lost_samples", contents->lost_samples);
    flag_member(out, "intervals_guessed", contents->intervals_guessed);
    write_settings(out, &contents->events);
    write_events(out, &contents->events);
    write_texts(out, "damage", report->damage.items, report->damage.count);
    open_list(out, "chunks");
    buffer_append(out, buffer_slice(&report->chunks_json));
    buffer_text(out, "]}\n");
    out->failed |= report->chunks_json.failed;
}
