#include "receivers/ingress.h"

#include "base/text.h"
#include "net/grpc.h"

#include <assert.h>
#include <stdio.h>

/* A request between its headers and its reply. A reload may close the ingress meanwhile. */
struct ingress_visit {
    struct request *request;
    const struct ingress_route *route;
    struct ingest_request *incoming; /* NULL once submitted. */
    size_t charged;
    bool submitted, over_budget;
    struct response refusal; /* The budget's, if it refused the body. */
};

static const struct ingress_route *route_for(const struct ingress *ingress, const struct request *request) {
    const struct ingress_route *route = ingress->routes;
    while (!slice_is(request->path, route->path)) route++;
    return route;
}

static int status_of(const struct response *response) {
    static const int statuses[] = {
        [RESPONSE_OK] = 200,          [RESPONSE_PARTIAL] = 200,     [RESPONSE_BAD_INPUT] = 400,
        [RESPONSE_TOO_LARGE] = 413,   [RESPONSE_NO_PIPELINE] = 404, [RESPONSE_THROTTLED] = 429,
        [RESPONSE_UNAVAILABLE] = 503,
    };
    return statuses[response->status];
}

void ingress_word_plainly(const struct request *request, const struct response *response, struct reply *reply,
                          struct buffer *storage) {
    (void)request, (void)response;
    buffer_append(storage, reply->body);
    if (storage->size) buffer_byte(storage, '\n');
    reply->body = buffer_slice(storage);
}

bool ingress_has_read_body(const struct request *request) {
    return request->account && ((const struct ingress_visit *)request->account)->submitted;
}

static void answer(const struct ingress_route *route, struct request *request,
                   const struct response *response, struct reply reply) {
    struct buffer text = {0}, storage = {0};
    if (response->status != RESPONSE_OK) utf8_append_repaired(&text, slice_of(response->text));
    reply.body = buffer_slice(&text);
    if (reply.status == 429 || reply.status == 503)
        reply.retry_after_ns = response->retry_after_ns ? response->retry_after_ns : NS_PER_S;
    if (!request->is_grpc || reply.status == 200) route->word(request, response, &reply, &storage);
    request_reply(request, &reply);
    buffer_free(&text);
    buffer_free(&storage);
}

static void on_response(void *context, const struct response *response) {
    const struct ingress_visit *visit = context;
    answer(visit->route, visit->request, response, (struct reply){.status = status_of(response)});
}

static void turn_away(const struct ingress *ingress, struct request *request, struct reply reply,
                      const char *text) {
    const struct ingress_route *route = route_for(ingress, request);
    struct response response = {.status = RESPONSE_BAD_INPUT};
    snprintf(response.text, sizeof response.text, "%s", text);
    receiver_refused(ingress->owner, route->signal, request->peer, text);
    answer(route, request, &response, reply);
}

static void drop_upload(struct ingress_visit *visit) {
    ingest_cancel(visit->incoming);
    visit->incoming = NULL;
}

static void refuse(void *context, struct request *request, int status, const char *text) {
    struct ingress_visit *visit = request->account;
    if (visit) drop_upload(visit);
    if (visit && visit->over_budget)
        on_response(visit, &visit->refusal);
    else
        turn_away(context, request, (struct reply){.status = status}, text);
}

static bool charge(struct request *request, size_t extra) {
    struct ingress_visit *visit = request->account;
    visit->charged += extra;
    visit->over_budget = !ingest_reserve(visit->incoming, visit->charged, &visit->refusal);
    return !visit->over_budget;
}

static void settle(struct request *request) {
    drop_upload(request->account);
    free(request->account);
}

static bool check_credentials(const struct ingress *ingress, struct request *request) {
    struct reply denial;
    struct error err;
    if (access_check_credentials(ingress->authenticator, request, &denial, &err)) return true;
    turn_away(ingress, request, denial, err.text);
    return false;
}

