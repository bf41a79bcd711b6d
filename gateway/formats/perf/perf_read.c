#include "formats/perf/perf_read.h"

#include "base/text.h"
#include "formats/common/lines.h"
#include "formats/perf/perf_symbols.h"

#define LOST_RECORD SLICE("PERF_RECORD_LOST")

struct reader {
    struct batch *batch;
    struct lines lines;
    struct perf_symbols symbols;
    struct perf_heading heading; /* Of the sample being read. */
    struct profile *profile;     /* Of the sample being read; NULL between samples. */
    size_t first_profile, sample_count;
    int64_t clock_offset_ns;
    size_t last_empty_line;
};

static bool looks_like_perf(struct slice line) {
    struct perf_heading heading;
    struct perf_frame frame;
    if (line.data[0] == '\t') return perf_parse_frame(line, &frame) && frame.symbol.size + frame.library.size;
    /* A collapsed stack may hold words like these too, but it has semicolons. */
    return perf_parse_heading(line, &heading) && heading.certain &&
           slice_find(heading.command, SLICE(";")) == SLICE_NOT_FOUND &&
           (heading.time_ns || heading.period || !heading.rest.size);
}

bool perf_sniff(struct slice head) {
    return lines_sniff(head, looks_like_perf);
}

static struct profile_type type_of(struct batch *batch, const struct perf_heading *heading) {
    struct slice event = perf_event_name(heading->event);
    bool is_clock = slice_is(event, "cpu-clock") || slice_is(event, "task-clock");
    if (is_clock && heading->period) return batch_profile_type(batch, PROFILE_CPU);
    bool is_tracepoint = slice_find(event, SLICE(":")) != SLICE_NOT_FOUND;
    if (!is_tracepoint && (!event.size || !heading->period)) event = SLICE("samples");
    struct profile_type type = batch_profile_type(batch, is_tracepoint ? PROFILE_OTHER : PROFILE_CPU_COUNTER);
    type.type = type.period_type = dictionary_add_string(&batch->dictionary, event);
    type.period_unit = type.unit;
    return type;
}

/* Without -g, the only frame is on the heading's line, after the data address if that is printed too. */
static bool parse_only_frame(struct slice text, struct perf_frame *frame) {
    if (!perf_parse_frame(text, frame)) return false;
    struct slice symbol = frame->symbol;
    uint64_t address;
    if (!parse_hex(take_word(&symbol), &address) || !symbol.size) return true;
    take_word(&text);
    return perf_parse_frame(text, frame);
}

static void finish_sample(struct reader *reader) {
    struct profile *profile = reader->profile;
    if (!profile) return;
    const struct perf_heading *heading = &reader->heading;
    struct dictionary *dictionary = &reader->batch->dictionary;
    struct perf_frame frame;
    if (!reader->symbols.frames.count && parse_only_frame(heading->rest, &frame))
        perf_symbols_add_frame(&reader->symbols, &frame);
    struct thread thread = {.os_id = heading->thread_id,
                            .name = dictionary_add_string(dictionary, heading->command)};
    struct sample sample = {
        .time_ns = heading->time_ns ? clamped_add(heading->time_ns, reader->clock_offset_ns) : 0,
        .value = heading->period && heading->event.size ? heading->period : 1,
        .count = 1,
        .stack = add_limited_stack(dictionary, reader->symbols.frames.items, reader->symbols.frames.count),
        .thread = dictionary_add_thread(dictionary, &thread),
    };
    batch_add_sample(reader->batch, profile, sample);
    if (sample.time_ns > 0) batch_widen_window(reader->batch, sample.time_ns, clamped_add(sample.time_ns, 1));
    reader->symbols.frames.count = 0;
    reader->sample_count++;
    reader->profile = NULL;
}

/* --show-task-events and the like print records that are not samples. */
static bool read_record(struct reader *reader, const struct perf_heading *heading) {
    struct slice rest = heading->rest;
    int64_t lost;
    if (slice_starts_with(rest, LOST_RECORD) && text_parse_integer(take_last_word(&rest), &lost) && lost > 0)
        reader->batch->lost_samples = clamped_add(reader->batch->lost_samples, lost);
    return slice_starts_with(heading->event.size ? heading->event : heading->rest, SLICE("PERF_RECORD_"));
}

