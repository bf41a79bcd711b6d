#include "app/recordings/loader.h"

#include "app/cli/console.h"
#include "app/recordings/chunk_pool.h"
#include "base/text.h"
#include "formats/jfr/leaks.h"

#define LARGEST_OTHER_INPUT (4 * GIB) /* These are read whole. */
#define SNIFFED_SIZE (16 * MIB)

void loader_deliver(struct loader *loader, const struct loaded *loaded) {
    if (!loaded->batch || loader->stopped) {
        batch_release(loaded->batch);
        return;
    }
    loader->batches++;
    loader->stopped = !loader->take(loader->context, loaded, &loader->why_stopped);
}

void loader_report(struct loader *loader, const char *input, const struct error *err) {
    loader->faults++;
    loader->fault(loader->context, input, err);
}

static void make_room(struct loader *loader, const char *name, struct jfr_walk *walk, size_t size) {
    for (struct chunk_job *job; (job = chunk_pool_make_room(loader->pool, size)); job->batch = NULL) {
        if (!job->ok) jfr_walk_reject_at(walk, job->offset, job->bytes.size, &job->err);
        loader_deliver(
            loader, &(struct loaded){name, "JFR", job->batch, NULL, buffer_slice(&job->bytes), job->offset});
    }
}

static void stop_for_memory(struct loader *loader) {
    loader->stopped = !error_no_memory(&loader->why_stopped);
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
    if (!loader->stopped && !jfr_walk_finish(&walk, &err)) loader_report(loader, input->name, &err);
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
    } else if (loader_read_other(loader, input->name, bytes)) {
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
    loader_report(loader, input->name, &err);
}

static bool visit(void *context, const struct input *input) {
    struct loader *loader = context;
    (jfr_looks_like(stream_fill(input->stream, JFR_HEADER_SIZE)) ? read_jfr : read_unknown)(loader, input);
    if (input->stream->failed && !loader->stopped)
        loader_report(loader, input->name, &input->stream->failure);
    return !loader->stopped;
}

static void fault(void *context, const char *name, const struct error *err) {
    loader_report(context, name, err);
}

void loader_read(struct loader *loader, const char *argument) {
    /* Intervals carry over, since a chunk without any continues an earlier one. Addresses are one process's.
     */
    leaks_free(loader->history.leaks);
    loader->history.leaks = NULL;
    if (!loader->stopped) inputs_visit(argument, &(struct input_visitor){visit, fault, loader});
    console_end_progress();
}

void loader_free(struct loader *loader) {
    chunk_pool_free(loader->pool);
    jfr_history_free(&loader->history);
}
