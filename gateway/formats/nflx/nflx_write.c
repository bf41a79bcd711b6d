#include "formats/nflx/nflx_write.h"

#include "base/clock.h"
#include "base/wire.h"
#include "formats/common/stack_tree.h"

enum {
    NFLX_START_TIME = 1,
    NFLX_END_TIME = 2,
    NFLX_SAMPLES = 3,
    NFLX_TIME_DELTAS = 4,
    NFLX_NODES = 5,
    NFLX_TITLE = 6,
    NFLX_DESCRIPTION = 7,
    NFLX_PARAMS = 8,
    NFLX_SAMPLES_TID = 11,
    NFLX_SAMPLES_VALUE = 12,
};
enum { NODE_FUNCTION_NAME = 1, NODE_HIT_COUNT = 2, NODE_CHILDREN = 3, NODE_LIBTYPE = 4, NODE_PARENT = 5 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

struct tick {
    int64_t time_ns, value;
    uint32_t node, thread_id;
};

struct nflx_writer {
    struct stack_tree tree;
    VECTOR(struct tick) ticks; /* In time order. */
};

struct node_links {
    uint32_t hits, first_child, next_sibling;
};

static int compare_ticks(const void *a, const void *b) {
    return COMPARE(((const struct tick *)a)->time_ns, ((const struct tick *)b)->time_ns);
}

static bool collect_ticks(struct nflx_writer *writer, const struct batch *batch,
                          const struct profile *profile, struct error *err) {
    int64_t total = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->time_ns <= 0)
            return error_set(err, ERROR_INPUT,
                             "nflx needs the time of each sample, and this input has none; "
                             "use --format html, or convert the JFR or `perf script` original");
        total = clamped_add(total, MAX(sample->count, 1));
    }
    if (total > NFLX_MOST_SAMPLES)
        return error_set(
            err, ERROR_TOO_LARGE,
            "%lld samples are more than the %d that nflx takes; select fewer with --from, --to or "
            "--thread",
            (long long)total, NFLX_MOST_SAMPLES);
    if (!VECTOR_RESERVE(&writer->ticks, total)) return error_no_memory(err);
    VECTOR_EACH(sample, &profile->samples) {
        const struct thread *thread = &batch->dictionary.threads.items[sample->thread];
        uint32_t thread_id = (uint32_t)(thread->os_id ? thread->os_id : thread->java_id);
        uint32_t node = stack_tree_add(&writer->tree, sample->stack);
        for (int64_t i = 0; i < MAX(sample->count, 1); i++) {
            struct sample single = sample->count > 1 ? sample_part(sample, i, i + 1) : *sample;
            writer->ticks.items[writer->ticks.count++] =
                (struct tick){MAX(single.time_ns, sample->time_ns), MAX(single.value, 0), node, thread_id};
        }
    }
    VECTOR_SORT(&writer->ticks, compare_ticks);
    return !writer->tree.failed || error_no_memory(err);
}

static double seconds(int64_t ns) {
    return (double)ns / NS_PER_S;
}

static void write_ticks(struct buffer *out, const struct nflx_writer *writer, int64_t origin_ns) {
    size_t field = wire_begin(out, NFLX_SAMPLES);
    VECTOR_EACH(tick, &writer->ticks) wire_write_packed(out, tick->node);
    wire_end(out, field);

    field = wire_begin(out, NFLX_TIME_DELTAS);
    double sum = 0; /* As the reader adds it up, so that rounding does not build up. */
    VECTOR_EACH(tick, &writer->ticks) {
        double delta = MAX(seconds(tick->time_ns - origin_ns) - sum, 0);
        buffer_append(out, slice_from(&delta, sizeof delta));
        sum += delta;
    }
    wire_end(out, field);

    field = wire_begin(out, NFLX_SAMPLES_TID);
    VECTOR_EACH(tick, &writer->ticks) wire_write_packed(out, tick->thread_id);
    wire_end(out, field);

    field = wire_begin(out, NFLX_SAMPLES_VALUE);
    VECTOR_EACH(tick, &writer->ticks) wire_write_packed(out, (uint64_t)tick->value);
    wire_end(out, field);

    /* FlameScope adds the start to a selected range, and its library adds it again, so only 0 works.
     * Its heat map has no column for a sample at the very end. */
    wire_write_double(out, NFLX_START_TIME, 0);
    wire_write_double(out, NFLX_END_TIME, sum + 1e-6);
}