static int find_compression(const struct request *request, enum compression *compression, struct error *err) {
    static const struct {
        const char *name;
        enum compression kind;
    } known[] = {
        {"", COMPRESSION_NONE},       {"identity", COMPRESSION_NONE}, {"gzip", COMPRESSION_GZIP},
        {"x-gzip", COMPRESSION_GZIP}, {"zstd", COMPRESSION_ZSTD},     {"deflate", COMPRESSION_ZLIB},
        {"zlib", COMPRESSION_ZLIB},   {"lz4", COMPRESSION_LZ4},
    };
    struct slice name = request_header(request, request->is_grpc ? "grpc-encoding" : "content-encoding");
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        *compression = known[i].kind;
        if (slice_is_ignoring_case(name, known[i].name)) return 200;
    }
    error_set(err, ERROR_INPUT, "the compression \"%.*s\" is not supported; use gzip, zstd, deflate or lz4",
              SLICE_ARGS(utf8_head(name, 40)));
    return 415;
}

static int fill_upload(const struct ingress_visit *visit, struct error *err) {
    struct ingest_request *incoming = visit->incoming;
    int status = find_compression(visit->request, &incoming->compression, err);
    if (status == 200) status = visit->route->prepare(visit->request, incoming, err);
    if (visit->request->is_grpc) incoming->format |= INGRESS_GRPC;
    if (status != 200 || !incoming->parameters.failed) return status;
    error_no_memory(err);
    return 503;
}

static bool admit(void *context, struct request *request) {
    const struct ingress *ingress = context;
    if (!check_credentials(ingress, request)) return false;
    struct tenant tenant = {0};
    struct error err;
    int status = access_find_tenant(&ingress->settings->tenant, request, &tenant, &err);
    if (status != 200) {
        turn_away(ingress, request, (struct reply){.status = status}, err.text);
        return false;
    }
    struct ingress_visit *visit = calloc(1, sizeof *visit);
    if (!visit) {
        turn_away(ingress, request, (struct reply){.status = 503}, "out of memory");
        return false;
    }
    visit->request = request;
    visit->route = route_for(ingress, request);
    request->account = visit;
    request->charge = charge;
    request->settle = settle;
    struct ingest_head head = {.signal = visit->route->signal,
                               .sender = request->peer,
                               .tenant = &tenant,
                               .size = (size_t)MAX(request->declared_size, 0),
                               .is_from_client = true};
    visit->incoming = ingest_begin(ingress->owner, head, &visit->refusal);
    if (!visit->incoming) {
        on_response(visit, &visit->refusal);
        return false;
    }
    status = fill_upload(visit, &err);
    if (status != 200) refuse(context, request, status, err.text);
    return status == 200;
}

static void handle(void *context, struct request *request) {
    (void)context;
    struct ingress_visit *visit = request->account;
    struct ingest_request *incoming = visit->incoming;
    visit->incoming = NULL;
    visit->submitted = true;
    incoming->body = request->body;
    request->body = (struct buffer){0};
    ingest_submit(incoming, on_response, visit);
}

struct ingress *ingress_open(struct component *owner, const struct ingress_settings *settings,
                             const struct ingress_route *routes, struct error *err) {
    return ingress_open_with_fallbacks(owner, settings, routes, INGRESS_MOST_ROUTES, err);
}

struct ingress *ingress_open_with_fallbacks(struct component *owner, const struct ingress_settings *settings,
                                            const struct ingress_route *routes, size_t own_count,
                                            struct error *err) {
    struct authenticator *authenticator;
    if (!access_find_authenticator(owner, &settings->auth, &authenticator, err)) return NULL;
    struct ingress *ingress = malloc(sizeof *ingress);
    if (!ingress) {
        error_no_memory(err);
        return NULL;
    }
    *ingress = (struct ingress){
        .owner = owner, .settings = settings, .routes = routes, .authenticator = authenticator};
    for (size_t i = 0; routes[i].path; i++) {
        assert(i < INGRESS_MOST_ROUTES);
        ingress->hooks[i] = (struct route){"POST", routes[i].path, admit, handle, refuse, i >= own_count};
    }
    struct binding_options options = {owner->id, settings->endpoint, &settings->server, ingress->hooks,
                                      ingress};
    if ((ingress->binding = server_bind(owner->server, &options, err))) return ingress;
    free(ingress);
    return NULL;
}

void ingress_close(struct ingress *ingress) {
    if (!ingress) return;
    server_unbind(ingress->binding);
    free(ingress);
}

void ingress_stop_component(struct component *self) {
    ingress_close(self->state);
    self->state = NULL;
}
