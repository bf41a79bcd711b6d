/* The lists that lead to a profile: services and labels. */
#include "extensions/viewer/query.h"

static void write_texts(struct buffer *out, const char *key, struct store_texts texts) {
    json_open(out, key, '[');
    for (size_t i = 0; i < texts.count; i++) json_text(out, NULL, texts.items[i]);
    json_close(out, ']');
}

static void write_types(struct buffer *out, const struct store_service *service) {
    json_open(out, "types", '[');
    for (size_t i = 0; service && i < service->type_count; i++) json_text(out, NULL, service->types[i].name);
    json_close(out, ']');
}

bool query_services(struct query *query, struct error *err) {
    const struct store_service *services;
    size_t count;
    if (!store_services(query->reader, &query->own.selection, &services, &count, err)) return false;
    struct buffer *out = &query->out;
    json_open(out, "services", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(out, NULL, '{');
        json_text(out, "name", services[i].name);
        answer_instant(out, "first_us", services[i].first_ns);
        answer_instant(out, "last_us", services[i].last_ns);
        json_number(out, "jvms", (int64_t)MAX(services[i].instance_count, 1));
        json_flag(out, "has_spans", services[i].has_spans);
        write_types(out, &services[i]);
        json_close(out, '}');
    }
    json_close(out, ']');
    return true;
}

bool query_labels(struct query *query, struct error *err) {
    const struct store_service *services;
    const struct store_label *labels;
    size_t service_count, count;
    if (!store_services(query->reader, &query->own.selection, &services, &service_count, err) ||
        !store_labels(query->reader, &query->own.selection, &labels, &count, err))
        return false;
    struct buffer *out = &query->out;
    write_types(out, service_count ? services : NULL);
    json_open(out, "labels", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(out, NULL, '{');
        json_text(out, "key", labels[i].key);
        write_texts(out, "values", labels[i].values);
        json_flag(out, "of_resource", labels[i].of_resource);
        json_flag(out, "truncated", labels[i].has_more_values);
        json_close(out, '}');
    }
    json_close(out, ']');
    return true;
}
