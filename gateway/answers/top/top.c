#include "answers/top/top.h"

#include "formats/otlp/span.h"
#include "model/cause.h"
#include "model/stack_methods.h"
#include "model/thread_pool.h"
#include "query/requests.h"
#include "store/format/rollup_table.h"

#include <inttypes.h>

#define NO_VALUE "[none]"

struct ranker {
    struct question *question;
    struct top_list *list;
    struct slice key;     /* The attribute that the rows go by, if any. */
    struct map positions; /* By the hash of a name, its row's position from 1. */
    struct buffer name;

    /* These are about the selected requests. */
    bool has_keyed_requests;
    struct map rows_of_spans; /* By a request's span ID, the position of its row. */
};

static struct slice key_named(struct slice by) {
    static const char *const aliases[][2] = {{"endpoint", ENDPOINT_ATTRIBUTE},
                                             {"version", VERSION_ATTRIBUTE},
                                             {"service", "service.name"},
                                             {"instance", "service.instance.id"},
                                             {"cause", ATTRIBUTE_CAUSE},
                                             {"method", ""},
                                             {"frame", ""},
                                             {"thread", ""},
                                             {ATTRIBUTE_THREAD_NAME, ""}};
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (slice_is(by, aliases[i][0])) return slice_of(aliases[i][1]);
    return by;
}

/* The position of the row that has the name in `ranker->name`, which is emptied. 0 when memory runs out. */
static size_t take_row(struct ranker *ranker) {
    struct arena *arena = &ranker->question->arena;
    struct slice name = ranker->name.size ? buffer_slice(&ranker->name) : SLICE(NO_VALUE);
    ranker->name.size = 0;
    size_t position = map_get(&ranker->positions, hash_bytes(name));
    if (position) return position;
    position = ranker->list->rows.count + 1;
    arena->failed |= ranker->name.failed ||
                     !VECTOR_PUSH(&ranker->list->rows, (struct top_row){.name = arena_copy(arena, name)}) ||
                     !map_put(&ranker->positions, hash_bytes(name), position);
    return arena->failed ? 0 : position;
}

static size_t row_of_value(struct ranker *ranker, const struct value *value) {
    if (value) value_append_text(&ranker->name, otlp_first_item(*value));
    return take_row(ranker);
}

static void add_value(struct ranker *ranker, size_t position, int64_t value) {
    if (!position) return;
    struct top_row *row = &ranker->list->rows.items[position - 1];
    row->value = clamped_add(row->value, value);
    ranker->list->total = clamped_add(ranker->list->total, value);
}

static void add_requests(struct ranker *ranker, size_t position, int64_t count) {
    if (!position) return;
    struct top_row *row = &ranker->list->rows.items[position - 1];
    row->requests = clamped_add(row->requests, count);
    ranker->has_keyed_requests = true;
}

static bool count_requests(void *context, struct request_block *block, struct error *err) {
    struct ranker *ranker = context;
    bool by_endpoint = slice_is(ranker->key, ENDPOINT_ATTRIBUTE);
    const struct value *of_resource = ranker->key.size ? resource_get(block->resource, ranker->key) : NULL;
    size_t position = of_resource ? row_of_value(ranker, of_resource) : 0;
    uint32_t last_name = UINT32_MAX;
    VECTOR_EACH(request, &block->list) {
        if (by_endpoint && request->name != last_name) {
            last_name = request->name;
            buffer_append(&ranker->name, block->endpoints[request->name]);
            position = take_row(ranker);
        }
        ranker->list->requests = clamped_add(ranker->list->requests, request->count);
        add_requests(ranker, position, request->count);
    }
    return question_check(ranker->question, err);
}

static bool count_by_attribute(void *context, struct request_block *block, struct error *err) {
    struct ranker *ranker = context;
    VECTOR_EACH(request, &block->list) {
        struct value value;
        if (!otlp_span_attribute(request->span, ranker->key, &value)) continue;
        size_t position = row_of_value(ranker, &value);
        add_requests(ranker, position, 1);
        if (!position || !map_put(&ranker->rows_of_spans, request->span_id, position))
            return error_no_memory(err);
    }
    return ranker->rows_of_spans.count <= QUERY_MOST_REQUESTS ||
           error_set(err, ERROR_TOO_LARGE, "more than %d requests match; choose a shorter time",
                     QUERY_MOST_REQUESTS);
}

