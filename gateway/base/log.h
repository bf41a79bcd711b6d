/* base/log.h: one line on stderr for each event, as text or JSON. Any thread may log.
 * A line is escaped, so users' text cannot forge another. Each call site is rate-limited, and says how many
 * lines it held back. */
#pragma once

#include "base/util.h"

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR };

struct log_site {
    int64_t window_start_ns;
    uint64_t written, held_back;
};

void log_configure(enum log_level lowest, bool as_json);

/* `source` is a component's ID, or NULL. A NULL `site` has no rate limit. */
void log_write(struct log_site *site, enum log_level level, const char *source, const char *format, ...)
    PRINTF_LIKE(4, 5);

#define LOG_AT(level, source, ...)                                                                           \
    do {                                                                                                     \
        static struct log_site log_this_site;                                                                \
        log_write(&log_this_site, level, source, __VA_ARGS__);                                               \
    } while (0)
#define log_debug(source, ...) LOG_AT(LOG_LEVEL_DEBUG, source, __VA_ARGS__)
#define log_info(source, ...) LOG_AT(LOG_LEVEL_INFO, source, __VA_ARGS__)
#define log_warn(source, ...) LOG_AT(LOG_LEVEL_WARN, source, __VA_ARGS__)
#define log_error(source, ...) LOG_AT(LOG_LEVEL_ERROR, source, __VA_ARGS__)
