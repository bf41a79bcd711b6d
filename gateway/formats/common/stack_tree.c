#include "formats/common/stack_tree.h"

/* A child's key holds its parent, its name and its kind in 64 bits. */
#define KIND_BITS 4
#define MOST_NODES (UINT32_C(1) << (32 - KIND_BITS))
_Static_assert(FRAME_KIND_COUNT <= 1 << KIND_BITS, "a frame's kind must fit its key");

bool stack_tree_init(struct stack_tree *tree, const struct dictionary *source, bool lines) {
    *tree = (struct stack_tree){.source = source, .lines = lines};
    tree->name_of_location = calloc(source->locations.count, sizeof(uint32_t));
    tree->node_of_stack = calloc(dictionary_stack_count(source), sizeof(uint32_t));
    return dictionary_init(&tree->names) && tree->name_of_location && tree->node_of_stack &&
           VECTOR_PUSH(&tree->nodes, (struct stack_node){0});
}

void stack_tree_free(struct stack_tree *tree) {
    VECTOR_FREE(&tree->nodes);
    dictionary_free(&tree->names);
    free(tree->name_of_location);
    free(tree->node_of_stack);
    map_free(&tree->children);
    buffer_free(&tree->text);
}

static uint32_t child_of(struct stack_tree *tree, uint32_t parent, uint32_t name, enum frame_kind kind) {
    uint64_t key = (uint64_t)name << 32 | (uint64_t)parent << KIND_BITS | kind;
    uint32_t node = (uint32_t)map_get(&tree->children, key);
    if (node) return node;
    node = (uint32_t)tree->nodes.count;
    tree->failed |= tree->names.failed || tree->text.failed || node == MOST_NODES ||
                    !VECTOR_PUSH(&tree->nodes, (struct stack_node){parent, name, kind}) ||
                    !map_put(&tree->children, key, node);
    return tree->failed ? 0 : node;
}

static uint32_t name_of(struct stack_tree *tree, uint32_t location) {
    uint32_t *name = &tree->name_of_location[location];
    if (*name) return *name;
    tree->text.size = 0;
    dictionary_append_frame_name(tree->source, location, &tree->text);
    int32_t line = tree->source->locations.items[location].line;
    if (tree->lines && line > 0) buffer_printf(&tree->text, ":%d", line);
    return *name = dictionary_add_string(&tree->names, buffer_slice(&tree->text));
}

uint32_t stack_tree_add_leaf(struct stack_tree *tree, uint32_t parent, struct slice name) {
    return child_of(tree, parent, dictionary_add_string(&tree->names, name), FRAME_UNKNOWN);
}

uint32_t stack_tree_add(struct stack_tree *tree, uint32_t stack) {
    uint32_t node = tree->node_of_stack[stack];
    if (node) return node;
    struct indices frames = dictionary_stack(tree->source, stack);
    if (!frames.count) node = stack_tree_add_leaf(tree, 0, SLICE(FRAME_NAME_NO_STACK));
    for (size_t i = frames.count; i--;) {
        uint32_t location = frames.items[i];
        node = child_of(tree, node, name_of(tree, location), tree->source->locations.items[location].kind);
    }
    return tree->node_of_stack[stack] = node;
}

uint32_t stack_tree_add_sample(struct stack_tree *tree, const struct sample *sample) {
    uint32_t node = stack_tree_add(tree, sample->stack);
    if (!sample->attributes) return node;
    const struct value *class =
        dictionary_list_get(tree->source, sample->attributes, SLICE(ATTRIBUTE_OBJECT_CLASS));
    if (!class || class->kind != VALUE_STRING || !class->text.size) return node;
    return stack_tree_add_leaf(tree, node, class->text);
}
