/* `profgate top`: what costs most. */
#include "answers/top/top.h"

#include "answers/ask.h"
#include "app/answers/asking.h"
#include "app/cli/commands.h"

static const char usage[] =
    "Usage: profgate top --store FILE [--by KEY] [--type T] [options]\n"
    "       profgate top FILE... [--spans FILE] [--by KEY] [--type T] [options]\n\n"
    "Ranks the selected samples, in total and for each request. A method's cost includes the libraries\n"
    "that it calls, and a frame's does not. The type is cpu unless you name one.\n" ASKING_TIMES;

struct ranking_flags {
    struct slice by;
    bool shows_idle;
};

#define AT(field) offsetof(struct ranking_flags, field)

static const struct parameter own_parameters[] = {
    {"by", "KEY", parse_slice, AT(by), "what the rows are: " TOP_BY_HELP, .repeats = PARAMETER_ONCE},
    {"show-idle", NULL, parse_switch, AT(shows_idle), .help = "includes the wall time of idle threads"},
    {0},
};

int top_command(int argc, char **argv) {
    struct asking asking = ASKING_START;
    struct ranking_flags flags = {0};
    const struct parameter_group groups[] = {
        {"Where", asking_store_parameters, &asking},
        {"Output", own_parameters, &flags},
        {NULL, asking_output_parameters, &asking},
        {"How to read recordings", file_dataset_parameters, &asking.files},
        {"Which samples", selection_parameters, &asking.selection},
        {0}};
    struct command_line line = {usage, groups, .epilogue = ASKING_EXIT_CODES ".\n"};
    bool ok = command_line_parse(&line, argc, argv) &&
              asking_check(&asking, &line, line.operands, line.operand_count);
    if (ok) line.exit_code = asking_open(&asking);
    if (ok && line.exit_code == EXIT_ALL_READ) {
        struct error err;
        asking.question.shows_idle = flags.shows_idle;
        ok = ask_top(&asking.question, flags.by, asking_report(&asking), false, &err);
        line.exit_code = asking_finish(&asking, ok ? NULL : &err);
    }
    asking_free(&asking);
    return (int)line.exit_code;
}
