/* model/idle.h: tells the wall samples of threads that have nothing to do.
 * A thread is idle while it waits outside any span, with no method of the application on its stack.
 * Each stack and attribute list is judged once. The dictionary may grow meanwhile. One thread at a time. */
#pragma once

#include "model/batch.h"
#include "model/stack_methods.h"

struct verdicts {
    VECTOR(uint8_t) list;
};

/* Zero it, and set the methods' dictionary. If memory runs out, their `failed` is set. */
struct idle_test {
    struct stack_methods methods;
    struct verdicts of_stacks, of_lists;
};

/* The sample needs its attributes. It may lack its link, since `correlate` also names its endpoint. */
bool sample_is_idle(struct idle_test *test, const struct sample *sample);
void idle_test_free(struct idle_test *test);
