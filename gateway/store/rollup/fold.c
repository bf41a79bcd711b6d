#include "store/rollup/fold.h"

#include "model/stack_methods.h"
#include "query/dataset.h"

#include <math.h>

/* At level 1. Each further level has half as many. An open roll-up's totals get twice as many, since the
 * stacks that they lose cannot add up later. */
#define ROWS_A_MINUTE 1024
#define ROWS_AN_HOUR 4096

#define ROWS_A_LABEL 4
#define MOST_LABELS 4000 /* The others' endpoint becomes QUERY_OTHER_ENDPOINTS. */

/* Rankings and comparisons go by the application's methods, so those keep a row for so much less weight. */
#define APPLICATION_PREFERENCE 4

#define MOST_DROPPED_STEP_BITS 5 /* A step then spans two octaves. */

struct row_list {
    VECTOR(struct sample) list;
};

struct label_weight {
    size_t first, end; /* Its rows. */
    double weight;
};

struct pooled_weight {
    int64_t value, count;
    bool is_queued;
};

struct folding {
    struct rollup_space *space;
    struct stack_methods methods;
    VECTOR(uint8_t) frame_owners; /* By frame: 1 more than its enum stack_owner, or 0. */
    uint32_t folded_frame;
    struct row_list minute, output;
    VECTOR(struct label_weight) labels;
    VECTOR(struct pooled_weight) pooled; /* By node: what was cut back to it so far. */
    VECTOR(uint32_t) queue; /* A heap of those nodes. The highest is never a parent of another. */
    bool failed;
};

static int compare_rows(const void *first, const void *second) {
    const struct sample *a = first, *b = second;
    if (a->time_ns != b->time_ns) return COMPARE(a->time_ns, b->time_ns);
    if (a->attributes != b->attributes) return COMPARE(a->attributes, b->attributes);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->stack, b->stack);
}

/* Gives how many are left. */
static size_t sort_and_add_up(struct sample *rows, size_t count) {
    if (!count) return 0;
    qsort(rows, count, sizeof *rows, compare_rows);
    struct sample *last = rows;
    for (const struct sample *row = rows + 1; row < rows + count; row++) {
        if (compare_rows(row, last)) {
            *++last = *row;
        } else {
            last->value = clamped_add(last->value, row->value);
            last->count = clamped_add(last->count, row->count);
        }
    }
    return (size_t)(last - rows) + 1;
}

static void add_up_minute(struct folding *folding) {
    folding->minute.list.count = sort_and_add_up(folding->minute.list.items, folding->minute.list.count);
}

static void weigh_labels(struct folding *folding, bool by_count) {
    const struct sample *rows = folding->minute.list.items;
    folding->labels.count = 0;
    for (size_t first = 0, end; first < folding->minute.list.count; first = end) {
        double weight = 0;
        for (end = first; end < folding->minute.list.count; end++) {
            if (rows[end].attributes != rows[first].attributes || rows[end].thread != rows[first].thread)
                break;
            weight += fabs((double)(by_count ? rows[end].count : rows[end].value));
        }
        folding->failed |= !VECTOR_PUSH(&folding->labels, (struct label_weight){first, end, weight});
    }
}

static int compare_heaviest_first(const void *a, const void *b) {
    return COMPARE(((const struct label_weight *)b)->weight, ((const struct label_weight *)a)->weight);
}

static uint32_t bare_list(struct dictionary *labels, uint32_t list, bool keeps_name) {
    static const char *const keys[] = {ENDPOINT_ATTRIBUTE, ROLLUP_FAILED_ATTRIBUTE};
    uint32_t bare = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct value *found = dictionary_list_get(labels, list, slice_of(keys[i]));
        if (!found) continue;
        struct value value = i == 0 && !keeps_name ? value_string(SLICE(QUERY_OTHER_ENDPOINTS)) : *found;
        bare = dictionary_list_with(labels, bare,
                                    dictionary_add_attribute(labels, slice_of(keys[i]), value, SLICE("")));
    }
    return bare;
}

