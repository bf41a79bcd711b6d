#include "extensions/htpasswd.h"

#include "base/base64.h"
#include "extensions/secret_file.h"

#include <crypt.h>
#include <openssl/evp.h>
#include <stdlib.h>

#define APACHE_MD5 "$apr1$"
#define MD5_SIZE 16
#define SHA1_SIZE 20

static struct slice next_line(struct slice *text) {
    struct slice line = slice_trim(slice_split(text, '\n'));
    return slice_starts_with(line, SLICE("#")) ? (struct slice){0} : line;
}

bool htpasswd_check(struct slice text, struct error *err) {
    for (size_t number = 1; text.size; number++) {
        struct slice line = next_line(&text);
        if (line.size && (!slice_split(&line, ':').size || !line.size))
            return error_set(err, ERROR_INPUT, "line %zu is not user:hash", number);
    }
    return true;
}

struct slice htpasswd_find(struct slice text, const struct slice *user) {
    struct slice found = {0};
    while (text.size) {
        struct slice entry = next_line(&text), name = slice_split(&entry, ':');
        if (entry.size && (!user || slice_equal(name, *user))) found = entry;
    }
    return found;
}

/* Empties `input`. */
static void digest_of(const EVP_MD *kind, struct buffer *input, uint8_t *digest) {
    if (!EVP_Digest(input->data, input->size, digest, NULL, kind, NULL)) input->failed = true;
    input->size = 0;
}

/* The MD5 scheme of crypt(3) under Apache's own prefix, which libcrypt does not know. It is htpasswd's
 * default. */
static void apache_md5(struct slice password, struct slice salt, struct buffer *out) {
    uint8_t digest[MD5_SIZE] = {0};
    struct slice sum = slice_from(digest, sizeof digest);
    struct buffer input = {0};
    buffer_printf(&input, "%.*s%.*s%.*s", SLICE_ARGS(password), SLICE_ARGS(salt), SLICE_ARGS(password));
    digest_of(EVP_md5(), &input, digest);
    buffer_printf(&input, "%.*s" APACHE_MD5 "%.*s", SLICE_ARGS(password), SLICE_ARGS(salt));
    for (size_t done = 0; done < password.size; done += MD5_SIZE)
        buffer_append(&input, slice_head(sum, password.size - done));
    for (size_t bits = password.size; bits; bits >>= 1) buffer_byte(&input, bits & 1 ? 0 : password.data[0]);
    digest_of(EVP_md5(), &input, digest);
    for (int round = 0; round < 1000; round++) {
        buffer_append(&input, round & 1 ? password : sum);
        if (round % 3) buffer_append(&input, salt);
        if (round % 7) buffer_append(&input, password);
        buffer_append(&input, round & 1 ? sum : password);
        digest_of(EVP_md5(), &input, digest);
    }
    buffer_printf(out, APACHE_MD5 "%.*s$", SLICE_ARGS(salt));
    static const char digits[] = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    static const uint8_t order[MD5_SIZE] = {12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11};
    uint32_t bits = 0;
    int count = 0;
    for (size_t i = 0; i < MD5_SIZE; i++) {
        bits |= (uint32_t)digest[order[i]] << count;
        for (count += 8; count >= 6; count -= 6, bits >>= 6) buffer_byte(out, (uint8_t)digits[bits & 63]);
    }
    buffer_byte(out, (uint8_t)digits[bits]);
    out->failed |= input.failed;
    buffer_free(&input);
}

static void sha1(struct slice password, struct buffer *out) {
    uint8_t digest[SHA1_SIZE] = {0};
    buffer_append(out, password);
    digest_of(EVP_sha1(), out, digest);
    buffer_text(out, "{SHA}");
    base64_append(out, slice_from(digest, sizeof digest), true);
}

static void system_crypt(struct slice password, struct slice entry, struct buffer *out) {
    struct buffer phrase = {0}, setting = {0};
    buffer_append(&phrase, password);
    buffer_append(&setting, entry);
    struct crypt_data *work = calloc(1, sizeof *work);
    const char *hash =
        work ? crypt_rn(buffer_terminate(&phrase), buffer_terminate(&setting), work, sizeof *work) : NULL;
    buffer_text(out, hash);
    out->failed |= phrase.failed;
    free(work);
    buffer_free(&phrase);
    buffer_free(&setting);
}

static bool is_system_hash(struct slice entry) {
    static const char *const prefixes[] = {"$2a$", "$2b$", "$2x$", "$2y$", "$1$", "$5$", "$6$", "$y$"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (slice_starts_with(entry, slice_of(prefixes[i]))) return true;
    return false;
}

/* Taken for a password, a hash that we cannot check would let in whoever has read the file. */
static bool looks_like_a_hash(struct slice entry) {
    struct slice label = slice_head(slice_skip(entry, 1), 16);
    return (slice_starts_with(entry, SLICE("$")) && slice_find_last(label, '$') != SLICE_NOT_FOUND) ||
           (slice_starts_with(entry, SLICE("{")) && slice_find_last(label, '}') != SLICE_NOT_FOUND);
}

bool htpasswd_matches(struct slice entry, struct slice password) {
    if (password.size > CRYPT_MAX_PASSPHRASE_SIZE || slice_find_last(password, 0) != SLICE_NOT_FOUND)
        return false;
    struct buffer made = {0};
    struct slice after_prefix = slice_skip(entry, strlen(APACHE_MD5));
    if (slice_starts_with(entry, SLICE(APACHE_MD5)))
        apache_md5(password, slice_head(slice_split(&after_prefix, '$'), 8), &made);
    else if (slice_starts_with(entry, SLICE("{SHA}")))
        sha1(password, &made);
    else if (is_system_hash(entry))
        system_crypt(password, entry, &made);
    else if (!looks_like_a_hash(entry))
        buffer_append(&made, password);
    bool matches = !made.failed && entry.size && secrets_equal(buffer_slice(&made), entry);
    buffer_free(&made);
    return matches;
}
