#include "receivers/kafka/group.h"

#include "base/clock.h"
#include "base/log.h"
#include "pipeline/api/memory.h"
#include "receivers/kafka/end_probe.h"

#define MOST_EVENTS_IN_A_TURN 8192
#define MOST_BYTES_IN_A_TURN (8 * MIB)
#define SMALLEST_INBOX (256 * KIB)
#define LONGEST_IDLE_NS NS_PER_S /* After a longer gap, what we know of the partitions' ends is stale. */
#define PROBE_INTERVAL_NS NS_PER_S

#define EACH_CLAIM(name, group, wanted)                                                                      \
    VECTOR_EACH(name, &(group)->claims)                                                                      \
        if ((*(name))->state == (wanted))

static struct kafka_options consumer_options(const struct kafka_receiver_settings *settings) {
    struct kafka_options options = kafka_options_new(&settings->client);
    kafka_set(&options, "group.id", settings->group_id);
    kafka_set(&options, "partition.assignment.strategy", "cooperative-sticky");
    kafka_set(&options, "auto.offset.reset", kafka_initial_offsets[settings->initial_offset]);
    kafka_set(&options, "enable.auto.offset.store", "false");
    kafka_set(&options, "enable.partition.eof", "true");
    kafka_set_number(&options, "auto.commit.interval.ms", settings->commit_interval_ns / NS_PER_MS);
    kafka_set_number(&options, "session.timeout.ms", settings->session_timeout_ns / NS_PER_MS);
    kafka_set_number(&options, "heartbeat.interval.ms", settings->heartbeat_interval_ns / NS_PER_MS);
    /* Also how long the group waits for a member that is handing partitions over. */
    kafka_set_number(&options, "max.poll.interval.ms",
                     (settings->session_timeout_ns + settings->rebalance_timeout_ns) / NS_PER_MS);
    kafka_set_number(&options, "message.max.bytes", settings->max_fetch_size);
    kafka_set_number(&options, "fetch.max.bytes", settings->max_fetch_size);
    kafka_set_number(&options, "max.partition.fetch.bytes", settings->max_partition_fetch_size);
    kafka_set_number(&options, "fetch.wait.max.ms", settings->max_fetch_wait_ns / NS_PER_MS);
    kafka_set_number(&options, "queued.max.messages.kbytes", MOST_BYTES_IN_A_TURN / KIB);
    rd_kafka_conf_set_events(options.conf, RD_KAFKA_EVENT_REBALANCE | RD_KAFKA_EVENT_ERROR);
    return options;
}

bool group_open(struct consumer_group *group, struct component *self, int wake_fd, struct error *err) {
    group->settings = self->settings;
    struct kafka_options options = consumer_options(group->settings);
    if (!(group->client = kafka_client_open(RD_KAFKA_CONSUMER, &options, self->id, err))) return false;
    group->reader = (struct kafka_reader){.self = self, .handle = kafka_handle(group->client)};
    rd_kafka_poll_set_consumer(group->reader.handle);
    group->events = rd_kafka_queue_get_consumer(group->reader.handle);
    rd_kafka_queue_io_event_enable(group->events, wake_fd, &(uint64_t){1}, sizeof(uint64_t));
    return true;
}

static void add_topics(rd_kafka_topic_partition_list_t *list, struct setting_strings topics) {
    for (size_t i = 0; i < topics.count; i++)
        if (!rd_kafka_topic_partition_list_find(list, topics.items[i], RD_KAFKA_PARTITION_UA))
            rd_kafka_topic_partition_list_add(list, topics.items[i], RD_KAFKA_PARTITION_UA);
}

/* Not at the start, since a reload that fails must not have caused a rebalance. One that keeps the receiver
 * may still change its pipelines. */
static void subscribe(struct consumer_group *group) {
    const struct kafka_receiver_settings *settings = group->settings;
    unsigned signals = settings->shared_topics.count ? SIGNALS_ALL : group->reader.self->signals;
    if (signals == group->subscribed_signals) return;
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    add_topics(topics, settings->shared_topics);
    for (enum signal signal = 0; signal < SIGNAL_COUNT && !settings->shared_topics.count; signal++)
        if (signals & SIGNAL_BIT(signal)) add_topics(topics, settings->sources[signal].topics);
    rd_kafka_resp_err_t error = rd_kafka_subscribe(group->reader.handle, topics);
    if (error)
        log_error(group->reader.self->id, "cannot join the group: %s", rd_kafka_err2str(error));
    else
        group->subscribed_signals = signals;
    rd_kafka_topic_partition_list_destroy(topics);
}

