#include "formats/perf/perf_line.h"

#include "base/text.h"
#include "formats/common/lines.h"

/* A thread's name has 15 bytes, so the time or the event comes within this many words. */
#define MOST_LEADING_WORDS 16

static bool consists_of(struct slice text, const char *bytes) {
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || !strchr(bytes, text.data[i])) return false;
    return text.size > 0;
}

static bool parse_count(struct slice word, int64_t *count) {
    return consists_of(word, "0123456789") && text_parse_integer(word, count);
}

static bool parse_seconds(struct slice word, int64_t *ns) {
    int64_t whole, fraction;
    if (!parse_count(slice_split(&word, '.'), &whole) || word.size > 9 || !parse_count(word, &fraction))
        return false;
    for (size_t digits = word.size; digits < 9; digits++) fraction *= 10;
    *ns = clamped_add(clamped_multiply(whole, NS_PER_S), fraction);
    return true;
}

/* `tid` or `pid/tid`. A thread that has ended is -1. */
static bool parse_thread(struct slice word, int64_t *thread_id) {
    if (!text_parse_integer(slice_split(&word, '/'), thread_id)) return false;
    return !word.size || text_parse_integer(word, thread_id);
}

/* What may stand between the thread and the time: `[cpu]`, the `misc` letters, the date and time of `tod`. */
static bool is_filler(struct slice word) {
    if (word.size > 2 && word.data[0] == '[') return consists_of(word, "[]-0123456789");
    if (word.size == 10 && word.data[4] == '-') return consists_of(word, "-0123456789");
    if (word.size > 8 && word.data[2] == ':') return consists_of(word, ":.0123456789");
    return word.size <= 2 && consists_of(word, "KUHGgMESp");
}

/* From the right, since a thread's name may hold spaces and numbers. */
static bool parse_command_and_thread(struct slice text, struct perf_heading *heading) {
    struct slice word = take_last_word(&text);
    while (is_filler(word)) word = take_last_word(&text);
    heading->command = text;
    if (!parse_thread(word, &heading->thread_id)) return false;
    heading->thread_id = MAX(heading->thread_id, 0);
    return true;
}

static bool take_colon(struct slice *word) {
    if (word->size < 2 || word->data[word->size - 1] != ':') return false;
    word->size--;
    return true;
}

static void parse_after_time(struct slice text, struct perf_heading *heading) {
    heading->rest = text;
    struct slice word = take_word(&text);
    int64_t number;
    bool numbered = parse_count(word, &number);
    struct slice after_number = text, event = numbered ? take_word(&text) : word;
    if (take_colon(&event)) {
        heading->event = event;
        heading->rest = text;
    } else if (numbered && !after_number.size) {
        heading->rest = after_number;
    } else {
        return;
    }
    if (numbered) heading->period = number;
}

static bool parse_before_event(struct slice text, struct perf_heading *heading) {
    struct slice before_period = text;
    int64_t period;
    if (parse_count(take_last_word(&before_period), &period) &&
        parse_command_and_thread(before_period, heading)) {
        heading->period = period;
        return true;
    }
    return parse_command_and_thread(text, heading);
}

bool perf_parse_heading(struct slice line, struct perf_heading *heading) {
    *heading = (struct perf_heading){.certain = true};
    struct slice rest = line;
    for (int i = 0; i < MOST_LEADING_WORDS && rest.size; i++) {
        struct slice word = take_word(&rest);
        if (!take_colon(&word)) continue;
        struct slice before = slice_head(line, (size_t)(word.data - line.data));
        if (parse_seconds(word, &heading->time_ns)) {
            if (!parse_command_and_thread(before, heading)) heading->command = slice_trim(before);
            parse_after_time(rest, heading);
            return true;
        }
        if (parse_before_event(before, heading)) {
            heading->event = word;
            heading->rest = rest;
            return true;
        }
    }
    heading->certain = false;
    return parse_command_and_thread(line, heading) && heading->command.size;
}

/* The bracket that the last one closes: symbols have brackets, and so has `(/lib/x.so (deleted))`. */
static struct slice take_library(struct slice *text) {
    if (!slice_ends_with(*text, SLICE(")"))) return (struct slice){0};
    size_t at = text->size, depth = 0;
    do {
        at--;
        depth += (text->data[at] == ')') - (text->data[at] == '(');
    } while (at && depth);
    if (depth || (at && !is_blank(text->data[at - 1]))) return (struct slice){0};
    struct slice library = slice_from(text->data + at + 1, text->size - at - 2);
    *text = slice_trim(slice_head(*text, at));
    return library;
}

bool perf_parse_frame(struct slice line, struct perf_frame *frame) {
    if (!parse_hex(take_word(&line), &frame->address)) return false;
    frame->library = take_library(&line);
    size_t plus = slice_find_last(line, '+');
    uint64_t offset;
    if (plus != SLICE_NOT_FOUND && slice_starts_with(slice_skip(line, plus), SLICE("+0x")) &&
        parse_hex(slice_skip(line, plus + 1), &offset))
        line.size = plus;
    frame->symbol = slice_is(line, FRAME_NAME_UNKNOWN) ? (struct slice){0} : line;
    return true;
}

bool perf_parse_reference_time(struct slice line, int64_t *offset_ns) {
    if (!slice_starts_with(slice_split(&line, '='), SLICE("# reference time:"))) return false;
    struct slice of_day = slice_split(&line, '=');
    int64_t epoch_ns, clock_ns;
    if (!parse_seconds(take_word(&of_day), &epoch_ns) || !parse_seconds(take_word(&line), &clock_ns))
        return false;
    *offset_ns = epoch_ns - clock_ns;
    return true;
}

struct slice perf_event_name(struct slice event) {
    struct slice terms = event, unit = slice_split(&terms, '/');
    if (terms.size) {
        /* `cpu_core/cycles/P` names its event inside the slashes, and `cpu-clock/freq=99/` before them. */
        terms = slice_split(&terms, '/');
        struct slice first = slice_split(&terms, ',');
        bool is_setting = slice_find(first, SLICE("=")) != SLICE_NOT_FOUND;
        if (slice_starts_with(first, SLICE("event="))) return event;
        event = is_setting || !first.size ? unit : first;
    }
    size_t colon = slice_find_last(event, ':');
    if (colon != SLICE_NOT_FOUND && consists_of(slice_skip(event, colon + 1), "ukhIGHpPSDWebR"))
        event.size = colon;
    return event;
}
