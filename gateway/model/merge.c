#include "model/merge.h"

#include "base/hash.h"
#include "model/importer.h"

#define ROWS_AT_ONCE 64

static uint32_t hash_of_row(const struct sample *sample) {
    return (uint32_t)hash_pair((uint64_t)sample->stack << 32 | sample->thread,
                               (uint64_t)sample->link << 32 | sample->attributes);
}

static void add_to_row(struct batch *batch, struct profile *profile, struct index *rows,
                       const struct sample *sample, uint32_t hash) {
    if (!index_reserve(rows, 1) || !VECTOR_RESERVE(&profile->samples, 1)) {
        batch->dictionary.failed = true;
        return;
    }
    struct index_slot *slot;
    INDEX_PROBE(rows, hash, slot) {
        struct sample *row = &profile->samples.items[slot->item - 1];
        if (slot->hash != hash || row->stack != sample->stack || row->thread != sample->thread ||
            row->link != sample->link || row->attributes != sample->attributes)
            continue;
        row->value = clamped_add(row->value, sample->value);
        row->count = clamped_add(row->count, sample->count);
        return;
    }
    struct sample *row = &profile->samples.items[profile->samples.count++];
    *row = *sample;
    row->time_ns = row->span_ns = 0;
    index_fill(rows, slot, hash, (uint32_t)profile->samples.count);
}

static ALWAYS_INLINE struct sample import_kept(struct importer *importer, struct sample sample,
                                               unsigned keep) {
    if (!(keep & KEEP_THREADS)) sample.thread = 0;
    if (!(keep & KEEP_LINKS)) sample.link = 0;
    if (!(keep & KEEP_ATTRIBUTES)) sample.attributes = 0;
    return import_sample(importer, sample);
}

/* Some at a time, so that their reads of a large index overlap. */
static void add_to_rows(struct merger *merger, struct importer *importer, struct profile *into,
                        struct index *rows, const struct profile *from) {
    struct sample samples[ROWS_AT_ONCE];
    uint32_t hashes[ROWS_AT_ONCE];
    for (size_t first = 0; first < from->samples.count; first += ROWS_AT_ONCE) {
        size_t count = MIN(from->samples.count - first, (size_t)ROWS_AT_ONCE);
        const struct sample *originals = from->samples.items + first;
        for (size_t i = 0; (merger->keep & KEEP_LINKS) && i < count; i++)
            if (originals[i].link && !importer->links[originals[i].link])
                dictionary_prefetch_link(importer->into, &importer->from->links.items[originals[i].link]);
        for (size_t i = 0; i < count; i++) {
            samples[i] = import_kept(importer, originals[i], merger->keep);
            index_prefetch(rows, hashes[i] = hash_of_row(&samples[i]));
        }
        for (size_t i = 0; i < count; i++) add_to_row(merger->into, into, rows, &samples[i], hashes[i]);
    }
}

static struct index *rows_of(struct merger *merger, const struct profile *profile) {
    size_t at = 0;
    while (merger->into->profiles.items[at] != profile) at++;
    while (merger->rows.count <= at)
        if (!VECTOR_PUSH(&merger->rows, (struct index){0})) return NULL;
    return &merger->rows.items[at];
}

static void copy_samples(struct importer *importer, struct batch *batch, struct profile *into,
                         const struct profile *from) {
    if (!VECTOR_RESERVE(&into->samples, from->samples.count)) batch->dictionary.failed = true;
    VECTOR_EACH(sample, &from->samples) batch_add_sample(batch, into, import_sample(importer, *sample));
}

static bool merge_profile(struct merger *merger, struct importer *importer, const struct profile *from) {
    struct profile *into = batch_profile_for(merger->into, import_profile_type(importer, from->type));
    struct index *rows = into ? rows_of(merger, into) : NULL;
    if (!rows) return false;
    bool first = !into->samples.count;
    into->start_ns = first || !into->start_ns
                         ? from->start_ns
                         : MIN(into->start_ns, from->start_ns ? from->start_ns : INT64_MAX);
    into->end_ns = first ? from->end_ns : MAX(into->end_ns, from->end_ns);
    into->redundant = from->redundant && (first || into->redundant);
    if (first || !into->period) into->period = from->period;
    import_frames_of(importer, from->samples.items, from->samples.count);
    if (merger->keep & KEEP_TIMES) {
        VECTOR_EACH(sample, &from->samples)
            batch_add_sample(merger->into, into, import_kept(importer, *sample, merger->keep));
    } else {
        add_to_rows(merger, importer, into, rows, from);
    }
    return true;
}

