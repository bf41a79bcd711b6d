/* exporters/file/file.c: writes OTLP to a file, or pprof, collapsed stacks or raw JFR to a folder. */
#include "base/file.h"
#include "base/clock.h"
#include "base/compression.h"
#include "base/map.h"
#include "exporters/file/output.h"
#include "exporters/file/records.h"
#include "exporters/otlp_request.h"
#include "formats/jfr/header.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SWEEP_INTERVAL_NS (3600 * NS_PER_S)
#define LONGEST_PATH (PATH_MAX / 2) /* The rest is for the names under it. */

struct file_settings {
    const char *path;
    enum file_format format;
    enum compression compression;
    bool append;
    const struct rotation *rotation;
};

/* Only the one sender thread uses it, once it has started. */
struct file_state {
    int stream_fd; /* If `path` is a pipe or a device; else -1. */
    int cancel_fd;
    int64_t next_sweep_ns;
};

static const struct setting rotation_rows[] = {
    {SETTING("max_megabytes", SETTING_DOUBLE, struct rotation, max_megabytes), .preset = "100",
     .help = "A file is set aside before it grows past this many MiB."},
    {SETTING("max_backups", SETTING_INT, struct rotation, max_backups), .preset = "100",
     .help = "How many older files of one name are kept; 0 for all."},
    {SETTING("max_days", SETTING_INT, struct rotation, max_days), .preset = "0", .max = 36500,
     .help = "Older files are deleted; 0 for never."},
    {SETTING("localtime", SETTING_BOOL, struct rotation, localtime), .preset = "false",
     .help = "Local time in names, not UTC."},
    {0},
};

static bool validate_rotation(void *pointer, struct arena *arena, struct error *err) {
    (void)arena;
    return ((const struct rotation *)pointer)->max_megabytes > 0 ||
           error_set(err, ERROR_INPUT, "max_megabytes: must be above 0");
}

static const struct setting_group rotation_group = {rotation_rows, sizeof(struct rotation),
                                                    validate_rotation};
static const char *const formats[] = {"json", "proto", "pprof", "collapsed", "jfr", NULL};

static const struct setting rows[] = {
    {SETTING("path", SETTING_STRING, struct file_settings, path), .required = true,
     .help = "A file for json and proto, and a folder for the other formats."},
    {SETTING("format", SETTING_ENUM, struct file_settings, format), .choices = formats, .preset = "json",
     .help = "json is an OTLP request a line. proto has each request's size before it. The others hold only "
             "profiles."},
    {SETTING("compression", SETTING_ENUM, struct file_settings, compression),
     .choices = exporter_compressions, .preset = "none",
     .help = "Each record is compressed by itself, so zcat or zstdcat can read a file while it grows."},
    {SETTING("append", SETTING_BOOL, struct file_settings, append), .preset = "true",
     .help = "If false, a json or proto file is emptied when the gateway starts, but not at a reload."},
    {SETTING("rotation", SETTING_SECTION, struct file_settings, rotation), .group = &rotation_group,
     .help = "Without it, files grow and stay for ever."},
    {0},
};

static bool validate(void *pointer, struct arena *arena, struct error *err) {
    (void)arena;
    const struct file_settings *settings = pointer;
    if (!settings->append && file_format_has_folders(settings->format))
        return error_set(err, ERROR_INPUT, "append: a folder is never emptied; use rotation");
    size_t size = strlen(settings->path);
    return (size > 0 && size <= LONGEST_PATH) ||
           error_set(err, ERROR_INPUT, "path: must have 1 to %d bytes", LONGEST_PATH);
}

static unsigned signals_for(const void *settings) {
    return file_format_has_folders(((const struct file_settings *)settings)->format)
               ? SIGNAL_BIT(SIGNAL_PROFILES)
               : SIGNALS_ALL;
}

static enum jfr_form jfr_form(const void *settings) {
    return ((const struct file_settings *)settings)->format == FILE_JFR ? JFR_RAW_ONLY : JFR_DECODED;
}

static bool prepare_folder(const char *path, struct error *err) {
    struct stat status;
    if (!file_make_folders(path, 0755, err)) return false;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return error_set(err, ERROR_INPUT, "%s is a file, but this format needs a folder", path);
    return access(path, W_OK) == 0 || error_errno(err, "cannot write in %s", path);
}

/* Tells whether this process has not written there before. Loop thread. */
static bool is_first_use(const char *path) {
    static struct map used;
    uint64_t key = hash_bytes(slice_of(path));
    return !map_get(&used, key) && map_put(&used, key, 1);
}

static bool start(struct component *self, struct error *err) {
    const struct file_settings *settings = self->settings;
    struct file_state *own = self->state = malloc(sizeof *own);
    if (!own) return error_no_memory(err);
    *own = (struct file_state){.stream_fd = -1, .cancel_fd = -1};
    if (file_format_has_folders(settings->format)) return prepare_folder(settings->path, err);
    struct stat status;
    int fd = output_open(settings->path, false, err);
    if (fd >= 0 && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode)) {
        own->stream_fd = fd;
        return !settings->rotation ||
               error_set(err, ERROR_INPUT, "%s is not a regular file; remove rotation", settings->path);
    }
    if (fd < 0) return false;
    close(fd);
    if (is_first_use(settings->path) && !settings->append && truncate(settings->path, 0) != 0)
        return error_errno(err, "cannot empty %s", settings->path);
    if (settings->format == FILE_JSON && settings->compression == COMPRESSION_NONE)
        output_end_line(settings->path);
    return true;
}

