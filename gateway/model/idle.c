#include "model/idle.h"

enum idle_verdict { NOT_JUDGED, MAY_BE_IDLE, IS_BUSY };

/* Gives NULL when memory runs out. */
static uint8_t *verdict_at(struct idle_test *test, struct verdicts *verdicts, uint32_t index) {
    while (!test->methods.failed && verdicts->list.count <= index)
        test->methods.failed = !VECTOR_PUSH(&verdicts->list, NOT_JUDGED);
    return test->methods.failed ? NULL : &verdicts->list.items[index];
}

/* A virtual thread that is pinned, or waits for a carrier, has work to do. So may one with no known state. */
static bool says_idle(const struct dictionary *dictionary, uint32_t list) {
    const struct value *state = dictionary_list_get(dictionary, list, SLICE(ATTRIBUTE_THREAD_STATE));
    if (!state || state->kind != VALUE_STRING || thread_state_is_running(state->text)) return false;
    if (slice_is(state->text, "pinned") || slice_is(state->text, "waiting_for_carrier")) return false;
    return !dictionary_list_get(dictionary, list, SLICE("span.name"));
}

bool sample_is_idle(struct idle_test *test, const struct sample *sample) {
    if (sample->link) return false;
    uint8_t *verdict = verdict_at(test, &test->of_lists, sample->attributes);
    if (verdict && !*verdict)
        *verdict = says_idle(test->methods.dictionary, sample->attributes) ? MAY_BE_IDLE : IS_BUSY;
    if (!verdict || *verdict == IS_BUSY) return false;
    verdict = verdict_at(test, &test->of_stacks, sample->stack);
    if (verdict && !*verdict)
        *verdict =
            stack_methods_find(&test->methods, sample->stack) == OWNER_APPLICATION ? IS_BUSY : MAY_BE_IDLE;
    return verdict && *verdict == MAY_BE_IDLE;
}

void idle_test_free(struct idle_test *test) {
    stack_methods_free(&test->methods);
    VECTOR_FREE(&test->of_stacks.list);
    VECTOR_FREE(&test->of_lists.list);
}
