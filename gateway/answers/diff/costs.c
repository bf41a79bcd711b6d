#include "answers/diff/costs.h"

#include "model/stack_methods.h"
#include "query/requests.h"
#include "store/format/format.h"

#include <ctype.h>
#include <math.h>

/* From this length on, cells are whole hours, which a store reads much faster. */
#define LONG_SIDE_NS (12 * ROLLUP_HOUR_NS)

/* A cell is warming up if so much more of it goes to that than in the side's calm cells. */
#define WARMING_MARGIN 0.05

/* A path is steady if it is in so many of the cells, and a side if so much of its cost is steady. A path with
 * fewer samples in a cell is often missing by chance, and says nothing. */
#define STEADY_PRESENCE 0.7
#define STEADY_SHARE 0.8
#define TELLING_SAMPLES_A_CELL 3

enum function_trait { TRAIT_KNOWN = 1, TRAIT_WARMS_UP = 2, TRAIT_OF_AGENT = 4 };

struct stack_reading {
    uint32_t path;
    uint32_t callee, compiled; /* As in cost_side.compiled. */
    bool is_read, is_java, is_inlined;
    bool is_overhead; /* It compiles, loads a class, or is the agent's. */
    bool is_warming;
};

struct side_reader {
    struct costs *costs;
    struct cost_side *side;
    const struct dictionary *dictionary;
    struct arena arena;
    struct stack_methods methods;
    uint8_t *traits;              /* By function. */
    uint32_t *method_of_function; /* In `names`. */
    struct stack_reading *stacks;
    VECTOR(uint32_t) path;
    VECTOR(int64_t) cell_starts;
};

static uint8_t traits_of(struct side_reader *reader, uint32_t function) {
    if (reader->traits[function]) return reader->traits[function];
    struct slice name =
        dictionary_string(reader->dictionary, reader->dictionary->functions.items[function].name);
    bool warms_up = slice_starts_with(name, SLICE("CompileBroker::")) ||
                    slice_ends_with(name, SLICE(".<clinit>")) ||
                    slice_is(name, "java.lang.ClassLoader.loadClass") ||
                    slice_is(name, "java.lang.invoke.MethodHandleNatives.linkCallSite");
    bool is_of_agent = slice_starts_with(name, SLICE("io.profgate.internal."));
    reader->traits[function] =
        TRAIT_KNOWN | (warms_up ? TRAIT_WARMS_UP : 0) | (is_of_agent ? TRAIT_OF_AGENT : 0);
    return reader->traits[function];
}

/* The compiler numbers a class's lambdas in their order, so one more renames all that follow it. */
static struct slice without_lambda_number(struct slice name) {
    size_t end = name.size;
    while (end && isdigit(name.data[end - 1])) end--;
    bool is_numbered = end && end < name.size && name.data[end - 1] == '$' &&
                       slice_find(name, SLICE(".lambda$")) != SLICE_NOT_FOUND;
    return is_numbered ? slice_head(name, end - 1) : name;
}

static uint32_t method_of(struct side_reader *reader, uint32_t function, bool is_java) {
    uint32_t *method = &reader->method_of_function[function];
    if (*method) return *method;
    struct slice name =
        dictionary_string(reader->dictionary, reader->dictionary->functions.items[function].name);
    *method = dictionary_add_frame(&reader->costs->names, without_lambda_number(name), 0,
                                   is_java ? FRAME_JAVA : FRAME_NATIVE);
    return *method;
}

/* Looks at the frames beneath the last method of the stack's path. */
static void read_leaf(struct side_reader *reader, struct indices frames, struct stack_reading *reading) {
    const struct location *locations = reader->dictionary->locations.items;
    uint32_t own = reader->methods.found.items[reader->methods.found.count - 1];
    size_t depth = 0, compiled = 0;
    while (depth + 1 < frames.count && locations[frames.items[depth]].function != own) depth++;
    while (compiled <= depth && locations[frames.items[compiled]].kind == FRAME_INLINED) compiled++;
    reading->is_inlined = compiled > depth;
    if (depth) reading->callee = method_of(reader, locations[frames.items[depth - 1]].function, true);
    if (compiled < depth)
        reading->compiled = method_of(reader, locations[frames.items[compiled]].function, true);
}

