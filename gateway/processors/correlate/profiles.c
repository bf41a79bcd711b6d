#include "processors/correlate/profiles.h"

#include "base/log.h"
#include "model/importer.h"
#include "model/labelling.h"
#include "model/merge.h"
#include "processors/correlate/holding.h"
#include "processors/correlate/timeline.h"

static void recount(struct correlator *correlator, struct jvm *jvm, struct waiting_profile *profile,
                    bool is_held) {
    size_t bytes =
        is_held ? sizeof *profile + message_bytes(&profile->message) + VECTOR_BYTES(&profile->sources) : 0;
    size_t rows = is_held ? message_items(&profile->message) : 0;
    jvm->held_bytes += bytes - profile->bytes;
    correlator->held_rows += rows - profile->rows;
    profile->bytes = bytes;
    profile->rows = rows;
}

static void profile_remove(struct correlator *correlator, struct jvm *jvm, struct waiting_profile *profile) {
    TAILQ_REMOVE(&jvm->profiles, profile, in_jvm);
    recount(correlator, jvm, profile, false);
    VECTOR_EACH(source, &profile->sources) {
        if (*source) (*source)->waiting_profiles--;
        trails_release(&jvm->trails, *source);
    }
    VECTOR_FREE(&profile->sources);
    message_release(&profile->message);
    free(profile);
}

/* A label that names its local root needs only that span. Any other needs its own span's whole family. */
static struct trail *find_source(struct jvm *jvm, const struct link *link) {
    uint64_t span_id = id_number(link->root_id) ? id_number(link->root_id) : id_number(link->span_id);
    struct trail *trail = link->unsampled ? NULL : trails_find(&jvm->trails, span_id);
    if (!trail || !(trail->has_samples || trail->roots_samples)) return NULL;
    const struct departure *departure =
        trail->origin.is_known ? NULL : departures_find(&jvm->departures, span_id);
    if (departure) {
        trail->origin = departure->origin;
        /* It may have left too soon because the clocks differ. */
        stream_measure(&jvm->streams.list.items[trail->stream], trail, departure->time);
    }
    trail->references++;
    trail->waiting_profiles++;
    return trail;
}

static bool watch_links(struct jvm *jvm, struct waiting_profile *profile) {
    const struct dictionary *dictionary = &profile->message.batch->dictionary;
    if (!VECTOR_RESERVE(&profile->sources, dictionary->links.count - profile->sources.count)) return false;
    while (profile->sources.count < dictionary->links.count)
        profile->sources.items[profile->sources.count++] = NULL;
    for (size_t i = 1; i < dictionary->links.count; i++) {
        const struct link *link = &dictionary->links.items[i];
        if (i + TRAILS_LOOK_AHEAD < dictionary->links.count)
            map_prefetch(&jvm->trails.by_span, id_number(link[TRAILS_LOOK_AHEAD].root_id));
        if (!profile->sources.items[i]) profile->sources.items[i] = find_source(jvm, link);
    }
    profile->known_sources = 0;
    return true;
}

static void take_evidence(const struct turn *turn, struct waiting_profile *profile, size_t first_activation,
                          bool is_relabelled) {
    struct evidence evidence = {.batch = profile->message.batch,
                                .first_activation = first_activation,
                                .is_relabelled = is_relabelled,
                                .stream = (uint16_t)profile->stream,
                                .now_ns = turn->now_ns,
                                .settings = turn->settings,
                                .trails = &turn->jvm->trails};
    bool is_wanted =
        correlator_serves(turn->correlator, SIGNAL_TRACES) && evidence.batch->dictionary.links.count > 1;
    if (is_wanted &&
        !(timeline_add_runs(&evidence) && timeline_add_totals(&evidence) && watch_links(turn->jvm, profile)))
        log_warn(turn->correlator->self->id, "out of memory: some spans of \"%s\" will lack inferred spans",
                 turn->jvm->service->name);
    recount(turn->correlator, turn->jvm, profile, true);
}

