#include "processors/correlate/holding.h"

#include "formats/otlp/span.h"
#include "processors/correlate/diagnosis.h"
#include "processors/correlate/family.h"

#define MOST_SCOPES (1 << 24)
/* A sweep reads every held span. Past this many for each new one, it waits for the next tick. */
#define SWEEP_RATIO 16
#define CACHE_LINE 64
#define MOST_PREFETCHED KIB
#define PREFETCH_DISTANCE 3

enum trace_mark { TRACE_HAS_HEAD = 1, TRACE_IS_COVERED = 2, TRACE_MAY_LEAVE = 3 };

struct trail *holding_trail_of(const struct jvm *jvm, const struct span *span) {
    struct trail *trail = trails_find(&jvm->trails, id_number(span->span_id));
    if (!trail) return NULL;
    const uint8_t *labelled = trail->origin.trace_id;
    return id_is_zero(labelled, TRACE_ID_SIZE) || memcmp(labelled, span->trace_id, TRACE_ID_SIZE) == 0 ? trail
                                                                                                       : NULL;
}

/* A span and its trail are both here. Its bytes are read only when its stream's clock needs a reading. */
static void meet(const struct turn *turn, const struct bundle *bundle, struct held *held) {
    struct trail *trail = trails_find(&turn->jvm->trails, held->span_id);
    if (!trail) return;
    held->flags |= HELD_MET | (trail->root_id == held->span_id ? HELD_ROOT | HELD_HEAD : 0);
    trail->is_met = true;
    if ((held->flags & HELD_ROOT) && turn->now_ns - trail->touched_ns <= turn->settings->wait_ns)
        turn->jvm->awaits_roots = true;
    struct stream *stream = &turn->jvm->streams.list.items[trail->stream];
    struct span span;
    if (stream->wanted_readings && otlp_span_parse(bundle_bytes(bundle, held), &span) &&
        holding_trail_of(turn->jvm, &span))
        stream_measure(stream, trail, span_time(&span));
}

/* Profiles need not wait until a span leaves to learn what it says, unless `keep` is undecided. */
static void announce(const struct turn *turn, const struct bundle *bundle, struct held *held) {
    struct span span;
    held->flags |= HELD_ANNOUNCED;
    struct trail *trail =
        otlp_span_parse(bundle_bytes(bundle, held), &span) ? holding_trail_of(turn->jvm, &span) : NULL;
    if (!trail) return;
    trails_learn_trace(&turn->jvm->trails, trail, span.trace_id);
    if (!(held->flags & HELD_ROOT)) return;
    struct origin origin = family_origin(turn, &span, span.failed);
    if (!origin.is_left_out) trail->origin = origin;
}

static struct bundle *bundle_new(const struct span_list *list) {
    size_t count = list->spans.count, data_size = 0;
    for (size_t i = 0; i < count; i++) data_size += list->spans.items[i].bytes.size;
    VECTOR_EACH(scope, &list->scopes) data_size += scope->size;
    size_t bytes = sizeof(struct bundle) + count * sizeof(struct held) +
                   list->scopes.count * sizeof(struct slice) + data_size;
    struct bundle *bundle =
        data_size <= UINT32_MAX && list->scopes.count < MOST_SCOPES ? malloc(bytes) : NULL;
    if (!bundle) return NULL;
    struct slice *scopes = (struct slice *)(bundle->spans + count);
    uint8_t *data = (uint8_t *)(scopes + list->scopes.count), *at = data;
    *bundle =
        (struct bundle){.bytes = bytes, .count = count, .staying = count, .scopes = scopes, .data = data};
    VECTOR_EACH(scope, &list->scopes) {
        *scopes++ = slice_from(at, scope->size);
        if (scope->size) at = mempcpy(at, scope->data, scope->size);
    }
    for (size_t i = 0; i < count; i++) {
        const struct span *span = &list->spans.items[i];
        bundle->spans[i] = (struct held){
            .span_id = id_number(span->span_id),
            .end_ns = sane_time(span->end_ns),
            .trace = (uint32_t)hash_pair(id_number(span->trace_id), id_number(span->trace_id + SPAN_ID_SIZE)),
            .offset = (uint32_t)(at - data),
            .size = (uint32_t)span->bytes.size,
            .scope = span->scope};
        if (span->bytes.size) at = mempcpy(at, span->bytes.data, span->bytes.size);
    }
    return bundle;
}

