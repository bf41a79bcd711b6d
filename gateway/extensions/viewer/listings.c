/* The lists that lead to a profile: services, endpoints, requests and labels. */
#include "extensions/viewer/query.h"

static void write_texts(struct buffer *out, const char *key, struct store_texts texts) {
    answer_open(out, key, '[');
    for (size_t i = 0; i < texts.count; i++) answer_text(out, NULL, texts.items[i]);
    buffer_byte(out, ']');
}

static void write_types(struct buffer *out, const struct store_service *service) {
    answer_open(out, "types", '[');
    for (size_t i = 0; service && i < service->type_count; i++)
        answer_text(out, NULL, service->types[i].name);
    buffer_byte(out, ']');
}

bool query_services(struct query *query, struct error *err) {
    const struct store_service *services;
    size_t count;
    if (!store_services(query->reader, &query->own.filter, &services, &count, err)) return false;
    struct buffer *out = &query->out;
    answer_open(out, "services", '[');
    for (size_t i = 0; i < count; i++) {
        answer_open(out, NULL, '{');
        answer_text(out, "name", services[i].name);
        answer_instant(out, "first_us", services[i].first_ns);
        answer_instant(out, "last_us", services[i].last_ns);
        answer_number(out, "jvms", (int64_t)MAX(services[i].instances.count, 1));
        write_types(out, &services[i]);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    return true;
}

bool query_endpoints(struct query *query, struct error *err) {
    const struct store_endpoint *endpoints;
    size_t count;
    if (!store_endpoints(query->reader, &query->own.filter, &endpoints, &count, err)) return false;
    struct buffer *out = &query->out;
    answer_open(out, "endpoints", '[');
    for (size_t i = 0; i < count; i++) {
        const struct store_endpoint *endpoint = &endpoints[i];
        answer_open(out, NULL, '{');
        answer_text(out, "name", endpoint->name);
        answer_number(out, "requests", endpoint->count);
        answer_number(out, "failed", endpoint->failed);
        answer_number(out, "p25_ns", endpoint->p25_ns);
        answer_number(out, "p50_ns", endpoint->p50_ns);
        answer_number(out, "p75_ns", endpoint->p75_ns);
        answer_number(out, "p90_ns", endpoint->p90_ns);
        answer_number(out, "p95_ns", endpoint->p95_ns);
        answer_number(out, "p99_ns", endpoint->p99_ns);
        answer_number(out, "max_ns", endpoint->max_ns);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    return true;
}

bool query_traces(struct query *query, struct error *err) {
    size_t most = (size_t)query->own.limit, count;
    struct store_request *requests = ARENA_NEW(&query->arena, struct store_request, most);
    if (!requests) return error_no_memory(err);
    if (!store_slowest(query->reader, &query->own.filter, most, requests, &count, err)) return false;
    struct buffer *out = &query->out;
    answer_open(out, "traces", '[');
    for (const struct store_request *request = requests; request < requests + count; request++) {
        answer_open(out, NULL, '{');
        answer_id(out, "trace", request->trace_id, TRACE_ID_SIZE);
        answer_id(out, "span", request->span_id, SPAN_ID_SIZE);
        answer_text(out, "name", request->endpoint);
        answer_instant(out, "start_us", request->start_ns);
        answer_number(out, "duration_ns", request->duration_ns);
        answer_flag(out, "failed", request->failed);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    return true;
}

bool query_labels(struct query *query, struct error *err) {
    const struct store_service *services;
    const struct store_label *labels;
    size_t service_count, count;
    if (!store_services(query->reader, &query->own.filter, &services, &service_count, err) ||
        !store_labels(query->reader, &query->own.filter, &labels, &count, err))
        return false;
    struct buffer *out = &query->out;
    write_types(out, service_count ? services : NULL);
    answer_open(out, "labels", '[');
    for (size_t i = 0; i < count; i++) {
        answer_open(out, NULL, '{');
        answer_text(out, "key", labels[i].key);
        write_texts(out, "values", labels[i].values);
        answer_flag(out, "of_resource", labels[i].of_resource);
        answer_flag(out, "truncated", labels[i].has_more_values);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    return true;
}
