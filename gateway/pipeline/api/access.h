/* pipeline/api/access.h: who may use a listener, and for which tenant. The receivers and the viewer share it.
 */
#pragma once

#include "net/server/server.h"
#include "pipeline/api/component.h"

struct tenant_settings {
    const char *header, *fixed;
    bool required;
};

extern const struct setting_group tenant_group, auth_group, server_group;

/* `*authenticator` is NULL if `settings` names no authenticator. */
bool access_find_authenticator(const struct component *owner, const struct auth_settings *settings,
                               struct authenticator **authenticator, struct error *err);

/* Accepts a NULL authenticator. After a false, `denial` has the reply's status and header, and `err` its
 * text. */
bool access_check_credentials(struct authenticator *authenticator, const struct request *request,
                              struct reply *denial, struct error *err);

/* Gives 200, or the status of a refusal whose text is in `err`. */
int access_find_tenant(const struct tenant_settings *settings, const struct request *request,
                       struct tenant *tenant, struct error *err);