static void read_stack(struct side_reader *reader, uint32_t stack, struct stack_reading *reading) {
    const struct dictionary *dictionary = reader->dictionary;
    struct indices frames = dictionary_stack(dictionary, stack);
    uint8_t traits = 0;
    enum frame_kind innermost_java = FRAME_UNKNOWN;
    for (size_t i = frames.count; i--;) {
        const struct location *frame = &dictionary->locations.items[frames.items[i]];
        traits |= traits_of(reader, frame->function);
        if (frame_kind_is_java(frame->kind) && frame->kind != FRAME_JAVA_NATIVE) innermost_java = frame->kind;
    }
    enum stack_owner owner = stack_methods_find(&reader->methods, stack);
    bool is_java = owner != OWNER_NATIVE;
    /* Such a stack may have been cut above the application's frames, and would blame a framework's method. */
    if (owner != OWNER_APPLICATION && is_java && stack_is_rolled_up(dictionary, stack))
        reader->methods.found.count = 0;
    reader->path.count = 0;
    for (size_t i = reader->methods.found.count; i--;)
        reader->arena.failed |=
            !VECTOR_PUSH(&reader->path, method_of(reader, reader->methods.found.items[i], is_java));
    /* The compiler's own threads say nothing, since they also compile the agent's code at each cut. */
    bool is_cold =
        (traits & TRAIT_WARMS_UP) || innermost_java == FRAME_INTERPRETED || innermost_java == FRAME_C1;
    *reading = (struct stack_reading){
        .path = dictionary_add_stack(&reader->costs->names, reader->path.items, reader->path.count),
        .is_read = true,
        .is_java = is_java,
        .is_overhead = traits & (TRAIT_WARMS_UP | TRAIT_OF_AGENT),
        .is_warming = is_java && !(traits & TRAIT_OF_AGENT) && is_cold};
    if (is_java && reader->methods.found.count) read_leaf(reader, frames, reading);
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* NULL if no sample lies in that cell. */
static const int64_t *find_cell(const struct side_reader *reader, int64_t time_ns) {
    int64_t start_ns = time_ns / reader->side->cell_ns * reader->side->cell_ns;
    if (!reader->cell_starts.count) return NULL;
    return bsearch(&start_ns, reader->cell_starts.items, reader->cell_starts.count, sizeof start_ns,
                   compare_times);
}

/* Reads each stack and finds the cells. Says whether any stack is Java's. */
static bool survey(struct side_reader *reader) {
    struct map seen = {0};
    bool has_java = false;
    VECTOR_EACH(profile, &reader->side->batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            struct stack_reading *reading = &reader->stacks[sample->stack];
            if (!reading->is_read) read_stack(reader, sample->stack, reading);
            has_java |= reading->is_java;
            if (map_get(&seen, (uint64_t)sample->time_ns)) continue;
            reader->arena.failed |= !map_put(&seen, (uint64_t)sample->time_ns, 1) ||
                                    !VECTOR_PUSH(&reader->cell_starts, sample->time_ns) ||
                                    !VECTOR_PUSH(&reader->side->cells, (struct cost_cell){0});
        }
    }
    map_free(&seen);
    VECTOR_SORT(&reader->cell_starts, compare_times);
    return has_java;
}

static bool add_samples(struct side_reader *reader, bool has_java) {
    struct cost_side *side = reader->side;
    uint32_t *endpoints = ARENA_NEW(&reader->arena, uint32_t, reader->dictionary->attribute_lists.runs.count);
    if (reader->arena.failed) return false;
    for (uint32_t list = 0; list < reader->dictionary->attribute_lists.runs.count; list++) {
        const struct value *name = dictionary_list_get(reader->dictionary, list, SLICE(ENDPOINT_ATTRIBUTE));
        if (name && name->kind == VALUE_STRING)
            endpoints[list] = dictionary_add_string(&reader->costs->names, name->text);
    }
    VECTOR_EACH(profile, &side->batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            const struct stack_reading *reading = &reader->stacks[sample->stack];
            const int64_t *start = find_cell(reader, sample->time_ns);
            uint32_t endpoint = endpoints[sample->attributes];
            if (!start || sample->value <= 0 || (reader->costs->is_of_requests_alone && !endpoint)) continue;
            uint32_t cell = (uint32_t)(start - reader->cell_starts.items);
            side->cells.items[cell].total += (double)sample->value;
            side->cells.items[cell].warming += reading->is_warming ? (double)sample->value : 0;
            if (reading->is_overhead || (has_java && !reading->is_java)) continue;
            struct group_key key = {reading->path, reading->is_inlined, cell, endpoint};
            struct group_key compiled = {reading->path, reading->callee, 0, reading->compiled};
            if (!groups_add(&side->costs, key, sample) ||
                (!reading->is_warming && !groups_add(&side->compiled, compiled, sample)))
                return false;
        }
    }
    return true;
}

