/* exporters/store.c: keeps profiles and traces in the embedded store. */
#include "base/clock.h"
#include "base/log.h"
#include "model/merge.h"
#include "model/units.h"
#include "pipeline/api/exporter.h"
#include "store/format/block.h"
#include "store/write/writer.h"

#include <limits.h>

#define LONGEST_PATH (PATH_MAX / 2)

struct store_settings {
    const char *path;
    struct store_retention retention;
};

static const struct setting retention_rows[] = {
    {SETTING("max_age", SETTING_DURATION, struct store_retention, max_age_ns), .preset = "168h",
     .help = "Data is deleted this long after it arrived; 0 for never."},
    {SETTING("max_size", SETTING_SIZE, struct store_retention, max_size), .preset = "2GiB",
     .help = "The oldest data is deleted to keep all the store's files this small, or smaller if the disk "
             "is; 0 for no limit but the disk."},
    {SETTING("roll_up", SETTING_BOOL, struct store_retention, rolls_up), .preset = "true",
     .help =
         "Keeps totals by minute, version and endpoint, and the slowest and the failed requests, of the data "
         "that is deleted for max_size. With false, all the room goes to whole data."},
    {0},
};

static bool validate_retention(void *pointer, struct arena *arena, struct error *err) {
    (void)arena;
    int64_t max_size = ((const struct store_retention *)pointer)->max_size;
    return !max_size || max_size >= STORE_SMALLEST_SIZE ||
           error_set(err, ERROR_INPUT, "max_size: must be 1MiB or more, or 0 for no limit");
}

static const struct setting_group retention_group = {retention_rows, sizeof(struct store_retention),
                                                     validate_retention};

static const struct setting rows[] = {
    {SETTING("path", SETTING_STRING, struct store_settings, path), .required = true,
     .help = "The SQLite file, on a local disk. It and its folder are made if they are not there."},
    {SETTING("retention", SETTING_GROUP, struct store_settings, retention), .group = &retention_group,
     .help = "Whichever limit is reached first."},
    {0},
};

static bool validate(void *pointer, struct arena *arena, struct error *err) {
    (void)arena;
    size_t size = strlen(((const struct store_settings *)pointer)->path);
    return (size > 0 && size <= LONGEST_PATH) ||
           error_set(err, ERROR_INPUT, "path: must have 1 to %d bytes", LONGEST_PATH);
}

/* The state is the writer. Once it has started, only the one sender thread writes with it. */
static bool start(struct component *self, struct error *err) {
    const struct store_settings *settings = self->settings;
    self->state = store_writer_open(settings->path, settings->retention, self->id, err);
    return self->state;
}

static void destroy(struct component *self) {
    store_writer_close(self->state);
}

/* A relayed pprof keeps its own units, by which no query for its type would find it. */
static bool pack_profiles(const struct message *message, struct buffer *body, struct error *err) {
    if (batch_has_base_units(message->batch))
        return block_encode_batch(message->resource, message->batch, clock_epoch_ns(), body, err);
    struct batch *copy = batch_copy(message->batch);
    if (!copy) return error_no_memory(err);
    VECTOR_EACH(profile, &copy->profiles) profile_use_base_units(&copy->dictionary, *profile);
    bool ok =
        batch_check(copy, err) && block_encode_batch(message->resource, copy, clock_epoch_ns(), body, err);
    batch_release(copy);
    return ok;
}

static bool encode(struct component *self, const struct message *message, struct export_requests *requests,
                   struct error *err) {
    (void)self;
    size_t items = message_items(message);
    bool are_spans = message->payload == PAYLOAD_SPANS, ok = true;
    for (size_t first = 0, count; ok && first < items; first += count) {
        struct buffer body = {0};
        count = are_spans ? MIN(items - first, BLOCK_MOST_SPANS) : items;
        ok = (are_spans ? block_encode_spans(message->resource, message->spans,
                                             (struct span_range){first, count}, &body, err)
                        : pack_profiles(message, &body, err)) &&
             export_requests_add(requests, &body, count, BLOCK_FORMAT_VERSION, err);
        buffer_free(&body);
    }
    return ok;
}

static const char *encoding_key(const struct component *self) {
    (void)self;
    return "store";
}

