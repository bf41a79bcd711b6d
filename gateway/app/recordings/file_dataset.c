#include "app/recordings/file_dataset.h"

#include "app/cli/console.h"
#include "app/recordings/span_file.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/otlp/span.h"

#include <assert.h>

#define LARGEST_SIDE_FILE GIB

static bool parse_size(struct argument argument) {
    return text_parse_size(argument.text, argument.field) ||
           argument_refuse(argument, "a size; write 4096 or 1MiB");
}

static bool parse_resource(struct argument argument) {
    struct resource **resource = argument.field;
    struct slice key, value;
    if (!argument_split(argument, &key, &value)) return false;
    if (!*resource) *resource = resource_new();
    return (*resource && resource_set(*resource, key, value_string(value))) || error_no_memory(argument.err);
}

#define AT(field) offsetof(struct file_dataset, field)

const struct parameter file_dataset_parameters[] = {
    {"event", "NAME", parse_string, AT(event.name), "any JFR event with a stack, counted",
     .repeats = PARAMETER_ONCE},
    {"weight", "FIELD", parse_string, AT(event.weight), .help = "with --event: weighs each by this field"},
    {"min-size", "SIZE", parse_size, AT(leak_floor),
     .help = "with native-live: only allocations at least this large, such as 1MiB"},
    {"raw-names", NULL, parse_switch, AT(raw_names),
     .help = "keeps per-run suffixes (lambdas, proxies) and mangled C++ names"},
    {"labels", "FILE", parse_string, AT(label_snapshot_path),
     .help = "pyroscope-java's label snapshot for the recording"},
    {"perf-map", "FILE", parse_strings, AT(perf_map_paths),
     .help = "names for JIT frames in `perf script` text"},
    {"spans", "FILE", parse_string, AT(spans_path), .help = "OTLP traces, to correlate with the recording"},
    {"resource", "KEY=VALUE", parse_resource, AT(resource),
     .help = "a resource attribute of the output (otlp, otlp-json), and of inputs that have none"},
    {0},
};

const char *file_dataset_check(const struct file_dataset *files, const struct selection *selection) {
    const struct jfr_event_choice *event = &files->event;
    size_t field_count = files->event_fields.list.count;
    if (!files->input_count) return "name a file to read, or - for stdin";
    if (event->name && selection->type_text.size) return "give --type or --event, not both";
    if (!event->name && (event->weight || field_count))
        return "--weight FIELD and --attribute FIELD name fields of an event, so they need --event";
    if (field_count > JFR_MOST_EVENT_ATTRIBUTES)
        return "--attribute: the limit is " DIGITS_OF(JFR_MOST_EVENT_ATTRIBUTES) " fields";
    if (files->leak_floor && !(selection->kinds & PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE)))
        return "--min-size needs --type native-live";
    return NULL;
}

static struct file_dataset *files_of(struct dataset *dataset) {
    return (struct file_dataset *)dataset;
}

/* Only what was asked for has been read. A chunk that has none of it is read again, to say what it has. */
static bool note_contents(struct file_dataset *files, const struct loaded *loaded) {
    struct contents *contents = &files->contents;
    if (files->sink.take || batch_sample_rows(files->collection.merger.into)) return true;
    if (!loaded->chunk.size || (batch_sample_rows(loaded->batch) && !files->collection.selection.types.count))
        return contents_add_batch(contents, loaded->batch);
    struct jfr_description description = {0};
    struct jfr_history history = {0};
    struct batch *all;
    struct error ignored;
    jfr_read(files->contents.reader, &(struct jfr_options){.kinds = JFR_DEFAULT_KINDS}, &history,
             loaded->chunk, &all, &ignored);
    bool ok = contents_add_chunk(contents, loaded->chunk, &description) &&
              (!all || contents_add_batch(contents, all));
    batch_release(all);
    jfr_history_free(&history);
    jfr_description_free(&description);
    return ok;
}

static bool check_event(struct file_dataset *files, const struct loaded *loaded, struct error *err) {
    if (!files->event.name || !loaded->chunk.size || files->has_seen_event) return true;
    files->is_event_wrong = !jfr_check_choice(files->contents.reader, loaded->chunk, &files->event, err);
    files->has_seen_event = batch_find_profile(loaded->batch, PROFILE_OTHER);
    return !files->is_event_wrong;
}

