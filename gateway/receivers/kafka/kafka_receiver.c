/* receivers/kafka/kafka_receiver.c: ties a consumer group to the event loop, and shows its metrics.
 *
 *     group.c   polls, and hands partitions over     claim.c     feeds one partition to the pipelines
 *     offsets.c says what may be committed           delivery.c  reads one message */
#include "base/clock.h"
#include "net/loop.h"
#include "pipeline/api/metrics_page.h"
#include "receivers/kafka/group.h"

#include <event2/event.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define POLL_INTERVAL_NS (50 * NS_PER_MS)

struct kafka_receiver {
    struct consumer_group group;
    int wake_fd;
    struct event *waker;
    struct timer *timer;
};

static void on_wake(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct kafka_receiver *own = context;
    eventfd_t count;
    eventfd_read(fd, &count);
    if (group_poll(&own->group)) eventfd_write(fd, 1);
}

static void on_timer(void *context) {
    struct kafka_receiver *own = context;
    on_wake(own->wake_fd, 0, own);
    group_tick(&own->group);
}

static bool start(struct component *self, struct error *err) {
    struct kafka_receiver *own = self->state = calloc(1, sizeof *own);
    if (!own) return error_no_memory(err);
    if ((own->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) return error_errno(err, "cannot start");
    own->waker = event_new(loop_base(self->loop), own->wake_fd, EV_READ | EV_PERSIST, on_wake, own);
    own->timer = timer_new(self->loop, on_timer, own);
    if (!own->waker || !own->timer || event_add(own->waker, NULL)) return error_no_memory(err);
    timer_every(own->timer, POLL_INTERVAL_NS);
    return group_open(&own->group, self, own->wake_fd, err);
}

/* Its uploads keep it alive, and polling, until their data has left. */
static void stop(struct component *self) {
    group_stop(&((struct kafka_receiver *)self->state)->group);
}

static void destroy(struct component *self) {
    struct kafka_receiver *own = self->state;
    if (!own) return;
    group_close(&own->group);
    timer_free(own->timer);
    if (own->waker) event_free(own->waker);
    if (own->wake_fd >= 0) close(own->wake_fd);
    free(own);
}

static void collect_lag(const struct claim *claim, struct metrics_page *page) {
    static const struct metric lag = {"otelcol_kafka_receiver_offset_lag",
                                      "Messages in a partition that the pipelines have not taken yet.", true};
    char number[16];
    snprintf(number, sizeof number, "%d", (int)claim->number);
    const char *const labels[] = {"component", page->component, "topic", claim->topic,
                                  "partition", number,          NULL};
    if (claim_lag(claim) >= 0) metrics_page_add(page, &lag, labels, (double)claim_lag(claim));
}

static void collect(struct component *self, struct metrics_page *page) {
    static const struct metric metrics[] = {
        {"profgate_kafka_partitions", "Partitions that this gateway reads.", true},
        {"profgate_kafka_paused_partitions", "Those that it does not fetch from, since enough is waiting.",
         true},
        {"profgate_kafka_uncommitted_messages", "Messages that would be read again after a crash.", true},
        {"profgate_kafka_assigned_partitions", "Partitions taken in rebalances.", false},
        {"profgate_kafka_lost_partitions", "Partitions lost without a handover.", false},
        {"profgate_kafka_unreadable_messages", "Messages that could not be read.", false},
    };
    const struct consumer_group *group = &((const struct kafka_receiver *)self->state)->group;
    uint64_t reading = 0, paused = 0, uncommitted = 0;
    VECTOR_EACH(claim, &group->claims) {
        if ((*claim)->state != CLAIM_GONE) uncommitted += (*claim)->offsets.marks;
        if ((*claim)->state != CLAIM_READING) continue;
        reading++;
        paused += (*claim)->is_paused;
        collect_lag(*claim, page);
    }
    uint64_t values[] = {reading,         paused,      uncommitted,
                         group->assigned, group->lost, group->reader.unreadable};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        metrics_add(page, &metrics[i], NULL, NULL, (double)values[i]);
}

const struct component_type kafka_receiver = {
    .kind = COMPONENT_RECEIVER,
    .name = "kafka",
    .help =
        "Reads from Kafka what other gateways or a Collector wrote, and commits an offset once all up to it "
        "is exported or durably queued.",
    .settings = {kafka_receiver_rows, sizeof(struct kafka_receiver_settings), kafka_receiver_validate},
    .signals = SIGNALS_ALL,
    .start = start,
    .stop = stop,
    .destroy = destroy,
    .collect = collect,
    .receiver = &(const struct receiver_ops){.parse = delivery_parse},
};
