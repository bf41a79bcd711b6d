#include "pipeline/api/access.h"

static bool validate_tenant(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct tenant_settings *own = settings;
    struct tenant tenant;
    return tenant_set(&tenant, slice_of(own->fixed), err) || error_wrap(err, "fixed");
}

static const struct setting tenant_rows[] = {
    {SETTING("header", SETTING_STRING, struct tenant_settings, header), .preset = "X-Scope-OrgID",
     .help = "The header that names a request's tenant."},
    {SETTING("required", SETTING_BOOL, struct tenant_settings, required), .preset = "false",
     .help = "Refuses a request that names no tenant."},
    {SETTING("fixed", SETTING_STRING, struct tenant_settings, fixed),
     .help = "The tenant of every request. One that names another is refused."},
    {0},
};

const struct setting_group tenant_group = {tenant_rows, sizeof(struct tenant_settings), validate_tenant};
const struct setting_group server_group = {.rows = server_settings_table,
                                           .size = sizeof(struct server_settings)};
const struct setting_group auth_group = {.rows = auth_settings_table, .size = sizeof(struct auth_settings)};

bool access_find_authenticator(const struct component *owner, const struct auth_settings *settings,
                               struct authenticator **authenticator, struct error *err) {
    const struct component *extension = component_extension(owner, settings->authenticator);
    *authenticator = extension ? extension->state : NULL;
    return !*authenticator || (*authenticator)->verify ||
           error_set(err, ERROR_INPUT,
                     "auth.authenticator: %s is set up for exporters only; give it htpasswd", extension->id);
}

bool access_check_credentials(struct authenticator *authenticator, const struct request *request,
                              struct reply *denial, struct error *err) {
    if (!authenticator ||
        authenticator->verify(authenticator, request_header(request, authenticator->header), err))
        return true;
    *denial = (struct reply){.status = 503};
    if (err->kind == ERROR_INPUT)
        *denial = (struct reply){
            .status = 401, .header_name = "www-authenticate", .header_value = authenticator->challenge};
    return false;
}

int access_find_tenant(const struct tenant_settings *settings, const struct request *request,
                       struct tenant *tenant, struct error *err) {
    struct slice named = request_header(request, settings->header ? settings->header : ""),
                 fixed = slice_of(settings->fixed);
    if (fixed.size && named.size && !slice_equal(named, fixed)) {
        error_set(err, ERROR_INPUT, "%s names a tenant that this endpoint does not serve", settings->header);
        return 403;
    }
    if (settings->required && !named.size && !fixed.size) {
        error_set(err, ERROR_INPUT, "the request names no tenant; send the header %s", settings->header);
        return 401;
    }
    return tenant_set(tenant, fixed.size ? fixed : named, err) ? 200 : 400;
}
