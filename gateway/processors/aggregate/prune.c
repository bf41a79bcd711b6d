#include "processors/aggregate/prune.h"

#include "base/map.h"

#define FRAME_NAME_OTHER "[other]"

struct prune_node {
    int64_t weight; /* With all that it calls. */
    uint32_t parent, depth;
};

/* Node 0 is the root, which is no frame. A parent comes before its children. */
struct prune_tree {
    VECTOR(struct prune_node) nodes;
    VECTOR(uint32_t) leaves; /* For each sample. */
    struct map children;     /* From a node and a location. */
};

struct rank {
    int64_t weight;
    uint32_t node;
};

static bool add_path(struct prune_tree *tree, struct indices frames, int64_t weight) {
    uint32_t node = 0;
    for (size_t i = frames.count; i > 0; i--) {
        uint64_t key = (uint64_t)node << 32 | frames.items[i - 1];
        uint32_t child = (uint32_t)map_get(&tree->children, key);
        if (!child) {
            child = (uint32_t)tree->nodes.count;
            struct prune_node added = {.parent = node, .depth = tree->nodes.items[node].depth + 1};
            if (!VECTOR_PUSH(&tree->nodes, added) || !map_put(&tree->children, key, child)) return false;
        }
        node = child;
        tree->nodes.items[node].weight = clamped_add(tree->nodes.items[node].weight, weight);
    }
    return VECTOR_PUSH(&tree->leaves, node);
}

/* No child weighs more than its parent, so the first nodes in this order are a tree themselves. */
static int heaviest_first(const void *left, const void *right) {
    const struct rank *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->node, b->node);
}

/* Gives each node that must go the depth of its nearest caller that stays. */
static bool fold_light_nodes(struct prune_tree *tree, size_t most_nodes) {
    size_t count = tree->nodes.count;
    struct prune_node *nodes = tree->nodes.items;
    struct rank *ranks = reallocarray(NULL, count, sizeof *ranks);
    if (!ranks) return false;
    for (uint32_t i = 0; i < count; i++) ranks[i] = (struct rank){i ? nodes[i].weight : INT64_MAX, i};
    qsort(ranks, count, sizeof *ranks, heaviest_first);
    for (uint32_t i = 1; i < count; i++)
        if (heaviest_first(&(struct rank){nodes[i].weight, i}, &ranks[most_nodes]) > 0)
            nodes[i].depth = nodes[nodes[i].parent].depth;
    free(ranks);
    return true;
}

static bool cut_stacks(struct dictionary *dictionary, struct profile *profile,
                       const struct prune_tree *tree) {
    uint32_t other = dictionary_add_frame(dictionary, SLICE(FRAME_NAME_OTHER), 0, FRAME_UNKNOWN);
    for (size_t i = 0; i < tree->leaves.count && !dictionary->failed; i++) {
        struct sample *sample = &profile->samples.items[i];
        struct indices frames = dictionary_stack(dictionary, sample->stack);
        size_t depth = tree->nodes.items[tree->leaves.items[i]].depth;
        if (depth == frames.count) continue;
        uint32_t stack = depth ? dictionary_add_stack(dictionary, frames.items + frames.count - depth, depth)
                               : dictionary_add_stack(dictionary, &other, 1);
        if (!dictionary->failed) sample->stack = stack;
    }
    /* No sample names an entry that failed. */
    bool ok = !dictionary->failed;
    dictionary->failed = dictionary->arena.failed = false;
    return ok;
}

static bool prune_profile(struct dictionary *dictionary, struct profile *profile, size_t most_nodes) {
    struct prune_tree tree = {0};
    bool ok = VECTOR_PUSH(&tree.nodes, (struct prune_node){0});
    VECTOR_EACH(sample, &profile->samples) {
        ok = ok && add_path(&tree, dictionary_stack(dictionary, sample->stack),
                            sample->value < 0 ? clamped_subtract(0, sample->value) : sample->value);
    }
    map_free(&tree.children);
    if (ok && tree.nodes.count - 1 > most_nodes)
        ok = fold_light_nodes(&tree, most_nodes) && cut_stacks(dictionary, profile, &tree);
    VECTOR_FREE(&tree.nodes);
    VECTOR_FREE(&tree.leaves);
    return ok;
}

bool prune_stacks(struct batch *batch, size_t most_nodes) {
    bool ok = true;
    VECTOR_EACH(profile, &batch->profiles) ok = ok && prune_profile(&batch->dictionary, *profile, most_nodes);
    return ok;
}
