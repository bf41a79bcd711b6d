#include "receivers/kafka/claim.h"

#include "base/clock.h"
#include "base/log.h"
#include "pipeline/api/memory.h"

#include <inttypes.h>
#include <stdio.h>

#define LONGEST_TURN_NS (5 * NS_PER_MS)
#define QUIET_BLOCK_NS NS_PER_S
#define PARTS_WAIT_NS (120 * NS_PER_S) /* Twice an exporter's longest `timeout`. */
#define MOST_UNFINISHED 1024

struct claim *claim_new(struct kafka_reader *reader, const char *topic, int32_t number) {
    struct claim *claim = malloc(sizeof *claim);
    if (!claim) return NULL;
    *claim = (struct claim){.reader = reader,
                            .number = number,
                            .signal = kafka_signal_of_topic(reader->self->settings, topic),
                            .fetched = -1,
                            .end = -1};
    snprintf(claim->topic, sizeof claim->topic, "%s", topic);
    /* A JVM's chunks and spans in topics of their own must meet in the shards that all sources share. */
    if (claim->signal == SIGNAL_COUNT) claim->partition = partition_new();
    return claim;
}

static struct kafka_delivery *take_from_inbox(struct claim *claim) {
    struct kafka_delivery *delivery = claim->first;
    claim->first = delivery->next;
    claim->inbox_bytes -= delivery_bytes(delivery);
    return delivery;
}

static void forget_unread(struct claim *claim) {
    while (claim->first) delivery_free(take_from_inbox(claim));
    VECTOR_EACH(unfinished, &claim->unfinished) kafka_assembly_free(&unfinished->assembly);
    VECTOR_FREE(&claim->unfinished);
}

void claim_free(struct claim *claim) {
    forget_unread(claim);
    delivery_free(claim->current);
    offsets_free(&claim->offsets);
    partition_release(claim->partition);
    free(claim);
}

/* A list that has been through librdkafka keeps its handle from being destroyed, so none is kept. */
static rd_kafka_resp_err_t call_for(const struct claim *claim, int64_t offset,
                                    rd_kafka_resp_err_t (*call)(rd_kafka_t *,
                                                                rd_kafka_topic_partition_list_t *)) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, claim->topic, claim->number)->offset = offset;
    rd_kafka_resp_err_t error = call(claim->reader->handle, list);
    rd_kafka_topic_partition_list_destroy(list);
    return error;
}

/* Resuming a partition that is not paused would make older librdkafkas fetch its messages again. */
static void set_paused(struct claim *claim, bool paused) {
    if (claim->is_paused == paused) return;
    claim->is_paused = paused;
    call_for(claim, RD_KAFKA_OFFSET_INVALID, paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions);
}

void claim_accept(struct claim *claim, const rd_kafka_message_t *message) {
    struct kafka_delivery *delivery = delivery_new(claim->reader->self->settings, claim->signal, message);
    if (!delivery) {
        log_warn(claim->reader->self->id, "out of memory; will fetch a message again");
        rd_kafka_seek(message->rkt, claim->number, message->offset, 0);
        return;
    }
    *(claim->first ? &claim->last->next : &claim->first) = delivery;
    claim->last = delivery;
    claim->inbox_bytes += delivery_bytes(delivery);
    claim->fetched = message->offset + 1;
}

static void on_letter_written(void *context) {
    struct mark *mark = context;
    struct claim *claim = (struct claim *)mark->offsets;
    claim->unsettled--;
    claim->unwritten_letters--;
    mark_release(mark);
    claim_run(claim);
}

/* Its offset is not committed before the letter is on disk. */
static void write_dead_letter(struct claim *claim, struct mark *mark, enum signal signal, struct slice value,
                              const char *why) {
    struct error reason;
    error_set(&reason, ERROR_INPUT, "the message at offset %" PRId64 " of %s/%" PRId32 ": %s", mark->offset,
              claim->topic, claim->number, why);
    claim->reader->unreadable++;
    struct pull_dead_letter letter = {
        .signal = signal, .body = value, .reason = reason.text, .done = on_letter_written, .context = mark};
    if (!pull_keep_dead_letter(claim->reader->self, letter)) {
        mark_release(mark);
        return;
    }
    claim->unsettled++;
    claim->unwritten_letters++;
}

