/* net/server/exchange.h: a request as the protocols see it: routing, limits, and the way back for its reply.
 * It is freed once its connection has let go of it and no reply is still to come. */
#pragma once

#include "net/server/connection.h"

enum exchange_phase {
    EXCHANGE_HEAD,
    EXCHANGE_BODY,
    EXCHANGE_LENT, /* Handled or refused. Until the reply is back, the loop leaves `request` and `reply`
                      alone. */
    EXCHANGE_REPLIED,
};

struct exchange {
    struct request request;
    struct reply reply; /* Its texts lie in `reply_storage`. */
    struct buffer reply_storage;

    struct loop *loop;
    struct loop_task task;
    struct connection *connection; /* NULL once it has let go. */
    enum exchange_phase phase;
    struct buffer
        head; /* Names and values, each with a NUL after it. The method and the target are among them. */
    size_t head_size; /* As max_header_size counts it. */
    size_t head_pooled;
    size_t body_limit;
    bool limit_is_grpc; /* The limit came from max_recv_msg_size_mib. */
    bool is_head;
    int64_t deadline_ns;
    char peer[INET6_ADDRSTRLEN];
    bool is_arriving; /* It is in the server's list of that name. */
    TAILQ_ENTRY(exchange) arrival;
    int64_t moved_ns;  /* When it began, or its body last grew by a fair amount. */
    size_t moved_size; /* Of the body then. */

    int32_t stream; /* The rest is HTTP/2's. */
    size_t reply_sent;
    LIST_ENTRY(exchange) link;
};

struct exchange *exchange_new(struct connection *connection); /* NULL when memory runs out. */
void exchange_let_go(struct exchange *exchange);              /* Accepts NULL. */

/* The steps of reading. Any of them may refuse the request, after which the later ones do nothing. */
void exchange_add_head(struct exchange *exchange, struct slice bytes, size_t counted_size);
void exchange_end_head(struct exchange *exchange);
void exchange_add_body(struct exchange *exchange, struct slice bytes);
void exchange_end_body(struct exchange *exchange);
void exchange_expire(struct exchange *exchange);

void exchange_refuse(struct exchange *exchange, int status, const char *format, ...) PRINTF_LIKE(3, 4);

static inline bool exchange_is_reading(const struct exchange *exchange) {
    return exchange->phase < EXCHANGE_LENT;
}

/* The connection of the request that has been stalled longest, or NULL. Of any listener, if that is NULL. */
struct connection *server_stalled_connection(const struct server *server, const struct listener *listener);

/* Retry-After has whole seconds. */
long long exchange_retry_seconds(const struct exchange *exchange);