static void bundle_enter(const struct turn *turn, struct bundle *bundle, const struct message *message) {
    struct jvm *jvm = turn->jvm;
    struct bundle *last = jvm->newest_bundle;
    bundle->envelope = message_envelope(message);
    bundle->sender = sender_key(message->resource);
    bundle->arrived_ns = turn->now_ns;
    /* A resource is larger than most spans, so messages share one. */
    if (last && last->sender == bundle->sender && last->envelope.resource) {
        resource_release(bundle->envelope.resource);
        bundle->envelope.resource = resource_retain(last->envelope.resource);
    } else if (message->resource) {
        bundle->bytes += resource_bytes(message->resource);
    }
    if (TAILQ_EMPTY(&jvm->bundles)) jvm->oldest_bundle_ns = turn->now_ns;
    TAILQ_INSERT_TAIL(&jvm->bundles, bundle, in_jvm);
    jvm->newest_bundle = bundle;
    jvm->held_bytes += bundle->bytes;
    jvm->bundled_spans += bundle->count;
    turn->correlator->held_spans += bundle->count;
}

static void bundle_remove(struct correlator *correlator, struct jvm *jvm, struct bundle *bundle) {
    TAILQ_REMOVE(&jvm->bundles, bundle, in_jvm);
    if (jvm->newest_bundle == bundle) jvm->newest_bundle = NULL;
    jvm->held_bytes -= bundle->bytes;
    jvm->bundled_spans -= bundle->count;
    correlator->held_spans -= bundle->staying;
    message_release(&bundle->envelope);
    free(bundle);
}

static void pass_on(const struct turn *turn, struct message *message, enum outcome outcome) {
    int64_t duration_ns = 0;
    VECTOR_EACH(span, &message->spans->spans)
        duration_ns = clamped_add(duration_ns, MAX(span->end_ns - span->start_ns, 0));
    diagnosis_record(turn, outcome, message->spans->spans.count, duration_ns);
    if (turn->settings->mode == CORRELATE_FULL) {
        outlet_emit(turn->outlet, message);
    } else {
        component_count(turn->correlator->self, ITEM_SPANS, FLOW_MERGED, message->spans->spans.count);
        message_release(message);
    }
}

static bool names_another_language(const struct resource *resource) {
    struct slice language = resource_text(resource, "telemetry.sdk.language");
    return language.size && !slice_is(language, "java") && !slice_is(language, "kotlin") &&
           !slice_is(language, "scala");
}

/* Gives whether the span may be able to leave. */
static bool admit(const struct turn *turn, const struct coverage *coverage, const struct bundle *bundle,
                  struct held *held, const struct span *span) {
    struct jvm *jvm = turn->jvm;
    if (span_is_local_root(span)) {
        held->flags = HELD_ROOT | HELD_HEAD;
        if (held->end_ns > coverage->farthest_ns) jvm->awaits_roots = true;
    } else if (departures_find(&jvm->departures, id_number(span->parent_id))) {
        held->flags = HELD_HEAD;
    }
    meet(turn, bundle, held);
    if ((held->flags & (HELD_MET | HELD_HEAD)) == HELD_MET && !TAILQ_EMPTY(&jvm->profiles))
        announce(turn, bundle, held);
    return (held->flags & HELD_HEAD) && ((held->flags & HELD_MET) || held->end_ns <= coverage->farthest_ns);
}

void holding_add(const struct turn *turn, struct message *message) {
    struct jvm *jvm = turn->jvm;
    const struct span_list *list = message->spans;
    jvm->has_spans = true;
    if (!jvm_has_chunks(jvm) && !turn->correlator->is_offline) {
        bool is_foreign = names_another_language(message->resource);
        if (is_foreign || jvm->is_silent || !correlator_serves(turn->correlator, SIGNAL_PROFILES)) {
            pass_on(turn, message, is_foreign ? OUTCOME_NOT_A_JVM : diagnose_no_chunks(jvm));
            return;
        }
    }
    struct bundle *bundle = list->spans.count ? bundle_new(list) : NULL;
    if (!bundle) {
        pass_on(turn, message, list->spans.count ? OUTCOME_MEMORY_LIMIT : OUTCOME_NO_SAMPLES);
        return;
    }
    bundle_enter(turn, bundle, message);
    struct coverage coverage = coverage_of(turn);
    bool may_leave = jvm->is_silent;
    for (size_t i = 0; i < bundle->count; i++)
        may_leave |= admit(turn, &coverage, bundle, &bundle->spans[i], &list->spans.items[i]);
    message_release(message);
    jvm->needs_sweep |= may_leave;
    if (may_leave && jvm->bundled_spans <= SWEEP_RATIO * (bundle->count + 16))
        holding_sweep(turn, holding_order(turn));
}

struct sweep_order holding_order(const struct turn *turn) {
    return (struct sweep_order){
        .due_until_ns = turn->correlator->is_offline ? INT64_MIN : turn->now_ns - turn->settings->wait_ns,
        .hurry = OUTCOME_CHUNK_TOO_LATE};
}

