#include "pipeline/graph/service.h"

#include "base/clock.h"
#include "base/machine.h"
#include "formats/otlp/nesting.h"
#include "net/server/server.h"
#include "pipeline/api/memory.h"

#include <malloc.h>

#define MOST_DEFAULT_WORKERS 32
#define BUDGET_FOR_A_WORKER (32 * MIB)
#define MOST_KEPT_BY_A_WORKER (16 * MIB)
#define MOST_BUDGET_WITHOUT_LIMIT (2 * GIB)

static const struct setting log_rows[] = {
    {SETTING("level", SETTING_ENUM, struct log_settings, level), .preset = "info",
     .choices = (const char *const[]){"debug", "info", "warn", "error", NULL},
     .help = "The lowest level that is logged."},
    {SETTING("encoding", SETTING_ENUM, struct log_settings, encoding), .preset = "console",
     .choices = (const char *const[]){"console", "json", NULL}, .help = "The form of a line on stderr."},
    {0},
};
static const struct setting_group log_group = {log_rows, sizeof(struct log_settings), NULL};

/* The Collector nests a reader's two values three levels deep. */
struct reader_settings {
    const char *host;
    int64_t port;
};

static const struct setting prometheus_rows[] = {
    {SETTING("host", SETTING_STRING, struct reader_settings, host), .preset = "localhost",
     .help = "The host to listen on."},
    {SETTING("port", SETTING_INT, struct reader_settings, port), .preset = "8888", .min = 1, .max = 65535,
     .help = "The port to listen on."},
    {0},
};
static const struct setting_group prometheus_group = {prometheus_rows, sizeof(struct reader_settings), NULL};
static const struct setting exporter_rows[] = {
    {.key = "prometheus", .type = SETTING_GROUP, .group = &prometheus_group}, {0}};
static const struct setting_group exporter_group = {exporter_rows, sizeof(struct reader_settings), NULL};
static const struct setting pull_rows[] = {
    {.key = "exporter", .type = SETTING_GROUP, .group = &exporter_group}, {0}};
static const struct setting_group pull_group = {pull_rows, sizeof(struct reader_settings), NULL};
static const struct setting reader_rows[] = {{.key = "pull", .type = SETTING_GROUP, .group = &pull_group},
                                             {0}};
static const struct setting_group reader_group = {reader_rows, sizeof(struct reader_settings), NULL};

static bool validate_metrics(void *settings, struct arena *arena, struct error *err) {
    struct metrics_settings *metrics = settings;
    if (metrics->readers.count > 1) return error_set(err, ERROR_INPUT, "readers: give at most one reader");
    if (metrics->readers.count && !metrics->address) {
        const struct reader_settings *reader = metrics->readers.items;
        bool bare_ipv6 = strchr(reader->host, ':') && reader->host[0] != '[';
        metrics->address =
            arena_printf(arena, bare_ipv6 ? "[%s]:%d" : "%s:%d", reader->host, (int)reader->port);
        if (!metrics->address) return error_no_memory(err);
    }
    return !metrics->address || server_check_endpoint(metrics->address, err) || error_wrap(err, "address");
}

static const struct setting metrics_rows[] = {
    {SETTING("level", SETTING_ENUM, struct metrics_settings, level), .preset = "normal",
     .choices = (const char *const[]){"none", "basic", "normal", "detailed", NULL},
     .help = "`none` turns the page off. `basic` leaves out `profgate_component_items` and the components' "
             "own metrics. "
             "The other two show everything."},
    {SETTING("address", SETTING_STRING, struct metrics_settings, address),
     .help = "Where Prometheus finds `/metrics`. Unset, it is `" METRICS_DEFAULT_ADDRESS
             "` if that port is free."},
    {SETTING("readers", SETTING_GROUP_LIST, struct metrics_settings, readers), .group = &reader_group,
     .help = "The Collector's way to give the address. `address` wins over it."},
    {0},
};
const struct setting_group metrics_group = {metrics_rows, sizeof(struct metrics_settings), validate_metrics};

static const struct setting telemetry_rows[] = {
    {SETTING("logs", SETTING_GROUP, struct telemetry_settings, logs), .group = &log_group},
    {SETTING("metrics", SETTING_GROUP, struct telemetry_settings, metrics), .group = &metrics_group},
    {0},
};
static const struct setting_group telemetry_group = {telemetry_rows, sizeof(struct telemetry_settings), NULL};

