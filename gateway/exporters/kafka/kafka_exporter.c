/* exporters/kafka/kafka_exporter.c: one Kafka message for each resource or chunk, keyed by its JVM.
 * An export request's body is the key and then the value. */
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "exporters/kafka/producer.h"
#include "exporters/otlp_request.h"
#include "formats/kafka/chunk.h"

#define KEY_SIZE 16
/* An export request's `format`: its enum kafka_kind, and this bit if it is for a shared topic. */
#define FORMAT_SHARED 0x10U
/* librdkafka looks for expired messages once a second. */
#define TIMEOUT_SLACK_NS (2 * NS_PER_S)

struct kafka_exporter {
    struct kafka_client *producer;
    atomic_size_t message_limit; /* Falls when a broker turns out to have a lower one. */
};

struct ahead {
    const struct export_request *outgoing;
    struct flight *flight;
    size_t message_limit;
};

struct kafka_sender {
    int cancel_fd;
    VECTOR(struct ahead) ahead;
    size_t next;
};

static enum jfr_form jfr_form(const void *settings) {
    return ((const struct kafka_exporter_settings *)settings)->shared_topic ? JFR_AS_IT_COMES : JFR_DECODED;
}

static bool start(struct component *self, struct error *err) {
    const struct kafka_exporter_settings *settings = self->settings;
    struct kafka_exporter *own = self->state = calloc(1, sizeof *own);
    if (!own) return error_no_memory(err);
    own->message_limit = (size_t)settings->producer.max_message_bytes;
    return (own->producer = producer_open(settings, self->id, err)) != NULL;
}

static void destroy(struct component *self) {
    struct kafka_exporter *own = self->state;
    if (own) kafka_client_close(own->producer, NULL, NULL);
    free(own);
}

/* The same in every gateway and release. Metrics and logs have no resource, and may go anywhere. */
static bool make_key(const struct kafka_exporter_settings *settings, const struct message *message,
                     char key[KEY_SIZE + 1]) {
    uint64_t hash = message->resource ? hash_stable(slice_of(message->tenant.name), 0) : random_number();
    struct buffer text = {0};
    for (size_t i = 0; i < settings->partition_by.count; i++) {
        const struct value *value =
            resource_get(message->resource, slice_of(settings->partition_by.items[i]));
        text.size = 0;
        if (value) value_append_text(&text, *value);
        hash = hash_stable(buffer_slice(&text), hash);
    }
    hex_encode(slice_from(&hash, sizeof hash), key);
    bool ok = !text.failed;
    buffer_free(&text);
    return ok;
}

static enum kafka_kind kind_of(const struct message *message) {
    static const enum kafka_kind kinds[SIGNAL_COUNT] = {KAFKA_PROFILES, KAFKA_TRACES, KAFKA_METRICS,
                                                        KAFKA_LOGS};
    return message->payload == PAYLOAD_JFR ? KAFKA_JFR : kinds[message->signal];
}

static bool add_export(const char *key, struct slice value, uint32_t format, size_t items,
                       struct export_requests *exports, struct error *err) {
    struct buffer body = {0};
    buffer_text(&body, key);
    bool ok =
        compression_pack(format & FORMAT_SHARED ? COMPRESSION_ZSTD : COMPRESSION_NONE, value, &body, err) &&
        export_requests_add(exports, &body, items, format, err);
    buffer_free(&body);
    return ok;
}

static bool encode(struct component *self, const struct message *message, struct export_requests *exports,
                   struct error *err) {
    const struct kafka_exporter_settings *settings = self->settings;
    char key[KEY_SIZE + 1];
    if (!make_key(settings, message, key)) return error_no_memory(err);
    uint32_t format = kind_of(message) | (settings->shared_topic ? FORMAT_SHARED : 0);
    bool is_json = settings->destinations[message->signal].encoding == KAFKA_OTLP_JSON;
    struct otlp_source source = {.message = message,
                                 .encoding = is_json ? OTLP_ENCODING_JSON : OTLP_ENCODING_PROTO};
    struct buffer value = {0};
    bool ok = true;
    if (message->payload == PAYLOAD_JFR || message->payload == PAYLOAD_OPAQUE || settings->shared_topic) {
        ok = (message->payload == PAYLOAD_JFR ? kafka_chunk_write(message->resource, message->chunk->bytes,
                                                                  message->chunk->options, &value, err)
                                              : otlp_request_write(&source, &value, err)) &&
             add_export(key, buffer_slice(&value), format, message_items(message), exports, err);
    } else {
        const struct kafka_exporter *own = self->state;
        struct cutter cutter = otlp_cutter(&source, own->message_limit - KAFKA_MESSAGE_OVERHEAD);
        for (size_t count; ok && cutter.next < cutter.total;)
            ok = cutter_next(&cutter, &value, &count, err) &&
                 add_export(key, buffer_slice(&value), format, count, exports, err);
    }
    buffer_free(&value);
    return ok;
}

/* A stored export request may be from other settings, or another type of exporter with this ID. */
static bool is_sendable(const struct kafka_exporter_settings *settings,
                        const struct export_request *outgoing) {
    uint32_t kind = outgoing->format & ~FORMAT_SHARED;
    return kind > KAFKA_UNNAMED && kind < KAFKA_KIND_COUNT && outgoing->body->bytes.size >= KEY_SIZE &&
           !(outgoing->format & FORMAT_SHARED) == !settings->shared_topic;
}

