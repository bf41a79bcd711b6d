#include "formats/collapsed/collapsed_read.h"

#include "base/text.h"
#include "formats/common/java_name.h"
#include "formats/common/lines.h"

#include <ctype.h>
#include <math.h>

struct collapsed_reader {
    struct batch *batch;
    struct profile *profile;
    struct collapsed_meaning meaning;
    struct lines lines;
    VECTOR(uint32_t) frames;
    struct buffer name;
};

/* Some tools write 12.5 or 1e+06. */
static bool parse_real(struct slice text, double *real) {
    char digits[40] = {0}, *end;
    if (!text.size || text.size >= sizeof digits) return false;
    memcpy(digits, text.data, text.size);
    if (strspn(digits, "0123456789.eE+-") != text.size) return false;
    *real = strtod(digits, &end);
    return !*end;
}

static bool parse_number(struct slice text, int64_t *number) {
    if (text_parse_integer(text, number)) return *number >= 0;
    double real;
    if (!parse_real(text, &real) || real < 0 || real >= 0x1p63) return false;
    *number = llround(real);
    return true;
}

/* py-spy writes a sample with no stack as a space and the number. A number alone is not a sample. */
static bool split_line(struct slice line, struct slice *stack, int64_t *number) {
    *stack = line;
    struct slice last = take_last_word(stack);
    return last.size < line.size && parse_number(last, number);
}

/* False unless the text ends in a blank and a number. */
static bool take_column(struct slice *text, double *number) {
    struct slice rest = *text;
    if (!parse_real(take_last_word(&rest), number) || !rest.size) return false;
    *text = rest;
    return true;
}

/* A difference of two profiles has two numbers on each line. But a frame's name may end in a number too, and
 * where a tool names all frames so, as in `main app.rb line 12`, the callers show it. */
static bool has_several_columns(struct slice text) {
    struct lines lines;
    struct error ignored;
    size_t wide_lines = 0, numbered_callers = 0, other_callers = 0;
    bool has_narrow_line = false;
    lines_open(&lines, text);
    while (!has_narrow_line && lines_next(&lines)) {
        struct slice stack = slice_trim(lines.line);
        double number;
        if (slice_starts_with(stack, SLICE("#")) || !take_column(&stack, &number)) continue;
        if (!take_column(&stack, &number)) {
            bool is_cut_short = wide_lines > 1 && !lines.rest.size && !isspace(text.data[text.size - 1]);
            has_narrow_line = !is_cut_short;
            continue;
        }
        wide_lines++;
        size_t separator = slice_find_last(stack, ';');
        if (separator == SLICE_NOT_FOUND) continue;
        struct slice callers = slice_head(stack, separator);
        if (take_column(&callers, &number))
            numbered_callers++;
        else
            other_callers++;
    }
    lines_close(&lines, false, &ignored);
    return wide_lines && !has_narrow_line && (other_callers || !numbered_callers);
}

static bool looks_collapsed(struct slice line) {
    struct slice stack;
    int64_t number;
    return split_line(line, &stack, &number) && stack.size && !is_blank(line.data[0]) && line.data[0] != '{';
}

bool collapsed_sniff(struct slice head) {
    return lines_sniff(head, looks_collapsed);
}

static enum frame_kind take_kind(struct slice *name) {
    static const struct {
        const char *suffix;
        enum frame_kind kind;
    } suffixes[] = {{"_[j]", FRAME_COMPILED},
                    {"_[i]", FRAME_INLINED},
                    {"_[k]", FRAME_KERNEL},
                    {"_[0]", FRAME_INTERPRETED},
                    {"_[1]", FRAME_C1}};
    for (size_t i = 0; name->size > 4 && name->data[name->size - 1] == ']' && i < COUNT_OF(suffixes); i++) {
        if (!slice_ends_with(*name, slice_of(suffixes[i].suffix))) continue;
        name->size -= 4;
        return suffixes[i].kind;
    }
    return FRAME_UNKNOWN;
}

/* Takes the last frame off the text. */
static struct slice take_frame(struct slice *text) {
    size_t separator = slice_find_last(*text, ';');
    struct slice name = separator == SLICE_NOT_FOUND ? *text : slice_skip(*text, separator + 1);
    text->size = separator == SLICE_NOT_FOUND ? 0 : separator;
    return slice_trim(name);
}

