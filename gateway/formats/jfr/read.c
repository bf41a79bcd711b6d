#include "base/text.h"
#include "formats/jfr/events.h"
#include "formats/jfr/survivors.h"
#include "formats/jfr/virtual_stacks.h"
#include "formats/jfr/weights/weights.h"
#include "model/labelling.h"

#define BYTES_A_SAMPLE (sizeof(struct sample) + 24) /* With its encoding. */

size_t jfr_history_bytes(const struct jfr_history *history) {
    return (history->settings ? sizeof *history->settings : 0) + leaks_bytes(history->leaks) +
           survivors_bytes(history->survivors);
}

void jfr_history_free(struct jfr_history *history) {
    free(history->settings);
    leaks_free(history->leaks);
    survivors_free(history->survivors);
    *history = (struct jfr_history){0};
}

static bool prepare_history(struct jfr_history *history) {
    if (!history->settings) history->settings = calloc(1, sizeof *history->settings);
    return history->settings;
}

static void learn_intervals(struct jfr_reader *reader, struct jfr_history *history, struct slice bytes) {
    struct jfr_chunk chunk;
    struct error ignored;
    /* A chunk that does not open says so when it is read. The JDK repeats its settings in each. */
    if (jfr_chunk_open(&chunk, reader, bytes, 0, &ignored) && chunk.metadata->producer != PRODUCER_JDK) {
        /* async-profiler's are inline, so its pools need no walk. */
        jfr_read_intervals(&chunk, history->settings);
    }
    jfr_chunk_close(&chunk);
}

static enum batch_labels labels_of(const struct event_reader *reader) {
    const struct jfr_metadata *metadata = reader->chunk->metadata;
    if (reader->saw_agent) return LABELS_COMPLETE;
    if (reader->batch->activations.count) return LABELS_MAY_FOLLOW;
    if (reader->saw_inline_labels || reader->batch->dictionary.links.count > 1) return LABELS_COMPLETE;
    /* No span may have ended yet. */
    bool can_label = jfr_type_named(metadata, SLICE("profiler.Span")) ||
                     jfr_type_named(metadata, SLICE("io.opentelemetry.context.Scope"));
    return can_label ? LABELS_MAY_FOLLOW : LABELS_NONE;
}

/* CPU-time samples carry their own periods, which mostly agree. */
static void infer_periods(struct batch *batch) {
    VECTOR_EACH(each, &batch->profiles) {
        struct profile *profile = *each;
        if (profile->type.kind != PROFILE_CPU || profile->period) continue;
        VECTOR_EACH(sample, &profile->samples) {
            if (sample->value > 0 && (!profile->period || sample->value < profile->period))
                profile->period = sample->value;
        }
    }
}

/* Parks and wall samples add to the lock profile, and wall samples lend stacks to the CPU profile. */
static uint32_t kinds_to_read(uint32_t wanted) {
    const uint32_t wall = PROFILE_KIND_BIT(PROFILE_WALL);
    uint32_t kinds = wanted;
    if (wanted & PROFILE_KIND_BIT(PROFILE_LOCK)) kinds |= PROFILE_KIND_BIT(PROFILE_PARK) | wall;
    if (wanted & PROFILE_KIND_BIT(PROFILE_CPU)) kinds |= wall;
    return kinds;
}

static void correct_weights(struct event_reader *reader) {
    complete_virtual_stacks(reader);
    weigh_cpu_time(reader);
    weigh_wall_time(reader);
    weigh_lock_waits(reader);
    weigh_picked_allocations(reader);
    weigh_first_allocations(reader);
    weigh_live_objects(reader);
    weigh_throttled_events(reader);
    uint32_t unwanted = reader->kinds & ~reader->options->kinds;
    VECTOR_EACH(profile, &reader->batch->profiles)
        if (unwanted & PROFILE_KIND_BIT((*profile)->type.kind)) VECTOR_FREE(&(*profile)->samples);
}

static bool samples_fit(const struct event_reader *reader) {
    size_t samples = 0;
    for (size_t i = 0; i < reader->chunk->metadata->type_count; i++)
        for (const struct event_task *task = reader->tasks[i]; task; task = task->next)
            samples += reader->chunk->uses[i].events;
    return !reader->options->most_memory || samples * BYTES_A_SAMPLE <= reader->options->most_memory;
}