static const struct setting dead_letter_rows[] = {
    {SETTING("directory", SETTING_STRING, struct dead_letter_settings, directory),
     .help = "Keeps the requests that a backend refused for good, or that ran out of retries. Unset, "
             "they go to `dead-letters` beside the exporter's queue, and with `storage: none` are dropped."},
    {SETTING("max_size", SETTING_SIZE, struct dead_letter_settings, max_size), .preset = "256MiB",
     .min = 4 * KIB, .help = "Past this, the oldest are removed."},
    {0},
};
static const struct setting_group dead_letter_group = {dead_letter_rows, sizeof(struct dead_letter_settings),
                                                       NULL};

static const struct setting service_rows[] = {
    {SETTING("workers", SETTING_INT, struct service_settings, workers), .min = 1, .max = 256,
     .help = "Threads that parse, process and encode. Unset, one for each CPU that the process may use (its "
             "cgroup's quota counts), but "
             "at most 32, and at most one for each 32MiB of `memory_budget`."},
    {SETTING("memory_budget", SETTING_SIZE, struct service_settings, memory_budget), .min = 16 * MIB,
     .help = "Memory for requests, held state and queues together. Unset, 75% of the cgroup's limit; with no "
             "limit, a "
             "quarter of the machine's memory, up to 2GiB."},
    {SETTING("drain_delay", SETTING_DURATION, struct service_settings, drain_delay_ns), .preset = "0s",
     .max = 3600 * NS_PER_S,
     .help = "How long the gateway serves on after SIGTERM, with readiness failing, so that load balancers "
             "move away."},
    {SETTING("drain_timeout", SETTING_DURATION, struct service_settings, drain_timeout_ns), .preset = "20s",
     .max = 3600 * NS_PER_S,
     .help = "The longest that a shutdown then takes to finish requests and empty the queues."},
    {SETTING("drain_retry_time", SETTING_DURATION, struct service_settings, drain_retry_ns),
     .max = 3600 * NS_PER_S,
     .help = "During a shutdown, an exporter stops once its backend has failed for this long. Unset, it "
             "tries for all of `drain_timeout`."},
    {SETTING("duplicate_window", SETTING_DURATION, struct service_settings, duplicate_window_ns),
     .preset = "10m", .max = 86400 * NS_PER_S,
     .help = "A JFR chunk that the same JVM sends again within this time is acknowledged and left out. 0 "
             "turns that off."},
    {SETTING("jvm_expiry", SETTING_DURATION, struct service_settings, jvm_expiry_ns), .preset = "15m",
     .min = NS_PER_S,
     .help = "How long the JFR reader remembers a silent JVM's sampling intervals and native allocations."},
    {SETTING("max_value_depth", SETTING_INT, struct service_settings, max_value_depth),
     .preset = DIGITS_OF(OTLP_DEFAULT_VALUE_DEPTH), .min = 1, .max = OTLP_HIGHEST_VALUE_DEPTH,
     .help =
         "Arrays and maps inside one another in an OTLP attribute, which is where its protobuf can nest. A "
         "span or a profile with a deeper one is rejected."},
    {SETTING("max_json_depth", SETTING_INT, struct service_settings, max_json_depth),
     .preset = DIGITS_OF(OTLP_DEFAULT_JSON_DEPTH), .min = 16, .max = OTLP_HIGHEST_JSON_DEPTH,
     .help = "Objects and arrays inside one another in a JSON request. A deeper one is refused."},
    {SETTING("dead_letters", SETTING_GROUP, struct service_settings, dead_letters),
     .group = &dead_letter_group},
    {SETTING("telemetry", SETTING_GROUP, struct service_settings, telemetry), .group = &telemetry_group},
    {0},
};
const struct setting_group service_group = {service_rows, sizeof(struct service_settings), NULL};

void service_configure_log(const struct service_settings *service) {
    log_configure(service->telemetry.logs.level, service->telemetry.logs.encoding == LOGS_JSON);
}

void service_apply_limits(const struct service_settings *service) {
    size_t budget = service_memory_budget(service);
    memory_set_budget(budget);
    /* Each worker's heap keeps this much once it is freed, outside the budget's shares. */
    mallopt(M_TRIM_THRESHOLD, (int)MIN(budget / 8 / service_workers(service), MOST_KEPT_BY_A_WORKER));
    otlp_set_nesting((struct otlp_nesting){(int)service->max_value_depth, (int)service->max_json_depth});
}

