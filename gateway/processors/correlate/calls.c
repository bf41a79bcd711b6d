#include "processors/correlate/calls.h"

#define LONGEST_NAME 1024

struct method_verdict {
    uint64_t name_hash;      /* 0 until it is needed. */
    enum class_choice class; /* 0 until it is judged. */
};

size_t call_tree_bytes(const struct call_tree *tree) {
    return tree->call_bytes +
           (tree->calls.capacity + tree->filter.verdicts.capacity) * sizeof(struct map_entry);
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

bool path_reader_init(struct path_reader *reader, struct call_tree *tree,
                      const struct dictionary *dictionary) {
    *reader =
        (struct path_reader){.tree = tree,
                             .dictionary = dictionary,
                             .paths = calloc(dictionary_stack_count(dictionary), sizeof(struct path)),
                             .methods = calloc(dictionary->functions.count, sizeof(struct method_verdict))};
    return reader->paths && reader->methods;
}

void path_reader_free(struct path_reader *reader) {
    for (size_t i = 0; reader->paths && i < dictionary_stack_count(reader->dictionary); i++)
        call_release(reader->tree, reader->paths[i].call);
    free(reader->paths);
    free(reader->methods);
}

static struct slice method_name(const struct path_reader *reader, uint32_t index) {
    return dictionary_string(reader->dictionary, reader->dictionary->functions.items[index].name);
}

static enum class_choice classify_method(struct path_reader *reader, uint32_t index) {
    struct method_verdict *choice = &reader->methods[index];
    if (choice->class) return choice->class;
    size_t class_size = reader->dictionary->functions.items[index].class_size;
    struct slice name = method_name(reader, index);
    bool is_method = class_size && class_size < name.size && name.size <= LONGEST_NAME &&
                     !slice_starts_with(slice_skip(name, class_size), SLICE(".access$"));
    choice->class =
        is_method ? class_filter_classify(&reader->tree->filter, slice_head(name, class_size)) : CLASS_HIDDEN;
    return choice->class;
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
           slice_starts_with(name, SLICE("unknown")) || slice_starts_with(name, SLICE("not_walkable"));
}

static struct path read_stack(struct path_reader *reader, struct indices frames) {
    const struct dictionary *dictionary = reader->dictionary;
    struct path path = {.is_read = true};
    if (!frames.count || marks_a_cut(dictionary_name_at(dictionary, frames.items[frames.count - 1])))
        return path;
    int32_t site = 0;
    struct handler_search search = {0};
    for (size_t i = frames.count; i-- > 0 && call_depth(path.call) < CALL_MOST_DEPTH;) {
        const struct location *location = &dictionary->locations.items[frames.items[i]];
        if (!frame_kind_is_java(location->kind)) continue;
        if (!path.base) path.base = location->function;
        enum class_choice class = classify_method(reader, location->function);
        if (!handler_search_next(&search, method_name(reader, location->function), class)) continue;
        struct call *callee = call_from(reader, path.call, site, location->function);
        call_release(reader->tree, path.call);
        if (!callee) return (struct path){.is_read = true};
        path.call = callee;
        site = location->line;
    }
    return path;
}

struct path path_read(struct path_reader *reader, uint32_t stack) {
    struct path *path = &reader->paths[stack];
    if (!path->is_read) *path = read_stack(reader, dictionary_stack(reader->dictionary, stack));
    return *path;
}