/* `fault` is NULL if the pipelines took it. */
static void finish_current(struct claim *claim, const char *fault) {
    if (fault)
        write_dead_letter(claim, claim->current_mark, claim->current->signal,
                          buffer_slice(&claim->current->value), fault);
    else
        mark_release(claim->current_mark);
    delivery_free(claim->current);
    claim->current = NULL;
    claim->blocked_since_ns = 0;
    claim->has_warned = false;
}

static int64_t now_of(const struct claim *claim) {
    return claim->partition ? partition_now_ns(claim->partition) : clock_monotonic_ns();
}

static void remove_unfinished(struct claim *claim, struct unfinished *unfinished) {
    kafka_assembly_free(&unfinished->assembly);
    size_t later = --claim->unfinished.count - (size_t)(unfinished - claim->unfinished.items);
    memmove(unfinished, unfinished + 1, later * sizeof *unfinished);
}

static void expire_unfinished(struct claim *claim) {
    size_t bytes = 0;
    VECTOR_EACH(unfinished, &claim->unfinished) bytes += unfinished->assembly.bytes.size;
    while (claim->unfinished.count) {
        struct unfinished *oldest = claim->unfinished.items;
        bool is_late = now_of(claim) - oldest->since_ns > PARTS_WAIT_NS;
        if (!is_late && claim->unfinished.count <= MOST_UNFINISHED &&
            bytes <= memory_limit(MEMORY_REQUESTS) / 2)
            return;
        struct error why;
        error_set(
            &why, ERROR_INPUT, "%zu of its %" PRIu32 " parts came, and %s", oldest->assembly.pieces.count,
            oldest->assembly.count,
            is_late ? "no more within two minutes. If its exporter failed or its partition moved in between, "
                      "a whole copy has been read"
                    : "there is no room for more; raise service.memory_budget");
        write_dead_letter(claim, oldest->mark, oldest->signal, buffer_slice(&oldest->assembly.bytes),
                          why.text);
        bytes -= oldest->assembly.bytes.size;
        remove_unfinished(claim, oldest);
    }
}

/* The current message is a part. It becomes the whole, or is used up. False when memory runs out. */
static bool assemble(struct claim *claim) {
    struct kafka_delivery *delivery = claim->current;
    struct unfinished fresh = {
        .mark = claim->current_mark, .signal = delivery->signal, .since_ns = now_of(claim)};
    if (!VECTOR_RESERVE(&claim->unfinished, 1)) return false;
    struct unfinished *own = claim->unfinished.items, *end = own + claim->unfinished.count;
    while (own < end && !kafka_assembly_wants(&own->assembly, delivery->part)) own++;
    if (own == end) *own = fresh;
    if (!kafka_assembly_add(&own->assembly, delivery->part, buffer_slice(&delivery->value))) {
        if (own == end) kafka_assembly_free(&own->assembly);
        return false;
    }
    claim->unfinished.count += own == end;
    struct buffer whole = {0};
    bool is_whole = kafka_assembly_is_whole(&own->assembly);
    if (is_whole && !kafka_assembly_join(&own->assembly, &whole)) {
        buffer_free(&whole);
        return false;
    }
    if (own->mark != claim->current_mark) mark_release(claim->current_mark);
    if (is_whole) {
        buffer_free(&delivery->value);
        delivery->value = whole;
        delivery->part = (struct kafka_part){0};
        claim->current_mark = own->mark;
        remove_unfinished(claim, own);
    } else {
        delivery_free(delivery);
        claim->current = NULL;
        expire_unfinished(claim);
    }
    return true;
}

static void wait_for_room(struct claim *claim, const char *why) {
    int64_t now_ns = clock_monotonic_ns();
    if (!claim->blocked_since_ns) claim->blocked_since_ns = now_ns;
    if (claim->has_warned || now_ns - claim->blocked_since_ns < QUIET_BLOCK_NS) return;
    claim->has_warned = true;
    log_warn(claim->reader->self->id, "%s/%" PRId32 " waits in Kafka: %s", claim->topic, claim->number, why);
}

