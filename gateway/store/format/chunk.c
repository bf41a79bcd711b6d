#include "store/format/chunk.h"

#include "model/merge.h"

/* No entry takes less than a byte of its column. */
#define MAKE_ROOM(vector, column) ((vector)->count = 0, VECTOR_RESERVE(vector, cursor_left(column) + 1))

static bool read_attributes(struct chunk *chunk) {
    struct cursor *attributes = &chunk->summary.columns[SUMMARY_ATTRIBUTES],
                  *lists = &chunk->summary.columns[SUMMARY_LISTS];
    chunk->attributes.count = 0;
    bool ok = VECTOR_PUSH(&chunk->attributes, (struct stored_attribute){0});
    while (ok && cursor_left(attributes)) ok = VECTOR_PUSH(&chunk->attributes, entry_attribute(attributes));
    if (!ok || !MAKE_ROOM(&chunk->lists, lists) || !MAKE_ROOM(&chunk->list_members, lists)) return false;
    chunk->lists.items[chunk->lists.count++] = (struct run){0};
    while (cursor_left(lists)) {
        struct run list = {.first = (uint32_t)chunk->list_members.count};
        list.count = column_below(lists, MIN(DICTIONARY_MOST_LIST_ATTRIBUTES + 1, cursor_left(lists)));
        for (size_t i = 0; i < list.count; i++)
            chunk->list_members.items[chunk->list_members.count++] =
                column_below(lists, chunk->attributes.count);
        if (!lists->failed) chunk->lists.items[chunk->lists.count++] = list;
    }
    return true;
}

static bool read_threads(struct chunk *chunk) {
    struct cursor *ids = &chunk->summary.columns[SUMMARY_THREADS];
    struct chunk_thread thread = {0};
    chunk->threads.count = 0;
    while (VECTOR_PUSH(&chunk->threads, thread)) {
        if (!cursor_left(ids)) return true;
        thread.ids.java_id = column_near(ids, thread.ids.java_id);
        thread.ids.os_id = column_near(ids, thread.ids.os_id);
        thread.ids.is_virtual = column_below(ids, 2);
        thread.name = column_text(&chunk->summary.columns[SUMMARY_THREAD_NAMES]);
    }
    return false;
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
    chunk->links.count = 0;
    if (!read_attributes(chunk) || !read_threads(chunk) ||
        !VECTOR_PUSH(&chunk->links, (struct chunk_link){0}))
        return error_no_memory(err);
    return column_reader_check(&chunk->summary, err);
}

bool chunk_read_links(struct chunk *chunk, struct slice body, struct error *err) {
    if (!column_reader_unpack(&chunk->body, body, COLUMNS_ALL, err)) return false;
    struct cursor *columns = chunk->body.columns, *references = &columns[LINK_REFERENCES];
    size_t count = cursor_left(&columns[LINK_UNSAMPLED]) + 1;
    if (!MAKE_ROOM(&chunk->links, &columns[LINK_UNSAMPLED])) return error_no_memory(err);
    struct id_reader ids = {0};
    chunk->links.items[0] = (struct chunk_link){0};
    for (size_t number = 1; number < count; number++) {
        struct link *link = &chunk->links.items[number].link;
        link->unsampled = (uint8_t)column_below(&columns[LINK_UNSAMPLED], 2);
        id_get(&ids, references, &columns[LINK_IDS], link->trace_id, TRACE_ID_SIZE);
        id_get(&ids, references, &columns[LINK_IDS], link->span_id, SPAN_ID_SIZE);
        id_get(&ids, references, &columns[LINK_IDS], link->root_id, SPAN_ID_SIZE);
        uint64_t outer = (uint64_t)column_near(&columns[LINK_OUTER], (int64_t)number);
        if (outer >= count) return columns_fail(err);
        chunk->links.items[number].outer = outer == number ? 0 : (uint32_t)outer;
    }
    chunk->links.count = count;
    return column_reader_check(&chunk->body, err);
}

void chunk_free(struct chunk *chunk) {
    column_reader_free(&chunk->summary);
    column_reader_free(&chunk->body);
    VECTOR_FREE(&chunk->attributes);
    VECTOR_FREE(&chunk->lists);
    VECTOR_FREE(&chunk->list_members);
    VECTOR_FREE(&chunk->threads);
    VECTOR_FREE(&chunk->links);
}

static bool read_stacks(struct stored_profile *profile, struct slice stacks, struct error *err) {
    if (!column_reader_unpack(&profile->blob, stacks, COLUMNS_ALL, err)) return false;
    struct cursor in = profile->blob.columns[GROUP_STACKS];
    if (!MAKE_ROOM(&profile->groups, &in)) return error_no_memory(err);
    struct sample *group = profile->groups.items;
    while (cursor_left(&in)) *group++ = (struct sample){.stack = column_below(&in, SHELF_MOST_ENTRIES)};
    profile->groups.count = (size_t)(group - profile->groups.items);
    return !in.failed || columns_fail(err);
}

bool stored_profile_read_totals(struct stored_profile *profile, const struct chunk *chunk,
                                struct slice stacks, struct slice totals, struct error *err) {
    bool has_lists = chunk->lists.count > 1;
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
        if (has_lists) group->attributes = column_below(&lists, chunk->lists.count);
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
    size_t threads = chunk->threads.count, links = chunk->links.count, known_groups = 0, group = 0;
    unsigned unwanted =
        (threads > 1 ? 0 : COLUMN_BIT(SAMPLE_THREADS)) | (links > 1 ? 0 : COLUMN_BIT(SAMPLE_LINKS));
    if (!column_reader_unpack(&profile->blob, samples, COLUMNS_ALL & ~unwanted, err)) return false;
    struct cursor *columns = profile->blob.columns;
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
