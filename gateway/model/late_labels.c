#include "model/late_labels.h"

#include "model/importer.h"
#include "model/labelling.h"

size_t late_labels_pass_back(struct batch *earlier, const struct batch *later, size_t count) {
    size_t before = earlier->activations.count;
    struct importer importer = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct activation activation = later->activations.items[i];
        if (activation.start_ns >= MIN(earlier->end_ns, later->start_ns) ||
            activation.end_ns < earlier->start_ns)
            continue;
        ok = (importer.into || importer_init(&importer, &earlier->dictionary, &later->dictionary)) &&
             VECTOR_PUSH(&earlier->activations, import_activation(&importer, activation));
    }
    importer_free(&importer);
    earlier->dictionary.failed |= !ok;
    return earlier->activations.count - before;
}

bool late_labels_add(struct late_labels *labels, struct batch *batch) {
    int64_t earliest_ns = INT64_MAX;
    VECTOR_EACH(activation, &batch->activations) {
        if (batch->labels != LABELS_MAY_FOLLOW) break;
        earliest_ns = MIN(earliest_ns, activation->start_ns);
        labels->missed +=
            activation->start_ns < labels->released_until_ns && labels->released_until_ns <= batch->start_ns;
    }
    /* A chunk that does not end where the next begins belongs to another run. */
    int64_t next_start_ns = batch->start_ns;
    for (size_t i = labels->held.count; i > labels->first; i--) {
        struct held_batch *earlier = &labels->held.items[i - 1];
        if (earlier->batch->end_ns <= earliest_ns || earlier->batch->start_ns >= next_start_ns) break;
        next_start_ns = earlier->batch->start_ns;
        earlier->has_new_labels |= late_labels_pass_back(earlier->batch, batch, batch->activations.count) > 0;
    }
    struct held_batch held = {.batch = batch, .bytes = batch_bytes(batch)};
    if (!VECTOR_PUSH(&labels->held, held)) {
        batch_release(batch);
        return false;
    }
    labels->bytes += held.bytes;
    return true;
}

struct batch *late_labels_take(struct late_labels *labels, bool all) {
    size_t count = labels->held.count - labels->first;
    if (!count || (!all && (count == 1 || labels->bytes <= LATE_LABELS_MOST_BYTES))) return NULL;
    struct held_batch oldest = labels->held.items[labels->first++];
    labels->bytes -= oldest.bytes;
    labels->released_until_ns = all ? 0 : oldest.batch->end_ns;
    if (labels->first >= count) {
        memmove(labels->held.items, labels->held.items + labels->first, (count - 1) * sizeof oldest);
        labels->held.count = count - 1;
        labels->first = 0;
    }
    /* Running out of memory shows in the batch's own flag. */
    struct error ignored;
    if (oldest.has_new_labels) batch_label_samples(oldest.batch, &ignored);
    return oldest.batch;
}

void late_labels_free(struct late_labels *labels) {
    for (size_t i = labels->first; i < labels->held.count; i++) batch_release(labels->held.items[i].batch);
    VECTOR_FREE(&labels->held);
}
