#include "receivers/pyroscope/pyroscope.h"

static bool set_text(struct series *series, struct slice key, struct slice text, struct error *err) {
    if (!series->resource && !(series->resource = resource_new())) return error_no_memory(err);
    return ingress_set_attribute(series->resource, key, value_string(text), err);
}

bool series_add_label(struct series *series, struct slice name, struct slice value, struct error *err) {
    if (slice_is(name, "__name__")) series->family = value;
    if (!name.size || !value.size || slice_is(name, "__name__") || slice_is(name, "__delta__")) return true;
    return set_text(series, slice_is(name, "service_name") ? SLICE("service.name") : name, value, err);
}

bool series_finish(struct series *series, const struct pyroscope_job *job, struct error *err) {
    if (!resource_text(series->resource, "service.name").size &&
        !set_text(series, SLICE("service.name"), SLICE("unknown_service"), err))
        return false;
    struct buffer list = {0};
    VECTOR_EACH(attribute, &series->resource->attributes) {
        if (!slice_is(attribute->key, "service.name"))
            buffer_printf(&list, "%s%.*s", list.size ? "," : "", SLICE_ARGS(attribute->key));
    }
    bool ok = (!list.failed || error_no_memory(err)) &&
              (!list.size || set_text(series, SLICE(RESOURCE_SENDER_LABELS), buffer_slice(&list), err)) &&
              ingress_stamp(&job->settings->ingress, job->upload, series->resource, err);
    buffer_free(&list);
    return ok;
}

void series_free(struct series *series) {
    resource_release(series->resource);
}

bool series_emit(const struct series *series, struct pyroscope_job *job, struct batch *batch,
                 struct error *err) {
    struct message message = {
        .payload = PAYLOAD_PROFILES, .batch = batch, .resource = resource_retain(series->resource)};
    bool ok = batch_check(batch, err);
    if (ok && batch_sample_rows(batch)) return intake_emit(job->intake, &message, err);
    message_release(&message);
    return ok;
}

/* Pyroscope files Go's and Python's heap columns under one name, when the sender gives none. */
static void name_heap_profiles(struct batch *batch) {
    VECTOR_EACH(each, &batch->profiles) {
        struct profile_type *type = &(*each)->type;
        struct slice name = dictionary_string(&batch->dictionary, type->type);
        bool is_heap = slice_starts_with(name, SLICE("alloc_")) || slice_starts_with(name, SLICE("inuse_")) ||
                       slice_is(name, "space") || slice_is(name, "objects");
        if (!type->family && is_heap)
            type->family = dictionary_add_string(&batch->dictionary, SLICE("memory"));
    }
}

bool series_emit_pprof(const struct series *series, struct pyroscope_job *job, struct slice packed,
                       const struct pprof_read_options *options, struct error *err) {
    struct slice plain;
    struct batch *batch;
    if (!ingress_part(&job->settings->ingress, job->intake, packed, &job->room, &plain, err) ||
        !intake_reserve(job->intake, plain.size, err) || !pprof_read(plain, options, &batch, err))
        return false;
    name_heap_profiles(batch);
    return series_emit(series, job, batch, err);
}
