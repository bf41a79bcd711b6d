/* The push API: series 1 {labels 1 {name 1, value 2}, samples 2 {raw_profile 1}}. */
#include "base/base64.h"
#include "base/clock.h"
#include "formats/otlp/attributes.h"
#include "formats/otlp/nesting.h"
#include "receivers/pyroscope/pyroscope.h"

#include <json.h>

#define MOST_PROFILES 16384
/* What json-c may allocate for one value, however short its text. */
#define JSON_VALUE_COST KIB

struct push_tally {
    size_t taken, failed;
    struct error first_fault;
};

/* One bad profile does not cost the others. Gives false if the whole request must fail. */
static bool note(struct push_tally *tally, bool ok, const struct error *err) {
    if (!ok && err->kind != ERROR_INPUT && err->kind != ERROR_DAMAGED && err->kind != ERROR_TOO_LARGE)
        return false;
    if (!ok && !tally->failed) tally->first_fault = *err;
    *(ok ? &tally->taken : &tally->failed) += 1;
    return true;
}

static bool read_labels(struct slice bytes, const struct pyroscope_request *received,
                        struct pyroscope_series *series, struct error *err) {
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(1, WIRE_BYTES) &&
            !series_add_label(series, otlp_field_bytes(field.bytes, 1), otlp_field_bytes(field.bytes, 2),
                              err))
            return false;
    if (in.failed) return error_set(err, ERROR_INPUT, "a series is not valid protobuf");
    return series_finish(series, received, err);
}

static bool push_series(struct pyroscope_request *received, struct slice bytes, struct push_tally *tally,
                        struct error *err) {
    struct pyroscope_series series = {0};
    bool labelled = read_labels(bytes, received, &series, err), ok = labelled || note(tally, false, err);
    int64_t now_ns = clock_epoch_ns();
    struct pprof_read_options options = {series.family, now_ns, now_ns};
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; labelled && ok && wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(2, WIRE_BYTES))
            ok = note(tally,
                      series_emit_pprof(&series, received, otlp_field_bytes(field.bytes, 1), &options, err),
                      err);
    series_free(&series);
    return ok;
}

static bool check_outline(struct slice request, struct error *err) {
    size_t count = 0;
    struct cursor in = cursor_over(request);
    for (struct wire_field series; wire_next(&in, &series);) {
        size_t profiles = 0;
        struct cursor fields = cursor_over(series.bytes);
        for (struct wire_field field; wire_next(&fields, &field);)
            profiles += field.tag == WIRE_TAG(2, WIRE_BYTES);
        count += MAX(profiles, 1);
    }
    if (in.failed)
        return error_set(err, ERROR_INPUT, "the body is not a PushRequest in protobuf, or is cut short");
    return count <= MOST_PROFILES ||
           error_set(err, ERROR_TOO_LARGE, "a request may have %d profiles at most", MOST_PROFILES);
}

bool push_parse(struct pyroscope_request *received, struct slice request, struct error *err) {
    if (!check_outline(request, err)) return false;
    struct push_tally tally = {0};
    struct cursor in = cursor_over(request);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(1, WIRE_BYTES) && !push_series(received, field.bytes, &tally, err))
            return false;
    if (!tally.failed) return true;
    *err = tally.first_fault;
    if (!tally.taken) return false;
    error_wrap(err, "%zu of %zu profiles could not be read", tally.failed, tally.failed + tally.taken);
    parse_reject(received->parsing, tally.failed, err->text);
    return true;
}

static struct slice text_in(json_object *object, const char *key) {
    json_object *value = json_object_object_get(object, key);
    if (!json_object_is_type(value, json_type_string)) return (struct slice){0};
    return slice_from(json_object_get_string(value), (size_t)json_object_get_string_len(value));
}

/* NULL past the end. */
static json_object *item_in(json_object *object, const char *key, size_t position) {
    json_object *list = json_object_object_get(object, key);
    return json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, position) : NULL;
}

static bool write_series(json_object *series, struct buffer *out, struct error *err) {
    size_t start = wire_begin(out, 1);
    json_object *item;
    for (size_t i = 0; (item = item_in(series, "labels", i)); i++) {
        size_t label = wire_begin(out, 1);
        wire_write_bytes(out, 1, text_in(item, "name"));
        wire_write_bytes(out, 2, text_in(item, "value"));
        wire_end(out, label);
    }
    for (size_t i = 0; (item = item_in(series, "samples", i)); i++) {
        struct slice encoded = text_in(item, "rawProfile");
        size_t sample = wire_begin(out, 2), profile = wire_begin(out, 1);
        if (!base64_append_decoded(out, encoded.size ? encoded : text_in(item, "raw_profile")))
            return error_set(err, ERROR_INPUT, "rawProfile is not base64");
        wire_end(out, profile);
        wire_end(out, sample);
    }
    wire_end(out, start);
    return !out->failed || error_no_memory(err);
}

bool push_parse_json(struct pyroscope_request *received, struct slice json, struct error *err) {
    size_t values = 1;
    for (size_t i = 0; i < json.size; i++)
        values += json.data[i] == ',' || json.data[i] == '{' || json.data[i] == '[';
    if (json.size > INT32_MAX) return error_set(err, ERROR_TOO_LARGE, "a JSON body may have 2 GiB at most");
    if (!parse_reserve(received->parsing, 3 * json.size + values * JSON_VALUE_COST, err)) return false;
    json_tokener *tokener = json_tokener_new_ex(otlp_nesting().json_depth + 1);
    if (!tokener) return error_no_memory(err);
    json_object *root =
                    json_tokener_parse_ex(tokener, json.size ? (const char *)json.data : "", (int)json.size),
                *series;
    bool too_deep = json_tokener_get_error(tokener) == json_tokener_error_depth;
    json_tokener_free(tokener);
    if (too_deep)
        return error_set(err, ERROR_TOO_LARGE,
                         "the JSON is nested deeper than the limit of %d (service.max_json_depth)",
                         otlp_nesting().json_depth);
    bool ok = json_object_is_type(json_object_object_get(root, "series"), json_type_array) ||
              error_set(err, ERROR_INPUT, "the body is not a JSON object with a list \"series\"");
    struct buffer protobuf = {0};
    for (size_t i = 0; ok && (series = item_in(root, "series", i)); i++)
        ok = write_series(series, &protobuf, err);
    json_object_put(root);
    ok = ok && push_parse(received, buffer_slice(&protobuf), err);
    buffer_free(&protobuf);
    return ok;
}
