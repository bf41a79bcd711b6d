/* Builds one batch from a scan. */
#include "formats/otlp/attributes.h"
#include "model/idle.h"
#include "model/importer.h"
#include "store/read/dataset_ops.h"
#include "store/read/kept.h"
#include "store/read/reader.h"
#include "store/read/scan.h"
#include "store/read/symbol_reader.h"

#include <assert.h>

/* The like samples of one of the batch's profiles, added up. They become its rows at the end. */
struct profile_sums {
    struct profile *profile;
    struct groups groups;
    VECTOR(uint32_t) by_stack; /* The room for `groups.by_stack`. */
};

struct building {
    struct store_reader *reader;
    struct batch *batch;
    struct tally_options options;
    size_t most_rows;
    struct sample_test test;
    struct map symbols; /* It maps a table to its reader. */
    struct map sources; /* It has the sources that gave samples. */
    VECTOR(struct profile_sums) sums;
    struct importer importer; /* It imports from the current chunk. */
    VECTOR(uint32_t) labels;  /* By that chunk's attribute lists: a list with only the label, or 0. */
    struct idle_test idle;
    size_t rows;
};

static uint32_t list_of_label(struct building *building, const struct value *value) {
    struct dictionary *dictionary = &building->batch->dictionary;
    if (!value) return 0;
    uint32_t attribute =
        dictionary_add_attribute(dictionary, building->options.label, otlp_first_item(*value), SLICE(""));
    return dictionary_list_with(dictionary, 0, attribute);
}

static bool find_labels(struct building *building, const struct dictionary *chunk) {
    building->labels.count = 0;
    for (uint32_t list = 0; list < chunk->attribute_lists.runs.count; list++) {
        uint32_t own = list_of_label(building, dictionary_list_get(chunk, list, building->options.label));
        if (!VECTOR_PUSH(&building->labels, own)) return false;
    }
    return true;
}

/* For the samples that do not have the label themselves. */
static uint32_t label_of_series(struct building *building, const struct store_series *series) {
    struct slice key = building->options.label;
    const struct value *found =
        dictionary_list_get(&building->batch->dictionary, series->type.attributes, key);
    if (!found) found = resource_get(series->source->resource, key);
    if (!found) return 0;
    struct value value = *found; /* Adding to the dictionary may move it. */
    return list_of_label(building, &value);
}

