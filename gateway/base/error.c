#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set(struct error *err, enum error_kind kind, const char *format, ...) {
    /* The arguments may point into the old text. */
    struct error fresh = {.kind = kind};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, args);
    va_end(args);
    *err = fresh;
    return false;
}

bool error_wrap(struct error *err, const char *format, ...) {
    /* A long context must not push the cause out. */
    char context[sizeof err->text / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    return error_set(err, err->kind, "%s: %s", context, err->text);
}

bool error_errno(struct error *err, const char *format, ...) {
    char storage[128];
    const char *cause = strerror_r(errno, storage, sizeof storage);
    char context[sizeof err->text - sizeof storage];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    return error_set(err, ERROR_SYSTEM, "%s: %s", context, cause);
}

bool error_no_memory(struct error *err) {
    return error_set(err, ERROR_SYSTEM, "out of memory");
}
