#include "processors/correlate/calls.h"

#include "model/batch.h"

#define LONGEST_NAME 1024

struct method_verdict {
    uint64_t name_hash; /* 0 until it is needed. */
    const struct activity *activity;
    enum class_choice class; /* 0 until it is judged. */
};

size_t call_tree_bytes(const struct call_tree *tree) {
    return tree->call_bytes +
           (tree->calls.capacity + tree->filter.verdicts.capacity + tree->filter.activities.capacity) *
               sizeof(struct map_entry);
}

void call_tree_free(struct call_tree *tree) {
    map_free(&tree->calls);
    class_filter_free(&tree->filter);
}

void call_release(struct call_tree *tree, struct call *call) {
    while (call && --call->references == 0) {
        struct call *caller = call->caller;
        map_remove(&tree->calls, call->key);
        tree->call_bytes -= sizeof *call + call->name_size;
        free(call);
        call = caller;
    }
}

struct call *call_common(struct call *a, struct call *b) {
    while (a != b && a && b) {
        if (a->depth >= b->depth) {
            a = a->caller;
        } else {
            b = b->caller;
        }
    }
    return a == b ? a : NULL;
}

struct slice call_simple_class(const struct call *call) {
    struct slice class_name = slice_head(call_name(call), call->class_size);
    size_t dot = slice_find_last(class_name, '.');
    return dot == SLICE_NOT_FOUND ? class_name : slice_skip(class_name, dot + 1);
}

void call_append_label(struct buffer *out, const struct call *call) {
    buffer_append(out, call_simple_class(call));
    buffer_byte(out, '#');
    buffer_append(out, call_method(call));
}

bool path_reader_init(struct path_reader *reader, struct call_tree *tree,
                      const struct dictionary *dictionary) {
    *reader =
        (struct path_reader){.tree = tree,
                             .dictionary = dictionary,
                             .paths = calloc(dictionary_stack_count(dictionary), sizeof(struct path)),
                             .methods = calloc(dictionary->functions.count, sizeof(struct method_verdict))};
    return reader->paths && reader->methods;
}

static void release_entries(struct call_tree *tree, struct path *path) {
    call_release(tree, path->wait_entry);
    call_release(tree, path->work_entry);
}

void path_reader_free(struct path_reader *reader) {
    for (size_t i = 0; reader->paths && i < dictionary_stack_count(reader->dictionary); i++) {
        if (!reader->paths[i].is_read) continue;
        release_entries(reader->tree, &reader->paths[i]);
        call_release(reader->tree, reader->paths[i].call);
    }
    free(reader->paths);
    free(reader->methods);
}

static struct slice method_name(const struct path_reader *reader, uint32_t index) {
    return dictionary_string(reader->dictionary, reader->dictionary->functions.items[index].name);
}

static const struct method_verdict *judge_method(struct path_reader *reader, uint32_t index) {
    struct method_verdict *verdict = &reader->methods[index];
    if (verdict->class) return verdict;
    size_t class_size = reader->dictionary->functions.items[index].class_size;
    struct slice name = method_name(reader, index);
    verdict->class = CLASS_HIDDEN;
    if (!class_size || class_size >= name.size || name.size > LONGEST_NAME ||
        slice_starts_with(slice_skip(name, class_size), SLICE(".access$")))
        return verdict;
    struct class_verdict class = class_filter_classify(&reader->tree->filter, slice_head(name, class_size));
    verdict->class = class.choice;
    if (class.has_activities)
        verdict->activity = class_filter_activity(&reader->tree->filter, name, class_size);
    return verdict;
}

/* Gives a new reference, or NULL when memory runs out. */
static struct call *call_from(struct path_reader *reader, struct call *caller, int32_t site, uint32_t index) {
    struct call_tree *tree = reader->tree;
    struct slice name = method_name(reader, index);
    if (!reader->methods[index].name_hash) reader->methods[index].name_hash = hash_stable(name, 0);
    uint64_t name_hash = reader->methods[index].name_hash;
    uint64_t key = hash_pair(hash_pair((uintptr_t)caller, (uint32_t)site), name_hash);
    struct call *call = map_get_pointer(&tree->calls, key);
    if (call) return call->caller == caller ? call_retain(call) : NULL;
    const struct function *function = &reader->dictionary->functions.items[index];
    call = malloc(sizeof *call + name.size);
    if (!call || !map_put_pointer(&tree->calls, key, call)) {
        free(call);
        return NULL;
    }
    *call = (struct call){.caller = call_retain(caller),
                          .key = key,
                          .name_hash = name_hash,
                          .references = 1,
                          .site = site,
                          .depth = (uint16_t)(call_depth(caller) + 1),
                          .class_size = (uint16_t)function->class_size,
                          .name_size = (uint16_t)name.size};
    memcpy(call->name, name.data, name.size);
    tree->call_bytes += sizeof *call + name.size;
    return call;
}

