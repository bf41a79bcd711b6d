/* app/cli/console.h: what the commands that read files tell the user, on stderr. Main thread only. */
#pragma once

#include "app/cli/exit_code.h"
#include "base/buffer.h"
#include "model/profile_kind.h"

void console_say(const char *format, ...) PRINTF_LIKE(1, 2); /* One line, with control characters escaped. */

/* On a terminal, once the work has taken half a second. `total` may be 0 if it is unknown. */
void console_progress(const char *name, uint64_t done, uint64_t total);
void console_end_progress(void);

void console_append_amount(struct buffer *out, int64_t value, struct slice unit); /* 1.5s, 12 MiB, 300 */

/* Takes the first of the PROFILE_KIND_BIT()s, with all others of its --type. PROFILE_KIND_COUNT if none is
 * left. */
enum profile_kind console_take_type(uint32_t *kinds);
void console_say_lower_bounds(uint32_t kinds); /* A line for each --type. */
