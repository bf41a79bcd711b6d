/* receivers/kafka/claim.h: one partition, for as long as it is ours. Its messages go into the pipelines one
 * at a time and in order, and wait in its inbox while those push back. Threads: the loop's. */
#pragma once

#include "formats/kafka/assembly.h"
#include "pipeline/api/pull_receiver.h"
#include "receivers/kafka/delivery.h"
#include "receivers/kafka/offsets.h"

/* What a receiver's claims share. */
struct kafka_reader {
    struct component *self;
    rd_kafka_t *handle;
    size_t inbox_room; /* Of each claim. */
    uint64_t unreadable;
};

enum claim_state {
    CLAIM_READING,
    CLAIM_LEAVING, /* It reads no more, and waits for its last upload's response. */
    CLAIM_FLUSHED, /* It waits for its data to be exported. */
    CLAIM_GONE,    /* It is another's, and lives only for its uploads that have not settled. */
};

struct unfinished {
    struct kafka_assembly assembly;
    struct mark *mark; /* Of the part that came first, which keeps the later ones from being committed. */
    enum signal signal;
    int64_t since_ns;
};

struct claim {
    struct offsets offsets; /* First, so that a mark leads to its claim. */
    struct kafka_reader *reader;
    char topic[KAFKA_LONGEST_TOPIC + 1];
    int32_t number;
    enum signal signal;          /* Of its topic. */
    struct partition *partition; /* NULL unless its topic is shared. */
    enum claim_state state;

    struct kafka_delivery *first, *last;
    size_t inbox_bytes;
    struct kafka_delivery *current; /* Out of the inbox and whole, but not taken yet. */
    struct mark *current_mark;
    VECTOR(struct unfinished) unfinished;

    size_t unsettled; /* Uploads and dead letters. */
    size_t unwritten_letters;
    bool is_submitted, is_paused, has_warned;
    int64_t blocked_since_ns;
    int64_t fetched, end; /* The offsets after the last one fetched, and of the partition's end; or -1. */
    int64_t stored;
};

struct claim *claim_new(struct kafka_reader *reader, const char *topic,
                        int32_t number); /* NULL without memory. */
void claim_free(struct claim *claim);    /* Once no upload of it can settle any more. */

void claim_accept(struct claim *claim, const rd_kafka_message_t *message);
void claim_run(struct claim *claim); /* Submits the next message if it can, and pauses or resumes fetching. */

/* About every 50 ms. `idle_ns` counts for the partition's clock if nothing is left to read. */
void claim_poll(struct claim *claim, int64_t idle_ns);
int64_t claim_lag(const struct claim *claim); /* In messages; negative while unknown. */

void claim_leave(struct claim *claim);
void claim_give_up(struct claim *claim); /* Just before librdkafka lets the partition go. */
