/* answers/ask.h: each question from start to end, for the commands, `profgate mcp` and the viewer.
 *
 * With `may_be_empty`, finding nothing gives an empty answer. Otherwise it is an ERROR_INPUT that says what
 * the data has instead. */
#pragma once

#include "answers/report/report.h"

/* It explains the selection's trace if it has one, and otherwise its service or endpoint. */
bool ask_explain(struct question *question, struct report report, bool may_be_empty, struct error *err);
bool ask_top(struct question *question, struct slice by, struct report report, bool may_be_empty,
             struct error *err);

/* Both sides are in the question's store, and are named as diff/sides.h says. An empty side is an error. */
bool ask_diff(struct question *question, struct slice before, struct slice after, struct report report,
              struct error *err);
