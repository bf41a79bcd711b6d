#include "processors/correlate/naming.h"

static bool is_one_of(struct slice method, const struct slice *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (slice_equal(method, words[i])) return true;
    return false;
}

static bool starts_a_task(struct slice method) {
    const struct slice words[] = {SLICE("run"), SLICE("call"), SLICE("invokeSuspend")};
    return slice_starts_with(method, SLICE("lambda$")) || slice_starts_with(method, SLICE("$anonfun$")) ||
           is_one_of(method, words, COUNT_OF(words));
}

/* These say how code was reached, not what it does. */
static bool is_plumbing(struct slice method) {
    const struct slice words[] = {SLICE("apply"),       SLICE("accept"),           SLICE("invoke"),
                                  SLICE("intercept"),   SLICE("around"),           SLICE("proceed"),
                                  SLICE("doFilter"),    SLICE("doFilterInternal"), SLICE("channelRead"),
                                  SLICE("channelRead0")};
    return starts_a_task(method) || slice_ends_with(method, SLICE("$default")) ||
           is_one_of(method, words, COUNT_OF(words));
}

/* The outermost reads as a step of its caller, where the innermost is often some helper that all steps share.
 */
const struct call *naming_choose(const struct call *outermost, const struct call *innermost,
                                 enum chain_kind kind) {
    const struct call *chosen = innermost;
    for (const struct call *call = innermost; kind != CHAIN_IS_A_BURST && call != outermost;) {
        if (kind == CHAIN_IS_A_TASK && starts_a_task(call_method(call))) break;
        call = call->caller;
        if (!is_plumbing(call_method(call))) chosen = call;
    }
    return chosen;
}
