#include "store/rollup/gather.h"

#include "formats/otlp/span.h"
#include "model/cause.h"
#include "model/importer.h"
#include "model/snapshot.h"
#include "model/thread_pool.h"
#include "query/plausible_time.h"
#include "store/format/chunk.h"
#include "store/format/entries.h"
#include "store/format/span_block.h"
#include "store/read/symbol_reader.h"

/* Samples that lie further before their profile's end count as that old, which bounds the number of pieces.
 */
#define LONGEST_PROFILE_NS (24 * ROLLUP_HOUR_NS)

struct number_cache {
    VECTOR(uint32_t) list; /* An entry is 0 until it is known. */
};

struct gatherer {
    struct gathering *gathering;
    struct store_reader *reader;
    struct dictionary stored;     /* It has the stacks as they are stored, with their lines. */
    struct dictionary dictionary; /* It has the roll-ups' frames and labels. */
    struct rollup_space space;
    struct map symbols, groups_by_source, groups_by_key, pieces_by_key;
    struct number_cache nodes, frames; /* By the stored stacks, and by their locations. */
    uint32_t spare;                    /* It stands in for an entry of those when memory runs out. */
    struct buffer text;
    struct error symbol_error;

    /* These are of the current block. */
    struct rollup_group *group;
    struct chunk chunk;
    struct stored_profile profile;
    struct importer importer;
    struct number_cache pools; /* By its threads. */
    struct span_block summary, body;
    struct request_block requests;
    struct rollup_piece *last_piece; /* Of the current profile or batch of spans. */
};

static uint32_t *cached(struct gatherer *gatherer, struct number_cache *cache, uint32_t key) {
    while (cache->list.count <= key) {
        if (VECTOR_PUSH(&cache->list, 0)) continue;
        gatherer->space.failed = true;
        gatherer->spare = 0;
        return &gatherer->spare;
    }
    return &cache->list.items[key];
}

static struct slice take_text(struct gatherer *gatherer) {
    struct slice text = buffer_slice(&gatherer->text);
    gatherer->space.failed |= gatherer->text.failed;
    gatherer->text.size = 0;
    return text;
}

/* It has no line, and does not say how the method was compiled. */
static uint32_t frame_of(struct gatherer *gatherer, uint32_t location) {
    uint32_t *frame = cached(gatherer, &gatherer->frames, location);
    if (*frame) return *frame;
    enum frame_kind kind = gatherer->stored.locations.items[location].kind;
    dictionary_append_frame_name(&gatherer->stored, location, &gatherer->text);
    *frame = dictionary_add_frame(&gatherer->dictionary, take_text(gatherer), 0,
                                  frame_kind_is_java(kind) ? FRAME_JAVA : kind);
    return *frame;
}

static uint32_t node_of(struct gatherer *gatherer, uint32_t stack) {
    uint32_t *node = cached(gatherer, &gatherer->nodes, stack);
    if (*node) return *node;
    struct indices locations = dictionary_stack(&gatherer->stored, stack);
    uint32_t found = 0;
    for (size_t i = locations.count; i--;)
        found = rollup_node_for(&gatherer->space, found, frame_of(gatherer, locations.items[i]));
    *node = found;
    return found;
}

static uint32_t pool_of(struct gatherer *gatherer, uint32_t thread) {
    uint32_t *pool = cached(gatherer, &gatherer->pools, thread);
    if (*pool || !thread) return *pool;
    thread_pool_append_name(&gatherer->text, &gatherer->chunk.dictionary, thread);
    struct thread entry = {.name = dictionary_add_string(&gatherer->dictionary, take_text(gatherer))};
    *pool = dictionary_add_thread(&gatherer->dictionary, &entry);
    return *pool;
}

static int compare_keys(const void *a, const void *b) {
    return slice_compare(((const struct resource_attribute *)a)->key,
                         ((const struct resource_attribute *)b)->key);
}

/* The keys are sorted, so that the order in which they were sent makes no other group. */
static struct slice shared_resource(struct gatherer *gatherer, const struct resource *own) {
    struct resource *shared = resource_new();
    bool ok = shared;
    VECTOR_EACH(attribute, &own->attributes)
        if (ok && !rollup_drops_key(attribute->key))
            ok = resource_set(shared, attribute->key, attribute->value);
    if (ok) {
        VECTOR_SORT(&shared->attributes, compare_keys);
        otlp_resource_write(&gatherer->text, shared);
    }
    resource_release(shared);
    gatherer->space.failed |= !ok;
    return take_text(gatherer);
}

