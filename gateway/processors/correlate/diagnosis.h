/* processors/correlate/diagnosis.h: answers "why do I see no inferred spans?" with a count and a line in the
 * log. */
#pragma once

#include "processors/correlate/state.h"

/* For spans that leave a JVM which has never sent a chunk: whether another instance's chunks were meant for
 * them. */
enum outcome diagnose_no_chunks(const struct jvm *jvm);

/* Counts the spans, which together lasted `duration_ns`, and now and then logs the cause and the cure. */
void diagnosis_record(const struct turn *turn, enum outcome outcome, size_t spans, int64_t duration_ns);

/* Both tell the roster: of a chunk, and of the spans counted since the last call. */
void diagnosis_report_chunk(const struct turn *turn);
void diagnosis_report_spans(const struct turn *turn);