static bool walk_requests(struct ranker *ranker, const struct selection *selection, unsigned reach,
                          bool (*visit)(void *, struct request_block *, struct error *), struct error *err) {
    struct dataset *dataset = store_dataset(ranker->question->reader);
    return requests_walk(dataset, selection, reach, (struct request_visitor){visit, ranker}, err);
}

struct method_ranker {
    struct stack_methods methods;
    uint32_t *positions;  /* By function. */
    uint32_t *counted_in; /* By function, the last stack that was added to its total, plus 1. */
    int64_t *values;      /* By stack. */
};

static size_t row_of_function(struct ranker *ranker, struct method_ranker *of, uint32_t function) {
    if (of->positions[function]) return of->positions[function];
    if (function)
        method_append_name(&ranker->name, of->methods.dictionary, function);
    else
        buffer_text(&ranker->name, FRAME_NAME_NO_STACK);
    of->positions[function] = (uint32_t)take_row(ranker);
    return of->positions[function];
}

/* A recursive method counts once for a stack. */
static void add_with_callees(struct ranker *ranker, struct method_ranker *of, uint32_t function,
                             uint32_t stack) {
    size_t position = of->counted_in[function] == stack + 1 ? 0 : row_of_function(ranker, of, function);
    of->counted_in[function] = stack + 1;
    if (!position) return;
    struct top_row *row = &ranker->list->rows.items[position - 1];
    row->with_callees = clamped_add(row->with_callees, of->values[stack]);
}

static void add_stack(struct ranker *ranker, struct method_ranker *of, uint32_t stack, bool by_frame) {
    const struct dictionary *dictionary = of->methods.dictionary;
    struct indices frames = dictionary_stack(dictionary, stack);
    uint32_t own = 0;
    if (by_frame) {
        for (size_t i = frames.count; i--;) {
            own = dictionary->locations.items[frames.items[i]].function;
            add_with_callees(ranker, of, own, stack);
        }
    } else {
        bool is_of_application = stack_methods_find(&of->methods, stack) == OWNER_APPLICATION;
        VECTOR_EACH(function, &of->methods.found) {
            own = *function;
            add_with_callees(ranker, of, own, stack);
        }
        /* Such a stack may have been cut above the application's frames. */
        if (!is_of_application && stack_is_rolled_up(dictionary, stack))
            own = dictionary->locations.items[frames.items[0]].function;
    }
    add_with_callees(ranker, of, own, stack);
    add_value(ranker, row_of_function(ranker, of, own), of->values[stack]);
}

static void add_methods(struct ranker *ranker, const struct batch *batch, bool by_frame) {
    const struct dictionary *dictionary = &batch->dictionary;
    struct arena arena = {0};
    struct method_ranker of = {{.dictionary = dictionary},
                               ARENA_NEW(&arena, uint32_t, dictionary->functions.count),
                               ARENA_NEW(&arena, uint32_t, dictionary->functions.count),
                               ARENA_NEW(&arena, int64_t, dictionary_stack_count(dictionary))};
    if (!arena.failed) {
        VECTOR_EACH(profile, &batch->profiles)
            VECTOR_EACH(sample, &(*profile)->samples)
                of.values[sample->stack] = clamped_add(of.values[sample->stack], sample->value);
        for (uint32_t stack = 0; stack < dictionary_stack_count(dictionary); stack++)
            if (of.values[stack]) add_stack(ranker, &of, stack, by_frame);
    }
    ranker->question->arena.failed |= arena.failed || of.methods.failed;
    stack_methods_free(&of.methods);
    arena_free(&arena);
}

static size_t row_of_sample(struct ranker *ranker, const struct dictionary *dictionary,
                            const struct sample *sample) {
    if (ranker->key.size && !sample->link)
        return row_of_value(ranker, dictionary_list_get(dictionary, sample->attributes, ranker->key));
    if (ranker->key.size) {
        const struct link *link = &dictionary->links.items[sample->link];
        size_t position = map_get(&ranker->rows_of_spans, link_root_or_span_id(link));
        return position ? position : take_row(ranker);
    }
    if (slice_is(ranker->list->by, ATTRIBUTE_THREAD_NAME))
        buffer_append(&ranker->name,
                      dictionary_string(dictionary, dictionary->threads.items[sample->thread].name));
    else
        thread_pool_append_name(&ranker->name, dictionary, sample->thread);
    return take_row(ranker);
}

static bool has_any_attribute(const struct batch *batch) {
    VECTOR_EACH(profile, &batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples)
            if (sample->attributes) return true;
    return false;
}

static bool is_only_of_samples(struct slice key) {
    return slice_starts_with(key, SLICE("thread.")) || slice_starts_with(key, SLICE("object."));
}