/* Says whether more is to be done. */
static bool maintain(struct component *self) {
    bool is_behind = false;
    struct error err;
    if (store_writer_maintain(self->state, clock_epoch_ns(), &is_behind, &err)) return is_behind;
    log_warn(self->id, "%s; will try again", err.text);
    return false;
}

static void maintain_for_a_while(struct component *self, void *sender) {
    (void)sender;
    int64_t until_ns = clock_monotonic_ns() + NS_PER_S / 2;
    while (maintain(self) && clock_monotonic_ns() < until_ns) continue;
}

static void add_block(struct component *self, const struct export_request *request,
                      struct send_result *result) {
    if (request->format > BLOCK_FORMAT_VERSION) {
        result->status = SEND_PERMANENT;
        error_set(&result->why, ERROR_INPUT, "a newer profgate queued it; run that one");
    } else if (!store_writer_add(self->state, slice_of(request->tenant.name), request->body->bytes,
                                 clock_epoch_ns(), &result->why)) {
        bool is_for_good = result->why.kind == ERROR_INPUT || result->why.kind == ERROR_TOO_LARGE;
        result->status = is_for_good ? SEND_PERMANENT : SEND_RETRY;
    }
    if (result->status == SEND_OK) maintain(self);
}

/* The queue forgets what is sent, so it must be on the disk first. A backlog shares one sync. */
static void send_blocks(struct component *self, void *sender, const struct export_request *const *requests,
                        size_t count, struct send_result *results) {
    (void)sender;
    for (size_t i = 0; i < count; i++) add_block(self, requests[i], &results[i]);
    struct error why;
    if (store_writer_sync(self->state, &why)) return;
    for (size_t i = 0; i < count; i++)
        if (results[i].status == SEND_OK) results[i] = (struct send_result){.status = SEND_RETRY, .why = why};
}

static void send_block(struct component *self, void *sender, const struct export_request *request,
                       struct send_result *result) {
    send_blocks(self, sender, &request, 1, result);
}

static void collect(struct component *self, struct metrics_page *page) {
    static const struct metric size = {"profgate_store_bytes", "The size of all the store's files.", true};
    static const struct metric limit = {"profgate_store_limit_bytes",
                                        "What the store's files may take: max_size, or less on a small disk.",
                                        true};
    static const struct metric deleted = {"profgate_store_deleted_blocks",
                                          "Chunks and batches of spans that retention deleted.", false};
    static const struct metric duplicates = {"profgate_store_duplicate_blocks",
                                             "Chunks and batches of spans that were stored already.", false};
    static const struct metric rollups = {
        "profgate_store_deleted_rollups",
        "Roll-ups that retention deleted. Each has up to an hour of one type.", false};
    const struct store_figures *own = store_writer_figures(self->state);
    metrics_add(page, &size, NULL, NULL, (double)own->file_size);
    metrics_add(page, &limit, NULL, NULL, (double)own->limit);
    metrics_add(page, &deleted, "limit", "max_age", (double)own->aged_blocks);
    metrics_add(page, &deleted, "limit", "max_size", (double)own->displaced_blocks);
    metrics_add(page, &deleted, "limit", "disk", (double)own->blocks_for_disk);
    metrics_add(page, &duplicates, NULL, NULL, (double)own->duplicate_blocks);
    metrics_add(page, &rollups, NULL, NULL, (double)own->deleted_rollups);
}

static const char *store_path(const struct component *self) {
    return ((const struct store_settings *)self->settings)->path;
}

static const struct exporter_ops ops = {
    .encode = encode,
    .encoding_key = encoding_key,
    .send = send_block,
    .send_many = send_blocks,
    .idle = maintain_for_a_while,
    .store_path = store_path,
    .sends_in_order = true,
};

const struct component_type store_exporter = {
    .kind = COMPONENT_EXPORTER,
    .name = "store",
    .help = "Keeps profiles, traces and the JVMs' memory counters in one SQLite file, for the viewer and "
            "`profgate query`.",
    .settings = {rows, sizeof(struct store_settings), validate},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES),
    .start = start,
    .destroy = destroy,
    .collect = collect,
    .exporter = &ops,
};