/* NULL when memory runs out. */
static struct rollup_group *group_of(struct gatherer *gatherer, const struct store_source *source) {
    struct rollup_group *group = map_get_pointer(&gatherer->groups_by_source, (uint64_t)source->id);
    if (group) return group;
    struct arena *arena = &gatherer->gathering->arena;
    struct slice resource = shared_resource(gatherer, source->resource);
    uint64_t key =
        hash_pair(hash_pair(hash_bytes(source->tenant), hash_bytes(source->service)), hash_bytes(resource));
    group = map_get_pointer(&gatherer->groups_by_key, key);
    if (!group && (group = ARENA_NEW(arena, struct rollup_group, 1)))
        *group =
            (struct rollup_group){source->tenant, source->service, .resource = arena_copy(arena, resource)};
    bool ok = group && !arena->failed && map_put_pointer(&gatherer->groups_by_key, key, group) &&
              map_put_pointer(&gatherer->groups_by_source, (uint64_t)source->id, group);
    return ok ? group : NULL;
}

static struct rollup_piece *piece_for(struct gatherer *gatherer, struct slice type, int64_t time_ns) {
    int64_t hour = time_ns / ROLLUP_HOUR_NS;
    if (gatherer->last_piece && gatherer->last_piece->extent.start_ns / ROLLUP_HOUR_NS == hour)
        return gatherer->last_piece;
    struct gathering *gathering = gatherer->gathering;
    uint64_t key = hash_pair(hash_pair((uintptr_t)gatherer->group, (uint64_t)hour), hash_bytes(type));
    struct rollup_piece *piece = map_get_pointer(&gatherer->pieces_by_key, key);
    if (!piece) {
        piece = ARENA_NEW(&gathering->arena, struct rollup_piece, 1);
        if (!piece) return NULL;
        *piece = (struct rollup_piece){gatherer->group, arena_copy(&gathering->arena, type),
                                       .extent = {time_ns, time_ns}};
        if (!VECTOR_PUSH(&gathering->pieces, piece) || !map_put_pointer(&gatherer->pieces_by_key, key, piece))
            return NULL;
    }
    gatherer->last_piece = piece;
    return piece;
}

/* The row lies within one minute. */
static bool add_row(struct gatherer *gatherer, struct slice type, const struct sample *row) {
    struct rollup_piece *piece = piece_for(gatherer, type, row->time_ns);
    if (!piece) return false;
    uint32_t minute = (uint32_t)(row->time_ns % ROLLUP_HOUR_NS / ROLLUP_MINUTE_NS);
    extent_add(&piece->extent, row->time_ns);
    if (type.size) {
        piece->period = gatherer->profile.period;
        piece->lower_bounds |= gatherer->chunk.lower_bounds;
    }
    return groups_add(&piece->sums, (struct group_key){row->stack, row->thread, minute, row->attributes},
                      row);
}

/* A batched sample is cut as a query by whole minutes would cut it. One with no time counts at its window's
 * end, so that it lies on the same side of any boundary as that. */
static bool add_sample(struct gatherer *gatherer, struct slice type, struct sample sample, int64_t end_ns) {
    if (!sample.time_ns)
        sample = (struct sample){
            gatherer->profile.end_ns, 0, sample.value, sample.count, sample.stack, sample.thread, 0,
            sample.attributes};
    int64_t count = MAX(sample.count, 1), earliest_ns = MAX(clamped_subtract(end_ns, LONGEST_PROFILE_NS), 1);
    for (int64_t first = 0, end; first < count; first = end) {
        int64_t time_ns = MAX(sample_time_at(&sample, first), earliest_ns);
        int64_t minute_end_ns = clamped_multiply(time_ns / ROLLUP_MINUTE_NS + 1, ROLLUP_MINUTE_NS);
        end = count > 1 ? sample_count_before(&sample, minute_end_ns) : 1;
        if (end <= first) end = count;
        struct sample part = first || end < count ? sample_part(&sample, first, end) : sample;
        part.time_ns = time_ns;
        if (!add_row(gatherer, type, &part)) return false;
    }
    return true;
}

static struct symbol_reader *symbols_for(struct gatherer *gatherer, int64_t table) {
    struct symbol_reader *symbols = map_get_pointer(&gatherer->symbols, (uint64_t)table);
    if (symbols) return symbols;
    symbols = ARENA_NEW(&gatherer->gathering->arena, struct symbol_reader, 1);
    if (!symbols || !map_put_pointer(&gatherer->symbols, (uint64_t)table, symbols)) return NULL;
    *symbols =
        (struct symbol_reader){gatherer->reader, &gatherer->stored, &gatherer->symbol_error, .table = table};
    return symbols;
}

/* Leaves `type` empty for a level, such as the live heap, which is of one JVM at one moment. */
static bool read_type(struct gatherer *gatherer, struct slice blob, struct slice *type, struct error *err) {
    struct column_reader *columns = &gatherer->reader->blob;
    if (!column_reader_unpack(columns, blob, COLUMNS_ALL, err)) return false;
    bool is_redundant;
    struct profile_type read =
        entry_import_type(&columns->columns[TYPE_BYTES], &gatherer->stored, &is_redundant);
    *type = (struct slice){0};
    if (!profile_type_is_snapshot(&gatherer->stored, read))
        *type = arena_copy(&gatherer->gathering->arena, buffer_slice(&columns->bytes));
    return column_reader_check(columns, err) && (!gatherer->gathering->arena.failed || error_no_memory(err));
}

