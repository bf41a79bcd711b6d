/* extensions/bearer_token_auth.c: tokens that receivers ask for, or that exporters send. */
#include "extensions/secret_file.h"
#include "net/auth.h"
#include "pipeline/api/component.h"

#include <ctype.h>
#include <pthread.h>

struct bearer_settings {
    const char *token, *filename, *scheme, *header;
    struct setting_strings tokens;
};

struct bearer {
    struct authenticator authenticator;
    const struct bearer_settings *settings;
    pthread_mutex_t lock; /* Guards the file. */
    struct secret_file file;
};

static const struct setting rows[] = {
    {SETTING("token", SETTING_STRING, struct bearer_settings, token), .secret = true,
     .help = "The one token."},
    {SETTING("tokens", SETTING_STRINGS, struct bearer_settings, tokens), .secret = true,
     .help = "Receivers take any of these. Exporters send the first."},
    {SETTING("filename", SETTING_STRING, struct bearer_settings, filename),
     .help = "A file of tokens, one a line. A change takes effect within a second."},
    {SETTING("scheme", SETTING_STRING, struct bearer_settings, scheme), .preset = "Bearer",
     .help = "The word before the token. It may be empty."},
    {SETTING("header", SETTING_STRING, struct bearer_settings, header), .preset = "Authorization",
     .help = "The header that holds the token."},
    {0},
};

static bool is_printable(struct slice text, char lowest) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < lowest || text.data[i] > '~') return false;
    return true;
}

static bool validate(void *settings, struct arena *arena, struct error *err) {
    struct bearer_settings *own = settings;
    if ((own->token != NULL) + (own->tokens.count > 0) + (own->filename != NULL) != 1)
        return error_set(err, ERROR_INPUT, "set exactly one of token, tokens and filename");
    struct setting_strings given = own->token ? (struct setting_strings){&own->token, 1} : own->tokens;
    for (size_t i = 0; i < given.count; i++) {
        struct slice token = slice_trim(slice_of(given.items[i]));
        if (!token.size || !is_printable(token, ' '))
            return error_set(err, ERROR_INPUT, "%s: a token must be printable ASCII, and not empty",
                             own->token ? "token" : "tokens");
    }
    if (!is_printable(slice_of(own->scheme), '!'))
        return error_set(err, ERROR_INPUT, "scheme: it must be one word");
    char *header = arena_text(arena, slice_of(own->header));
    if (!header) return error_no_memory(err);
    for (char *letter = header; *letter; letter++) *letter = (char)tolower((unsigned char)*letter);
    own->header = header;
    return (*header && !header[strspn(header, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]) ||
           error_set(err, ERROR_INPUT, "header: it is not a header's name");
}

/* Walks the tokens of whichever setting is in use. */
struct token_walk {
    struct setting_strings listed;
    struct slice lines;
};

static struct token_walk walk_tokens(struct bearer *bearer) {
    const struct bearer_settings *own = bearer->settings;
    secret_file_refresh(&bearer->file);
    return (struct token_walk){own->token ? (struct setting_strings){&own->token, 1} : own->tokens,
                               buffer_slice(&bearer->file.text)};
}

/* Empty at the end. */
static struct slice next_token(struct token_walk *walk) {
    if (walk->listed.count) {
        walk->listed.count--;
        return slice_trim(slice_of(*walk->listed.items++));
    }
    while (walk->lines.size) {
        struct slice line = slice_trim(slice_split(&walk->lines, '\n'));
        if (line.size && line.data[0] != '#') return line;
    }
    return (struct slice){0};
}

static bool verify(struct authenticator *self, struct slice value, struct error *err) {
    struct bearer *bearer = (struct bearer *)self;
    const char *scheme = bearer->settings->scheme;
    struct slice offered;
    if (!value.size)
        return error_set(err, ERROR_INPUT, "the request has no token; send it in the header %s",
                         self->header);
    if (!secret_after_scheme(value, scheme, &offered))
        return error_set(err, ERROR_INPUT, "the header %s must start with %s", self->header, scheme);
    bool known = false;
    pthread_mutex_lock(&bearer->lock);
    struct token_walk walk = walk_tokens(bearer);
    for (struct slice token; (token = next_token(&walk)).size;) known |= secrets_equal(token, offered);
    pthread_mutex_unlock(&bearer->lock);
    return known || error_set(err, ERROR_INPUT, "the token is wrong");
}

static bool present(struct authenticator *self, struct buffer *value, struct error *err) {
    struct bearer *bearer = (struct bearer *)self;
    const char *scheme = bearer->settings->scheme;
    pthread_mutex_lock(&bearer->lock);
    struct token_walk walk = walk_tokens(bearer);
    struct slice token = next_token(&walk);
    bool usable = token.size && is_printable(token, ' ');
    if (usable) buffer_printf(value, "%s%s%.*s", scheme, *scheme ? " " : "", SLICE_ARGS(token));
    pthread_mutex_unlock(&bearer->lock);
    if (!usable)
        return error_set(err, ERROR_RETRYABLE, "%s holds no token in printable ASCII", bearer->file.path);
    return !value->failed || error_no_memory(err);
}

static bool start(struct component *self, struct error *err) {
    const struct bearer_settings *own = self->settings;
    struct bearer *bearer = self->state = malloc(sizeof *bearer);
    if (!bearer) return error_no_memory(err);
    *bearer = (struct bearer){
        .authenticator = {own->header, *own->scheme ? own->scheme : "Bearer", verify, present},
        .settings = own,
        .file = {.path = own->filename, .source = self->id},
    };
    pthread_mutex_init(&bearer->lock, NULL);
    return secret_file_load(&bearer->file, err) || error_wrap(err, "filename");
}

static void destroy(struct component *self) {
    struct bearer *bearer = self->state;
    if (!bearer) return;
    secret_file_free(&bearer->file);
    pthread_mutex_destroy(&bearer->lock);
    free(bearer);
}

const struct component_type bearertokenauth_extension = {
    .kind = COMPONENT_EXTENSION,
    .name = "bearertokenauth",
    .help = "A token that receivers ask for, or that exporters send. Name it in their auth.authenticator.",
    .settings = {rows, sizeof(struct bearer_settings), validate},
    .start = start,
    .destroy = destroy,
};
