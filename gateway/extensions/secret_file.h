/* extensions/secret_file.h: a file of credentials that is read again when it may have changed, and a
 * comparison of secrets whose time tells nothing. The caller keeps a secret_file to one thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct secret_file {
    const char *path;   /* Borrowed. NULL for none. */
    const char *source; /* For the log. */
    struct buffer text;
    int64_t read_ns;
};

bool secret_file_load(struct secret_file *file, struct error *err);

/* Reads it at most once a second. A file that cannot be read, or is empty, keeps its last text and is logged.
 * Gives whether the text changed. */
bool secret_file_refresh(struct secret_file *file);
void secret_file_free(struct secret_file *file);

#define SECRET_DIGEST_SIZE 32

bool secret_digest(struct slice secret, uint8_t digest[SECRET_DIGEST_SIZE]); /* False when memory runs out. */
bool secrets_equal(struct slice a, struct slice b);

/* What follows `scheme` and a space in a header's value. False if it has another scheme. */
bool secret_after_scheme(struct slice value, const char *scheme, struct slice *secret);
