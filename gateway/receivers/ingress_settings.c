#include "receivers/ingress.h"

#define AT(field) offsetof(struct ingress_settings, field)

static const struct setting rows[] = {
    {.key = "endpoint",
     .type = SETTING_STRING,
     .offset = AT(endpoint),
     .help = "Where it listens, as host:port. With no host, on every interface. Receivers may share one."},
    {.key = "auth",
     .type = SETTING_GROUP,
     .offset = AT(auth),
     .group = &auth_group,
     .help = "Asks each request for credentials."},
    {.key = "tenant",
     .type = SETTING_GROUP,
     .offset = AT(tenant),
     .group = &tenant_group,
     .help = "Whose data a request holds."},
    {.key = "sender_attribute",
     .type = SETTING_STRING,
     .offset = AT(sender_attribute),
     .help = "A resource attribute, such as k8s.pod.ip, that gets the sender's IP address unless it is set "
             "already."},
    {.key = "max_inflated_size",
     .type = SETTING_SIZE,
     .offset = AT(max_inflated_size),
     .preset = "128MiB",
     .min = 1,
     .max = 4 * GIB,
     .help = "The most that a compressed body may unpack to."},
    {.type = SETTING_INLINE, .offset = AT(server), .group = &server_group},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct ingress_settings *own = settings;
    return server_check_endpoint(own->endpoint, err) || error_wrap(err, "endpoint");
}

const struct setting_group ingress_group = {rows, sizeof(struct ingress_settings), validate};
