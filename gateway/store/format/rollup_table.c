#include "store/format/rollup_table.h"

#include "formats/common/numbering.h"
#include "store/format/entries.h"
#include "store/format/redaction.h"

#define STEP_BITS 4

uint32_t rollup_node_for(struct rollup_space *space, uint32_t parent, uint32_t frame) {
    uint64_t key = (uint64_t)parent << 32 | frame;
    uint32_t node = (uint32_t)map_get(&space->children, key);
    if (LIKELY(node)) return node;
    bool ok = (space->nodes.count || VECTOR_PUSH(&space->nodes, (struct rollup_node){0})) &&
              VECTOR_PUSH(&space->nodes, (struct rollup_node){parent, frame}) &&
              map_put(&space->children, key, space->nodes.count - 1);
    space->failed |= !ok;
    return ok ? (uint32_t)space->nodes.count - 1 : 0;
}

bool rollup_space_check(const struct rollup_space *space, struct error *err) {
    bool has_failed = space->failed || space->labels->failed || (space->frames && space->frames->failed);
    return !has_failed || error_no_memory(err);
}

void rollup_space_free(struct rollup_space *space) {
    VECTOR_FREE(&space->nodes);
    map_free(&space->children);
    map_free(&space->frames_by_entry);
    column_reader_free(&space->blob);
}

uint32_t rollup_latency_step(int64_t duration_ns) {
    uint64_t duration = (uint64_t)MAX(duration_ns, 1 << STEP_BITS);
    int octave = 63 - __builtin_clzll(duration);
    return (uint32_t)octave << STEP_BITS | (uint32_t)(duration >> (octave - STEP_BITS)) % (1 << STEP_BITS);
}

/* OpenTelemetry's conventions, and the labels that Pyroscope's clients often get. */
static const char *const prefixes_of_one_jvm[] = {
    "service.instance",
    "host",
    "hostname",
    "process",
    "container",
    "k8s.pod",
    "k8s.node",
    "k8s.replicaset",
    "k8s.job",
    "os",
    "telemetry",
    "faas.instance",
    "aws.ecs.task",
    "aws.log",
    "pod",
    "instance",
    "node",
    "pid",
    "cloud.resource",
    "cloud.availability",
    "k8s.container.restart",
    "pyroscope",
    "__session",
};

bool rollup_drops_key(struct slice key) {
    if (label_starts_like(key, "container.image")) return false;
    for (size_t i = 0; i < COUNT_OF(prefixes_of_one_jvm); i++) {
        size_t size = strlen(prefixes_of_one_jvm[i]);
        bool ends_a_word = key.size <= size || key.data[size] == '.' || key.data[size] == '_';
        if (ends_a_word && label_starts_like(key, prefixes_of_one_jvm[i])) return true;
    }
    return false;
}

struct table_encoder {
    struct arena arena;
    struct numbering frames, lists, pools;
    uint32_t *node_numbers;
    struct column_writer writer;
};

static void put_nodes(struct table_encoder *encoder, const struct rollup_space *space,
                      const struct rollup_table *table) {
    struct buffer *columns = encoder->writer.columns;
    uint32_t *numbers = encoder->node_numbers, count = 0;
    VECTOR_EACH(row, &table->rows)
        for (uint32_t node = row->stack; node && !numbers[node]; node = space->nodes.items[node].parent)
            numbers[node] = 1;
    for (size_t node = 1; node < space->nodes.count; node++) {
        if (!numbers[node]) continue;
        numbers[node] = ++count;
        column_put(&columns[ROLLUP_PARENTS], count - numbers[space->nodes.items[node].parent]);
        column_put(&columns[ROLLUP_NODE_FRAMES], number_of(&encoder->frames, space->nodes.items[node].frame));
    }
    for (uint32_t number = 1; number <= encoder->frames.count; number++) {
        uint32_t location = encoder->frames.indices[number];
        column_put(&columns[ROLLUP_FRAMES], space->frames->locations.items[location].kind);
        column_put_text(&columns[ROLLUP_FRAMES], dictionary_name_at(space->frames, location));
    }
}

