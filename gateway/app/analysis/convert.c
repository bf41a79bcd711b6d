#include "app/analysis/convert.h"

#include "app/analysis/collection.h"
#include "app/analysis/output.h"
#include "app/cli/console.h"
#include "app/offline_correlation.h"
#include "app/recordings/contents.h"
#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define LARGEST_SIDE_FILE GIB

struct conversion {
    struct convert_options options;
    struct loader loader;
    struct collection collection;
    struct contents contents;  /* Gathered only until something is selected. */
    struct resource *resource; /* The inputs' own, while they all agree. */
    bool resources_differ, checked_event, is_usage_wrong;
    struct jfr_reader *reader;
    struct offline_correlation *correlation; /* NULL without --spans. */
    struct buffer spans;
    VECTOR(struct perf_map_file) perf_maps;
};

static void note_resource(struct conversion *conversion, struct resource *resource) {
    if (!resource) return;
    if (!conversion->resource) conversion->resource = resource_retain(resource);
    conversion->resources_differ |= !resource_equal(conversion->resource, resource);
}

/* Only what was asked for has been read. A chunk that has none of it is read again, to say what it does have.
 */
static bool note_contents(struct conversion *conversion, const struct loaded *loaded) {
    struct contents *contents = &conversion->contents;
    if (batch_sample_rows(conversion->collection.merger.into)) return true;
    if (!loaded->chunk.size || (batch_sample_rows(loaded->batch) && !conversion->options.types.count))
        return contents_add_batch(contents, loaded->batch);
    struct jfr_description description = {0};
    struct jfr_history history = {0};
    struct batch *all;
    struct error ignored;
    jfr_read(conversion->reader, &(struct jfr_options){.kinds = JFR_DEFAULT_KINDS}, &history, loaded->chunk,
             &all, &ignored);
    bool ok = contents_add_chunk(contents, loaded->chunk, &description) &&
              (!all || contents_add_batch(contents, all));
    batch_release(all);
    jfr_history_free(&history);
    jfr_description_free(&description);
    return ok;
}

static bool take_correlated(void *context, struct batch *batch, struct error *err) {
    struct conversion *conversion = context;
    struct collection *collection = &conversion->collection;
    VECTOR_EACH(link, &batch->dictionary.links) {
        const uint8_t *ids[] = {link->span_id, link->root_id};
        int64_t duration_ns;
        for (size_t i = 0; conversion->options.selection.slower_than_ns && i < COUNT_OF(ids); i++)
            if (offline_correlation_span_duration(conversion->correlation, ids[i], &duration_ns) &&
                !span_lengths_note(&collection->lengths, ids[i], 0, duration_ns))
                return error_no_memory(err);
    }
    batch->labels = LABELS_COMPLETE;
    return collection_add(collection, batch_retain(batch), true, err);
}

static bool take(void *context, const struct loaded *loaded, struct error *err) {
    struct conversion *conversion = context;
    note_resource(conversion, loaded->resource);
    loaded->batch->dictionary.failed |= !note_contents(conversion, loaded);
    const struct jfr_event_choice *event = &conversion->options.event;
    if (event->name && loaded->chunk.size && !conversion->checked_event) {
        conversion->is_usage_wrong = !jfr_check_choice(conversion->reader, loaded->chunk, event, err);
        conversion->checked_event = batch_find_profile(loaded->batch, PROFILE_OTHER);
    }
    if (conversion->is_usage_wrong) {
        batch_release(loaded->batch);
        return false;
    }
    if (conversion->correlation) return offline_correlation_add(conversion->correlation, loaded->batch, err);
    return collection_add(&conversion->collection, loaded->batch, loaded->chunk.size, err);
}