static void meet_new_trails(const struct turn *turn) {
    struct bundle *bundle;
    if (!turn->jvm->trails.by_span.count) return;
    TAILQ_FOREACH(bundle, &turn->jvm->bundles, in_jvm) {
        for (size_t i = 0; i < bundle->count; i++) {
            if (i + TRAILS_LOOK_AHEAD < bundle->count)
                map_prefetch(&turn->jvm->trails.by_span, bundle->spans[i + TRAILS_LOOK_AHEAD].span_id);
            if (!(bundle->spans[i].flags & (HELD_MET | HELD_LEFT))) meet(turn, bundle, &bundle->spans[i]);
        }
    }
}

static void announce_stayers(const struct turn *turn) {
    struct bundle *bundle;
    if (TAILQ_EMPTY(&turn->jvm->profiles)) return;
    TAILQ_FOREACH(bundle, &turn->jvm->bundles, in_jvm) {
        for (struct held *held = bundle->spans; bundle->staying && held < bundle->spans + bundle->count;
             held++)
            if ((held->flags & (HELD_MET | HELD_LEFT | HELD_ANNOUNCED)) == HELD_MET)
                announce(turn, bundle, held);
    }
}

/* A cheap first look. The family has the last word. */
static unsigned mark_of(const struct release *release, const struct bundle *bundle, const struct held *held) {
    const struct jvm *jvm = release->turn->jvm;
    if (jvm->is_silent || bundle->arrived_ns <= release->order.due_until_ns) return TRACE_MAY_LEAVE;
    if (held->end_ns > release->coverage.farthest_ns) return 0;
    unsigned mark = held->flags & HELD_HEAD ? TRACE_HAS_HEAD : 0;
    if (held->end_ns <= release->coverage.horizon_ns) return mark ? TRACE_MAY_LEAVE : 0;
    const struct trail *trail = held->flags & HELD_MET ? trails_find(&jvm->trails, held->span_id) : NULL;
    if (trail && stream_covers(&jvm->streams.list.items[trail->stream],
                               (struct time_range){held->end_ns, held->end_ns}))
        mark |= TRACE_IS_COVERED;
    return mark;
}

/* The spans of the traces that may leave, each trace's in a linked list. */
struct gathering {
    struct map traces; /* Its marks, and above them 1 + the position of its last span. */
    VECTOR(struct gathered {
        struct held_place place;
        uint32_t next;
        bool is_first;
    }) spans;
};

static void prefetch_trace(const struct gathering *gathering, const struct bundle *bundle,
                           const struct held *held) {
    if (bundle->spans + bundle->count - held > TRAILS_LOOK_AHEAD)
        map_prefetch(&gathering->traces, held[TRAILS_LOOK_AHEAD].trace);
}

static bool mark_traces(struct gathering *gathering, const struct release *release) {
    struct bundle *bundle;
    TAILQ_FOREACH(bundle, &release->turn->jvm->bundles, in_jvm) {
        for (const struct held *held = bundle->spans; held < bundle->spans + bundle->count; held++) {
            prefetch_trace(gathering, bundle, held);
            unsigned mark = held->flags & HELD_LEFT ? 0 : mark_of(release, bundle, held);
            if (mark &&
                !map_put(&gathering->traces, held->trace, mark | map_get(&gathering->traces, held->trace)))
                return false;
        }
    }
    return true;
}

static bool gather(struct gathering *gathering, struct jvm *jvm) {
    struct bundle *bundle;
    TAILQ_FOREACH(bundle, &jvm->bundles, in_jvm) {
        for (struct held *held = bundle->spans; held < bundle->spans + bundle->count; held++) {
            prefetch_trace(gathering, bundle, held);
            struct map_entry *entry =
                held->flags & HELD_LEFT ? NULL : map_entry_for(&gathering->traces, held->trace);
            if (!entry || (entry->value & TRACE_MAY_LEAVE) != TRACE_MAY_LEAVE) continue;
            size_t last = entry->value >> 2;
            if (!VECTOR_PUSH(&gathering->spans, (struct gathered){{bundle, held}, NO_POSITION, !last}))
                return false;
            if (last) gathering->spans.items[last - 1].next = (uint32_t)gathering->spans.count - 1;
            entry->value = gathering->spans.count << 2 | TRACE_MAY_LEAVE;
        }
    }
    return true;
}

static void prefetch(const void *start, size_t size) {
    for (size_t at = 0; at < MIN(size, MOST_PREFETCHED); at += CACHE_LINE)
        __builtin_prefetch((const uint8_t *)start + at);
}

