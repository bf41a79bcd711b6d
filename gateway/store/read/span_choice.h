/* store/read/span_choice.h: a filter's spans in the terms of samples, which link only to real spans. */
#pragma once

#include "store/read/reader_state.h"

/* An inferred span: a part of a real one. Two of one thread never overlap. */
struct span_window {
    uint64_t real_span;
    int64_t thread_id; /* The Java thread, or 0 for any. */
    int64_t start_ns, end_ns;
};

/* Zero it. */
struct span_choice {
    struct map whole; /* The IDs of spans. */
    VECTOR(struct span_window) windows;
    struct keys keys; /* Every chunk with such samples has one of them. */
};

bool span_choice_make(struct span_choice *choice, struct store_reader *reader,
                      const struct store_filter *filter, struct error *err);
void span_choice_free(struct span_choice *choice);
