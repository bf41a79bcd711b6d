/* `profgate query`: writes the selected samples of a store. */
#include "app/analysis/output.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "base/clock.h"
#include "store/read/reader.h"

#define MOST_LISTED 20

static const char usage[] =
    "Usage: profgate query --store FILE [--service NAME] [--type T] [--format F] [-o OUT] [options]\n\n"
    "Writes the samples that a store exporter has kept, as `profgate convert` would. The gateway may be\n"
    "running. A time such as 15m, with no sign, means that long ago.\n";

struct store_query {
    const char *path;
    struct export_command output;
};

static const struct parameter store_parameters[] = {
    {"store", "FILE", parse_string, offsetof(struct store_query, path), .help = "the store exporter's path"},
    {"tenant", "NAME", parse_slice, offsetof(struct store_query, output.selection.tenant),
     "by default, that of senders that name none", .repeats = PARAMETER_ONCE},
    {0},
};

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

static bool has_type(const struct store_service *services, size_t count, struct slice name) {
    for (size_t i = 0; i < count; i++)
        for (size_t type = 0; type < services[i].type_count; type++)
            if (slice_equal(services[i].types[type].name, name)) return true;
    return false;
}

static enum exit_code explain_emptiness(struct store_reader *reader, const struct selection *selection) {
    struct selection everything = selection_of_service(selection->tenant, SLICE(""));
    const struct store_service *services;
    size_t count;
    struct error err;
    enum exit_code code = EXIT_NOTHING_USABLE;
    if (!store_services(reader, &everything, &services, &count, &err)) return console_fail(&err, code);
    VECTOR_EACH(type, &selection->types)
        if (!has_type(services, count, *type) && !output_check_type(*type)) code = EXIT_WRONG_USAGE;
    console_say("no sample matches; the store holds%s", count ? ":" : " nothing for this tenant");
    for (size_t i = 0; i < count; i++)
        if (i < MOST_LISTED || slice_equal(services[i].name, selection->service))
            describe_service(&services[i]);
    if (count > MOST_LISTED) console_say("  and more: %zu services in all", count);
    mention_other_tenants(reader, selection->tenant);
    console_say_lower_bounds(store_dataset(reader)->lower_bounds & selection_named_kinds(selection));
    return code;
}

static enum exit_code answer(struct store_reader *reader, struct export_command *output) {
    struct dataset *dataset = store_dataset(reader);
    struct selection *selection = &output->selection;
    struct selected_profile profile;
    struct error err;
    if (!store_resolve_start(reader, selection, &err) ||
        !dataset->ops->read_profile(dataset, selection, export_needs(&output->options), &profile, &err))
        return console_fail(&err, EXIT_NOTHING_USABLE);
    if (dataset->rolled_up_until_ns)
        console_say("the data before %s is rolled up, and has no threads, instances or span links",
                    time_text(dataset->rolled_up_until_ns).text);
    if (!output->options.encoding.title.data) output->options.encoding.title = export_usual_title(selection);
    enum exit_code code = batch_sample_rows(profile.batch) ? output_write(output, &profile, SLICE(""))
                                                           : explain_emptiness(reader, selection);
    batch_release(profile.batch);
    return code;
}

static enum exit_code run(struct store_query *query) {
    struct error err;
    struct store_reader *reader = store_reader_open(query->path, (struct store_limits){0}, &err);
    if (!reader) return console_fail(&err, EXIT_NOTHING_USABLE);
    enum exit_code code = answer(reader, &query->output);
    size_t damage = store_dataset(reader)->damage;
    store_reader_close(reader);
    if (!damage) return code;
    console_say("%s is damaged, and %zu of its parts could not be read; the answer has all the rest",
                query->path, damage);
    return code == EXIT_ALL_READ ? EXIT_DAMAGED : code;
}

static bool check_flags(struct store_query *query, struct command_line *line) {
    if (line->operand_count)
        return command_line_refuse(line, "\"%s\" is no option; name the store with --store",
                                   line->operands[0]);
    if (!query->path) return command_line_refuse(line, "name the store with --store FILE");
    return output_prepare(&query->output, line, TIME_BEFORE_NOW);
}

int query_command(int argc, char **argv) {
    struct store_query query = {.output.selection = SELECTION_ALL};
    const struct parameter_group groups[] = {{"Where", store_parameters, &query},
                                             {"Output", output_parameters, &query.output},
                                             {NULL, export_parameters, &query.output.options},
                                             {"Which samples", selection_parameters, &query.output.selection},
                                             {0}};
    struct command_line line = {usage, groups, .epilogue = SELECTION_EPILOGUE};
    if (command_line_parse(&line, argc, argv) && check_flags(&query, &line)) line.exit_code = run(&query);
    selection_free(&query.output.selection);
    return (int)line.exit_code;
}
