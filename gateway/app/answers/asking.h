/* app/answers/asking.h: what `explain`, `top` and `diff` share: their flags, opening a store or recordings,
 * and writing the answer. Main thread only. */
#pragma once

#include "answers/report/report.h"
#include "app/cli/arguments.h"
#include "app/recordings/file_dataset.h"

#define ASKING_EXIT_CODES                                                                                    \
    "Exit codes: 0 all read, 1 nothing usable, 2 wrong usage, 3 damaged data (the answer has the rest)"

#define ASKING_TIMES                                                                                         \
    "A time such as 15m, with no sign, means that long ago in a store, and after the start in recordings.\n"

/* Start from ASKING_START, and let the parameters fill it. */
struct asking {
    const char *store_path;
    struct selection selection;
    struct file_dataset files;
    bool as_json, as_markdown;
    int64_t limit;

    struct question question;
    struct buffer out;
};

#define ASKING_START ((struct asking){.selection = SELECTION_ALL, .limit = 20})

extern const struct parameter asking_store_parameters[], asking_output_parameters[];

/* Copies the rows of selection_parameters that have one of these topics. `rows` has room for all. */
#define ASKING_MOST_ROWS 32
void asking_choose_rows(unsigned topics, struct parameter rows[ASKING_MOST_ROWS]);

/* After the flags are parsed. `inputs` are the recordings, which go with no store. It may refuse the line. */
bool asking_check(struct asking *asking, struct command_line *line, char **inputs, size_t input_count);

/* Makes the question ready, or says why not. */
enum exit_code asking_open(struct asking *asking);

/* Starts the answer, and gives where it goes. */
struct report asking_report(struct asking *asking);

/* Writes the answer, or says the error if there is one. */
enum exit_code asking_finish(struct asking *asking, const struct error *err);

/* How many parts of the data could not be read. */
size_t asking_damage(struct asking *asking);
void asking_free(struct asking *asking);
