#include "store/format/chunk_encoder.h"
#include "store/format/entries.h"
#include "store/format/key_index.h"

#define EACH_NUMBERED(index, numbering)                                                                      \
    for (const uint32_t *index = (numbering)->indices + 1;                                                   \
         index <= (numbering)->indices + (numbering)->count; index++)

static void put_entry(struct buffer *shelf, struct buffer *entry) {
    column_put_text(shelf, buffer_slice(entry));
    shelf->failed |= entry->failed;
    entry->size = 0;
}

static bool put_symbols(struct chunk_encoder *encoder, struct error *err) {
    const struct dictionary *dictionary = &encoder->batch->dictionary;
    struct buffer *shelves = encoder->columns.columns, entry = {0};
    struct numbering frames, functions;
    if (!numbering_init(&frames, &encoder->arena, dictionary->locations.count) ||
        !numbering_init(&functions, &encoder->arena, dictionary->functions.count))
        return error_no_memory(err);
    EACH_NUMBERED(stack, &encoder->stacks) {
        struct indices locations = dictionary_stack(dictionary, *stack);
        uint8_t *at = buffer_reserve(&entry, locations.count * WIRE_LONGEST_VARINT);
        for (size_t i = locations.count; at && i--;)
            at = wire_put_varint(at, number_of(&frames, locations.items[i]));
        if (at) buffer_end_at(&entry, at);
        put_entry(&shelves[SHELF_STACKS], &entry);
    }
    EACH_NUMBERED(location, &frames) {
        column_put(&entry, number_of(&functions, dictionary->locations.items[*location].function));
        entry_put_frame(&entry, dictionary, *location);
        put_entry(&shelves[SHELF_FRAMES], &entry);
    }
    EACH_NUMBERED(function, &functions) {
        entry_put_function(&entry, dictionary, *function);
        put_entry(&shelves[SHELF_FUNCTIONS], &entry);
    }
    buffer_free(&entry);
    return parcel_put_columns(encoder->out, PARCEL_SYMBOLS, &encoder->columns, err);
}

static bool put_attributes(struct chunk_encoder *encoder) {
    const struct dictionary *dictionary = &encoder->batch->dictionary;
    struct buffer *columns = encoder->columns.columns;
    struct numbering attributes;
    if (!numbering_init(&attributes, &encoder->arena, dictionary->attributes.count)) return false;
    EACH_NUMBERED(list, &encoder->lists) {
        struct indices members = dictionary_attribute_list(dictionary, *list);
        column_put(&columns[SUMMARY_LISTS], members.count);
        for (size_t i = 0; i < members.count; i++)
            column_put(&columns[SUMMARY_LISTS], number_of(&attributes, members.items[i]));
    }
    EACH_NUMBERED(attribute, &attributes)
    entry_put_attribute(&columns[SUMMARY_ATTRIBUTES], dictionary, *attribute);
    return true;
}

static void put_threads(struct chunk_encoder *encoder) {
    const struct dictionary *dictionary = &encoder->batch->dictionary;
    struct buffer *columns = encoder->columns.columns;
    struct thread last = {0};
    EACH_NUMBERED(index, &encoder->threads) {
        struct thread thread = dictionary->threads.items[*index];
        column_put_near(&columns[SUMMARY_THREADS], thread.java_id, last.java_id);
        column_put_near(&columns[SUMMARY_THREADS], thread.os_id, last.os_id);
        column_put(&columns[SUMMARY_THREADS], thread.is_virtual != 0);
        column_put_text(&columns[SUMMARY_THREAD_NAMES], dictionary_string(dictionary, thread.name));
        last = thread;
    }
}

static void put_curves(struct chunk_encoder *encoder) {
    const struct batch *batch = encoder->batch;
    struct buffer *memory = &encoder->columns.columns[SUMMARY_MEMORY],
                  *pauses = &encoder->columns.columns[SUMMARY_PAUSES];
    int64_t last[MEMORY_FIELDS] = {0}, fields[MEMORY_FIELDS], last_start_ns = 0;
    VECTOR_EACH(point, &batch->memory) {
        memcpy(fields, point, sizeof fields);
        for (size_t i = 0; i < MEMORY_FIELDS; i++) column_put_near(memory, fields[i], last[i]);
        memcpy(last, fields, sizeof last);
        extent_add(&encoder->extent, point->time_ns);
    }
    VECTOR_EACH(pause, &batch->pauses) {
        column_put_near(pauses, pause->start_ns, last_start_ns);
        column_put_near(pauses, pause->end_ns, pause->start_ns);
        column_put_text(pauses, dictionary_string(&batch->dictionary, pause->name));
        column_put_text(pauses, dictionary_string(&batch->dictionary, pause->cause));
        last_start_ns = pause->start_ns;
        extent_add(&encoder->extent, pause->start_ns);
        extent_add(&encoder->extent, pause->end_ns);
    }
}

static bool put_summary(struct chunk_encoder *encoder, struct error *err) {
    const struct batch *batch = encoder->batch;
    const int64_t losses[] = {batch->lost_samples, batch->lost_activations, batch->intervals_guessed};
    if (!put_attributes(encoder)) return error_no_memory(err);
    put_threads(encoder);
    put_curves(encoder);
    for (size_t i = 0; i < COUNT_OF(losses); i++)
        column_put_near(&encoder->columns.columns[SUMMARY_LOSSES], losses[i], 0);
    if (batch->lower_bounds) column_put(&encoder->columns.columns[SUMMARY_LOWER_BOUNDS], batch->lower_bounds);
    return parcel_put_columns(encoder->out, PARCEL_SUMMARY, &encoder->columns, err);
}

