/* extensions/file_storage.c: a folder for durable queues, and for the journal. */
#include "base/clock.h"
#include "pipeline/api/component.h"
#include "pipeline/storage/storage.h"

static const struct setting rows[] = {
    {SETTING("directory", SETTING_STRING, struct storage_settings, directory), .preset = "/var/lib/profgate",
     .help = "The folder, on a local file system. One gateway at a time may use it."},
    {SETTING("create_directory", SETTING_BOOL, struct storage_settings, create_directory), .preset = "true",
     .help = "Whether a folder that is not there is made."},
    {SETTING("fsync", SETTING_BOOL, struct storage_settings, fsync), .preset = "true",
     .help = "Whether a commit waits for the disk. Without that, data outlasts a crash of the gateway, but "
             "not of the machine."},
    {SETTING("timeout", SETTING_DURATION, struct storage_settings, timeout_ns), .preset = "1s",
     .max = 600 * NS_PER_S, .help = "How long a start waits for another gateway to let go of the folder."},
    {SETTING("max_size", SETTING_SIZE, struct storage_settings, max_size), .preset = "1GiB", .min = 64 * KIB,
     .help = "With this much data stored, receivers push back."},
    {0},
};

static bool start(struct component *self, struct error *err) {
    return (self->state = storage_open(self->loop, self->settings, self->id, err));
}

static void destroy(struct component *self) {
    storage_release(self->state);
}

static void collect(struct component *self, struct metrics_page *page) {
    storage_collect(self->state, page);
}

const struct component_type file_storage_extension = {
    .kind = COMPONENT_EXTENSION,
    .name = "file_storage",
    .help = "Keeps the queues of the exporters that name it in `sending_queue.storage`, with the requests "
            "that processors still hold, in a folder and a size of your choice.",
    .settings = {rows, sizeof(struct storage_settings), NULL},
    .start = start,
    .destroy = destroy,
    .collect = collect,
};
