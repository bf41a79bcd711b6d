/* Selected samples: as a tree, beside those of a base, or as a file. */
#include "extensions/viewer/sieve.h"
#include "formats/common/application_frames.h"
#include "formats/common/stack_tree.h"
#include "formats/html/html_write.h"
#include "viewer/viewer.h"

#include <ctype.h>

#define BASE_LABEL SLICE("pprof::base") /* pprof's own -diff_base marks the base's samples so. */
#define LONGEST_NAME_PART 60

/* Their samples name no class, and the store is fastest without attributes. */
#define KINDS_WITHOUT_CLASSES (PROFILE_KIND_BIT(PROFILE_CPU) | PROFILE_KIND_BIT(PROFILE_WALL))

static bool find_stored_type(struct query *query, struct store_type *found, struct error *err) {
    const struct selection *selection = &query->own.selection;
    struct selection at_any_time = selection_of_service(selection->tenant, selection->service);
    const struct store_service *services;
    size_t count;
    if (!store_services(query->reader, &at_any_time, &services, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < services[i].type_count; j++) {
            if (selection->type_text.size && !slice_equal(services[i].types[j].name, selection->type_text))
                continue;
            *found = services[i].types[j];
            return true;
        }
    }
    return true;
}

bool query_choose_type(struct query *query, struct error *err) {
    struct selection *own = &query->own.selection;
    if (slice_find(own->type_text, SLICE(",")) != SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT, "type: this route shows one profile type; name only one");
    struct store_type type = {.name = own->type_text.size ? own->type_text : SLICE("cpu")};
    uint32_t kinds = profile_kinds_named(type.name);
    type.unit = slice_of(kinds ? profile_kind_info(__builtin_ctz(kinds))->unit : "count");
    /* These two are always times. The unit of the others depends on the recorder. */
    if (!(own->kinds & KINDS_WITHOUT_CLASSES) && !find_stored_type(query, &type, err)) return false;
    if (!own->type_text.size && !(selection_add_types(own, type.name, err) &&
                                  selection_add_types(&query->base.selection, type.name, err)))
        return false;
    json_text(&query->out, "type", type.name);
    json_text(&query->out, "unit", query->own.export.encoding.counts ? SLICE("count") : type.unit);
    return true;
}

void query_write_lower_bounds(struct query *query) {
    json_open(&query->out, "lower_bounds", '[');
    uint32_t kinds = query->dataset->lower_bounds;
    for (enum profile_kind kind; (kind = take_next_type(&kinds)) != PROFILE_KIND_COUNT;) {
        const char *text = arena_printf(&query->arena, "%s is a lower bound: %s",
                                        profile_kind_info(kind)->name, profile_kind_lower_bound_reason(kind));
        if (text) json_text(&query->out, NULL, slice_of(text));
    }
    json_close(&query->out, ']');
}

/* `requests` is -1 unless the parameters choose requests. */
static bool read_side(struct query *query, const struct parameters *side, struct profile_options options,
                      struct sifted *sifted, struct error *err) {
    struct selected_profile *profile = &sifted->profile;
    if (!sieve_read(query, side, options, sifted, err)) return false;
    if (selection_tests_requests(&side->selection)) return true;
    profile->requests = -1;
    if (!(side->given & SELECTS_REQUESTS)) return true;
    /* `slower_than=0` tests nothing, and asks for the count of all requests. */
    const struct endpoint_summary *endpoints;
    size_t count;
    if (!dataset_endpoints(query->dataset, &side->selection, &endpoints, &count, err)) return false;
    profile->requests = 0;
    for (size_t i = 0; i < count; i++) profile->requests += endpoints[i].count;
    return true;
}

/* Adds the base's samples to the batch, marked and negative. */
static bool subtract(struct batch **batch, struct batch *base, unsigned keep, struct error *err) {
    uint32_t mark =
        dictionary_add_attribute(&base->dictionary, BASE_LABEL, value_string(SLICE("true")), SLICE(""));
    VECTOR_EACH(profile, &base->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            sample->value = clamped_subtract(0, sample->value);
            sample->count = clamped_subtract(0, sample->count);
            sample->attributes = dictionary_list_with(&base->dictionary, sample->attributes, mark);
        }
    }
    struct merger merger = {.into = batch_new(), .keep = keep | KEEP_ATTRIBUTES};
    bool ok = (merger.into || error_no_memory(err)) && batch_check(base, err) &&
              merger_add(&merger, *batch, err) && merger_add(&merger, base, err);
    batch_release(*batch);
    *batch = merger.into;
    merger_free(&merger);
    return ok;
}