static bool enter_chunk(struct building *building, const struct scanned *scanned) {
    const struct chunk *chunk = scanned->chunk;
    struct batch *batch = building->batch;
    batch->lost_samples = clamped_add(batch->lost_samples, chunk->lost_samples);
    batch->lost_activations = clamped_add(batch->lost_activations, chunk->lost_activations);
    batch->intervals_guessed |= chunk->intervals_guessed;
    const struct store_source *source = scanned->series->source;
    if (building->options.label.size && !find_labels(building, &chunk->dictionary)) return false;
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

/* While samples are added up, the number of their cell takes the place of their link. */
static bool add_up_in_cells(struct profile_sums *sums, struct sample sample, int64_t cell_ns) {
    for (int64_t first = 0, end; first < MAX(sample.count, 1); first = end) {
        int64_t cell = MAX(sample_time_at(&sample, first), 0) / cell_ns;
        end = sample.span_ns ? sample_count_before(&sample, clamped_multiply(cell + 1, cell_ns)) : 0;
        if (end <= first) end = MAX(sample.count, 1);
        struct sample part = first || end < sample.count ? sample_part(&sample, first, end) : sample;
        part.link = (uint32_t)MIN(cell, UINT32_MAX);
        if (!add_up(sums, &part)) return false;
    }
    return true;
}

static void write_sums(struct batch *batch, const struct profile_sums *sums, int64_t cell_ns) {
    if (!VECTOR_RESERVE(&sums->profile->samples, sums->groups.list.count)) batch->dictionary.failed = true;
    VECTOR_EACH(group, &sums->groups.list) {
        struct group_key key = group->key;
        batch_add_sample(batch, sums->profile,
                         (struct sample){.time_ns = clamped_multiply(key.link, cell_ns),
                                         .value = group->value,
                                         .count = group->count,
                                         .stack = key.stack,
                                         .thread = key.thread,
                                         .link = cell_ns ? 0 : key.link,
                                         .attributes = key.attributes});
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

static bool add_sample(const struct building *building, struct profile_sums *sums, struct sample sample,
                       const struct scanned *scanned) {
    if (building->options.keep & KEEP_TIMES) return VECTOR_PUSH(&sums->profile->samples, sample);
    if (!building->options.cell_ns) return add_up(sums, &sample);
    if (!sample.time_ns) sample.time_ns = scanned->start_ns;
    return add_up_in_cells(sums, sample, building->options.cell_ns);
}

/* The sample's stack is the batch's, and its attributes are still the chunk's. */
static bool is_idle(struct building *building, const struct sample *sample) {
    struct sample judged = {.stack = sample->stack,
                            .attributes = import_attribute_list(&building->importer, sample->attributes)};
    return sample_is_idle(&building->idle, &judged);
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
    const struct sample_test *test = &building->test;
    unsigned keep = building->options.keep | test->needs;
    bool has_label = building->options.label.size;
    uint32_t usual_label = has_label ? label_of_series(building, scanned->series) : 0;
    int64_t *idle_ns = scanned->series->type.kind == PROFILE_WALL ? building->options.idle_ns : NULL;
    bool reads_stacks = idle_ns || !building->options.without_stacks;
    for (size_t i = 0; i < scanned->rows.count; i++) {
        struct sample sample = scanned->rows.items[i];
        if (reads_stacks && scanned->symbol_table) sample.stack = symbol_reader_stack(symbols, sample.stack);
        if (idle_ns && is_idle(building, &sample)) {
            *idle_ns = clamped_add(*idle_ns, sample.value);
            continue;
        }
        if (building->options.without_stacks) sample.stack = 0;
        if (has_label) {
            uint32_t own = building->labels.items[sample.attributes];
            sample.attributes = own ? own : usual_label;
        } else {
            sample.attributes =
                keep & KEEP_ATTRIBUTES ? import_attribute_list(importer, sample.attributes) : 0;
        }
        sample.thread = keep & KEEP_THREADS ? import_thread(importer, sample.thread) : 0;
        sample.link = keep & KEEP_LINKS ? import_link(importer, sample.link) : 0;
        if ((test->needs & KEEP_TIMES) && !sample.time_ns) sample.time_ns = scanned->start_ns;
        if (test->passes && !test->passes(test->context, &building->batch->dictionary, &sample)) continue;
        if (!add_sample(building, sums, sample, scanned)) return error_no_memory(err);
    }
    building->rows += profile->samples.count + sums->groups.list.count - rows_before;
    building->batch->dictionary.failed |= building->idle.methods.failed;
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
    VECTOR_FREE(&building->labels);
    idle_test_free(&building->idle);
    importer_free(&building->importer);
}

static bool build(struct building building, const struct selection *selection,
                  struct selected_profile *profile, int64_t *requests, struct error *err) {
    struct batch *batch = building.batch = batch_new();
    if (!batch) return error_no_memory(err);
    building.idle.methods.dictionary = &batch->dictionary;
    struct scan_options options = {.selection = selection,
                                   .keep = building.options.keep | building.test.needs |
                                           (building.options.idle_ns ? KEEP_ATTRIBUTES : 0),
                                   .dictionary = &batch->dictionary,
                                   .requests = requests,
                                   .visit = take,
                                   .context = &building,
                                   .precision_ns = building.options.cell_ns,
                                   .without_stacks =
                                       building.options.without_stacks && !building.options.idle_ns};
    bool ok = scan_profiles(building.reader, &options, err);
    if (ok) {
        VECTOR_EACH(sums, &building.sums) write_sums(batch, sums, building.options.cell_ns);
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
    if (!kept_read_profile(reader, selection, options, profile, err)) return false;
    if (profile->batch) return true;
    struct building building = {reader, .options.keep = options.keep, .most_rows = reader->limits.most_rows};
    if (options.may_drop_labels) building.most_rows = MIN(building.most_rows, QUERY_MOST_LABELLED_ROWS);
    if (build(building, selection, profile, &profile->requests, err)) return true;
    if (!options.may_drop_labels || err->kind != ERROR_TOO_LARGE) return false;
    profile->dropped_labels = true;
    building = (struct building){reader, .most_rows = reader->limits.most_rows};
    return build(building, selection, profile, &profile->requests, err);
}

static void sift_batch(struct batch *batch, struct sample_test test) {
    VECTOR_EACH(profile, &batch->profiles) {
        size_t kept = 0;
        VECTOR_EACH(sample, &(*profile)->samples)
            if (test.passes(test.context, &batch->dictionary, sample))
                (*profile)->samples.items[kept++] = *sample;
        (*profile)->samples.count = kept;
    }
}

bool store_sift(struct store_reader *reader, const struct selection *selection, unsigned keep,
                struct sample_test test, struct selected_profile *profile, struct error *err) {
    *profile = (struct selected_profile){0};
    if (!kept_read_profile(reader, selection, (struct profile_options){.keep = keep | test.needs}, profile,
                           err))
        return false;
    if (profile->batch) {
        sift_batch(profile->batch, test);
        return true;
    }
    struct building building = {reader, .options.keep = keep, .most_rows = reader->limits.most_rows,
                                .test = test};
    return build(building, selection, profile, &profile->requests, err);
}

struct batch *store_tally(struct store_reader *reader, const struct selection *selection,
                          struct tally_options options, struct error *err) {
    assert(!(options.keep & KEEP_TIMES) && !(options.cell_ns && (options.keep & KEEP_LINKS)));
    if (options.label.size) options.keep |= KEEP_ATTRIBUTES;
    if (selection->includes.list.count || selection->excludes.list.count) options.without_stacks = false;
    struct building building = {reader, .options = options, .most_rows = reader->limits.most_rows};
    struct selected_profile profile = {0};
    build(building, selection, &profile, NULL, err);
    return profile.batch;
}
