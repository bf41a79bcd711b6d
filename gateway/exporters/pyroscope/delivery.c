#include "exporters/pyroscope/delivery.h"

#include "base/clock.h"
#include "base/text.h"
#include "exporters/pyroscope/push.h"

#include <assert.h>
#include <json-c/json.h>
#include <stdio.h>

/* The server refuses what is an hour old, or ten minutes ahead. These leave room for its clock to differ. */
#define SURELY_NOT_TOO_OLD_NS (50 * 60 * NS_PER_S)
#define SURELY_NOT_AHEAD_NS (5 * 60 * NS_PER_S)

/* While the server puts requests off, a thread sends about as many at once as were last taken. */
#define LEAST_WINDOW 8

struct item {
    const struct export_request *outgoing;
    struct send_result *result;
    size_t charge; /* Against the server's rate limit. */
    bool is_timely;
    bool goes_apart;
};

struct delivery {
    struct push_sender *sender;
    const struct tenant *tenant;
    struct header_list headers;
};

static const char *cure_for(int status, struct slice message) {
    if (status == 401) return " (check tenant_id and the credentials)";
    if (status == 404) return " (endpoint is the server's base URL)";
    /* The server says the same of a profile that is larger than its burst, which no wait will cure. */
    if (status == 429 && slice_find(message, SLICE("rate limit")) != SLICE_NOT_FOUND)
        return " (raise the server's ingestion rate; if only large profiles fail, lower max_profile_size)";
    return "";
}

/* A Connect error is JSON with a `message`. A proxy's is anything. Gives whether it was Connect's. */
static bool read_message(struct slice body, struct buffer *message) {
    buffer_append(message, body);
    json_object *error = json_tokener_parse(buffer_terminate(message));
    struct slice text = slice_of(json_object_get_string(json_object_object_get(error, "message")));
    message->size = 0;
    buffer_append(message, text.size ? text : body);
    json_object_put(error);
    return text.size > 0;
}

static struct send_result result_of(const struct delivery *delivery, const struct http_client_call *call) {
    struct send_result result = {.status = SEND_OK};
    int status = call->reply.status;
    if (!call->answered) {
        result.why = call->why;
        send_result_fail(&result);
    } else if (status / 100 != 2) {
        struct buffer message = {0};
        read_message(call->reply.body, &message);
        char answer[160];
        snprintf(answer, sizeof answer, "HTTP %d%s", status, cure_for(status, buffer_slice(&message)));
        /* Unlike OTLP's 500, Pyroscope's is often an ingester that restarts. */
        bool retry = status == 408 || status == 429 || (status >= 500 && status != 501);
        send_result_refuse(&result, retry ? SEND_RETRY : SEND_PERMANENT, answer, buffer_slice(&message),
                           &delivery->headers);
        result.retry_after_ns = call->reply.retry_after_ns;
        buffer_free(&message);
    }
    if (result.status != SEND_OK) error_wrap(&result.why, "%s", delivery->sender->peer);
    return result;
}

/* Whether the server may have turned down a series for what it holds, or for its size. */
static bool met_a_limit(const struct http_client_call *call) {
    int status = call->reply.status;
    return call->answered && (status == 400 || status == 413 || status == 429);
}

static struct http_client_call call_with(const struct delivery *delivery, struct slice body) {
    return (struct http_client_call){.request = {.url = delivery->sender->url,
                                                 .headers = &delivery->headers,
                                                 .content_type = "application/proto",
                                                 .body = body}};
}

static void post(const struct push_sender *sender, struct http_client_call *calls, size_t count) {
    struct deadline deadline = deadline_after(sender->timeout_ns, sender->cancel_fd);
    http_client_post_all(sender->client, calls, count, &deadline);
}

/* The server's own text lists every series that failed, but Connect passes it on only when none of the errors
 * has a code. False if the answer has no such list. */
static bool find_failed_series(struct slice body, bool *failed, size_t count) {
    const struct slice lead = SLICE("push series with index ");
    struct buffer message = {0};
    bool is_listed = false;
    struct slice rest = {0};
    if (read_message(body, &message)) rest = buffer_slice(&message);
    /* A profile that is too large to unpack is not listed, and shifts the indices of the others. */
    if (slice_find(rest, SLICE("payload size exceeds")) != SLICE_NOT_FOUND) rest.size = 0;
    for (size_t at; (at = slice_find(rest, lead)) != SLICE_NOT_FOUND;) {
        rest = slice_skip(rest, at + lead.size);
        int64_t index;
        is_listed = text_parse_integer(slice_split(&rest, ' '), &index) && (uint64_t)index < count;
        if (!is_listed) break;
        failed[index] = true;
    }
    buffer_free(&message);
    return is_listed;
}