size_t service_workers(const struct service_settings *service) {
    if (service->workers) return (size_t)service->workers;
    size_t count = machine_cpus();
    size_t affordable = service_memory_budget(service) / BUDGET_FOR_A_WORKER;
    return MAX(MIN(MIN(count, affordable), MOST_DEFAULT_WORKERS), 1);
}

size_t service_memory_budget(const struct service_settings *service) {
    if (service->memory_budget) return (size_t)service->memory_budget;
    size_t available = machine_memory();
    return cgroup_memory_limit("") == available ? available / 4 * 3
                                                : MIN(available / 4, MOST_BUDGET_WITHOUT_LIMIT);
}

static const struct setting queue_rows[] = {
    {SETTING("enabled", SETTING_BOOL, struct queue_settings, enabled), .preset = "true",
     .help = "`false` leaves room for only `num_consumers` requests, and then pushes back on senders."},
    {SETTING("num_consumers", SETTING_INT, struct queue_settings, num_consumers), .preset = "10", .min = 1,
     .max = 256,
     .help = "The most requests that are sent at once. If they all hang, each other signal or tenant may "
             "still send one."},
    {SETTING("queue_size", SETTING_INT, struct queue_settings, queue_size), .preset = "1000000", .min = 1,
     .help = "The queue is full at this size, at its storage's size, or at its share of "
             "`service.memory_budget`."},
    {SETTING("sizer", SETTING_ENUM, struct queue_settings, sizer), .preset = "requests",
     .choices = (const char *const[]){"requests", "items", "bytes", NULL},
     .help = "The unit of `queue_size`."},
    {SETTING("block_on_overflow", SETTING_BOOL, struct queue_settings, block_on_overflow), .preset = "false",
     .help = "A full queue pushes back on senders, but its oldest become dead letters while its backend is "
             "down and another exporter of the pipeline works. "
             "`true` makes it push back then too."},
    {SETTING("wait_for_result", SETTING_BOOL, struct queue_settings, wait_for_result), .preset = "false",
     .help = "Acknowledges a sender only once the backend has its data, and asks it to retry if one attempt "
             "fails. The default for `kafka` is `true`. It has no effect with a named `storage`, or behind "
             "`correlate` "
             "or `aggregate`."},
    {SETTING("storage", SETTING_EXTENSION, struct queue_settings, storage),
     .choices = (const char *const[]){"file_storage", NULL},
     .help = "A `file_storage` to keep the queue in, or `none` for memory alone. Unset, it lies in the "
             "gateway's state folder. A sender is acknowledged once its data is committed."},
    {0},
};
static const struct setting_group queue_group = {queue_rows, sizeof(struct queue_settings), NULL};

static const struct setting retry_rows[] = {
    {SETTING("enabled", SETTING_BOOL, struct retry_settings, enabled), .preset = "true",
     .help = "Whether a request is sent again after a failure that may pass."},
    {SETTING("initial_interval", SETTING_DURATION, struct retry_settings, initial_interval_ns),
     .preset = "1s", .min = NS_PER_MS,
     .help = "The wait after the first failure, unless the backend asks for a longer one."},
    {SETTING("max_interval", SETTING_DURATION, struct retry_settings, max_interval_ns), .preset = "30s",
     .min = NS_PER_MS, .max = 86400 * NS_PER_S, .help = "The longest wait."},
    {SETTING("max_elapsed_time", SETTING_DURATION, struct retry_settings, max_elapsed_ns), .preset = "0s",
     .help = "A request is given up this long after its first attempt. 0 means never. Data from `kafka` or "
             "`jfr_files` is never given up."},
    {SETTING("multiplier", SETTING_DOUBLE, struct retry_settings, multiplier), .preset = "1.5", .min = 1,
     .max = 100, .help = "How much each wait grows."},
    {SETTING("randomization_factor", SETTING_DOUBLE, struct retry_settings, randomization_factor),
     .preset = "0.5", .max = 1, .help = "The part by which a wait may be shorter or longer."},
    {0},
};
static const struct setting_group retry_group = {retry_rows, sizeof(struct retry_settings), NULL};

static const struct setting delivery_rows[] = {
    {SETTING("sending_queue", SETTING_GROUP, struct delivery_settings, queue), .group = &queue_group},
    {SETTING("retry_on_failure", SETTING_GROUP, struct delivery_settings, retry), .group = &retry_group},
    {0},
};
const struct setting_group delivery_group = {delivery_rows, sizeof(struct delivery_settings), NULL};
