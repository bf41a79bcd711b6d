#include "app/answers/asking.h"

#include "app/analysis/output.h"
#include "app/cli/console.h"
#include "app/recordings/scratch_store.h"

#include <assert.h>

#define AT(field) offsetof(struct asking, field)

const struct parameter asking_store_parameters[] = {
    {"store", "FILE", parse_string, AT(store_path),
     .help = "a store exporter's path, in place of recordings"},
    {"tenant", "NAME", parse_slice, AT(selection.tenant),
     "with --store: by default, that of senders that name none", .repeats = PARAMETER_ONCE},
    {0},
};

const struct parameter asking_output_parameters[] = {
    {"json", NULL, parse_switch, AT(as_json), .help = "writes JSON"},
    {"markdown", NULL, parse_switch, AT(as_markdown), .help = "writes Markdown"},
    {"limit", "N", parse_count, AT(limit), "the most rows or findings; 20 by default", .letter = 'n',
     .max = 1000000},
    {0},
};

void asking_choose_rows(unsigned topics, struct parameter rows[ASKING_MOST_ROWS]) {
    size_t count = 0;
    for (const struct parameter *row = selection_parameters; row->name; row++)
        if (row->topic & topics) rows[count++] = *row;
    assert(count < ASKING_MOST_ROWS);
    rows[count] = (struct parameter){0};
}

static bool check_source(struct asking *asking, struct command_line *line) {
    const struct file_dataset *files = &asking->files;
    if (asking->store_path && files->input_count)
        return command_line_refuse(line, "give --store or recordings such as \"%s\", not both",
                                   files->inputs[0]);
    if (asking->store_path)
        return !(files->spans_path || files->event.name || files->resource) ||
               command_line_refuse(line,
                                   "--spans, --event and --resource go with recordings, not with --store");
    if (asking->selection.tenant.size) return command_line_refuse(line, "--tenant needs --store");
    /* Spans that have been through `correlate` already need no recording. */
    if (!files->input_count)
        return files->spans_path ||
               command_line_refuse(line, "name a recording, or a store with --store FILE");
    const char *fault = file_dataset_check(files, &asking->selection);
    return !fault || command_line_refuse(line, "%s", fault);
}

bool asking_check(struct asking *asking, struct command_line *line, char **inputs, size_t input_count) {
    asking->files.inputs = inputs;
    asking->files.input_count = input_count;
    if (asking->as_json && asking->as_markdown)
        return command_line_refuse(line, "give --json or --markdown, not both");
    if (!check_source(asking, line)) return false;
    return selection_resolve(&asking->selection, asking->store_path ? TIME_BEFORE_NOW : TIME_AFTER_START,
                             clock_epoch_ns()) ||
           command_line_refuse(line, "--from must be earlier than --to");
}

static const char *origin_of(struct asking *asking) {
    struct question *question = &asking->question;
    const char *origin = "";
    for (size_t i = 0; i < asking->files.input_count; i++)
        origin = question_text(question, "%s %s", origin,
                               question_quote(question, slice_of(asking->files.inputs[i])));
    const char *const flags[][2] = {{"store", asking->store_path}, {"spans", asking->files.spans_path}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i][1])
            origin = question_text(question, "%s --%s %s", origin, flags[i][0],
                                   question_quote(question, slice_of(flags[i][1])));
    if (asking->selection.tenant.size)
        origin = question_text(question, "%s --tenant %s", origin,
                               question_quote(question, asking->selection.tenant));
    return *origin ? origin + 1 : origin;
}

static bool has_type(const struct store_service *services, size_t count, struct slice name) {
    for (size_t i = 0; i < count; i++)
        for (size_t type = 0; type < services[i].type_count; type++)
            if (slice_equal(services[i].types[type].name, name)) return true;
    return false;
}

static enum exit_code check_types(struct asking *asking) {
    if (!asking->selection.types.count) return EXIT_ALL_READ;
    struct selection everything = selection_of_service(asking->selection.tenant, SLICE(""));
    const struct store_service *services;
    size_t count;
    struct error err;
    if (!store_services(asking->question.reader, &everything, &services, &count, &err))
        return console_fail(&err, EXIT_NOTHING_USABLE);
    VECTOR_EACH(type, &asking->selection.types)
        if (!has_type(services, count, *type) && !output_check_type(*type)) return EXIT_WRONG_USAGE;
    return EXIT_ALL_READ;
}

enum exit_code asking_open(struct asking *asking) {
    struct question *question = &asking->question;
    struct selection *selection = &asking->selection;
    struct error err;
    *question = (struct question){
        .selection = selection, .is_of_recordings = !asking->store_path, .limit = (size_t)asking->limit};
    question->origin = origin_of(asking);
    if (asking->store_path)
        question->reader = store_reader_open(asking->store_path, (struct store_limits){0}, &err);
    else
        question->reader = scratch_store_load(&asking->files, selection->service, &err);
    bool ok = question->reader && store_resolve_start(question->reader, selection, &err) &&
              (!asking->files.event.name ||
               selection_add_types(selection, slice_of(asking->files.event.name), &err));
    if (!ok) return console_fail(&err, asking->files.is_event_wrong ? EXIT_WRONG_USAGE : EXIT_NOTHING_USABLE);
    return check_types(asking);
}

struct report asking_report(struct asking *asking) {
    if (asking->as_json) json_open(&asking->out, NULL, '{');
    enum report_style style = asking->as_markdown ? REPORT_MARKDOWN : REPORT_TEXT;
    return (struct report){&asking->out, asking->as_json ? REPORT_JSON : style};
}

size_t asking_damage(struct asking *asking) {
    return asking->files.dataset.damage +
           (asking->question.reader ? store_dataset(asking->question.reader)->damage : 0);
}

enum exit_code asking_finish(struct asking *asking, const struct error *err) {
    if (err) return console_fail(err, EXIT_NOTHING_USABLE);
    if (asking->as_json) buffer_text(&asking->out, "}\n");
    asking->out.failed |= asking->question.arena.failed;
    enum exit_code code = console_deliver(NULL, &asking->out);
    size_t damage = asking_damage(asking);
    if (damage && asking->store_path)
        console_say("%s is damaged, and %zu of its parts could not be read; the answer has all the rest",
                    asking->store_path, damage);
    return code == EXIT_ALL_READ && damage ? EXIT_DAMAGED : code;
}

void asking_free(struct asking *asking) {
    question_free(&asking->question);
    store_reader_close(asking->question.reader);
    file_dataset_free(&asking->files);
    selection_free(&asking->selection);
    buffer_free(&asking->out);
}