static struct ahead launch(struct component *self, const struct export_request *outgoing) {
    const struct kafka_exporter_settings *settings = self->settings;
    const struct kafka_exporter *own = self->state;
    size_t limit = own->message_limit;
    struct kafka_record record = {
        .topic =
            settings->shared_topic ? settings->shared_topic : settings->destinations[outgoing->signal].topic,
        .headers = {.kind = outgoing->format & ~FORMAT_SHARED, .tenant = slice_of(outgoing->tenant.name)},
        .key = slice_head(outgoing->body->bytes, KEY_SIZE),
        .value = slice_skip(outgoing->body->bytes, KEY_SIZE),
        .storage = outgoing->body,
        .part_size = settings->shared_topic ? limit - KAFKA_MESSAGE_OVERHEAD : SIZE_MAX};
    return (struct ahead){outgoing, flight_start(own->producer, &record), limit};
}

static void send_ahead(struct component *self, void *state, const struct export_request *outgoing) {
    struct kafka_sender *sender = state;
    if (sender->next == sender->ahead.count) sender->next = sender->ahead.count = 0;
    if (is_sendable(self->settings, outgoing) && VECTOR_RESERVE(&sender->ahead, 1))
        sender->ahead.items[sender->ahead.count++] = launch(self, outgoing);
}

/* After a refusal of a message that kept to `tried`. False if there is no lower limit to try. */
static bool lower_limit(struct component *self, const struct export_request *outgoing, size_t tried) {
    struct kafka_exporter *own = self->state;
    size_t size = MIN(tried, outgoing->body->bytes.size + KAFKA_MESSAGE_OVERHEAD);
    size_t lower = MAX(size / 2, KAFKA_BATCH_SIZE);
    if (lower >= size || outgoing->body->bytes.size / (lower - KAFKA_MESSAGE_OVERHEAD) >= KAFKA_MOST_PARTS)
        return false;
    if (lower < own->message_limit) {
        own->message_limit = lower;
        log_warn(self->id,
                 "a message of %s is too large for the topic, so from now on none is above %s; set "
                 "producer.max_message_bytes to the topic's max.message.bytes",
                 size_text(size).text, size_text(lower).text);
    }
    return true;
}

static void explain(struct component *self, const struct export_request *outgoing, rd_kafka_resp_err_t error,
                    struct send_result *result) {
    const struct kafka_exporter *own = self->state;
    struct error trouble;
    result->status = SEND_RETRY;
    if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
        result->status = SEND_PERMANENT;
        error_set(&result->why, ERROR_TOO_LARGE,
                  "a message of %s is too large; raise the topic's max.message.bytes and "
                  "producer.max_message_bytes",
                  size_text(outgoing->body->bytes.size).text);
    } else if (error != RD_KAFKA_RESP_ERR__MSG_TIMED_OUT) {
        if (error == RD_KAFKA_RESP_ERR_INVALID_RECORD) result->status = SEND_PERMANENT;
        error_set(&result->why, ERROR_RETRYABLE, "Kafka refuses it: %s", rd_kafka_err2str(error));
    } else {
        error_set(&result->why, ERROR_RETRYABLE, "no broker took it in time: %s",
                  kafka_client_trouble(own->producer, &trouble)
                      ? trouble.text
                      : "check that the topic exists, and that its partitions have leaders");
    }
}

static void send_export(struct component *self, void *state, const struct export_request *outgoing,
                        struct send_result *result) {
    const struct kafka_exporter_settings *settings = self->settings;
    struct kafka_sender *sender = state;
    if (!is_sendable(settings, outgoing)) {
        result->status = SEND_PERMANENT;
        error_set(&result->why, ERROR_INPUT, "it was queued before `topic` was set or removed");
        return;
    }
    bool is_ahead =
        sender->next < sender->ahead.count && sender->ahead.items[sender->next].outgoing == outgoing;
    for (struct ahead attempt = is_ahead ? sender->ahead.items[sender->next++] : launch(self, outgoing);;
         attempt = launch(self, outgoing)) {
        if (!attempt.flight) {
            result->status = SEND_RETRY;
            error_no_memory(&result->why);
            return;
        }
        int64_t deadline_ns = clock_monotonic_ns() + settings->timeout_ns + TIMEOUT_SLACK_NS;
        rd_kafka_resp_err_t error = flight_wait(attempt.flight, deadline_ns, sender->cancel_fd);
        flight_release(attempt.flight);
        if (!error) return;
        if (error != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
            !lower_limit(self, outgoing, attempt.message_limit) || !settings->shared_topic)
            return explain(self, outgoing, error, result);
    }
}

static void *sender_new(struct component *self, int cancel_fd) {
    (void)self;
    struct kafka_sender *sender = calloc(1, sizeof *sender);
    if (sender) sender->cancel_fd = cancel_fd;
    return sender;
}

static void sender_free(void *state) {
    struct kafka_sender *sender = state;
    VECTOR_FREE(&sender->ahead);
    free(sender);
}

const struct component_type kafka_exporter = {
    .kind = COMPONENT_EXPORTER,
    .name = "kafka",
    .help =
        "Writes to Kafka: raw chunks and all signals in one topic, for other gateways, or each signal in a "
        "topic that a Collector can read.",
    .settings = {kafka_exporter_rows, sizeof(struct kafka_exporter_settings), kafka_exporter_validate},
    .signals = SIGNALS_ALL,
    .jfr_form = jfr_form,
    .start = start,
    .destroy = destroy,
    .exporter = &(const struct exporter_ops){.encode = encode,
                                             .sender_new = sender_new,
                                             .sender_free = sender_free,
                                             .send = send_export,
                                             .send_ahead = send_ahead,
                                             .waits_for_result = true},
};
