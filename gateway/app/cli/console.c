#include "app/cli/console.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_PROGRESS_NS (500 * NS_PER_MS)
#define NEXT_PROGRESS_NS (100 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

static bool shows_progress;

void console_end_progress(void) {
    if (shows_progress) fputs(CLEAR_LINE, stderr);
    shows_progress = false;
}

void console_say(const char *format, ...) {
    struct buffer text = {0}, line = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    text_append_printable(&line, buffer_slice(&text));
    console_end_progress();
    fprintf(stderr, "profgate: %s\n", text.failed || line.failed ? "out of memory" : buffer_terminate(&line));
    buffer_free(&text);
    buffer_free(&line);
}

void console_progress(const char *name, uint64_t done, uint64_t total) {
    static int64_t due_ns;
    int64_t now_ns = clock_monotonic_ns();
    if (!due_ns) due_ns = isatty(STDERR_FILENO) ? now_ns + FIRST_PROGRESS_NS : INT64_MAX;
    if (now_ns < due_ns) return;
    due_ns = now_ns + NEXT_PROGRESS_NS;
    struct buffer line = {0};
    text_append_printable(&line, utf8_head(slice_of(name), 48));
    buffer_printf(&line, ": %s", size_text(done).text);
    if (total)
        buffer_printf(&line, " of %s (%" PRIu64 "%%)", size_text(total).text, MIN(done, total) * 100 / total);
    fprintf(stderr, CLEAR_LINE "%s", buffer_terminate(&line));
    buffer_free(&line);
    shows_progress = true;
}

void console_append_amount(struct buffer *out, int64_t value, struct slice unit) {
    if (slice_is(unit, "nanoseconds")) {
        buffer_text(out, duration_text(value).text);
    } else if (slice_is(unit, "bytes") && value >= 0) {
        buffer_text(out, size_text((uint64_t)value).text);
    } else {
        buffer_printf(out, "%" PRId64, value);
        if (unit.size && !slice_is(unit, "count")) buffer_printf(out, " %.*s", SLICE_ARGS(unit));
    }
}

enum profile_kind console_take_type(uint32_t *kinds) {
    if (!*kinds) return PROFILE_KIND_COUNT;
    enum profile_kind kind = (enum profile_kind)__builtin_ctz(*kinds);
    *kinds &= ~(PROFILE_KIND_BIT(kind) | profile_kinds_named(slice_of(profile_kind_info(kind)->name)));
    return kind;
}

void console_say_lower_bounds(uint32_t kinds) {
    for (enum profile_kind kind; (kind = console_take_type(&kinds)) != PROFILE_KIND_COUNT;)
        console_say("%s is a lower bound: %s", profile_kind_info(kind)->name,
                    profile_kind_lower_bound_reason(kind));
}
