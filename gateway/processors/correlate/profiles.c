#include "processors/correlate/profiles.h"

#include "base/log.h"
#include "model/labelling.h"
#include "model/late_labels.h"
#include "model/merge.h"
#include "processors/correlate/holding.h"
#include "processors/correlate/timeline.h"

static void recount(struct correlator *correlator, struct jvm_state *jvm, struct waiting_profile *profile,
                    bool is_held) {
    size_t bytes =
        is_held ? sizeof *profile + message_bytes(&profile->message) + VECTOR_BYTES(&profile->link_samples)
                : 0;
    size_t rows = is_held ? message_items(&profile->message) : 0;
    jvm->held_bytes += bytes - profile->bytes;
    correlator->held_rows += rows - profile->rows;
    profile->bytes = bytes;
    profile->rows = rows;
}

static void profile_remove(struct correlator *correlator, struct jvm_state *jvm,
                           struct waiting_profile *profile) {
    TAILQ_REMOVE(&jvm->profiles, profile, in_jvm);
    recount(correlator, jvm, profile, false);
    VECTOR_EACH(source, &profile->link_samples) {
        if (*source) (*source)->waiting_profiles--;
        span_samples_release(&jvm->span_table, *source);
    }
    VECTOR_FREE(&profile->link_samples);
    message_release(&profile->message);
    free(profile);
}

/* A label that names its local root needs only that span. Any other needs its own span's whole local trace.
 */
static struct span_samples *find_link_samples(struct jvm_state *jvm, const struct link *link) {
    uint64_t span_id = link_root_or_span_id(link);
    struct span_samples *samples = link->unsampled ? NULL : span_table_find(&jvm->span_table, span_id);
    if (!samples || !(samples->has_samples || samples->roots_samples)) return NULL;
    const struct emitted_span *emitted =
        samples->request.is_known ? NULL : emitted_spans_find(&jvm->emitted_spans, span_id);
    if (emitted) {
        samples->request = emitted->request;
        /* It may have left too soon because the clocks differ. */
        recording_measure(&jvm->recordings.list.items[samples->recording], samples, emitted->time);
    }
    samples->references++;
    samples->waiting_profiles++;
    return samples;
}

static bool watch_links(struct jvm_state *jvm, struct waiting_profile *profile) {
    const struct dictionary *dictionary = &profile->message.batch->dictionary;
    if (!VECTOR_RESERVE(&profile->link_samples, dictionary->links.count - profile->link_samples.count))
        return false;
    while (profile->link_samples.count < dictionary->links.count)
        profile->link_samples.items[profile->link_samples.count++] = NULL;
    for (size_t i = 1; i < dictionary->links.count; i++) {
        const struct link *link = &dictionary->links.items[i];
        if (i + SPAN_TABLE_LOOK_AHEAD < dictionary->links.count)
            map_prefetch(&jvm->span_table.by_span, id_number(link[SPAN_TABLE_LOOK_AHEAD].root_id));
        if (!profile->link_samples.items[i]) profile->link_samples.items[i] = find_link_samples(jvm, link);
    }
    profile->known_links = 0;
    return true;
}

static void read_chunk(const struct jvm_context *context, struct waiting_profile *profile,
                       size_t first_activation, bool is_relabelled) {
    struct chunk_input chunk = {.batch = profile->message.batch,
                                .first_activation = first_activation,
                                .is_relabelled = is_relabelled,
                                .recording = (uint16_t)profile->recording,
                                .recordings = &context->jvm->recordings,
                                .known = &context->jvm->recordings.list.items[profile->recording],
                                .now_ns = context->now_ns,
                                .settings = context->settings,
                                .span_table = &context->jvm->span_table};
    bool is_wanted =
        correlator_serves(context->correlator, SIGNAL_TRACES) && chunk.batch->dictionary.links.count > 1;
    if (is_wanted &&
        !(timeline_add_runs(&chunk) && timeline_add_totals(&chunk) && watch_links(context->jvm, profile)))
        log_warn(context->correlator->self->id,
                 "out of memory: some spans of \"%s\" will lack inferred spans", context->jvm->service->name);
    recount(context->correlator, context->jvm, profile, true);
}