static int compare_nesting(const void *first, const void *second) {
    const struct activation *a = first, *b = second;
    return a->thread != b->thread       ? COMPARE(a->thread, b->thread)
           : a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                        : COMPARE(b->end_ns, a->end_ns);
}

/* By link, the one that was active around it, so that a span finds its children's samples also where no spans
 * are stored. A link that correlation completed with its trace is another entry, so span IDs decide. */
static bool find_outer_links(const struct batch *batch, struct map *outer_by_span) {
    const struct link *links = batch->dictionary.links.items;
    VECTOR(struct activation) sorted = {0};
    if (!VECTOR_RESERVE(&sorted, batch->activations.count)) return false;
    VECTOR_EACH(activation, &batch->activations)
        if (activation->link) sorted.items[sorted.count++] = *activation;
    VECTOR_SORT(&sorted, compare_nesting);
    struct activation *open = sorted.items; /* The stack reuses the places that were passed. */
    size_t depth = 0;
    bool ok = true;
    VECTOR_EACH(next, &sorted) {
        while (depth && (open[depth - 1].thread != next->thread || open[depth - 1].end_ns < next->end_ns))
            depth--;
        uint64_t span = id_number(links[next->link].span_id);
        uint32_t outer = depth ? open[depth - 1].link : 0;
        if (outer && id_number(links[outer].span_id) != span && !map_get(outer_by_span, span))
            ok = ok && map_put(outer_by_span, span, outer);
        open[depth++] = *next;
    }
    VECTOR_FREE(&sorted);
    return ok;
}

static bool put_links(struct chunk_encoder *encoder, struct error *err) {
    const struct link *links = encoder->batch->dictionary.links.items;
    struct buffer *columns = encoder->columns.columns, *references = &columns[LINK_REFERENCES];
    struct map outer_by_span = {0};
    struct id_writer ids = {0};
    struct keys keys = {.failed = encoder->links.count && !find_outer_links(encoder->batch, &outer_by_span)};
    for (uint32_t number = 1; number <= encoder->links.count; number++) {
        const struct link *link = &links[encoder->links.indices[number]];
        uint32_t outer = (uint32_t)map_get(&outer_by_span, id_number(link->span_id));
        if (id_number(links[outer].span_id) == id_number(link->root_id)) outer = 0;
        column_put(&columns[LINK_UNSAMPLED], link->unsampled != 0);
        id_put(&ids, references, &columns[LINK_IDS], link->trace_id, TRACE_ID_SIZE);
        id_put(&ids, references, &columns[LINK_IDS], link->span_id, SPAN_ID_SIZE);
        id_put(&ids, references, &columns[LINK_IDS], link->root_id, SPAN_ID_SIZE);
        column_put_near(&columns[LINK_OUTER], outer ? number_of(&encoder->links, outer) : number, number);
        keys_add(&keys, link->trace_id, TRACE_ID_SIZE);
        keys_add(&keys, link->span_id, SPAN_ID_SIZE);
        keys_add(&keys, link->root_id, SPAN_ID_SIZE);
    }
    wire_write_bytes(encoder->out, PARCEL_KEYS, keys_finish(&keys));
    encoder->out->failed |= keys.failed;
    map_free(&outer_by_span);
    map_free(&ids.numbers);
    VECTOR_FREE(&keys.list);
    return parcel_put_columns(encoder->out, PARCEL_BODY, &encoder->columns, err);
}

static bool put_profiles(struct chunk_encoder *encoder, int64_t now_ns, struct error *err) {
    const struct dictionary *dictionary = &encoder->batch->dictionary;
    if (!numbering_init(&encoder->stacks, &encoder->arena, dictionary_stack_count(dictionary)) ||
        !numbering_init(&encoder->lists, &encoder->arena, dictionary->attribute_lists.runs.count) ||
        !numbering_init(&encoder->threads, &encoder->arena, dictionary->threads.count) ||
        !numbering_init(&encoder->links, &encoder->arena, dictionary->links.count))
        return error_no_memory(err);
    if (encoder->batch->profiles.count > 1 << PROFILE_NUMBER_BITS)
        return error_set(err, ERROR_TOO_LARGE, "it has more than %d profiles; send less at a time",
                         1 << PROFILE_NUMBER_BITS);
    VECTOR_EACH(profile, &encoder->batch->profiles) {
        /* That all native memory was freed is a level too, and must replace the one before. */
        bool is_kept = (*profile)->samples.count || (*profile)->type.kind == PROFILE_NATIVE_LIVE;
        if (is_kept && !chunk_encode_profile(encoder, *profile, now_ns, err)) return false;
    }
    return true;
}

bool store_parcel_of_batch(const struct resource *resource, const struct batch *batch, int64_t now_ns,
                           struct buffer *out, struct error *err) {
    struct chunk_encoder encoder = {.batch = batch, .extent = EXTENT_EMPTY, .out = out};
    size_t start = out->size;
    parcel_put_source(out, BLOCK_CHUNK, resource);
    bool ok = put_profiles(&encoder, now_ns, err) && put_symbols(&encoder, err) &&
              put_summary(&encoder, err) && put_links(&encoder, err);
    parcel_put_extent(out, encoder.extent);
    /* When the journal runs a chunk again after a crash, its spans may have left, and its
     * labels then differ. */
    wire_write_fixed64(out, PARCEL_DIGEST,
                       batch->activations.count ? encoder.unlabelled_digest
                                                : hash_stable(slice_skip(buffer_slice(out), start), 0));
    column_writer_free(&encoder.columns);
    arena_free(&encoder.arena);
    return ok && (!out->failed || error_no_memory(err));
}
