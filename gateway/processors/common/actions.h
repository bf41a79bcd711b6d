/* processors/common/actions.h: the Collector's actions on attributes, for `resource` and `attributes`. */
#pragma once

#include "pipeline/api/message.h"
#include "processors/common/pattern.h"

extern const struct setting_group action_group; /* For a SETTING_GROUP_LIST. */

struct draft_attribute {
    struct slice key;
    struct value value;
    struct slice origin; /* The caller's own note of where it came from. Emptied when the value changes. */
};

/* The attributes of one item after another, while actions change them. Zero it. */
struct draft {
    VECTOR(struct draft_attribute) attributes;
    bool changed, failed;
    struct arena arena; /* Values that actions made. */
    struct matching matching;
};

void draft_clear(struct draft *draft); /* For the next item. */
void draft_add(struct draft *draft, struct slice key, struct value value,
               struct slice origin);                       /* Borrows all. */
bool draft_finish(struct draft *draft, struct error *err); /* Frees it; fails if memory ran out on the way. */

/* Gives whether anything changed. */
bool actions_apply(const struct setting_list *actions, const struct tenant *tenant, struct draft *draft);

struct value value_of_scalar(const struct setting_scalar *scalar);
