/* pipeline/ingest/request_state.h: a request, as request.c (the loop's side), parse_context.c (a worker's) and
 * journal.c see it. */
#pragma once

#include "pipeline/api/partition.h"
#include "pipeline/api/receiver.h"
#include "pipeline/runtime/runtime.h"
#include "pipeline/storage/storage.h"

/* What to do when the last of a request's data has left. Its ticket owns it. */
struct receipt {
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

struct job {
    struct upload upload;
    struct gateway *gateway;
    struct instance *receiver;
    struct account *account;
    size_t charged;
    size_t replacement_charged; /* For a body from intake_replace_body(). */
    struct work work;
    struct job *follower; /* With the same order key. */

    void (*on_verdict)(void *context, const struct verdict *verdict);
    void (*on_settled)(void *context);
    void *verdict_context, *settled_context;

    struct ticket *ticket;
    struct receipt *receipt;
    struct partition *partition;
    struct ticket *awaited; /* Of the data that must be sent before the reply. */
    atomic_bool is_undelivered;
    struct error undelivered;
    bool replayed;
    struct journal_plan plan;
    bool is_left_out_of_journal; /* Its receiver has been told so. */
    VECTOR(uint64_t) digests;    /* Of the chunks that were taken. */
    struct storage_write write;
    struct verdict verdict;
    struct loop_task finish;
};

/* Loop thread. Gives the job a ticket, if anything needs to know when its data has left. */
bool job_issue_ticket(struct job *job, struct storage *storage);

/* Parses the upload and runs it through the pipelines. Sets the verdict; true if any data was taken. */
bool job_take_in(struct job *job, const struct slot *receiver, struct jfr_reader *reader);

void job_free_buffers(struct job *job);

void verdict_from_error(struct verdict *verdict, const struct error *why);

struct journal_plan journal_plan(const struct graph *graph, const struct slot *receiver, enum signal signal);

bool journal_keeps(const struct job *job); /* Worker. Whether its data is not all in a queue file or gone. */

/* Worker. Posts `job->finish` once all that the job put in is committed, or has failed to be. */
void journal_commit(struct job *job, uint64_t epoch);
