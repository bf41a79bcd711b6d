/* extensions/health_check.c: liveness and readiness over HTTP. It answers on the loop thread, which no
 * backend and no load of requests can hold up. */
#include "net/server/server.h"
#include "pipeline/runtime/gateway.h"

struct health_settings {
    const char *endpoint, *path, *liveness_path;
};

struct health {
    struct route routes[3];
    struct binding *binding;
};

static const struct setting rows[] = {
    {SETTING("endpoint", SETTING_STRING, struct health_settings, endpoint), .preset = "localhost:13133",
     .help = "The address to listen on. Kubernetes probes need `0.0.0.0:13133`."},
    {SETTING("path", SETTING_STRING, struct health_settings, path), .preset = "/",
     .help = "Readiness: 200 while the gateway wants data, and 503 while it starts or shuts down."},
    {SETTING("liveness_path", SETTING_STRING, struct health_settings, liveness_path), .preset = "/livez",
     .help = "Liveness: 200 for as long as the gateway listens."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct health_settings *own = settings;
    if (!server_check_endpoint(own->endpoint, err)) return error_wrap(err, "endpoint");
    if (own->path[0] != '/') return error_set(err, ERROR_INPUT, "path: it must start with /");
    if (own->liveness_path[0] != '/')
        return error_set(err, ERROR_INPUT, "liveness_path: it must start with /");
    return strcmp(own->path, own->liveness_path) != 0 ||
           error_set(err, ERROR_INPUT, "path: it must differ from liveness_path");
}

static void answer(struct request *request, int status, const char *json) {
    request_reply(request, &(struct reply){
                               .status = status, .content_type = "application/json", .body = slice_of(json)});
}

static void answer_readiness(void *context, struct request *request) {
    bool ready = gateway_is_ready(context);
    answer(request, ready ? 200 : 503,
           ready ? "{\"status\":\"Server available\"}\n" : "{\"status\":\"Server not available\"}\n");
}

static void answer_liveness(void *context, struct request *request) {
    (void)context;
    answer(request, 200, "{\"status\":\"Server alive\"}\n");
}

static bool start(struct component *self, struct error *err) {
    const struct health_settings *own = self->settings;
    struct health *health = self->state = calloc(1, sizeof *health);
    if (!health) return error_no_memory(err);
    health->routes[0] = (struct route){.method = "GET", .path = own->path, .handle = answer_readiness};
    health->routes[1] =
        (struct route){.method = "GET", .path = own->liveness_path, .handle = answer_liveness};
    struct binding_options options = {
        .name = self->id, .endpoint = own->endpoint, .routes = health->routes, .context = self};
    health->binding = server_bind(self->server, &options, err);
    if (health->binding) server_give_priority(health->binding);
    return health->binding;
}

static void stop(struct component *self) {
    server_unbind(((struct health *)self->state)->binding);
}

static void destroy(struct component *self) {
    free(self->state);
}

const struct component_type health_check_extension = {
    .kind = COMPONENT_EXTENSION,
    .name = "health_check",
    .help = "Answers liveness and readiness probes over HTTP.",
    .settings = {rows, sizeof(struct health_settings), validate},
    .start = start,
    .stop = stop,
    .destroy = destroy,
};
