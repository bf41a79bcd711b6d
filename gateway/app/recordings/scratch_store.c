#include "app/recordings/scratch_store.h"

#include "base/clock.h"
#include "model/units.h"
#include "store/format/block.h"
#include "store/write/writer.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const char *const file_suffixes[] = {"", "-wal", "-shm", "-journal"};
static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};

/* They are made beforehand, for the signal handler. */
static struct store_path folder, file_paths[COUNT_OF(file_suffixes)];

void scratch_store_remove(void) {
    for (size_t i = 0; i < COUNT_OF(file_paths); i++) unlink(file_paths[i].text);
    rmdir(folder.text);
}

static void remove_files_and_end(int number) {
    scratch_store_remove();
    raise(number);
}

static bool make_folder(struct error *err) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    folder = store_path_with(parent, "/profgate-XXXXXX");
    if (!mkdtemp(folder.text)) {
        error_errno(err, "cannot make a temporary folder in %s", parent);
        return error_set(err, ERROR_SYSTEM, "%s; set TMPDIR to one that can be written", err->text);
    }
    struct store_path store = store_path_with(folder.text, "/store.db");
    for (size_t i = 0; i < COUNT_OF(file_paths); i++)
        file_paths[i] = store_path_with(store.text, file_suffixes[i]);
    signal(SIGXFSZ, SIG_IGN); /* A file past its size limit is then a failed write. */
    struct sigaction action = {.sa_handler = remove_files_and_end, .sa_flags = SA_RESETHAND}, before;
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        if (!sigaction(ending_signals[i], NULL, &before) && before.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
    return true;
}

struct store_loading {
    struct file_dataset *files;
    struct store_writer *writer;
    struct slice usual_service;
    struct map resources_by_span;
    VECTOR(struct resource *) span_resources;
    const struct resource **linked; /* By input: the resource of the spans that its samples link to. */
    struct exported_jvms inputs;    /* The service is empty unless the input's folder names it. */
    struct buffer encoded;
};

static bool add_encoded(struct store_loading *loading, struct error *err) {
    bool ok;
    do
        ok = store_writer_add(loading->writer, SLICE(""), buffer_slice(&loading->encoded), clock_epoch_ns(),
                              err);
    while (!ok && err->kind == ERROR_RETRYABLE);
    loading->encoded.size = 0;
    /* On a small disk, a store makes room by itself. */
    return ok && (!store_writer_figures(loading->writer)->blocks_for_disk ||
                  error_set(err, ERROR_SYSTEM,
                            "%s has no room for the recordings; set TMPDIR to a larger folder", folder.text));
}

/* Correlation takes the spans away meanwhile. */
static bool index_spans(struct store_loading *loading) {
    bool is_one_service = true;
    VECTOR_EACH(part, &loading->files->traces.parts) {
        if (!VECTOR_PUSH(&loading->span_resources, part->resource)) return false;
        resource_retain(part->resource);
        is_one_service &=
            slice_equal(service_of(part->resource), service_of(loading->span_resources.items[0]));
        VECTOR_EACH(span, &part->spans->spans)
            if (!map_put_pointer(&loading->resources_by_span, id_number(span->span_id), part->resource))
                return false;
    }
    if (loading->span_resources.count && is_one_service)
        loading->usual_service = service_of(loading->span_resources.items[0]);
    return true;
}

static struct resource *resource_of_input(struct store_loading *loading, const struct batch *batch,
                                          size_t input) {
    const struct resource **linked = &loading->linked[input];
    for (size_t i = 1; !*linked && i < batch->dictionary.links.count; i++)
        *linked =
            map_get_pointer(&loading->resources_by_span, id_number(batch->dictionary.links.items[i].span_id));
    struct slice service = *linked ? service_of(*linked) : loading->inputs.list.items[input].service;
    if (!service.size) service = loading->usual_service;
    struct resource *resource = resource_new();
    bool ok = resource &&
              resource_set(resource, SLICE("service.instance.id"),
                           value_string(slice_of(loading->files->inputs[input]))) &&
              (!service.size || resource_set(resource, SLICE("service.name"), value_string(service)));
    const struct resource *given = loading->files->resource;
    for (size_t i = 0; ok && given && i < given->attributes.count; i++)
        ok = resource_set(resource, given->attributes.items[i].key, given->attributes.items[i].value);
    if (ok) return resource;
    resource_release(resource);
    return NULL;
}