static bool add_profile(struct gatherer *gatherer, const struct rows *row, struct error *err) {
    struct stored_profile *profile = &gatherer->profile;
    struct slice type;
    if (!read_type(gatherer, rows_bytes(row, 0), &type, err)) return false;
    if (!type.size) return true;
    if (!stored_profile_read_totals(profile, &gatherer->chunk, rows_bytes(row, 3), rows_bytes(row, 4), err) ||
        !stored_profile_read_samples(profile, &gatherer->chunk, rows_bytes(row, 5), err))
        return false;
    struct symbol_reader *symbols = symbols_for(gatherer, rows_number(row, 1));
    if (!symbols) return error_no_memory(err);
    gatherer->last_piece = NULL;
    VECTOR_EACH(sample, &profile->samples) {
        sample->stack = node_of(gatherer, symbol_reader_stack(symbols, sample->stack));
        sample->thread = pool_of(gatherer, sample->thread);
        sample->attributes = import_attribute_list(&gatherer->importer, sample->attributes);
        if (!add_sample(gatherer, type, *sample, rows_number(row, 2))) return error_no_memory(err);
    }
    if (symbols->failed) *err = gatherer->symbol_error;
    return !symbols->failed;
}

static bool add_chunk(struct gatherer *gatherer, int64_t block, struct slice summary, struct error *err) {
    static const char sql[] = "SELECT type, symbol_table, end_ns, stacks, totals, samples FROM profiles"
                              "  JOIN series ON series.id = series"
                              "  WHERE profiles.id >= ?1 << 16 AND profiles.id < (?1 + 1) << 16";
    if (!chunk_read_summary(&gatherer->chunk, summary, KEEP_ATTRIBUTES | KEEP_THREADS, err)) return false;
    gatherer->pools.list.count = 0;
    importer_free(&gatherer->importer);
    if (!importer_init(&gatherer->importer, &gatherer->dictionary, &gatherer->chunk.dictionary))
        return error_no_memory(err);
    struct rows rows = rows_begin(&gatherer->reader->database, sql, PARAMETERS(value_int(block)), err);
    bool ok = true;
    while (ok && rows_next(&rows))
        ok = add_profile(gatherer, &rows, err) || reader_tolerates(gatherer->reader, err);
    return reader_end_rows(gatherer->reader, &rows, ok);
}

static uint32_t label_of_request(struct dictionary *labels, struct slice name, const struct root_span *root) {
    uint32_t attributes[3];
    size_t count = 0;
    struct value cause;
    attributes[count++] =
        dictionary_add_attribute(labels, SLICE(ENDPOINT_ATTRIBUTE), value_string(name), SLICE(""));
    if (root->failed)
        attributes[count++] =
            dictionary_add_attribute(labels, SLICE(ROLLUP_FAILED_ATTRIBUTE), value_bool(true), SLICE(""));
    if (otlp_span_attribute(root->span, SLICE(ATTRIBUTE_CAUSE), &cause))
        attributes[count++] = dictionary_add_attribute(labels, SLICE(ATTRIBUTE_CAUSE), cause, SLICE(""));
    return dictionary_add_attribute_list(labels, attributes, count);
}

static bool add_requests(struct gatherer *gatherer, int64_t block, const struct rows *row,
                         struct error *err) {
    struct request_block *requests = &gatherer->requests;
    if (!span_block_read_requests(&gatherer->summary, rows_bytes(row, 3), requests, err)) return false;
    bool has_body = !requests->list.count || (span_block_open(&gatherer->body, rows_bytes(row, 4), err) &&
                                              span_block_add_fields(&gatherer->body, requests, err));
    if (!has_body && !reader_tolerates(gatherer->reader, err)) return false;
    gatherer->last_piece = NULL;
    VECTOR_EACH(root, &requests->list) {
        if (!length_is_plausible(root->start_ns, clamped_add(root->start_ns, root->duration_ns),
                                 rows_number(row, 2)))
            continue;
        struct slice name = requests->names[root->name];
        struct sample sum = {.time_ns = root->start_ns,
                             .value = root->duration_ns,
                             .count = 1,
                             .stack = rollup_latency_step(root->duration_ns),
                             .attributes = label_of_request(&gatherer->dictionary, name, root)};
        struct gathered_request request = {gatherer->group, block, (int64_t)hash_stable(name, 0), *root};
        if (!add_row(gatherer, SLICE(""), &sum) || !VECTOR_PUSH(&gatherer->gathering->requests, request))
            return error_no_memory(err);
    }
    return true;
}