/* An activation is written when it ends, so one of the later chunk may cover samples of the earlier. */
static void relabel(const struct jvm_context *context, struct waiting_profile *earlier,
                    const struct waiting_profile *later) {
    struct batch *batch = earlier->message.batch;
    if (later->labels_from_ns >= batch->end_ns) return;
    size_t first = batch->activations.count, rows = batch_sample_rows(batch);
    late_labels_pass_back(batch, later->message.batch, later->own_activations);
    struct error err;
    if (batch->dictionary.failed) batch->activations.count = first;
    if (!batch_check(batch, &err) || (first < batch->activations.count && !batch_label_samples(batch, &err)))
        log_warn(context->correlator->self->id, "out of memory: some samples of \"%s\" stay unlabelled",
                 context->jvm->service->name);
    batch->dictionary.failed = false; /* Its stacks and values are untouched. */
    if (first == batch->activations.count) return;
    component_count(context->correlator->self, ITEM_SAMPLES, FLOW_CREATED, batch_sample_rows(batch) - rows);
    read_chunk(context, earlier, first, true);
}

static void exchange_labels(const struct jvm_context *context, struct waiting_profile *added) {
    struct waiting_profile *other;
    added->labels_from_ns = INT64_MAX;
    VECTOR_EACH(activation, &added->message.batch->activations)
        added->labels_from_ns = MIN(added->labels_from_ns, activation->start_ns);
    TAILQ_FOREACH(other, &context->jvm->profiles, in_jvm) {
        if (other == added || other->recording != added->recording || !other->awaits_labels) continue;
        if (other->message.batch->start_ns < added->message.batch->start_ns) relabel(context, other, added);
        if (other->message.batch->start_ns > added->message.batch->start_ns) relabel(context, added, other);
    }
}

static uint32_t enter_recording(const struct jvm_context *context, const struct message *message) {
    struct jvm_state *jvm = context->jvm;
    const struct correlate_settings *settings = context->settings;
    struct recording_choice choice = {.resource_key = resource_key_of(message->resource),
                                      .is_only = !jvm_is_anonymous(jvm),
                                      .stale_before_ns =
                                          context->correlator->is_offline
                                              ? INT64_MIN
                                              : context->now_ns - settings->retention_ns - settings->wait_ns};
    uint32_t recording = recordings_choose(&jvm->recordings, message->batch, choice);
    if (recording == NO_POSITION) return recording;
    recordings_add_chunk(&jvm->recordings, recording, message->batch, settings->max_span_duration_ns,
                         context->now_ns);
    jvm->recordings.list.items[recording].is_one_jvm =
        context->correlator->is_offline || resource_get(message->resource, SLICE(INSTANCE_ATTRIBUTE));
    jvm->chunk_heard_ns = context->now_ns;
    int64_t length_ns = sane_time(message->batch->end_ns) - sane_time(message->batch->start_ns);
    if (!jvm->all_heard_ns) jvm->all_heard_ns = context->now_ns + MIN(length_ns, settings->wait_ns / 2);
    jvm->is_silent = false;
    evidence_add_chunk(&jvm->evidence, message->batch);
    jvm->runs_pyroscope = resource_get(message->resource, SLICE("pyroscope_spy"));
    jvm->is_labelled |= message->batch->dictionary.links.count > 1;
    return recording;
}

/* Another profiler's view of the same JVM must not pass for the chunk that spans wait for. */
static bool is_bystander(const struct jvm_state *jvm, const struct batch *batch) {
    return jvm->is_labelled && batch->labels == LABELS_NONE && batch->dictionary.links.count <= 1 &&
           !recordings_are_continued_by(&jvm->recordings, batch);
}