static bool copy_timeline(struct importer *importer, struct batch *into, const struct batch *from) {
    bool ok = true;
    for (size_t i = 0; from->agent_facts[AGENT_WAY_IN] && i < AGENT_FACT_COUNT; i++)
        into->agent_facts[i] = import_string(importer, from->agent_facts[i]);
    VECTOR_EACH(activation, &from->activations)
        ok = ok && VECTOR_PUSH(&into->activations, import_activation(importer, *activation));
    VECTOR_EACH(holdup, &from->holdups) ok = ok && VECTOR_PUSH(&into->holdups, *holdup);
    VECTOR_EACH(memory, &from->memory) ok = ok && VECTOR_PUSH(&into->memory, *memory);
    VECTOR_EACH(original, &from->pauses) {
        struct gc_pause pause = *original;
        pause.name = import_string(importer, pause.name);
        pause.cause = import_string(importer, pause.cause);
        ok = ok && VECTOR_PUSH(&into->pauses, pause);
    }
    return ok;
}

static void merge_summary(struct batch *into, const struct batch *from) {
    batch_widen_window(into, from->start_ns, from->end_ns);
    into->labels = MAX(into->labels, from->labels);
    into->lost_samples = clamped_add(into->lost_samples, from->lost_samples);
    into->lost_activations = clamped_add(into->lost_activations, from->lost_activations);
    into->lower_bounds |= from->lower_bounds;
    into->is_aggregate |= from->is_aggregate;
    into->intervals_guessed |= from->intervals_guessed;
    into->innermost_profile_ids |= from->innermost_profile_ids;
}

bool merger_add(struct merger *merger, const struct batch *from, struct error *err) {
    struct importer importer;
    bool ok = importer_init(&importer, &merger->into->dictionary, &from->dictionary);
    merge_summary(merger->into, from);
    VECTOR_EACH(profile, &from->profiles) {
        if ((*profile)->samples.count) ok = ok && merge_profile(merger, &importer, *profile);
    }
    if (merger->keep & KEEP_TIMES) ok = ok && copy_timeline(&importer, merger->into, from);
    importer_free(&importer);
    merger->into->dictionary.failed |= !ok;
    return batch_check(merger->into, err);
}

size_t merger_bytes(const struct merger *merger) {
    size_t bytes = VECTOR_BYTES(&merger->rows);
    VECTOR_EACH(rows, &merger->rows) bytes += index_bytes(rows);
    return bytes;
}

void merger_free(struct merger *merger) {
    VECTOR_EACH(rows, &merger->rows) index_free(rows);
    VECTOR_FREE(&merger->rows);
}

static bool copy_profile(struct importer *importer, struct batch *batch, const struct profile *from) {
    struct profile *into = batch_add_profile(batch, import_profile_type(importer, from->type));
    if (!into) return false;
    into->period = from->period;
    into->start_ns = from->start_ns;
    into->end_ns = from->end_ns;
    into->redundant = from->redundant;
    copy_samples(importer, batch, into, from);
    return true;
}

struct batch *batch_copy(const struct batch *batch) {
    struct batch *copy = batch_new();
    if (!copy) return NULL;
    struct importer importer;
    bool ok = importer_init(&importer, &copy->dictionary, &batch->dictionary);
    merge_summary(copy, batch);
    VECTOR_EACH(profile, &batch->profiles) ok = ok && copy_profile(&importer, copy, *profile);
    ok = ok && copy_timeline(&importer, copy, batch);
    importer_free(&importer);
    if (ok && !copy->dictionary.failed) return copy;
    batch_release(copy);
    return NULL;
}

bool batch_own(struct batch **batch, struct error *err) {
    if (!batch_is_shared(*batch)) return true;
    struct batch *copy = batch_copy(*batch);
    if (!copy) return error_no_memory(err);
    batch_release(*batch);
    *batch = copy;
    return true;
}
