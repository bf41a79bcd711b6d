#include "store/format/redaction.h"

#include "formats/otlp/attributes.h"
#include "store/format/columns.h"
#include "store/format/format.h"

#define SOURCES_A_STEP 32

/* The starts of keys: OpenTelemetry's conventions, and the JVM's own property. So the first
 * stands for process.command, process.command_args and process.command_line. */
static const char *const secret_prefixes[] = {
    "process.command",
    "process.environment_variable",
    "container.command",
    "sun.java.command",
};

bool label_starts_like(struct slice key, const char *prefix) {
    size_t at = 0;
    while (prefix[at] && at < key.size &&
           (key.data[at] == prefix[at] || (key.data[at] == '_' && prefix[at] == '.')))
        at++;
    return !prefix[at];
}

static bool is_secret(struct slice key) {
    for (size_t i = 0; i < COUNT_OF(secret_prefixes); i++)
        if (label_starts_like(key, secret_prefixes[i])) return true;
    return false;
}

bool redaction_apply(struct resource *resource) {
    size_t count = resource->attributes.count;
    for (size_t i = count; i--;)
        if (is_secret(resource->attributes.items[i].key))
            resource_remove(resource, resource->attributes.items[i].key);
    return resource->attributes.count != count;
}

void redaction_write(struct buffer *out, const struct resource *resource) {
    struct resource *copy = resource ? resource_copy(resource) : resource_new();
    if (!copy) {
        out->failed = true;
        return;
    }
    redaction_apply(copy);
    otlp_resource_write(out, copy);
    resource_release(copy);
}

void redaction_rewrite(struct buffer *out, struct slice encoded) {
    struct error err;
    struct resource *resource = otlp_resource_read(encoded, &err);
    if (!resource)
        out->failed = err.kind == ERROR_SYSTEM;
    else if (redaction_apply(resource))
        otlp_resource_write(out, resource);
    resource_release(resource);
}

/* SQLite otherwise leaves the old bytes in the pages that it frees. */
static bool overwrite_source(struct database *database, int64_t id, struct slice resource,
                             struct error *err) {
    struct buffer blob = {0};
    bool ok = column_pack_one(resource, &blob, err) &&
              database_execute(database, "PRAGMA secure_delete = ON", err) &&
              database_run(database, "UPDATE sources SET digest = ?, resource = ? WHERE id = ?",
                           PARAMETERS(value_int((int64_t)hash_stable(resource, 0)),
                                      value_string(buffer_slice(&blob)), value_int(id)),
                           err) &&
              database_execute(database, "PRAGMA secure_delete = FAST", err);
    buffer_free(&blob);
    return ok;
}

/* `clean` stays empty if the source is clean already, or cannot be read. */
static bool read_next_source(struct database *database, int64_t *id, struct buffer *clean,
                             struct error *err) {
    struct rows rows =
        rows_begin(database, "SELECT id, resource FROM sources WHERE id >= ? ORDER BY id LIMIT 1",
                   PARAMETERS(value_int(*id)), err);
    bool has_row = rows_next(&rows);
    struct column_reader blob = {0};
    struct error ignored;
    if (!rows.failed) *id = has_row ? MAX(*id, rows_number(&rows, 0)) : INT64_MAX;
    if (has_row && column_reader_unpack(&blob, rows_bytes(&rows, 1), COLUMN_BIT(RESOURCE_BYTES), &ignored))
        redaction_rewrite(clean, buffer_slice(&blob.bytes));
    column_reader_free(&blob);
    return rows_end(&rows) && (!clean->failed || error_no_memory(err));
}

bool redaction_clean_sources(struct database *database, int64_t *next_id, bool *has_changed,
                             struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < SOURCES_A_STEP && *next_id < INT64_MAX; i++) {
        struct buffer clean = {0};
        ok = read_next_source(database, next_id, &clean, err) &&
             (!clean.size || overwrite_source(database, *next_id, buffer_slice(&clean), err));
        *has_changed |= clean.size > 0;
        if (ok) *next_id = clamped_add(*next_id, 1);
        buffer_free(&clean);
    }
    return ok;
}
