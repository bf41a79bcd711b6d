/* Builds one batch from a scan. */
#include "model/importer.h"
#include "store/read/dataset_ops.h"
#include "store/read/reader.h"
#include "store/read/scan.h"
#include "store/read/symbol_reader.h"

/* The like samples of one of the batch's profiles, added up. They become its rows at the end. */
struct profile_sums {
    struct profile *profile;
    struct groups groups;
    VECTOR(uint32_t) by_stack; /* The room for `groups.by_stack`. */
};

struct building {
    struct store_reader *reader;
    struct batch *batch;
    unsigned keep;
    size_t most_rows;
    struct map symbols; /* It maps a table to its reader. */
    struct map sources; /* It has the sources that gave samples. */
    VECTOR(struct profile_sums) sums;
    struct importer importer; /* It imports from the current chunk. */
    size_t rows;
};

static bool enter_chunk(struct building *building, const struct scanned *scanned) {
    const struct chunk *chunk = scanned->chunk;
    struct batch *batch = building->batch;
    batch->lost_samples = clamped_add(batch->lost_samples, chunk->lost_samples);
    batch->lost_activations = clamped_add(batch->lost_activations, chunk->lost_activations);
    batch->intervals_guessed |= chunk->intervals_guessed;
    const struct store_source *source = scanned->series->source;
    importer_free(&building->importer);
    return map_put_pointer(&building->sources, (uint64_t)source->id, source->resource) &&
           importer_init(&building->importer, &batch->dictionary, &chunk->dictionary);
}

static struct profile_sums *sums_for(struct building *building, const struct scanned *scanned) {
    struct profile *profile = batch_profile_for(building->batch, scanned->series->type);
    if (!profile) return NULL;
    struct profile_sums *sums = NULL;
    VECTOR_EACH(known, &building->sums)
        if (known->profile == profile) sums = known;
    profile->start_ns = sums ? MIN(profile->start_ns, scanned->start_ns) : scanned->start_ns;
    profile->end_ns = sums ? MAX(profile->end_ns, scanned->end_ns) : scanned->end_ns;
    if (!profile->period) profile->period = scanned->period;
    batch_widen_window(building->batch, scanned->start_ns, scanned->end_ns);
    if (sums) return sums;
    if (!VECTOR_PUSH(&building->sums, (struct profile_sums){.profile = profile})) return NULL;
    return &building->sums.items[building->sums.count - 1];
}

static struct symbol_reader *symbols_for(struct building *building, int64_t table, struct error *err) {
    struct symbol_reader *symbols = map_get_pointer(&building->symbols, (uint64_t)table);
    if (symbols) return symbols;
    symbols = ARENA_NEW(&building->reader->dataset.arena, struct symbol_reader, 1);
    if (!symbols || !map_put_pointer(&building->symbols, (uint64_t)table, symbols)) return NULL;
    *symbols = (struct symbol_reader){
        .reader = building->reader, .dictionary = &building->batch->dictionary, .err = err, .table = table};
    return symbols;
}

static bool add_up(struct profile_sums *sums, const struct sample *sample) {
    while (UNLIKELY(sums->by_stack.count <= sample->stack)) {
        if (!VECTOR_PUSH(&sums->by_stack, 0)) return false;
        sums->groups.by_stack = sums->by_stack.items;
    }
    struct group_key key = {sample->stack, sample->thread, sample->link, sample->attributes};
    return groups_add(&sums->groups, key, sample);
}

static void write_sums(struct batch *batch, const struct profile_sums *sums) {
    if (!VECTOR_RESERVE(&sums->profile->samples, sums->groups.list.count)) batch->dictionary.failed = true;
    VECTOR_EACH(group, &sums->groups.list) {
        struct group_key key = group->key;
        batch_add_sample(batch, sums->profile,
                         (struct sample){0, 0, group->value, group->count, key.stack, key.thread, key.link,
                                         key.attributes});
    }
}

static bool check_size(const struct building *building, struct error *err) {
    size_t most = building->most_rows;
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
    struct importer *importer = &building->importer;
    struct profile_sums *sums = sums_for(building, scanned);
    struct symbol_reader *symbols = symbols_for(building, scanned->symbol_table, err);
    if (!sums || !symbols || (scanned->is_new_chunk && !enter_chunk(building, scanned)))
        return error_no_memory(err);
    struct profile *profile = sums->profile;
    size_t rows_before = profile->samples.count + sums->groups.list.count;
    unsigned keep = building->keep;
    for (size_t i = 0; i < scanned->rows.count; i++) {
        struct sample sample = scanned->rows.items[i];
        sample.stack = symbol_reader_stack(symbols, sample.stack);
        sample.attributes = keep & KEEP_ATTRIBUTES ? import_attribute_list(importer, sample.attributes) : 0;
        sample.thread = keep & KEEP_THREADS ? import_thread(importer, sample.thread) : 0;
        sample.link = keep & KEEP_LINKS ? import_link(importer, sample.link) : 0;
        if (!(keep & KEEP_TIMES ? VECTOR_PUSH(&profile->samples, sample) : add_up(sums, &sample)))
            return error_no_memory(err);
    }
    building->rows += profile->samples.count + sums->groups.list.count - rows_before;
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
    VECTOR_EACH(sums, &building->sums) {
        VECTOR_FREE(&sums->by_stack);
        groups_free(&sums->groups);
    }
    map_free(&building->symbols);
    map_free(&building->sources);
    VECTOR_FREE(&building->sums);
    importer_free(&building->importer);
}

static bool build(struct building building, const struct selection *selection,
                  struct selected_profile *profile, struct error *err) {
    struct batch *batch = building.batch = batch_new();
    if (!batch) return error_no_memory(err);
    struct scan_options options = {selection,          building.keep, &batch->dictionary,
                                   &profile->requests, take,          &building};
    bool ok = scan_profiles(building.reader, &options, err);
    if (ok) {
        VECTOR_EACH(sums, &building.sums) write_sums(batch, sums);
        batch->labels = LABELS_COMPLETE;
        batch->lower_bounds = building.reader->dataset.lower_bounds;
        profile->resource = reader_own(building.reader, shared_resource(&building.sources));
        batch->dictionary.failed |= !profile->resource;
        ok = batch_check(batch, err) && selection_filter_stacks(selection, batch, err);
    }
    building_free(&building);
    if (ok)
        profile->batch = batch;
    else
        batch_release(batch);
    return ok;
}

bool reader_read_profile(struct dataset *dataset, const struct selection *selection,
                         struct profile_options options, struct selected_profile *profile,
                         struct error *err) {
    *profile = (struct selected_profile){0};
    struct store_reader *reader = reader_of(dataset);
    struct building building = {reader, .keep = options.keep, .most_rows = reader->limits.most_rows};
    if (options.may_drop_labels) building.most_rows = MIN(building.most_rows, QUERY_MOST_LABELLED_ROWS);
    if (build(building, selection, profile, err)) return true;
    if (!options.may_drop_labels || err->kind != ERROR_TOO_LARGE) return false;
    profile->dropped_labels = true;
    return build((struct building){reader, .most_rows = reader->limits.most_rows}, selection, profile, err);
}
