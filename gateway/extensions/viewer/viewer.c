/* extensions/viewer/viewer.c: serves the page and its API. docs/viewer-api.md describes the routes. */
#include "viewer/viewer.h"

#include "extensions/viewer/origin.h"
#include "extensions/viewer/query_pool.h"
#include "extensions/viewer/status.h"
#include "pipeline/api/access.h"
#include "pipeline/api/exporter.h"
#include "pipeline/api/jvm_table.h"
#include "pipeline/runtime/gateway.h"

#include <stdio.h>

#define API "/api/v1/"

struct viewer_settings {
    const char *endpoint, *store;
    struct setting_strings allowed_hosts;
    struct auth_settings auth;
    struct tenant_settings tenant;
    struct query_settings queries;
    struct server_settings server;
};

static const struct setting query_rows[] = {
    {SETTING("concurrency", SETTING_INT, struct query_settings, concurrency), .preset = "2", .min = 1,
     .max = QUERY_POOL_MOST_THREADS, .help = "How many run at once. Up to 64 more wait."},
    {SETTING("timeout", SETTING_DURATION, struct query_settings, timeout_ns), .preset = "30s", .min = 1,
     .help = "The longest that one may wait and run."},
    {SETTING("max_samples", SETTING_INT, struct query_settings, max_samples), .preset = "2000000", .min = 1,
     .max = STORE_MOST_PROFILE_ROWS, .help = "The most distinct samples that one may hold in memory."},
    {0},
};

static const struct setting_group query_group = {query_rows, sizeof(struct query_settings), NULL};

static const struct setting rows[] = {
    {SETTING("endpoint", SETTING_STRING, struct viewer_settings, endpoint), .preset = "localhost:4320",
     .help = "Where it listens, as host:port. With no host, on every interface."},
    {SETTING("store", SETTING_STRING, struct viewer_settings, store),
     .help = "The ID of the `store` exporter to show. By default, the first in the pipelines."},
    {SETTING("allowed_hosts", SETTING_STRINGS, struct viewer_settings, allowed_hosts),
     .help = "Names that the Host header may give, besides localhost, IP addresses and the endpoint's own. "
             "`*` matches any text."},
    {SETTING("auth", SETTING_GROUP, struct viewer_settings, auth), .group = &auth_group,
     .help = "Asks each request for credentials. A browser can give those of `basicauth`."},
    {SETTING("tenant", SETTING_GROUP, struct viewer_settings, tenant), .group = &tenant_group,
     .help = "Whose data a request sees."},
    {SETTING("queries", SETTING_GROUP, struct viewer_settings, queries), .group = &query_group,
     .help = "Limits on the requests that read the store."},
    /* No route reads a body. */
    {.type = SETTING_INLINE,
     .offset = offsetof(struct viewer_settings, server),
     .group = &server_group,
     .preset = "{max_request_body_size: 1KiB}"},
    {0},
};

static const struct query_route api_routes[] = {
    {API "services", query_services, {SELECTS_TIME, {0}}},
    {API "endpoints", query_endpoints, {TOPICS_OF_REQUESTS, {"service"}}},
    {API "causes", query_causes, {TOPICS_OF_REQUESTS, {"service"}}},
    {API "traces", query_traces, {TOPICS_OF_REQUESTS | TAKES_LIMIT, {"service"}}},
    {API "latency", query_latency, {TOPICS_OF_REQUESTS | TAKES_POINTS, {"service", "from", "to"}}},
    {API "trace", query_trace, {SELECTS_TRACE, {"trace"}}},
    {API "lanes", query_lanes, {SELECTS_TRACE | SELECTS_SPAN, {"trace", "span"}}},
    {API "labels", query_labels, {SELECTS_SERVICE | SELECTS_TIME, {"service"}}},
    {API "flame", query_flame, {TOPICS_OF_STACKS, {0}}},
    {API "diff", query_flame, {TOPICS_OF_STACKS | TAKES_BASE, {0}}},
    {API "heat", query_heat, {TOPICS_OF_SAMPLES | TAKES_CELLS, {"from", "to"}}},
    {API "threads", query_threads, {TOPICS_OF_SAMPLES | TAKES_POINTS, {"from", "to"}}},
    {API "sampled_requests", query_sampled_requests, {TOPICS_OF_SAMPLES | TAKES_LIMIT, {"service"}}},
    {API "memory", query_memory, {TOPICS_OF_JVMS | TAKES_POINTS, {"service", "from", "to"}}},
    {API "findings", query_findings, {TOPICS_OF_A_BASE | TAKES_LIMIT, {0}}},
    {API "top", query_top, {TOPICS_OF_COSTS | SELECTS_TRACE | SELECTS_SPAN | TAKES_BY, {0}}},
    {API "changes", query_changes, {TOPICS_OF_COSTS | TAKES_SIDES, {0}}},
    {API "query", query_file, {TOPICS_OF_STACKS | EXPORTS_FILE | TAKES_BASE, {0}}},
};

struct viewer {
    struct component *self;
    const struct viewer_settings *settings;
    struct authenticator *authenticator;
    struct query_pool *pool;
    struct binding *binding;
    struct route routes[COUNT_OF(api_routes) + 3];
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct viewer_settings *own = settings;
    return server_check_endpoint(own->endpoint, err) || error_wrap(err, "endpoint");
}

static bool deny(const struct viewer *viewer, struct request *request, struct reply reply, const char *text) {
    /* A browser always tries without credentials first. */
    bool is_first_try = reply.header_name && !request_header(request, viewer->authenticator->header).size;
    if (!is_first_try) log_warn(viewer->self->id, "refused a request from %s: %s", request->peer, text);
    answer_refuse(request, reply, text);
    return false;
}

