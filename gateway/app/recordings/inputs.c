#include "app/recordings/inputs.h"

#include "app/cli/console.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

/* The file exporter writes FOLDER/SERVICE/INSTANCE/recording.jfr, and rotates it to names that begin alike.
 */
#define DEEPEST_FOLDER 3
#define EXPORTED_NAME "recording"
#define LARGEST_PIPED_ZIP (2 * GIB)

struct input_source {
    const char *name;
    int fd;
    zip_file_t *entry;
    uint64_t done, total;
};

static ssize_t read_source(void *context, uint8_t *room, size_t size, struct error *err) {
    struct input_source *source = context;
    ssize_t got;
    if (source->entry) {
        got = zip_fread(source->entry, room, size);
        if (got < 0)
            error_set(err, ERROR_DAMAGED, "the zip data is corrupt (%s); copy it again",
                      zip_file_strerror(source->entry));
    } else {
        while ((got = read(source->fd, room, size)) < 0 && errno == EINTR) {
        }
        if (got < 0) error_errno(err, "cannot read");
    }
    if (got > 0) console_progress(source->name, source->done += (uint64_t)got, source->total);
    return got;
}

static bool report(const struct input_visitor *visitor, const char *name, const struct error *err) {
    visitor->fault(visitor->context, name, err);
    return true;
}

static bool visit_entry(zip_t *archive, zip_uint64_t number, const char *archive_name,
                        const struct input_visitor *visitor) {
    zip_stat_t status;
    struct error err;
    if (zip_stat_index(archive, number, 0, &status) != 0) status = (zip_stat_t){.name = "?"};
    if (slice_ends_with(slice_of(status.name), SLICE("/")) ||
        slice_starts_with(slice_of(status.name), SLICE("__MACOSX/")))
        return true;
    char name[1024];
    snprintf(name, sizeof name, "%s: %s", archive_name, status.name);
    struct input_source source = {
        .name = status.name, .entry = zip_fopen_index(archive, number, 0), .total = status.size};
    if (!source.entry) {
        error_set(&err, ERROR_INPUT, "cannot be unpacked (%s); unzip it first", zip_strerror(archive));
        return report(visitor, name, &err);
    }
    struct stream stream = {.source = read_source, .context = &source};
    bool go_on = visitor->visit(visitor->context, &(struct input){name, &stream, true});
    stream_free(&stream);
    zip_fclose(source.entry);
    return go_on;
}

/* An archive's index is at its end, so one that cannot be seeked is read whole. */
static bool visit_zip(const char *name, struct stream *stream, bool seekable,
                      const struct input_visitor *visitor) {
    zip_error_t fault;
    zip_error_init(&fault);
    struct slice whole = seekable ? SLICE("") : stream_fill(stream, LARGEST_PIPED_ZIP);
    zip_source_t *source = seekable ? zip_source_file_create(name, 0, -1, &fault)
                                    : zip_source_buffer_create(whole.data, whole.size, 0, &fault);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &fault) : NULL;
    bool go_on = true;
    for (zip_int64_t i = 0; go_on && archive && i < zip_get_num_entries(archive, 0); i++)
        go_on = visit_entry(archive, (zip_uint64_t)i, name, visitor);
    if (archive) {
        zip_discard(archive);
    } else {
        struct error err;
        error_set(&err, ERROR_INPUT,
                  "the zip archive is cut or corrupt (%s); copy it again, or repair it with zip -FF",
                  zip_error_strerror(&fault));
        report(visitor, name, &err);
        zip_source_free(source);
    }
    zip_error_fini(&fault);
    return go_on;
}

static bool visit_file(const char *path, const struct input_visitor *visitor) {
    bool is_stdin = strcmp(path, "-") == 0;
    struct input_source source = {.name = is_stdin ? "stdin" : path,
                                  .fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC)};
    struct stat status;
    if (source.fd < 0) {
        struct error err;
        error_errno(&err, "cannot open");
        return report(visitor, path, &err);
    }
    bool is_regular = fstat(source.fd, &status) == 0 && S_ISREG(status.st_mode);
    source.total = is_regular ? (uint64_t)status.st_size : 0;
    struct stream stream = {.source = read_source, .context = &source};
    stream_fill(&stream, 1);
    bool go_on = stream.compression == COMPRESSION_ZIP
                     ? visit_zip(source.name, &stream, is_regular && !is_stdin, visitor)
                     : visitor->visit(visitor->context, &(struct input){source.name, &stream, false});
    stream_free(&stream);
    if (!is_stdin) close(source.fd);
    return go_on;
}

/* JDK 8 and 11 call the chunk that they are writing `.part`. */
static bool names_a_recording(const char *name) {
    static const char *const endings[] = {".jfr", ".jfr.gz", ".jfr.zst", ".jfr.lz4", ".jfr.zip", ".part"};
    for (size_t i = 0; name[0] != '.' && i < COUNT_OF(endings); i++)
        if (slice_ends_with(slice_of(name), slice_of(endings[i]))) return true;
    return false;
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void visit_folder(const char *path, const struct input_visitor *visitor) {
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    struct error err;
    bool go_on = true, found = false;
    for (FTSENT *entry; go_on && walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && entry->fts_level == DEEPEST_FOLDER) fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_DNR) {
            errno = entry->fts_errno;
            error_errno(&err, "cannot list");
            found = report(visitor, entry->fts_path, &err);
        }
        if (entry->fts_info != FTS_F || !names_a_recording(entry->fts_name)) continue;
        found = true;
        go_on = visit_file(entry->fts_path, visitor);
    }
    if (walk) fts_close(walk);
    if (found) return;
    error_set(&err, ERROR_INPUT,
              "no .jfr file is in this folder or up to two levels below it; name other files one by one");
    report(visitor, path, &err);
}

static struct slice decoded_name(struct arena *arena, const FTSENT *entry) {
    struct buffer name = {0};
    percent_decode(&name, slice_of(entry->fts_name), false);
    struct slice kept = arena_copy(arena, buffer_slice(&name));
    arena->failed |= name.failed;
    buffer_free(&name);
    return kept;
}

bool inputs_list_exported_jvms(const char *argument, struct arena *arena, struct exported_jvms *jvms) {
    char *roots[] = {(char *)argument, NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    size_t first = jvms->list.count;
    bool is_exported = true;
    for (FTSENT *entry; is_exported && walk && !arena->failed && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && entry->fts_level == DEEPEST_FOLDER) fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_DNR) is_exported = false; /* Reading the whole folder reports that. */
        if (entry->fts_info != FTS_F || !names_a_recording(entry->fts_name)) continue;
        is_exported = entry->fts_level == DEEPEST_FOLDER &&
                      slice_starts_with(slice_of(entry->fts_name), SLICE(EXPORTED_NAME));
        FTSENT *instance = entry->fts_parent;
        if (!is_exported || instance->fts_number++) continue;
        struct exported_jvm jvm = {arena_text(arena, slice_from(entry->fts_path, instance->fts_pathlen)),
                                   decoded_name(arena, instance->fts_parent)};
        arena->failed |= !VECTOR_PUSH(&jvms->list, jvm);
    }
    if (walk) fts_close(walk);
    if (!is_exported) jvms->list.count = first;
    return jvms->list.count > first;
}

void inputs_visit(const char *argument, const struct input_visitor *visitor) {
    struct stat status;
    if (strcmp(argument, "-") != 0 && stat(argument, &status) == 0 && S_ISDIR(status.st_mode)) {
        visit_folder(argument, visitor);
    } else {
        visit_file(argument, visitor);
    }
}
