#include "receivers/ingress.h"

static const struct setting rows[] = {
    {SETTING("endpoint", SETTING_STRING, struct ingress_settings, endpoint),
     .help = "Where it listens, as host:port. With no host, on every interface. Receivers may share one."},
    {SETTING("auth", SETTING_GROUP, struct ingress_settings, auth), .group = &auth_group,
     .help = "Asks each request for credentials."},
    {SETTING("tenant", SETTING_GROUP, struct ingress_settings, tenant), .group = &tenant_group,
     .help = "Whose data a request holds."},
    {SETTING("sender_attribute", SETTING_STRING, struct ingress_settings, sender_attribute),
     .help = "A resource attribute, such as k8s.pod.ip, that gets the sender's IP address unless it is set "
             "already."},
    {SETTING("max_inflated_size", SETTING_SIZE, struct ingress_settings, max_inflated_size),
     .preset = "128MiB", .min = 1, .max = 4 * GIB, .help = "The most that a compressed body may unpack to."},
    {.type = SETTING_INLINE, .offset = offsetof(struct ingress_settings, server), .group = &server_group},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct ingress_settings *own = settings;
    return server_check_endpoint(own->endpoint, err) || error_wrap(err, "endpoint");
}

const struct setting_group ingress_group = {rows, sizeof(struct ingress_settings), validate};