static void refuse(void *context, struct request *request, int status, const char *text) {
    deny(context, request, (struct reply){.status = status}, text);
}

/* After a false, the request has its reply. It runs once the request is whole, so that the settings which
 * admit it are those that answer it, whatever is reloaded meanwhile. */
static bool admit(const struct viewer *viewer, struct request *request, struct tenant *tenant) {
    const struct viewer_settings *own = viewer->settings;
    struct reply denial = {.status = 403};
    struct error err;
    return (origin_check(request, own->endpoint, &own->allowed_hosts, &err) &&
            access_check_credentials(viewer->authenticator, request, &denial, &err) &&
            (denial.status = access_find_tenant(&own->tenant, request, tenant, &err)) == 200) ||
           deny(viewer, request, denial, err.text);
}

/* Looked up for each request, since a reload may move the store and keep the viewer. NULL if
 * there is none. */
static const char *store_path(const struct viewer *viewer) {
    const struct graph *graph = gateway_graph(viewer->self);
    if (graph->shown_store) return graph->shown_store;
    const char *wanted = viewer->settings->store;
    VECTOR_EACH(slot, &graph->slots) {
        const struct component *component = &(*slot)->instance->component;
        if (component->type->kind != COMPONENT_EXPORTER || !component->type->exporter->store_path) continue;
        if (!wanted || !strcmp(component->id, wanted))
            return component->type->exporter->store_path(component);
    }
    return NULL;
}

static void serve_page(void *context, struct request *request) {
    static const struct fixed_header headers[] = {{"cache-control", "no-cache"},
                                                  {"referrer-policy", "no-referrer"},
                                                  {"cross-origin-opener-policy", "same-origin"},
                                                  {0}};
    struct tenant tenant;
    if (!admit(context, request, &tenant)) return;
    char policy[512];
    snprintf(policy, sizeof policy,
             "default-src 'none'; %s; connect-src 'self'; img-src data:; base-uri 'none'; form-action "
             "'none'; frame-ancestors 'none'",
             viewer_app_policy());
    request_reply(request, &(struct reply){.status = 200,
                                           .content_type = "text/html; charset=utf-8",
                                           .body = viewer_app(),
                                           .header_name = "content-security-policy",
                                           .header_value = policy,
                                           .fixed_headers = headers});
}

static void serve_status(void *context, struct request *request) {
    const struct viewer *viewer = context;
    struct tenant tenant;
    if (!admit(viewer, request, &tenant)) return;
    struct buffer json = {0};
    status_write(viewer->self, slice_of(tenant.name), store_path(viewer), &json);
    answer_send(request, answer_finish_json(request, &json), &json);
    buffer_free(&json);
}

/* A request that is wrong gets its answer at once, and waits for no other. */
static bool prepare(const struct viewer *viewer, struct query *query, struct error *err) {
    query->route = api_routes;
    while (!slice_is(query->request->path, query->route->path)) query->route++;
    if (!query_check(query, err)) return false;
    const char *path = store_path(viewer), *wanted = viewer->settings->store;
    if (!path) {
        query->failure_status = 404;
        return error_set(err, ERROR_INPUT,
                         "no pipeline has the exporter %s; add it to those of profiles and traces",
                         wanted ? wanted : "store");
    }
    query->store_path = strdup(path);
    return query->store_path || error_no_memory(err);
}

static void serve_query(void *context, struct request *request) {
    const struct viewer *viewer = context;
    struct tenant tenant;
    if (!admit(viewer, request, &tenant)) return;
    struct query *query = calloc(1, sizeof *query);
    if (!query) return refuse(context, request, 503, "out of memory");
    query->request = request;
    query->tenant = tenant;
    struct error err;
    if (!prepare(viewer, query, &err)) return query_fail(query, &err);
    query_pool_submit(viewer->pool, query);
}

static bool start(struct component *self, struct error *err) {
    const struct viewer_settings *own = self->settings;
    struct viewer *viewer = self->state = calloc(1, sizeof *viewer);
    if (!viewer) return error_no_memory(err);
    viewer->self = self;
    viewer->settings = own;
    struct route *route = viewer->routes;
    *route++ = (struct route){.method = "GET", .path = "/", .handle = serve_page, .refuse = refuse};
    *route++ =
        (struct route){.method = "GET", .path = API "status", .handle = serve_status, .refuse = refuse};
    for (size_t i = 0; i < COUNT_OF(api_routes); i++)
        *route++ = (struct route){
            .method = "GET", .path = api_routes[i].path, .handle = serve_query, .refuse = refuse};
    jvm_table_watch(self);
    struct binding_options options = {self->id, own->endpoint, &own->server, viewer->routes, viewer};
    return access_find_authenticator(self, &own->auth, &viewer->authenticator, err) &&
           (viewer->pool = query_pool_new(self->id, &own->queries, err)) &&
           (viewer->binding = server_bind(self->server, &options, err));
}

static void stop(struct component *self) {
    struct viewer *viewer = self->state;
    server_unbind(viewer->binding);
    query_pool_free(viewer->pool);
    viewer->pool = NULL;
}

static void destroy(struct component *self) {
    struct viewer *viewer = self->state;
    if (viewer) query_pool_free(viewer->pool);
    free(viewer);
}

const struct component_type viewer_extension = {
    .kind = COMPONENT_EXTENSION,
    .name = "viewer",
    .help = "Serves a web page and a JSON API for what the `store` exporter holds.",
    .settings = {rows, sizeof(struct viewer_settings), validate},
    .start = start,
    .stop = stop,
    .destroy = destroy,
};
