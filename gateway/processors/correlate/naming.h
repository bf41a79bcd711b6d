/* processors/correlate/naming.h: which method of a chain gives the inferred span its name. */
#pragma once

#include "processors/correlate/calls.h"

enum chain_kind {
    CHAIN_IS_A_STEP,  /* One of the things that its caller did. */
    CHAIN_IS_A_TASK,  /* All that a thread did for the span, so its outer methods may be older than the task.
                       */
    CHAIN_IS_A_BURST, /* All of the span's CPU samples, so only its innermost method is known to be that
                         short. */
};

const struct call *naming_choose(const struct call *outermost, const struct call *innermost,
                                 enum chain_kind kind);
