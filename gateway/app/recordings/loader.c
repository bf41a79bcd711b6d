#include "app/recordings/loader.h"

#include "app/cli/console.h"
#include "app/recordings/chunk_pool.h"
#include "app/recordings/foreign_text.h"
#include "base/text.h"
#include "base/wire.h"
#include "formats/collapsed/collapsed_read.h"
#include "formats/jfr/leaks.h"
#include "formats/jfr/survivors.h"
#include "formats/otlp/json.h"
#include "formats/otlp/profiles_read.h"
#include "formats/pprof/pprof_read.h"

#define LARGEST_OTHER_INPUT (4 * GIB) /* These are read whole. */
#define SNIFFED_SIZE (16 * MIB)

/* Takes the batch's reference. The batch may be NULL. */
static void deliver(struct loader *loader, const struct loaded *loaded) {
    if (!loaded->batch || loader->stopped) {
        batch_release(loaded->batch);
        return;
    }
    loader->batches++;
    loader->stopped = !loader->take(loader->context, loaded, &loader->why_stopped);
}

static void report(struct loader *loader, const char *input, const struct error *err) {
    loader->faults++;
    console_say("%s: %s", input, err->text);
    if (loader->fault) loader->fault(loader->context, input, err);
}

static void make_room(struct loader *loader, const char *name, struct jfr_walk *walk, size_t size) {
    for (struct chunk_job *job; (job = chunk_pool_make_room(loader->pool, size)); job->batch = NULL) {
        if (!job->ok) jfr_walk_reject_at(walk, job->offset, job->bytes.size, &job->err);
        if (job->batch) survivors_carry(&loader->history.survivors, job->batch);
        deliver(loader,
                &(struct loaded){name, "JFR", job->batch, NULL, buffer_slice(&job->bytes), job->offset});
    }
}

static void stop_for_memory(struct loader *loader) {
    error_no_memory(&loader->why_stopped);
    loader->stopped = true;
}

static void read_jfr(struct loader *loader, const struct input *input) {
    if (!loader->pool) loader->pool = chunk_pool_new(&loader->jfr);
    if (!loader->pool) {
        stop_for_memory(loader);
        return;
    }
    struct jfr_walk walk = {0};
    for (bool found = true; (found || walk.wanted) && !loader->stopped;) {
        walk.rest = stream_fill(input->stream, MAX(walk.wanted, JFR_HEADER_SIZE));
        walk.more_follows = !input->stream->ended;
        size_t offered = walk.rest.size;
        struct slice chunk = {0};
        found = jfr_walk_next(&walk, &chunk);
        stream_take(input->stream, offered - walk.rest.size - chunk.size);
        if (!found) continue;
        make_room(loader, input->name, &walk, chunk.size);
        if (!chunk_pool_submit(loader->pool, input->stream, chunk.size, walk.chunk_offset, &loader->history))
            stop_for_memory(loader);
    }
    make_room(loader, input->name, &walk, SIZE_MAX);
    struct error err;
    if (!loader->stopped && !jfr_walk_finish(&walk, &err)) report(loader, input->name, &err);
}

static bool read_otlp(struct loader *loader, const char *input, struct slice request, struct error *err) {
    struct otlp_profiles profiles = {0};
    bool ok = otlp_profiles_read(request, OTLP_NUMBERING_CURRENT, &profiles, err);
    VECTOR_EACH(part, &profiles.parts)
        deliver(loader, &(struct loaded){.input = input,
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
    if (bad || !requests) report(loader, input, &first);
}

static bool read_text(struct loader *loader, struct slice text, struct loaded *loaded, struct error *err) {
    bool is_perf = perf_sniff(text);
    loaded->format = is_perf ? "perf script" : "collapsed stacks";
    loaded->batch = batch_new();
    if (!loaded->batch) return error_no_memory(err);
    return is_perf ? perf_read(text, loader->perf_maps, loader->perf_map_count, loaded->batch, err)
                   : collapsed_read(text, NULL, loaded->batch, err);
}

/* These formats are read whole. Gives false if the bytes are none of them. */
static bool read_other(struct loader *loader, const char *input, struct slice bytes) {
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
    if (!ok) report(loader, input, &err);
    if (ok || err.kind == ERROR_DAMAGED) {
        deliver(loader, &loaded);
    } else {
        batch_release(loaded.batch);
    }
    return true;
}

static void read_unknown(struct loader *loader, const struct input *input) {
    struct error err;
    struct slice bytes = stream_fill(input->stream, SNIFFED_SIZE);
    /* A recording whose start is lost still has its later chunks. */
    if (slice_find(bytes, SLICE("FLR\0\0\2\0")) != SLICE_NOT_FOUND ||
        slice_find(bytes, SLICE("FLR\0\0\1\0")) != SLICE_NOT_FOUND) {
        read_jfr(loader, input);
        return;
    }
    bytes = stream_fill(input->stream, LARGEST_OTHER_INPUT);
    if (!input->stream->ended) {
        error_set(&err, ERROR_TOO_LARGE, "is not JFR, and other formats are limited to %s; split it",
                  size_text(LARGEST_OTHER_INPUT).text);
    } else if (!bytes.size) {
        if (input->stream->failed) return;
        error_set(&err, ERROR_INPUT,
                  "is empty; a recorder writes its file only when it is stopped or dumped");
    } else if (read_other(loader, input->name, bytes)) {
        return;
    } else if (input->is_member && !slice_ends_with(slice_of(input->name), SLICE(".jfr"))) {
        console_say("%s: skipped, since it is not a profile", input->name);
        return;
    } else {
        char first[17];
        hex_encode(slice_head(bytes, 8), first);
        error_set(&err, ERROR_INPUT,
                  "is not JFR, pprof, OTLP profiles, collapsed stacks or `perf script` text (it starts with "
                  "the bytes %s)%s",
                  first,
                  slice_starts_with(bytes, SLICE("PERFILE")) ? "; run `perf script -i` on it first" : "");
    }
    report(loader, input->name, &err);
}

static bool visit(void *context, const struct input *input) {
    struct loader *loader = context;
    if (jfr_looks_like(stream_fill(input->stream, JFR_HEADER_SIZE)))
        read_jfr(loader, input);
    else
        read_unknown(loader, input);
    if (input->stream->failed && !loader->stopped) report(loader, input->name, &input->stream->failure);
    return !loader->stopped;
}

static void fault(void *context, const char *name, const struct error *err) {
    report(context, name, err);
}

void loader_read(struct loader *loader, const char *argument) {
    /* Intervals carry over, since a chunk without any continues an earlier one. Addresses are one process's.
     */
    leaks_free(loader->history.leaks);
    loader->history.leaks = NULL;
    survivors_free(loader->history.survivors);
    loader->history.survivors = NULL;
    if (!loader->stopped) inputs_visit(argument, &(struct input_visitor){visit, fault, loader});
    console_end_progress();
}

void loader_free(struct loader *loader) {
    chunk_pool_free(loader->pool);
    jfr_history_free(&loader->history);
}
