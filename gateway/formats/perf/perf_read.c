#include "formats/perf/perf_read.h"

#include "base/text.h"
#include "formats/common/lines.h"
#include "formats/perf/perf_events.h"
#include "formats/perf/perf_symbols.h"

#define LOST_RECORD SLICE("PERF_RECORD_LOST")
#define SHORTEST_USUAL_ADDRESS 4 /* In digits. A numbered list has fewer. */

struct perf_reader {
    struct batch *batch;
    struct lines lines;
    struct perf_symbols symbols;
    struct perf_heading heading; /* Of the sample being read. */
    struct profile *profile;     /* Of the sample being read; NULL between samples. */
    size_t first_profile, sample_count;
    int64_t clock_offset_ns;
    bool has_headings;
};

/* Text that went through a browser may be indented with no-break spaces. */
static struct slice without_indent(struct slice line) {
    const struct slice no_break_space = SLICE("\xc2\xa0");
    line = slice_trim(line);
    while (slice_starts_with(line, no_break_space)) line = slice_trim(slice_skip(line, no_break_space.size));
    return line;
}

/* For a line that does not follow a heading. perf starts a frame with a tab, but editors and mail change
 * that, and then the line must be unlike prose and collapsed stacks. */
static bool looks_like_frame(struct slice line) {
    struct slice text = without_indent(line), rest = text;
    struct perf_frame frame;
    if (!perf_parse_frame(text, &frame) || !(frame.symbol.size + frame.library.size)) return false;
    int64_t number;
    if (text_parse_integer(take_last_word(&rest), &number)) return false;
    if (line.data[0] == '\t') return true;
    if (take_word(&rest).size < SHORTEST_USUAL_ADDRESS) return false;
    return frame.library.size || (text.size < line.size && slice_find(text, SLICE(";")) == SLICE_NOT_FOUND);
}

/* -F ip prints nothing else. */
static bool is_bare_address(struct slice line) {
    uint64_t address;
    return line.data[0] == '\t' && parse_hex(slice_trim(line), &address);
}

static bool looks_like_perf(struct slice line) {
    struct perf_heading heading;
    if (looks_like_frame(line)) return true;
    /* A collapsed stack may hold words like these too, but it has semicolons. */
    return perf_parse_heading(line, &heading) && heading.certain &&
           slice_find(heading.command, SLICE(";")) == SLICE_NOT_FOUND &&
           (heading.time_ns || heading.period || !heading.rest.size);
}

bool perf_sniff(struct slice head) {
    return lines_sniff(head, looks_like_perf);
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

static void finish_sample(struct perf_reader *reader) {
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
static bool read_record(struct perf_reader *reader, const struct perf_heading *heading) {
    struct slice rest = heading->rest;
    int64_t lost;
    if (slice_starts_with(rest, LOST_RECORD) && text_parse_integer(take_last_word(&rest), &lost) && lost > 0)
        reader->batch->lost_samples = clamped_add(reader->batch->lost_samples, lost);
    return slice_starts_with(heading->event.size ? heading->event : heading->rest, SLICE("PERF_RECORD_"));
}

static void start_sample(struct perf_reader *reader, const struct perf_heading *heading) {
    struct batch *batch = reader->batch;
    finish_sample(reader);
    if (read_record(reader, heading)) return;
    if (batch->profiles.count - reader->first_profile > PERF_MOST_EVENTS) {
        lines_reject(&reader->lines, "too many different events; record fewer");
        return;
    }
    reader->heading = *heading;
    reader->profile = batch_profile_for(batch, perf_event_type(batch, heading));
    batch->dictionary.failed |= !reader->profile;
}

/* -F +srcline prints `file:line` under a frame, or `library[address]` if it knows none. */
static bool read_source_line(struct perf_reader *reader, struct slice text) {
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

/* A frame such as `1234 Builtin: add` has a number and a word with a colon too, but no command before them.
 */
static bool starts_sample(const struct perf_reader *reader, struct slice line, struct perf_heading *heading) {
    struct slice text = without_indent(line);
    bool is_indented = text.size < line.size;
    /* This spares most frames the search for a time and an event. */
    if (reader->profile && line.data[0] == '\t' && slice_find(text, SLICE(": ")) == SLICE_NOT_FOUND)
        return false;
    if (!perf_parse_heading(text, heading)) return false;
    if (heading->time_ns) return true;
    if (!heading->certain) return !is_indented;
    if (heading->command.size) return !reader->profile || line.data[0] != '\t';
    struct perf_frame frame;
    return !heading->rest.size || (perf_parse_frame(heading->rest, &frame) && frame.symbol.size);
}

static void read_line_of_stack(struct perf_reader *reader, struct slice line) {
    struct slice text = without_indent(line);
    bool is_indented = text.size < line.size;
    if (perf_symbols_add_line(&reader->symbols, text)) return;
    bool may_be_source = is_indented || slice_find(text, SLICE(" ")) == SLICE_NOT_FOUND;
    if (may_be_source && read_source_line(reader, text)) return;
    lines_reject(&reader->lines, "expected a frame: an address in hex, a symbol, and a library in brackets");
    /* With no indent, this may be a warning from stderr that landed among the frames. */
    if (is_indented) perf_symbols_add_frame(&reader->symbols, &(struct perf_frame){0});
}

static void read_line(struct perf_reader *reader, struct slice line) {
    struct slice text = without_indent(line);
    if (!text.size) {
        /* A heading whose frames are still to come outlasts an empty line. */
        if (reader->symbols.frames.count) finish_sample(reader);
        return;
    }
    if (slice_starts_with(text, SLICE("PERF_RECORD_"))) return;
    struct perf_heading heading;
    bool is_heading = starts_sample(reader, line, &heading);
    if (text.data[0] == '#' && (text.size == 1 || text.data[1] == ' ' || !is_heading)) {
        perf_parse_reference_time(text, &reader->clock_offset_ns);
    } else if (is_heading) {
        reader->has_headings = true;
        start_sample(reader, &heading);
    } else if (reader->profile) {
        read_line_of_stack(reader, line);
    } else if (!reader->has_headings && (looks_like_frame(line) || is_bare_address(line))) {
        /* -F ip,sym prints stacks with no heading. */
        start_sample(reader, &(struct perf_heading){0});
        read_line_of_stack(reader, line);
    } else {
        lines_reject(&reader->lines, "expected a sample that starts as `perf script` prints it without -F");
    }
}

static void finish_profiles(const struct perf_reader *reader) {
    struct batch *batch = reader->batch;
    perf_events_finish(batch, reader->first_profile);
    for (size_t i = reader->first_profile; i < batch->profiles.count; i++) {
        struct profile *profile = batch->profiles.items[i];
        profile->start_ns = batch->start_ns;
        profile->end_ns = batch->end_ns;
        /* With -F, perf adapts the period as it goes. */
        if (profile->samples.count)
            profile->period = profile_total(profile) / (int64_t)profile->samples.count;
    }
}

static bool read_script(struct perf_reader *reader, struct slice text, struct error *err) {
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
    struct perf_reader reader = {
        .batch = batch, .symbols.dictionary = &batch->dictionary, .first_profile = batch->profiles.count};
    bool whole = true;
    for (size_t i = 0; i < map_count && (whole || err->kind == ERROR_DAMAGED); i++)
        whole &= perf_symbols_add_map(&reader.symbols, &maps[i], text, err);
    if (whole || err->kind == ERROR_DAMAGED) whole &= read_script(&reader, text, err);
    perf_symbols_free(&reader.symbols);
    return whole;
}
