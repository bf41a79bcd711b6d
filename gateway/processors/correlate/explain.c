/* Ties the causes to a local trace that is leaving. */
#include "processors/correlate/causes/cause_writer.h"
#include "processors/correlate/no_samples.h"

#define LONGEST_ENDPOINT 256

static bool list_spans(struct sweep *sweep) {
    struct critical_path *path = &sweep->explanation.path;
    struct trace_node *nodes = sweep->nodes.items;
    path->spans.count = 0;
    if (!VECTOR_RESERVE(&path->spans, sweep->subtree.count)) return false;
    VECTOR_EACH(at, &sweep->subtree) {
        struct trace_node *node = &nodes[*at];
        uint32_t parent = path->spans.count ? nodes[node->parent].path_position : NO_POSITION;
        node->path_position = (uint32_t)path->spans.count;
        path->spans.items[path->spans.count++] =
            (struct path_span){.span = &node->span, .samples = node->samples, .parent = parent};
    }
    return true;
}

static bool has_samples(const struct critical_path *path) {
    VECTOR_EACH(span, &path->spans)
        if (span->samples && (span->samples->has_samples || span->samples->active_until_ns)) return true;
    return false;
}

/* The name of the other party's request, if its root span has come. It is copied to `name`. */
static struct slice party_endpoint(const struct jvm_context *context, const struct party *party,
                                   char name[LONGEST_ENDPOINT]) {
    uint64_t root_id = party ? link_root_or_span_id(&party->link) : 0;
    if (!root_id) return (struct slice){0};
    const struct span_samples *held = span_table_find(&context->jvm->span_table, root_id);
    const struct emitted_span *emitted = emitted_spans_find(&context->jvm->emitted_spans, root_id);
    struct endpoint_id endpoint = emitted ? emitted->request.endpoint
                                  : held  ? held->request.endpoint
                                          : (struct endpoint_id){0};
    struct service *service = context->jvm->service;
    pthread_mutex_lock(&service->lock);
    struct slice text = slice_head(
        endpoint_name(&service->endpoints, &context->settings->endpoints, endpoint), LONGEST_ENDPOINT);
    if (text.size) memcpy(name, text.data, text.size);
    pthread_mutex_unlock(&service->lock);
    return slice_from(name, text.size);
}

/* The profiles that wait for this request will move the samples. */
static void tell_adoptions(struct span_table *span_table, const struct critical_path *path) {
    const struct path_span *spans = path->spans.items;
    for (size_t i = 0; spans[0].samples && spans[0].samples->waiting_profiles && i < path->adoptions.count;
         i++) {
        const struct adoption_of_span *adopted = &path->adoptions.items[i];
        struct adoption adoption = {.span_id = id_number(spans[adopted->span].span->span_id),
                                    .parent_id = id_number(spans[adopted->parent].span->span_id),
                                    .start_ns = adopted->time.start_ns - path->offset_ns,
                                    .end_ns = adopted->time.end_ns - path->offset_ns,
                                    .thread = adopted->thread};
        if (adoption.end_ns - adoption.start_ns >= path->interval_ns)
            span_samples_add_adoption(span_table, spans[0].samples, &adoption);
    }
}

static void count_time(const struct sweep *sweep, const struct local_trace *trace,
                       const int64_t times_ns[CAUSE_COUNT]) {
    const struct jvm_context *context = sweep->context;
    const struct trace_node *root = &sweep->nodes.items[sweep->subtree.items[0]];
    if (correlator_serves(context->correlator, SIGNAL_METRICS))
        cause_metrics_add(&context->jvm->cause_metrics, root->place.batch->envelope.resource,
                          trace->request.endpoint, times_ns, context->now_ns);
}

static void write_verdict(struct sweep *sweep, const struct verdict *verdict) {
    struct explanation *explanation = &sweep->explanation;
    const struct correlate_settings *settings = sweep->context->settings;
    if (!settings->time_attributes || settings->mode != CORRELATE_FULL ||
        span_has_cause(explanation->path.spans.items[0].span))
        return;
    char name[LONGEST_ENDPOINT];
    cause_write_verdict((struct cause_writer){&explanation->root_fields, &sweep->text}, &explanation->path,
                        verdict, party_endpoint(sweep->context, verdict->party, name));
    if (explanation->root_fields.failed) buffer_free(&explanation->root_fields);
}

void explain_request(struct sweep *sweep, const struct local_trace *trace) {
    struct explanation *explanation = &sweep->explanation;
    struct critical_path *path = &explanation->path;
    const struct trace_node *root = &sweep->nodes.items[sweep->subtree.items[0]];
    explanation->is_found = false;
    explanation->root_fields.size = 0;
    if (!(root->place.held->flags & HELD_ROOT) || !root->is_ready || !trace->recording ||
        span_is_unsampled(&root->span))
        return;
    path->recording = trace->recording;
    path->own_time = trace->own_time;
    path->offset_ns = trace->offset_ns;
    path->interval_ns = trace->recording->interval_ns;
    path->has_all_samples = has_all_samples(sweep, trace, root);
    if (!list_spans(sweep)) return;
    bool is_sampled = has_samples(path);
    if ((!is_sampled && !root->is_covered) || !critical_path_find(path)) return;
    struct verdict verdict = verdict_of(path);
    count_time(sweep, trace, verdict.times_ns);
    /* To say of each short request that it was not sampled would only cost bytes. */
    if (!path->steps.list.count || (!is_sampled && verdict.cause == CAUSE_UNKNOWN)) return;
    explanation->is_found = true;
    write_verdict(sweep, &verdict);
    wait_spans_find(&explanation->waits, path, sweep->context->settings->min_duration_ns);
    tell_adoptions(&sweep->context->jvm->span_table, path);
}

void explanation_free(struct explanation *explanation) {
    critical_path_free(&explanation->path);
    VECTOR_FREE(&explanation->waits.list);
    buffer_free(&explanation->root_fields);
}