static void report_fault(void *context, const char *input, const struct error *err) {
    (void)context;
    console_say("%s: %s", input, err->text);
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

static uint32_t kinds_to_read(const struct convert_options *options) {
    uint32_t kinds = options->event.name                       ? 0
                     : options->kinds && !options->types.count ? options->kinds
                                                               : options->kinds | JFR_DEFAULT_KINDS;
    /* Spans are inferred from all the samples, whichever are written. */
    if (options->spans) kinds |= JFR_DEFAULT_KINDS;
    VECTOR_EACH(type, &options->types) {
        if (slice_is(*type, profile_kind_info(PROFILE_NATIVE_LIVE)->type))
            kinds |= PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE);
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
    if (options->label_snapshot &&
        !read_side_file(&options->arena, options->label_snapshot, &loader->jfr.label_snapshot, err))
        return false;
    VECTOR_EACH(path, &options->perf_maps) {
        struct perf_map_file map = {.path = *path};
        if (!read_side_file(&options->arena, *path, &map.text, err)) return false;
        if (!VECTOR_PUSH(&conversion->perf_maps, map)) return error_no_memory(err);
    }
    loader->perf_maps = conversion->perf_maps.items;
    loader->perf_map_count = conversion->perf_maps.count;
    conversion->reader = jfr_reader_new();
    if (!conversion->reader) return error_no_memory(err);
    if (!collection_init(&conversion->collection, options, err)) return false;
    if (!options->spans || offline_correlation_open(&conversion->correlation, options->spans, "",
                                                    take_correlated, conversion, err))
        return true;
    if (!conversion->correlation) return false;
    loader->faults++;
    console_say("%s", err->text);
    return true;
}

/* OTLP JSON has room for the spans, on the lines after the profiles. */
static bool puts_spans_in_output(const struct convert_options *options) {
    return options->spans && !options->spans_output && options->format == OUTPUT_OTLP_JSON;
}

static bool finish_correlation(struct conversion *conversion, struct error *err) {
    const struct convert_options *options = &conversion->options;
    bool wants_spans = options->spans_output || puts_spans_in_output(options);
    if (!offline_correlation_finish(conversion->correlation, wants_spans ? &conversion->spans : NULL, err) ||
        !collection_end_input(&conversion->collection, err))
        return false;
    struct offline_summary summary = offline_correlation_summary(conversion->correlation);
    console_say("%" PRIu64 " real spans gave %" PRIu64 " inferred spans%s", summary.real_spans,
                summary.inferred_spans, wants_spans ? "" : "; --spans-out FILE writes them");
    return !options->spans_output ||
           output_deliver(options->spans_output, buffer_slice(&conversion->spans), err);
}

static bool read_inputs(struct conversion *conversion, struct error *err) {
    for (size_t i = 0; i < conversion->options.input_count; i++) {
        loader_read(&conversion->loader, conversion->options.inputs[i]);
        if (conversion->loader.stopped) *err = conversion->loader.why_stopped;
        if (conversion->loader.stopped || !collection_end_input(&conversion->collection, err)) return false;
    }
    return !conversion->correlation || !conversion->loader.batches || finish_correlation(conversion, err);
}

static enum exit_code explain_emptiness(struct conversion *conversion) {
    const struct convert_options *options = &conversion->options;
    enum exit_code code = EXIT_NOTHING_USABLE;
    if (!conversion->loader.batches && conversion->loader.faults) return code;
    VECTOR_EACH(type, &options->types) {
        if (contents_know_type(&conversion->contents, *type)) continue;
        console_say("unknown type \"%.*s\"; use a sample type of the input, or one of " PROFILE_KIND_NAMES,
                    SLICE_ARGS(*type));
        code = EXIT_WRONG_USAGE;
    }
    console_say("no sample matches; `profgate inspect` shows all that the input holds");
    console_say_lower_bounds(conversion->contents.lower_bounds & options->kinds);
    contents_explain(&conversion->contents, selection_needs_links(&options->selection));
    return code;
}

static void mention_caveats(const struct conversion *conversion) {
    const struct collection *collection = &conversion->collection;
    const struct batch *merged = collection->merger.into;
    const struct convert_options *options = &conversion->options;
    if (merged->intervals_guessed && !options->counts)
        console_say("a chunk does not give its sampling interval, so the recorder's default was taken; "
                    "put the recording's first chunk in front of it, or use --count");
    if (merged->lost_samples)
        console_say("%" PRId64 " samples or events were lost in the recorder, and are in no total",
                    merged->lost_samples);
    if (merged->lost_activations)
        console_say("the agent dropped %" PRId64 " span labels", merged->lost_activations);
    if (collection->late.missed)
        console_say(
            "%zu spans began more than %s of samples before they ended, so their first samples have no link",
            collection->late.missed, size_text(LATE_LABELS_MOST_BYTES).text);
    if (collection->dropped_labels)
        console_say(
            "threads, spans and attributes were left out, since they made more than %d distinct samples; "
            "the totals are exact. Select less, or use otlp",
            COLLECTION_MOST_LABELLED_ROWS);
    if (collection->replaced_snapshots && (options->kinds || !holds_one_profile(options->format)))
        console_say("live objects are those of the last snapshot; --to chooses one of the %zu before it",
                    collection->replaced_snapshots);
    if (conversion->resources_differ && !options->resource)
        console_say("the inputs' resources differ, so the output has none; --resource sets one");
}

static enum exit_code fail(const struct error *err, enum exit_code code) {
    console_say("%s", err->text);
    return code;
}

static enum exit_code write_result(struct conversion *conversion) {
    const struct convert_options *options = &conversion->options;
    const struct resource *resource = options->resource              ? options->resource
                                      : conversion->resources_differ ? NULL
                                                                     : conversion->resource;
    struct buffer out = {0};
    struct error err;
    enum exit_code code = conversion->loader.faults ? EXIT_DAMAGED : EXIT_ALL_READ;
    mention_caveats(conversion);
    bool ok = output_encode(options, conversion->collection.merger.into, resource, &out, &err);
    if (puts_spans_in_output(options)) buffer_append(&out, buffer_slice(&conversion->spans));
    if (!ok || (out.failed && !error_no_memory(&err))) {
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
    if (!prepare(conversion, &err) || !read_inputs(conversion, &err))
        return fail(&err, conversion->is_usage_wrong ? EXIT_WRONG_USAGE : EXIT_NOTHING_USABLE);
    return batch_sample_rows(conversion->collection.merger.into) ? write_result(conversion)
                                                                 : explain_emptiness(conversion);
}

int convert_command(int argc, char **argv) {
    struct conversion conversion = {0};
    enum exit_code code = run(&conversion, argc, argv);
    loader_free(&conversion.loader);
    offline_correlation_close(conversion.correlation);
    buffer_free(&conversion.spans);
    jfr_reader_free(conversion.reader);
    collection_free(&conversion.collection);
    contents_free(&conversion.contents);
    resource_release(conversion.resource);
    VECTOR_FREE(&conversion.perf_maps);
    convert_options_free(&conversion.options);
    return (int)code;
}
