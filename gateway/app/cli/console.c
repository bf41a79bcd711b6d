#include "app/cli/console.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_PROGRESS_NS (500 * NS_PER_MS)
#define NEXT_PROGRESS_NS (100 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

static bool shows_progress, is_muted;

void console_mute(bool mutes) {
    is_muted = mutes;
}

void console_end_progress(void) {
    if (shows_progress) fputs(CLEAR_LINE, stderr);
    shows_progress = false;
}

void console_say(const char *format, ...) {
    if (is_muted) return;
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

enum exit_code console_fail(const struct error *err, enum exit_code code) {
    console_say("%s", err->text);
    return code;
}

static bool write_out(const char *path, const struct buffer *bytes, struct error *err) {
    if (bytes->failed) return error_no_memory(err);
    /* A file size limit must fail the write, and not end the process beside a draft. */
    signal(SIGXFSZ, SIG_IGN);
    if (path) return file_replace(path, buffer_slice(bytes), 0666, err);
    /* A reader such as `head` may leave early. */
    return file_write_all(STDOUT_FILENO, buffer_slice(bytes), err) || errno == EPIPE ||
           error_wrap(err, "stdout");
}

enum exit_code console_deliver(const char *path, struct buffer *bytes) {
    struct error err;
    bool ok = write_out(path, bytes, &err);
    buffer_free(bytes);
    return ok ? EXIT_ALL_READ : console_fail(&err, EXIT_NOTHING_USABLE);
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

void console_say_lower_bounds(uint32_t kinds) {
    for (enum profile_kind kind; (kind = take_next_type(&kinds)) != PROFILE_KIND_COUNT;)
        console_say("%s is a lower bound: %s", profile_kind_info(kind)->name,
                    profile_kind_lower_bound_reason(kind));
}
