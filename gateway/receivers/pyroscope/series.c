#include "receivers/pyroscope/pyroscope.h"

static bool set_text(struct pyroscope_series *series, struct slice key, struct slice text,
                     struct error *err) {
    if (!series->resource && !(series->resource = resource_new())) return error_no_memory(err);
    return ingress_set_attribute(series->resource, key, value_string(text), err);
}

bool series_add_label(struct pyroscope_series *series, struct slice name, struct slice value,
                      struct error *err) {
    if (slice_is(name, "__name__")) series->family = value;
    if (!name.size || !value.size || slice_is(name, "__name__") || slice_is(name, "__delta__")) return true;
    return set_text(series, slice_is(name, "service_name") ? SLICE("service.name") : name, value, err);
}

bool series_list_labels(struct resource *resource, struct error *err) {
    struct buffer list = {0};
    VECTOR_EACH(attribute, &resource->attributes) {
        if (!slice_is(attribute->key, "service.name"))
            buffer_printf(&list, "%s%.*s", list.size ? "," : "", SLICE_ARGS(attribute->key));
    }
    bool ok = (!list.failed || error_no_memory(err)) &&
              (!list.size || ingress_set_attribute(resource, SLICE(RESOURCE_SENDER_LABELS),
                                                   value_string(buffer_slice(&list)), err));
    buffer_free(&list);
    return ok;
}

bool series_finish(struct pyroscope_series *series, const struct pyroscope_request *received,
                   struct error *err) {
    if (!resource_text(series->resource, "service.name").size &&
        !set_text(series, SLICE("service.name"), SLICE("unknown_service"), err))
        return false;
    return series_list_labels(series->resource, err) &&
           ingress_stamp(&received->settings->ingress, received->incoming, series->resource, err);
}

void series_free(struct pyroscope_series *series) {
    resource_release(series->resource);
}

bool series_emit(const struct pyroscope_series *series, struct pyroscope_request *received,
                 struct batch *batch, struct error *err) {
    struct message message = {
        .payload = PAYLOAD_PROFILES, .batch = batch, .resource = resource_retain(series->resource)};
    bool ok = batch_check(batch, err);
    if (ok && batch_sample_rows(batch)) return parse_emit(received->parsing, &message, err);
    message_release(&message);
    return ok;
}

bool pyroscope_unpack_pprof(struct pyroscope_request *received, struct slice packed, struct slice *plain,
                            struct error *err) {
    return ingress_part(&received->settings->ingress, received->parsing, packed, &received->room, plain,
                        err) &&
           parse_reserve(received->parsing, plain->size, err);
}

bool series_emit_pprof(const struct pyroscope_series *series, struct pyroscope_request *received,
                       struct slice packed, const struct pprof_read_options *options, struct error *err) {
    struct slice plain;
    struct batch *batch;
    return pyroscope_unpack_pprof(received, packed, &plain, err) && pprof_read(plain, options, &batch, err) &&
           series_emit(series, received, batch, err);
}