void profiles_add(const struct jvm_context *context, struct message *message) {
    struct jvm_state *jvm = context->jvm;
    struct error err;
    bool may_change = message->batch->labels == LABELS_MAY_FOLLOW ||
                      message->batch->dictionary.links.count > 1 || context->correlator->is_offline;
    bool is_taken = (context->correlator->is_offline || !is_bystander(jvm, message->batch)) &&
                    (!may_change || batch_own(&message->batch, &err));
    uint32_t recording = is_taken ? enter_recording(context, message) : NO_POSITION;
    struct waiting_profile *profile =
        recording != NO_POSITION && may_change ? calloc(1, sizeof *profile) : NULL;
    if (profile) {
        profile->message = message_take(message);
        profile->arrived_ns = context->now_ns;
        profile->own_activations = profile->message.batch->activations.count;
        profile->recording = recording;
        profile->awaits_labels = profile->message.batch->labels == LABELS_MAY_FOLLOW;
        TAILQ_INSERT_TAIL(&jvm->profiles, profile, in_jvm);
        read_chunk(context, profile, 0, false);
        if (profile->awaits_labels) exchange_labels(context, profile);
    } else {
        processor_emit(context->output, message);
    }
    if (recording == NO_POSITION) return;
    jvm->has_new_samples = jvm->needs_sweep = true;
    if (!jvm_is_crowded(context)) {
        holding_sweep(context, holding_order(context));
    } else if (profile) {
        holding_sweep_for_chunk(context, profile->message.batch);
    }
}

static bool is_awaited(const struct jvm_context *context, const struct waiting_profile *profile,
                       size_t link_index) {
    const struct correlate_settings *settings = context->settings;
    const struct batch *batch = profile->message.batch;
    const struct link *link = &batch->dictionary.links.items[link_index];
    const struct span_samples *source = profile->link_samples.items[link_index];
    if (!source || source->request.is_known || !source->is_in_table) return false;
    /* A request that has already run for longer than `wait` is not likely to end within it. */
    if (source->is_open && sane_time(batch->end_ns) - source->active_from_ns > settings->wait_ns)
        return false;
    return settings->endpoints.enabled || keep_is_selective(&settings->keep) ||
           id_is_zero(link->trace_id, TRACE_ID_SIZE) ||
           (settings->profile_id == PROFILE_ID_ROOT && !id_number(link->root_id));
}

static bool awaits_spans(const struct jvm_context *context, struct waiting_profile *profile) {
    while (profile->known_links < profile->link_samples.count &&
           !is_awaited(context, profile, profile->known_links))
        profile->known_links++;
    return profile->known_links < profile->link_samples.count;
}

static bool has_matched_a_span(const struct waiting_profile *profile) {
    VECTOR_EACH(source, &profile->link_samples)
        if (*source && ((*source)->request.is_known || (*source)->is_matched)) return true;
    return false;
}

size_t profiles_emit(const struct jvm_context *context, int64_t due_until_ns) {
    struct jvm_state *jvm = context->jvm;
    size_t due = 0;
    for (struct waiting_profile *profile = TAILQ_FIRST(&jvm->profiles), *next; profile; profile = next) {
        next = TAILQ_NEXT(profile, in_jvm);
        bool lacks_spans = jvm->awaits_roots && awaits_spans(context, profile);
        if (lacks_spans || profile->awaits_labels) {
            if (profile->arrived_ns > due_until_ns && context->correlator->is_offline)
                break; /* Files keep their order. */
            if (profile->arrived_ns > due_until_ns) continue;
            due++;
        }
        /* Its spans go elsewhere, or come through a tail sampler: the next profiles need not wait. */
        if (lacks_spans && context->now_ns - profile->arrived_ns >= context->settings->wait_ns &&
            !has_matched_a_span(profile))
            jvm->awaits_roots = false;
        profile->message.batch->activations.count = profile->own_activations;
        profile_complete_links(context, profile);
        processor_emit(context->output, &profile->message);
        profile_remove(context->correlator, jvm, profile);
    }
    return due;
}

void profiles_discard(struct correlator *correlator, struct jvm_state *jvm) {
    for (struct waiting_profile *profile = TAILQ_FIRST(&jvm->profiles), *next; profile; profile = next) {
        next = TAILQ_NEXT(profile, in_jvm);
        profile_remove(correlator, jvm, profile);
    }
}
