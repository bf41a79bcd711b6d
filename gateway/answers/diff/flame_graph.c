#include "answers/diff/flame_graph.h"

#include "formats/common/stack_tree.h"

#include <math.h>

/* In pixels. */
#define WIDTH 1200
#define FRAME_HEIGHT 17
#define HEAD_HEIGHT 28
#define LETTER_WIDTH 6.7
#define LEAST_FRAME_WIDTH 0.5

#define FULL_COLOUR_CHANGE 0.5 /* A change of half is the deepest red or blue. */

struct flame_node {
    uint32_t parent, name, depth;
    double own[SIDE_COUNT], total[SIDE_COUNT];
    double left, next_child_left;
};

struct flame_tree {
    const struct comparison *comparison;
    struct dictionary names;
    VECTOR(struct flame_node) nodes; /* A parent comes before its children. Node 0 is the root. */
    struct map children;
};

/* 0 when memory runs out. */
static uint32_t child_named(struct flame_tree *tree, uint32_t parent, struct slice text) {
    uint32_t name = dictionary_add_string(&tree->names, text);
    uint64_t key = (uint64_t)parent << 32 | name;
    uint32_t node = (uint32_t)map_get(&tree->children, key);
    if (node) return node;
    struct flame_node child = {parent, name, .depth = tree->nodes.items[parent].depth + 1};
    tree->names.failed |=
        !VECTOR_PUSH(&tree->nodes, child) || !map_put(&tree->children, key, tree->nodes.count - 1);
    return tree->names.failed ? 0 : (uint32_t)tree->nodes.count - 1;
}

/* The cost before is scaled as the comparison expects it after. */
static double scale_of(const struct comparison *comparison, const struct sample *sample) {
    const struct value *name = dictionary_list_get(&comparison->costs.sides[BEFORE].batch->dictionary,
                                                   sample->attributes, SLICE(ENDPOINT_ATTRIBUTE));
    uint32_t endpoint =
        name && name->kind == VALUE_STRING ? dictionary_find_string(&comparison->costs.names, name->text) : 0;
    return pairing_scale_for(&comparison->pairing, endpoint);
}

static bool add_side(struct flame_tree *tree, enum side side, double scale) {
    const struct batch *batch = tree->comparison->costs.sides[side].batch;
    struct stack_tree own;
    VECTOR(uint32_t) nodes = {0}; /* By the nodes of `own`. */
    bool ok = stack_tree_init(&own, &batch->dictionary, false) && VECTOR_PUSH(&nodes, 0);
    VECTOR_EACH(profile, &batch->profiles) {
        for (size_t i = 0; ok && i < (*profile)->samples.count; i++) {
            const struct sample *sample = &(*profile)->samples.items[i];
            uint32_t leaf = stack_tree_add(&own, sample->stack);
            while (ok && nodes.count < own.nodes.count) {
                struct stack_node next = own.nodes.items[nodes.count];
                uint32_t node =
                    child_named(tree, nodes.items[next.parent], dictionary_string(&own.names, next.name));
                ok = VECTOR_PUSH(&nodes, node);
            }
            double value = scale * (double)MAX(sample->value, 0);
            if (side == BEFORE) value *= scale_of(tree->comparison, sample);
            if (ok) tree->nodes.items[nodes.items[leaf]].own[side] += value;
        }
    }
    ok = ok && !own.failed;
    stack_tree_free(&own);
    VECTOR_FREE(&nodes);
    return ok;
}

static double overall_scale(const struct comparison *comparison) {
    const struct cost_side *sides = comparison->costs.sides;
    double scale = comparison->changes.common_factor, kept[SIDE_COUNT] = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        VECTOR_EACH(cell, &sides[side].cells)
            kept[side] += cell->is_left_out ? 0 : 1 / (double)sides[side].cells.count;
    return scale * kept[BEFORE] / kept[AFTER];
}

static void add_up_totals(struct flame_tree *tree) {
    for (size_t at = tree->nodes.count; at--;) {
        struct flame_node *node = &tree->nodes.items[at];
        for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
            node->total[side] += node->own[side];
            if (at) tree->nodes.items[node->parent].total[side] += node->total[side];
        }
    }
}

static bool write_collapsed(const struct flame_tree *tree, struct buffer *out) {
    VECTOR(uint32_t) path = {0};
    bool ok = true;
    for (uint32_t leaf = 1; ok && leaf < tree->nodes.count; leaf++) {
        const double *own = tree->nodes.items[leaf].own;
        if (!own[BEFORE] && !own[AFTER]) continue;
        for (uint32_t node = leaf; ok && node; node = tree->nodes.items[node].parent)
            ok = VECTOR_PUSH(&path, node);
        while (path.count) {
            size_t start = out->size;
            text_append_printable(
                out, dictionary_string(&tree->names, tree->nodes.items[path.items[--path.count]].name));
            if (!out->failed) text_replace_byte(out->data + start, out->size - start, ';', ':');
            buffer_byte(out, path.count ? ';' : ' ');
        }
        buffer_printf(out, "%lld %lld\n", (long long)rounded(own[BEFORE]), (long long)rounded(own[AFTER]));
    }
    VECTOR_FREE(&path);
    return ok;
}

