/* processors/frames.c: rewrites stacks. No sample is added or removed, so totals stay. */
#include "base/map.h"
#include "model/merge.h"
#include "pipeline/api/processor.h"
#include "processors/common/pattern.h"

#include <ctype.h>

#define POOL_KEY "thread.pool.name"
#define LONGEST_FOLDED_CYCLE 16
#define DROPPED UINT32_MAX

enum pool_form { POOL_NONE, POOL_ROOT_FRAME, POOL_ATTRIBUTE };
static const char *const pool_forms[] = {"none", "root_frame", "attribute", NULL};

struct renaming {
    const char *pattern_text, *replacement;
    struct pattern pattern;
};

struct frames_settings {
    enum match_type match_type;
    struct pattern_list drop;
    struct setting_list renamings;
    bool fold_recursion;
    int64_t max_depth;
    enum pool_form thread_pool;
};

static bool validate_renaming(void *settings, struct arena *arena, struct error *err) {
    struct renaming *own = settings;
    if (!pattern_compile(&own->pattern, "pattern", MATCH_REGEXP, own->pattern_text, arena, err)) return false;
    for (const char *at = own->replacement; at && *at; at++)
        if (at[0] == '\\' && isdigit((uint8_t)at[1]) && (uint32_t)(at[1] - '0') > own->pattern.groups)
            return error_set(err, ERROR_INPUT, "replacement: the pattern has no group %c", at[1]);
    return true;
}

static const struct setting renaming_rows[] = {
    {SETTING("pattern", SETTING_STRING, struct renaming, pattern_text), .required = true,
     .help = "A regular expression."},
    {SETTING("replacement", SETTING_STRING, struct renaming, replacement),
     .help = "What takes the place of each match; nothing, if not given. \\1 to \\9 stand for the groups."},
    {0},
};
static const struct setting_group renaming_group = {
    .rows = renaming_rows, .size = sizeof(struct renaming), .validate = validate_renaming};