static void put_rows(struct table_encoder *encoder, const struct rollup_table *table) {
    struct buffer *columns = encoder->writer.columns;
    int64_t last_minute = 0, last_node = 0;
    VECTOR_EACH(row, &table->rows) {
        int64_t minute = row->time_ns / ROLLUP_MINUTE_NS;
        int64_t node = table->is_of_requests ? row->stack : encoder->node_numbers[row->stack];
        column_put_near(&columns[ROLLUP_MINUTES], minute, last_minute);
        column_put(&columns[ROLLUP_ROW_POOLS], number_of(&encoder->pools, row->thread));
        column_put(&columns[ROLLUP_ROW_LISTS], number_of(&encoder->lists, row->attributes));
        column_put_near(&columns[ROLLUP_ROW_NODES], node, last_node);
        column_put_near(&columns[ROLLUP_COUNTS], row->count, 0);
        column_put_near(&columns[ROLLUP_VALUES], row->value, 0);
        last_minute = minute;
        last_node = node;
    }
}

static void put_labels(struct table_encoder *encoder, const struct dictionary *labels) {
    struct buffer *columns = encoder->writer.columns;
    for (uint32_t number = 1; number <= encoder->lists.count; number++)
        entry_put_list(&columns[ROLLUP_LISTS], labels, encoder->lists.indices[number]);
    for (uint32_t number = 1; number <= encoder->pools.count; number++) {
        uint32_t name = labels->threads.items[encoder->pools.indices[number]].name;
        column_put_text(&columns[ROLLUP_POOLS], dictionary_string(labels, name));
    }
}

bool rollup_table_encode(struct rollup_space *space, const struct rollup_table *table, struct buffer *out,
                         struct error *err) {
    struct table_encoder encoder = {0};
    encoder.node_numbers = ARENA_NEW(&encoder.arena, uint32_t, space->nodes.count + 1);
    bool ok = encoder.node_numbers &&
              numbering_init(&encoder.frames, &encoder.arena, space->frames->locations.count) &&
              numbering_init(&encoder.lists, &encoder.arena, space->labels->attribute_lists.runs.count) &&
              numbering_init(&encoder.pools, &encoder.arena, space->labels->threads.count);
    if (ok) {
        column_put_near(&encoder.writer.columns[ROLLUP_HEAD], table->period, 0);
        column_put(&encoder.writer.columns[ROLLUP_HEAD], table->lower_bounds);
        if (!table->is_of_requests) put_nodes(&encoder, space, table);
        put_rows(&encoder, table);
        put_labels(&encoder, space->labels);
    }
    ok = ok ? column_writer_pack(&encoder.writer, out, err) : error_no_memory(err);
    column_writer_free(&encoder.writer);
    arena_free(&encoder.arena);
    return ok;
}

/* It maps a blob's numbers, which start at 1, to the space's. */
struct number_map {
    VECTOR(uint32_t) list;
};

struct table_decoder {
    struct rollup_space *space;
    struct cursor *columns;
    struct number_map frames, nodes, lists, pools;
};

static void add_number(struct table_decoder *decoder, struct number_map *map, uint32_t number) {
    decoder->space->failed |= !VECTOR_PUSH(&map->list, number);
}

static uint32_t next_mapped(const struct number_map *map, struct cursor *column) {
    return map->list.items[column_below(column, map->list.count)];
}

static void read_frames(struct table_decoder *decoder) {
    struct rollup_space *space = decoder->space;
    for (struct cursor *in = &decoder->columns[ROLLUP_FRAMES]; cursor_left(in);) {
        enum frame_kind kind = column_below(in, FRAME_KIND_COUNT);
        struct slice name = column_text(in);
        uint64_t key = hash_bytes(name) + kind;
        uint32_t frame = (uint32_t)map_get(&space->frames_by_entry, key);
        if (!frame) {
            frame = dictionary_add_frame(space->frames, name, 0, kind);
            space->failed |= frame && !map_put(&space->frames_by_entry, key, frame);
        }
        add_number(decoder, &decoder->frames, frame);
    }
}