struct sides {
    struct sifted own;  /* Its batch has the base's samples too. Release it. */
    struct sifted base; /* It has no batch. */
};

static bool read_sides(struct query *query, bool with_base, struct profile_options options,
                       struct sides *sides, struct error *err) {
    if (!read_side(query, &query->own, options, &sides->own, err)) return false;
    if (!with_base) return true;
    bool ok = read_side(query, &query->base, options, &sides->base, err) &&
              subtract(&sides->own.profile.batch, sides->base.profile.batch, options.keep, err);
    batch_release(sides->base.profile.batch);
    sides->base.profile.batch = NULL;
    return ok;
}

struct weights {
    VECTOR(int64_t) by_node;
    int64_t total, samples;
};

struct flame {
    struct stack_tree tree;
    struct weights own, base;
};

static bool cover_nodes(struct weights *weights, size_t count) {
    while (weights->by_node.count < count)
        if (!VECTOR_PUSH(&weights->by_node, 0)) return false;
    return true;
}

static bool add_samples(struct flame *flame, const struct profile *profile, bool counts, bool with_base) {
    VECTOR_EACH(sample, &profile->samples) {
        bool of_base = with_base && dictionary_list_get(flame->tree.source, sample->attributes, BASE_LABEL);
        struct weights *weights = of_base ? &flame->base : &flame->own;
        uint32_t node = stack_tree_add_sample(&flame->tree, sample);
        if (!cover_nodes(weights, node + 1)) return false;
        int64_t weight = clamped_multiply(counts ? sample->count : sample->value, of_base ? -1 : 1);
        weights->by_node.items[node] = clamped_add(weights->by_node.items[node], weight);
        weights->total = clamped_add(weights->total, weight);
        weights->samples = clamped_add(weights->samples, clamped_multiply(sample->count, of_base ? -1 : 1));
    }
    return !flame->tree.failed;
}

static bool write_stacks(struct buffer *out, const struct stack_tree *tree) {
    json_open(out, "stacks", '{');
    json_open(out, "names", '[');
    VECTOR_EACH(name, &tree->names.strings) json_text(out, NULL, *name);
    json_close(out, ']');
    json_open(out, "parent", '[');
    VECTOR_EACH(node, &tree->nodes) json_number(out, NULL, node->parent);
    json_close(out, ']');
    json_open(out, "name", '[');
    VECTOR_EACH(node, &tree->nodes) json_number(out, NULL, node->name);
    json_close(out, ']');
    json_open(out, "kind", '[');
    VECTOR_EACH(node, &tree->nodes) json_number(out, NULL, html_page_kind(node->kind));
    json_close(out, ']');
    bool *is_application = application_frames_find(tree);
    if (!is_application) return false;
    json_open(out, "application", '[');
    for (size_t i = 0; i < tree->nodes.count; i++) json_number(out, NULL, is_application[i]);
    json_close(out, ']');
    json_close(out, '}');
    free(is_application);
    return true;
}

/* `recorded_ns` is negative unless there is a base. */
static void write_weights(struct buffer *out, const struct weights *weights, const struct sifted *side,
                          int64_t recorded_ns) {
    answer_exact(out, "total", weights->total);
    answer_exact(out, "idle", side->idle);
    json_number(out, "samples", weights->samples);
    answer_if_known(out, "requests", side->profile.requests);
    if (recorded_ns >= 0) json_number(out, "recorded_ns", recorded_ns);
    answer_numbers(out, "self", weights->by_node.items, weights->by_node.count);
}

