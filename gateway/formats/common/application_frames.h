/* formats/common/application_frames.h: marks a tree's frames that `correlate` would show by default. */
#pragma once

#include "formats/common/stack_tree.h"

/* Gives a flag for each node, which the caller frees, or NULL when memory runs out. */
bool *application_frames_find(const struct stack_tree *tree);
