/* Selected samples: as a tree, beside those of a base, or as a file. */
#include "extensions/viewer/application_frames.h"
#include "extensions/viewer/query.h"
#include "formats/common/stack_tree.h"
#include "formats/html/html_write.h"
#include "viewer/viewer.h"

#include <ctype.h>

#define BASE_LABEL SLICE("pprof::base") /* As pprof's own -diff_base marks the base's samples. */
#define LONGEST_NAME_PART 60

/* Their samples name no class, and the store is fastest without attributes. */
#define KINDS_WITHOUT_CLASSES (PROFILE_KIND_BIT(PROFILE_CPU) | PROFILE_KIND_BIT(PROFILE_WALL))

static bool find_stored_type(struct query *query, struct store_type *found, struct error *err) {
    const struct store_filter *filter = &query->own.filter;
    struct store_filter at_any_time = {.tenant = filter->tenant, .service = filter->service};
    const struct store_service *services;
    size_t count;
    if (!store_services(query->reader, &at_any_time, &services, &count, err)) return false;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < services[i].type_count; j++)
            if (!query->own.type.size || slice_equal(services[i].types[j].name, query->own.type)) {
                *found = services[i].types[j];
                return true;
            }
    return true;
}

bool query_choose_type(struct query *query, struct error *err) {
    struct parameters *own = &query->own;
    if (slice_find(own->type, SLICE(",")) != SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT, "type: this route shows one profile type; name only one");
    struct store_type type = {.name = own->type.size ? own->type : SLICE("cpu")};
    uint32_t kinds = profile_kinds_named(type.name);
    type.unit = slice_of(kinds ? profile_kind_info(__builtin_ctz(kinds))->unit : "count");
    /* These two are always times. The unit of the others depends on the recorder. */
    if (!(own->filter.kinds & KINDS_WITHOUT_CLASSES) && !find_stored_type(query, &type, err)) return false;
    if (!own->type.size &&
        !(parameters_set_type(own, type.name, err) && parameters_set_type(&query->base, type.name, err)))
        return false;
    answer_text(&query->out, "type", type.name);
    answer_text(&query->out, "unit", own->encoding.counts ? SLICE("count") : type.unit);
    return true;
}

void query_write_lower_bounds(struct query *query) {
    answer_open(&query->out, "lower_bounds", '[');
    for (uint32_t kinds = store_reader_lower_bounds(query->reader); kinds;) {
        enum profile_kind kind = (enum profile_kind)__builtin_ctz(kinds);
        const char *name = profile_kind_info(kind)->name;
        const char *text = arena_printf(&query->arena, "%s is a lower bound: %s", name,
                                        profile_kind_lower_bound_reason(kind));
        if (text) answer_text(&query->out, NULL, slice_of(text));
        kinds &= ~(PROFILE_KIND_BIT(kind) | profile_kinds_named(slice_of(name)));
    }
    buffer_byte(&query->out, ']');
}

/* `requests` is -1 unless the parameters choose requests. */
static bool read_side(struct query *query, const struct parameters *side, unsigned keep,
                      struct store_profile *profile, struct error *err) {
    const struct store_filter *filter = &side->filter;
    if (side->selection.threads.list.count) keep |= KEEP_THREADS;
    if (!store_profile(query->reader, filter, keep, profile, err) ||
        !selection_apply(&side->selection, profile->batch, err))
        return false;
    if (filter->endpoint.size || filter->least_duration_ns || filter->most_duration_ns) return true;
    profile->requests = -1;
    if (!(side->given & PARAMETERS_OF_A_REQUEST)) return true;
    const struct store_endpoint *endpoints;
    size_t count;
    if (!store_endpoints(query->reader, filter, &endpoints, &count, err)) return false;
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
    struct store_profile own; /* With the base's samples. Release its batch. */
    int64_t base_requests;
};

static bool read_sides(struct query *query, bool with_base, unsigned keep, struct sides *sides,
                       struct error *err) {
    if (!read_side(query, &query->own, keep, &sides->own, err)) return false;
    if (!with_base) return true;
    struct store_profile base = {0};
    bool ok = read_side(query, &query->base, keep, &base, err) &&
              subtract(&sides->own.batch, base.batch, keep, err);
    sides->base_requests = base.requests;
    batch_release(base.batch);
    return ok;
}

struct weights {
    VECTOR(int64_t) by_node;
    int64_t total;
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
    }
    return !flame->tree.failed;
}

static bool write_stacks(struct buffer *out, const struct stack_tree *tree) {
    answer_open(out, "stacks", '{');
    answer_open(out, "names", '[');
    VECTOR_EACH(name, &tree->names.strings) answer_text(out, NULL, *name);
    buffer_text(out, "],\"parent\":[");
    VECTOR_EACH(node, &tree->nodes) answer_number(out, NULL, node->parent);
    buffer_text(out, "],\"name\":[");
    VECTOR_EACH(node, &tree->nodes) answer_number(out, NULL, node->name);
    buffer_text(out, "],\"kind\":[");
    VECTOR_EACH(node, &tree->nodes) answer_number(out, NULL, html_page_kind(node->kind));
    buffer_byte(out, ']');
    bool ok = application_frames_write(out, tree);
    buffer_byte(out, '}');
    return ok;
}

