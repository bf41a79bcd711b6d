#include "model/cause.h"

#include "base/text.h"

#define NAMES(name)                                                                                          \
    { name, "profgate.path." name "_ms" }

static const struct {
    const char *name, *time_attribute;
} causes[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = NAMES("unknown"),   [CAUSE_CPU] = NAMES("cpu"),
    [CAUSE_CPU_WAIT] = NAMES("cpu_wait"), [CAUSE_GC] = NAMES("gc"),
    [CAUSE_LOCK] = NAMES("lock"),         [CAUSE_POOL] = NAMES("pool"),
    [CAUSE_QUEUE] = NAMES("queue"),       [CAUSE_IO] = NAMES("io"),
    [CAUSE_REMOTE] = NAMES("remote"),     [CAUSE_REPEATED_CALLS] = NAMES("repeated_calls"),
    [CAUSE_SLEEP] = NAMES("sleep"),       [CAUSE_WAIT] = NAMES("wait"),
};

const char *cause_name(enum cause cause) {
    return causes[cause].name;
}

const char *cause_time_attribute(enum cause cause) {
    return causes[cause].time_attribute;
}

bool cause_named(struct slice name, enum cause *cause) {
    for (*cause = 0; *cause < CAUSE_COUNT; ++*cause)
        if (slice_is(name, causes[*cause].name)) return true;
    *cause = CAUSE_UNKNOWN;
    return false;
}

/* To a tenth, which is finer than any sample. */
static void append_milliseconds(struct buffer *path, int64_t ns) {
    int64_t tenths = ns / (NS_PER_MS / 10);
    text_append_integer(path, tenths / 10);
    buffer_append(path, slice_from((uint8_t[]){'.', (uint8_t)('0' + tenths % 10), ','}, 3));
}

void path_step_append(struct buffer *path, const struct path_step *step) {
    char span_id[2 * SPAN_ID_SIZE + 1];
    hex_encode(slice_from(step->span_id, SPAN_ID_SIZE), span_id);
    if (path->size) buffer_byte(path, ';');
    append_milliseconds(path, step->start_ns);
    append_milliseconds(path, step->length_ns);
    buffer_text(path, cause_name(step->cause));
    buffer_byte(path, ',');
    buffer_append(path, slice_from(span_id, 2 * SPAN_ID_SIZE));
    buffer_byte(path, ',');
    text_append_integer(path, step->thread_id);
    buffer_byte(path, ',');
    /* No JVM allows a `;` in a name, but a recording may hold anything. */
    struct slice method = step->method;
    buffer_append(path, slice_split(&method, ';'));
}

static bool parse_milliseconds(struct slice text, int64_t *ns) {
    int64_t whole, tenths;
    if (!text_parse_integer(slice_split(&text, '.'), &whole) || text.size != 1 ||
        !text_parse_integer(text, &tenths) || whole < 0)
        return false;
    *ns = clamped_add(clamped_multiply(whole, NS_PER_MS), tenths * (NS_PER_MS / 10));
    return true;
}

bool path_step_next(struct slice *path, struct path_step *step) {
    struct slice rest = slice_split(path, ';');
    bool ok = parse_milliseconds(slice_split(&rest, ','), &step->start_ns) &&
              parse_milliseconds(slice_split(&rest, ','), &step->length_ns) &&
              cause_named(slice_split(&rest, ','), &step->cause) &&
              hex_decode(slice_split(&rest, ','), step->span_id, SPAN_ID_SIZE) &&
              text_parse_integer(slice_split(&rest, ','), &step->thread_id);
    step->method = rest;
    return ok;
}
