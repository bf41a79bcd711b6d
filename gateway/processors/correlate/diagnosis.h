/* processors/correlate/diagnosis.h: answers "why do I see no inferred spans?" with a count and a line in the
 * log. */
#pragma once

#include "processors/correlate/state.h"

/* For spans that leave a JVM which has never sent a chunk: whether another instance's chunks were meant for
 * them. */
enum correlate_outcome diagnose_no_chunks(const struct jvm_state *jvm);

/* Counts the spans, which together lasted `duration_ns`, and now and then logs the cause and the cure. */
void diagnosis_record(const struct jvm_context *context, enum correlate_outcome outcome, size_t spans,
                      int64_t duration_ns);

/* Both tell the JVM table: of a chunk, and of the spans counted since the last call. */
void diagnosis_report_chunk(const struct jvm_context *context);
void diagnosis_report_spans(const struct jvm_context *context);
