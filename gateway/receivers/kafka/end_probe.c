#include "receivers/kafka/end_probe.h"

#include "base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

#define TIMEOUT_MS 1000

struct end_probe {
    rd_kafka_t *handle;
    rd_kafka_topic_partition_list_t *partitions;
    pthread_t thread;
    atomic_bool is_done;
};

static void *ask(void *context) {
    struct end_probe *probe = context;
    for (int i = 0; i < probe->partitions->cnt; i++) probe->partitions->elems[i].offset = RD_KAFKA_OFFSET_END;
    rd_kafka_offsets_for_times(probe->handle, probe->partitions, TIMEOUT_MS);
    probe->is_done = true;
    return NULL;
}

struct end_probe *end_probe_start(rd_kafka_t *handle, rd_kafka_topic_partition_list_t *partitions) {
    struct end_probe *probe = malloc(sizeof *probe);
    struct error ignored;
    if (probe) *probe = (struct end_probe){.handle = handle, .partitions = partitions};
    if (probe && thread_start(&probe->thread, "kafka-lag", ask, probe, &ignored)) return probe;
    rd_kafka_topic_partition_list_destroy(partitions);
    free(probe);
    return NULL;
}

const rd_kafka_topic_partition_list_t *end_probe_result(const struct end_probe *probe) {
    return probe->is_done ? probe->partitions : NULL;
}

void end_probe_free(void *probe) {
    struct end_probe *own = probe;
    if (!own) return;
    pthread_join(own->thread, NULL);
    rd_kafka_topic_partition_list_destroy(own->partitions);
    free(own);
}
