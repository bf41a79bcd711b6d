/* The inputs that are not JFR. Each is read whole. */
#include "app/cli/console.h"
#include "app/recordings/foreign_text.h"
#include "app/recordings/loader.h"
#include "base/wire.h"
#include "formats/collapsed/collapsed_read.h"
#include "formats/otlp/json.h"
#include "formats/otlp/profiles_read.h"
#include "formats/pprof/pprof_read.h"

static bool read_otlp(struct loader *loader, const char *input, struct slice request, struct error *err) {
    struct otlp_profiles profiles = {0};
    bool ok = otlp_profiles_read(request, OTLP_NUMBERING_CURRENT, &profiles, err);
    VECTOR_EACH(part, &profiles.parts)
        loader_deliver(loader, &(struct loaded){.input = input,
                                                .format = "OTLP",
                                                .batch = batch_retain(part->batch),
                                                .resource = part->resource});
    otlp_profiles_free(&profiles);
    return ok;
}

/* A request is its resources and its dictionary, and nothing else. */
static bool looks_like_otlp(struct slice bytes) {
    struct cursor in = cursor_over(bytes);
    bool has_dictionary = false;
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(1, WIRE_BYTES) && field.tag != WIRE_TAG(2, WIRE_BYTES)) return false;
        has_dictionary |= field.tag == WIRE_TAG(2, WIRE_BYTES);
    }
    return has_dictionary && !in.failed;
}

/* One request a line, as the file exporter writes, or one request over many lines. Other signals are passed
 * over. */
static void read_otlp_json(struct loader *loader, const char *input, struct slice text) {
    struct slice rest = text;
    bool by_lines = slice_ends_with(slice_trim(slice_split(&rest, '\n')), SLICE("}"));
    struct buffer request = {0};
    struct error err, first;
    size_t requests = 0, bad = 0;
    for (size_t number = 1; text.size && !loader->stopped; number++) {
        struct slice line = slice_trim(by_lines ? slice_split(&text, '\n') : text);
        enum otlp_message message = OTLP_PROFILES_REQUEST;
        if (!by_lines) text.size = 0;
        if (!line.size || (otlp_json_sniff(line, &message) && message != OTLP_PROFILES_REQUEST)) continue;
        requests++;
        request.size = 0;
        if (otlp_from_json(OTLP_PROFILES_REQUEST, line, &request, &err) &&
            read_otlp(loader, input, buffer_slice(&request), &err))
            continue;
        if (by_lines) error_wrap(&err, "line %zu", number);
        if (!bad++) first = err;
    }
    buffer_free(&request);
    if (bad > 1) error_set(&first, first.kind, "%s (and %zu more lines)", first.text, bad - 1);
    if (!requests) error_set(&first, ERROR_INPUT, "holds OTLP but no profiles; give traces with --spans");
    if (bad || !requests) loader_report(loader, input, &first);
}

static bool read_text(struct loader *loader, struct slice text, struct loaded *loaded, struct error *err) {
    bool is_perf = perf_sniff(text);
    loaded->format = is_perf ? "perf script" : "collapsed stacks";
    loaded->batch = batch_new();
    if (!loaded->batch) return error_no_memory(err);
    return is_perf ? perf_read(text, loader->perf_maps, loader->perf_map_count, loaded->batch, err)
                   : collapsed_read(text, NULL, loaded->batch, err);
}

bool loader_read_other(struct loader *loader, const char *input, struct slice bytes) {
    const struct slice byte_order_mark = SLICE("\xef\xbb\xbf");
    struct slice text =
        slice_trim(slice_skip(bytes, slice_starts_with(bytes, byte_order_mark) ? byte_order_mark.size : 0));
    struct loaded loaded = {.input = input, .format = "pprof"};
    struct error err;
    enum otlp_message message;
    bool ok = true;
    if (pprof_looks_like(bytes)) {
        ok = pprof_read(bytes, NULL, &loaded.batch, &err);
    } else if (looks_like_otlp(bytes)) {
        ok = read_otlp(loader, input, bytes, &err);
    } else if (slice_starts_with(text, SLICE("{")) && otlp_json_sniff(text, &message)) {
        read_otlp_json(loader, input, text);
    } else if (foreign_text_find(bytes, &err)) {
        ok = false;
    } else if (perf_sniff(bytes) || collapsed_sniff(bytes)) {
        ok = read_text(loader, bytes, &loaded, &err);
    } else {
        return false;
    }
    if (!ok) loader_report(loader, input, &err);
    if (ok || err.kind == ERROR_DAMAGED) {
        loader_deliver(loader, &loaded);
    } else {
        batch_release(loaded.batch);
    }
    return true;
}
