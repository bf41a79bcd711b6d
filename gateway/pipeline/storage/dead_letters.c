#include "pipeline/storage/dead_letters.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/wire.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A letter is this line, which holds the format's version, and then a protobuf message. */
#define MAGIC "profgate dead letter 1\n"
#define SUFFIX ".letter"
#define BLOCK_SIZE (4 * KIB)
#define RECOUNT_NS (10 * NS_PER_S)

enum letter_field {
    SIGNAL = 1,
    ITEM_KIND,
    ITEMS,
    FORMAT,
    STORED_NS,
    EXPORTER,
    TENANT,
    REASON,
    BODY,
    CHECKSUM,
    KIND
};

/* What each folder holds, so that most letters need no listing. */
static struct tally {
    uint64_t folder_hash;
    size_t bytes;
    int64_t counted_ns;
} tallies[8];
static pthread_mutex_t tallies_lock = PTHREAD_MUTEX_INITIALIZER;

static size_t size_on_disk(size_t size) {
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

static int is_letter(const struct dirent *entry) {
    return slice_ends_with(slice_of(entry->d_name), SLICE(SUFFIX));
}

bool dead_letters_each(const char *folder, void (*visit)(void *context, const char *path), void *context,
                       struct error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_letter, alphasort);
    if (count < 0) return errno == ENOENT || error_errno(err, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
        visit(context, path);
    }
    free(entries);
    return true;
}

struct trimming {
    size_t bytes, target, removed;
};

static size_t letter_size(const char *path) {
    struct stat status;
    return stat(path, &status) ? 0 : size_on_disk((size_t)status.st_size);
}

static void count_letter(void *context, const char *path) {
    ((struct trimming *)context)->bytes += letter_size(path);
}

static void trim_letter(void *context, const char *path) {
    struct trimming *trimming = context;
    if (trimming->bytes <= trimming->target) return;
    size_t size = letter_size(path);
    if (unlink(path)) return;
    trimming->bytes -= MIN(size, trimming->bytes);
    trimming->removed++;
}

static bool make_room(const char *folder, size_t max_size, size_t size, size_t *removed, struct error *err) {
    uint64_t hash = hash_bytes(slice_of(folder));
    struct tally *tally = &tallies[hash % COUNT_OF(tallies)];
    int64_t now_ns = clock_monotonic_ns();
    if (tally->folder_hash != hash || tally->bytes + size > max_size ||
        now_ns - tally->counted_ns > RECOUNT_NS) {
        struct trimming trimming = {.target = (max_size - size) / 10 * 9};
        if (!dead_letters_each(folder, count_letter, &trimming, err)) return false;
        if (trimming.bytes + size > max_size && !dead_letters_each(folder, trim_letter, &trimming, err))
            return false;
        *tally = (struct tally){hash, trimming.bytes, now_ns};
        *removed = trimming.removed;
    }
    tally->bytes += size;
    return true;
}

static void encode(const struct dead_letter *letter, struct buffer *out) {
    const struct record *record = &letter->record;
    buffer_text(out, MAGIC);
    wire_write_varint(out, SIGNAL, (uint64_t)record->signal);
    wire_write_varint(out, ITEM_KIND, (uint64_t)record->item_kind);
    wire_write_varint(out, ITEMS, (uint64_t)record->items);
    wire_write_varint(out, FORMAT, (uint64_t)record->format);
    wire_write_varint(out, STORED_NS, (uint64_t)record->stored_ns);
    wire_write_bytes(out, EXPORTER, record->owner);
    wire_write_bytes(out, TENANT, record->tenant);
    wire_write_bytes(out, REASON, letter->reason);
    wire_write_bytes(out, BODY, record->body);
    if (record->kind != RECORD_EXPORT) wire_write_varint(out, KIND, (uint64_t)record->kind);
    wire_write_fixed64(out, CHECKSUM, record_checksum(record));
}

bool dead_letters_add(const char *folder, size_t max_size, const struct dead_letter *letter, size_t *removed,
                      struct error *err) {
    struct buffer bytes = {0};
    encode(letter, &bytes);
    size_t size = size_on_disk(bytes.size);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%019" PRId64 "-%08" PRIx32 SUFFIX, folder, letter->record.stored_ns,
             (uint32_t)random_number());
    *removed = 0;
    bool ok = !bytes.failed || error_no_memory(err);
    if (ok && size > max_size)
        ok = error_set(err, ERROR_TOO_LARGE, "it is larger than service.dead_letters.max_size, %s",
                       size_text(max_size).text);
    pthread_mutex_lock(&tallies_lock);
    ok = ok && file_make_folders(folder, 0700, err) && make_room(folder, max_size, size, removed, err) &&
         file_replace(path, buffer_slice(&bytes), 0600, err);
    pthread_mutex_unlock(&tallies_lock);
    buffer_free(&bytes);
    return ok;
}

bool dead_letter_read(const char *path, struct buffer *storage, struct dead_letter *letter,
                      struct error *err) {
    if (!file_read(path, GIB, storage, err)) return false;
    if (!slice_starts_with(buffer_slice(storage), SLICE(MAGIC)))
        return error_set(err, ERROR_INPUT, "%s is not a dead letter, or is from a newer profgate", path);
    *letter = (struct dead_letter){.record.kind = RECORD_EXPORT};
    struct record *record = &letter->record;
    uint64_t checksum = 0;
    struct cursor in = cursor_over(slice_skip(buffer_slice(storage), strlen(MAGIC)));
    for (struct wire_field field; wire_next(&in, &field);) {
        switch (field.tag >> 3) {
        case SIGNAL: record->signal = (int64_t)field.value; break;
        case ITEM_KIND: record->item_kind = (int64_t)field.value; break;
        case ITEMS: record->items = (int64_t)field.value; break;
        case FORMAT: record->format = (int64_t)field.value; break;
        case STORED_NS: record->stored_ns = (int64_t)field.value; break;
        case EXPORTER: record->owner = field.bytes; break;
        case TENANT: record->tenant = field.bytes; break;
        case REASON: letter->reason = field.bytes; break;
        case BODY: record->body = field.bytes; break;
        case KIND: record->kind = (int64_t)field.value; break;
        case CHECKSUM: checksum = field.value; break;
        default: break;
        }
    }
    return (!in.failed && checksum == record_checksum(record)) ||
           error_set(err, ERROR_DAMAGED, "%s is cut or damaged", path);
}
