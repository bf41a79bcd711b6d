#include "formats/collapsed/collapsed_read.h"

#include "base/text.h"
#include "formats/common/lines.h"

#include <math.h>

struct reader {
    struct batch *batch;
    struct profile *profile;
    struct collapsed_meaning meaning;
    struct lines lines;
    VECTOR(uint32_t) frames;
};

/* Some tools write 12.5 or 1e+06. */
static bool parse_number(struct slice text, int64_t *number) {
    if (text_parse_integer(text, number)) return *number >= 0;
    char digits[40] = {0}, *end;
    if (!text.size || text.size >= sizeof digits) return false;
    memcpy(digits, text.data, text.size);
    if (strspn(digits, "0123456789.eE+-") != text.size) return false;
    double real = strtod(digits, &end);
    if (*end || real < 0 || real >= 0x1p63) return false;
    *number = llround(real);
    return true;
}

/* py-spy writes a sample with no stack as a space and the number. A number alone is not a sample. */
static bool split_line(struct slice line, struct slice *stack, int64_t *number) {
    *stack = line;
    struct slice last = take_last_word(stack);
    return last.size < line.size && parse_number(last, number);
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

static uint32_t read_stack(struct reader *reader, struct slice text) {
    struct dictionary *dictionary = &reader->batch->dictionary;
    if (slice_is(text, FRAME_NAME_NO_STACK)) return 0;
    reader->frames.count = 0;
    while (text.size && reader->frames.count <= LINES_DEEPEST_STACK) {
        size_t separator = slice_find_last(text, ';');
        struct slice name = slice_trim(separator == SLICE_NOT_FOUND ? text : slice_skip(text, separator + 1));
        text.size = separator == SLICE_NOT_FOUND ? 0 : separator;
        if (!name.size) continue;
        enum frame_kind kind = take_kind(&name);
        uint32_t location = dictionary_add_frame(dictionary, utf8_head(name, LINES_LONGEST_NAME), 0, kind);
        dictionary->failed |= !VECTOR_PUSH(&reader->frames, location);
    }
    return add_limited_stack(dictionary, reader->frames.items, reader->frames.count);
}

static void read_line(struct reader *reader, struct slice line) {
    struct slice stack = slice_trim(line);
    int64_t number = 1, period = reader->meaning.period;
    if (!stack.size || slice_starts_with(stack, SLICE("# "))) return;
    if (!reader->meaning.unnumbered && !split_line(line, &stack, &number)) {
        if (line.data[0] != '#')
            lines_reject(&reader->lines,
                         "expected frames joined by \";\", a space, and a number of 0 or more");
        return;
    }
    if (!number) return;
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
    struct reader reader = {.batch = batch, .meaning = meaning ? *meaning : plain_samples(batch)};
    reader.profile = batch_add_profile(batch, reader.meaning.type);
    if (!reader.profile) return error_no_memory(err);
    reader.profile->period = reader.meaning.period;
    lines_open(&reader.lines, text);
    while (!batch->dictionary.failed && lines_next(&reader.lines)) read_line(&reader, reader.lines.line);
    VECTOR_FREE(&reader.frames);
    bool whole = lines_close(&reader.lines, reader.profile->samples.count > 0, err);
    return batch_check(batch, err) && whole;
}
