/* The end of a pipeline: encodes a message once for each format, and queues it for each exporter. */
#include "pipeline/delivery/queue.h"
#include "pipeline/dispatch/dispatch.h"

struct export_requests {
    const struct message *message;
    VECTOR(struct export_request) list;
    uint64_t dropped;
    struct error why; /* Of `dropped`. */
};

bool export_requests_add(struct export_requests *exports, struct buffer *body, uint64_t items,
                         uint32_t format, struct error *err) {
    const struct message *message = exports->message;
    struct export_request outgoing = {.signal = message->signal,
                                      .item_kind = message_item_kind(message),
                                      .items = items,
                                      .format = format,
                                      .tenant = message->tenant,
                                      .body = blob_take(body)};
    if (outgoing.body && VECTOR_PUSH(&exports->list, outgoing)) return true;
    blob_release(outgoing.body);
    return error_no_memory(err);
}

void export_requests_drop(struct export_requests *exports, uint64_t items, const char *reason) {
    exports->dropped += items;
    error_set(&exports->why, ERROR_INPUT, "%s", reason);
}

static void export_requests_free(struct export_requests *exports) {
    VECTOR_EACH(outgoing, &exports->list) blob_release(outgoing->body);
    VECTOR_FREE(&exports->list);
}

static void encode(struct instance *exporter, struct export_requests *exports) {
    const struct message *message = exports->message;
    if (message->payload != PAYLOAD_JFR && instance_jfr_form(exporter) == JFR_RAW_ONLY)
        return export_requests_drop(exports, message_items(message),
                                    "it takes raw JFR chunks, and these came in another format");
    struct error err;
    if (exporter->component.type->exporter->encode(&exporter->component, message, exports, &err)) return;
    export_requests_free(exports);
    exports->dropped = message_items(message);
    exports->why = err;
}

static bool another_works(const struct pipeline *pipeline, const struct instance *exporter,
                          const struct traffic *traffic) {
    for (size_t i = 0; i < pipeline->exporters.count; i++) {
        const struct instance *other = pipeline->exporters.items[i]->instance;
        if (other != exporter && queue_works(other->queue, traffic)) return true;
    }
    return false;
}

static void enqueue(const struct pipeline *pipeline, struct instance *exporter,
                    const struct export_requests *exports, struct dispatch *dispatch) {
    struct component *component = &exporter->component;
    const struct message *message = exports->message;
    enum item_kind kind = message_item_kind(message);
    uint64_t items = message_items(message), accounted = exports->dropped;
    VECTOR_EACH(outgoing, &exports->list) accounted += outgoing->items;
    component_count(component, kind, FLOW_IN, items);
    component_count(component, kind, accounted > items ? FLOW_CREATED : FLOW_MERGED,
                    accounted > items ? accounted - items : items - accounted);
    component_count(component, kind, FLOW_DROPPED, exports->dropped);
    if (exports->dropped) dispatch_report(dispatch, component, kind, exports->dropped, &exports->why);

    struct traffic traffic = {.signal = message->signal,
                              .tenant = &message->tenant,
                              .is_paced = ticket_is_paced(message->ticket),
                              .is_awaited = ticket_is_awaited(message->ticket)};
    bool may_evict = !traffic.is_paced && another_works(pipeline, exporter, &traffic);
    struct error err;
    VECTOR_EACH(outgoing, &exports->list)
        if (!queue_push(exporter->queue, outgoing, message->ticket, may_evict, &err))
            dispatch_report(dispatch, component, kind, outgoing->items, &err);
}

static const char *encoding_key(const struct instance *exporter) {
    const struct exporter_ops *ops = exporter->component.type->exporter;
    return ops->encoding_key ? ops->encoding_key(&exporter->component) : NULL;
}

static bool same_encoding(const struct instance *a, const struct instance *b) {
    const char *first = encoding_key(a), *second = encoding_key(b);
    return a == b ||
           (first && second && !strcmp(first, second) && instance_jfr_form(a) == instance_jfr_form(b));
}

/* Serves the exporter at `position` and the later ones with its encoding, unless an earlier one has. */
static void serve(const struct pipeline *pipeline, size_t position, const struct message *message,
                  struct dispatch *dispatch) {
    struct slot **slots = pipeline->exporters.items;
    for (size_t i = 0; i < position; i++)
        if (same_encoding(slots[i]->instance, slots[position]->instance)) return;
    struct export_requests exports = {.message = message};
    encode(slots[position]->instance, &exports);
    for (size_t i = position; i < pipeline->exporters.count; i++)
        if (same_encoding(slots[i]->instance, slots[position]->instance))
            enqueue(pipeline, slots[i]->instance, &exports, dispatch);
    export_requests_free(&exports);
}

void dispatch_to_exporters(const struct pipeline *pipeline, struct message *message,
                           struct dispatch *dispatch) {
    bool any_decoded = false;
    for (size_t i = 0; i < pipeline->exporters.count; i++) {
        bool decoded = instance_jfr_form(pipeline->exporters.items[i]->instance) == JFR_DECODED;
        if (!decoded && message_items(message)) serve(pipeline, i, message, dispatch);
        any_decoded |= decoded;
    }
    if (any_decoded && dispatch_decode(dispatch, message, true) && message_items(message))
        for (size_t i = 0; i < pipeline->exporters.count; i++)
            if (instance_jfr_form(pipeline->exporters.items[i]->instance) == JFR_DECODED)
                serve(pipeline, i, message, dispatch);
    message_release(message);
}

static enum pressure pressure_of(const struct pipeline *pipeline, const struct instance *exporter,
                                 const struct traffic *traffic) {
    unsigned percent = queue_percent_full(exporter->queue, traffic);
    if (percent < 50) return PRESSURE_NONE;
    if (!traffic->is_paced && queue_may_evict(exporter->queue, traffic) &&
        another_works(pipeline, exporter, traffic))
        return PRESSURE_NONE;
    return percent < 100 ? PRESSURE_HIGH : PRESSURE_FULL;
}

enum pressure dispatch_pressure(const struct graph *graph, const struct slot *receiver,
                                struct traffic traffic, struct error *why) {
    enum pressure highest = PRESSURE_NONE;
    GRAPH_EACH_PIPELINE(pipeline, graph) {
        if (!pipeline_takes_from(pipeline, receiver, traffic.signal)) continue;
        traffic.is_awaited = pipeline->is_awaited && !traffic.is_paced;
        for (size_t i = 0; i < pipeline->exporters.count; i++) {
            const struct instance *exporter = pipeline->exporters.items[i]->instance;
            enum pressure pressure = pressure_of(pipeline, exporter, &traffic);
            if (pressure <= highest) continue;
            highest = pressure;
            queue_explain_pressure(exporter->queue, &traffic, why);
        }
    }
    return highest;
}
