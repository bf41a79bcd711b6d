/* Builds one batch from a scan. */
#include "store/read/scan.h"
#include "store/read/symbol_reader.h"

/* Where the rows of one of the batch's profiles are, from 1, so that like samples are added up. */
struct row_places {
    struct profile *profile;
    VECTOR(uint32_t) by_stack; /* A stack's first row. Most have no other. */
    struct map by_hash;
};

/* By a chunk's own numbers, the dictionary's, or 0 until they are needed. */
struct translation {
    VECTOR(uint32_t) indices;
};

struct building {
    struct store_reader *reader;
    struct batch *batch;
    unsigned keep;
    struct map symbols; /* Readers, by their table. */
    struct map sources; /* Those that gave samples. */
    VECTOR(struct row_places) places;
    struct translation attributes, lists, threads, links;
    size_t rows;
};

static bool restart(struct translation *translation, size_t count) {
    if (!VECTOR_RESERVE(&translation->indices, count)) return false;
    memset(translation->indices.items, 0, count * sizeof(uint32_t));
    return true;
}

static bool enter_chunk(struct building *building, const struct scanned *scanned) {
    const struct chunk *chunk = scanned->chunk;
    struct batch *batch = building->batch;
    batch->lost_samples = clamped_add(batch->lost_samples, chunk->lost_samples);
    batch->lost_activations = clamped_add(batch->lost_activations, chunk->lost_activations);
    batch->intervals_guessed |= chunk->intervals_guessed;
    const struct source *source = scanned->series->source;
    return map_put_pointer(&building->sources, (uint64_t)source->id, source->resource) &&
           restart(&building->attributes, chunk->attributes.count) &&
           restart(&building->lists, chunk->lists.count) &&
           restart(&building->threads, chunk->threads.count) && restart(&building->links, chunk->links.count);
}

static uint32_t translate_list(struct building *building, const struct chunk *chunk, uint32_t number) {
    uint32_t *known = &building->lists.indices.items[number], members[DICTIONARY_MOST_LIST_ATTRIBUTES];
    if (*known || !number) return *known;
    struct dictionary *dictionary = &building->batch->dictionary;
    struct run list = chunk->lists.items[number];
    for (size_t i = 0; i < list.count; i++) {
        uint32_t member = chunk->list_members.items[list.first + i],
                 *index = &building->attributes.indices.items[member];
        const struct stored_attribute *attribute = &chunk->attributes.items[member];
        if (!*index)
            *index = dictionary_add_attribute(dictionary, attribute->key, attribute->value, attribute->unit);
        members[i] = *index;
    }
    return *known = list.count ? dictionary_add_attribute_list(dictionary, members, list.count) : 0;
}

static uint32_t translate_thread(struct building *building, const struct chunk *chunk, uint32_t number) {
    uint32_t *known = &building->threads.indices.items[number];
    if (*known || !number) return *known;
    struct thread thread = chunk->threads.items[number].ids;
    thread.name = dictionary_add_string(&building->batch->dictionary, chunk->threads.items[number].name);
    return *known = dictionary_add_thread(&building->batch->dictionary, &thread);
}

static uint32_t translate_link(struct building *building, const struct chunk *chunk, uint32_t number) {
    uint32_t *known = &building->links.indices.items[number];
    if (*known || !number) return *known;
    return *known = dictionary_add_link(&building->batch->dictionary, &chunk->links.items[number].link);
}

static struct row_places *places_for(struct building *building, const struct scanned *scanned) {
    struct profile *profile = batch_profile_for(building->batch, scanned->series->type);
    if (!profile) return NULL;
    bool is_new = !profile->samples.count;
    profile->start_ns = is_new ? scanned->start_ns : MIN(profile->start_ns, scanned->start_ns);
    profile->end_ns = is_new ? scanned->end_ns : MAX(profile->end_ns, scanned->end_ns);
    if (!profile->period) profile->period = scanned->period;
    batch_widen_window(building->batch, scanned->start_ns, scanned->end_ns);
    VECTOR_EACH(places, &building->places)
        if (places->profile == profile) return places;
    return VECTOR_PUSH(&building->places, (struct row_places){.profile = profile})
               ? &building->places.items[building->places.count - 1]
               : NULL;
}

static struct symbol_reader *symbols_for(struct building *building, int64_t table, struct error *err) {
    struct symbol_reader *symbols = map_get_pointer(&building->symbols, (uint64_t)table);
    if (symbols) return symbols;
    symbols = ARENA_NEW(&building->reader->arena, struct symbol_reader, 1);
    if (!symbols || !map_put_pointer(&building->symbols, (uint64_t)table, symbols)) return NULL;
    *symbols = (struct symbol_reader){
        .reader = building->reader, .dictionary = &building->batch->dictionary, .err = err, .table = table};
    return symbols;
}