/* False if the chunk's size is the tighter limit. */
static bool limit_text_to_memory(struct jfr_chunk *chunk, size_t most_memory) {
    bool is_tighter = most_memory && most_memory < (size_t)chunk->text_budget - chunk->bytes.size;
    if (is_tighter) chunk->text_budget = (int64_t)(most_memory + chunk->bytes.size);
    return is_tighter;
}

static bool fill_batch(struct jfr_chunk *chunk, const struct jfr_options *options,
                       struct jfr_history *history, struct batch *batch, struct error *err) {
    struct event_reader reader = {
        .chunk = chunk, .options = options, .batch = batch, .kinds = kinds_to_read(options->kinds)};
    reader.tasks = ARENA_NEW(&chunk->scratch, struct event_task *, chunk->metadata->type_count);
    if (!reader.tasks) return error_no_memory(err);
    reader.resolver = (struct resolver){.chunk = chunk,
                                        .dictionary = &batch->dictionary,
                                        .raw_names = options->raw_names,
                                        .max_depth = options->max_stack_depth ? options->max_stack_depth
                                                                              : JFR_DEFAULT_MAX_STACK_DEPTH};
    reader.labels = (struct label_reader){.resolver = &reader.resolver, .batch = batch};
    if (chunk->metadata->producer == PRODUCER_JDK) batch->lost_samples = (int64_t)chunk->undeclared_events;
    batch->start_ns = MAX(chunk->header.start_ns, options->resume_ns);
    batch->end_ns = clamped_add(chunk->header.start_ns, chunk->header.duration_ns);

    bool memory_limits_text = limit_text_to_memory(chunk, options->most_memory);
    if (!resolver_prepare(&reader.resolver)) {
        resolver_free(&reader.resolver);
        return error_no_memory(err);
    }
    reader.intervals = jfr_read_intervals(chunk, history->settings);
    reader.stated = jfr_read_stated_sampling(chunk);
    labels_prepare(&reader.labels, options->label_snapshot);
    jfr_assign_tasks(&reader);
    bool fits = samples_fit(&reader);
    if (fits) {
        jfr_read_events(&reader);
        leaks_update(&history->leaks, &reader.heap, batch);
        if (!batch->dictionary.failed) correct_weights(&reader);
    }
    infer_periods(batch);
    batch->labels = labels_of(&reader);

    VECTOR_FREE(&reader.heap.list);
    label_reader_free(&reader.labels);
    resolver_free(&reader.resolver);
    if (!fits || (memory_limits_text && chunk->text_budget < 0))
        return error_set(err, ERROR_TOO_LARGE,
                         "reading the chunk needs more than the %s that service.memory_budget leaves "
                         "for requests; record smaller chunks, or raise it",
                         size_text(options->most_memory).text);
    return batch_check(batch, err) && batch_label_samples(batch, err) && jfr_chunk_check(chunk, err);
}

bool jfr_read(struct jfr_reader *reader, const struct jfr_options *options, struct jfr_history *history,
              struct slice bytes, struct batch **batch, struct error *err) {
    struct jfr_chunk chunk;
    *batch = NULL;
    if (!prepare_history(history)) return error_no_memory(err);
    if (options->first_chunk.size) learn_intervals(reader, history, options->first_chunk);
    bool ok = jfr_chunk_open(&chunk, reader, bytes, options->max_metadata_depth, err) &&
              jfr_pools_index(&chunk, options->max_pool_entries, err);
    if (ok) {
        *batch = batch_new();
        ok = *batch ? fill_batch(&chunk, options, history, *batch, err) : error_no_memory(err);
    }
    jfr_chunk_close(&chunk);
    if (ok || err->kind == ERROR_DAMAGED) return ok;
    batch_release(*batch);
    *batch = NULL;
    return false;
}

bool jfr_history_advance(struct jfr_reader *reader, struct jfr_history *history, struct slice bytes,
                         struct jfr_history *before) {
    if (!prepare_history(history) || !prepare_history(before)) return false;
    *before->settings = *history->settings;
    learn_intervals(reader, history, bytes);
    return true;
}
