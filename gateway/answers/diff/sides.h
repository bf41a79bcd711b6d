/* answers/diff/sides.h: what BEFORE and AFTER mean in one store. */
#pragma once

#include "answers/diff/costs.h"

#define SIDES_HELP                                                                                           \
    "a service.version, KEY=VALUE, or a range of time such as 2h..1h or 2026-01-31T12:00:00Z..; two single " \
    "times T1 and T2 stand for T1..T2 and T2.."

struct comparison_side {
    struct question *question; /* It has the side's reader. */
    struct slice name;
    struct selection selection; /* It borrows all but its attributes. */
    bool owns_attributes;
};

/* All that the question selects. */
struct comparison_side side_of_question(struct question *question, struct slice name);

/* The texts are as SIDES_HELP says. If both are empty, the sides are the last two versions. Zero the sides
 * first, and free them whatever this returns. */
bool sides_choose(struct question *question, const struct slice texts[SIDE_COUNT],
                  struct comparison_side sides[SIDE_COUNT], struct error *err);

bool side_of_version(struct question *question, struct slice version, struct comparison_side *side,
                     struct error *err);
void sides_free(struct comparison_side sides[SIDE_COUNT]);
