#include "pipeline/runtime/state.h"

#include "base/hash.h"
#include "pipeline/runtime/runtime.h"
#include "pipeline/storage/storage.h"
#include "settings/describe.h"

static void add_listener(void *context, const char *path, const char *endpoint) {
    (void)path;
    *(uint64_t *)context += hash_stable(slice_of(endpoint), 0);
}

static uint64_t hash_of_exporter(const struct instance *exporter) {
    struct buffer text = {0};
    buffer_text(&text, exporter->component.id);
    settings_write_yaml(&text, &exporter->group, exporter->values, 0, true);
    uint64_t hash = hash_stable(buffer_slice(&text), 0);
    buffer_free(&text);
    return hash;
}

/* Sums, so that the order in the file does not count. */
struct state_identity state_identity_of(const struct graph *graph) {
    struct state_identity identity = {.files = graph->files_hash, .edition = graph->edition_hash};
    VECTOR_EACH(slot, &graph->slots) {
        const struct instance *instance = (*slot)->instance;
        if (instance_kind(instance) == COMPONENT_RECEIVER)
            settings_visit_texts(&instance->group, instance->values, "endpoint", add_listener,
                                 &identity.listeners);
        if (instance_kind(instance) == COMPONENT_EXPORTER) identity.exporters += hash_of_exporter(instance);
    }
    return identity;
}

/* Data from a paced source needs no copy, but may need a place for dead letters. */
static bool needs_folder(const struct graph *graph) {
    GRAPH_EACH_PIPELINE(pipeline, graph) {
        for (size_t i = 0; i < pipeline->exporters.count; i++) {
            const struct queue_settings *queue = &pipeline->exporters.items[i]->instance->delivery->queue;
            if (queue_place(queue) == QUEUE_IN_STATE_FOLDER &&
                queue_copies(queue, false, pipeline->is_awaited))
                return true;
        }
    }
    return false;
}

static struct storage *open_storage(struct loop *loop, const struct state_folder *folder, struct error *err) {
    struct storage_settings settings = {.directory = folder->path, .fsync = true};
    return storage_open_locked(loop, &settings, folder->fd, STATE_NAME, err);
}

void state_open(struct gateway *gateway, const struct graph *graph) {
    struct state *state = &gateway->state;
    if (state->storage || state->has_failed) return;
    bool is_needed = needs_folder(graph);
    struct state_folder folder;
    state->identity = state_identity_of(graph);
    if (state_folder_claim(&state->identity, is_needed, &folder, &state->failure) && folder.fd >= 0)
        state->storage = open_storage(gateway->loop, &folder, &state->failure);
    state->has_failed = is_needed && !state->storage;
    state->seeks_former = state->storage;
    if (state->storage) log_info(STATE_NAME, "the state folder is %s", folder.path);
    if (state->has_failed)
        log_warn(STATE_NAME,
                 "the queues are in memory, and a crash loses what they hold: %s. Set STATE_DIRECTORY to a "
                 "folder that this user can write",
                 state->failure.text);
}

/* Also for an exporter that has named another storage since. */
static void load(struct gateway *gateway, struct storage *storage) {
    VECTOR_EACH(slot, &gateway->graph->slots)
        if ((*slot)->instance->queue) queue_load((*slot)->instance->queue, storage);
    journal_replay(gateway, storage);
}

void state_load(struct gateway *gateway) {
    struct state *state = &gateway->state;
    if (!state->storage) return;
    load(gateway, state->storage);
    struct state_identity identity = state_identity_of(gateway->graph);
    if (memcmp(&identity, &state->identity, sizeof identity) == 0) return;
    state->identity = identity;
    struct error err;
    if (!state_folder_mark(storage_directory(state->storage), &identity, &err))
        log_warn(STATE_NAME, "%s", err.text);
}

static void let_go_of_former(struct gateway *gateway) {
    struct state *state = &gateway->state;
    VECTOR_EACH(slot, &gateway->graph->slots)
        if ((*slot)->instance->queue) queue_forget_storage((*slot)->instance->queue, state->former);
    storage_delete_when_closed(state->former);
    storage_release(state->former);
    state->former = NULL;
}

void state_poll(struct gateway *gateway) {
    struct state *state = &gateway->state;
    if (state->former && !storage_bytes(state->former)) let_go_of_former(gateway);
    if (state->former) return;
    struct state_folder folder;
    state->seeks_former =
        state_folder_claim_former(&state->identity, storage_directory(state->storage), &folder);
    if (folder.fd < 0) return;
    struct error err;
    state->former = open_storage(gateway->loop, &folder, &err);
    state->seeks_former = state->former;
    if (state->former)
        load(gateway, state->former);
    else
        log_warn(STATE_NAME, "cannot take over what an earlier run left: %s", err.text);
}

void state_close(struct state *state) {
    storage_release(state->former);
    storage_release(state->storage);
}