static const struct setting rows[] = {
    {SETTING("drop", SETTING_STRINGS, struct frames_settings, drop),
     .help = "Frames to take out of every stack. Their own time goes to their callers."},
    MATCH_TYPE_SETTING(struct frames_settings),
    {SETTING("rename", SETTING_GROUP_LIST, struct frames_settings, renamings), .group = &renaming_group,
     .help = "Applied in this order to the name of each frame that stays."},
    {SETTING("fold_recursion", SETTING_BOOL, struct frames_settings, fold_recursion), .preset = "false",
     .help = "Keeps one round of a cycle of up to 16 functions that repeats."},
    {SETTING("max_depth", SETTING_INT, struct frames_settings, max_depth), .preset = "0", .max = 1 << 20,
     .help = "Frames kept, counted from the innermost, under a [truncated] root. 0 keeps all."},
    {SETTING("thread_pool", SETTING_ENUM, struct frames_settings, thread_pool), .preset = "none",
     .choices = pool_forms,
     .help =
         "Where to put the thread's name less its last number: in a root frame, or in the attribute " POOL_KEY
         "."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    struct frames_settings *own = settings;
    if (!own->drop.texts.count && !own->renamings.count && !own->fold_recursion && !own->max_depth &&
        !own->thread_pool)
        return error_set(
            err, ERROR_INPUT,
            "it would change nothing; set drop, rename, fold_recursion, max_depth or thread_pool");
    return patterns_compile(&own->drop, "drop", own->match_type, arena, err);
}

struct frames_work {
    const struct frames_settings *settings;
    struct dictionary *dictionary;
    struct map locations, stacks, pools, pooled; /* Each from old indices to the new one, plus 1. */
    VECTOR(uint32_t) frames;
    struct buffer name, scratch;
    struct matching matching;
};

static uint32_t remember(struct frames_work *work, struct map *results, uint64_t key, uint32_t result) {
    work->dictionary->failed |= !map_put(results, key, (uint64_t)result + 1);
    return result;
}

static void append_replacement(struct frames_work *work, const char *replacement, struct slice name) {
    for (const char *at = replacement; at && *at; at++) {
        if (at[0] == '\\' && isdigit((uint8_t)at[1]))
            buffer_append(&work->scratch, matching_group(&work->matching, name, (uint32_t)(*++at - '0')));
        else
            buffer_byte(&work->scratch, (uint8_t)*at);
    }
}

static void apply_renaming(struct frames_work *work, const struct renaming *renaming) {
    struct slice name = buffer_slice(&work->name);
    size_t done = 0;
    work->scratch.size = 0;
    for (size_t from = 0;
         from < name.size && pattern_find(&renaming->pattern, name, from, &work->matching);) {
        struct slice match = matching_group(&work->matching, name, 0);
        if (!match.data || match.data < name.data + done) break;
        size_t start = (size_t)(match.data - name.data);
        buffer_append(&work->scratch, slice_from(name.data + done, start - done));
        append_replacement(work, renaming->replacement, name);
        done = start + match.size;
        from = done + !match.size;
    }
    buffer_append(&work->scratch, slice_skip(name, done));
    struct buffer renamed = work->scratch;
    work->scratch = work->name;
    work->name = renamed;
}

static uint32_t new_location(struct frames_work *work, uint32_t index) {
    uint64_t known = map_get(&work->locations, index);
    if (known) return (uint32_t)(known - 1);
    struct dictionary *dictionary = work->dictionary;
    work->name.size = 0;
    dictionary_append_frame_name(dictionary, index, &work->name);
    if (patterns_match(&work->settings->drop, buffer_slice(&work->name), &work->matching))
        return remember(work, &work->locations, index, DROPPED);

    struct location location = dictionary->locations.items[index];
    struct function function = dictionary->functions.items[location.function];
    const struct renaming *renamings = work->settings->renamings.items;
    for (size_t i = 0; function.name && i < work->settings->renamings.count; i++)
        apply_renaming(work, &renamings[i]);
    if (function.name &&
        !slice_equal(buffer_slice(&work->name), dictionary_string(dictionary, function.name))) {
        uint32_t named = dictionary_add_frame(dictionary, buffer_slice(&work->name), 0, location.kind);
        function.name = dictionary_function_at(dictionary, named)->name;
        function.class_size = dictionary_function_at(dictionary, named)->class_size;
        function.system_name = 0;
        location.function = dictionary_add_function(dictionary, &function);
    }
    return remember(work, &work->locations, index, dictionary_add_location(dictionary, &location));
}

/* The outermost frame so far is about to get another caller than the one that it was inlined into. */
static void end_inlining(struct frames_work *work) {
    if (!work->frames.count) return;
    uint32_t *last = &work->frames.items[work->frames.count - 1];
    struct location location = work->dictionary->locations.items[*last];
    if (!location.continues) return;
    location.continues = 0;
    *last = dictionary_add_location(work->dictionary, &location);
}

static void push_frame(struct frames_work *work, uint32_t location) {
    work->dictionary->failed |= !VECTOR_PUSH(&work->frames, location);
}

static bool is_same_call(const struct dictionary *dictionary, uint32_t a, uint32_t b) {
    uint32_t name = dictionary_function_at(dictionary, a)->name;
    return a == b || (name && name == dictionary_function_at(dictionary, b)->name);
}

/* If the frames so far end in two rounds of a cycle, takes the outer one off. */
static void fold_cycle(struct frames_work *work) {
    const uint32_t *frames = work->frames.items;
    size_t depth = work->frames.count;
    for (size_t length = 1; length <= MIN(depth / 2, LONGEST_FOLDED_CYCLE); length++) {
        size_t same = 0;
        while (same < length &&
               is_same_call(work->dictionary, frames[depth - 1 - same], frames[depth - 1 - same - length]))
            same++;
        if (same < length) continue;
        work->frames.count -= length;
        end_inlining(work);
        return;
    }
}

static uint32_t new_stack(struct frames_work *work, uint32_t stack) {
    uint64_t known = map_get(&work->stacks, stack);
    if (known) return (uint32_t)(known - 1);
    struct indices old = dictionary_stack(work->dictionary, stack);
    work->frames.count = 0;
    for (size_t i = 0; i < old.count; i++) {
        uint32_t location = new_location(work, old.items[i]);
        if (location != DROPPED) {
            push_frame(work, location);
            if (work->settings->fold_recursion) fold_cycle(work);
        } else if (!work->dictionary->locations.items[old.items[i]].continues) {
            end_inlining(work);
        }
    }
    size_t most = (size_t)work->settings->max_depth;
    if (most && work->frames.count > most) {
        work->frames.count = most;
        end_inlining(work);
        push_frame(work,
                   dictionary_add_frame(work->dictionary, SLICE(FRAME_NAME_TRUNCATED), 0, FRAME_UNKNOWN));
    }
    return remember(work, &work->stacks, stack,
                    dictionary_add_stack(work->dictionary, work->frames.items, work->frames.count));
}

/* http-nio-8080-exec-12 is of the pool http-nio-8080-exec. */
static struct slice pool_name(struct slice thread) {
    struct slice pool = thread;
    while (pool.size && isdigit(pool.data[pool.size - 1])) pool.size--;
    while (pool.size && pool.size < thread.size && strchr("-_#. ", pool.data[pool.size - 1])) pool.size--;
    return pool.size ? pool : thread;
}

/* A location or an attribute, as the settings say. */
static uint32_t pool_of(struct frames_work *work, uint32_t thread_name) {
    uint64_t known = map_get(&work->pools, thread_name);
    if (known) return (uint32_t)(known - 1);
    struct slice pool = pool_name(dictionary_string(work->dictionary, thread_name));
    if (work->settings->thread_pool == POOL_ATTRIBUTE)
        return remember(
            work, &work->pools, thread_name,
            dictionary_add_attribute(work->dictionary, SLICE(POOL_KEY), value_string(pool), SLICE("")));
    work->name.size = 0;
    buffer_printf(&work->name, "[%.*s]", SLICE_ARGS(pool));
    return remember(work, &work->pools, thread_name,
                    dictionary_add_frame(work->dictionary, buffer_slice(&work->name), 0, FRAME_UNKNOWN));
}

static uint32_t under_root(struct frames_work *work, uint32_t stack, uint32_t root) {
    struct indices old = dictionary_stack(work->dictionary, stack);
    work->frames.count = 0;
    for (size_t i = 0; i < old.count; i++) push_frame(work, old.items[i]);
    push_frame(work, root);
    return dictionary_add_stack(work->dictionary, work->frames.items, work->frames.count);
}

static void name_pool(struct frames_work *work, struct sample *sample) {
    uint32_t thread_name = work->dictionary->threads.items[sample->thread].name;
    if (!thread_name) return;
    bool as_frame = work->settings->thread_pool == POOL_ROOT_FRAME;
    uint32_t pool = pool_of(work, thread_name), *changed = as_frame ? &sample->stack : &sample->attributes;
    uint64_t key = (uint64_t)pool << 32 | *changed, known = map_get(&work->pooled, key);
    if (known)
        *changed = (uint32_t)(known - 1);
    else
        *changed = remember(work, &work->pooled, key,
                            as_frame ? under_root(work, *changed, pool)
                                     : dictionary_list_with(work->dictionary, *changed, pool));
}

static bool process(struct component *self, struct message *message, struct error *err) {
    if (!batch_own(&message->batch, err)) return false;
    struct batch *batch = message->batch;
    struct frames_work work = {.settings = self->settings, .dictionary = &batch->dictionary};
    VECTOR_EACH(profile, &batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            sample->stack = new_stack(&work, sample->stack);
            if (work.settings->thread_pool) name_pool(&work, sample);
        }
    }
    VECTOR_EACH(activation, &batch->activations) activation->caller = new_stack(&work, activation->caller);
    batch->dictionary.failed |= work.name.failed || work.scratch.failed;
    map_free(&work.locations);
    map_free(&work.stacks);
    map_free(&work.pools);
    map_free(&work.pooled);
    VECTOR_FREE(&work.frames);
    buffer_free(&work.name);
    buffer_free(&work.scratch);
    return matching_finish(&work.matching, err) && batch_check(batch, err);
}

const struct component_type frames_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "frames",
    .help = "Rewrites stacks: drops and renames frames, folds recursion, caps the depth and names the thread "
            "pool, in that order.",
    .settings = {.rows = rows, .size = sizeof(struct frames_settings), .validate = validate},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES),
    .processor = &(const struct processor_ops){.process = process},
};