/* Spans and trails have long left the cache, and waiting for them would be much of the work. */
static void prefetch_ahead(const struct gathering *gathering, const struct trails *trails, size_t position) {
    if (position + 3 * PREFETCH_DISTANCE >= gathering->spans.count) return;
    map_prefetch(&trails->by_span,
                 gathering->spans.items[position + 3 * PREFETCH_DISTANCE].place.held->span_id);
    struct held_place near = gathering->spans.items[position + PREFETCH_DISTANCE].place;
    const struct trail *near_trail = trails_find(trails, near.held->span_id);
    const struct trail *far_trail =
        trails_find(trails, gathering->spans.items[position + 2 * PREFETCH_DISTANCE].place.held->span_id);
    prefetch(near.bundle->data + near.held->offset, near.held->size);
    if (near_trail)
        prefetch(near_trail->runs.list.items, near_trail->runs.list.count * sizeof(struct call_run));
    if (far_trail) prefetch(far_trail, sizeof *far_trail);
}

static bool release_gathered(const struct gathering *gathering, struct release *release) {
    const struct gathered *spans = gathering->spans.items;
    bool ok = true;
    for (uint32_t first = 0; first < gathering->spans.count; first++) {
        /* Its memory then serves the output. */
        struct bundle *passed = first ? spans[first - 1].place.bundle : NULL;
        if (passed && passed != spans[first].place.bundle && !passed->staying)
            bundle_remove(release->turn->correlator, release->turn->jvm, passed);
        prefetch_ahead(gathering, &release->turn->jvm->trails, first);
        if (!spans[first].is_first) continue;
        bool is_whole = true;
        family_begin(release);
        for (uint32_t at = first; is_whole && at != NO_POSITION; at = spans[at].next)
            is_whole = family_add(release, spans[at].place);
        ok &= is_whole && family_release(release);
    }
    return ok;
}

/* With no memory to sort spans into families, those that are due still leave, one by one. */
static void release_singly(struct release *release) {
    struct bundle *bundle;
    TAILQ_FOREACH(bundle, &release->turn->jvm->bundles, in_jvm) {
        for (size_t i = 0; bundle->arrived_ns <= release->order.due_until_ns && i < bundle->count; i++)
            if (!(bundle->spans[i].flags & HELD_LEFT))
                release_unchanged(release, (struct held_place){bundle, &bundle->spans[i]});
    }
}

static void remove_empty_bundles(const struct turn *turn) {
    struct jvm *jvm = turn->jvm;
    jvm->oldest_bundle_ns = INT64_MAX;
    for (struct bundle *bundle = TAILQ_FIRST(&jvm->bundles), *next; bundle; bundle = next) {
        next = TAILQ_NEXT(bundle, in_jvm);
        bundle->output = 0;
        if (bundle->staying) {
            jvm->oldest_bundle_ns = MIN(jvm->oldest_bundle_ns, bundle->arrived_ns);
        } else {
            bundle_remove(turn->correlator, jvm, bundle);
        }
    }
}

void holding_sweep(const struct turn *turn, struct sweep_order order) {
    turn->jvm->needs_sweep = false;
    if (TAILQ_EMPTY(&turn->jvm->bundles)) return;
    if (order.has_new_trails) meet_new_trails(turn);
    struct release release = {.turn = turn, .order = order, .coverage = coverage_of(turn)};
    struct gathering gathering = {0};
    bool ok = mark_traces(&gathering, &release) && (!gathering.traces.count || gather(&gathering, turn->jvm));
    map_free(&gathering.traces);
    if (!ok || !release_gathered(&gathering, &release)) release_singly(&release);
    VECTOR_FREE(&gathering.spans);
    release_finish(&release);
    announce_stayers(turn);
    remove_empty_bundles(turn);
}

void holding_adopt(const struct turn *turn) {
    struct jvm *jvm = turn->jvm, *sibling;
    LIST_FOREACH(sibling, &jvm->service->jvms, in_service) {
        if (jvm_has_chunks(sibling) || TAILQ_EMPTY(&sibling->bundles)) continue;
        jvm->oldest_bundle_ns = TAILQ_EMPTY(&jvm->bundles)
                                    ? sibling->oldest_bundle_ns
                                    : MIN(jvm->oldest_bundle_ns, sibling->oldest_bundle_ns);
        TAILQ_CONCAT(&jvm->bundles, &sibling->bundles, in_jvm);
        jvm->has_spans = true;
        jvm->held_bytes += sibling->held_bytes;
        jvm->bundled_spans += sibling->bundled_spans;
        sibling->held_bytes = sibling->bundled_spans = 0;
        sibling->newest_bundle = NULL;
        jvm_recount(turn->correlator, sibling);
    }
}

void holding_discard(struct correlator *correlator, struct jvm *jvm) {
    for (struct bundle *bundle = TAILQ_FIRST(&jvm->bundles), *next; bundle; bundle = next) {
        next = TAILQ_NEXT(bundle, in_jvm);
        bundle_remove(correlator, jvm, bundle);
    }
}
