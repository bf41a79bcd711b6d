#include "processors/correlate/trails.h"

#include "base/text.h"

#define LONGEST_CLASS_NAME 200

void trails_init(struct trails *trails, struct call_tree *tree) {
    *trails = (struct trails){.tree = tree};
    TAILQ_INIT(&trails->by_age);
}

void trails_free(struct trails *trails) {
    for (struct trail *trail = TAILQ_FIRST(&trails->by_age), *next; trail; trail = next) {
        next = TAILQ_NEXT(trail, by_age);
        trails_remove(trails, trail);
    }
    map_free(&trails->by_span);
}

size_t trails_bytes(const struct trails *trails) {
    return trails->trail_bytes + trails->by_span.capacity * sizeof(struct map_entry);
}

struct trail *trails_touch(struct trails *trails, uint64_t span_id, int64_t now_ns) {
    struct trail *trail = trails_find(trails, span_id);
    if (trail && trail->touched_ns == now_ns) return trail;
    if (trail) {
        TAILQ_REMOVE(&trails->by_age, trail, by_age);
    } else {
        trail = malloc(sizeof *trail);
        if (!trail || !map_put_pointer(&trails->by_span, span_id, trail)) {
            free(trail);
            return NULL;
        }
        *trail =
            (struct trail){.span_id = span_id, .created_ns = now_ns, .references = 1, .is_in_table = true};
        trails->trail_bytes += sizeof *trail;
    }
    trail->touched_ns = now_ns;
    TAILQ_INSERT_TAIL(&trails->by_age, trail, by_age);
    return trail;
}

void trails_drop_runs(struct trails *trails, struct trail *trail) {
    trails->trail_bytes -= VECTOR_BYTES(&trail->runs.list);
    runs_free(&trail->runs, trails->tree);
}

void trails_remove(struct trails *trails, struct trail *trail) {
    if (!trail->is_in_table) return;
    trail->is_in_table = false;
    map_remove(&trails->by_span, trail->span_id);
    TAILQ_REMOVE(&trails->by_age, trail, by_age);
    trails_drop_runs(trails, trail);
    trails_release(trails, trail);
}

void trails_release(struct trails *trails, struct trail *trail) {
    if (!trail || --trail->references) return;
    trails->trail_bytes -=
        sizeof *trail + trail->lock_waits.count * (sizeof(struct lock_wait) + LONGEST_CLASS_NAME);
    VECTOR_EACH(wait, &trail->lock_waits) free(wait->class_name);
    VECTOR_FREE(&trail->lock_waits);
    free(trail);
}

size_t trails_expire(struct trails *trails, int64_t until_ns, int64_t open_since_ns, int64_t now_ns) {
    size_t removed = 0;
    struct trail *trail = TAILQ_FIRST(&trails->by_age);
    for (size_t left = trails->by_span.count; left && trail && trail->touched_ns <= until_ns; left--) {
        struct trail *next = TAILQ_NEXT(trail, by_age);
        if (trail->is_met || (trail->is_open && trail->created_ns > open_since_ns)) {
            trails_touch(trails, trail->span_id, now_ns);
        } else {
            trails->expired_until_ns = MAX(trails->expired_until_ns, trail->active_until_ns);
            trails_remove(trails, trail);
            removed++;
        }
        trail = next;
    }
    if (!trails->by_span.count) map_free(&trails->by_span);
    return removed;
}

void trails_learn_trace(struct trails *trails, struct trail *trail, const uint8_t trace_id[TRACE_ID_SIZE]) {
    if (!id_is_zero(trail->origin.trace_id, TRACE_ID_SIZE)) return;
    memcpy(trail->origin.trace_id, trace_id, TRACE_ID_SIZE);
    struct trail *root = trails_find(trails, trail->root_id);
    if (root && id_is_zero(root->origin.trace_id, TRACE_ID_SIZE))
        memcpy(root->origin.trace_id, trace_id, TRACE_ID_SIZE);
}

void trails_add_run(struct trails *trails, struct trail *trail, const struct call_run *run) {
    if (trail->is_overlong) return;
    trails->trail_bytes -= VECTOR_BYTES(&trail->runs.list);
    runs_add(&trail->runs, trails->tree, run);
    trails->trail_bytes += VECTOR_BYTES(&trail->runs.list);
}

void trails_add_lock_wait(struct trails *trails, struct trail *trail, int64_t start_ns, int64_t duration_ns,
                          struct slice class_name) {
    if (trail->lock_waits.count < TRAIL_MOST_LOCK_WAITS) {
        if (!VECTOR_PUSH(&trail->lock_waits, (struct lock_wait){0})) return;
        trails->trail_bytes += sizeof(struct lock_wait) + LONGEST_CLASS_NAME;
    }
    struct lock_wait *shortest = trail->lock_waits.items;
    VECTOR_EACH(wait, &trail->lock_waits)
        if (wait->duration_ns < shortest->duration_ns) shortest = wait;
    if (duration_ns < shortest->duration_ns) return;
    free(shortest->class_name);
    class_name = utf8_head(class_name, LONGEST_CLASS_NAME);
    *shortest =
        (struct lock_wait){start_ns, duration_ns,
                           class_name.size ? strndup((const char *)class_name.data, class_name.size) : NULL};
}
