#include "app/bench/traces.h"

#include "base/clock.h"
#include "formats/otlp/span.h"

#include <stdio.h>

#define SHORT_TRACE_SPANS 3 /* A request and its two queries. */
#define SHORT_SPAN_NS (400 * NS_PER_US)

enum { REQUEST_GROUPS = 1, GROUP_SCOPES = 2, SCOPE_SPANS = 2 };

static void add_text(struct buffer *span, const char *key, const char *text) {
    otlp_attribute_write(span, OTLP_SPAN_ATTRIBUTES, slice_of(key), value_string(slice_of(text)));
}

static void add_number(struct buffer *span, const char *key, int64_t number) {
    otlp_attribute_write(span, OTLP_SPAN_ATTRIBUTES, slice_of(key), value_int(number));
}

static void start_shape(struct buffer *span, const char *name, enum span_kind kind) {
    wire_write_bytes(span, OTLP_SPAN_NAME, slice_of(name));
    wire_write_varint(span, OTLP_SPAN_KIND, kind);
    wire_write_fixed32(span, OTLP_SPAN_FLAGS, SPAN_FLAG_SAMPLED | SPAN_FLAG_KNOWS_REMOTE);
    add_number(span, "thread.id", 41);
    add_text(span, "thread.name", "http-nio-8080-exec-7");
}

static void shape_request(struct buffer *span, size_t number) {
    char name[32];
    snprintf(name, sizeof name, "GET /api/route-%zu", number);
    const char *route = strchr(name, '/');
    start_shape(span, name, SPAN_KIND_SERVER);
    add_text(span, "http.request.method", "GET");
    add_text(span, "http.route", route);
    add_number(span, "http.response.status_code", 200);
    add_text(span, "url.path", route);
    add_text(span, "url.scheme", "http");
    add_text(span, "server.address", "shop.example");
    add_number(span, "server.port", 8080);
    add_text(span, "client.address", "192.0.2.17");
    add_text(span, "network.peer.address", "192.0.2.17");
    add_number(span, "network.peer.port", 53124);
    add_text(span, "network.protocol.version", "1.1");
    add_text(span, "user_agent.original", "profgate-bench/" PROFGATE_VERSION);
}

static void shape_query(struct buffer *span) {
    start_shape(span, "SELECT shop.orders", SPAN_KIND_CLIENT);
    add_text(span, "db.system", "postgresql");
    add_text(span, "db.name", "shop");
    add_text(span, "db.operation", "SELECT");
    add_text(span, "db.sql.table", "orders");
    add_text(span, "db.statement", "select o.id, o.total, o.placed_at from orders o where o.customer_id = ?");
    add_text(span, "server.address", "db.shop.example");
    add_number(span, "server.port", 5432);
}

bool trace_shapes_make(struct trace_shapes *shapes) {
    *shapes = (struct trace_shapes){0};
    bool failed = false;
    for (size_t i = 0; i < TRACES_ROUTES; i++) {
        shape_request(&shapes->requests[i], i);
        failed |= shapes->requests[i].failed;
    }
    shape_query(&shapes->query);
    otlp_scope_write(&shapes->scope, SLICE("profgate.bench"), SLICE(PROFGATE_VERSION));
    return !failed && !shapes->query.failed && !shapes->scope.failed;
}

void trace_shapes_free(struct trace_shapes *shapes) {
    for (size_t i = 0; i < TRACES_ROUTES; i++) buffer_free(&shapes->requests[i]);
    buffer_free(&shapes->query);
    buffer_free(&shapes->scope);
}

static void invent_id(uint8_t *id, uint64_t seed, uint64_t number) {
    uint64_t value = hash_pair(seed, number);
    memcpy(id, &value, sizeof value);
}

static void invent_trace_id(struct link *link, uint64_t seed) {
    invent_id(link->trace_id, seed, SHORT_TRACE_SPANS);
    invent_id(link->trace_id + sizeof seed, seed, SHORT_TRACE_SPANS + 1);
}

