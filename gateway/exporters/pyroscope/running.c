#include "exporters/pyroscope/running.h"

#include "model/merge.h"

/* A client's pprof has a family, and Pyroscope derives nothing from it. */
static bool is_clients_wall_recording(const struct message *message) {
    if (!resource_text(message->resource, "pyroscope_spy").size) return false;
    bool has_wall = false;
    VECTOR_EACH(each, &message->batch->profiles) {
        const struct profile_type *type = &(*each)->type;
        if (!(*each)->samples.count) continue;
        if (type->kind == PROFILE_CPU || type->kind == PROFILE_CPU_COUNTER) return false;
        has_wall |= type->kind == PROFILE_WALL && !type->family;
    }
    return has_wall;
}

static bool is_running(const struct dictionary *dictionary, const struct sample *sample) {
    const struct value *state =
        dictionary_list_get(dictionary, sample->attributes, SLICE(ATTRIBUTE_THREAD_STATE));
    return state && state->kind == VALUE_STRING && thread_state_is_running(state->text);
}

static void add_running_samples(struct batch *batch, const struct profile *wall) {
    struct profile *cpu = batch_add_profile(batch, batch_profile_type(batch, PROFILE_CPU));
    if (!cpu) return;
    cpu->period = wall->period;
    cpu->start_ns = wall->start_ns;
    cpu->end_ns = wall->end_ns;
    VECTOR_EACH(sample, &wall->samples)
        if (is_running(&batch->dictionary, sample)) batch_add_sample(batch, cpu, *sample);
}

struct batch *running_add_cpu_profile(const struct message *message) {
    if (!is_clients_wall_recording(message)) return batch_retain(message->batch);
    struct batch *copy = batch_copy(message->batch);
    if (!copy) return NULL;
    for (size_t i = 0, count = copy->profiles.count; i < count; i++)
        if (copy->profiles.items[i]->type.kind == PROFILE_WALL)
            add_running_samples(copy, copy->profiles.items[i]);
    if (!copy->dictionary.failed) return copy;
    batch_release(copy);
    return NULL;
}
