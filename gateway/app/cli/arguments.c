#include "app/cli/arguments.h"

#include "app/cli/console.h"
#include "settings/node.h"

#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#define MOST_FLAGS 64
#define FIRST_LONG_CODE 256 /* getopt_long() gives a short flag's letter, and ours for the others. */
#define HELP_COLUMN 24
#define HELP_WIDTH 100

struct command_flag {
    const struct parameter *row;
    void *field;
    bool is_given;
};

/* A flag and its option have the same position. The option after the last flag's is --help. */
struct flag_table {
    struct command_flag flags[MOST_FLAGS];
    struct option options[MOST_FLAGS + 2];
    char letters[2 * MOST_FLAGS + 3];
    int count;
};

static void add_flag(struct flag_table *table, const struct parameter *row, void *values) {
    assert(table->count < MOST_FLAGS);
    for (int i = 0; i < table->count; i++)
        if (!strcmp(table->options[i].name, row->name)) return;
    int code = row->letter ? row->letter : FIRST_LONG_CODE + table->count;
    table->options[table->count] =
        (struct option){row->name, row->value ? required_argument : no_argument, NULL, code};
    table->flags[table->count++] = (struct command_flag){.row = row, .field = (char *)values + row->offset};
    if (row->letter) sprintf(strchr(table->letters, '\0'), row->value ? "%c:" : "%c", row->letter);
}

static void print_flag(const struct parameter *row) {
    int column = printf("  ");
    if (row->letter) column += printf("-%c, ", row->letter);
    column += printf("--%s", row->name);
    if (row->value) column += printf(" %s", row->value);
    /* packaging/command_help.py takes two spaces as the end of the flag. */
    column += printf(" ");
    for (struct slice rest = slice_of(row->help); rest.size;) {
        struct slice word = slice_split(&rest, ' ');
        if (column + (int)word.size >= HELP_WIDTH) column = printf("\n") - 1;
        column += printf("%*s%.*s", MAX(HELP_COLUMN - column, 1), "", SLICE_ARGS(word));
    }
    putchar('\n');
}

void command_line_print_flags(const struct parameter_group *groups) {
    for (const struct parameter_group *group = groups; group && group->rows; group++) {
        if (group->title) printf("\n%s\n", group->title);
        for (const struct parameter *row = group->rows; row->name; row++) print_flag(row);
    }
}

bool command_line_refuse(struct command_line *line, const char *format, ...) {
    struct error complaint;
    va_list args;
    va_start(args, format);
    vsnprintf(complaint.text, sizeof complaint.text, format, args);
    va_end(args);
    console_say("%s", complaint.text);
    struct slice usage = slice_of(line->usage);
    fprintf(stderr, "%.*s\n--help says more.\n",
            SLICE_ARGS(slice_head(usage, slice_find(usage, SLICE("\n\n")))));
    line->exit_code = EXIT_WRONG_USAGE;
    return false;
}

static bool refuse_unknown(struct command_line *line, const struct flag_table *table, const char *typed) {
    /* Within a cluster of short flags, getopt_long() has not moved past the argument yet. */
    if (optopt && optopt < FIRST_LONG_CODE && optopt != 'h')
        return command_line_refuse(line, "unknown option -%c", optopt);
    char name[64];
    const char *start = typed + strspn(typed, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    struct guess guess = {.typed = name};
    for (const struct option *option = table->options; option->name; option++)
        guess_offer(&guess, option->name);
    if (!strcmp(name, guess.best)) return command_line_refuse(line, "--%s takes no value", name);
    return command_line_refuse(line, "unknown option %s; did you mean --%s?", typed, guess.best);
}

static bool take_flag(struct command_line *line, struct command_flag *flag) {
    const struct parameter *row = flag->row;
    struct error err;
    if (flag->is_given && row->repeats == PARAMETER_ONCE)
        return command_line_refuse(line, "--%s: give it only once", row->name);
    flag->is_given = true;
    return row->parse((struct argument){row, slice_of(row->value ? optarg : ""), flag->field, &err}) ||
           command_line_refuse(line, "--%s: %s", row->name, err.text);
}

bool command_line_parse(struct command_line *line, int argc, char **argv) {
    struct flag_table table = {.letters = ":h"};
    for (const struct parameter_group *group = line->groups; group && group->rows; group++)
        for (const struct parameter *row = group->rows; row->name; row++)
            add_flag(&table, row, group->values);
    optind = 0; /* A command may parse its line again. */
    table.options[table.count] = (struct option){"help", no_argument, NULL, 'h'};
    for (int code; (code = getopt_long(argc, argv, table.letters, table.options, NULL)) != -1;) {
        if (code == '?') return refuse_unknown(line, &table, argv[optind - 1]);
        if (code == ':') return command_line_refuse(line, "%s needs a value", argv[optind - 1]);
        if (code == 'h') {
            fputs(line->usage, stdout);
            command_line_print_flags(line->groups);
            if (line->epilogue) printf("\n%s", line->epilogue);
            return false;
        }
        int at = 0;
        while (table.options[at].val != code) at++;
        assert(table.flags[at].row);
        if (!take_flag(line, &table.flags[at])) return false;
    }
    line->operands = argv + optind;
    line->operand_count = (size_t)(argc - optind);
    return true;
}
