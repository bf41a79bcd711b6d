/* processors/correlate/causes/cause_writer.h: a verdict as the attributes and the link of a span. */
#pragma once

#include "processors/correlate/causes/verdict.h"

/* Zero it, and set the two fields that it borrows. */
struct cause_writer {
    struct buffer *out;  /* Gets fields of an OTLP Span. */
    struct buffer *text; /* Working memory. */
};

/* `party_endpoint` is the name of the other party's request, or empty. */
void cause_write_verdict(struct cause_writer writer, struct critical_path *path,
                         const struct verdict *verdict, struct slice party_endpoint);

void cause_write_party(struct buffer *out, const struct party *party);

/* Whether a span has been through a gateway that gave it a cause. */
bool span_has_cause(const struct span *span);
