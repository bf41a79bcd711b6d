/* extensions/viewer/application_frames.h: marks a tree's frames that `correlate` would show by default. */
#pragma once

#include "formats/common/stack_tree.h"

/* Writes the list `application`, with 1 or 0 for each node. It gives false when memory runs out. */
bool application_frames_write(struct buffer *out, const struct stack_tree *tree);