static void append_markup_text(struct buffer *out, struct slice text) {
    struct buffer printable = {0};
    text_append_printable(&printable, text);
    for (size_t i = 0; i < printable.size; i++) {
        if (strchr("<>&\"", printable.data[i]))
            buffer_printf(out, "&#%d;", printable.data[i]);
        else
            buffer_byte(out, printable.data[i]);
    }
    out->failed |= printable.failed;
    buffer_free(&printable);
}

static void write_frame(const struct flame_tree *tree, const struct flame_node *node, double width,
                        struct buffer *out) {
    struct slice name = node->depth ? dictionary_string(&tree->names, node->name) : SLICE("all");
    struct slice unit = tree->comparison->costs.unit;
    double change = node->total[BEFORE] > 0 ? node->total[AFTER] / node->total[BEFORE] - 1 : INFINITY;
    int pale = (int)(235 - 150 * fmin(fabs(change) / FULL_COLOUR_CHANGE, 1)),
        top = HEAD_HEIGHT + (int)node->depth * FRAME_HEIGHT;
    buffer_text(out, "<g><title>");
    append_markup_text(out, name);
    buffer_printf(out, ": %s instead of %s (%s)</title>", amount_in(node->total[AFTER], unit).text,
                  amount_in(node->total[BEFORE], unit).text,
                  isfinite(change) ? percent_change(change).text : "new");
    buffer_printf(
        out,
        "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"rgb(%d,%d,%d)\" stroke=\"white\"/>",
        node->left, top, width, FRAME_HEIGHT, change > 0 ? 245 : pale, pale, change > 0 ? pale : 245);
    size_t letters = (size_t)(width / LETTER_WIDTH);
    if (letters > 3) {
        /* The end of a name says more than its package. */
        struct slice shown = slice_skip(name, name.size - MIN(name.size, letters - 1));
        while (shown.size && (shown.data[0] & 0xc0) == 0x80) shown = slice_skip(shown, 1);
        buffer_printf(out, "<text x=\"%.1f\" y=\"%d\">", node->left + 3, top + FRAME_HEIGHT - 5);
        append_markup_text(out, shown);
        buffer_text(out, "</text>");
    }
    buffer_text(out, "</g>\n");
}

static void write_svg(struct flame_tree *tree, struct buffer *out) {
    const struct comparison_side *sides = tree->comparison->sides;
    double pixels = WIDTH / fmax(tree->nodes.items->total[AFTER], 1);
    uint32_t depth = 0;
    VECTOR_EACH(node, &tree->nodes)
        if (node->total[AFTER] * pixels >= LEAST_FRAME_WIDTH) depth = MAX(depth, node->depth);
    int height = HEAD_HEIGHT + (int)(depth + 1) * FRAME_HEIGHT;
    buffer_printf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" font-family=\"monospace\" "
        "font-size=\"11\">\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/><text x=\"3\" y=\"17\" font-size=\"13\">",
        WIDTH, height);
    append_markup_text(out, sides[AFTER].name);
    buffer_text(out, " against ");
    append_markup_text(out, sides[BEFORE].name);
    buffer_text(out, ". Red grew, and blue fell.</text>\n");
    VECTOR_EACH(node, &tree->nodes) {
        struct flame_node *parent = &tree->nodes.items[node->parent];
        double width = node->total[AFTER] * pixels;
        node->left = node->next_child_left = parent->next_child_left;
        if (node->depth) parent->next_child_left += width;
        if (width >= LEAST_FRAME_WIDTH) write_frame(tree, node, width, out);
    }
    buffer_text(out, "</svg>\n");
}

bool flame_graph_write(const struct comparison *comparison, enum flame_format format, struct buffer *out,
                       struct error *err) {
    struct flame_tree tree = {.comparison = comparison};
    bool ok = dictionary_init(&tree.names) && VECTOR_PUSH(&tree.nodes, (struct flame_node){0}) &&
              add_side(&tree, AFTER, 1) && add_side(&tree, BEFORE, overall_scale(comparison)) &&
              !tree.names.failed;
    if (ok && format == FLAME_COLLAPSED) {
        ok = write_collapsed(&tree, out);
    } else if (ok) {
        if (format == FLAME_HTML)
            buffer_text(out, "<!doctype html>\n<meta charset=\"utf-8\">\n<title>profgate diff</title>\n");
        add_up_totals(&tree);
        write_svg(&tree, out);
    }
    dictionary_free(&tree.names);
    VECTOR_FREE(&tree.nodes);
    map_free(&tree.children);
    return (ok && !out->failed) || error_no_memory(err);
}
