#include "store/salvage/damaged_file.h"

#include "store/format/format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* From SQLite's file format. An overflow page starts with the next one's number, and so, below 64 GiB, with
 * 0. */
#define TABLE_LEAF_PAGE 0x0d
#define OVERFLOW_PAGE 0x00
#define PAGE_COUNT_OFFSET 28 /* It lies in the header. With 0 there, SQLite goes by the file's size. */

static sqlite3_file *handle_of(struct database *database) {
    sqlite3_file *handle = NULL;
    sqlite3_file_control(database->db, "main", SQLITE_FCNTL_FILE_POINTER, &handle);
    return handle;
}

static int read_watched(sqlite3_file *handle, void *into, int size, sqlite3_int64 offset) {
    struct damaged_file *file = (struct damaged_file *)handle->pMethods;
    uint8_t *page = into;
    bool is_page = size == store_format.page_size;
    if (is_page && !offset && file->sound) {
        int code = file->sound->pMethods->xRead(file->sound, into, size, 0);
        memset(page + PAGE_COUNT_OFFSET, 0, sizeof(uint32_t));
        return code;
    }
    int code = file->real_methods->xRead(handle, into, size, offset);
    if (code != SQLITE_OK || !is_page || !offset) return code;
    interior_pages_repair(&file->interior_pages, (uint32_t)(offset / size + 1), page);
    if (page[0] == TABLE_LEAF_PAGE) file->last_leaf = file->offsets.count;
    if ((page[0] == TABLE_LEAF_PAGE || page[0] == OVERFLOW_PAGE) && !VECTOR_PUSH(&file->offsets, offset))
        return SQLITE_IOERR_NOMEM;
    return code;
}

/* A writer that waited for the lock may find that the salvage is over, and the file gone. */
static bool lock(struct damaged_file *file, const char *path, struct error *err) {
    file->fd = open(path, O_RDWR | O_CLOEXEC);
    if (file->fd < 0) return error_errno(err, "cannot open it");
    if (!flock(file->fd, LOCK_EX | LOCK_NB) && !access(path, F_OK)) return true;
    if (errno != EWOULDBLOCK && errno != ENOENT) return error_errno(err, "cannot lock it");
    return error_set(err, ERROR_RETRYABLE, "another writer is salvaging it");
}

static void disconnect(struct damaged_file *file) {
    if (file->real_methods) handle_of(&file->database)->pMethods = file->real_methods;
    file->real_methods = NULL;
    database_close(&file->database);
}

static bool connect_watched(struct damaged_file *file, const char *path, struct error *err) {
    /* The whole path, since SQLite gives some relative names a meaning. */
    char *whole_path = realpath(path, NULL);
    if (!whole_path) return error_errno(err, "cannot open it");
    int code =
        sqlite3_open_v2(whole_path, &file->database.db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL);
    free(whole_path);
    if (code != SQLITE_OK) return database_fail(&file->database, err);
    sqlite3_file *handle = handle_of(&file->database);
    file->real_methods = handle->pMethods;
    file->methods = *handle->pMethods;
    file->methods.xRead = read_watched;
    handle->pMethods = &file->methods;
    /* The pragma lets SQLite read a file that is shorter than its header says. */
    return database_execute(&file->database, "PRAGMA writable_schema = ON", err);
}

static bool has_schema_of(struct database *database, struct database *sound) {
    static const char sql[] = "SELECT group_concat(type || name || tbl_name || sql) FROM sqlite_master";
    struct error ignored;
    struct rows own = rows_begin(database, sql, NULL, &ignored);
    struct rows expected = rows_begin(sound, sql, NULL, &ignored);
    bool is_same =
        rows_next(&own) && rows_next(&expected) && slice_equal(rows_bytes(&own, 0), rows_bytes(&expected, 0));
    rows_end(&own);
    rows_end(&expected);
    return is_same;
}

bool damaged_file_open(struct damaged_file *file, const char *path, struct database *sound,
                       struct error *err) {
    *file = (struct damaged_file){.fd = -1};
    bool ok = lock(file, path, err);
    file->interior_pages.fd = file->fd;
    ok = ok && (interior_pages_load(&file->interior_pages) || error_no_memory(err)) &&
         connect_watched(file, path, err);
    if (ok && !has_schema_of(&file->database, sound)) {
        disconnect(file);
        file->sound = handle_of(sound);
        ok = connect_watched(file, path, err);
    }
    damaged_file_note_jump(file);
    if (!ok) damaged_file_close(file);
    return ok;
}

void damaged_file_close(struct damaged_file *file) {
    disconnect(file);
    if (file->fd >= 0) close(file->fd);
    VECTOR_FREE(&file->interior_pages.links);
    VECTOR_FREE(&file->offsets);
}

void damaged_file_note_row(struct damaged_file *file) {
    file->spent = file->last_leaf;
}

void damaged_file_note_jump(struct damaged_file *file) {
    file->offsets.count = file->last_leaf = file->spent;
}

bool damaged_file_release_pages(struct damaged_file *file, struct error *err) {
    int64_t *offsets = file->offsets.items, page_size = store_format.page_size;
    /* Neighbours go in one call, since a disk whose blocks are larger than a page frees only whole ones. */
    for (size_t first = 0, end; first < file->spent; first = end) {
        end = first + 1;
        while (end < file->spent && offsets[end] == offsets[end - 1] + page_size) end++;
        if (fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offsets[first],
                      (int64_t)(end - first) * page_size))
            return error_errno(err, "cannot free the parts that are copied");
    }
    if (!file->spent) return true;
    file->offsets.count -= file->spent;
    file->last_leaf -= file->spent;
    memmove(offsets, offsets + file->spent, file->offsets.count * sizeof *offsets);
    file->spent = 0;
    return true;
}