static void write_weights(struct buffer *out, const struct weights *weights, int64_t requests) {
    answer_exact(out, "total", weights->total);
    answer_if_known(out, "requests", requests);
    answer_numbers(out, "self", weights->by_node.items, weights->by_node.count);
}

static bool write_flame(struct query *query, const struct sides *sides, bool with_base, struct error *err) {
    const struct batch *batch = sides->own.batch;
    const struct encoding *encoding = &query->own.encoding;
    struct flame flame = {0};
    bool ok = stack_tree_init(&flame.tree, &batch->dictionary, encoding->frames.lines);
    VECTOR_EACH(profile, &batch->profiles)
        ok = ok && add_samples(&flame, *profile, encoding->counts, with_base);
    ok = ok && cover_nodes(&flame.own, flame.tree.nodes.count) &&
         (!with_base || cover_nodes(&flame.base, flame.tree.nodes.count));
    ok = ok && write_stacks(&query->out, &flame.tree);
    if (ok) write_weights(&query->out, &flame.own, sides->own.requests);
    if (ok && with_base) {
        answer_open(&query->out, "base", '{');
        write_weights(&query->out, &flame.base, sides->base_requests);
        buffer_byte(&query->out, '}');
    }
    stack_tree_free(&flame.tree);
    VECTOR_FREE(&flame.own.by_node);
    VECTOR_FREE(&flame.base.by_node);
    return ok || error_no_memory(err);
}

static bool answer_with_flame(struct query *query, bool with_base, struct error *err) {
    if (!query_choose_type(query, err)) return false;
    struct sides sides = {0};
    unsigned keep = query->own.filter.kinds & KINDS_WITHOUT_CLASSES ? 0 : KEEP_ATTRIBUTES;
    bool ok = read_sides(query, with_base, keep, &sides, err) && write_flame(query, &sides, with_base, err);
    query_write_lower_bounds(query);
    batch_release(sides.own.batch);
    return ok;
}

bool query_flame(struct query *query, struct error *err) {
    return answer_with_flame(query, false, err);
}

bool query_diff(struct query *query, struct error *err) {
    return answer_with_flame(query, true, err);
}

/* Users' text goes into a header here, so only harmless characters pass. */
static const char *name_part(struct arena *arena, struct slice text, const char *otherwise) {
    char *part = text.size ? arena_text(arena, slice_head(text, LONGEST_NAME_PART)) : NULL;
    for (size_t i = 0; part && i < MIN(text.size, LONGEST_NAME_PART); i++)
        if (!isalnum((uint8_t)part[i]) && part[i] != '-') part[i] = '_';
    return part ? part : otherwise;
}

static bool name_file(struct query *query, struct error *err) {
    static const struct {
        const char *ending, *type;
    } files[] = {
        [OUTPUT_COLLAPSED] = {"txt", "text/plain; charset=utf-8"},
        [OUTPUT_PPROF] = {"pprof", "application/octet-stream"},
        [OUTPUT_OTLP] = {"otlp", "application/x-protobuf"},
        [OUTPUT_OTLP_JSON] = {"json", "application/json"},
        [OUTPUT_NFLX] = {"nflxprofile", "application/octet-stream"},
        [OUTPUT_HTML] = {"html", "text/html; charset=utf-8"},
    };
    const struct parameters *own = &query->own;
    query->file_type = files[own->encoding.format].type;
    query->file_name =
        arena_printf(&query->arena, "%s-%s%s.%s", name_part(&query->arena, own->filter.service, "profgate"),
                     name_part(&query->arena, own->type, "profile"),
                     own->given & PARAMETER_BASE ? "-diff" : "", files[own->encoding.format].ending);
    return query->file_name || error_no_memory(err);
}

static bool write_file(struct query *query, const struct store_profile *profile, struct error *err) {
    struct parameters *own = &query->own;
    if (!batch_sample_rows(profile->batch)) {
        query->failure_status = 404;
        return error_set(err, ERROR_INPUT,
                         "no sample matches; `services` and `labels` list what the store holds");
    }
    if (holds_one_profile(own->encoding.format) && !own->type.size) {
        struct buffer others = {0};
        own->type = encoding_keep_usual_profile(profile->batch, &others);
        buffer_free(&others);
    }
    own->encoding.page = viewer_page();
    if (!own->encoding.title.size)
        own->encoding.title = own->filter.service.size ? own->filter.service : SLICE("All services");
    return name_file(query, err) &&
           encoding_write(&own->encoding, profile->batch, profile->resource, &query->out, err);
}

bool query_file(struct query *query, struct error *err) {
    const struct encoding *encoding = &query->own.encoding;
    bool with_base = query->own.given & PARAMETER_BASE, is_pprof = encoding->format == OUTPUT_PPROF;
    if (with_base && !is_pprof)
        return error_set(err, ERROR_INPUT, "only pprof can hold a difference; use format=pprof");
    struct sides sides = {0};
    unsigned keep = output_format_keeps(encoding->format, &encoding->frames) &
                    (query->own.no_labels ? KEEP_TIMES : KEEP_ALL);
    /* Without its labels, as `convert` also leaves them out, the profile is small and its
     * totals are exact. */
    query->can_drop_labels = is_pprof;
    bool ok = read_sides(query, with_base, query->drops_labels ? 0 : keep, &sides, err) &&
              write_file(query, &sides.own, err);
    batch_release(sides.own.batch);
    return ok;
}