static struct claim *find_reading(const struct consumer_group *group, const char *topic, int32_t number) {
    EACH_CLAIM(claim, group, CLAIM_READING)
    if ((*claim)->number == number && !strcmp((*claim)->topic, topic)) return *claim;
    return NULL;
}

static size_t count_claims(const struct consumer_group *group, enum claim_state state) {
    size_t count = 0;
    EACH_CLAIM(claim, group, state) count++;
    return count;
}

static void confirm(const struct consumer_group *group, rd_kafka_error_t *error) {
    if (!error) return;
    log_warn(group->reader.self->id, "a rebalance failed: %s", rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
}

static void take_assigned(struct consumer_group *group, rd_kafka_topic_partition_list_t *list) {
    const char *id = group->reader.self->id;
    confirm(group, rd_kafka_incremental_assign(group->reader.handle, list));
    for (int i = 0; i < list->cnt; i++) {
        struct claim *claim = VECTOR_RESERVE(&group->claims, 1)
                                  ? claim_new(&group->reader, list->elems[i].topic, list->elems[i].partition)
                                  : NULL;
        if (!claim) {
            log_error(id, "out of memory, so nobody reads %s/%d until this gateway is restarted",
                      list->elems[i].topic, (int)list->elems[i].partition);
            continue;
        }
        group->claims.items[group->claims.count++] = claim;
        if (group->is_stopping) claim_leave(claim);
    }
    if (!list->cnt || group->is_stopping) return;
    size_t count = count_claims(group, CLAIM_READING);
    group->assigned += (uint64_t)list->cnt;
    log_info(id, "took %d partitions, and now reads %zu", list->cnt, count);
}

static void begin_handover(struct consumer_group *group, const rd_kafka_topic_partition_list_t *list) {
    if (group->revoked) rd_kafka_topic_partition_list_destroy(group->revoked);
    group->revoked = rd_kafka_topic_partition_list_copy(list);
    for (int i = 0; i < list->cnt; i++) {
        struct claim *claim = find_reading(group, list->elems[i].topic, list->elems[i].partition);
        if (claim) claim_leave(claim);
    }
    if (!group->is_stopping)
        group->handover_deadline_ns = clock_monotonic_ns() + group->settings->rebalance_timeout_ns;
    if (!rd_kafka_assignment_lost(group->reader.handle)) return;
    group->handover_deadline_ns = 0;
    group->lost += (uint64_t)list->cnt;
    log_warn(group->reader.self->id,
             "lost %d partitions without a handover, so what was not committed will be read again",
             list->cnt);
}

/* Gives the size of a message. */
static size_t take_event(struct consumer_group *group, rd_kafka_event_t *event) {
    rd_kafka_event_type_t type = rd_kafka_event_type(event);
    rd_kafka_resp_err_t error = rd_kafka_event_error(event);
    if (type == RD_KAFKA_EVENT_FETCH) {
        const rd_kafka_message_t *message = rd_kafka_event_message_next(event);
        struct claim *claim =
            message ? find_reading(group, rd_kafka_topic_name(message->rkt), message->partition) : NULL;
        if (claim) claim_accept(claim, message);
        return message ? message->len : 0;
    }
    if (type == RD_KAFKA_EVENT_REBALANCE && error == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        take_assigned(group, rd_kafka_event_topic_partition_list(event));
    } else if (type == RD_KAFKA_EVENT_REBALANCE) {
        begin_handover(group, rd_kafka_event_topic_partition_list(event));
    } else if (error == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        rd_kafka_topic_partition_t *end = rd_kafka_event_topic_partition(event);
        struct claim *claim = end ? find_reading(group, end->topic, end->partition) : NULL;
        if (claim) claim->fetched = end->offset;
        if (end) rd_kafka_topic_partition_destroy(end);
    } else if (type == RD_KAFKA_EVENT_ERROR) {
        kafka_client_report(group->client, event);
    }
    return 0;
}

bool group_poll(struct consumer_group *group) {
    if (!group->client) return false;
    size_t events = 0, bytes = 0;
    for (rd_kafka_event_t *event; events < MOST_EVENTS_IN_A_TURN && bytes < MOST_BYTES_IN_A_TURN &&
                                  (event = rd_kafka_queue_poll(group->events, 0));
         events++) {
        bytes += take_event(group, event);
        rd_kafka_event_destroy(event);
    }
    size_t share = memory_budget() / 16 / (count_claims(group, CLAIM_READING) + 1);
    group->reader.inbox_room = MAX(share, SMALLEST_INBOX);
    VECTOR_EACH(claim, &group->claims) claim_run(*claim);
    return events == MOST_EVENTS_IN_A_TURN || bytes >= MOST_BYTES_IN_A_TURN;
}

/* False while a leaving partition's last message is still being taken in. */
static bool flush_leaving(struct consumer_group *group) {
    struct partition *partitions[MOST_PARTITIONS];
    struct pull_flush flush = {.partitions = partitions};
    EACH_CLAIM(claim, group, CLAIM_LEAVING) {
        if ((*claim)->is_submitted) return false;
        if ((*claim)->partition) partitions[flush.partition_count++] = (*claim)->partition;
        flush.shared |= (*claim)->unsettled > 0;
        flush.without_partition |= (*claim)->unsettled && !(*claim)->partition;
    }
    if ((flush.partition_count || flush.shared) && !pull_flush(group->reader.self, flush)) return false;
    EACH_CLAIM(claim, group, CLAIM_LEAVING)(*claim)->state = CLAIM_FLUSHED;
    return true;
}

/* librdkafka commits the stored offsets before it lets a partition go. */
static void end_handover(struct consumer_group *group) {
    size_t count = count_claims(group, CLAIM_FLUSHED), unsettled = 0;
    EACH_CLAIM(claim, group, CLAIM_FLUSHED) {
        unsettled += (*claim)->offsets.marks;
        claim_give_up(*claim);
    }
    if (group->revoked) {
        confirm(group, rd_kafka_incremental_unassign(group->reader.handle, group->revoked));
        rd_kafka_topic_partition_list_destroy(group->revoked);
        group->revoked = NULL;
    }
    if (count)
        log_info(group->reader.self->id, "gave up %zu partitions; %zu of their messages will be read again",
                 count, unsettled);
    if (!group->is_stopping) return;
    rd_kafka_queue_io_event_enable(group->events, -1, NULL, 0);
    rd_kafka_queue_destroy(group->events);
    kafka_client_close(group->client, end_probe_free, group->probe);
    group->client = NULL;
    group->probe = NULL;
}

static void go_on_with_handover(struct consumer_group *group, int64_t now_ns) {
    if (!flush_leaving(group)) return;
    EACH_CLAIM(claim, group, CLAIM_FLUSHED)
    if ((*claim)->unsettled && now_ns < group->handover_deadline_ns) return;
    end_handover(group);
}

static void probe_ends(struct consumer_group *group, int64_t now_ns) {
    const rd_kafka_topic_partition_list_t *ends = group->probe ? end_probe_result(group->probe) : NULL;
    for (int i = 0; ends && i < ends->cnt; i++) {
        struct claim *claim = find_reading(group, ends->elems[i].topic, ends->elems[i].partition);
        if (claim) claim->end = MAX(claim->end, ends->elems[i].offset);
    }
    if (ends) {
        end_probe_free(group->probe);
        group->probe = NULL;
    }
    if (group->probe || now_ns - group->probed_ns < PROBE_INTERVAL_NS) return;
    group->probed_ns = now_ns;
    rd_kafka_topic_partition_list_t *paused = rd_kafka_topic_partition_list_new(1);
    EACH_CLAIM(claim, group, CLAIM_READING)
    if ((*claim)->is_paused) rd_kafka_topic_partition_list_add(paused, (*claim)->topic, (*claim)->number);
    if (paused->cnt)
        group->probe = end_probe_start(group->reader.handle, paused);
    else
        rd_kafka_topic_partition_list_destroy(paused);
}

void group_tick(struct consumer_group *group) {
    if (!group->client) return;
    int64_t now_ns = clock_monotonic_ns(), gap_ns = now_ns - group->polled_ns;
    group->polled_ns = now_ns;
    /* librdkafka fetches nothing during a handover, so a partition that stays only seems idle. */
    int64_t idle_ns = group->revoked ? 0 : MIN(gap_ns, LONGEST_IDLE_NS);
    for (size_t i = group->claims.count; i--;) {
        struct claim *claim = group->claims.items[i];
        if (claim->state != CLAIM_GONE) {
            claim_poll(claim, idle_ns);
        } else if (!claim->unsettled) {
            group->claims.items[i] = group->claims.items[--group->claims.count];
            claim_free(claim);
        }
    }
    if (!group->is_stopping) {
        subscribe(group);
        probe_ends(group, now_ns);
    }
    if (group->revoked || group->is_stopping) go_on_with_handover(group, now_ns);
}

void group_stop(struct consumer_group *group) {
    group->is_stopping = true;
    group->handover_deadline_ns = clock_monotonic_ns() + group->settings->rebalance_timeout_ns;
    VECTOR_EACH(claim, &group->claims) claim_leave(*claim);
}

void group_close(struct consumer_group *group) {
    if (group->client) {
        group_stop(group);
        go_on_with_handover(group, INT64_MAX);
    }
    VECTOR_EACH(claim, &group->claims) claim_free(*claim);
    VECTOR_FREE(&group->claims);
}