/* An activation is written when it ends, so one of the later chunk may cover samples of the earlier. */
static void relabel(const struct turn *turn, struct waiting_profile *earlier,
                    const struct waiting_profile *later) {
    struct batch *batch = earlier->message.batch;
    const struct batch *source = later->message.batch;
    if (later->labels_from_ns >= batch->end_ns) return;
    size_t first = batch->activations.count, rows = batch_sample_rows(batch);
    struct importer importer = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < later->own_activations; i++) {
        struct activation activation = source->activations.items[i];
        if (activation.start_ns >= batch->end_ns || activation.start_ns >= source->start_ns) continue;
        ok = (importer.into || importer_init(&importer, &batch->dictionary, &source->dictionary)) &&
             VECTOR_PUSH(&batch->activations, import_activation(&importer, activation));
    }
    importer_free(&importer);
    struct error err;
    if (!ok || batch->dictionary.failed) batch->activations.count = first;
    if (!ok || !batch_check(batch, &err) ||
        (first < batch->activations.count && !batch_label_samples(batch, &err)))
        log_warn(turn->correlator->self->id, "out of memory: some samples of \"%s\" stay unlabelled",
                 turn->jvm->service->name);
    batch->dictionary.failed = false; /* Its stacks and values are untouched. */
    if (first == batch->activations.count) return;
    component_count(turn->correlator->self, ITEM_SAMPLES, FLOW_CREATED, batch_sample_rows(batch) - rows);
    take_evidence(turn, earlier, first, true);
}

static void exchange_labels(const struct turn *turn, struct waiting_profile *added) {
    struct waiting_profile *other;
    added->labels_from_ns = INT64_MAX;
    VECTOR_EACH(activation, &added->message.batch->activations)
        added->labels_from_ns = MIN(added->labels_from_ns, activation->start_ns);
    TAILQ_FOREACH(other, &turn->jvm->profiles, in_jvm) {
        if (other == added || other->stream != added->stream || !other->awaits_labels) continue;
        if (other->message.batch->start_ns < added->message.batch->start_ns) relabel(turn, other, added);
        if (other->message.batch->start_ns > added->message.batch->start_ns) relabel(turn, added, other);
    }
}

static uint32_t enter_stream(const struct turn *turn, const struct message *message) {
    struct jvm *jvm = turn->jvm;
    const struct correlate_settings *settings = turn->settings;
    struct stream_choice choice = {.sender = sender_key(message->resource),
                                   .is_only = !jvm_is_anonymous(jvm),
                                   .stale_before_ns =
                                       turn->correlator->is_offline
                                           ? INT64_MIN
                                           : turn->now_ns - settings->retention_ns - settings->wait_ns};
    uint32_t stream = streams_choose(&jvm->streams, message->batch, choice);
    if (stream == NO_POSITION) return stream;
    streams_add_chunk(&jvm->streams, stream, message->batch, settings->max_span_duration_ns, turn->now_ns);
    jvm->chunk_heard_ns = turn->now_ns;
    jvm->is_silent = false;
    jvm->runs_pyroscope = resource_get(message->resource, SLICE("pyroscope_spy"));
    jvm->is_labelled |= message->batch->dictionary.links.count > 1;
    if (jvm->is_labelled && jvm_is_anonymous(jvm)) holding_adopt(turn);
    return stream;
}

/* Another profiler's view of the same JVM must not pass for the chunk that spans wait for. */
static bool is_bystander(const struct jvm *jvm, const struct batch *batch) {
    return jvm->is_labelled && batch->labels == LABELS_NONE && batch->dictionary.links.count <= 1 &&
           !streams_are_continued_by(&jvm->streams, batch);
}

