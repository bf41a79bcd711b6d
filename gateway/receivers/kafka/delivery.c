#include "receivers/kafka/delivery.h"

#include "base/clock.h"
#include "formats/kafka/chunk.h"
#include "receivers/otlp_parse.h"

enum format { FORMAT_PROTOBUF, FORMAT_JSON, FORMAT_CHUNK };

static bool read_headers(const rd_kafka_message_t *message, struct kafka_headers *headers,
                         struct error *err) {
    rd_kafka_headers_t *list;
    rd_kafka_resp_err_t error = rd_kafka_message_headers(message, &list);
    if (error)
        return error == RD_KAFKA_RESP_ERR__NOENT ||
               error_set(err, ERROR_INPUT, "its headers are damaged: %s", rd_kafka_err2str(error));
    const char *name;
    const void *value;
    for (size_t i = 0, size; !rd_kafka_header_get_all(list, i, &name, &value, &size); i++)
        if (!kafka_header_read(headers, name, slice_from(value, size), err)) return false;
    return true;
}

static bool classify(const struct kafka_receiver_settings *settings, enum signal topic_signal,
                     const rd_kafka_message_t *message, struct kafka_delivery *delivery, struct error *err) {
    static const enum signal signals[KAFKA_KIND_COUNT] = {
        [KAFKA_JFR] = SIGNAL_PROFILES,    [KAFKA_PROFILES] = SIGNAL_PROFILES, [KAFKA_TRACES] = SIGNAL_TRACES,
        [KAFKA_METRICS] = SIGNAL_METRICS, [KAFKA_LOGS] = SIGNAL_LOGS,
    };
    struct kafka_headers headers = {0};
    if (!read_headers(message, &headers, err) || !tenant_set(&delivery->tenant, headers.tenant, err))
        return false;
    if (!headers.kind && topic_signal == SIGNAL_COUNT)
        return error_set(
            err, ERROR_INPUT,
            "no header says what it holds; name a Collector's topic under `traces` or `profiles`, "
            "and not under `topics`");
    delivery->signal = headers.kind ? signals[headers.kind] : topic_signal;
    delivery->part = headers.part;
    if (headers.kind == KAFKA_JFR)
        delivery->format = FORMAT_CHUNK;
    else if (topic_signal != SIGNAL_COUNT && settings->sources[topic_signal].encoding == KAFKA_OTLP_JSON)
        delivery->format = FORMAT_JSON;
    return true;
}

struct kafka_delivery *delivery_new(const struct kafka_receiver_settings *settings, enum signal signal,
                                    const rd_kafka_message_t *message) {
    struct kafka_delivery *delivery = malloc(sizeof *delivery);
    if (!delivery) return NULL;
    /* One from the future would keep the partition's clock still until that time. */
    int64_t stamp_ns = clamped_multiply(MAX(rd_kafka_message_timestamp(message, NULL), 0), NS_PER_MS);
    int64_t now_ns = clock_epoch_ns();
    *delivery = (struct kafka_delivery){.offset = message->offset, .stamp_ns = MIN(stamp_ns, now_ns)};
    buffer_append(&delivery->value, slice_from(message->payload, message->len));
    struct error why;
    if (!delivery->value.failed &&
        (classify(settings, signal, message, delivery, &why) || (delivery->fault = strdup(why.text))))
        return delivery;
    delivery_free(delivery);
    return NULL;
}

void delivery_free(struct kafka_delivery *delivery) {
    if (!delivery) return;
    buffer_free(&delivery->value);
    free(delivery->fault);
    free(delivery);
}

static bool parse_chunk(const struct recording_settings *settings, struct slice value,
                        struct parse_context *parsing, struct error *err) {
    struct jfr_options options = settings->options;
    struct slice chunk;
    struct resource *resource = kafka_chunk_read(value, &chunk, &options, err);
    bool ok = resource && recording_emit(settings, &options, parsing, resource,
                                         &(struct received_recording){.bytes = chunk}, err);
    resource_release(resource);
    return ok;
}

bool delivery_parse(struct component *self, const struct ingest_request *incoming,
                    struct parse_context *parsing, struct error *err) {
    static const struct ingress_settings adds_nothing;
    const struct kafka_receiver_settings *settings = self->settings;
    struct slice value;
    if (!parse_unpack(parsing, COMPRESSION_NONE, buffer_slice(&incoming->body),
                      (size_t)settings->max_inflated_size, &value, err))
        return false;
    if (incoming->format == FORMAT_CHUNK) return parse_chunk(&settings->recording, value, parsing, err);
    struct otlp_parse job = {.settings = &adds_nothing,
                             .incoming = incoming,
                             .parsing = parsing,
                             .is_json = incoming->format == FORMAT_JSON};
    return otlp_parse_run(&job, value, err);
}
