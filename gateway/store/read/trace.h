/* store/read/trace.h: from a span to its trace, whose ID comes out as zeros if the span is not stored. */
#pragma once

#include "store/read/reader_state.h"

bool trace_of_span(struct store_reader *reader, struct slice tenant, const uint8_t span_id[SPAN_ID_SIZE],
                   uint8_t trace_id[TRACE_ID_SIZE], struct error *err);
bool trace_of_span_in(struct store_reader *reader, struct slice tenant, int64_t block,
                      const uint8_t span_id[SPAN_ID_SIZE], uint8_t trace_id[TRACE_ID_SIZE],
                      struct error *err);
