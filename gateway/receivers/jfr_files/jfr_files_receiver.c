/* receivers/jfr_files/jfr_files_receiver.c: reads the recordings in a folder as they are written.
 * A round scans the folder, then sends one chunk at a time until all is read or the pipelines push back.
 * An upload's parameters are two lines: `first_size inner_offset until_ns`, and a query of resource
 * attributes. Its body starts with `first_size` bytes of the recording's first chunk. */
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "net/loop.h"
#include "receivers/jfr_files/follow.h"
#include "receivers/jfr_files/watch.h"
#include "receivers/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define SENDER "files"
#define LOOKS_IN_A_TURN 64 /* Then the loop serves the network. */

enum start_at { START_AT_BEGINNING, START_AT_END };

struct files_settings {
    const char *directory, *state_file, *tenant;
    struct setting_strings include;
    struct setting_map resource;
    int start_at;
    int64_t poll_interval_ns, max_chunk_size;
    struct recording_settings recording;
};

struct files {
    struct component *self;
    const struct files_settings *settings;
    struct places *places;
    struct watch watch;
    struct timer *timer; /* NULL once stopped. */
    size_t position;     /* In this round. */
    bool in_round, skipping;
    int64_t round_start_ns;
    struct advance *sent; /* Its response is awaited. No scan runs meanwhile. */
    const char *sent_path;
};

static const struct setting rows[] = {
    {SETTING("directory", SETTING_STRING, struct files_settings, directory), .required = true,
     .help = "The folder to watch, with its direct subfolders: a JDK's repository, or wherever recordings "
             "are put."},
    {SETTING("include", SETTING_STRINGS, struct files_settings, include),
     .preset = "['*.jfr', '*.jfr.gz', '*.jfr.zst', '*.jfr.lz4']",
     .help = "Patterns, as in a shell, for the names of the files to read."},
    {SETTING("resource", SETTING_MAP, struct files_settings, resource),
     .help = "Resource attributes, such as service.name. A subfolder's name is the service.instance.id of "
             "its files, unless that is set here."},
    {SETTING("tenant", SETTING_STRING, struct files_settings, tenant), .help = "The tenant of what is read."},
    {SETTING("poll_interval", SETTING_DURATION, struct files_settings, poll_interval_ns), .preset = "10s",
     .min = 10 * NS_PER_MS,
     .help = "How often the folder is looked at, and so how long a profile of a running JVM is."},
    {SETTING("start_at", SETTING_ENUM, struct files_settings, start_at), .preset = "beginning",
     .choices = (const char *const[]){"beginning", "end", NULL},
     .help = "Whether the very first start reads what is there already."},
    {SETTING("state_file", SETTING_STRING, struct files_settings, state_file),
     .help = "Where it remembers its place. Without it, a hidden file in the directory."},
    {SETTING("max_chunk_size", SETTING_SIZE, struct files_settings, max_chunk_size), .preset = "128MiB",
     .min = 1, .max = 4 * GIB,
     .help = "A larger chunk is skipped, as is a compressed file that unpacks to more."},
    {.type = SETTING_INLINE, .offset = offsetof(struct files_settings, recording), .group = &recording_group},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    struct tenant tenant;
    return tenant_set(&tenant, slice_of(((const struct files_settings *)settings)->tenant), err) ||
           error_wrap(err, "tenant");
}

static void write_pair(struct buffer *out, struct slice key, struct slice value) {
    percent_encode(out, key);
    buffer_byte(out, '=');
    percent_encode(out, value);
    buffer_byte(out, '&');
}

static void write_parameters(const struct files *files, const struct watched *file,
                             const struct follow_step *step, struct buffer *out) {
    buffer_printf(out, "%" PRIu64 " %" PRIu64 " %" PRId64 " %d\n", step->first_size, step->from.inner_offset,
                  step->from.until_ns, step->kind == STEP_LIVE);
    if (file->folder.size) write_pair(out, SLICE("service.instance.id"), file->folder);
    struct setting_map resource = files->settings->resource;
    for (size_t i = 0; i < resource.count; i++)
        write_pair(out, slice_of(resource.items[i].key), slice_of(resource.items[i].value));
}

