#include "pipeline/api/pull_receiver.h"

#include "pipeline/dispatch/dispatch.h"
#include "pipeline/ingest/request_state.h"
#include "pipeline/ingest/task.h"

bool pull_may_submit(struct component *self, enum signal signal, const struct tenant *tenant,
                     struct error *why) {
    const struct gateway *gateway = self->instance->gateway;
    if (gateway->closed) return error_set(why, ERROR_RETRYABLE, "the gateway is shutting down");
    if (gateway->is_reloading) return error_set(why, ERROR_RETRYABLE, "the gateway is reloading");
    const struct slot *slot = graph_find(gateway->graph, COMPONENT_RECEIVER, self->id, "");
    struct traffic traffic = {.signal = signal, .tenant = tenant, .is_paced = true};
    return !slot || (dispatch_pressure(gateway->graph, slot, traffic, why) != PRESSURE_FULL &&
                     dispatch_processors_admit(gateway->graph, slot, signal, why));
}

void ingest_set_partition(struct ingest_request *incoming, struct partition *partition) {
    ((struct request_state *)incoming)->partition = partition;
}

struct flush_task {
    struct task task;
    struct pull_flush flush;
    struct partition *partitions[];
};

static void run_flush(struct task *task, struct jfr_reader *reader) {
    (void)reader;
    const struct pull_flush *flush = &((struct flush_task *)task)->flush;
    for (size_t i = 0; i < flush->partition_count; i++)
        dispatch_close_partition(task->gateway->graph, flush->partitions[i]);
    if (flush->shared) dispatch_flush_shared(task->gateway->graph, flush->without_partition);
}

static void end_flush(struct task *task, bool has_run) {
    (void)has_run;
    struct flush_task *own = (struct flush_task *)task;
    for (size_t i = 0; i < own->flush.partition_count; i++) partition_release(own->partitions[i]);
    free(own);
}

bool pull_flush(struct component *self, struct pull_flush flush) {
    struct gateway *gateway = self->instance->gateway;
    /* A shutdown flushes everything by itself, and then takes the graph apart. */
    if (gateway->closed) return true;
    struct flush_task *own = malloc(sizeof *own + flush.partition_count * sizeof(struct partition *));
    if (!own) return false;
    own->task = (struct task){.run = run_flush, .done = end_flush};
    own->flush = flush;
    own->flush.partitions = own->partitions;
    for (size_t i = 0; i < flush.partition_count; i++)
        own->partitions[i] = partition_retain(flush.partitions[i]);
    task_submit(gateway, &own->task);
    return true;
}

struct letter_task {
    struct task task;
    struct instance *receiver;
    struct pull_dead_letter letter;
    char texts[]; /* The reason, and then the body. */
};

static const struct storage *first_storage(const struct gateway *gateway) {
    VECTOR_EACH(slot, &gateway->graph->slots)
        if ((*slot)->instance->storage) return (*slot)->instance->storage;
    return NULL;
}

static void write_letter(struct task *task, struct jfr_reader *reader) {
    (void)reader;
    const struct letter_task *own = (struct letter_task *)task;
    const char *id = own->receiver->component.id;
    struct dead_letter letter = {.record = {.kind = RECORD_REQUEST,
                                            .signal = own->letter.signal,
                                            .item_kind = own->letter.signal,
                                            .owner = slice_of(id),
                                            .body = own->letter.body},
                                 .reason = slice_of(own->letter.reason)};
    struct dead_letter_place place;
    dead_letter_place_find(&place, &task->gateway->graph->service.dead_letters, first_storage(task->gateway));
    struct error fate;
    dead_letter_keep(&place, id, letter, &fate);
    log_error(id, "dropped %s. %s", own->letter.reason, fate.text);
}

static void end_letter(struct task *task, bool has_run) {
    struct letter_task *own = (struct letter_task *)task;
    if (has_run) own->letter.done(own->letter.context);
    instance_release(own->receiver);
    free(own);
}

bool pull_keep_dead_letter(struct component *self, struct pull_dead_letter letter) {
    struct gateway *gateway = self->instance->gateway;
    if (gateway->closed) return true;
    size_t reason_size = strlen(letter.reason) + 1;
    struct letter_task *own = malloc(sizeof *own + reason_size + letter.body.size);
    if (!own) {
        log_error(self->id, "dropped %s. There is no memory to keep it as a dead letter", letter.reason);
        return false;
    }
    own->task = (struct task){.run = write_letter, .done = end_letter};
    own->receiver = instance_retain(self->instance);
    own->letter = letter;
    own->letter.reason = memcpy(own->texts, letter.reason, reason_size);
    if (letter.body.size) memcpy(own->texts + reason_size, letter.body.data, letter.body.size);
    own->letter.body = slice_from(own->texts + reason_size, letter.body.size);
    task_submit(gateway, &own->task);
    return true;
}