/* bcc's tools copy a perf map's `Lcom/example/Cart;::total` as it is, so that semicolon ends no frame. */
static struct slice join_java_method(struct collapsed_reader *reader, struct slice *callers,
                                     struct slice name) {
    if (name.data[0] != '.' && !slice_starts_with(name, SLICE("::"))) return name;
    struct slice rest = *callers, class = take_frame(&rest);
    if (!slice_starts_with(class, SLICE("L")) || slice_find(class, SLICE("/")) == SLICE_NOT_FOUND)
        return name;
    struct slice whole = slice_from(class.data, (size_t)(name.data + name.size - class.data));
    if (!java_name_read(whole, false, &reader->name)) return name;
    *callers = rest;
    return buffer_slice(&reader->name);
}

static uint32_t read_stack(struct collapsed_reader *reader, struct slice text) {
    struct dictionary *dictionary = &reader->batch->dictionary;
    if (slice_is(text, FRAME_NAME_NO_STACK)) return 0;
    reader->frames.count = 0;
    while (text.size && reader->frames.count <= LINES_DEEPEST_STACK) {
        struct slice name = take_frame(&text);
        if (!name.size) continue;
        enum frame_kind kind = take_kind(&name);
        name = join_java_method(reader, &text, name);
        uint32_t location = dictionary_add_frame(dictionary, utf8_head(name, LINES_LONGEST_NAME), 0, kind);
        dictionary->failed |= reader->name.failed || !VECTOR_PUSH(&reader->frames, location);
    }
    return add_limited_stack(dictionary, reader->frames.items, reader->frames.count);
}

static void read_line(struct collapsed_reader *reader, struct slice line) {
    struct slice stack = slice_trim(line);
    int64_t number = 1, period = reader->meaning.period;
    if (!stack.size || slice_starts_with(stack, SLICE("# "))) return;
    if (!reader->meaning.unnumbered && !split_line(line, &stack, &number)) {
        if (line.data[0] != '#')
            lines_reject(&reader->lines,
                         "expected frames joined by \";\", a space, and a number of 0 or more");
        return;
    }
    if (!number) {
        double real;
        if (parse_real(take_last_word(&line), &real) && real > 0)
            lines_reject(&reader->lines, "its number rounds to 0; write the numbers in a smaller unit");
        return;
    }
    struct sample sample = {.stack = read_stack(reader, stack),
                            .value = period ? clamped_multiply(number, period) : number,
                            .count = period ? number : 1};
    batch_add_sample(reader->batch, reader->profile, sample);
}

static struct collapsed_meaning plain_samples(struct batch *batch) {
    struct profile_type type = batch_profile_type(batch, PROFILE_CPU_COUNTER);
    type.type = type.period_type = dictionary_add_string(&batch->dictionary, SLICE("samples"));
    type.period_unit = type.unit;
    return (struct collapsed_meaning){.type = type, .period = 1};
}

bool collapsed_read(struct slice text, const struct collapsed_meaning *meaning, struct batch *batch,
                    struct error *err) {
    struct collapsed_reader reader = {.batch = batch, .meaning = meaning ? *meaning : plain_samples(batch)};
    if (!reader.meaning.unnumbered && has_several_columns(text))
        return error_set(
            err, ERROR_INPUT,
            "each line ends in two numbers or more, as in a differential profile from difffolded.pl; "
            "give one of the profiles, or end each stack with \";\" if a number is part of a frame's name");
    reader.profile = batch_add_profile(batch, reader.meaning.type);
    if (!reader.profile) return error_no_memory(err);
    reader.profile->period = reader.meaning.period;
    lines_open(&reader.lines, text);
    while (!batch->dictionary.failed && lines_next(&reader.lines)) read_line(&reader, reader.lines.line);
    VECTOR_FREE(&reader.frames);
    buffer_free(&reader.name);
    bool whole = lines_close(&reader.lines, reader.profile->samples.count > 0, err);
    return batch_check(batch, err) && whole;
}
