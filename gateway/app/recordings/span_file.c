#include "app/recordings/span_file.h"

#include "base/compression.h"
#include "base/file.h"
#include "formats/otlp/json.h"

#define LARGEST_FILE (4 * GIB)
#define LINE_BYTES (1 * MIB) /* A line is written from at most this much protobuf. */

/* A file exporter may have written other signals between the traces. */
static bool add_json(struct otlp_traces *traces, struct slice json, struct error *err) {
    enum otlp_message kind;
    if (otlp_json_sniff(json, &kind) && kind != OTLP_TRACES_REQUEST) return true;
    struct buffer protobuf = {0};
    bool ok = otlp_from_json(OTLP_TRACES_REQUEST, json, &protobuf, err) &&
              otlp_traces_read(buffer_slice(&protobuf), traces, err);
    buffer_free(&protobuf);
    return ok;
}

static bool add_lines(struct otlp_traces *traces, struct slice rest, struct error *err) {
    size_t bad_lines = 0;
    for (size_t number = 1; rest.size; number++) {
        struct slice line = slice_trim(slice_split(&rest, '\n'));
        struct error fault;
        if (!line.size || add_json(traces, line, &fault)) continue;
        if (!bad_lines++ || fault.kind == ERROR_SYSTEM) {
            *err = fault;
            error_wrap(err, "line %zu", number);
        }
        if (fault.kind == ERROR_SYSTEM) return false;
    }
    if (!bad_lines) return true;
    err->kind = ERROR_DAMAGED;
    return error_wrap(err, "%zu line%s could not be read", bad_lines, bad_lines == 1 ? "" : "s");
}

static bool add_text(struct otlp_traces *traces, struct slice bytes, struct error *err) {
    struct slice rest = slice_trim(bytes), text = rest, first_line = slice_trim(slice_split(&rest, '\n'));
    /* Protobuf starts with a newline too, and its first size may be the code of a brace. */
    bool is_json = slice_starts_with(text, SLICE("{")) && !slice_starts_with(bytes, SLICE("\n{\n")) &&
                   !slice_starts_with(bytes, SLICE("\n{\x12"));
    if (!is_json)
        return otlp_traces_read(bytes, traces, err) || error_wrap(err, "neither OTLP JSON nor OTLP protobuf");
    return slice_is(first_line, "{") ? add_json(traces, text, err) : add_lines(traces, text, err);
}

bool span_file_read(struct otlp_traces *traces, const char *path, struct error *err) {
    struct buffer packed = {0}, storage = {0};
    struct slice plain = {0};
    if (!file_read(path, LARGEST_FILE, &packed, err)) {
        buffer_free(&packed);
        return false;
    }
    bool is_whole = compression_open(buffer_slice(&packed), LARGEST_FILE, &storage, &plain, err);
    bool ok = (is_whole || err->kind == ERROR_DAMAGED) && add_text(traces, plain, err) && is_whole;
    buffer_free(&packed);
    buffer_free(&storage);
    if (ok && !traces->parts.count)
        ok = error_set(err, ERROR_INPUT, "it holds no spans; give what a file exporter wrote for traces");
    if (!ok && !traces->parts.count && err->kind == ERROR_DAMAGED) err->kind = ERROR_INPUT;
    return ok || error_wrap(err, "%s", path);
}

bool span_file_write(const struct otlp_traces *traces, struct buffer *lines, struct error *err) {
    struct buffer request = {0};
    bool ok = true;
    VECTOR_EACH(part, &traces->parts) {
        for (size_t first = 0; ok && first < part->spans->spans.count;) {
            struct span_range range = otlp_traces_fit(part->resource, part->spans, first, LINE_BYTES);
            request.size = 0;
            ok = otlp_traces_write(part->resource, part->spans, range, &request, err) &&
                 otlp_to_json(OTLP_TRACES_REQUEST, buffer_slice(&request), lines, err);
            buffer_byte(lines, '\n');
            first += range.count;
        }
    }
    buffer_free(&request);
    return ok && (!lines->failed || error_no_memory(err));
}
