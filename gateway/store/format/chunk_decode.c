/* Reads an encoded block of a chunk back into a batch. It is the reverse of chunk_encode.c. */
#include "model/importer.h"
#include "model/merge.h"
#include "store/format/block.h"
#include "store/format/chunk.h"
#include "store/format/entries.h"

struct chunk_decoder {
    struct batch *batch;
    struct column_reader symbols;
    VECTOR(uint32_t) numbers[SECTION_COUNT]; /* They map the block's numbers to the batch's. */
    VECTOR(uint32_t) frames;
    struct chunk chunk;
    struct stored_profile stored;
    struct importer importer;
    struct buffer stacks;
};

static uint32_t next_reference(const struct chunk_decoder *decoder, enum symbol_section to,
                               struct cursor *entry) {
    return decoder->numbers[to].items[column_below(entry, decoder->numbers[to].count)];
}

static uint32_t import_entry(struct chunk_decoder *decoder, enum symbol_section section,
                             struct cursor *entry) {
    struct dictionary *dictionary = &decoder->batch->dictionary;
    if (section == SECTION_FUNCTIONS) return entry_import_function(entry, dictionary);
    if (section == SECTION_FRAMES) {
        uint32_t function = next_reference(decoder, SECTION_FUNCTIONS, entry);
        return entry_import_frame(entry, dictionary, function);
    }
    /* The entry has the root first, and no frame takes less than a byte. */
    size_t room = cursor_left(entry), depth = 0;
    dictionary->failed |= !VECTOR_RESERVE(&decoder->frames, room + 1);
    if (dictionary->failed) return 0;
    while (cursor_left(entry))
        decoder->frames.items[room - ++depth] = next_reference(decoder, SECTION_FRAMES, entry);
    return dictionary_add_stack(dictionary, decoder->frames.items + room - depth, depth);
}

static bool read_symbols(struct chunk_decoder *decoder, struct slice blob, struct error *err) {
    if (!column_reader_unpack(&decoder->symbols, blob, COLUMNS_ALL, err)) return false;
    for (enum symbol_section section = 0; section < SECTION_COUNT; section++) {
        if (!VECTOR_PUSH(&decoder->numbers[section], 0)) return error_no_memory(err);
        for (struct cursor *texts = &decoder->symbols.columns[section]; cursor_left(texts);) {
            struct cursor entry = cursor_over(column_text(texts));
            if (!VECTOR_PUSH(&decoder->numbers[section], import_entry(decoder, section, &entry)))
                return error_no_memory(err);
            if (entry.failed) return columns_fail(err);
        }
    }
    return column_reader_check(&decoder->symbols, err);
}

static bool read_profile(struct chunk_decoder *decoder, struct slice encoded, struct error *err) {
    struct block_fields fields;
    struct stored_profile *stored = &decoder->stored;
    decoder->stacks.size = 0;
    if (!block_read_fields(encoded, &fields)) return columns_fail(err);
    if (!column_pack_one(fields.bytes[FIELD_STACKS], &decoder->stacks, err) ||
        !stored_profile_read_totals(stored, &decoder->chunk, buffer_slice(&decoder->stacks),
                                    fields.bytes[FIELD_TOTALS], err) ||
        !stored_profile_read_samples(stored, &decoder->chunk, fields.bytes[FIELD_SAMPLES], err))
        return false;
    struct cursor type = cursor_over(fields.bytes[FIELD_TYPE]);
    bool is_redundant;
    struct profile *profile = batch_add_profile(
        decoder->batch, entry_import_type(&type, &decoder->batch->dictionary, &is_redundant));
    if (!profile) return error_no_memory(err);
    *profile = (struct profile){profile->type, stored->period, stored->start_ns, stored->end_ns,
                                .redundant = is_redundant};
    VECTOR_EACH(row, &stored->samples) {
        if (row->stack >= decoder->numbers[SECTION_STACKS].count) return columns_fail(err);
        uint32_t stack = decoder->numbers[SECTION_STACKS].items[row->stack];
        struct sample sample = *row;
        sample.stack = stack;
        sample.thread = import_thread(&decoder->importer, row->thread);
        sample.link = import_link(&decoder->importer, row->link);
        sample.attributes = import_attribute_list(&decoder->importer, row->attributes);
        batch_add_sample(decoder->batch, profile, sample);
    }
    return !type.failed || columns_fail(err);
}

bool block_decode_batch(struct slice encoded, struct batch *batch, struct error *err) {
    struct block_fields fields;
    if (!block_read_fields(encoded, &fields)) return columns_fail(err);
    struct chunk_decoder decoder = {.batch = batch};
    batch->start_ns = fields.numbers[FIELD_START];
    batch->end_ns = fields.numbers[FIELD_END];
    batch->labels = LABELS_COMPLETE;
    bool ok = read_symbols(&decoder, fields.bytes[FIELD_SYMBOLS], err) &&
              chunk_read_summary(&decoder.chunk, fields.bytes[FIELD_SUMMARY], KEEP_ALL, err) &&
              chunk_read_links(&decoder.chunk, fields.bytes[FIELD_BODY], err) &&
              (importer_init(&decoder.importer, &batch->dictionary, &decoder.chunk.dictionary) ||
               error_no_memory(err));
    batch->lower_bounds = decoder.chunk.lower_bounds;
    struct cursor in = cursor_over(encoded);
    for (struct wire_field field; ok && wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(FIELD_PROFILE, WIRE_BYTES)) ok = read_profile(&decoder, field.bytes, err);
    for (size_t i = 0; i < SECTION_COUNT; i++) VECTOR_FREE(&decoder.numbers[i]);
    VECTOR_FREE(&decoder.frames);
    column_reader_free(&decoder.symbols);
    importer_free(&decoder.importer);
    chunk_free(&decoder.chunk);
    stored_profile_free(&decoder.stored);
    buffer_free(&decoder.stacks);
    return ok && batch_check(batch, err);
}