static void destroy(struct component *self) {
    struct file_state *own = self->state;
    if (own && own->stream_fd >= 0) close(own->stream_fd);
    free(own);
}

static bool encode(struct component *self, const struct message *message, struct export_requests *exports,
                   struct error *err) {
    return records_encode(((const struct file_settings *)self->settings)->format, message, exports, err);
}

static const char *encoding_key(const struct component *self) {
    static const char *const keys[] = {"file/json", "file/proto", "file/pprof", "file/collapsed", "file/jfr"};
    return keys[((const struct file_settings *)self->settings)->format];
}

static const char *compression_extension(enum compression compression) {
    return compression == COMPRESSION_GZIP ? ".gz" : compression == COMPRESSION_ZSTD ? ".zst" : "";
}

/* `.json` of out.json, and `.json.gz` of out.json.gz. */
static size_t size_of_extension(const char *path, enum compression compression) {
    struct slice whole = slice_of(path), packed = slice_of(compression_extension(compression));
    struct slice name = slice_skip(whole, slice_find_last(whole, '/') + 1);
    size_t dot =
        slice_find_last(slice_head(name, name.size - (slice_ends_with(name, packed) ? packed.size : 0)), '.');
    if (dot == SLICE_NOT_FOUND) dot = slice_find_last(name, '.');
    return dot == SLICE_NOT_FOUND || dot == 0 ? 0 : name.size - dot;
}

/* A chunk that is still being recorded comes again each time that it has grown. So it has a file of its own,
 * which each version replaces, until the finished chunk joins the recording. */
static bool write_chunk(const struct output *output, const struct jfr_header *header, struct slice record,
                        struct error *err) {
    struct slice whole = slice_of(output->path);
    char path[PATH_MAX];
    struct slice folder = slice_head(whole, slice_find_last(whole, '/'));
    struct slice extension = slice_skip(whole, whole.size - output->extension_size);
    snprintf(path, sizeof path, "%.*s/" GROWING_CHUNK_STEM "%" PRId64 "%.*s", SLICE_ARGS(folder),
             header->start_ns, SLICE_ARGS(extension));
    if (slice_is(whole, path)) return output_replace(output, record, err);
    if (!output_append(output, record, err)) return false;
    unlink(path);
    return true;
}

/* `record` is `plain` after the exporter's compression. */
static bool write_record(const struct component *self, struct slice name, struct slice plain,
                         struct slice record, struct error *err) {
    const struct file_settings *settings = self->settings;
    const struct file_state *own = self->state;
    if (own->stream_fd >= 0) return output_stream(own->stream_fd, record, own->cancel_fd, err);
    char path[PATH_MAX];
    struct output output = {
        .path = settings->path, .rotation = settings->rotation, .is_private = settings->format == FILE_JFR};
    if (name.size) {
        snprintf(path, sizeof path, "%s/%.*s%s", settings->path, SLICE_ARGS(name),
                 compression_extension(settings->compression));
        output.path = path;
    }
    output.extension_size = size_of_extension(output.path, settings->compression);
    struct jfr_header header;
    if (settings->format == FILE_JFR && jfr_header_read(plain, &header, err))
        return write_chunk(&output, &header, record, err);
    /* Two pprofs in one file are not a pprof. */
    return (settings->format == FILE_PPROF ? output_add_file : output_append)(&output, record, err);
}

static void sweep_when_due(struct component *self, void *sender) {
    (void)sender;
    const struct file_settings *settings = self->settings;
    struct file_state *own = self->state;
    if (!settings->rotation || !file_format_has_folders(settings->format) ||
        clock_monotonic_ns() < own->next_sweep_ns)
        return;
    char extension[32];
    snprintf(extension, sizeof extension, "%s%s", file_format_extension(settings->format),
             compression_extension(settings->compression));
    rotation_sweep(settings->path, extension, settings->rotation);
    own->next_sweep_ns = clock_monotonic_ns() + SWEEP_INTERVAL_NS;
}

static void send_export(struct component *self, void *sender, const struct export_request *outgoing,
                        struct send_result *result) {
    const struct file_settings *settings = self->settings;
    if (outgoing->format != settings->format) {
        result->status = SEND_PERMANENT;
        error_set(&result->why, ERROR_INPUT, "it was queued before the format became %s",
                  formats[settings->format]);
        return;
    }
    sweep_when_due(self, sender);
    struct slice plain = outgoing->body->bytes, name = slice_split(&plain, '\0'), record = plain;
    struct buffer packed = {0};
    bool ok = true;
    if (settings->compression != COMPRESSION_NONE) {
        ok = compression_pack(settings->compression, record, &packed, &result->why);
        record = buffer_slice(&packed);
    }
    if (!ok || !write_record(self, name, plain, record, &result->why)) result->status = SEND_RETRY;
    buffer_free(&packed);
}

static void *sender_new(struct component *self, int cancel_fd) {
    struct file_state *own = self->state;
    own->cancel_fd = cancel_fd;
    return own;
}

static const struct exporter_ops ops = {
    .encode = encode,
    .encoding_key = encoding_key,
    .sender_new = sender_new,
    .send = send_export,
    .idle = sweep_when_due,
    .sends_in_order = true,
};

const struct component_type file_exporter = {
    .kind = COMPONENT_EXPORTER,
    .name = "file",
    .help = "Writes OTLP to a file, or pprof, collapsed stacks or raw JFR chunks to a folder.",
    .settings = {rows, sizeof(struct file_settings), validate},
    .signals = SIGNALS_ALL,
    .signals_for = signals_for,
    .jfr_form = jfr_form,
    .start = start,
    .destroy = destroy,
    .exporter = &ops,
};
