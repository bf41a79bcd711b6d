/* Encodes a batch as a block: its profiles first, and then the entries that their samples use. */
#include "formats/common/groups.h"
#include "formats/common/numbering.h"
#include "query/span_labels.h"
#include "store/format/block.h"
#include "store/format/entries.h"
#include "store/format/key_index.h"

struct chunk_encoder {
    const struct batch *batch;
    struct arena arena;
    struct numbering stacks, lists, threads, links; /* They number the entries that the samples use. */
    struct column_writer columns;
    struct extent extent;
    uint64_t unlabelled_digest; /* It covers only the samples' times and totals. */
    struct buffer *out;
};

/* A thread's samples follow one another in stack, link and time. They come nearly in order
 * of time already. */
static const struct sample **order_by_thread(struct chunk_encoder *encoder, const struct profile *profile) {
    size_t threads = encoder->batch->dictionary.threads.count;
    size_t *starts = calloc(threads + 1, sizeof *starts);
    const struct sample **order = starts ? calloc(profile->samples.count + 1, sizeof *order) : NULL;
    if (order) {
        VECTOR_EACH(sample, &profile->samples) starts[sample->thread + 1]++;
        for (size_t i = 1; i < threads; i++) starts[i] += starts[i - 1];
        VECTOR_EACH(sample, &profile->samples) order[starts[sample->thread]++] = sample;
    }
    free(starts);
    return order;
}

static int64_t usual_value(const struct profile *profile) {
    if (!profile->samples.count) return 0;
    const struct sample *first = profile->samples.items;
    int64_t usual = first->count > 0 ? first->value / first->count : 0;
    size_t fitting = 0;
    VECTOR_EACH(sample, &profile->samples) fitting += sample->value == usual_value_of(sample->count, usual);
    return 2 * fitting > profile->samples.count ? usual : 0;
}

/* Gives the sample's code in SAMPLE_GROUPS. `last` is the number of the last sample's group. */
static uint64_t enter_group(struct chunk_encoder *encoder, struct groups *groups, const struct sample *sample,
                            uint64_t *last) {
    size_t known = groups->list.count;
    struct group_key key = {.stack = sample->stack, .attributes = sample->attributes};
    const struct group *group = groups_add(groups, key, sample);
    encoder->out->failed |= !group;
    uint64_t before = *last;
    *last = group ? (uint64_t)(group - groups->list.items) : known;
    if (*last == known) return 0;
    return *last == before ? 1 : *last + 2;
}

static void put_samples(struct chunk_encoder *encoder, const struct sample **order, size_t count,
                        int64_t usual, struct groups *groups) {
    struct buffer *columns = encoder->columns.columns;
    struct sample last = {0};
    uint64_t last_group = 0;
    for (size_t i = 0; i < count; i++) {
        struct sample sample = *order[i];
        column_put(&columns[SAMPLE_GROUPS], enter_group(encoder, groups, &sample, &last_group));
        sample.thread = number_of(&encoder->threads, sample.thread);
        sample.link = number_of(&encoder->links, sample.link);
        column_put_near(&columns[SAMPLE_THREADS], sample.thread, last.thread);
        column_put_near(&columns[SAMPLE_TIMES], sample.time_ns, last.time_ns);
        column_put_near(&columns[SAMPLE_SPANS], MAX(sample.span_ns, 0), 0);
        column_put_near(&columns[SAMPLE_COUNTS], sample.count, 0);
        column_put_near(&columns[SAMPLE_VALUES], sample.value, usual_value_of(sample.count, usual));
        column_put_near(&columns[SAMPLE_LINKS], sample.link, last.link);
        last = sample;
    }
}

static void put_totals(struct chunk_encoder *encoder, const struct profile *profile, struct extent window,
                       int64_t usual, const struct groups *groups) {
    struct buffer *columns = encoder->columns.columns;
    const int64_t head[] = {profile->period, window.start_ns, window.end_ns, usual};
    for (size_t i = 0; i < COUNT_OF(head); i++) column_put_near(&columns[TOTALS_HEAD], head[i], 0);
    size_t stacks = wire_begin(encoder->out, FIELD_STACKS);
    VECTOR_EACH(group, &groups->list) {
        column_put(encoder->out, number_of(&encoder->stacks, group->key.stack));
        column_put(&columns[TOTALS_LISTS], number_of(&encoder->lists, group->key.attributes));
        column_put_near(&columns[TOTALS_COUNTS], group->count, 0);
        column_put_near(&columns[TOTALS_VALUES], group->value, usual_value_of(group->count, usual));
    }
    wire_end(encoder->out, stacks);
}

/* A sample with no time lies in all of the window. One that is known at one end only is a moment. */
static struct extent extent_of(const struct profile *profile, int64_t now_ns, struct extent *window) {
    struct extent extent = EXTENT_EMPTY;
    bool needs_window = profile->start_ns || profile->end_ns || !profile->samples.count;
    VECTOR_EACH(sample, &profile->samples) {
        needs_window |= !sample->time_ns;
        if (!sample->time_ns) continue;
        extent_add(&extent, sample->time_ns);
        extent_add(&extent, clamped_add(sample->time_ns, sample->span_ns));
    }
    int64_t start_ns = profile->start_ns ? profile->start_ns : profile->end_ns ? profile->end_ns : now_ns;
    *window = needs_window ? (struct extent){start_ns, MAX(start_ns, profile->end_ns)} : extent;
    extent_join(&extent, window->start_ns, window->end_ns);
    return extent;
}

