#include "store/format/chunk.h"

#include "model/merge.h"

#include <assert.h>

/* No entry takes less than a byte of its column. */
#define MAKE_ROOM(vector, column) VECTOR_RESERVE(vector, cursor_left(column) + 1)

static uint32_t read_string(struct dictionary *dictionary, struct cursor *column) {
    struct slice text = column_text(column);
    if (!text.size) return 0;
    dictionary->failed |= !VECTOR_PUSH(&dictionary->strings, text);
    return (uint32_t)dictionary->strings.count - 1;
}

static bool read_attributes(struct dictionary *dictionary, struct cursor *columns) {
    for (struct cursor *in = &columns[SUMMARY_ATTRIBUTES]; cursor_left(in);) {
        struct attribute attribute = {.key = read_string(dictionary, in)};
        attribute.unit = read_string(dictionary, in);
        attribute.value = column_value(in);
        if (!VECTOR_PUSH(&dictionary->attributes, attribute)) return false;
    }
    struct run_table *lists = &dictionary->attribute_lists;
    struct cursor *in = &columns[SUMMARY_LISTS];
    if (!MAKE_ROOM(&lists->runs, in) || !MAKE_ROOM(&lists->members, in)) return false;
    while (cursor_left(in)) {
        struct run list = {.first = (uint32_t)lists->members.count};
        list.count = column_below(in, MIN(DICTIONARY_MOST_LIST_ATTRIBUTES + 1, cursor_left(in)));
        for (size_t i = 0; i < list.count; i++)
            lists->members.items[lists->members.count++] = column_below(in, dictionary->attributes.count);
        if (!in->failed) lists->runs.items[lists->runs.count++] = list;
    }
    return true;
}

static bool read_threads(struct dictionary *dictionary, struct cursor *columns) {
    struct cursor *ids = &columns[SUMMARY_THREADS];
    for (struct thread thread = {0}; cursor_left(ids);) {
        thread.java_id = column_near(ids, thread.java_id);
        thread.os_id = column_near(ids, thread.os_id);
        thread.is_virtual = column_below(ids, 2);
        thread.name = read_string(dictionary, &columns[SUMMARY_THREAD_NAMES]);
        if (!VECTOR_PUSH(&dictionary->threads, thread)) return false;
    }
    return true;
}

/* Leaves only entry 0 of each table, and keeps their memory. */
static bool clear_dictionary(struct dictionary *dictionary) {
    if (!dictionary->strings.count) return dictionary_init(dictionary);
    dictionary->strings.count = dictionary->attributes.count = dictionary->threads.count = 1;
    dictionary->links.count = dictionary->attribute_lists.runs.count = 1;
    dictionary->attribute_lists.members.count = 0;
    return true;
}

bool chunk_read_summary(struct chunk *chunk, struct slice summary, unsigned parts, struct error *err) {
    unsigned wanted = COLUMN_BIT(SUMMARY_LOSSES) | COLUMN_BIT(SUMMARY_LOWER_BOUNDS);
    if (parts & KEEP_ATTRIBUTES) wanted |= COLUMN_BIT(SUMMARY_ATTRIBUTES) | COLUMN_BIT(SUMMARY_LISTS);
    if (parts & KEEP_THREADS) wanted |= COLUMN_BIT(SUMMARY_THREADS) | COLUMN_BIT(SUMMARY_THREAD_NAMES);
    if (!column_reader_unpack(&chunk->summary, summary, wanted, err)) return false;
    struct cursor *losses = &chunk->summary.columns[SUMMARY_LOSSES];
    chunk->lost_samples = column_near(losses, 0);
    chunk->lost_activations = column_near(losses, 0);
    chunk->intervals_guessed = column_near(losses, 0);
    struct cursor *lower_bounds = &chunk->summary.columns[SUMMARY_LOWER_BOUNDS];
    chunk->lower_bounds = cursor_left(lower_bounds) ? (uint32_t)wire_varint(lower_bounds) : 0;
    struct dictionary *dictionary = &chunk->dictionary;
    if (!clear_dictionary(dictionary) || !read_attributes(dictionary, chunk->summary.columns) ||
        !read_threads(dictionary, chunk->summary.columns) || dictionary->failed)
        return error_no_memory(err);
    return column_reader_check(&chunk->summary, err);
}

bool chunk_read_links(struct chunk *chunk, struct slice body, struct error *err) {
    if (!column_reader_unpack(&chunk->body, body, COLUMNS_ALL, err)) return false;
    struct cursor *columns = chunk->body.columns, *references = &columns[LINK_REFERENCES];
    size_t count = cursor_left(&columns[LINK_UNSAMPLED]) + 1;
    assert(chunk->dictionary.links.count == 1);
    if (!VECTOR_RESERVE(&chunk->dictionary.links, count) || !VECTOR_RESERVE(&chunk->outer_links, count))
        return error_no_memory(err);
    struct id_reader ids = {0};
    for (size_t number = 1; number < count; number++) {
        struct link *link = &chunk->dictionary.links.items[number];
        link->unsampled = (uint8_t)column_below(&columns[LINK_UNSAMPLED], 2);
        id_get(&ids, references, &columns[LINK_IDS], link->trace_id, TRACE_ID_SIZE);
        id_get(&ids, references, &columns[LINK_IDS], link->span_id, SPAN_ID_SIZE);
        id_get(&ids, references, &columns[LINK_IDS], link->root_id, SPAN_ID_SIZE);
        uint64_t outer = (uint64_t)column_near(&columns[LINK_OUTER], (int64_t)number);
        if (outer >= count) return columns_fail(err);
        chunk->outer_links.items[number] = outer == number ? 0 : (uint32_t)outer;
    }
    chunk->dictionary.links.count = count;
    return column_reader_check(&chunk->body, err);
}

