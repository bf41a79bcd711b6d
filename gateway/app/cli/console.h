/* app/cli/console.h: what the commands tell the user on stderr, and their output. Main thread only. */
#pragma once

#include "app/cli/exit_code.h"
#include "query/selection.h"

void console_say(const char *format, ...) PRINTF_LIKE(1, 2); /* One line, with control characters escaped. */
void console_mute(bool mutes);

enum exit_code console_fail(const struct error *err, enum exit_code code); /* Says it, and gives `code`. */

/* Writes the bytes to `path`, whole or not at all, or to stdout if that is NULL. It frees them, says any
 * failure, and gives 0 or 1. */
enum exit_code console_deliver(const char *path, struct buffer *bytes);

/* On a terminal, once the work has taken half a second. `total` may be 0 if it is unknown. */
void console_progress(const char *name, uint64_t done, uint64_t total);
void console_end_progress(void);

void console_append_amount(struct buffer *out, int64_t value, struct slice unit); /* 1.5s, 12 MiB, 300 */

void console_say_lower_bounds(uint32_t kinds); /* A line for each --type. */