/* What recorders put at the root of a stack whose walk they gave up. */
static bool marks_a_cut(struct slice name) {
    return slice_is(name, FRAME_NAME_TRUNCATED) || slice_starts_with(name, SLICE("break_")) ||
           slice_starts_with(name, SLICE("unknown")) || slice_starts_with(name, SLICE("not_walkable")) ||
           frame_is_return_barrier(name);
}

/* The state of a walk from a stack's root. */
struct stack_walk {
    struct path path;
    int32_t site;
    uint32_t wait_function, work_function;
    bool is_in_users_activity;
};

static void note_activity(struct stack_walk *walk, const struct activity *activity, uint32_t function) {
    if (activity->flags & ACTIVITY_RUNS_EVENT_LOOP) {
        walk->path.on_event_loop = true;
        return;
    }
    bool is_work = activity->cause == CAUSE_CPU;
    const struct activity **outermost = is_work ? &walk->path.work : &walk->path.wait;
    uint32_t *entry = is_work ? &walk->work_function : &walk->wait_function;
    bool is_users = (activity->flags & ACTIVITY_IS_USERS) && !walk->is_in_users_activity;
    walk->is_in_users_activity |= is_users;
    walk->path.leaf_waits = !is_work && !is_users;
    walk->path.is_timed |= activity->cause == CAUSE_SLEEP;
    if (*outermost && !is_users) return;
    *outermost = activity;
    *entry = function;
}

/* False when memory runs out. */
static bool add_call(struct path_reader *reader, struct stack_walk *walk, const struct location *location) {
    walk->path.wait = walk->path.work = NULL;
    walk->path.is_timed = false;
    if (call_depth(walk->path.call) == CALL_MOST_DEPTH) return true;
    struct call *callee = call_from(reader, walk->path.call, walk->site, location->function);
    call_release(reader->tree, walk->path.call);
    walk->path.call = callee;
    walk->site = location->line;
    return callee;
}

/* Among the frames beneath its innermost Java method. */
static bool is_in_jvm_code(const struct dictionary *dictionary, struct indices frames, struct slice prefix) {
    for (size_t i = 0;
         i < frames.count && !frame_kind_is_java(dictionary->locations.items[frames.items[i]].kind); i++)
        if (slice_starts_with(dictionary_name_at(dictionary, frames.items[i]), prefix)) return true;
    return false;
}

static struct path read_stack(struct path_reader *reader, struct indices frames) {
    const struct dictionary *dictionary = reader->dictionary;
    struct stack_walk walk = {.path.is_read = true};
    if (!frames.count || marks_a_cut(dictionary_name_at(dictionary, frames.items[frames.count - 1])))
        return walk.path;
    struct handler_search search = {0};
    for (size_t i = frames.count; i-- > 0;) {
        const struct location *location = &dictionary->locations.items[frames.items[i]];
        if (!frame_kind_is_java(location->kind)) continue;
        if (!walk.path.base) walk.path.base = location->function;
        const struct method_verdict *verdict = judge_method(reader, location->function);
        bool is_shown = handler_search_next(&search, method_name(reader, location->function), verdict->class);
        walk.path.leaf_waits = false;
        /* The application's own class may have a name that fits a library's pattern. */
        if (UNLIKELY(verdict->activity) && (!is_shown || verdict->activity->flags & ACTIVITY_IS_USERS))
            note_activity(&walk, verdict->activity, location->function);
        if (is_shown && !walk.is_in_users_activity && !add_call(reader, &walk, location))
            return (struct path){.is_read = true};
    }
    struct path path = walk.path;
    if (path.wait) path.wait_entry = call_from(reader, path.call, walk.site, walk.wait_function);
    if (path.work) path.work_entry = call_from(reader, path.call, walk.site, walk.work_function);
    if (path.leaf_waits) return path;
    /* Object.wait() ends in a monitor's code too. */
    path.enters_monitor = is_in_jvm_code(dictionary, frames, SLICE("ObjectMonitor::enter")) ||
                          is_in_jvm_code(dictionary, frames, SLICE("ObjectMonitor::Enter"));
    if (!path.wait && is_in_jvm_code(dictionary, frames, SLICE("InstanceKlass::initialize_impl")))
        path.wait = &activity_at_class_initializer;
    return path;
}

const struct path *path_read(struct path_reader *reader, uint32_t stack) {
    struct path *path = &reader->paths[stack];
    if (!path->is_read) *path = read_stack(reader, dictionary_stack(reader->dictionary, stack));
    return path;
}
