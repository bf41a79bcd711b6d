#include "formats/common/application_frames.h"

#include "model/application_code.h"

#include <ctype.h>

struct method {
    struct slice name;       /* It has dots, and lacks its line. */
    enum class_choice class; /* It is 0 if this is no Java method. */
};

/* By its looks, since pprof and collapsed stacks do not say which frames are Java's. */
static bool read_method(struct arena *arena, struct slice frame, struct method *method) {
    size_t colon = slice_find_last(frame, ':');
    if (colon != SLICE_NOT_FOUND && colon + 1 < frame.size && isdigit(frame.data[colon + 1]))
        frame = slice_head(frame, colon);
    char *text = arena_text(arena, frame);
    if (!text) return false;
    if (strchr(text, ':') || strchr(text, '(') || *text == '/') return true;
    for (char *slash = strchr(text, '/'); slash; slash = strchr(slash, '/')) *slash = '.';
    method->name = slice_of(text);
    size_t class_size = slice_find_last(method->name, '.');
    if (class_size == SLICE_NOT_FOUND) return true;
    struct slice class_name = slice_head(method->name, class_size);
    size_t dot = slice_find_last(class_name, '.');
    uint8_t initial = method->name.data[dot == SLICE_NOT_FOUND ? 0 : dot + 1];
    if (isupper(initial) || initial > 0x7f) method->class = class_usual_choice(class_name);
    return true;
}

bool *application_frames_find(const struct stack_tree *tree) {
    struct arena arena = {0};
    struct method *methods = calloc(tree->names.strings.count, sizeof *methods);
    struct handler_search *searches = calloc(tree->nodes.count, sizeof *searches);
    bool *flags = calloc(tree->nodes.count, sizeof *flags);
    bool ok = methods && searches && flags;
    for (size_t i = 1; ok && i < tree->names.strings.count; i++)
        ok = read_method(&arena, tree->names.strings.items[i], &methods[i]);
    for (size_t i = 0; ok && i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[i];
        const struct method *method = &methods[node->name];
        bool is_java = method->class && (node->kind == FRAME_UNKNOWN || frame_kind_is_java(node->kind));
        searches[i] = searches[node->parent];
        flags[i] = is_java && handler_search_next(&searches[i], method->name, method->class);
    }
    free(methods);
    free(searches);
    arena_free(&arena);
    if (ok) return flags;
    free(flags);
    return NULL;
}
