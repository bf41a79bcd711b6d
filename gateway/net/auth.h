/* net/auth.h: what an auth extension offers to receivers and exporters. Any thread may call. */
#pragma once

#include "base/buffer.h"
#include "settings/setting.h"

/* The `auth` block of a receiver or an exporter. */
struct auth_settings {
    const char *authenticator; /* An extension's ID, or NULL. */
};

extern const struct setting auth_settings_table[];

/* The first member of the extension's state. */
struct authenticator {
    const char *header;    /* In lower case: "authorization". */
    const char *challenge; /* For WWW-Authenticate. */

    /* Judges the header's value, which is empty if it was not sent. ERROR_INPUT says why not, with no secret
     * in it. NULL if the extension is not set up for receivers. */
    bool (*verify)(struct authenticator *self, struct slice value, struct error *err);

    /* Appends the header's value. Call it for each request, since a token's file may change.
     * NULL if the extension is not set up for exporters. */
    bool (*present)(struct authenticator *self, struct buffer *value, struct error *err);
};
