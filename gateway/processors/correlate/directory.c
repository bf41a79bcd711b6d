#include "processors/correlate/directory.h"

#include "base/text.h"

#include <assert.h>

void name_copy(char name[NAME_LONGEST + 1], const struct resource *resource, const char *attribute) {
    struct slice text = utf8_head(resource_text(resource, attribute), NAME_LONGEST);
    if (text.size) memcpy(name, text.data, text.size);
    name[text.size] = '\0';
}

void directory_init(struct directory *directory) {
    *directory = (struct directory){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void directory_free(struct directory *directory) {
    assert(!directory->services.count && !directory->profiled.count);
    map_free(&directory->services);
    map_free(&directory->profiled);
}

static struct service *add_service(struct directory *directory, uint64_t key, const struct message *message) {
    struct service *service = malloc(sizeof *service);
    if (!service || !map_put_pointer(&directory->services, key, service)) {
        free(service);
        return NULL;
    }
    *service = (struct service){.key = key, .tenant = message->tenant, .lock = PTHREAD_MUTEX_INITIALIZER};
    name_copy(service->name, message->resource, "service.name");
    return service;
}

struct service *directory_retain(struct directory *directory, uint64_t key, const struct message *message) {
    pthread_mutex_lock(&directory->lock);
    struct service *service = map_get_pointer(&directory->services, key);
    if (!service) service = add_service(directory, key, message);
    if (service) service->references++;
    pthread_mutex_unlock(&directory->lock);
    return service;
}

void directory_release(struct directory *directory, struct service *service) {
    pthread_mutex_lock(&directory->lock);
    assert(service->references > 0);
    bool is_last = --service->references == 0;
    if (is_last) map_remove(&directory->services, service->key);
    pthread_mutex_unlock(&directory->lock);
    if (!is_last) return;
    endpoints_free(&service->endpoints);
    free(service);
}

bool directory_set_profiled(struct directory *directory, const struct service *service, uint64_t jvm_key,
                            bool is_profiled) {
    pthread_mutex_lock(&directory->lock);
    uint64_t shards = map_remove(&directory->profiled, jvm_key);
    assert(is_profiled || shards > 0);
    shards = is_profiled ? shards + 1 : shards - 1;
    bool ok = !shards || map_put(&directory->profiled, jvm_key, shards);
    if (ok && jvm_key == service->key) directory->anonymous_count += is_profiled ? 1 : (size_t)-1;
    pthread_mutex_unlock(&directory->lock);
    return ok;
}

uint64_t directory_route(struct directory *directory, uint64_t service_key, uint64_t instance_key) {
    if (!directory->anonymous_count) return instance_key;
    pthread_mutex_lock(&directory->lock);
    bool is_anonymous =
        map_get(&directory->profiled, service_key) && !map_get(&directory->profiled, instance_key);
    pthread_mutex_unlock(&directory->lock);
    return is_anonymous ? service_key : instance_key;
}
