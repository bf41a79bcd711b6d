/* extensions/basic_auth.c: user names and passwords that receivers ask for, or that exporters send. */
#include "base/base64.h"
#include "base/clock.h"
#include "extensions/htpasswd.h"
#include "extensions/secret_file.h"
#include "net/auth.h"
#include "net/client/header_list.h"
#include "pipeline/api/component.h"

#include <openssl/crypto.h>
#include <pthread.h>

/* A hash such as bcrypt is slow on purpose, and runs on the thread that moves everybody's bytes. So its
 * answers are remembered, and new ones may take only a share of the time. */
#define MOST_REMEMBERED 4096
#define HASHING_SHARE 5 /* One part in this many. */
#define HASHING_BURST_NS NS_PER_S

struct htpasswd_settings {
    const char *file, *text;
};

struct client_settings {
    const char *username, *password;
};

struct basic_settings {
    const struct htpasswd_settings *htpasswd;
    const struct client_settings *client;
};

struct digest {
    uint8_t bytes[SECRET_DIGEST_SIZE];
};

struct basic {
    struct authenticator authenticator;
    const struct basic_settings *settings;
    pthread_mutex_t lock; /* Guards the rest. */
    struct secret_file file;
    VECTOR(struct digest) accepted; /* Of `user:password`. */
    int64_t hashing_paid_ns;        /* When the hashing so far will have been within its share. */
};

static const struct setting htpasswd_rows[] = {
    {SETTING("file", SETTING_STRING, struct htpasswd_settings, file),
     .help = "A file of user:hash lines, as htpasswd writes them. A change takes effect within a second."},
    {SETTING("inline", SETTING_STRING, struct htpasswd_settings, text), .secret = true,
     .help = "Such lines, or user:password. They win over the file's."},
    {0},
};

static bool validate_htpasswd(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct htpasswd_settings *own = settings;
    if (!own->file && !htpasswd_find(slice_of(own->text), NULL).size)
        return error_set(err, ERROR_INPUT, "it has no user; set file, or inline with user:hash lines");
    return htpasswd_check(slice_of(own->text), err) || error_wrap(err, "inline");
}

static const struct setting client_rows[] = {
    {SETTING("username", SETTING_STRING, struct client_settings, username), .required = true,
     .help = "The user's name."},
    {SETTING("password", SETTING_STRING, struct client_settings, password), .secret = true,
     .help = "The user's password."},
    {0},
};

static bool validate_client(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    return !strchr(((const struct client_settings *)settings)->username, ':') ||
           error_set(err, ERROR_INPUT, "username: it cannot hold a colon");
}

static const struct setting_group htpasswd_group = {htpasswd_rows, sizeof(struct htpasswd_settings),
                                                    validate_htpasswd};
static const struct setting_group client_group = {client_rows, sizeof(struct client_settings),
                                                  validate_client};

static const struct setting rows[] = {
    {SETTING("htpasswd", SETTING_SECTION, struct basic_settings, htpasswd), .group = &htpasswd_group,
     .help = "The users that receivers let in."},
    {SETTING("client_auth", SETTING_SECTION, struct basic_settings, client), .group = &client_group,
     .help = "What exporters send."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct basic_settings *own = settings;
    return own->htpasswd || own->client ||
           error_set(err, ERROR_INPUT, "set htpasswd for receivers, or client_auth for exporters");
}

static bool was_accepted(const struct basic *basic, const struct digest *digest) {
    bool found = false;
    VECTOR_EACH(known, &basic->accepted) found |= CRYPTO_memcmp(known, digest, sizeof *digest) == 0;
    return found;
}

static struct slice entry_of(const struct basic *basic, const struct slice *user) {
    struct slice entry = htpasswd_find(slice_of(basic->settings->htpasswd->text), user);
    return entry.size ? entry : htpasswd_find(buffer_slice(&basic->file.text), user);
}

static bool check_credentials(struct basic *basic, struct slice credentials, struct error *err) {
    if (secret_file_refresh(&basic->file)) basic->accepted.count = 0;
    struct digest digest;
    if (!secret_digest(credentials, digest.bytes)) return error_no_memory(err);
    if (was_accepted(basic, &digest)) return true;
    int64_t start_ns = clock_monotonic_ns();
    if (basic->hashing_paid_ns - start_ns > HASHING_BURST_NS * HASHING_SHARE)
        return error_set(err, ERROR_RETRYABLE, "too many passwords are being checked; send it again later");
    struct slice password = credentials, user = slice_split(&password, ':'), entry = entry_of(basic, &user);
    /* An unknown user costs as much time as a known one. */
    bool matches = htpasswd_matches(entry.size ? entry : entry_of(basic, NULL), password) && entry.size;
    basic->hashing_paid_ns =
        MAX(basic->hashing_paid_ns, start_ns) + (clock_monotonic_ns() - start_ns) * HASHING_SHARE;
    if (!matches) return error_set(err, ERROR_INPUT, "the user name or the password is wrong");
    if (basic->accepted.count == MOST_REMEMBERED) basic->accepted.count = 0;
    return VECTOR_PUSH(&basic->accepted, digest) || error_no_memory(err);
}

static bool verify(struct authenticator *self, struct slice value, struct error *err) {
    struct basic *basic = (struct basic *)self;
    if (!value.size)
        return error_set(err, ERROR_INPUT,
                         "the request has no user name and password; send them by basic auth");
    struct slice encoded;
    struct buffer credentials = {0};
    bool ok =
        (secret_after_scheme(value, "Basic", &encoded) && base64_append_decoded(&credentials, encoded)) ||
        error_set(err, ERROR_INPUT, "the header authorization must be Basic, then user:password in base64");
    pthread_mutex_lock(&basic->lock);
    ok = ok && (!credentials.failed || error_no_memory(err)) &&
         check_credentials(basic, buffer_slice(&credentials), err);
    pthread_mutex_unlock(&basic->lock);
    buffer_free(&credentials);
    return ok;
}

static bool present(struct authenticator *self, struct buffer *value, struct error *err) {
    const struct client_settings *client = ((struct basic *)self)->settings->client;
    header_append_basic_auth(value, client->username, client->password);
    return !value->failed || error_no_memory(err);
}

static bool start(struct component *self, struct error *err) {
    const struct basic_settings *own = self->settings;
    struct basic *basic = self->state = malloc(sizeof *basic);
    if (!basic) return error_no_memory(err);
    *basic = (struct basic){
        .authenticator = {"authorization", "Basic realm=\"profgate\"", own->htpasswd ? verify : NULL,
                          own->client ? present : NULL},
        .settings = own,
        .file = {.path = own->htpasswd ? own->htpasswd->file : NULL, .source = self->id},
    };
    pthread_mutex_init(&basic->lock, NULL);
    return (secret_file_load(&basic->file, err) && htpasswd_check(buffer_slice(&basic->file.text), err)) ||
           error_wrap(err, "htpasswd.file");
}

static void destroy(struct component *self) {
    struct basic *basic = self->state;
    if (!basic) return;
    secret_file_free(&basic->file);
    VECTOR_FREE(&basic->accepted);
    pthread_mutex_destroy(&basic->lock);
    free(basic);
}

const struct component_type basicauth_extension = {
    .kind = COMPONENT_EXTENSION,
    .name = "basicauth",
    .help = "User names and passwords that receivers ask for, or that exporters send. Name it in their "
            "auth.authenticator.",
    .settings = {rows, sizeof(struct basic_settings), validate},
    .start = start,
    .destroy = destroy,
};
