/* base/error.h: a failure and its cause. The code that fails says why, each caller adds where, the top logs.
 */
#pragma once

#include "base/util.h"

enum error_kind {
    ERROR_INPUT,     /* Wrong, and trying again will not help. */
    ERROR_DAMAGED,   /* Part of the input was lost; the output holds the good part. */
    ERROR_TOO_LARGE, /* Past a stated limit. */
    ERROR_RETRYABLE, /* May work later. */
    ERROR_SYSTEM,    /* Out of memory, or a system call failed. */
};

struct error {
    enum error_kind kind;
    char text[512];
};

/* All return false, so that a function can end with `return error_set(...)`. */
bool error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);  /* "context: text" */
bool error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3); /* "context: errno's text" */
bool error_no_memory(struct error *err);