static void write_span(const struct trace_shapes *shapes, const struct play *play,
                       const struct labelled_span *span, size_t route, struct buffer *out) {
    const struct link *link = &span->link;
    bool has_parent =
        !id_is_zero(link->root_id, SPAN_ID_SIZE) && memcmp(link->root_id, link->span_id, SPAN_ID_SIZE) != 0;
    size_t start = wire_begin(out, SCOPE_SPANS);
    wire_write_bytes(out, OTLP_SPAN_TRACE_ID, slice_from(link->trace_id, TRACE_ID_SIZE));
    wire_write_bytes(out, OTLP_SPAN_ID, slice_from(link->span_id, SPAN_ID_SIZE));
    if (has_parent) wire_write_bytes(out, OTLP_SPAN_PARENT_ID, slice_from(link->root_id, SPAN_ID_SIZE));
    wire_write_fixed64(out, OTLP_SPAN_START, (uint64_t)clamped_add(play->start_ns, span->start_ns));
    wire_write_fixed64(out, OTLP_SPAN_END, (uint64_t)clamped_add(play->start_ns, span->end_ns));
    buffer_append(out, buffer_slice(has_parent ? &shapes->query : &shapes->requests[route % TRACES_ROUTES]));
    wire_end(out, start);
}

static struct labelled_span labelled_span(const struct trace_plan *plan, size_t number) {
    struct labelled_span span = plan->replay->spans.items[number];
    span.link = replay_link(plan->replay, &plan->play, span.link);
    if (!id_is_zero(span.link.trace_id, TRACE_ID_SIZE)) return span;
    const uint8_t *root = id_is_zero(span.link.root_id, SPAN_ID_SIZE) ? span.link.span_id : span.link.root_id;
    invent_trace_id(&span.link, hash_pair(hash_bytes(slice_from(root, SPAN_ID_SIZE)), plan->play.salt));
    return span;
}

/* A request comes after its queries, as from an SDK. Counting from the end leaves no query without one. */
static struct labelled_span short_span(const struct trace_plan *plan, size_t number, size_t count) {
    size_t place = (count - 1 - number) % SHORT_TRACE_SPANS, last = number + place;
    uint64_t seed = hash_pair(last, plan->play.salt);
    int64_t end_ns = share_of(plan->replay->duration_ns, (int64_t)last + 1, (int64_t)count + 1);
    struct labelled_span span = {.end_ns = end_ns - (int64_t)place * SHORT_SPAN_NS};
    span.start_ns = span.end_ns - SHORT_SPAN_NS * (place ? 1 : SHORT_TRACE_SPANS + 1);
    invent_trace_id(&span.link, seed);
    invent_id(span.link.span_id, seed, place);
    invent_id(span.link.root_id, seed, 0);
    return span;
}

size_t traces_write(const struct trace_shapes *shapes, const struct trace_plan *plan, size_t part,
                    const struct resource *resource, struct buffer *out) {
    size_t labelled = plan->replay->spans.count, others = plan->total - labelled, written = 0;
    size_t group = wire_begin_large(out, REQUEST_GROUPS);
    otlp_resource_write(out, resource);
    size_t scope = wire_begin_large(out, GROUP_SCOPES);
    buffer_append(out, buffer_slice(&shapes->scope));
    for (size_t i = labelled * part / plan->parts; i < labelled * (part + 1) / plan->parts; i++, written++) {
        struct labelled_span span = labelled_span(plan, i);
        write_span(shapes, &plan->play, &span, i, out);
    }
    for (size_t i = others * part / plan->parts; i < others * (part + 1) / plan->parts; i++, written++) {
        struct labelled_span span = short_span(plan, i, others);
        write_span(shapes, &plan->play, &span, i, out);
    }
    wire_end_large(out, scope);
    wire_end_large(out, group);
    return written;
}