static bool add_requests(void *context, struct request_block *block, struct error *err) {
    struct side_reader *reader = context;
    struct cost_side *side = reader->side;
    uint32_t last_name = UINT32_MAX, endpoint = 0;
    VECTOR_EACH(request, &block->list) {
        const int64_t *start = find_cell(reader, request->start_ns);
        if (!start) continue;
        if (request->name != last_name)
            endpoint = dictionary_add_string(&reader->costs->names, block->endpoints[request->name]);
        last_name = request->name;
        struct group_key key = {.link = (uint32_t)(start - reader->cell_starts.items),
                                .attributes = endpoint};
        struct sample sum = {.value = clamped_multiply(request->duration_ns, request->count),
                             .count = request->count};
        const struct group *group = groups_add(&side->requests, key, &sum);
        if (!group || (side->squared_durations.count < side->requests.list.count &&
                       !VECTOR_PUSH(&side->squared_durations, 0)))
            return error_no_memory(err);
        side->squared_durations.items[group - side->requests.list.items] +=
            (double)sum.value * (double)request->duration_ns;
    }
    return true;
}

static int64_t cell_length_ns(int64_t covered_ns) {
    int64_t cell_ns = covered_ns / COSTS_CELLS, unit_ns = NS_PER_S;
    if (cell_ns >= ROLLUP_MINUTE_NS) unit_ns = ROLLUP_MINUTE_NS;
    if (covered_ns >= LONG_SIDE_NS) unit_ns = ROLLUP_HOUR_NS;
    return MAX(cell_ns / unit_ns, 1) * unit_ns;
}

static bool read_samples(struct side_reader *reader) {
    reader->methods.dictionary = reader->dictionary = &reader->side->batch->dictionary;
    reader->traits = ARENA_NEW(&reader->arena, uint8_t, reader->dictionary->functions.count);
    reader->method_of_function = ARENA_NEW(&reader->arena, uint32_t, reader->dictionary->functions.count);
    reader->stacks =
        ARENA_NEW(&reader->arena, struct stack_reading, dictionary_stack_count(reader->dictionary));
    return !reader->arena.failed && add_samples(reader, survey(reader)) && !reader->methods.failed;
}

bool costs_read_side(struct costs *costs, enum side which, struct question *question,
                     const struct selection *selection, struct error *err) {
    struct cost_side *side = &costs->sides[which];
    struct store_coverage coverage;
    if (!costs->names.strings.count && !dictionary_init(&costs->names)) return error_no_memory(err);
    if (!store_coverage(question->reader, selection, &coverage, err)) return false;
    side->cell_ns = MAX(cell_length_ns(coverage.covered_ns), costs->is_rolled_up ? ROLLUP_MINUTE_NS : 0);
    struct slice unit;
    struct tally_options options = {.label = SLICE(ENDPOINT_ATTRIBUTE), .cell_ns = side->cell_ns};
    costs->is_wall_time = selection->kinds & PROFILE_KIND_BIT(PROFILE_WALL);
    if (selection_may_have_idle_time(selection)) options.idle_ns = &side->idle_ns;
    if (!costs->is_rolled_up) side->jvms = (double)coverage.jvm_ns / (double)MAX(coverage.covered_ns, 1);
    if (!(side->batch = question_tally(question, selection, options, &unit, err))) return false;
    if (costs->unit.size && unit.size && !slice_equal(costs->unit, unit))
        return error_set(err, ERROR_INPUT,
                         "one side is in %.*s and the other in %.*s; choose a type that both have",
                         SLICE_ARGS(costs->unit), SLICE_ARGS(unit));
    if (unit.size) costs->unit = unit;
    struct side_reader reader = {costs, .side = side};
    unsigned reach = REQUESTS_ROLLED_UP | (side->cell_ns < ROLLUP_HOUR_NS ? REQUESTS_BY_MINUTE : 0);
    bool ok = (read_samples(&reader) || error_no_memory(err)) &&
              requests_walk(store_dataset(question->reader), selection, reach,
                            (struct request_visitor){add_requests, &reader}, err);
    side->duration_ns = fmin((double)coverage.covered_ns, (double)side->cells.count * (double)side->cell_ns);
    stack_methods_free(&reader.methods);
    VECTOR_FREE(&reader.path);
    VECTOR_FREE(&reader.cell_starts);
    arena_free(&reader.arena);
    return ok && (!costs->names.failed || error_no_memory(err));
}