/* False if the same message must be tried again. */
static bool accept_response(struct claim *claim, const struct response *response) {
    if (response->retry_after_ns) {
        wait_for_room(claim, response->text);
        return false;
    }
    finish_current(claim, response->status <= RESPONSE_PARTIAL ? NULL : response->text);
    return true;
}

static void on_response(void *context, const struct response *response) {
    struct claim *claim = context;
    claim->is_submitted = false;
    if (accept_response(claim, response)) claim_run(claim);
}

static void on_settled(void *context) {
    struct mark *mark = context;
    ((struct claim *)mark->offsets)->unsettled--;
    mark_release(mark);
}

/* True if the current message is done with at once. */
static bool submit(struct claim *claim) {
    const struct kafka_delivery *delivery = claim->current;
    struct component *self = claim->reader->self;
    struct error why;
    if (!pull_may_submit(self, delivery->signal, &delivery->tenant, &why)) {
        wait_for_room(claim, why.text);
        return false;
    }
    char sender[SENDER_LONGEST + 1];
    snprintf(sender, sizeof sender, "%.50s/%" PRId32, claim->topic, claim->number);
    struct response refusal;
    struct ingest_head head = {.signal = delivery->signal,
                               .sender = sender,
                               .tenant = &delivery->tenant,
                               .size = delivery->value.size};
    struct ingest_request *incoming = ingest_begin(self, head, &refusal);
    if (!incoming) return accept_response(claim, &refusal);
    incoming->format = delivery->format;
    buffer_append(&incoming->body, buffer_slice(&delivery->value));
    if (incoming->body.failed) {
        ingest_cancel(incoming);
        return false;
    }
    claim->is_submitted = true;
    claim->unsettled++;
    claim->current_mark->holds++;
    ingest_set_partition(incoming, claim->partition);
    ingest_on_settled(incoming, on_settled, claim->current_mark);
    ingest_submit(incoming, on_response, claim);
    return false;
}

/* False if it must wait. */
static bool step(struct claim *claim) {
    if (claim->unwritten_letters) return false;
    if (!claim->current) {
        if (!claim->first || !(claim->current_mark = offsets_mark(&claim->offsets, claim->first->offset)))
            return false;
        claim->current = take_from_inbox(claim);
        if (claim->partition) partition_reach(claim->partition, claim->current->stamp_ns);
    }
    if (claim->current->fault) {
        finish_current(claim, claim->current->fault);
        return true;
    }
    return claim->current->part.count ? assemble(claim) : submit(claim);
}

void claim_run(struct claim *claim) {
    if (claim->state != CLAIM_READING) return;
    int64_t until_ns = clock_monotonic_ns() + LONGEST_TURN_NS;
    while (!claim->is_submitted && step(claim) && clock_monotonic_ns() < until_ns) continue;
    set_paused(claim, claim->inbox_bytes > claim->reader->inbox_room / (claim->is_paused ? 2 : 1));
}

static void store_offset(struct claim *claim) {
    if (claim->offsets.safe != claim->stored && !call_for(claim, claim->offsets.safe, rd_kafka_offsets_store))
        claim->stored = claim->offsets.safe;
}

void claim_poll(struct claim *claim, int64_t idle_ns) {
    store_offset(claim);
    if (claim->state != CLAIM_READING) return;
    int64_t start, end;
    if (!rd_kafka_get_watermark_offsets(claim->reader->handle, claim->topic, claim->number, &start, &end) &&
        end >= 0)
        claim->end = claim->is_paused ? MAX(claim->end, end) : end;
    if (claim->partition && !claim_lag(claim)) partition_idle(claim->partition, idle_ns);
    expire_unfinished(claim);
    claim_run(claim);
}

int64_t claim_lag(const struct claim *claim) {
    const struct kafka_delivery *next = claim->current ? claim->current : claim->first;
    if (claim->fetched < 0) return -1;
    return MAX(claim->end, claim->fetched) - (next ? next->offset : claim->fetched);
}

void claim_leave(struct claim *claim) {
    if (claim->state != CLAIM_READING) return;
    claim->state = CLAIM_LEAVING;
    forget_unread(claim);
    set_paused(claim, true);
}

/* A pause would outlast the assignment. */
void claim_give_up(struct claim *claim) {
    store_offset(claim);
    set_paused(claim, false);
    claim->state = CLAIM_GONE;
}