static bool parse(struct component *self, const struct ingest_request *incoming,
                  struct parse_context *parsing, struct error *err) {
    const struct files_settings *own = self->settings;
    struct jfr_options options = own->recording.options;
    struct slice query = buffer_slice(&incoming->parameters), bytes = {0};
    int64_t first_size = 0, offset = 0;
    text_parse_integer(slice_split(&query, ' '), &first_size);
    text_parse_integer(slice_split(&query, ' '), &offset);
    text_parse_integer(slice_split(&query, ' '), &options.resume_ns);
    options.is_growing = slice_is(slice_split(&query, '\n'), "1");
    options.resume_offset = (uint64_t)offset;
    options.first_chunk = slice_head(buffer_slice(&incoming->body), (size_t)first_size);
    struct slice packed = slice_skip(buffer_slice(&incoming->body), (size_t)first_size);
    struct resource *resource = recording_resource(query, err);
    if (!resource) return false;
    struct error damage;
    bool whole =
        parse_unpack(parsing, COMPRESSION_NONE, packed, (size_t)own->max_chunk_size, &bytes, &damage);
    if (!whole && damage.kind == ERROR_TOO_LARGE) error_wrap(&damage, "max_chunk_size");
    struct received_recording recording = {.bytes = bytes, .damage = whole ? NULL : &damage};
    bool ok = recording_emit(&own->recording, &options, parsing, resource, &recording, err);
    resource_release(resource);
    return ok;
}

static void end_round(struct files *files) {
    files->in_round = files->skipping = false;
    places_save(files->places);
    timer_once(files->timer,
               files->round_start_ns + files->settings->poll_interval_ns - clock_monotonic_ns());
}

static bool will_pass(const struct response *response) {
    return response->status == RESPONSE_THROTTLED || response->status == RESPONSE_UNAVAILABLE ||
           response->status == RESPONSE_NO_PIPELINE;
}

static void on_response(void *context, const struct response *response) {
    struct files *files = context;
    if (will_pass(response)) advance_undo(files->sent);
    files->sent = NULL;
    if (!files->timer) return;
    if (will_pass(response))
        files->position = SIZE_MAX;
    else if (response->status != RESPONSE_OK)
        log_warn(files->self->id, "%s: %s", files->sent_path, response->text);
    timer_once(files->timer, 0);
}

enum outcome { LOOK_AGAIN, LOOK_AT_NEXT, LOOK_LATER };

static enum outcome pass_over(struct files *files, const struct watched *file, const struct follow_step *step,
                              const char *why) {
    struct advance *advance = advance_begin(files->places, file->recording, step->to);
    if (!advance) return LOOK_LATER;
    advance_settle(advance);
    if (!why) return LOOK_AGAIN;
    struct error report;
    error_set(&report, ERROR_INPUT, "%s: skipped %" PRIu64 " bytes at offset %" PRIu64 ": %s", file->path,
              step->size, step->offset, why);
    receiver_refused(files->self, SIGNAL_PROFILES, SENDER, report.text);
    return LOOK_AGAIN;
}

static enum outcome send_step(struct files *files, const struct watched *file,
                              const struct follow_step *step) {
    struct response refusal;
    struct error err;
    struct tenant tenant;
    if (!tenant_set(&tenant, slice_of(files->settings->tenant), &err))
        return pass_over(files, file, step, err.text);
    struct ingest_head head = {.signal = SIGNAL_PROFILES,
                               .sender = SENDER,
                               .tenant = &tenant,
                               .size = step->first_size + step->size};
    struct ingest_request *incoming = ingest_begin(files->self, head, &refusal);
    if (!incoming) return will_pass(&refusal) ? LOOK_LATER : pass_over(files, file, step, refusal.text);
    write_parameters(files, file, step, &incoming->parameters);
    incoming->order_key = hash_bytes(file->folder);
    bool ok = follow_read(file->fd, step, &incoming->body, &err) &&
              ((!incoming->parameters.failed &&
                (files->sent = advance_begin(files->places, file->recording, step->to))) ||
               error_no_memory(&err));
    if (!ok) {
        log_warn(files->self->id, "%s: %s", file->path, err.text);
        ingest_cancel(incoming);
        return LOOK_AT_NEXT;
    }
    files->sent_path = file->path;
    ingest_on_settled(incoming, advance_settle, files->sent);
    ingest_submit(incoming, on_response, files);
    return step->kind == STEP_LIVE ? LOOK_AT_NEXT : LOOK_AGAIN;
}

static enum outcome leave(struct files *files, struct watched *file, const struct follow_step *step,
                          const struct stat *status) {
    uint64_t read = step->offset + step->from.inner_offset;
    if (step->kind == STEP_WAIT && file->is_gone && read < (uint64_t)status->st_size)
        log_warn(files->self->id,
                 "%s was removed with %" PRIu64 " bytes of an unfinished chunk, which cannot be read",
                 file->path, (uint64_t)status->st_size - read);
    file->is_read = step->kind == STEP_NONE;
    if (file->is_read || file->is_gone) watched_close(file);
    return LOOK_AT_NEXT;
}