static bool add_up(struct row_places *places, struct sample sample) {
    struct profile *profile = places->profile;
    while (UNLIKELY(places->by_stack.count <= sample.stack))
        if (!VECTOR_PUSH(&places->by_stack, 0)) return false;
    uint32_t *first = &places->by_stack.items[sample.stack];
    struct sample *row = *first ? &profile->samples.items[*first - 1] : NULL;
    if (!row) {
        *first = (uint32_t)profile->samples.count + 1;
    } else if (row->attributes != sample.attributes || row->thread != sample.thread ||
               row->link != sample.link) {
        uint64_t key = hash_pair((uint64_t)sample.stack << 32 | sample.thread,
                                 (uint64_t)sample.link << 32 | sample.attributes);
        uint64_t place = map_get(&places->by_hash, key);
        if (!place && !map_put(&places->by_hash, key, profile->samples.count + 1)) return false;
        row = place ? &profile->samples.items[place - 1] : NULL;
    }
    sample.time_ns = sample.span_ns = 0;
    if (!row) return VECTOR_PUSH(&profile->samples, sample);
    row->value = clamped_add(row->value, sample.value);
    row->count = clamped_add(row->count, sample.count);
    return true;
}

static bool check_size(const struct building *building, struct error *err) {
    size_t most = building->reader->limits.most_rows;
    if (building->rows > most)
        return error_set(err, ERROR_TOO_LARGE,
                         "more than %zu distinct samples match; choose a shorter time, or fewer types", most);
    return building->batch->dictionary.stacks.members.count / STORE_FRAMES_PER_ROW <= most ||
           error_set(err, ERROR_TOO_LARGE,
                     "the stacks that match have more than %zu frames; choose a shorter time",
                     most * STORE_FRAMES_PER_ROW);
}

static bool take(void *context, const struct scanned *scanned, struct error *err) {
    struct building *building = context;
    const struct chunk *chunk = scanned->chunk;
    struct row_places *places = places_for(building, scanned);
    struct symbol_reader *symbols = symbols_for(building, scanned->symbol_table, err);
    if (!places || !symbols || (scanned->is_new_chunk && !enter_chunk(building, scanned)))
        return error_no_memory(err);
    struct profile *profile = places->profile;
    size_t rows_before = profile->samples.count;
    unsigned keep = building->keep;
    for (size_t i = 0; i < scanned->rows.count; i++) {
        struct sample sample = scanned->rows.items[i];
        sample.stack = symbol_reader_stack(symbols, sample.stack);
        sample.attributes = keep & KEEP_ATTRIBUTES ? translate_list(building, chunk, sample.attributes) : 0;
        sample.thread = keep & KEEP_THREADS ? translate_thread(building, chunk, sample.thread) : 0;
        sample.link = keep & KEEP_LINKS ? translate_link(building, chunk, sample.link) : 0;
        if (!(keep & KEEP_TIMES ? VECTOR_PUSH(&profile->samples, sample) : add_up(places, sample)))
            return error_no_memory(err);
    }
    building->rows += profile->samples.count - rows_before;
    return !symbols->failed && batch_check(building->batch, err) && check_size(building, err);
}

static struct resource *shared_resource(const struct map *resources) {
    struct resource *shared = NULL;
    MAP_EACH(entry, resources) {
        if (!shared && !(shared = resource_copy(entry->pointer))) return NULL;
        for (size_t i = shared->attributes.count; i--;) {
            struct resource_attribute attribute = shared->attributes.items[i];
            const struct value *other = resource_get(entry->pointer, attribute.key);
            if (!other || !value_equal(*other, attribute.value)) resource_remove(shared, attribute.key);
        }
    }
    return shared ? shared : resource_new();
}

static void building_free(struct building *building) {
    MAP_EACH(entry, &building->symbols) symbol_reader_free(entry->pointer);
    VECTOR_EACH(places, &building->places) {
        VECTOR_FREE(&places->by_stack);
        map_free(&places->by_hash);
    }
    map_free(&building->symbols);
    map_free(&building->sources);
    VECTOR_FREE(&building->places);
    struct translation *translations[] = {&building->attributes, &building->lists, &building->threads,
                                          &building->links};
    for (size_t i = 0; i < COUNT_OF(translations); i++) free(translations[i]->indices.items);
}

bool store_profile(struct store_reader *reader, const struct store_filter *filter, unsigned keep,
                   struct store_profile *profile, struct error *err) {
    *profile = (struct store_profile){0};
    struct building building = {.reader = reader, .batch = batch_new(), .keep = keep};
    if (!building.batch) return error_no_memory(err);
    building.batch->labels = LABELS_COMPLETE;
    struct scan_order order = {filter, keep,     &building.batch->dictionary, &profile->requests,
                               take,   &building};
    bool ok = scan_profiles(reader, &order, err) && batch_check(building.batch, err) &&
              ((profile->resource = reader_own(reader, shared_resource(&building.sources))) ||
               error_no_memory(err));
    building.batch->lower_bounds = reader->lower_bounds;
    building_free(&building);
    if (ok)
        profile->batch = building.batch;
    else
        batch_release(building.batch);
    return ok;
}
