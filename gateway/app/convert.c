#include "app/convert.h"

#include "app/offline/collection.h"
#include "app/offline/console.h"
#include "app/offline/contents.h"
#include "app/offline/output.h"
#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define LARGEST_SIDE_FILE GIB
#define MOST_LISTED_EVENTS 12

struct conversion {
    struct convert_options options;
    struct loader loader;
    struct collection collection;
    struct contents contents;  /* Gathered only until something is selected. */
    struct resource *resource; /* The inputs' own, while they all agree. */
    bool resources_differ;
    VECTOR(struct perf_map_file) perf_maps;
};

static void note_resource(struct conversion *conversion, struct resource *resource) {
    if (!resource) return;
    if (!conversion->resource) conversion->resource = resource_retain(resource);
    conversion->resources_differ |= !resource_equal(conversion->resource, resource);
}

static bool note_contents(struct conversion *conversion, const struct loaded *loaded) {
    if (batch_sample_rows(conversion->collection.merger.into)) return true;
    struct jfr_description description = {0};
    /* Describing a chunk reads it again, which is wasted on one that has what was asked for. */
    bool ok = !loaded->chunk.size || batch_sample_rows(loaded->batch) || contents_add_chunk(&conversion->contents, loaded->chunk, &description);
    jfr_description_free(&description);
    return ok && contents_add_batch(&conversion->contents, loaded->batch);
}

static bool take(void *context, const struct loaded *loaded, struct error *err) {
    struct conversion *conversion = context;
    note_resource(conversion, loaded->resource);
    loaded->batch->dictionary.failed |= !note_contents(conversion, loaded);
    return collection_add(&conversion->collection, loaded->batch, loaded->chunk.size, err);
}

static void report_fault(void *context, const char *input, const struct error *err) {
    (void)context;
    console_say("%s: %s", input, err->text);
}

static bool read_side_file(struct arena *arena, const char *path, struct slice *bytes, struct error *err) {
    struct buffer packed = {0}, plain = {0};
    bool ok = file_read(path, LARGEST_SIDE_FILE, &packed, err) &&
              (compression_open(buffer_slice(&packed), LARGEST_SIDE_FILE, &plain, bytes, err) || error_wrap(err, "%s", path));
    if (ok) *bytes = arena_copy(arena, *bytes);
    buffer_free(&packed);
    buffer_free(&plain);
    return ok && (!arena->failed || error_no_memory(err));
}

static uint32_t kinds_to_read(const struct convert_options *options) {
    uint32_t kinds = options->event.name ? 0 : options->kinds && !options->types.count ? options->kinds : options->kinds | JFR_DEFAULT_KINDS;
    VECTOR_EACH(type, &options->types) {
        if (slice_is(*type, profile_kind_info(PROFILE_NATIVE_LIVE)->type)) kinds |= PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE);
    }
    return kinds;
}

static bool prepare(struct conversion *conversion, struct error *err) {
    struct convert_options *options = &conversion->options;
    struct loader *loader = &conversion->loader;
    options->event.type = options->event.name;
    *loader = (struct loader){.jfr = {.kinds = kinds_to_read(options),
                                      .events = &options->event,
                                      .event_count = options->event.name != NULL,
                                      .raw_names = options->raw_names,
                                      .native_leak_floor = options->leak_floor},
                              .take = take,
                              .fault = report_fault,
                              .context = conversion};
    if (options->label_snapshot && !read_side_file(&options->arena, options->label_snapshot, &loader->jfr.label_snapshot, err)) return false;
    VECTOR_EACH(path, &options->perf_maps) {
        struct perf_map_file map = {.path = *path};
        if (!read_side_file(&options->arena, *path, &map.text, err)) return false;
        if (!VECTOR_PUSH(&conversion->perf_maps, map)) return error_no_memory(err);
    }
    loader->perf_maps = conversion->perf_maps.items;
    loader->perf_map_count = conversion->perf_maps.count;
    return collection_init(&conversion->collection, options, err);
}

static bool read_inputs(struct conversion *conversion, struct error *err) {
    for (size_t i = 0; i < conversion->options.input_count; i++) {
        loader_read(&conversion->loader, conversion->options.inputs[i]);
        if (conversion->loader.stopped) *err = conversion->loader.why_stopped;
        if (conversion->loader.stopped || !collection_end_input(&conversion->collection, err)) return false;
    }
    return true;
}

static void list_contents(struct contents *contents, bool wants_links) {
    struct buffer list = {0};
    VECTOR_EACH(tally, &contents->profiles) {
        buffer_printf(&list, "%s%.*s", list.size ? ", " : "", SLICE_ARGS(tally->name));
        if (!slice_equal(tally->name, tally->type)) buffer_printf(&list, " as %.*s", SLICE_ARGS(tally->type));
        buffer_printf(&list, " (%" PRId64 " samples)", tally->samples);
    }
    if (list.size) console_say("before the selection there was: %s", buffer_terminate(&list));
    if (list.size && contents->start_ns) console_say("it runs from %s to %s", time_text(contents->start_ns).text, time_text(contents->end_ns).text);
    if (list.size && wants_links && !contents->activations && !contents->linked_samples) console_say("it has no span labels");
    list.size = 0;
    size_t listed = 0;
    jfr_description_sort(&contents->events);
    VECTOR_EACH(events, &contents->events.events) {
        if (!events->has_stack || slice_starts_with(events->name, SLICE("jdk.Active")) || listed++ >= MOST_LISTED_EVENTS) continue;
        buffer_printf(&list, "%s%.*s (%" PRIu64 ")", list.size ? ", " : "", SLICE_ARGS(events->name), events->count);
    }
    if (list.size) console_say("--event takes the events that have a stack: %s%s", buffer_terminate(&list), listed > MOST_LISTED_EVENTS ? ", ..." : "");
    if (!list.size && !contents->profiles.count) console_say("the input holds no event with a stack");
    buffer_free(&list);
}

