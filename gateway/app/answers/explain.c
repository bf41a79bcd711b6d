/* `profgate explain`: why a request was slow, or what to look at first. */
#include "answers/ask.h"
#include "app/answers/asking.h"
#include "app/cli/commands.h"

static const char usage[] =
    "Usage: profgate explain --store FILE --trace ID [options]\n"
    "       profgate explain --store FILE [--service NAME] [--endpoint NAME] [options]\n"
    "       profgate explain FILE... [--spans FILE] [options]\n\n"
    "With --trace, shows why that request was slow. With --endpoint, sets its slow requests against its\n"
    "typical ones. Otherwise, ranks the findings of a service or of recordings. In a store, it reads the\n"
    "service's last hour unless --from says otherwise.\n" ASKING_TIMES;

int explain_command(int argc, char **argv) {
    struct asking asking = ASKING_START;
    struct parameter rows[ASKING_MOST_ROWS];
    asking_choose_rows(SELECTS_SERVICE | SELECTS_TIME | SELECTS_ATTRIBUTES | SELECTS_REQUESTS |
                           SELECTS_TRACE | SELECTS_SPAN,
                       rows);
    const struct parameter_group groups[] = {
        {"Where", asking_store_parameters, &asking},
        {"Output", asking_output_parameters, &asking},
        {"How to read recordings", file_dataset_parameters, &asking.files},
        {"Which data", rows, &asking.selection},
        {0}};
    struct command_line line = {usage, groups, .epilogue = ASKING_EXIT_CODES ".\n"};
    const struct selection *selection = &asking.selection;
    bool ok = command_line_parse(&line, argc, argv) &&
              asking_check(&asking, &line, line.operands, line.operand_count);
    if (ok && (selection->traces.count > 1 || selection->spans.count > selection->traces.count))
        ok = command_line_refuse(&line, "give one --trace at most, and --span only beside it");
    if (ok) line.exit_code = asking_open(&asking);
    if (ok && line.exit_code == EXIT_ALL_READ) {
        struct error err;
        ok = ask_explain(&asking.question, asking_report(&asking), false, &err);
        line.exit_code = asking_finish(&asking, ok ? NULL : &err);
    }
    asking_free(&asking);
    return (int)line.exit_code;
}