static int compare_shares(const void *a, const void *b) {
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double warming_share(const struct cost_cell *cell) {
    return cell->total > 0 ? cell->warming / cell->total : 0;
}

/* At least half of the cells stay. */
static void mark_warm_up(struct cost_side *side) {
    size_t count = side->cells.count;
    double *shares = calloc(count + 1, sizeof *shares);
    if (!shares) return;
    for (size_t i = 0; i < count; i++) shares[i] = warming_share(&side->cells.items[i]);
    qsort(shares, count, sizeof *shares, compare_shares);
    double most = fmax(shares[count / 4] + WARMING_MARGIN, shares[count / 2]);
    VECTOR_EACH(cell, &side->cells) cell->is_left_out = warming_share(cell) > most;
    free(shares);
}

struct path_presence {
    double value, samples, cells;
    uint32_t last_cell; /* Plus 1. */
};

static int compare_cells(const void *a, const void *b) {
    return COMPARE(((const struct group *)a)->key.link, ((const struct group *)b)->key.link);
}

static bool is_steady(const struct costs *costs, struct cost_side *side) {
    size_t path_count = dictionary_stack_count(&costs->names);
    struct path_presence *paths = calloc(path_count, sizeof *paths);
    if (!paths) return false;
    /* Nothing is added to the groups any more, so their index may go stale. */
    VECTOR_SORT(&side->costs.list, compare_cells);
    VECTOR_EACH(cost, &side->costs.list) {
        if (side->cells.items[cost->key.link].is_left_out) continue;
        struct path_presence *path = &paths[cost->key.stack];
        path->value += (double)cost->value;
        path->samples += (double)cost->count;
        path->cells += path->last_cell != cost->key.link + 1;
        path->last_cell = cost->key.link + 1;
    }
    double cells = 0, total = 0, unsteady = 0;
    VECTOR_EACH(cell, &side->cells) cells += !cell->is_left_out;
    for (const struct path_presence *path = paths; path < paths + path_count; path++) {
        total += path->value;
        if (path->samples >= TELLING_SAMPLES_A_CELL * path->cells && path->cells < STEADY_PRESENCE * cells)
            unsteady += path->value;
    }
    free(paths);
    return unsteady <= (1 - STEADY_SHARE) * total;
}

bool costs_leave_out_warm_up(struct costs *costs) {
    bool are_steady = true;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        mark_warm_up(&costs->sides[side]);
        are_steady &= is_steady(costs, &costs->sides[side]);
    }
    for (struct cost_side *side = costs->sides; side < costs->sides + SIDE_COUNT; side++) {
        double kept = 0;
        VECTOR_EACH(cell, &side->cells) {
            cell->is_left_out &= are_steady;
            kept += !cell->is_left_out;
        }
        side->duration_ns *= kept / (double)MAX(side->cells.count, 1);
    }
    return are_steady;
}

void costs_free(struct costs *costs) {
    for (struct cost_side *side = costs->sides; side < costs->sides + SIDE_COUNT; side++) {
        batch_release(side->batch);
        groups_free(&side->costs);
        groups_free(&side->compiled);
        groups_free(&side->requests);
        VECTOR_FREE(&side->squared_durations);
        VECTOR_FREE(&side->cells);
    }
    dictionary_free(&costs->names);
}
