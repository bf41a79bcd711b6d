#include "extensions/viewer/waterfall.h"

#include "base/map.h"
#include "formats/otlp/span.h"

/* Positions in the spans, plus 1. */
struct relatives {
    size_t first_child, next_sibling;
    bool has_parent, has_row;
};

struct visit {
    size_t span, parent_row;
};

static bool relate(const struct store_span *spans, size_t count, struct relatives *relatives) {
    struct map by_id = {0};
    if (!map_reserve(&by_id, count)) return false;
    for (size_t i = count; i--;) map_put(&by_id, id_number(spans[i].span.span_id), i + 1);
    /* The latest child comes first here, and so leaves the stack of add_subtree() last. */
    for (size_t i = 0; i < count; i++) {
        uint64_t parent_id = id_number(spans[i].span.parent_id);
        size_t parent = parent_id ? map_get(&by_id, parent_id) : 0;
        if (!parent) continue;
        relatives[i].has_parent = true;
        relatives[i].next_sibling = relatives[parent - 1].first_child;
        relatives[parent - 1].first_child = i + 1;
    }
    map_free(&by_id);
    return true;
}

static void add_subtree(struct waterfall *waterfall, const struct store_span *spans, size_t root,
                        struct relatives *relatives, struct visit *stack) {
    size_t height = 0;
    relatives[root].has_row = true;
    for (stack[height++] = (struct visit){root, WATERFALL_NO_ROW}; height;) {
        struct visit visit = stack[--height];
        size_t row = waterfall->count++, parent = visit.parent_row;
        waterfall->rows[row] = (struct waterfall_row){
            .stored = &spans[visit.span],
            .parent = parent,
            .depth = parent == WATERFALL_NO_ROW ? 0 : waterfall->rows[parent].depth + 1};
        for (size_t child = relatives[visit.span].first_child; child;
             child = relatives[child - 1].next_sibling) {
            if (!relatives[child - 1].has_row) stack[height++] = (struct visit){child - 1, row};
            relatives[child - 1].has_row = true;
        }
    }
}

bool waterfall_arrange(struct waterfall *waterfall, const struct store_span *spans, size_t count,
                       struct arena *arena) {
    *waterfall = (struct waterfall){.rows = ARENA_NEW(arena, struct waterfall_row, count + 1)};
    struct relatives *relatives = ARENA_NEW(arena, struct relatives, count + 1);
    struct visit *stack = ARENA_NEW(arena, struct visit, count + 1);
    if (!waterfall->rows || !relatives || !stack || !relate(spans, count, relatives)) return false;
    for (size_t i = 0; i < count; i++)
        if (!relatives[i].has_parent) add_subtree(waterfall, spans, i, relatives, stack);
    for (size_t i = 0; i < count; i++)
        if (!relatives[i].has_row) add_subtree(waterfall, spans, i, relatives, stack);
    return true;
}

bool span_next_event(struct cursor *in, struct span_event *event) {
    for (struct wire_field field; wire_next(in, &field);) {
        if (field.tag != WIRE_TAG(OTLP_SPAN_EVENTS, WIRE_BYTES)) continue;
        *event =
            (struct span_event){.name = otlp_field_bytes(field.bytes, OTLP_EVENT_NAME), .bytes = field.bytes};
        for (struct cursor inside = cursor_over(event->bytes); wire_next(&inside, &field);)
            if (field.tag == WIRE_TAG(OTLP_EVENT_TIME, WIRE_FIXED64))
                event->time_ns = (int64_t)MIN(field.value, INT64_MAX);
        return true;
    }
    return false;
}
