#include "base/text.h"
#include "net/server/listener.h"
#include "settings/setting.h"

#include <assert.h>

static bool validate_tls(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    return tls_settings_check(settings, TLS_SERVER, err);
}

static const struct setting_group tls_group = {tls_server_settings, sizeof(struct tls_settings),
                                               validate_tls};

const struct setting server_settings_table[] = {
    {SETTING("tls", SETTING_GROUP, struct server_settings, tls), .group = &tls_group,
     .help = "TLS is on once it has a certificate and its key."},
    {SETTING("max_request_body_size", SETTING_SIZE, struct server_settings, max_body_size), .preset = "64MiB",
     .min = 1, .max = 4 * GIB, .help = "The largest body, as sent."},
    {SETTING("max_header_size", SETTING_SIZE, struct server_settings, max_header_size), .preset = "64KiB",
     .min = 256, .max = MIB, .help = "The most that a request's URL and headers may hold together."},
    {SETTING("max_connections", SETTING_INT, struct server_settings, max_connections), .preset = "16384",
     .min = 1, .max = 1000000, .help = "Open connections, for each address of the endpoint."},
    {SETTING("max_concurrent_streams", SETTING_INT, struct server_settings, max_concurrent_streams),
     .preset = "100", .min = 1, .max = 10000, .help = "Open requests on one HTTP/2 connection."},
    {SETTING("max_stream_resets", SETTING_INT, struct server_settings, max_stream_resets), .preset = "500",
     .min = 1, .max = 1000, .help = "Requests that one HTTP/2 connection may cancel in 10 seconds."},
    {SETTING("read_header_timeout", SETTING_DURATION, struct server_settings, read_header_timeout_ns),
     .preset = "30s", .min = NS_PER_MS,
     .help = "The time for the TLS handshake, and for a request's headers."},
    {SETTING("read_timeout", SETTING_DURATION, struct server_settings, read_timeout_ns), .preset = "1m",
     .min = NS_PER_MS, .help = "The time for a request's body."},
    {SETTING("write_timeout", SETTING_DURATION, struct server_settings, write_timeout_ns), .preset = "30s",
     .min = NS_PER_MS, .help = "The time that a client has to take its reply."},
    {SETTING("idle_timeout", SETTING_DURATION, struct server_settings, idle_timeout_ns), .preset = "2m",
     .min = NS_PER_MS, .help = "How long a connection stays open with no request."},
    {0},
};

struct server_settings server_settings_with_defaults(const struct server_settings *settings) {
    struct server_settings filled = settings ? *settings : (struct server_settings){0};
    for (const struct setting *row = server_settings_table; row->type != SETTING_END; row++) {
        int64_t *field = (int64_t *)((char *)&filled + row->offset);
        if (!row->preset || *field) continue;
        struct slice preset = slice_of(row->preset);
        bool parsed =
            row->type == SETTING_DURATION ? duration_parse(preset, field) : text_parse_size(preset, field);
        assert(parsed);
    }
    return filled;
}

const struct setting auth_settings_table[] = {
    {SETTING("authenticator", SETTING_EXTENSION, struct auth_settings, authenticator),
     .choices = (const char *const[]){"bearertokenauth", "basicauth", NULL},
     .help = "The ID of a bearertokenauth or basicauth extension."},
    {0},
};
