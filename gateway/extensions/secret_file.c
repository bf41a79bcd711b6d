#include "extensions/secret_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#define LARGEST_FILE (4 * MIB)

bool secret_file_load(struct secret_file *file, struct error *err) {
    if (!file->path) return true;
    file->read_ns = clock_monotonic_ns();
    return file_read(file->path, LARGEST_FILE, &file->text, err) &&
           (slice_trim(buffer_slice(&file->text)).size ||
            error_set(err, ERROR_INPUT, "%s is empty", file->path));
}

bool secret_file_refresh(struct secret_file *file) {
    if (!file->path || clock_monotonic_ns() - file->read_ns < NS_PER_S) return false;
    struct secret_file fresh = {.path = file->path, .source = file->source};
    struct error err;
    bool loaded = secret_file_load(&fresh, &err);
    bool changed = loaded && !slice_equal(buffer_slice(&fresh.text), buffer_slice(&file->text));
    if (!loaded) log_warn(file->source, "keeping the old credentials: %s", err.text);
    if (changed) log_info(file->source, "now using the changed %s", file->path);
    file->read_ns = fresh.read_ns;
    secret_file_free(changed ? file : &fresh);
    if (changed) *file = fresh;
    return changed;
}

void secret_file_free(struct secret_file *file) {
    if (file->text.data) OPENSSL_cleanse(file->text.data, file->text.size);
    buffer_free(&file->text);
}

bool secret_digest(struct slice secret, uint8_t digest[SECRET_DIGEST_SIZE]) {
    return SHA256(secret.data, secret.size, digest) != NULL;
}

/* By digest, so that the time does not depend on where they differ, or on whether their lengths do. */
bool secrets_equal(struct slice a, struct slice b) {
    uint8_t first[SECRET_DIGEST_SIZE], second[SECRET_DIGEST_SIZE];
    return secret_digest(a, first) && secret_digest(b, second) &&
           CRYPTO_memcmp(first, second, sizeof first) == 0;
}

bool secret_after_scheme(struct slice value, const char *scheme, struct slice *secret) {
    bool fits = !*scheme || slice_is_ignoring_case(slice_split(&value, ' '), scheme);
    *secret = slice_trim(value);
    return fits;
}