/* The names that FlameScope colours by. */
static const char *libtype_of(enum frame_kind kind) {
    if (kind == FRAME_INLINED) return "inlined";
    if (kind == FRAME_KERNEL) return "kernel";
    if (kind == FRAME_UNKNOWN) return "";
    return frame_kind_is_java(kind) ? "jit" : "user";
}

static void write_node(struct buffer *out, const struct stack_tree *tree, const struct node_links *links,
                       uint32_t id) {
    const struct stack_node *node = &tree->nodes.items[id];
    size_t entry = wire_begin(out, NFLX_NODES);
    wire_write_varint(out, ENTRY_KEY, id);
    size_t value = wire_begin(out, ENTRY_VALUE);
    wire_write_bytes(out, NODE_FUNCTION_NAME,
                     id ? dictionary_string(&tree->names, node->name) : SLICE("root"));
    wire_write_varint(out, NODE_HIT_COUNT, links[id].hits);
    for (uint32_t child = links[id].first_child; child; child = links[child].next_sibling)
        wire_write_varint(out, NODE_CHILDREN, child);
    wire_write_bytes(out, NODE_LIBTYPE, slice_of(libtype_of(node->kind)));
    if (id) wire_write_varint(out, NODE_PARENT, node->parent);
    wire_end(out, value);
    wire_end(out, entry);
}

static void write_nodes(struct buffer *out, const struct nflx_writer *writer) {
    const struct stack_tree *tree = &writer->tree;
    struct node_links *links = calloc(tree->nodes.count, sizeof *links);
    out->failed |= !links;
    if (!links) return;
    VECTOR_EACH(tick, &writer->ticks) links[tick->node].hits++;
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id > 0; id--) {
        struct node_links *parent = &links[tree->nodes.items[id].parent];
        links[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    for (uint32_t id = 0; id < tree->nodes.count; id++) write_node(out, tree, links, id);
    free(links);
}

static void write_flag(struct buffer *out, const char *name) {
    size_t entry = wire_begin(out, NFLX_PARAMS);
    wire_write_bytes(out, ENTRY_KEY, slice_of(name));
    wire_write_bytes(out, ENTRY_VALUE, SLICE("true"));
    wire_end(out, entry);
}

bool nflx_write(const struct batch *batch, const struct profile *profile, bool lines, struct buffer *out,
                struct error *err) {
    struct nflx_writer writer = {0};
    bool ok = (stack_tree_init(&writer.tree, &batch->dictionary, lines) || error_no_memory(err)) &&
              collect_ticks(&writer, batch, profile, err);
    if (ok) {
        /* A whole second, so that the heat map's rows are offsets within the clock's seconds. */
        int64_t origin_ns = writer.ticks.count ? writer.ticks.items[0].time_ns / NS_PER_S * NS_PER_S : 0;
        write_ticks(out, &writer, origin_ns);
        write_nodes(out, &writer);
        wire_write_bytes(out, NFLX_TITLE, dictionary_string(&batch->dictionary, profile->type.type));
        size_t description = wire_begin(out, NFLX_DESCRIPTION);
        buffer_printf(out, "Time 0 is %s", time_text(origin_ns).text);
        wire_end(out, description);
        write_flag(out, "has_parent");
        write_flag(out, "has_samples_tid");
        write_flag(out, "hasValues");
    }
    VECTOR_FREE(&writer.ticks);
    stack_tree_free(&writer.tree);
    return ok && (!out->failed || error_no_memory(err));
}
