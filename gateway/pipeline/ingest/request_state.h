/* pipeline/ingest/request_state.h: a request, as request.c (the loop's side), parse_context.c (a worker's)
 * and journal.c see it. */
#pragma once

#include "pipeline/api/partition.h"
#include "pipeline/api/receiver.h"
#include "pipeline/runtime/runtime.h"
#include "pipeline/storage/storage.h"

/* What to do when the last of a request's data has left. Its ticket owns it. */
struct completion {
    struct gateway *gateway;
    struct loop_task task;
    struct instance *receiver; /* Retained, as are the next two. */
    struct storage *storage;
    struct partition *partition;
    int64_t journal_id; /* 0 if the request is not in the journal. */
    size_t journal_size;
    void (*on_settled)(void *context);
    void *context;
};

struct journal_plan {
    struct storage *storage; /* NULL if none of the receiver's exporters stores its data. */
    bool has_other_storages;
    bool holds; /* A processor may still have data when the reply is due. */
};

struct request_state {
    struct ingest_request incoming;
    struct gateway *gateway;
    struct instance *receiver;
    struct client_quota *quota;
    size_t charged;
    size_t replacement_charged; /* For a body from parse_replace_body(). */
    struct work work;
    struct request_state *follower; /* With the same order key. */

    void (*on_response)(void *context, const struct response *response);
    void (*on_settled)(void *context);
    void *response_context, *settled_context;

    struct ticket *ticket;
    struct completion *completion;
    struct partition *partition;
    struct ticket *awaited; /* Of the data that must be sent before the reply. */
    atomic_bool is_undelivered;
    struct error undelivered;
    bool replayed;
    struct journal_plan plan;
    bool is_left_out_of_journal; /* Its receiver has been told so. */
    VECTOR(uint64_t) digests;    /* Of the chunks that were taken. */
    struct storage_write write;
    struct response response;
    struct loop_task finish;
};

/* Loop thread. Gives the request a ticket, if anything needs to know when its data has left. */
bool request_state_issue_ticket(struct request_state *pending, struct storage *storage);

/* Parses the request and runs it through the pipelines. Sets the response; true if any data was taken. */
bool request_state_parse(struct request_state *pending, const struct slot *receiver,
                         struct jfr_reader *reader);

void request_state_free_buffers(struct request_state *pending);

void response_from_error(struct response *response, const struct error *why);

struct journal_plan journal_plan(const struct graph *graph, const struct slot *receiver, enum signal signal);

bool journal_keeps(
    const struct request_state *pending); /* Worker. Whether its data is not all in a queue file or gone. */

/* Worker. Posts `pending->finish` once all that the request put in is committed, or has failed to be. */
void journal_commit(struct request_state *pending, uint64_t epoch);
