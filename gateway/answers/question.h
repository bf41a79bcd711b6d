/* answers/question.h: an overview of the answers, and what all questions have in common.
 *
 * This layer ranks and judges what the query layer selects. The commands, `profgate mcp` and the viewer's API
 * all call it, so they give the same answers. It reads only a store: recordings are first loaded into one.
 *
 *     top/       What costs most.
 *     diff/      What changed between two selections, and whether that is more than noise.
 *     explain/   Why a request was slow, and a service's findings. It adds up the causes that `correlate`
 * wrote on spans, and never works them out again. report/    Findings, tables and amounts, as text, Markdown
 * or JSON.
 *
 * Ownership: an answer lasts until its question is freed, and borrows from the reader. Threads: one at a
 * time. Errors: as in query/dataset.h. Finding nothing is no error, unless a function says that it is. */
#pragma once

#include "store/read/reader.h"

/* Zero it, and set the first group. */
struct question {
    struct store_reader *reader;
    struct selection *selection; /* Borrowed, and resolved. A question may add a service, a type or times. */
    const char *origin;          /* The words that name the data on a command line, such as `--store x.db`. */
    bool is_of_recordings;
    size_t limit;    /* Of rows or findings. */
    bool shows_idle; /* A ranking of wall time includes that of idle threads. */

    struct arena arena;
    VECTOR(const char *) notes; /* Sentences that the reader of the answer should know. */
};

/* It never gives NULL. A failed allocation shows in question_check(). */
const char *question_text(struct question *question, const char *format, ...) PRINTF_LIKE(2, 3);
void question_note(struct question *question, const char *format, ...) PRINTF_LIKE(2, 3);

/* One word of a shell's command line. */
const char *question_quote(struct question *question, struct slice text);

/* `profgate NAME`, with the question's origin, service and times. */
const char *question_command(struct question *question, const char *name);

/* `Class#method`, in the question's arena. */
struct slice question_method(struct question *question, const struct dictionary *dictionary,
                             uint32_t function);

/* Takes the only service, if the selection names none. It is an error if there are several. */
bool question_choose_service(struct question *question, struct error *err);

/* Takes `cpu`, or else the first type that the data has, if the selection names none. */
bool question_choose_type(struct question *question, struct error *err);

/* Whether a roll-up has cut the stack's end off. */
bool stack_is_rolled_up(const struct dictionary *dictionary, uint32_t stack);

/* As store_tally(), but leaves only the profiles that have the first one's unit, and gives that. */
struct batch *question_tally(struct question *question, const struct selection *selection,
                             struct tally_options options, struct slice *unit, struct error *err);

/* Only wall time has idle threads, and a request has none. */
static inline bool selection_may_have_idle_time(const struct selection *selection) {
    return (selection->kinds & PROFILE_KIND_BIT(PROFILE_WALL)) && !selection_tests_requests(selection) &&
           !selection_tests_ids(selection);
}

/* Notes the types that are lower bounds. */
void question_note_lower_bounds(struct question *question);

/* Sets an error that says what the store has instead of `wanted`, and gives false. */
bool question_refuse_as_empty(struct question *question, const char *wanted, struct error *err);

bool question_check(const struct question *question, struct error *err);
void question_free(struct question *question);
