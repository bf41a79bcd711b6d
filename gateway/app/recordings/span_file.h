/* app/recordings/span_file.h: a file of spans, as a file exporter writes it for traces. */
#pragma once

#include "formats/otlp/traces.h"

/* The file is OTLP JSON, one request a line or one in all, or OTLP protobuf, and may be compressed. After
 * ERROR_DAMAGED, `traces` has the good lines. Free it whatever this returns. */
bool span_file_read(struct otlp_traces *traces, const char *path, struct error *err);

/* Appends the spans as OTLP JSON lines. */
bool span_file_write(const struct otlp_traces *traces, struct buffer *lines, struct error *err);
