#include "model/batch.h"

struct batch *batch_new(void) {
    struct batch *batch = calloc(1, sizeof *batch);
    if (!batch) return NULL;
    atomic_init(&batch->references, 1);
    if (dictionary_init(&batch->dictionary)) return batch;
    batch_release(batch);
    return NULL;
}

struct batch *batch_retain(struct batch *batch) {
    atomic_fetch_add_explicit(&batch->references, 1, memory_order_relaxed);
    return batch;
}

void batch_release(struct batch *batch) {
    if (!batch || atomic_fetch_sub_explicit(&batch->references, 1, memory_order_acq_rel) > 1) return;
    VECTOR_EACH(profile, &batch->profiles) VECTOR_FREE(&(*profile)->samples);
    VECTOR_FREE(&batch->profiles);
    VECTOR_FREE(&batch->activations);
    VECTOR_FREE(&batch->holdups);
    VECTOR_FREE(&batch->pauses);
    VECTOR_FREE(&batch->memory);
    dictionary_free(&batch->dictionary);
    free(batch);
}

bool batch_is_shared(const struct batch *batch) {
    return atomic_load_explicit(&batch->references, memory_order_acquire) > 1;
}

size_t batch_bytes(const struct batch *batch) {
    size_t bytes = sizeof *batch + dictionary_bytes(&batch->dictionary) + VECTOR_BYTES(&batch->activations) +
                   VECTOR_BYTES(&batch->holdups) + VECTOR_BYTES(&batch->pauses) +
                   VECTOR_BYTES(&batch->memory);
    VECTOR_EACH(profile, &batch->profiles) bytes += VECTOR_BYTES(&(*profile)->samples);
    return bytes;
}

bool batch_check(const struct batch *batch, struct error *err) {
    return !batch->dictionary.failed || error_no_memory(err);
}

struct profile_type batch_profile_type(struct batch *batch, enum profile_kind kind) {
    const struct profile_kind_info *info = profile_kind_info(kind);
    struct profile_type type = {.kind = kind};
    type.type = dictionary_add_string(&batch->dictionary, slice_of(info->type));
    type.unit = dictionary_add_string(&batch->dictionary, slice_of(info->unit));
    type.period_type = dictionary_add_string(&batch->dictionary, slice_of(info->period_type));
    type.period_unit = dictionary_add_string(&batch->dictionary, slice_of(info->period_unit));
    return type;
}

struct profile *batch_add_profile(struct batch *batch, struct profile_type type) {
    struct profile *profile = ARENA_NEW(&batch->dictionary.arena, struct profile, 1);
    if (!profile || !VECTOR_PUSH(&batch->profiles, profile)) {
        batch->dictionary.failed = true;
        return NULL;
    }
    *profile = (struct profile){.type = type, .start_ns = batch->start_ns, .end_ns = batch->end_ns};
    return profile;
}

struct profile *batch_profile_for(struct batch *batch, struct profile_type type) {
    VECTOR_EACH(profile, &batch->profiles) {
        if (memcmp(&(*profile)->type, &type, sizeof type) == 0) return *profile;
    }
    return batch_add_profile(batch, type);
}

const struct profile *batch_find_profile(const struct batch *batch, enum profile_kind kind) {
    VECTOR_EACH(profile, &batch->profiles) {
        if ((*profile)->type.kind == kind) return *profile;
    }
    return NULL;
}

void batch_widen_window(struct batch *batch, int64_t start_ns, int64_t end_ns) {
    if (start_ns && (!batch->start_ns || start_ns < batch->start_ns)) batch->start_ns = start_ns;
    batch->end_ns = MAX(batch->end_ns, end_ns);
}

size_t batch_sample_rows(const struct batch *batch) {
    size_t rows = 0;
    VECTOR_EACH(profile, &batch->profiles) rows += (*profile)->samples.count;
    return rows;
}

int64_t profile_total(const struct profile *profile) {
    int64_t total = 0;
    VECTOR_EACH(sample, &profile->samples) total = clamped_add(total, sample->value);
    return total;
}

int64_t profile_count(const struct profile *profile) {
    int64_t count = 0;
    VECTOR_EACH(sample, &profile->samples) count = clamped_add(count, sample->count);
    return count;
}

int64_t sample_count_before(const struct sample *sample, int64_t time_ns) {
    if (time_ns <= sample->time_ns) return 0;
    int64_t offset_ns = clamped_subtract(time_ns, sample->time_ns);
    if (sample->count < 2 || offset_ns > sample->span_ns) return sample->count;
    /* The first number whose time, rounded down as sample_time_at() does, reaches time_ns. */
    return (int64_t)(((__int128)offset_ns * (sample->count - 1) + sample->span_ns - 1) / sample->span_ns);
}

struct sample sample_part(const struct sample *sample, int64_t first, int64_t end) {
    struct sample part = *sample;
    if (first == 0 && end == sample->count) return part;
    part.time_ns = sample_time_at(sample, first);
    part.span_ns = clamped_subtract(sample_time_at(sample, end - 1), part.time_ns);
    part.count = end - first;
    part.value = share_of(sample->value, end, sample->count) - share_of(sample->value, first, sample->count);
    return part;
}

struct slice profile_name(const struct batch *batch, const struct profile *profile) {
    struct slice name = slice_of(profile_kind_info(profile->type.kind)->name);
    return name.size ? name : dictionary_string(&batch->dictionary, profile->type.type);
}

bool thread_state_is_running(struct slice state) {
    return slice_is(state, "runnable") || slice_is(state, "default");
}

bool frame_is_return_barrier(struct slice name) {
    return slice_starts_with(name, SLICE("Cont thaw return barrier")) ||
           slice_starts_with(name, SLICE("cont_returnBarrier"));
}

bool class_is_a_lock(struct slice name) {
    return slice_find(name, SLICE("Lock")) != SLICE_NOT_FOUND ||
           slice_find(name, SLICE("Semaphore")) != SLICE_NOT_FOUND;
}