static void start_sample(struct reader *reader, const struct perf_heading *heading) {
    struct batch *batch = reader->batch;
    finish_sample(reader);
    if (read_record(reader, heading)) return;
    if (batch->profiles.count - reader->first_profile > PERF_MOST_EVENTS) {
        lines_reject(&reader->lines, "too many different events; record fewer");
        return;
    }
    reader->heading = *heading;
    reader->profile = batch_profile_for(batch, type_of(batch, heading));
    batch->dictionary.failed |= !reader->profile;
}

/* -F +srcline prints `file:line` under a frame, or `library[address]` if it knows none. */
static bool read_source_line(struct reader *reader, struct slice text) {
    size_t colon = slice_find_last(text, ':');
    if (colon == SLICE_NOT_FOUND) return slice_ends_with(text, SLICE("]"));
    struct slice after = slice_skip(text, colon + 1), number = take_word(&after);
    int64_t line;
    if (!text_parse_integer(number, &line)) return slice_is(number, "?");
    if (!reader->symbols.frames.count || line <= 0 || line > INT32_MAX) return true;
    struct dictionary *dictionary = &reader->batch->dictionary;
    uint32_t *last = &reader->symbols.frames.items[reader->symbols.frames.count - 1];
    struct location location = dictionary->locations.items[*last];
    struct function function = dictionary->functions.items[location.function];
    function.file = dictionary_add_string(dictionary, slice_trim(slice_head(text, colon)));
    location.function = dictionary_add_function(dictionary, &function);
    location.line = (int32_t)line;
    *last = dictionary_add_location(dictionary, &location);
    return true;
}

static void read_line(struct reader *reader, struct slice line) {
    struct perf_heading heading;
    if (!line.size) {
        finish_sample(reader);
        reader->last_empty_line = reader->lines.number;
        return;
    }
    /* -F ip,sym prints stacks with no heading. */
    if (line.data[0] == '\t' && reader->lines.number == reader->last_empty_line + 1)
        start_sample(reader, &(struct perf_heading){0});
    bool indented = is_blank(line.data[0]);
    bool is_heading = line.data[0] != '\t' && perf_parse_heading(line, &heading);
    if (line.data[0] == '#' && (line.size == 1 || line.data[1] == ' ' || !is_heading)) {
        perf_parse_reference_time(line, &reader->clock_offset_ns);
    } else if (is_heading && (heading.certain || !indented)) {
        start_sample(reader, &heading);
    } else if (!indented || !reader->profile) {
        /* The sample goes on: this may be a warning from stderr that landed among its frames. */
        if (!slice_starts_with(line, SLICE("PERF_RECORD_")))
            lines_reject(&reader->lines,
                         "expected a sample that starts as `perf script` prints it without -F");
    } else if (!perf_symbols_add_line(&reader->symbols, line) && !read_source_line(reader, line)) {
        lines_reject(&reader->lines,
                     "expected a frame: an address in hex, a symbol, and a library in brackets");
        perf_symbols_add_frame(&reader->symbols, &(struct perf_frame){0});
    }
}

static void finish_profiles(const struct reader *reader) {
    struct batch *batch = reader->batch;
    for (size_t i = reader->first_profile; i < batch->profiles.count; i++) {
        struct profile *profile = batch->profiles.items[i];
        profile->start_ns = batch->start_ns;
        profile->end_ns = batch->end_ns;
        /* With -F, perf adapts the period as it goes. */
        if (profile->samples.count)
            profile->period = profile_total(profile) / (int64_t)profile->samples.count;
    }
}

static bool read_script(struct reader *reader, struct slice text, struct error *err) {
    lines_open(&reader->lines, text);
    while (!reader->batch->dictionary.failed && lines_next(&reader->lines))
        read_line(reader, reader->lines.line);
    finish_sample(reader);
    finish_profiles(reader);
    bool whole = lines_close(&reader->lines, reader->sample_count > 0, err);
    return batch_check(reader->batch, err) && whole;
}

bool perf_read(struct slice text, const struct perf_map_file *maps, size_t map_count, struct batch *batch,
               struct error *err) {
    struct reader reader = {
        .batch = batch, .symbols.dictionary = &batch->dictionary, .first_profile = batch->profiles.count};
    bool whole = true;
    for (size_t i = 0; i < map_count && (whole || err->kind == ERROR_DAMAGED); i++)
        whole &= perf_symbols_add_map(&reader.symbols, &maps[i], text, err);
    if (whole || err->kind == ERROR_DAMAGED) whole &= read_script(&reader, text, err);
    perf_symbols_free(&reader.symbols);
    return whole;
}
