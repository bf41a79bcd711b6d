/* The attributes that a service's resources, profiles and samples have. */
#include "store/format/chunk.h"
#include "store/read/reader.h"
#include "store/read/series.h"

#include <assert.h>

struct key_tally {
    struct store_label label;
    struct text_list values;
};

struct labelling {
    struct store_reader *reader;
    struct map seen; /* Hashes of the keys, to their position from 1, and of the pairs. */
    VECTOR(struct key_tally) keys;
    struct chunk chunk;
    struct buffer text;
};

static bool note_label(struct labelling *labelling, struct slice key, struct value value, bool of_resource) {
    struct arena *arena = &labelling->reader->dataset.arena;
    uint64_t key_hash = hash_bytes(key), position = map_get(&labelling->seen, key_hash);
    if (value.kind == VALUE_ENCODED || !key.size ||
        (!position && labelling->keys.count == STORE_MOST_LABEL_KEYS))
        return true;
    if (!position) {
        struct key_tally tally = {.label = {.key = arena_copy(arena, key), .of_resource = of_resource}};
        position = labelling->keys.count + 1;
        if (!VECTOR_PUSH(&labelling->keys, tally) || !map_put(&labelling->seen, key_hash, position))
            return false;
    }
    assert(labelling->keys.items);
    struct key_tally *tally = &labelling->keys.items[position - 1];
    uint64_t pair_hash = hash_pair(key_hash, value_hash(value));
    if (map_get(&labelling->seen, pair_hash)) return true;
    tally->label.has_more_values |= tally->values.list.count == STORE_MOST_LABEL_VALUES;
    if (tally->label.has_more_values) return true;
    labelling->text.size = 0;
    value_append_text(&labelling->text, value);
    return !labelling->text.failed && map_put(&labelling->seen, pair_hash, 1) &&
           VECTOR_PUSH(&tally->values.list, arena_copy(arena, buffer_slice(&labelling->text)));
}

/* An attribute with no key is none, and one that is encoded is a scope. */
static bool note_attributes(struct labelling *labelling, const struct dictionary *dictionary,
                            struct error *err) {
    VECTOR_EACH(attribute, &dictionary->attributes)
        if (!note_label(labelling, dictionary_string(dictionary, attribute->key), attribute->value, false))
            return error_no_memory(err);
    return true;
}

static bool note_chunk(void *context, const struct block *block, struct error *err) {
    struct labelling *labelling = context;
    return chunk_read_summary(&labelling->chunk, block->blob, KEEP_ATTRIBUTES, err) &&
           note_attributes(labelling, &labelling->chunk.dictionary, err);
}

static bool note_source(struct labelling *labelling, const struct store_source *source, struct error *err) {
    VECTOR_EACH(attribute, &source->resource->attributes)
        if (!note_label(labelling, attribute->key, attribute->value, true)) return error_no_memory(err);
    struct dictionary types;
    struct series_list series = {0};
    bool ok = (dictionary_init(&types) || error_no_memory(err)) &&
              series_of_source(labelling->reader, source, &types, &series, err) &&
              note_attributes(labelling, &types, err);
    dictionary_free(&types);
    VECTOR_FREE(&series.list);
    return ok;
}

static bool gather(struct labelling *labelling, const struct selection *selection, struct error *err) {
    struct store_reader *reader = labelling->reader;
    struct sources sources = {0};
    struct row_ids blocks = {0};
    bool ok = reader_sources(reader, selection, &sources, err);
    /* The newest first, since those are the ones to keep when a key has too many values. */
    for (size_t i = sources.list.count; ok && i--;) {
        size_t before = blocks.list.count;
        bool has_rollup = false;
        int64_t last_spans = 0;
        ok = reader_blocks(reader, sources.list.items[i], BLOCK_CHUNK, selection, &blocks, err) &&
             reader_last_block(reader, sources.list.items[i]->id, BLOCK_SPANS, selection, &last_spans, err) &&
             reader_has_rollup(reader, sources.list.items[i]->id, -1, selection, &has_rollup, err);
        if (ok && (has_rollup || last_spans || blocks.list.count > before))
            ok = note_source(labelling, sources.list.items[i], err);
    }
    row_ids_sort(&blocks);
    struct block_walk walk = {selection->tenant, BLOCK_CHUNK, false, note_chunk, labelling};
    for (size_t i = blocks.list.count - MIN(blocks.list.count, STORE_LABEL_CHUNKS);
         ok && i < blocks.list.count; i++)
        ok = reader_visit_block(reader, blocks.list.items[i], walk, err);
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&blocks.list);
    return ok;
}

static int compare_keys(const void *a, const void *b) {
    return slice_compare(((const struct key_tally *)a)->label.key, ((const struct key_tally *)b)->label.key);
}

bool store_labels(struct store_reader *reader, const struct selection *selection,
                  const struct store_label **labels, size_t *count, struct error *err) {
    struct labelling labelling = {.reader = reader};
    bool ok = gather(&labelling, selection, err);
    struct store_label *list =
        ARENA_NEW(&reader->dataset.arena, struct store_label, labelling.keys.count + 1);
    *labels = list;
    *count = 0;
    VECTOR_SORT(&labelling.keys, compare_keys);
    VECTOR_EACH(tally, &labelling.keys) {
        tally->label.values = reader_keep_texts(reader, &tally->values);
        if (list) list[(*count)++] = tally->label;
    }
    VECTOR_FREE(&labelling.keys);
    map_free(&labelling.seen);
    chunk_free(&labelling.chunk);
    buffer_free(&labelling.text);
    return reader_finish(reader, ok, err);
}
