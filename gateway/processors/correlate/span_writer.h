/* processors/correlate/span_writer.h: the OTLP bytes of inferred spans, and of what real spans gain. */
#pragma once

#include "model/spans.h"
#include "processors/correlate/causes/critical_path.h"
#include "processors/correlate/inference.h"

#define INFERRED_SCOPE "profgate.inferred"
#define PROFILE_ID_ATTRIBUTE "pyroscope.profile.id"
#define ORIGINAL_PARENT_ATTRIBUTE "profgate.original_parent_id"

/* Not 0, and the same whenever and wherever the same recording meets the same span. */
uint64_t inferred_span_id(const struct span *real, const struct inferred *inferred);

/* Replaces what is in `out`, and fills `span`, which borrows from it. `text` is working memory. */
void inferred_span_write(const struct span *real, struct slice trace_state, const struct inferred *inferred,
                         uint64_t parent_id, struct buffer *text, struct buffer *out, struct span *span);

struct additions {
    const struct correlate_settings *settings;
    uint64_t new_parent_id; /* Or 0. */
    bool has_profile_id;
    const struct span_samples *samples; /* Or NULL. */
    const struct call *hottest;         /* Or NULL. */
    const struct call *pinning;         /* Or NULL. */
    const struct path_span *on_path;    /* Or NULL. */
    struct slice cause_fields;          /* Of a local root: more of an OTLP Span. */
    const struct recording *recording;  /* Or NULL. */
    int64_t offset_ns;
    struct time_window own_time; /* Only pauses within this count. By the recorder's clock. */
};

/* Replaces what is in `out` with the changed span. False if there is nothing to add, or memory ran out. */
bool real_span_write(const struct span *span, const struct additions *additions, struct buffer *out);
