/* formats/common/stack_tree.h: stacks as one tree, for the formats that store a node for each sample.
 * Frames with the same name and kind under the same caller are one node. Keeps its error in `failed`. */
#pragma once

#include "base/map.h"
#include "model/batch.h"

struct stack_node {
    uint32_t parent; /* Lower than the node's own number. */
    uint32_t name;   /* A string of the tree's `names`. */
    enum frame_kind kind;
};

struct stack_tree {
    VECTOR(struct stack_node) nodes; /* Node 0 is the root, which is no frame. */
    struct dictionary names;
    bool failed;

    const struct dictionary *source;
    bool lines;
    uint32_t *name_of_location, *node_of_stack;
    struct map children;
    struct buffer text;
};

/* With `lines`, a name ends in `:line`. `source` must not grow. Free the tree even if this gives false. */
bool stack_tree_init(struct stack_tree *tree, const struct dictionary *source, bool lines);
void stack_tree_free(struct stack_tree *tree);

/* The node of the stack's leaf. Never the root: an empty stack is `[no stack]`. */
uint32_t stack_tree_add(struct stack_tree *tree, uint32_t stack);
uint32_t stack_tree_add_leaf(struct stack_tree *tree, uint32_t parent, struct slice name);

/* Its stack, with the allocated, locked or thrown class as the leaf. */
uint32_t stack_tree_add_sample(struct stack_tree *tree, const struct sample *sample);