/* Protobuf messages in a row are one message, so the export requests' bodies are simply joined. */
static enum permit_outcome post_shared(const struct delivery *delivery, struct item **items, size_t count,
                                       struct slice body) {
    struct http_client_call call = call_with(delivery, body);
    post(delivery->sender, &call, 1);
    struct send_result result = result_of(delivery, &call);
    bool failed[SEND_MANY_REQUESTS] = {0};
    bool is_listed = call.answered && find_failed_series(call.reply.body, failed, count);
    for (size_t i = 0; i < count; i++) {
        bool taken = result.status == SEND_OK || (is_listed && !failed[i]);
        /* No profile is given up for another's fault. */
        items[i]->goes_apart = !taken && result.status == SEND_PERMANENT;
        if (!taken) *items[i]->result = result;
    }
    if (result.status == SEND_OK) return PERMIT_TAKEN;
    return met_a_limit(&call) ? PERMIT_REFUSED : PERMIT_UNKNOWN;
}

/* Settles the timely items, if they may share a request. */
static void send_shared(const struct delivery *delivery, struct item *items, size_t count) {
    struct item *sharing[SEND_MANY_REQUESTS];
    size_t sharing_count = 0, charge = 0;
    for (size_t i = 0; i < count; i++) {
        if (!items[i].is_timely) continue;
        sharing[sharing_count++] = &items[i];
        charge += items[i].charge;
    }
    struct allowances *allowances = delivery->sender->allowances;
    struct permit permit;
    if (sharing_count < 2 || !allowance_take_shared(allowances, delivery->tenant, charge, &permit)) return;
    struct buffer body = {0};
    for (size_t i = 0; i < sharing_count; i++) buffer_append(&body, sharing[i]->outgoing->body->bytes);
    enum permit_outcome outcome = PERMIT_UNKNOWN;
    if (!body.failed) outcome = post_shared(delivery, sharing, sharing_count, buffer_slice(&body));
    allowance_return(allowances, &permit, outcome);
    buffer_free(&body);
}

/* Gives the result of one that must be retried, or NULL. */
static const struct send_result *post_apart(const struct delivery *delivery, struct item **items,
                                            size_t count) {
    struct http_client_call calls[HTTP_CLIENT_MOST_CALLS];
    size_t charge = 0;
    for (size_t i = 0; i < count; i++) {
        calls[i] = call_with(delivery, items[i]->outgoing->body->bytes);
        charge += items[i]->charge;
    }
    struct permit permit = allowance_take_apart(delivery->sender->allowances, delivery->tenant, charge);
    post(delivery->sender, calls, count);
    enum permit_outcome outcome = PERMIT_TAKEN;
    const struct send_result *put_off = NULL;
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        struct send_result *result = items[i]->result;
        *result = result_of(delivery, &calls[i]);
        taken += result->status == SEND_OK;
        if (result->status == SEND_RETRY) put_off = result;
        if (met_a_limit(&calls[i]) && (items[i]->is_timely || result->status == SEND_RETRY))
            outcome = PERMIT_REFUSED;
        else if (result->status != SEND_OK && outcome == PERMIT_TAKEN)
            outcome = PERMIT_UNKNOWN;
    }
    allowance_return(delivery->sender->allowances, &permit, outcome);
    size_t *window = &delivery->sender->window;
    *window = put_off ? MAX(taken, LEAST_WINDOW) : MIN(*window + taken, HTTP_CLIENT_MOST_CALLS);
    return put_off;
}

/* Once the server has put one off, the rest wait with it. */
static void send_apart(const struct delivery *delivery, struct item *items, size_t count) {
    struct item *group[HTTP_CLIENT_MOST_CALLS];
    size_t group_count = 0;
    const struct send_result *put_off = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!items[i].goes_apart) continue;
        if (put_off) {
            *items[i].result = *put_off;
            continue;
        }
        group[group_count++] = &items[i];
        if (group_count < delivery->sender->window) continue;
        put_off = post_apart(delivery, group, group_count);
        group_count = 0;
    }
    if (group_count) post_apart(delivery, group, group_count);
}

void push_deliver(struct push_sender *sender, const struct export_request *const *exports, size_t count,
                  struct send_result *results) {
    assert(count >= 1 && count <= SEND_MANY_REQUESTS);
    struct delivery delivery = {.sender = sender, .tenant = &exports[0]->tenant};
    struct item items[SEND_MANY_REQUESTS];
    int64_t now_ns = clock_epoch_ns();
    for (size_t i = 0; i < count; i++) {
        int64_t age_ns = now_ns - push_start_ns(exports[i]);
        items[i] = (struct item){.outgoing = exports[i],
                                 .result = &results[i],
                                 .charge = push_plain_size(exports[i]),
                                 .is_timely = age_ns < SURELY_NOT_TOO_OLD_NS && -age_ns < SURELY_NOT_AHEAD_NS,
                                 .goes_apart = true};
    }
    struct send_result failure = {0};
    if (remote_headers(sender->remote, delivery.tenant, &delivery.headers, &failure.why)) {
        send_shared(&delivery, items, count);
        send_apart(&delivery, items, count);
    } else {
        send_result_fail(&failure);
        for (size_t i = 0; i < count; i++) results[i] = failure;
    }
    header_list_free(&delivery.headers);
}