static bool write_flame(struct query *query, const struct sides *sides, bool with_base, struct error *err) {
    struct store_coverage own = {.covered_ns = -1}, base = own;
    if (with_base && !(store_coverage(query->reader, &query->own.selection, &own, err) &&
                       store_coverage(query->reader, &query->base.selection, &base, err)))
        return false;
    const struct batch *batch = sides->own.profile.batch;
    const struct encoding *encoding = &query->own.export.encoding;
    struct flame flame = {0};
    bool ok = stack_tree_init(&flame.tree, &batch->dictionary, encoding->frames.lines);
    VECTOR_EACH(profile, &batch->profiles)
        ok = ok && add_samples(&flame, *profile, encoding->counts, with_base);
    ok = ok && cover_nodes(&flame.own, flame.tree.nodes.count) &&
         (!with_base || cover_nodes(&flame.base, flame.tree.nodes.count));
    ok = ok && write_stacks(&query->out, &flame.tree);
    if (ok) write_weights(&query->out, &flame.own, &sides->own, own.covered_ns);
    if (ok && with_base) {
        json_open(&query->out, "base", '{');
        write_weights(&query->out, &flame.base, &sides->base, base.covered_ns);
        json_close(&query->out, '}');
    }
    stack_tree_free(&flame.tree);
    VECTOR_FREE(&flame.own.by_node);
    VECTOR_FREE(&flame.base.by_node);
    return ok || error_no_memory(err);
}

bool query_flame(struct query *query, struct error *err) {
    bool with_base = query->route->rules.topics & TAKES_BASE;
    if (!query_choose_type(query, err)) return false;
    struct sides sides = {0};
    struct profile_options options = {
        .keep = query->own.selection.kinds & KINDS_WITHOUT_CLASSES ? 0 : KEEP_ATTRIBUTES};
    bool ok =
        read_sides(query, with_base, options, &sides, err) && write_flame(query, &sides, with_base, err);
    query_write_lower_bounds(query);
    batch_release(sides.own.profile.batch);
    return ok;
}

/* Users' text goes into a header here, so only harmless characters pass. */
static const char *name_part(struct arena *arena, struct slice text, const char *otherwise) {
    char *part = text.size ? arena_text(arena, slice_head(text, LONGEST_NAME_PART)) : NULL;
    for (size_t i = 0; part && i < MIN(text.size, LONGEST_NAME_PART); i++)
        if (!isalnum((uint8_t)part[i]) && part[i] != '-') part[i] = '_';
    return part ? part : otherwise;
}

static bool name_file(struct query *query, struct slice type, struct error *err) {
    const struct parameters *own = &query->own;
    const struct export_file_type *file = &export_file_types[own->export.encoding.format];
    query->file_type = file->content_type;
    query->file_disposition = arena_printf(&query->arena, "attachment; filename=\"%s-%s%s%s\"",
                                           name_part(&query->arena, own->selection.service, "profgate"),
                                           name_part(&query->arena, type, "profile"),
                                           own->given & TAKES_BASE ? "-diff" : "", file->endings[0]);
    return query->file_disposition || error_no_memory(err);
}

static bool write_file(struct query *query, const struct selected_profile *profile, struct error *err) {
    struct parameters *own = &query->own;
    if (!batch_sample_rows(profile->batch)) {
        query->failure_status = 404;
        return error_set(err, ERROR_INPUT,
                         "no sample matches; `services` and `labels` list what the store holds");
    }
    struct buffer others = {0};
    struct slice chosen = export_choose_profile(&own->export, &own->selection, profile->batch, &others);
    buffer_free(&others);
    struct encoding *encoding = &own->export.encoding;
    encoding->page = viewer_page();
    if (!encoding->title.size) encoding->title = export_usual_title(&own->selection);
    return name_file(query, own->selection.type_text.size ? own->selection.type_text : chosen, err) &&
           encoding_write(encoding, profile->batch, profile->resource, &query->out, err);
}

bool query_file(struct query *query, struct error *err) {
    struct export_options *export = &query->own.export;
    bool with_base = query->own.given & TAKES_BASE, is_pprof = export->encoding.format == OUTPUT_PPROF;
    if (with_base && !is_pprof)
        return error_set(err, ERROR_INPUT, "only pprof can hold a difference; use format=pprof");
    if (query->own.stripe.period_ns && (export_needs(export).keep & KEEP_TIMES))
        return error_set(err, ERROR_INPUT, "a stripe has only sums; use format=pprof or format=collapsed");
    /* Without its labels, a pprof profile is small and its totals are still exact. */
    query->can_drop_labels = is_pprof;
    export->no_labels |= query->drops_labels;
    struct sides sides = {0};
    bool ok = read_sides(query, with_base, export_needs(export), &sides, err) &&
              write_file(query, &sides.own.profile, err);
    batch_release(sides.own.profile.batch);
    return ok;
}