static bool store_batch(void *context, const struct batch *batch, const struct resource *own, size_t input,
                        struct error *err) {
    struct store_loading *loading = context;
    struct resource *made = own ? NULL : resource_of_input(loading, batch, input);
    struct batch *converted = batch_has_base_units(batch) ? NULL : batch_copy(batch);
    bool ok = ((own || made) && (converted || batch_has_base_units(batch))) || error_no_memory(err);
    if (converted)
        VECTOR_EACH(profile, &converted->profiles) profile_use_base_units(&converted->dictionary, *profile);
    ok = ok &&
         block_encode_batch(own ? own : made, converted ? converted : batch, clock_epoch_ns(),
                            &loading->encoded, err) &&
         add_encoded(loading, err);
    resource_release(made);
    batch_release(converted);
    return ok;
}

static bool store_spans(struct store_loading *loading, struct error *err) {
    VECTOR_EACH(part, &loading->files->traces.parts) {
        for (size_t first = 0; first < part->spans->spans.count; first += BLOCK_MOST_SPANS) {
            struct span_range range = {first, BLOCK_MOST_SPANS};
            if (!block_encode_spans(part->resource, part->spans, range, &loading->encoded, err) ||
                !add_encoded(loading, err))
                return false;
        }
    }
    return true;
}

/* The file exporter's folder has many services and JVMs, so each JVM becomes an input of its own. */
static bool split_exported_folders(struct store_loading *loading) {
    struct file_dataset *files = loading->files;
    struct arena *arena = &files->dataset.arena;
    for (size_t i = 0; i < files->input_count; i++)
        if (!inputs_list_exported_jvms(files->inputs[i], arena, &loading->inputs))
            arena->failed |=
                !VECTOR_PUSH(&loading->inputs.list, (struct exported_jvm){.path = files->inputs[i]});
    char **paths = ARENA_NEW(arena, char *, loading->inputs.list.count + 1);
    if (arena->failed) return false;
    for (size_t i = 0; i < loading->inputs.list.count; i++)
        paths[i] = (char *)loading->inputs.list.items[i].path;
    files->inputs = paths;
    files->input_count = loading->inputs.list.count;
    return true;
}

static bool load(struct store_loading *loading, struct error *err) {
    struct file_dataset *files = loading->files;
    struct selection everything = SELECTION_ALL;
    struct selected_profile nothing = {0};
    if (!split_exported_folders(loading)) return error_no_memory(err);
    files->sink = (struct batch_sink){store_batch, loading};
    loading->linked = ARENA_NEW(&files->dataset.arena, const struct resource *, files->input_count + 1);
    bool ok = file_dataset_open(files, err) &&
              ((loading->linked && index_spans(loading)) || error_no_memory(err)) &&
              files->dataset.ops->read_profile(&files->dataset, &everything,
                                               (struct profile_options){.keep = KEEP_ALL}, &nothing, err) &&
              store_spans(loading, err);
    batch_release(nothing.batch);
    return ok && (files->loader.batches || !files->input_count ||
                  error_set(err, ERROR_INPUT, "no input could be read"));
}

const char *scratch_store_make(struct file_dataset *files, struct slice service, struct error *err) {
    if (!make_folder(err)) return NULL;
    struct store_loading loading = {files, .usual_service = service};
    loading.writer = store_writer_open(file_paths[0].text, (struct store_retention){0}, NULL, err);
    bool ok = loading.writer && load(&loading, err);
    store_writer_close(loading.writer);
    if (!ok) scratch_store_remove();
    VECTOR_EACH(resource, &loading.span_resources) resource_release(*resource);
    VECTOR_FREE(&loading.span_resources);
    VECTOR_FREE(&loading.inputs.list);
    map_free(&loading.resources_by_span);
    buffer_free(&loading.encoded);
    return ok ? file_paths[0].text : NULL;
}

struct store_reader *scratch_store_load(struct file_dataset *files, struct slice service, struct error *err) {
    const char *path = scratch_store_make(files, service, err);
    if (!path) return NULL;
    struct store_reader *reader = store_reader_open(path, (struct store_limits){0}, err);
    scratch_store_remove();
    return reader;
}
