/* pipeline/graph/service.h: the settings of the gateway as a whole, and those that every exporter has. */
#pragma once

#include "base/log.h"
#include "settings/setting.h"

struct log_settings {
    enum log_level level;
    enum { LOGS_CONSOLE, LOGS_JSON } encoding;
};

struct metrics_settings {
    enum { METRICS_NONE, METRICS_BASIC, METRICS_NORMAL, METRICS_DETAILED } level;
    const char *address; /* Also from `readers`. NULL for the default, which may be busy. */
    struct setting_list readers;
};

struct telemetry_settings {
    struct log_settings logs;
    struct metrics_settings metrics;
};

struct dead_letter_settings {
    const char *directory;
    int64_t max_size;
};

struct service_settings {
    struct telemetry_settings telemetry;
    struct dead_letter_settings dead_letters;
    int64_t workers, memory_budget; /* 0 to ask the system. */
    int64_t drain_delay_ns, drain_timeout_ns, drain_retry_ns, duplicate_window_ns, jvm_expiry_ns;
    int64_t max_value_depth, max_json_depth;
};

#define METRICS_DEFAULT_ADDRESS "localhost:8888"

extern const struct setting_group service_group; /* All of `service` but its extensions and pipelines. */
extern const struct setting_group metrics_group;

void service_configure_log(const struct service_settings *service);
void service_apply_limits(const struct service_settings *service); /* Those of the whole process. */
size_t service_workers(const struct service_settings *service);
size_t service_memory_budget(const struct service_settings *service);

struct queue_settings {
    bool enabled, block_on_overflow, wait_for_result;
    int64_t num_consumers, queue_size;
    enum { SIZER_REQUESTS, SIZER_ITEMS, SIZER_BYTES } sizer;
    const char *storage;
};

#define QUEUE_NO_STORAGE "none"

enum queue_place { QUEUE_IN_STATE_FOLDER, QUEUE_IN_EXTENSION, QUEUE_IN_MEMORY };

static inline enum queue_place queue_place(const struct queue_settings *settings) {
    if (!settings->storage) return QUEUE_IN_STATE_FOLDER;
    return strcmp(settings->storage, QUEUE_NO_STORAGE) == 0 ? QUEUE_IN_MEMORY : QUEUE_IN_EXTENSION;
}

static inline bool queue_waits_for_result(const struct queue_settings *settings) {
    return settings->wait_for_result && queue_place(settings) != QUEUE_IN_EXTENSION;
}

/* Whether such data goes to disk. Unless a storage is named, what its source or its client still holds needs
 * no second copy. */
static inline bool queue_copies(const struct queue_settings *settings, bool is_paced, bool is_awaited) {
    if (queue_place(settings) != QUEUE_IN_STATE_FOLDER) return queue_place(settings) == QUEUE_IN_EXTENSION;
    return !is_paced && !(is_awaited && settings->wait_for_result);
}

struct retry_settings {
    bool enabled;
    int64_t initial_interval_ns, max_interval_ns, max_elapsed_ns;
    double multiplier, randomization_factor;
};

struct delivery_settings {
    struct queue_settings queue;
    struct retry_settings retry;
};

extern const struct setting_group delivery_group;