static void read_nodes(struct table_decoder *decoder) {
    for (struct cursor *in = &decoder->columns[ROLLUP_PARENTS]; cursor_left(in);) {
        size_t own = decoder->nodes.list.count, distance = column_below(in, own + 1);
        if (!distance) return cursor_fail(in);
        uint32_t frame = next_mapped(&decoder->frames, &decoder->columns[ROLLUP_NODE_FRAMES]);
        uint32_t parent = decoder->nodes.list.items[own - distance];
        add_number(decoder, &decoder->nodes, rollup_node_for(decoder->space, parent, frame));
    }
}

static void read_labels(struct table_decoder *decoder) {
    struct dictionary *labels = decoder->space->labels;
    for (struct cursor *in = &decoder->columns[ROLLUP_LISTS]; cursor_left(in);)
        add_number(decoder, &decoder->lists, entry_import_list(in, labels));
    for (struct cursor *in = &decoder->columns[ROLLUP_POOLS]; cursor_left(in);) {
        struct thread pool = {.name = dictionary_add_string(labels, column_text(in))};
        add_number(decoder, &decoder->pools, dictionary_add_thread(labels, &pool));
    }
}

static void read_rows(struct table_decoder *decoder, struct rollup_table *table, bool reads_stacks) {
    struct cursor *columns = decoder->columns;
    if (!VECTOR_RESERVE(&table->rows, cursor_left(&columns[ROLLUP_MINUTES]))) {
        decoder->space->failed = true;
        return;
    }
    for (int64_t minute = 0, node = 0; cursor_left(&columns[ROLLUP_MINUTES]);) {
        minute = column_near(&columns[ROLLUP_MINUTES], minute);
        node = column_near(&columns[ROLLUP_ROW_NODES], node);
        struct sample row = {.time_ns = clamped_multiply(minute, ROLLUP_MINUTE_NS)};
        if (reads_stacks && (uint64_t)node >= decoder->nodes.list.count)
            return cursor_fail(&columns[ROLLUP_ROW_NODES]);
        if (reads_stacks) row.stack = decoder->nodes.list.items[node];
        if (table->is_of_requests) row.stack = (uint32_t)node;
        row.thread = next_mapped(&decoder->pools, &columns[ROLLUP_ROW_POOLS]);
        row.attributes = next_mapped(&decoder->lists, &columns[ROLLUP_ROW_LISTS]);
        row.count = column_near(&columns[ROLLUP_COUNTS], 0);
        row.value = column_near(&columns[ROLLUP_VALUES], 0);
        table->rows.items[table->rows.count++] = row;
    }
}

bool rollup_table_decode(struct rollup_space *space, struct slice blob, struct rollup_table *table,
                         struct error *err) {
    const unsigned of_stacks =
        COLUMN_BIT(ROLLUP_FRAMES) | COLUMN_BIT(ROLLUP_PARENTS) | COLUMN_BIT(ROLLUP_NODE_FRAMES);
    bool reads_stacks = space->frames && !table->is_of_requests;
    if (!column_reader_unpack(&space->blob, blob, reads_stacks ? COLUMNS_ALL : COLUMNS_ALL & ~of_stacks, err))
        return false;
    struct table_decoder decoder = {space, .columns = space->blob.columns};
    struct number_map *maps[] = {&decoder.frames, &decoder.nodes, &decoder.lists, &decoder.pools};
    for (size_t i = 0; i < COUNT_OF(maps); i++) add_number(&decoder, maps[i], 0);
    size_t rows_before = table->rows.count;
    if (!space->failed) {
        table->period = column_near(&decoder.columns[ROLLUP_HEAD], 0);
        table->lower_bounds |= (uint32_t)wire_varint(&decoder.columns[ROLLUP_HEAD]);
        read_frames(&decoder);
        read_nodes(&decoder);
        read_labels(&decoder);
        read_rows(&decoder, table, reads_stacks);
    }
    for (size_t i = 0; i < COUNT_OF(maps); i++) VECTOR_FREE(&maps[i]->list);
    if (rollup_space_check(space, err) && column_reader_check(&space->blob, err)) return true;
    table->rows.count = rows_before;
    return false;
}