static bool take_loaded(void *context, const struct loaded *given, struct error *err) {
    struct file_dataset *files = context;
    struct loaded loaded = *given;
    files->has_seen_jfr |= loaded.chunk.size > 0;
    bool ok = (!files->spans_path || batch_own(&loaded.batch, err)) &&
              collection_announce(&files->collection, loaded.batch, loaded.resource, files->input, err) &&
              (note_contents(files, &loaded) || error_no_memory(err)) && check_event(files, &loaded, err);
    if (!ok) {
        batch_release(loaded.batch);
        return false;
    }
    if (files->spans_path) return offline_correlation_add(&files->correlation, loaded.batch, err);
    return collection_add(&files->collection, loaded.batch, err);
}

static uint32_t kinds_to_read(const struct file_dataset *files, const struct selection *selection) {
    bool wants_any = !files->event.name && !selection->type_text.size;
    /* Spans are inferred from all the samples, whichever are selected. */
    bool reads_all = wants_any || selection->types.count || files->spans_path;
    return selection_named_kinds(selection) | (reads_all ? JFR_DEFAULT_KINDS : 0);
}

static void read_evidence_too(struct file_dataset *files) {
    static const char *const owner_fields[] = {MONITOR_OWNER_ATTRIBUTE};
    struct jfr_options *options = &files->loader.jfr;
    options->kinds = PROFILE_KINDS_ALL;
    if (files->event.name) return;
    files->monitor_owners = (struct jfr_event_choice){.name = "jdk.JavaMonitorEnter",
                                                      .weight = "duration",
                                                      .type = MONITOR_OWNER_TYPE,
                                                      .attributes = owner_fields,
                                                      .attribute_count = COUNT_OF(owner_fields),
                                                      .is_optional = true};
    options->events = &files->monitor_owners;
    options->event_count = 1;
}

static bool read_profile(struct dataset *dataset, const struct selection *selection,
                         struct profile_options options, struct selected_profile *profile,
                         struct error *err) {
    struct file_dataset *files = files_of(dataset);
    struct loader *loader = &files->loader;
    assert(!files->collection.dataset);
    *profile = (struct selected_profile){0};
    files->collection = (struct collection){.dataset = dataset,
                                            .selection = *selection,
                                            .options = options,
                                            .event = files->event.name,
                                            .usual_resource = files->resource,
                                            .estimates_requests = !files->spans_path,
                                            .sink = files->sink};
    loader->jfr.kinds = kinds_to_read(files, selection);
    if (files->sink.take) read_evidence_too(files);
    for (; files->input < files->input_count; files->input++) {
        loader_read(loader, files->inputs[files->input]);
        if (loader->stopped) *err = loader->why_stopped;
        if (loader->stopped || !collection_end_input(&files->collection, err)) return false;
    }
    dataset->damage += loader->faults;
    if (!offline_correlation_finish(&files->correlation, err) ||
        !collection_finish(&files->collection, profile, err))
        return false;
    dataset->lower_bounds =
        (profile->batch->lower_bounds | files->contents.lower_bounds) & selection_kinds(selection);
    if (files->resource) profile->resource = files->resource;
    return true;
}

static bool visit_requests(const struct resource_spans *part, int64_t id, struct request_visitor visitor,
                           struct error *err) {
    struct request_block block = {.id = id, .arrived_ns = clock_epoch_ns(), .resource = part->resource};
    VECTOR(struct slice) names = {0};
    bool ok = true;
    VECTOR_EACH(span, &part->spans->spans) {
        if (!span_is_local_root(span)) continue;
        struct root_span root = {.name = (uint32_t)names.count,
                                 .failed = span->failed,
                                 .start_ns = span->start_ns,
                                 .duration_ns = MAX(span->end_ns - span->start_ns, 0),
                                 .span_id = id_number(span->span_id),
                                 .span = span->bytes,
                                 .count = 1};
        ok = ok && VECTOR_PUSH(&block.list, root) && VECTOR_PUSH(&names, otlp_span_name(span->bytes));
    }
    block.names = names.items;
    block.name_count = names.count;
    ok = ok ? visitor.visit(visitor.context, &block, err) : error_no_memory(err);
    VECTOR_FREE(&block.list);
    VECTOR_FREE(&names);
    return ok;
}

