#include "store/format/key_index.h"

#include "base/log.h"
#include "model/dictionary.h"

#define GROUP_BLOCKS 256
#define PARTS 256

static int compare_keys(const void *a, const void *b) {
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

#define SORT_UNIQUE(vector, compare)                                                                         \
    do {                                                                                                     \
        size_t kept = 0;                                                                                     \
        VECTOR_SORT(vector, compare);                                                                        \
        VECTOR_EACH(item, vector)                                                                            \
            if (!kept || *item != (vector)->items[kept - 1]) (vector)->items[kept++] = *item;                \
        (vector)->count = kept;                                                                              \
    } while (0)

void keys_add(struct keys *keys, const uint8_t *id, size_t size) {
    if (!id_is_zero(id, size))
        keys->failed |= !VECTOR_PUSH(&keys->list, (uint32_t)hash_stable(slice_from(id, size), 0));
}

struct slice keys_finish(struct keys *keys) {
    SORT_UNIQUE(&keys->list, compare_keys);
    return slice_from(keys->list.items, keys->list.count * sizeof(uint32_t));
}

void row_ids_sort(struct row_ids *ids) {
    SORT_UNIQUE(&ids->list, compare_ids);
}

static bool insert(struct database *database, const char *sql, int64_t id, struct slice words,
                   struct error *err) {
    struct buffer blob = {0};
    bool ok = column_pack_one(words, &blob, err) &&
              database_run(database, sql, PARAMETERS(value_int(id), value_string(buffer_slice(&blob))), err);
    buffer_free(&blob);
    return ok;
}

static uint32_t next_word(struct cursor *words) {
    return (uint32_t)cursor_little_endian(words, sizeof(uint32_t));
}

static bool deal_out(struct database *database, int64_t group, struct buffer parts[PARTS],
                     struct error *err) {
    struct column_reader blob = {0};
    struct rows rows = rows_begin(database, "SELECT id, keys FROM recent_keys WHERE id / 256 = ?",
                                  PARAMETERS(value_int(group)), err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        if (!columns_are_intact(rows_bytes(&rows, 1))) {
            log_warn(NULL,
                     "the store's index of one block is damaged; its trace and span IDs no longer find it");
            continue;
        }
        ok = column_reader_unpack(&blob, rows_bytes(&rows, 1), COLUMNS_ALL, err);
        while (cursor_left(&blob.columns[0])) {
            uint32_t key = next_word(&blob.columns[0]), entry = key << 8 | (uint8_t)rows_number(&rows, 0);
            buffer_append(&parts[key >> 24], slice_from(&entry, sizeof entry));
        }
    }
    column_reader_free(&blob);
    return rows_end(&rows) && ok;
}

static bool sort_group(struct database *database, int64_t group, struct error *err) {
    struct buffer parts[PARTS] = {0};
    bool ok = deal_out(database, group, parts, err);
    for (int64_t part = 0; part < PARTS; part++) {
        if (ok && parts[part].failed) ok = error_no_memory(err);
        if (ok && parts[part].size)
            ok = insert(database, "INSERT OR REPLACE INTO sorted_keys VALUES (?, ?)", group * PARTS + part,
                        buffer_slice(&parts[part]), err);
        buffer_free(&parts[part]);
    }
    return ok && database_run(database, "DELETE FROM recent_keys WHERE id / 256 = ?",
                              PARAMETERS(value_int(group)), err);
}

bool key_index_bytes_to_sort(struct database *database, int64_t block, int64_t *bytes, struct error *err) {
    return database_ask(database, "SELECT sum(length(keys)) FROM recent_keys WHERE id < ?",
                        PARAMETERS(value_int(block / GROUP_BLOCKS * GROUP_BLOCKS)), bytes, err);
}

bool key_index_add(struct database *database, int64_t block, struct slice keys, struct error *err) {
    int64_t oldest;
    if (!database_ask(database, "SELECT min(id) FROM recent_keys", NULL, &oldest, err)) return false;
    if (oldest && oldest / GROUP_BLOCKS < block / GROUP_BLOCKS &&
        !sort_group(database, oldest / GROUP_BLOCKS, err))
        return false;
    return !keys.size ||
           insert(database, "INSERT OR REPLACE INTO recent_keys VALUES (?, ?)", block, keys, err);
}

bool key_index_forget_before(struct database *database, int64_t block, struct error *err) {
    return database_run(database, "DELETE FROM recent_keys WHERE id < ?", PARAMETERS(value_int(block)),
                        err) &&
           database_run(database, "DELETE FROM sorted_keys WHERE id < ?",
                        PARAMETERS(value_int(block / GROUP_BLOCKS * PARTS)), err);
}

static bool is_sought(const struct keys *keys, uint32_t key) {
    const uint32_t *items = keys->list.items;
    if (keys->list.count > 8) return bsearch(&key, items, keys->list.count, sizeof key, compare_keys);
    bool found = false;
    for (size_t i = 0; i < keys->list.count; i++) found |= items[i] == key;
    return found;
}

static bool search_rows(struct key_search *search, const char *sql, int64_t parameter, bool are_sorted,
                        struct error *err) {
    struct rows rows = rows_begin(search->database, sql, PARAMETERS(value_int(parameter)), err);
    bool ok = true;
    while (ok && (ok = search->may_go_on(search->context, err)) && rows_next(&rows)) {
        int64_t id = rows_number(&rows, 0);
        if (!column_reader_unpack(&search->blob, rows_bytes(&rows, 1), COLUMNS_ALL, err)) {
            ok = err->kind == ERROR_DAMAGED;
            search->damage++;
        }
        for (struct cursor words = search->blob.columns[0]; ok && cursor_left(&words);) {
            uint32_t word = next_word(&words);
            if (is_sought(&search->keys, are_sorted ? (uint32_t)id << 24 | word >> 8 : word))
                ok = VECTOR_PUSH(&search->blocks.list, are_sorted ? id - id % PARTS + (uint8_t)word : id) ||
                     error_no_memory(err);
        }
    }
    if (rows_end(&rows)) return ok;
    search->damage++;
    return err->kind == ERROR_DAMAGED;
}

static bool search_group(struct key_search *search, int64_t group, struct error *err) {
    int64_t last_part = -1;
    VECTOR_EACH(key, &search->keys.list) {
        int64_t part = *key >> 24;
        if (part != last_part && !search_rows(search, "SELECT id, keys FROM sorted_keys WHERE id = ?",
                                              group * PARTS + part, true, err))
            return false;
        last_part = part;
    }
    return true;
}

bool key_index_find(struct key_search *search, struct error *err) {
    keys_finish(&search->keys);
    /* The recent rows come first, since the writer may sort them meanwhile. */
    bool ok = (!search->keys.failed || error_no_memory(err)) &&
              search_rows(search, "SELECT id, keys FROM recent_keys WHERE id > ?", 0, false, err);
    /* The answer is 1 more than the group, since 0 stands for none. */
    for (int64_t next = 0; ok;) {
        int64_t first = next * PARTS;
        ok = database_ask(search->database,
                          "SELECT id / 256 + 1 FROM sorted_keys WHERE id >= ? ORDER BY id LIMIT 1",
                          PARAMETERS(value_int(first)), &next, err);
        if (next <= first / PARTS || next > INT64_MAX / PARTS) break;
        ok = ok && search_group(search, next - 1, err);
    }
    column_reader_free(&search->blob);
    row_ids_sort(&search->blocks);
    VECTOR_FREE(&search->keys.list);
    return ok;
}
