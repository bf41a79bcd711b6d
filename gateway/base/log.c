#include "base/log.h"

#include "base/json_writer.h"
#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define LINES_PER_WINDOW 10
#define WINDOW_NS (10 * NS_PER_S)

static const char *const level_names[] = {"debug", "info", "warn", "error"};
static _Atomic enum log_level lowest_level = LOG_LEVEL_INFO;
static atomic_bool use_json;
static pthread_mutex_t sites_lock = PTHREAD_MUTEX_INITIALIZER;

void log_configure(enum log_level lowest, bool as_json) {
    lowest_level = lowest;
    use_json = as_json;
}

static bool site_admits(struct log_site *site, uint64_t *held_back) {
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&sites_lock);
    if (!site->written || now_ns - site->window_start_ns >= WINDOW_NS) {
        *held_back = site->held_back;
        *site = (struct log_site){.window_start_ns = now_ns};
    }
    bool admitted = site->written < LINES_PER_WINDOW;
    site->written += admitted;
    site->held_back += !admitted;
    pthread_mutex_unlock(&sites_lock);
    return admitted;
}

static void format_line(struct buffer *line, enum log_level level, const char *source, const char *message) {
    struct short_text now = time_text(clock_epoch_ns());
    if (use_json) {
        json_open(line, NULL, '{');
        json_text(line, "ts", slice_of(now.text));
        json_text(line, "level", slice_of(level_names[level]));
        json_text(line, "component", slice_of(source));
        json_text(line, "msg", slice_of(message));
        json_close(line, '}');
        buffer_byte(line, '\n');
        return;
    }
    buffer_printf(line, "%s %-5s ", now.text, level_names[level]);
    text_append_printable(line, slice_of(source));
    if (source) buffer_text(line, ": ");
    text_append_printable(line, slice_of(message));
    buffer_byte(line, '\n');
}

void log_write(struct log_site *site, enum log_level level, const char *source, const char *format, ...) {
    uint64_t held_back = 0;
    if (level < lowest_level || (site && !site_admits(site, &held_back))) return;
    enum { LONGEST = 2048, NOTE = 64 };
    char message[LONGEST + NOTE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, LONGEST, format, args);
    va_end(args);
    if (held_back)
        snprintf(message + strlen(message), NOTE, " (and %llu more like this)",
                 (unsigned long long)held_back);
    struct buffer line = {0};
    format_line(&line, level, source, message);
    fputs(line.failed ? "a log line was lost: out of memory\n" : buffer_terminate(&line), stderr);
    buffer_free(&line);
}
