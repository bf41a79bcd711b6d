#include "processors/correlate/span_samples.h"

#include "base/text.h"

#define LONGEST_CLASS_NAME 200

void span_table_init(struct span_table *span_table, struct call_tree *tree) {
    *span_table = (struct span_table){.tree = tree};
    TAILQ_INIT(&span_table->by_age);
}

void span_table_free(struct span_table *span_table) {
    for (struct span_samples *samples = TAILQ_FIRST(&span_table->by_age), *next; samples; samples = next) {
        next = TAILQ_NEXT(samples, by_age);
        span_table_remove(span_table, samples);
    }
    map_free(&span_table->by_span);
}

size_t span_table_bytes(const struct span_table *span_table) {
    return span_table->entry_bytes + span_table->by_span.capacity * sizeof(struct map_entry);
}

struct span_samples *span_table_touch(struct span_table *span_table, uint64_t span_id, int64_t now_ns) {
    struct span_samples *samples = span_table_find(span_table, span_id);
    if (samples && samples->touched_ns == now_ns) return samples;
    if (samples) {
        TAILQ_REMOVE(&span_table->by_age, samples, by_age);
    } else {
        samples = malloc(sizeof *samples);
        if (!samples || !map_put_pointer(&span_table->by_span, span_id, samples)) {
            free(samples);
            return NULL;
        }
        *samples = (struct span_samples){
            .span_id = span_id, .created_ns = now_ns, .references = 1, .is_in_table = true};
        span_table->entry_bytes += sizeof *samples;
    }
    samples->touched_ns = now_ns;
    TAILQ_INSERT_TAIL(&span_table->by_age, samples, by_age);
    return samples;
}

void span_samples_drop_runs(struct span_table *span_table, struct span_samples *samples) {
    span_table->entry_bytes -= VECTOR_BYTES(&samples->runs.list);
    runs_free(&samples->runs, span_table->tree);
}

void span_table_remove(struct span_table *span_table, struct span_samples *samples) {
    if (!samples->is_in_table) return;
    samples->is_in_table = false;
    map_remove(&span_table->by_span, samples->span_id);
    TAILQ_REMOVE(&span_table->by_age, samples, by_age);
    span_samples_drop_runs(span_table, samples);
    span_samples_release(span_table, samples);
}

void span_samples_release(struct span_table *span_table, struct span_samples *samples) {
    if (!samples || --samples->references) return;
    span_table->entry_bytes -=
        sizeof *samples + samples->lock_waits.count * (sizeof(struct lock_wait) + LONGEST_CLASS_NAME);
    VECTOR_EACH(wait, &samples->lock_waits) free(wait->class_name);
    VECTOR_FREE(&samples->lock_waits);
    span_table->entry_bytes -= VECTOR_BYTES(&samples->blockings) + VECTOR_BYTES(&samples->adoptions);
    VECTOR_FREE(&samples->blockings);
    VECTOR_FREE(&samples->adoptions);
    free(samples);
}

size_t span_table_expire(struct span_table *span_table, int64_t until_ns, int64_t open_since_ns,
                         int64_t now_ns) {
    size_t removed = 0;
    struct span_samples *samples = TAILQ_FIRST(&span_table->by_age);
    for (size_t left = span_table->by_span.count; left && samples && samples->touched_ns <= until_ns;
         left--) {
        struct span_samples *next = TAILQ_NEXT(samples, by_age);
        if (samples->is_matched || (samples->is_open && samples->created_ns > open_since_ns)) {
            span_table_touch(span_table, samples->span_id, now_ns);
        } else {
            span_table->expired_until_ns = MAX(span_table->expired_until_ns, samples->active_until_ns);
            span_table_remove(span_table, samples);
            removed++;
        }
        samples = next;
    }
    if (!span_table->by_span.count) map_free(&span_table->by_span);
    return removed;
}

void span_samples_learn_trace(struct span_table *span_table, struct span_samples *samples,
                              const uint8_t trace_id[TRACE_ID_SIZE]) {
    if (!id_is_zero(samples->request.trace_id, TRACE_ID_SIZE)) return;
    memcpy(samples->request.trace_id, trace_id, TRACE_ID_SIZE);
    struct span_samples *root = span_table_find(span_table, samples->root_id);
    if (root && id_is_zero(root->request.trace_id, TRACE_ID_SIZE))
        memcpy(root->request.trace_id, trace_id, TRACE_ID_SIZE);
}

void span_samples_add_run(struct span_table *span_table, struct span_samples *samples,
                          const struct call_run *run) {
    if (samples->is_overlong) return;
    span_table->entry_bytes -= VECTOR_BYTES(&samples->runs.list);
    runs_add(&samples->runs, span_table->tree, run);
    span_table->entry_bytes += VECTOR_BYTES(&samples->runs.list);
}

void span_samples_add_blocking(struct span_table *span_table, struct span_samples *samples,
                               const struct blocking *blocking) {
    if (samples->blockings.count < SPAN_MOST_BLOCKINGS) {
        span_table->entry_bytes -= VECTOR_BYTES(&samples->blockings);
        (void)VECTOR_PUSH(&samples->blockings, *blocking);
        span_table->entry_bytes += VECTOR_BYTES(&samples->blockings);
        return;
    }
    struct blocking *shortest = samples->blockings.items;
    VECTOR_EACH(kept, &samples->blockings)
        if (kept->end_ns - kept->start_ns < shortest->end_ns - shortest->start_ns) shortest = kept;
    if (blocking->end_ns - blocking->start_ns > shortest->end_ns - shortest->start_ns) *shortest = *blocking;
}

void span_samples_add_adoption(struct span_table *span_table, struct span_samples *samples,
                               const struct adoption *adoption) {
    if (samples->adoptions.count == SPAN_MOST_ADOPTIONS) return;
    span_table->entry_bytes -= VECTOR_BYTES(&samples->adoptions);
    (void)VECTOR_PUSH(&samples->adoptions, *adoption);
    span_table->entry_bytes += VECTOR_BYTES(&samples->adoptions);
}

void span_samples_add_lock_wait(struct span_table *span_table, struct span_samples *samples, int64_t start_ns,
                                int64_t duration_ns, struct slice class_name) {
    /* A virtual thread's short wait is there as many times as it counts. */
    VECTOR_EACH(wait, &samples->lock_waits)
        if (wait->start_ns == start_ns && wait->duration_ns == duration_ns) return;
    if (samples->lock_waits.count < SPAN_MOST_LOCK_WAITS) {
        if (!VECTOR_PUSH(&samples->lock_waits, (struct lock_wait){0})) return;
        span_table->entry_bytes += sizeof(struct lock_wait) + LONGEST_CLASS_NAME;
    }
    struct lock_wait *shortest = samples->lock_waits.items;
    VECTOR_EACH(wait, &samples->lock_waits)
        if (wait->duration_ns < shortest->duration_ns) shortest = wait;
    if (duration_ns < shortest->duration_ns) return;
    free(shortest->class_name);
    class_name = utf8_head(class_name, LONGEST_CLASS_NAME);
    *shortest =
        (struct lock_wait){start_ns, duration_ns,
                           class_name.size ? strndup((const char *)class_name.data, class_name.size) : NULL};
}
