/* query/subtrees.h: a selection's spans in the terms of samples, which link only to real spans.
 * A real span stands for itself and for those under it in its JVM. An inferred span stands for its real
 * ancestor's samples on its thread within its time, and for the real spans under it. */
#pragma once

#include "query/dataset.h"

/* An inferred span, as a part of a real one. Two of one thread never overlap. */
struct span_window {
    uint64_t real_span;
    int64_t thread_id; /* The Java thread, or 0 for any. */
    int64_t start_ns, end_ns;
};

/* Zero it. Span IDs are as id_number() gives them. */
struct subtrees {
    struct map whole; /* The spans whose samples all count. */
    VECTOR(struct span_window) windows;
};

bool subtrees_find(struct subtrees *subtrees, struct dataset *dataset, const struct selection *selection,
                   struct error *err);
void subtrees_free(struct subtrees *subtrees);