static bool holds_type(const struct contents *contents, struct slice type) {
    VECTOR_EACH(tally, &contents->profiles) {
        if (slice_equal(tally->type, type)) return true;
    }
    return profile_kind_of_type(type, SLICE("bytes")) != PROFILE_OTHER || profile_kind_of_type(type, SLICE("nanoseconds")) != PROFILE_OTHER;
}

static enum exit_code explain_emptiness(struct conversion *conversion) {
    const struct convert_options *options = &conversion->options;
    enum exit_code code = EXIT_NOTHING_USABLE;
    if (!conversion->loader.batches && conversion->loader.faults) return code;
    VECTOR_EACH(type, &options->types) {
        if (holds_type(&conversion->contents, *type)) continue;
        console_say("unknown type \"%.*s\"; use a sample type of the input, or one of " PROFILE_KIND_NAMES, SLICE_ARGS(*type));
        code = EXIT_WRONG_USAGE;
    }
    console_say("no sample matches; `profgate inspect` shows all that the input holds");
    list_contents(&conversion->contents, selection_needs_links(&options->selection));
    return code;
}

static void mention_caveats(const struct conversion *conversion) {
    const struct collection *collection = &conversion->collection;
    const struct batch *merged = collection->merger.into;
    const struct convert_options *options = &conversion->options;
    if (merged->intervals_guessed && !options->counts)
        console_say("a chunk does not give its sampling interval, so the recorder's default was taken; "
                    "put the recording's first chunk in front of it, or use --count");
    if (merged->lost_samples) console_say("%" PRId64 " samples were lost before they could be read, and are in no total", merged->lost_samples);
    if (merged->lost_activations) console_say("the agent dropped %" PRId64 " span labels", merged->lost_activations);
    if (collection->late.missed)
        console_say("%zu spans began more than %s of samples before they ended, so their first samples have no link",
                    collection->late.missed, size_text(LATE_LABELS_MOST_BYTES).text);
    if (collection->dropped_labels)
        console_say("threads, spans and attributes were left out, since they made more than %d distinct samples; "
                    "the totals are exact. Select less, or use otlp", COLLECTION_MOST_LABELLED_ROWS);
    if (collection->replaced_snapshots && (options->kinds || !holds_one_profile(options->format)))
        console_say("live objects are those of the last snapshot; --to chooses one of the %zu before it", collection->replaced_snapshots);
    if (conversion->resources_differ && !options->resource) console_say("the inputs' resources differ, so the output has none; --resource sets one");
}

static enum exit_code fail(const struct error *err, enum exit_code code) {
    console_say("%s", err->text);
    return code;
}

static enum exit_code write_result(struct conversion *conversion) {
    const struct convert_options *options = &conversion->options;
    const struct resource *resource = options->resource ? options->resource : conversion->resources_differ ? NULL : conversion->resource;
    struct buffer out = {0};
    struct error err;
    enum exit_code code = conversion->loader.faults ? EXIT_DAMAGED : EXIT_ALL_READ;
    mention_caveats(conversion);
    if (!output_encode(options, conversion->collection.merger.into, resource, &out, &err)) {
        code = fail(&err, err.kind == ERROR_INPUT ? EXIT_WRONG_USAGE : EXIT_NOTHING_USABLE);
    } else if (!output_deliver(options->output, buffer_slice(&out), &err)) {
        code = fail(&err, EXIT_NOTHING_USABLE);
    }
    buffer_free(&out);
    return code;
}

static enum exit_code run(struct conversion *conversion, int argc, char **argv) {
    struct error err;
    if (!convert_options_parse(argc, argv, &conversion->options, &err)) {
        console_say("%s (see `profgate convert --help`)", err.text);
        return EXIT_WRONG_USAGE;
    }
    if (conversion->options.wants_help) {
        fputs(convert_help, stdout);
        return EXIT_ALL_READ;
    }
    if (!prepare(conversion, &err) || !read_inputs(conversion, &err)) return fail(&err, EXIT_NOTHING_USABLE);
    return batch_sample_rows(conversion->collection.merger.into) ? write_result(conversion) : explain_emptiness(conversion);
}

int convert_command(int argc, char **argv) {
    struct conversion conversion = {0};
    enum exit_code code = run(&conversion, argc, argv);
    loader_free(&conversion.loader);
    collection_free(&conversion.collection);
    contents_free(&conversion.contents);
    resource_release(conversion.resource);
    VECTOR_FREE(&conversion.perf_maps);
    convert_options_free(&conversion.options);
    return (int)code;
}