static struct batch *tally(struct ranker *ranker, const struct selection *selection,
                           struct tally_options options, struct error *err) {
    struct top_list *list = ranker->list;
    list->idle_ns = 0;
    if (!ranker->question->shows_idle && selection_may_have_idle_time(selection))
        options.idle_ns = &list->idle_ns;
    return question_tally(ranker->question, selection, options, &list->unit, err);
}

/* Where no sample has the key, samples take it from the requests that they link to. */
static struct batch *tally_by_key(struct ranker *ranker, struct error *err) {
    struct question *question = ranker->question;
    struct top_list *list = ranker->list;
    struct tally_options options = {.without_stacks = true, .label = ranker->key};
    struct batch *batch = tally(ranker, question->selection, options, err);
    if (!batch || ranker->has_keyed_requests || is_only_of_samples(ranker->key)) return batch;
    int64_t rolled_up_until_ns = store_dataset(question->reader)->rolled_up_until_ns;
    bool has_labels = has_any_attribute(batch);
    if (has_labels && rolled_up_until_ns) {
        /* Roll-ups keep the labels of samples, but do not count requests by them. */
        list->requests = 0;
        return batch;
    }
    struct selection whole = *question->selection;
    if (rolled_up_until_ns) whole.from.ns = MAX(whole.from.ns, rolled_up_until_ns);
    bool ok = walk_requests(ranker, &whole, REQUESTS_WITH_SPANS, count_by_attribute, err);
    if (ok && (has_labels || !ranker->has_keyed_requests)) return batch;
    batch_release(batch);
    if (rolled_up_until_ns) {
        list->requests = 0;
        question_note(question, "This covers the time from %s on. Roll-ups do not have that attribute.",
                      time_text(rolled_up_until_ns).text);
    }
    options = (struct tally_options){KEEP_LINKS, .without_stacks = true};
    return ok ? tally(ranker, &whole, options, err) : NULL;
}

static bool add_samples(struct ranker *ranker, struct error *err) {
    struct question *question = ranker->question;
    struct top_list *list = ranker->list;
    struct tally_options options = {list->has_callees ? 0 : KEEP_THREADS,
                                    .without_stacks = !list->has_callees};
    struct batch *batch =
        ranker->key.size ? tally_by_key(ranker, err) : tally(ranker, question->selection, options, err);
    if (!batch) return false;
    if (list->has_callees) {
        add_methods(ranker, batch, slice_is(list->by, "frame"));
    } else {
        VECTOR_EACH(profile, &batch->profiles)
            VECTOR_EACH(sample, &(*profile)->samples)
                add_value(ranker, row_of_sample(ranker, &batch->dictionary, sample), sample->value);
    }
    batch_release(batch);
    return true;
}

static int compare_highest_first(const void *first, const void *second) {
    const struct top_row *a = first, *b = second;
    return a->value != b->value ? COMPARE(b->value, a->value) : slice_compare(a->name, b->name);
}

static void finish(struct ranker *ranker) {
    struct question *question = ranker->question;
    struct top_list *list = ranker->list;
    size_t kept = 0;
    /* A level, such as the live heap, is no cost of the requests in a time. */
    bool is_a_level = selection_kinds(question->selection) &
                      (PROFILE_KIND_BIT(PROFILE_LIVE) | PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE));
    if (is_a_level) list->requests = 0;
    VECTOR_EACH(row, &list->rows) {
        if (!ranker->has_keyed_requests || is_a_level) row->requests = list->requests;
        if (row->value) list->rows.items[kept++] = *row;
    }
    list->rows.count = kept;
    VECTOR_SORT(&list->rows, compare_highest_first);
    list->rows.count = MIN(kept, question->limit);
    list->left_out = kept - list->rows.count;
    if (kept == 1 && ranker->key.size && slice_is(list->rows.items->name, NO_VALUE))
        question_note(
            question, "No sample, resource or request has the attribute %.*s.%s", SLICE_ARGS(ranker->key),
            question->is_of_recordings && !list->requests ? " --spans FILE gives the requests." : "");
    if (list->idle_ns)
        question_note(question, "The %s of idle threads are left out.",
                      time_amount((double)list->idle_ns).text);
    question_note_lower_bounds(question);
    int64_t rolled_up_until_ns = store_dataset(question->reader)->rolled_up_until_ns;
    if (rolled_up_until_ns)
        question_note(question, "The data before %s is rolled up.", time_text(rolled_up_until_ns).text);
}