void chunk_free(struct chunk *chunk) {
    column_reader_free(&chunk->summary);
    column_reader_free(&chunk->body);
    dictionary_free(&chunk->dictionary);
    VECTOR_FREE(&chunk->outer_links);
}

static bool read_stacks(struct stored_profile *profile, struct slice stacks, struct error *err) {
    if (!column_reader_unpack(&profile->blob, stacks, COLUMNS_ALL, err)) return false;
    struct cursor in = profile->blob.columns[GROUP_STACKS];
    profile->groups.count = 0;
    if (!MAKE_ROOM(&profile->groups, &in)) return error_no_memory(err);
    struct sample *group = profile->groups.items;
    while (cursor_left(&in)) *group++ = (struct sample){.stack = column_below(&in, SECTION_MOST_ENTRIES)};
    profile->groups.count = (size_t)(group - profile->groups.items);
    return !in.failed || columns_fail(err);
}

bool stored_profile_read_totals(struct stored_profile *profile, const struct chunk *chunk,
                                struct slice stacks, struct slice totals, struct error *err) {
    bool has_lists = chunk->dictionary.attribute_lists.runs.count > 1;
    if (!read_stacks(profile, stacks, err) ||
        !column_reader_unpack(&profile->blob, totals,
                              COLUMNS_ALL & ~(has_lists ? 0 : COLUMN_BIT(TOTALS_LISTS)), err))
        return false;
    struct cursor *columns = profile->blob.columns;
    int64_t *head[] = {&profile->period, &profile->start_ns, &profile->end_ns, &profile->usual_value};
    for (size_t i = 0; i < COUNT_OF(head); i++) *head[i] = column_near(&columns[TOTALS_HEAD], 0);
    struct cursor lists = columns[TOTALS_LISTS], counts = columns[TOTALS_COUNTS],
                  values = columns[TOTALS_VALUES];
    VECTOR_EACH(group, &profile->groups) {
        if (has_lists) group->attributes = column_below(&lists, chunk->dictionary.attribute_lists.runs.count);
        group->count = column_near(&counts, 0);
        group->value = column_near(&values, usual_value_of(group->count, profile->usual_value));
    }
    return !(columns[TOTALS_HEAD].failed || lists.failed || counts.failed || values.failed) ||
           columns_fail(err);
}

static ALWAYS_INLINE uint32_t next_number(struct cursor *column, uint32_t last, size_t limit) {
    uint64_t number = (uint64_t)column_near(column, last);
    if (LIKELY(number < limit)) return (uint32_t)number;
    cursor_fail(column);
    return 0;
}

bool stored_profile_read_samples(struct stored_profile *profile, const struct chunk *chunk,
                                 struct slice samples, struct error *err) {
    size_t threads = chunk->dictionary.threads.count, links = chunk->dictionary.links.count, known_groups = 0,
           group = 0;
    unsigned unwanted =
        (threads > 1 ? 0 : COLUMN_BIT(SAMPLE_THREADS)) | (links > 1 ? 0 : COLUMN_BIT(SAMPLE_LINKS));
    if (!column_reader_unpack(&profile->blob, samples, COLUMNS_ALL & ~unwanted, err)) return false;
    struct cursor *columns = profile->blob.columns;
    profile->samples.count = 0;
    if (!MAKE_ROOM(&profile->samples, &columns[SAMPLE_GROUPS])) return error_no_memory(err);
    for (struct sample sample = {0}; cursor_left(&columns[SAMPLE_GROUPS]);) {
        uint32_t code = column_below(&columns[SAMPLE_GROUPS], known_groups + 2);
        group = code == 0 ? known_groups++ : code == 1 ? group : code - 2;
        if (group >= profile->groups.count) return columns_fail(err);
        sample.stack = profile->groups.items[group].stack;
        sample.attributes = profile->groups.items[group].attributes;
        if (threads > 1) sample.thread = next_number(&columns[SAMPLE_THREADS], sample.thread, threads);
        if (links > 1) sample.link = next_number(&columns[SAMPLE_LINKS], sample.link, links);
        sample.time_ns = column_near(&columns[SAMPLE_TIMES], sample.time_ns);
        sample.span_ns = column_near(&columns[SAMPLE_SPANS], 0);
        sample.count = column_near(&columns[SAMPLE_COUNTS], 0);
        sample.value =
            column_near(&columns[SAMPLE_VALUES], usual_value_of(sample.count, profile->usual_value));
        if (sample.span_ns < 0) return columns_fail(err);
        profile->samples.items[profile->samples.count++] = sample;
    }
    return column_reader_check(&profile->blob, err);
}

void stored_profile_free(struct stored_profile *profile) {
    column_reader_free(&profile->blob);
    VECTOR_FREE(&profile->groups);
    VECTOR_FREE(&profile->samples);
}