static bool walk_requests(struct dataset *dataset, const struct selection *selection, unsigned reach,
                          struct request_visitor visitor, struct error *err) {
    (void)reach;
    const struct otlp_traces *traces = &files_of(dataset)->traces;
    struct matcher matcher;
    matcher_init(&matcher, selection);
    VECTOR_EACH(part, &traces->parts)
        if (selection_has_service(selection, part->resource)) matcher_note_resource(&matcher, part->resource);
    for (size_t number = traces->parts.count; number; number--) {
        const struct resource_spans *part = &traces->parts.items[number - 1];
        if (!selection_has_service(selection, part->resource) ||
            !matcher_has_resource(&matcher, part->resource))
            continue;
        if (!visit_requests(part, (int64_t)number, visitor, err)) return false;
    }
    return true;
}

/* Recordings have no tenants. The spans last until read_profile() begins to correlate them. */
static bool read_trace(struct dataset *dataset, struct slice tenant, struct trace *trace, struct error *err) {
    (void)tenant;
    VECTOR_EACH(part, &files_of(dataset)->traces.parts) {
        VECTOR_EACH(span, &part->spans->spans) {
            if (memcmp(span->trace_id, trace->id, TRACE_ID_SIZE) != 0) continue;
            if (!trace_add(trace, (struct trace_span){*span, .resource = part->resource}, clock_epoch_ns(),
                           err))
                return false;
        }
    }
    return true;
}

static bool find_trace(struct dataset *dataset, struct slice tenant, int64_t block, struct link *link,
                       struct error *err) {
    (void)tenant;
    (void)err;
    const struct otlp_traces *traces = &files_of(dataset)->traces;
    VECTOR_EACH(part, &traces->parts) {
        if (block && part != &traces->parts.items[block - 1]) continue;
        VECTOR_EACH(span, &part->spans->spans)
            if (id_number(span->span_id) == id_number(link->span_id))
                memcpy(link->trace_id, span->trace_id, TRACE_ID_SIZE);
    }
    return true;
}

static bool read_side_file(struct arena *arena, const char *path, struct slice *bytes, struct error *err) {
    struct buffer packed = {0}, plain = {0};
    bool ok = file_read(path, LARGEST_SIDE_FILE, &packed, err) &&
              (compression_open(buffer_slice(&packed), LARGEST_SIDE_FILE, &plain, bytes, err) ||
               error_wrap(err, "%s", path));
    if (ok) *bytes = arena_copy(arena, *bytes);
    buffer_free(&packed);
    buffer_free(&plain);
    return ok && (!arena->failed || error_no_memory(err));
}

bool file_dataset_open(struct file_dataset *files, struct error *err) {
    static const struct dataset_ops ops = {read_profile, walk_requests, read_trace, find_trace};
    files->dataset.ops = &ops;
    struct arena *arena = &files->dataset.arena;
    struct perf_map_file *maps = ARENA_NEW(arena, struct perf_map_file, files->perf_map_paths.list.count + 1);
    files->contents.reader = jfr_reader_new();
    if (!maps || !files->contents.reader) return error_no_memory(err);
    files->event.attributes = files->event_fields.list.items;
    files->event.attribute_count = files->event_fields.list.count;
    files->correlation.traces = &files->traces;
    files->correlation.collection = &files->collection;
    struct loader *loader = &files->loader;
    *loader = (struct loader){.jfr = {.events = &files->event,
                                      .event_count = files->event.name != NULL,
                                      .raw_names = files->raw_names,
                                      .native_leak_floor = files->leak_floor},
                              .perf_maps = maps,
                              .take = take_loaded,
                              .context = files};
    VECTOR_EACH(path, &files->perf_map_paths.list) {
        maps[loader->perf_map_count].path = *path;
        if (!read_side_file(arena, *path, &maps[loader->perf_map_count++].text, err)) return false;
    }
    if (files->label_snapshot_path &&
        !read_side_file(arena, files->label_snapshot_path, &loader->jfr.label_snapshot, err))
        return false;
    if (!files->spans_path || span_file_read(&files->traces, files->spans_path, err)) return true;
    if (err->kind != ERROR_DAMAGED) return false;
    console_say("%s", err->text);
    files->dataset.damage++;
    return true;
}

void file_dataset_free(struct file_dataset *files) {
    loader_free(&files->loader);
    offline_correlation_free(&files->correlation);
    otlp_traces_free(&files->traces);
    collection_free(&files->collection);
    contents_free(&files->contents);
    resource_release(files->resource);
    VECTOR_FREE(&files->event_fields.list);
    VECTOR_FREE(&files->perf_map_paths.list);
    arena_free(&files->dataset.arena);
}