/* Where roll-ups cannot tell the rows apart, the samples and the requests both start where they end. */
static bool skip_rolled_up_time(struct ranker *ranker, struct error *err) {
    struct question *question = ranker->question;
    struct selection *selection = question->selection;
    bool needs_detail = rollup_drops_key(ranker->key) || slice_is(ranker->list->by, ATTRIBUTE_THREAD_NAME) ||
                        selection_needs_spans(selection);
    bool needs_rollups;
    if (!needs_detail || selection_tests_ids(selection)) return true;
    if (!store_needs_rollups(question->reader, selection, &needs_rollups, err)) return false;
    int64_t whole_from_ns = store_dataset(question->reader)->rolled_up_until_ns;
    if (whole_from_ns <= selection->from.ns || !whole_from_ns) return true;
    selection->from.ns = whole_from_ns;
    question_note(question, "This covers the time from %s on. Roll-ups cannot answer it.",
                  time_text(whole_from_ns).text);
    return true;
}

bool top_find(struct question *question, struct slice by, struct top_list *list, struct error *err) {
    list->by = by.size ? by : SLICE("method");
    list->has_callees = slice_is(list->by, "method") || slice_is(list->by, "frame");
    struct ranker ranker = {question, list, .key = key_named(list->by)};
    bool ok = question_choose_type(question, err) && skip_rolled_up_time(&ranker, err) &&
              (selection_tests_ids(question->selection) ||
               walk_requests(&ranker, question->selection, REQUESTS_ROLLED_UP, count_requests, err)) &&
              add_samples(&ranker, err);
    if (ok) finish(&ranker);
    map_free(&ranker.positions);
    map_free(&ranker.rows_of_spans);
    buffer_free(&ranker.name);
    return ok && question_check(question, err);
}

static void write_json(struct buffer *out, const struct question *question, const struct top_list *list) {
    json_text(out, "by", list->by);
    json_text(out, "type", question->selection->type_text);
    json_text(out, "unit", list->unit);
    json_number(out, "sum", list->total);
    json_number(out, "idle", list->idle_ns);
    json_number(out, "requests", list->requests);
    json_number(out, "left_out", (int64_t)list->left_out);
    json_open(out, "rows", '[');
    VECTOR_EACH(row, &list->rows) {
        json_open(out, NULL, '{');
        json_text(out, "name", row->name);
        json_number(out, "value", row->value);
        json_ratio(out, "share", (double)row->value / (double)list->total);
        if (list->has_callees) json_number(out, "with_callees", row->with_callees);
        json_number(out, "requests", row->requests);
        json_ratio(out, "per_request", (double)row->value / (double)row->requests);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_table(struct report report, const struct question *question, const struct top_list *list) {
    bool has_requests = false;
    VECTOR_EACH(row, &list->rows) has_requests |= row->requests > 0;
    static const char *const alignments[] = {"rrl", "rrrl", "rrrrl"};
    struct report_table table = {.alignment = alignments[has_requests + list->has_callees]};
    table_cell(&table, "%.*s", SLICE_ARGS(question->selection->type_text));
    table_cell(&table, "share");
    if (has_requests) table_cell(&table, "per request");
    if (list->has_callees) table_cell(&table, "with callees");
    table_cell(&table, "%.*s", SLICE_ARGS(list->by));
    VECTOR_EACH(row, &list->rows) {
        table_cell(&table, "%s", amount_in((double)row->value, list->unit).text);
        table_cell(&table, "%s", percent_of((double)row->value / (double)MAX(list->total, 1)).text);
        if (has_requests)
            table_cell(&table, "%s",
                       row->requests ? amount_in((double)row->value / (double)row->requests, list->unit).text
                                     : "");
        if (list->has_callees)
            table_cell(&table, "%s", amount_in((double)row->with_callees, list->unit).text);
        table_cell(&table, "%.*s", SLICE_ARGS(row->name));
    }
    table_write(report, &table);
}

void top_write(struct report report, const struct question *question, const struct top_list *list) {
    if (report.style == REPORT_JSON) {
        write_json(report.out, question, list);
    } else {
        write_table(report, question, list);
        report_gap(report);
        buffer_printf(report.out, "%s in all", amount_in((double)list->total, list->unit).text);
        if (list->requests) buffer_printf(report.out, ", for %" PRId64 " requests", list->requests);
        if (list->left_out) buffer_printf(report.out, ", with %zu more rows", list->left_out);
        buffer_text(report.out, ".\n");
    }
    report_notes(report, question);
}

void top_free(struct top_list *list) {
    VECTOR_FREE(&list->rows);
}