static enum outcome look_at(struct files *files, struct watched *file) {
    if (file->is_read || (file->is_gone && file->fd < 0)) return LOOK_AT_NEXT;
    struct stat status;
    if (file->fd < 0) file->fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0 || fstat(file->fd, &status) != 0) {
        if (errno != ENOENT) log_warn(files->self->id, "cannot read %s: %s", file->path, strerror(errno));
        return LOOK_AT_NEXT;
    }
    file->recording = follow_identify(file->fd, &status, file->folder);
    struct follow_step step = {.kind = STEP_WAIT};
    if (file->recording) step = follow_plan(file->fd, &status, places_get(files->places, file->recording));
    /* A compressed file does not say whether it is complete. */
    bool is_still = file->is_gone || (file->is_still && status.st_size == file->status.st_size);
    if (step.kind == STEP_PACKED && !files->skipping && !is_still) {
        watched_close(file);
        return LOOK_AT_NEXT;
    }
    if (step.kind == STEP_NONE || step.kind == STEP_WAIT) return leave(files, file, &step, &status);
    if (files->skipping) return pass_over(files, file, &step, NULL);
    if (step.kind == STEP_RUBBISH) return pass_over(files, file, &step, "they are no JFR chunk");
    if (step.size > (uint64_t)files->settings->max_chunk_size)
        return pass_over(files, file, &step, "they are more than max_chunk_size");
    if (step.first_size > (uint64_t)files->settings->max_chunk_size) step.first_size = 0;
    return send_step(files, file, &step);
}

static void begin_round(struct files *files) {
    files->in_round = true;
    files->position = 0;
    files->round_start_ns = clock_monotonic_ns();
    struct error err;
    if (!watch_scan(&files->watch, files->settings->directory, files->settings->include, &err))
        log_warn(files->self->id, "%s", err.text);
    VECTOR_EACH(file, &files->watch.files) places_get(files->places, file->recording);
}

static void go_on(void *context) {
    struct files *files = context;
    if (!files->in_round) begin_round(files);
    for (int looks = 0; files->position < files->watch.files.count; looks++) {
        if (looks == LOOKS_IN_A_TURN) {
            timer_once(files->timer, NS_PER_MS);
            return;
        }
        enum outcome outcome = look_at(files, &files->watch.files.items[files->position]);
        if (outcome == LOOK_LATER) files->position = SIZE_MAX;
        if (outcome == LOOK_AT_NEXT) files->position++;
        if (files->sent) return;
    }
    /* Only a whole round shows which recordings are gone. */
    if (files->position != SIZE_MAX) places_end_round(files->places);
    end_round(files);
}

static bool open_places(struct files *files, struct error *err) {
    const struct files_settings *own = files->settings;
    struct buffer path = {0};
    if (own->state_file) {
        buffer_text(&path, own->state_file);
    } else {
        buffer_printf(&path, "%s/.profgate-", own->directory);
        percent_encode(&path, slice_of(files->self->id));
    }
    const char *text = buffer_terminate(&path);
    bool is_new = false;
    if (path.failed)
        error_no_memory(err);
    else
        files->places = places_open(text, files->self->id, &is_new, err);
    files->skipping = is_new && own->start_at == START_AT_END;
    buffer_free(&path);
    return files->places != NULL;
}

static bool start(struct component *self, struct error *err) {
    struct files *files = self->state = malloc(sizeof *files);
    if (!files) return error_no_memory(err);
    *files = (struct files){.self = self, .settings = self->settings};
    if (!open_places(files, err)) return false;
    if (!(files->timer = timer_new(self->loop, go_on, files))) return error_no_memory(err);
    if (access(files->settings->directory, F_OK) != 0)
        log_warn(self->id, "%s does not exist yet; waiting for it", files->settings->directory);
    timer_once(files->timer, 0);
    return true;
}

static void stop(struct component *self) {
    struct files *files = self->state;
    timer_free(files->timer);
    files->timer = NULL;
}

static void destroy(struct component *self) {
    struct files *files = self->state;
    if (!files) return;
    /* Data that a shutdown abandons keeps its reference, so the last release may never come. */
    if (files->places) places_save(files->places);
    places_release(files->places);
    watch_free(&files->watch);
    free(files);
}

const struct component_type jfr_files_receiver = {
    .kind = COMPONENT_RECEIVER,
    .name = "jfr_files",
    .help = "Reads JFR recordings from a folder while they are written, so a JVM needs only "
            "-XX:StartFlightRecording.",
    .settings = {rows, sizeof(struct files_settings), validate},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES),
    .start = start,
    .stop = stop,
    .destroy = destroy,
    .receiver = &(const struct receiver_ops){.parse = parse},
};