static bool put_profile(struct chunk_encoder *encoder, const struct profile *profile, int64_t now_ns,
                        struct error *err) {
    const struct sample **order = order_by_thread(encoder, profile);
    if (!order) return error_no_memory(err);
    struct buffer *out = encoder->out;
    struct extent window, extent = extent_of(profile, now_ns, &window);
    extent_join(&encoder->extent, extent.start_ns, extent.end_ns);
    const int64_t facts[] = {profile->type.kind, extent.start_ns, extent.end_ns, profile_total(profile),
                             profile_count(profile)};
    encoder->unlabelled_digest += hash_stable(slice_from(facts, sizeof facts), 0);

    size_t start = wire_begin(out, FIELD_PROFILE);
    block_put_extent(out, extent);
    size_t type = wire_begin(out, FIELD_TYPE);
    entry_put_type(out, &encoder->batch->dictionary, profile);
    wire_end(out, type);
    struct groups groups = {0};
    int64_t usual = usual_value(profile);
    put_samples(encoder, order, profile->samples.count, usual, &groups);
    bool ok = block_put_columns(out, FIELD_SAMPLES, &encoder->columns, err);
    put_totals(encoder, profile, window, usual, &groups);
    ok = ok && block_put_columns(out, FIELD_TOTALS, &encoder->columns, err);
    wire_end(out, start);
    groups_free(&groups);
    free(order);
    return ok;
}

#define EACH_NUMBERED(index, numbering)                                                                      \
    for (const uint32_t *index = (numbering)->indices + 1;                                                   \
         index <= (numbering)->indices + (numbering)->count; index++)

static void put_entry(struct buffer *section, struct buffer *entry) {
    column_put_text(section, buffer_slice(entry));
    section->failed |= entry->failed;
    entry->size = 0;
}

static bool put_symbols(struct chunk_encoder *encoder, struct error *err) {
    const struct dictionary *dictionary = &encoder->batch->dictionary;
    struct buffer *sections = encoder->columns.columns, entry = {0};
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
        put_entry(&sections[SECTION_STACKS], &entry);
    }
    EACH_NUMBERED(location, &frames) {
        column_put(&entry, number_of(&functions, dictionary->locations.items[*location].function));
        entry_put_frame(&entry, dictionary, *location);
        put_entry(&sections[SECTION_FRAMES], &entry);
    }
    EACH_NUMBERED(function, &functions) {
        entry_put_function(&entry, dictionary, *function);
        put_entry(&sections[SECTION_FUNCTIONS], &entry);
    }
    buffer_free(&entry);
    return block_put_columns(encoder->out, FIELD_SYMBOLS, &encoder->columns, err);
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
    return block_put_columns(encoder->out, FIELD_SUMMARY, &encoder->columns, err);
}

static bool put_links(struct chunk_encoder *encoder, struct error *err) {
    const struct link *links = encoder->batch->dictionary.links.items;
    struct buffer *columns = encoder->columns.columns, *references = &columns[LINK_REFERENCES];
    uint32_t *outer_links = find_outer_links(encoder->batch);
    if (!outer_links) return error_no_memory(err);
    struct id_writer ids = {0};
    struct keys keys = {0};
    for (uint32_t number = 1; number <= encoder->links.count; number++) {
        const struct link *link = &links[encoder->links.indices[number]];
        uint32_t outer = outer_links[encoder->links.indices[number]];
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
    wire_write_bytes(encoder->out, FIELD_KEYS, keys_finish(&keys));
    encoder->out->failed |= keys.failed;
    free(outer_links);
    map_free(&ids.numbers);
    VECTOR_FREE(&keys.list);
    return block_put_columns(encoder->out, FIELD_BODY, &encoder->columns, err);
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
        if (is_kept && !put_profile(encoder, *profile, now_ns, err)) return false;
    }
    return true;
}

bool block_encode_batch(const struct resource *resource, const struct batch *batch, int64_t now_ns,
                        struct buffer *out, struct error *err) {
    struct chunk_encoder encoder = {.batch = batch, .extent = EXTENT_EMPTY, .out = out};
    size_t start = out->size;
    block_put_source(out, BLOCK_CHUNK, resource);
    bool ok = put_profiles(&encoder, now_ns, err) && put_symbols(&encoder, err) &&
              put_summary(&encoder, err) && put_links(&encoder, err);
    block_put_extent(out, encoder.extent);
    /* When the journal runs a chunk again after a crash, its spans may have left, and its
     * labels then differ. */
    wire_write_fixed64(out, FIELD_DIGEST,
                       batch->activations.count ? encoder.unlabelled_digest
                                                : hash_stable(slice_skip(buffer_slice(out), start), 0));
    column_writer_free(&encoder.columns);
    arena_free(&encoder.arena);
    return ok && (!out->failed || error_no_memory(err));
}