static bool add_block(struct gatherer *gatherer, int64_t id, struct error *err) {
    struct store_reader *reader = gatherer->reader;
    struct rows rows = rows_begin(&reader->database,
                                  "SELECT source, kind, stored_ns, summary, body FROM blocks WHERE id = ?",
                                  PARAMETERS(value_int(id)), err);
    const struct store_source *source = NULL;
    bool ok = !rows_next(&rows) || reader_find_source(reader, rows_number(&rows, 0), &source, err);
    if (ok && source && !(gatherer->group = group_of(gatherer, source))) ok = error_no_memory(err);
    if (ok && source) {
        if (rows_number(&rows, 1) == BLOCK_CHUNK)
            ok = add_chunk(gatherer, id, rows_bytes(&rows, 3), err);
        else
            ok = add_requests(gatherer, id, &rows, err);
        ok = ok || reader_tolerates(reader, err);
    }
    return reader_end_rows(reader, &rows, ok);
}

static bool pack_piece(struct gatherer *gatherer, struct rollup_piece *piece, size_t most_bytes,
                       struct error *err) {
    struct rollup_table totals = {!piece->type.size, piece->period, .lower_bounds = piece->lower_bounds};
    struct rollup_table minutes = totals;
    int64_t hour_ns = piece->extent.start_ns / ROLLUP_HOUR_NS * ROLLUP_HOUR_NS;
    bool ok = true;
    VECTOR_EACH(sum, &piece->sums.list) {
        struct sample row = {.value = sum->value,
                             .count = sum->count,
                             .stack = sum->key.stack,
                             .thread = sum->key.thread,
                             .attributes = sum->key.attributes};
        ok = ok && VECTOR_PUSH(&totals.rows, row);
        row.time_ns = hour_ns + sum->key.link * ROLLUP_MINUTE_NS;
        ok = ok && VECTOR_PUSH(&minutes.rows, row);
    }
    groups_free(&piece->sums);
    ok = ok ? rollup_pack(&gatherer->space, &totals, &minutes, ROLLUP_OPEN, most_bytes, &piece->blobs, err)
            : error_no_memory(err);
    VECTOR_FREE(&totals.rows);
    VECTOR_FREE(&minutes.rows);
    return ok;
}

static void gatherer_free(struct gatherer *gatherer) {
    MAP_EACH(entry, &gatherer->symbols) symbol_reader_free(entry->pointer);
    struct map *maps[] = {&gatherer->symbols, &gatherer->groups_by_source, &gatherer->groups_by_key,
                          &gatherer->pieces_by_key};
    for (size_t i = 0; i < COUNT_OF(maps); i++) map_free(maps[i]);
    VECTOR_FREE(&gatherer->nodes.list);
    VECTOR_FREE(&gatherer->frames.list);
    VECTOR_FREE(&gatherer->pools.list);
    VECTOR_FREE(&gatherer->requests.list);
    buffer_free(&gatherer->text);
    importer_free(&gatherer->importer);
    chunk_free(&gatherer->chunk);
    stored_profile_free(&gatherer->profile);
    span_block_free(&gatherer->summary);
    span_block_free(&gatherer->body);
    rollup_space_free(&gatherer->space);
    dictionary_free(&gatherer->stored);
    dictionary_free(&gatherer->dictionary);
}

bool gathering_run(struct gathering *gathering, int64_t first, int64_t last, size_t most_bytes,
                   struct error *err) {
    struct gatherer gatherer = {gathering, .reader = gathering->reader};
    gatherer.space = (struct rollup_space){.frames = &gatherer.dictionary, .labels = &gatherer.dictionary};
    bool ok =
        (dictionary_init(&gatherer.stored) && dictionary_init(&gatherer.dictionary)) || error_no_memory(err);
    for (int64_t id = first; ok && id <= last; id++)
        ok = reader_may_go_on(gatherer.reader, err) && add_block(&gatherer, id, err);
    ok = reader_finish(gatherer.reader, ok, err);
    gatherer.space.failed |= gatherer.stored.failed || gathering->arena.failed;
    ok = ok && rollup_space_check(&gatherer.space, err);
    VECTOR_EACH(piece, &gathering->pieces)
        ok = ok && pack_piece(&gatherer, *piece, most_bytes / gathering->pieces.count, err);
    gatherer_free(&gatherer);
    return ok;
}

void gathering_free(struct gathering *gathering) {
    VECTOR_EACH(piece, &gathering->pieces) {
        groups_free(&(*piece)->sums);
        rollup_blobs_free(&(*piece)->blobs);
    }
    VECTOR_FREE(&gathering->pieces);
    VECTOR_FREE(&gathering->requests);
    arena_free(&gathering->arena);
}