/* All but the `most` heaviest. */
static void strip_light_labels(struct folding *folding, bool by_count, size_t most, bool keeps_names) {
    weigh_labels(folding, by_count);
    if (folding->labels.count <= most) return;
    VECTOR_SORT(&folding->labels, compare_heaviest_first);
    struct sample *rows = folding->minute.list.items;
    for (size_t rank = most; rank < folding->labels.count; rank++) {
        const struct label_weight *label = &folding->labels.items[rank];
        uint32_t list = bare_list(folding->space->labels, rows[label->first].attributes, keeps_names);
        for (size_t i = label->first; i < label->end; i++) {
            rows[i].attributes = list;
            rows[i].thread = 0;
        }
    }
    add_up_minute(folding);
}

static void queue_push(struct folding *folding, uint32_t node) {
    if (!VECTOR_PUSH(&folding->queue, node)) {
        folding->failed = true;
        return;
    }
    uint32_t *heap = folding->queue.items;
    size_t at = folding->queue.count - 1;
    for (; at && heap[(at - 1) / 2] < node; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = node;
}

static uint32_t queue_pop(struct folding *folding) {
    uint32_t *heap = folding->queue.items, top = heap[0], last = heap[--folding->queue.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < folding->queue.count; at = child) {
        child += child + 1 < folding->queue.count && heap[child + 1] > heap[child];
        if (heap[child] <= last) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

static void add_to_pool(struct folding *folding, uint32_t node, int64_t value, int64_t count) {
    struct pooled_weight *pooled = &folding->pooled.items[node];
    if (!pooled->is_queued) queue_push(folding, node);
    *pooled =
        (struct pooled_weight){clamped_add(pooled->value, value), clamped_add(pooled->count, count), true};
}

static bool is_of_application(struct folding *folding, uint32_t node) {
    uint32_t frame = folding->space->nodes.items[node].frame;
    uint8_t *owner = &folding->frame_owners.items[frame];
    if (!*owner) {
        uint32_t stack = dictionary_add_stack(folding->space->frames, &frame, 1);
        *owner = (uint8_t)(1 + stack_methods_find(&folding->methods, stack));
    }
    return *owner == 1 + OWNER_APPLICATION;
}

static bool is_worth_a_row(struct folding *folding, uint32_t node, int64_t value, double least) {
    double weight = fabs((double)value);
    return !node || weight >= least ||
           (weight * APPLICATION_PREFERENCE >= least && is_of_application(folding, node));
}

static void fold_label(struct folding *folding, const struct label_weight *label, double least) {
    struct rollup_space *space = folding->space;
    const struct sample *rows = folding->minute.list.items;
    for (size_t i = label->first; i < label->end; i++) {
        uint32_t node = rows[i].stack;
        bool is_folded = node && space->nodes.items[node].frame == folding->folded_frame;
        if (!is_folded && is_worth_a_row(folding, node, rows[i].value, least))
            folding->failed |= !VECTOR_PUSH(&folding->output.list, rows[i]);
        else
            add_to_pool(folding, is_folded ? space->nodes.items[node].parent : node, rows[i].value,
                        rows[i].count);
    }
    while (folding->queue.count) {
        uint32_t node = queue_pop(folding);
        struct pooled_weight pooled = folding->pooled.items[node];
        folding->pooled.items[node] = (struct pooled_weight){0};
        if (!is_worth_a_row(folding, node, pooled.value, least)) {
            add_to_pool(folding, space->nodes.items[node].parent, pooled.value, pooled.count);
            continue;
        }
        struct sample row = rows[label->first];
        row.stack = rollup_node_for(space, node, folding->folded_frame);
        row.value = pooled.value;
        row.count = pooled.count;
        folding->failed |= !VECTOR_PUSH(&folding->output.list, row);
    }
}

/* A label's part of the rows goes by the root of its weight, or idle threads would take them all. */
static void fold_stacks(struct folding *folding, size_t most_rows) {
    weigh_labels(folding, false);
    double roots = 0;
    VECTOR_EACH(label, &folding->labels) roots += sqrt(label->weight);
    VECTOR_EACH(label, &folding->labels)
        fold_label(folding, label, MAX(sqrt(label->weight) * roots / (double)most_rows, 1));
}

static void widen_steps(struct folding *folding, size_t most_rows) {
    for (int bits = 1; bits <= MOST_DROPPED_STEP_BITS && folding->minute.list.count > most_rows; bits++) {
        VECTOR_EACH(row, &folding->minute.list) row->stack = row->stack >> bits << bits;
        add_up_minute(folding);
    }
}

static void fold_minute(struct folding *folding, bool is_of_requests, size_t most_rows) {
    if (folding->minute.list.count > most_rows) {
        strip_light_labels(folding, is_of_requests, most_rows / ROWS_A_LABEL, true);
        strip_light_labels(folding, is_of_requests, MOST_LABELS, false);
    }
    if (is_of_requests) widen_steps(folding, most_rows);
    if (!is_of_requests && folding->minute.list.count > most_rows) return fold_stacks(folding, most_rows);
    VECTOR_EACH(row, &folding->minute.list) folding->failed |= !VECTOR_PUSH(&folding->output.list, *row);
}

static bool prepare(struct folding *folding) {
    struct rollup_space *space = folding->space;
    folding->methods.dictionary = space->frames;
    folding->folded_frame = dictionary_add_frame(space->frames, SLICE(ROLLUP_FOLDED_FRAME), 0, FRAME_UNKNOWN);
    folding->pooled.items = calloc(space->nodes.count + 1, sizeof *folding->pooled.items);
    folding->frame_owners.items = calloc(space->frames->locations.count, 1);
    return folding->pooled.items && folding->frame_owners.items;
}

bool rollup_fold(struct rollup_space *space, struct rollup_table *table, size_t most_rows,
                 struct error *err) {
    struct folding folding = {.space = space};
    folding.failed = !prepare(&folding);
    const struct sample *rows = table->rows.items;
    size_t count = table->rows.count = sort_and_add_up(table->rows.items, table->rows.count);
    for (size_t first = 0, end; !folding.failed && first < count; first = end) {
        folding.minute.list.count = 0;
        for (end = first; end < count && rows[end].time_ns == rows[first].time_ns; end++)
            folding.failed |= !VECTOR_PUSH(&folding.minute.list, rows[end]);
        fold_minute(&folding, table->is_of_requests, most_rows);
    }
    bool ok = !folding.failed && !folding.methods.failed;
    if (ok) {
        VECTOR_FREE(&table->rows);
        table->rows.items = folding.output.list.items;
        table->rows.capacity = folding.output.list.capacity;
        table->rows.count = sort_and_add_up(folding.output.list.items, folding.output.list.count);
    } else {
        VECTOR_FREE(&folding.output.list);
    }
    stack_methods_free(&folding.methods);
    VECTOR_FREE(&folding.frame_owners);
    VECTOR_FREE(&folding.minute.list);
    VECTOR_FREE(&folding.labels);
    VECTOR_FREE(&folding.pooled);
    VECTOR_FREE(&folding.queue);
    return ok ? rollup_space_check(space, err) : error_no_memory(err);
}

bool rollup_pack(struct rollup_space *space, struct rollup_table *totals, struct rollup_table *minutes,
                 int level, size_t most_bytes, struct rollup_blobs *blobs, struct error *err) {
    for (;; level++) {
        blobs->totals.size = blobs->minutes.size = 0;
        if (!rollup_fold(space, totals, 2 * ROWS_AN_HOUR >> level, err) ||
            !rollup_fold(space, minutes, ROWS_A_MINUTE >> MAX(level - 1, 0), err) ||
            !rollup_table_encode(space, totals, &blobs->totals, err) ||
            !rollup_table_encode(space, minutes, &blobs->minutes, err))
            return false;
        if (level >= ROLLUP_COARSEST || blobs->totals.size + blobs->minutes.size <= most_bytes) return true;
    }
}

void rollup_blobs_free(struct rollup_blobs *blobs) {
    buffer_free(&blobs->totals);
    buffer_free(&blobs->minutes);
}
