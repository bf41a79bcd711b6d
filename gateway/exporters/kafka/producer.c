#include "exporters/kafka/producer.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>

#define CANCEL_CHECK_NS (50 * NS_PER_MS)

/* librdkafka reads the value in place, so a flight outlives a sender that has stopped waiting. */
struct flight {
    pthread_mutex_t lock;
    pthread_cond_t landed;
    size_t parts_out;
    bool is_released;
    rd_kafka_resp_err_t error;
    struct blob *storage;
};

/* Entered with the lock. */
static void unlock_or_free(struct flight *flight) {
    bool is_over = flight->is_released && !flight->parts_out;
    pthread_mutex_unlock(&flight->lock);
    if (!is_over) return;
    pthread_cond_destroy(&flight->landed);
    pthread_mutex_destroy(&flight->lock);
    blob_release(flight->storage);
    free(flight);
}

static void land(struct flight *flight, rd_kafka_resp_err_t error) {
    pthread_mutex_lock(&flight->lock);
    if (!flight->error) flight->error = error;
    if (!--flight->parts_out) pthread_cond_signal(&flight->landed);
    unlock_or_free(flight);
}

static void on_event(rd_kafka_t *handle, rd_kafka_event_t *event, void *client) {
    (void)handle;
    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) kafka_client_report(client, event);
    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR)
        for (const rd_kafka_message_t *message; (message = rd_kafka_event_message_next(event));)
            land(message->_private, message->err);
    rd_kafka_event_destroy(event);
}

struct kafka_client *producer_open(const struct kafka_exporter_settings *settings, const char *source,
                                   struct error *err) {
    const struct kafka_producer_settings *producer = &settings->producer;
    struct kafka_options options = kafka_options_new(&settings->client);
    kafka_set(&options, "acks", kafka_acks[producer->required_acks]);
    kafka_set(&options, "compression.type", kafka_compressions[producer->compression]);
    kafka_set(&options, "partitioner", "murmur2_random"); /* As Java's client. */
    kafka_set_number(&options, "linger.ms", producer->linger_ns / NS_PER_MS);
    kafka_set_number(&options, "message.timeout.ms", settings->timeout_ns / NS_PER_MS);
    kafka_set_number(&options, "message.max.bytes", producer->max_message_bytes);
    kafka_set_number(&options, "batch.size", KAFKA_BATCH_SIZE);
    rd_kafka_conf_set_events(options.conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
    rd_kafka_conf_set_background_event_cb(options.conf, on_event);
    struct kafka_client *client = kafka_client_open(RD_KAFKA_PRODUCER, &options, source, err);
    if (!client) return NULL;
    rd_kafka_queue_t *events = rd_kafka_queue_get_main(kafka_handle(client));
    rd_kafka_queue_t *background = rd_kafka_queue_get_background(kafka_handle(client));
    rd_kafka_queue_forward(events, background);
    rd_kafka_queue_destroy(background);
    rd_kafka_queue_destroy(events);
    return client;
}

static bool add_header(void *headers, const char *name, struct slice value) {
    return !rd_kafka_header_add(headers, name, -1, value.data, (ssize_t)value.size);
}

static rd_kafka_resp_err_t produce(struct kafka_client *producer, const struct kafka_record *record,
                                   const struct kafka_headers *own, struct slice value,
                                   struct flight *flight) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(4);
    rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR__FAIL;
    if (kafka_headers_write(own, add_header, headers))
        error = rd_kafka_producev(kafka_handle(producer), RD_KAFKA_V_TOPIC(record->topic),
                                  RD_KAFKA_V_KEY(record->key.data, record->key.size),
                                  RD_KAFKA_V_VALUE((void *)value.data, value.size),
                                  RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(flight), RD_KAFKA_V_END);
    if (error) rd_kafka_headers_destroy(headers);
    return error;
}

struct flight *flight_start(struct kafka_client *producer, const struct kafka_record *record) {
    size_t count =
        record->value.size <= record->part_size ? 1 : (record->value.size - 1) / record->part_size + 1;
    struct flight *flight = malloc(sizeof *flight);
    if (!flight) return NULL;
    *flight = (struct flight){
        .lock = PTHREAD_MUTEX_INITIALIZER, .parts_out = count, .storage = blob_retain(record->storage)};
    condition_init(&flight->landed);
    struct kafka_headers headers = record->headers;
    if (count > 1) headers.part = (struct kafka_part){.id = random_number(), .count = (uint32_t)count};
    rd_kafka_resp_err_t error = count > KAFKA_MOST_PARTS ? RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE : 0;
    struct slice rest = record->value;
    while (!error && headers.part.index < count) {
        error = produce(producer, record, &headers, slice_head(rest, record->part_size), flight);
        rest = slice_skip(rest, record->part_size);
        headers.part.index += !error;
    }
    if (error) {
        pthread_mutex_lock(&flight->lock);
        flight->error = error;
        flight->parts_out -= count - headers.part.index;
        pthread_mutex_unlock(&flight->lock);
    }
    return flight;
}

rd_kafka_resp_err_t flight_wait(struct flight *flight, int64_t deadline_ns, int cancel_fd) {
    pthread_mutex_lock(&flight->lock);
    for (int64_t now_ns; flight->parts_out && (now_ns = clock_monotonic_ns()) < deadline_ns &&
                         poll(&(struct pollfd){.fd = cancel_fd, .events = POLLIN}, 1, 0) <= 0;)
        condition_wait_until(&flight->landed, &flight->lock, now_ns + CANCEL_CHECK_NS);
    rd_kafka_resp_err_t error = flight->parts_out ? RD_KAFKA_RESP_ERR__MSG_TIMED_OUT : flight->error;
    pthread_mutex_unlock(&flight->lock);
    return error;
}

void flight_release(struct flight *flight) {
    pthread_mutex_lock(&flight->lock);
    flight->is_released = true;
    unlock_or_free(flight);
}
