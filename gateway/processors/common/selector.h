/* processors/common/selector.h: the `include` and `exclude` blocks of `filter` and `attributes`. An item is
 * selected if it meets all the conditions of `include`, and not all those of `exclude`. A condition that only
 * the other signal can meet takes nothing out: `include` passes over it, and an `exclude` that has one does
 * not apply. */
#pragma once

#include "pipeline/api/message.h"
#include "processors/common/conditions.h"

enum selected { SELECTED_NONE, SELECTED_SOME, SELECTED_ALL };

/* What is known of one block for one message. */
struct block_state {
    const struct conditions *conditions;                          /* NULL once the envelope has settled it. */
    uint8_t *threads, *frames, *leaves, *stacks, *lists, *scopes; /* By index: 0 unknown, 1 no, 2 yes. */
    const struct profile *profile;                                /* The last one asked about. */
    bool profile_meets;
};

/* Answers for the items of one message, each distinct thread, stack and scope only once. */
struct selector {
    const struct message *message;
    struct block_state include, exclude;
    struct arena arena;
    struct matching matching;
    struct buffer name;
};

/* After SELECTED_SOME, ask about each item; its dictionary entries must have been there at this call. */
enum selected selector_start(struct selector *selector, const struct match_rules *rules,
                             const struct message *message);
bool selector_finish(struct selector *selector,
                     struct error *err); /* Frees it; fails if memory ran out on the way. */

bool selector_takes_span(struct selector *selector, const struct span *span);
/* With no profile, the sample stands for an activation, which has no type or stack to meet conditions with.
 */
bool selector_takes_sample(struct selector *selector, const struct profile *profile,
                           const struct sample *sample);