void profiles_add(const struct turn *turn, struct message *message) {
    struct jvm *jvm = turn->jvm;
    struct error err;
    bool may_change = message->batch->labels == LABELS_MAY_FOLLOW ||
                      message->batch->dictionary.links.count > 1 || turn->correlator->is_offline;
    bool is_taken = (turn->correlator->is_offline || !is_bystander(jvm, message->batch)) &&
                    (!may_change || batch_own(&message->batch, &err));
    uint32_t stream = is_taken ? enter_stream(turn, message) : NO_POSITION;
    struct waiting_profile *profile = stream != NO_POSITION && may_change ? calloc(1, sizeof *profile) : NULL;
    if (profile) {
        profile->message = message_take(message);
        profile->arrived_ns = turn->now_ns;
        profile->own_activations = profile->message.batch->activations.count;
        profile->stream = stream;
        profile->awaits_labels = profile->message.batch->labels == LABELS_MAY_FOLLOW;
        TAILQ_INSERT_TAIL(&jvm->profiles, profile, in_jvm);
        take_evidence(turn, profile, 0, false);
        if (profile->awaits_labels) exchange_labels(turn, profile);
    } else {
        outlet_emit(turn->outlet, message);
    }
    if (stream == NO_POSITION) return;
    struct sweep_order order = holding_order(turn);
    order.has_new_trails = true;
    holding_sweep(turn, order);
}

static bool is_awaited(const struct turn *turn, const struct waiting_profile *profile, size_t link_index) {
    const struct correlate_settings *settings = turn->settings;
    const struct batch *batch = profile->message.batch;
    const struct link *link = &batch->dictionary.links.items[link_index];
    const struct trail *source = profile->sources.items[link_index];
    if (!source || source->origin.is_known || !source->is_in_table) return false;
    /* A request that has already run for longer than `wait` is not likely to end within it. */
    if (source->is_open && sane_time(batch->end_ns) - source->active_from_ns > settings->wait_ns)
        return false;
    return settings->endpoints.enabled || keep_is_selective(&settings->keep) ||
           id_is_zero(link->trace_id, TRACE_ID_SIZE) ||
           (settings->profile_id == PROFILE_ID_ROOT && !id_number(link->root_id));
}

static bool awaits_spans(const struct turn *turn, struct waiting_profile *profile) {
    while (profile->known_sources < profile->sources.count &&
           !is_awaited(turn, profile, profile->known_sources))
        profile->known_sources++;
    return profile->known_sources < profile->sources.count;
}

static bool has_met_a_span(const struct waiting_profile *profile) {
    VECTOR_EACH(source, &profile->sources)
        if (*source && ((*source)->origin.is_known || (*source)->is_met)) return true;
    return false;
}

size_t profiles_release(const struct turn *turn, int64_t due_until_ns) {
    struct jvm *jvm = turn->jvm;
    size_t due = 0;
    for (struct waiting_profile *profile = TAILQ_FIRST(&jvm->profiles), *next; profile; profile = next) {
        next = TAILQ_NEXT(profile, in_jvm);
        bool lacks_spans = jvm->awaits_roots && awaits_spans(turn, profile);
        if (lacks_spans || profile->awaits_labels) {
            if (profile->arrived_ns > due_until_ns && turn->correlator->is_offline)
                break; /* Files keep their order. */
            if (profile->arrived_ns > due_until_ns) continue;
            due++;
        }
        /* Its spans go elsewhere, or come through a tail sampler: the next profiles need not wait. */
        if (lacks_spans && turn->now_ns - profile->arrived_ns >= turn->settings->wait_ns &&
            !has_met_a_span(profile))
            jvm->awaits_roots = false;
        profile->message.batch->activations.count = profile->own_activations;
        profile_apply_origins(turn, profile);
        outlet_emit(turn->outlet, &profile->message);
        profile_remove(turn->correlator, jvm, profile);
    }
    return due;
}

void profiles_discard(struct correlator *correlator, struct jvm *jvm) {
    for (struct waiting_profile *profile = TAILQ_FIRST(&jvm->profiles), *next; profile; profile = next) {
        next = TAILQ_NEXT(profile, in_jvm);
        profile_remove(correlator, jvm, profile);
    }
}
