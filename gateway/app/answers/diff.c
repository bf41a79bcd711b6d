/* `profgate diff`: what changed between two recordings, versions or times. */
#include "answers/diff/flame_graph.h"
#include "app/answers/asking.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"

#include <math.h>

static const char usage[] =
    "Usage: profgate diff BEFORE_FILE AFTER_FILE [--spans FILE] [--fail-above 10%] [options]\n"
    "       profgate diff --store FILE [BEFORE AFTER] [--service NAME] [options]\n\n"
    "Names the methods and endpoints that got costlier or slower, beyond noise. A recording may be a\n"
    "folder. In a store, a side is a service.version, KEY=VALUE, or a range of time such as 2h..1h. Two\n"
    "single times T1 and T2 stand for T1..T2 and T2.., and no sides for the last two "
    "versions.\n" ASKING_TIMES;

struct diffing {
    /* With recordings each side has its own. With a store, the second has both. */
    struct asking askings[SIDE_COUNT];
    struct parameter_strings spans_paths;
    double most_growth; /* It is negative without --fail-above. */
    const char *flame_path;
    struct comparison comparison;
};

static bool parse_percent(struct argument argument) {
    char *end;
    double percent = strtod(argument_string(argument), &end);
    *(double *)argument.field = percent / 100;
    return (end != argument_string(argument) && !strcmp(end, "%") && isfinite(percent) && percent >= 0) ||
           argument_refuse(argument, "a percentage; write it as in 10%");
}

#define AT(field) offsetof(struct diffing, field)

static const struct parameter output_parameters[] = {
    {"fail-above", "PERCENT", parse_percent, AT(most_growth),
     .help = "exits with 4 if a method grew by more than that, and beyond noise"},
    {"output", "OUT", parse_string, AT(flame_path),
     "also writes a differential flame graph: .svg, .html, or else collapsed stacks with two columns",
     .letter = 'o'},
    {0},
};

static const struct parameter reading_parameters[] = {
    {"spans", "FILE", parse_strings, AT(spans_paths),
     .help = "OTLP traces of both sides, or given twice, those before and those after"},
    {0},
};

static bool parse_line(struct diffing *command, enum side side, struct command_line *line, int argc,
                       char **argv) {
    struct asking *asking = &command->askings[side];
    struct parameter selecting[ASKING_MOST_ROWS], reading[ASKING_MOST_ROWS] = {0};
    asking_choose_rows(~(unsigned)(SELECTS_TRACE | SELECTS_SPAN), selecting);
    for (size_t from = 0, to = 0; file_dataset_parameters[from].name; from++)
        if (strcmp(file_dataset_parameters[from].name, "spans") != 0)
            reading[to++] = file_dataset_parameters[from];
    const struct parameter_group groups[] = {{"Where", asking_store_parameters, asking},
                                             {"Output", output_parameters, command},
                                             {NULL, asking_output_parameters, asking},
                                             {"How to read recordings", reading_parameters, command},
                                             {NULL, reading, &asking->files},
                                             {"Which samples", selecting, &asking->selection},
                                             {0}};
    *line = (struct command_line){
        usage, groups, .epilogue = ASKING_EXIT_CODES ",\n4 a method grew by more than --fail-above.\n"};
    command->spans_paths.list.count = 0;
    bool ok = command_line_parse(line, argc, argv);
    line->groups = NULL;
    if (!ok) return false;
    size_t spans_count = command->spans_paths.list.count;
    if (spans_count > SIDE_COUNT)
        return command_line_refuse(line, "give --spans once, or once for each side");
    if (spans_count) asking->files.spans_path = command->spans_paths.list.items[MIN(side, spans_count - 1)];
    if (line->operand_count != SIDE_COUNT && (line->operand_count || !asking->store_path))
        return command_line_refuse(line, "name two sides: the one before, and the one after");
    return asking->store_path ? asking_check(asking, line, NULL, 0)
                              : asking_check(asking, line, &line->operands[side], 1);
}

static bool choose_recordings(struct diffing *command, char **operands, struct error *err) {
    struct question *after = &command->askings[AFTER].question, *before = &command->askings[BEFORE].question;
    if (!question_choose_service(before, err) || !question_choose_service(after, err) ||
        !question_choose_type(after, err))
        return false;
    if (!before->selection->type_text.size &&
        !selection_add_types(before->selection, after->selection->type_text, err))
        return false;
    command->comparison.sides[BEFORE] = side_of_question(before, slice_of(operands[BEFORE]));
    command->comparison.sides[AFTER] = side_of_question(after, slice_of(operands[AFTER]));
    return true;
}

static enum exit_code write_flame_graph(const struct diffing *command) {
    struct slice path = slice_of(command->flame_path);
    enum flame_format format = slice_ends_with(path, SLICE(".svg")) ? FLAME_SVG : FLAME_COLLAPSED;
    if (slice_ends_with(path, SLICE(".html"))) format = FLAME_HTML;
    struct buffer out = {0};
    struct error err;
    if (flame_graph_write(&command->comparison, format, &out, &err))
        return console_deliver(command->flame_path, &out);
    buffer_free(&out);
    return console_fail(&err, EXIT_NOTHING_USABLE);
}

static enum exit_code compare(struct diffing *command, const struct command_line *line) {
    struct asking *asking = &command->askings[AFTER];
    struct comparison *comparison = &command->comparison;
    enum exit_code code = asking->store_path ? EXIT_ALL_READ : asking_open(&command->askings[BEFORE]);
    if (code == EXIT_ALL_READ) code = asking_open(asking);
    if (code != EXIT_ALL_READ) return code;
    struct slice texts[SIDE_COUNT] = {0};
    for (size_t i = 0; i < line->operand_count; i++) texts[i] = slice_of(line->operands[i]);
    struct error err;
    bool ok = asking->store_path ? sides_choose(&asking->question, texts, comparison->sides, &err)
                                 : choose_recordings(command, line->operands, &err);
    if (!ok || !comparison_run(&asking->question, comparison, &err)) return asking_finish(asking, &err);
    if (command->flame_path && (code = write_flame_graph(command)) != EXIT_ALL_READ) return code;
    comparison_write(asking_report(asking), &asking->question, comparison);
    code = asking_finish(asking, NULL);
    if (code == EXIT_NOTHING_USABLE) return code;
    if (command->most_growth >= 0 && comparison_exceeds(comparison, command->most_growth)) {
        console_say("a method grew by more than %g%%", 100 * command->most_growth);
        return EXIT_REGRESSION;
    }
    return asking_damage(&command->askings[BEFORE]) ? EXIT_DAMAGED : code;
}

int diff_command(int argc, char **argv) {
    struct diffing command = {.askings = {ASKING_START, ASKING_START}, .most_growth = -1};
    struct command_line line;
    /* Each side gets the flags for itself, since it reads its own files. */
    if (parse_line(&command, BEFORE, &line, argc, argv) && parse_line(&command, AFTER, &line, argc, argv))
        line.exit_code = compare(&command, &line);
    comparison_free(&command.comparison);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) asking_free(&command.askings[side]);
    VECTOR_FREE(&command.spans_paths.list);
    return (int)line.exit_code;
}
