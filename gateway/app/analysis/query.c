#include "app/analysis/query.h"

#include "app/analysis/collection.h"
#include "app/analysis/output.h"
#include "app/analysis/query_options.h"
#include "app/cli/console.h"
#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_LISTED 20

static enum exit_code fail(const struct error *err, enum exit_code code) {
    console_say("%s", err->text);
    return code;
}

static void describe_service(const struct store_service *service) {
    struct buffer types = {0};
    for (size_t i = 0; i < service->type_count; i++)
        buffer_printf(&types, "%s%.*s", i ? ", " : "", SLICE_ARGS(service->types[i].name));
    console_say("  %.*s, from %s to %s: %s%s", SLICE_ARGS(service->name), time_text(service->first_ns).text,
                time_text(service->last_ns).text, types.size ? buffer_terminate(&types) : "no profiles",
                service->has_spans ? "; spans" : "; no spans");
    buffer_free(&types);
}

static void mention_other_tenants(struct store_reader *reader, struct slice own) {
    struct store_texts tenants;
    struct buffer list = {0};
    struct error ignored;
    if (!store_tenants(reader, &tenants, &ignored)) return;
    for (size_t i = 0; i < MIN(tenants.count, MOST_LISTED); i++)
        if (!slice_equal(tenants.items[i], own))
            buffer_printf(&list, " \"%.*s\"", SLICE_ARGS(tenants.items[i]));
    if (list.size) console_say("--tenant chooses another:%s", buffer_terminate(&list));
    buffer_free(&list);
}

static bool is_known_type(const struct store_service *services, size_t count, struct slice name) {
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        if (name.size && slice_is(name, profile_kind_info(kind)->type)) return true;
    for (size_t i = 0; i < count; i++)
        for (size_t type = 0; type < services[i].type_count; type++)
            if (slice_equal(services[i].types[type].name, name)) return true;
    return false;
}

static enum exit_code explain_emptiness(struct store_reader *reader, const struct store_filter *filter) {
    const struct store_service *services;
    size_t count;
    struct error err;
    enum exit_code code = EXIT_NOTHING_USABLE;
    if (!store_services(reader, &(struct store_filter){.tenant = filter->tenant}, &services, &count, &err))
        return fail(&err, code);
    for (size_t i = 0; i < filter->type_count; i++) {
        if (is_known_type(services, count, filter->types[i])) continue;
        console_say("unknown type \"%.*s\"; use a sample type of the store, or one of " PROFILE_KIND_NAMES,
                    SLICE_ARGS(filter->types[i]));
        code = EXIT_WRONG_USAGE;
    }
    console_say("no sample matches; the store holds%s", count ? ":" : " nothing for this tenant");
    for (size_t i = 0; i < count; i++)
        if (i < MOST_LISTED || slice_equal(services[i].name, filter->service)) describe_service(&services[i]);
    if (count > MOST_LISTED) console_say("  and more: %zu services in all", count);
    mention_other_tenants(reader, filter->tenant);
    return code;
}

/* As in `convert`, pprof's labels go before its totals do. */
static bool read_profile(struct store_reader *reader, const struct query_options *options,
                         struct store_profile *profile, struct error *err) {
    const struct convert_options *output = &options->output;
    unsigned needed = output->selection.threads.list.count ? KEEP_THREADS : 0,
             keep = output_format_keeps(output->format, &output->frames);
    if (options->drops_labels) keep &= KEEP_TIMES;
    if (output->format != OUTPUT_PPROF || !keep)
        return store_profile(reader, &options->filter, keep | needed, profile, err);
    store_reader_limit(reader, (struct store_limits){.most_rows = COLLECTION_MOST_LABELLED_ROWS});
    if (store_profile(reader, &options->filter, keep, profile, err)) return true;
    if (err->kind != ERROR_TOO_LARGE) return false;
    store_reader_limit(reader, (struct store_limits){.most_rows = STORE_MOST_PROFILE_ROWS});
    if (!store_profile(reader, &options->filter, needed, profile, err)) return false;
    console_say(
        "threads, spans and attributes were left out, since they made more than %d distinct samples; the "
        "totals are exact. Select less to keep them",
        COLLECTION_MOST_LABELLED_ROWS);
    return true;
}

static enum exit_code write_result(const struct convert_options *options,
                                   const struct store_profile *profile) {
    if (profile->batch->lost_samples)
        console_say("%" PRId64
                    " samples or events of these chunks were lost in the recorder, and are in no total",
                    profile->batch->lost_samples);
    if (profile->batch->intervals_guessed && !options->counts)
        console_say("a chunk did not give its sampling interval, so the recorder's default was taken; "
                    "--count avoids that");
    struct buffer out = {0};
    struct error err;
    enum exit_code code = EXIT_ALL_READ;
    if (!output_encode(options, profile->batch, profile->resource, &out, &err))
        code = fail(&err, err.kind == ERROR_INPUT ? EXIT_WRONG_USAGE : EXIT_NOTHING_USABLE);
    else if (!output_deliver(options->output, buffer_slice(&out), &err))
        code = fail(&err, EXIT_NOTHING_USABLE);
    buffer_free(&out);
    return code;
}

/* Of the types that were asked for; or else of those that were written. */
static void mention_lower_bounds(const struct store_filter *filter, const struct batch *batch) {
    uint32_t kinds = filter->kinds || filter->type_count ? PROFILE_KINDS_ALL : 0;
    VECTOR_EACH(profile, &batch->profiles)
        if ((*profile)->samples.count) kinds |= PROFILE_KIND_BIT((*profile)->type.kind);
    console_say_lower_bounds(batch->lower_bounds & kinds);
}

static enum exit_code answer(struct store_reader *reader, const struct query_options *options) {
    struct store_profile profile;
    struct error err;
    enum exit_code code;
    if (!read_profile(reader, options, &profile, &err) ||
        !selection_apply(&options->output.selection, profile.batch, &err))
        code = fail(&err, EXIT_NOTHING_USABLE);
    else
        code = batch_sample_rows(profile.batch) ? write_result(&options->output, &profile)
                                                : explain_emptiness(reader, &options->filter);
    if (profile.batch) mention_lower_bounds(&options->filter, profile.batch);
    batch_release(profile.batch);
    if (!store_reader_damage(reader)) return code;
    console_say("%s is damaged, and %zu of its parts could not be read; the answer has all the rest",
                options->path, store_reader_damage(reader));
    return code == EXIT_ALL_READ ? EXIT_DAMAGED : code;
}

static enum exit_code run(struct query_options *options, int argc, char **argv) {
    struct error err;
    if (!query_options_parse(argc, argv, clock_epoch_ns(), options, &err)) {
        console_say("%s (see `profgate query --help`)", err.text);
        return EXIT_WRONG_USAGE;
    }
    if (options->output.wants_help) {
        fputs(query_help, stdout);
        return EXIT_ALL_READ;
    }
    struct store_reader *reader = store_reader_open(options->path, &err);
    enum exit_code code = reader ? answer(reader, options) : fail(&err, EXIT_NOTHING_USABLE);
    store_reader_close(reader);
    return code;
}

int query_command(int argc, char **argv) {
    struct query_options options;
    enum exit_code code = run(&options, argc, argv);
    convert_options_free(&options.output);
    return (int)code;
}
