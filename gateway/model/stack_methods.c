#include "model/stack_methods.h"

#include "base/text.h"
#include "model/application_code.h"

#include <ctype.h>

#define NOT_JUDGED 0
#define NOT_JAVA UINT8_MAX
#define LONGEST_JUDGED_CLASS 256

/* Where the class's own name starts, after its package. */
static size_t start_of_simple_name(struct slice class_name) {
    size_t start = class_name.size;
    while (start && class_name.data[start - 1] != '.' && class_name.data[start - 1] != '/') start--;
    return start;
}

/* Empty unless it is a Java method. pprof and collapsed stacks do not say, so there its looks decide. */
static struct slice class_of(const struct dictionary *dictionary, uint32_t function) {
    const struct function *entry = &dictionary->functions.items[function];
    struct slice name = dictionary_string(dictionary, entry->name);
    if (entry->class_size) return slice_head(name, entry->class_size);
    size_t dot = slice_find_last(name, '.');
    if (dot == SLICE_NOT_FOUND || name.data[0] == '/' || memchr(name.data, ':', name.size) ||
        memchr(name.data, '(', name.size))
        return (struct slice){0};
    struct slice class_name = slice_head(name, dot);
    return isupper(name.data[start_of_simple_name(class_name)]) ? class_name : (struct slice){0};
}

static uint8_t judge(const struct dictionary *dictionary, uint32_t function) {
    struct slice class_name = slice_head(class_of(dictionary, function), LONGEST_JUDGED_CLASS);
    if (!class_name.size) return NOT_JAVA;
    uint8_t dotted[LONGEST_JUDGED_CLASS];
    text_copy_replacing(dotted, class_name, SIZE_MAX, '/', '.');
    return (uint8_t)class_usual_choice(slice_from(dotted, class_name.size));
}

static uint8_t class_at(struct stack_methods *methods, uint32_t function) {
    uint8_t *class = &methods->classes.items[function];
    if (*class == NOT_JUDGED) *class = judge(methods->dictionary, function);
    return *class;
}

static bool make_room(struct stack_methods *methods, size_t depth) {
    methods->found.count = 0;
    while (!methods->failed && methods->classes.count < methods->dictionary->functions.count)
        methods->failed = !VECTOR_PUSH(&methods->classes, NOT_JUDGED);
    methods->failed |= !VECTOR_RESERVE(&methods->found, depth);
    return !methods->failed;
}

static bool is_of_owner(const struct dictionary *dictionary, uint32_t function, uint8_t class,
                        enum stack_owner owner) {
    if (owner == OWNER_LIBRARY) return class == CLASS_OF_FRAMEWORK || class == CLASS_OF_DISPATCHER;
    if (owner == OWNER_PLATFORM) return class == CLASS_OF_PLATFORM;
    return dictionary->functions.items[function].name;
}

enum stack_owner stack_methods_find(struct stack_methods *methods, uint32_t stack) {
    const struct dictionary *dictionary = methods->dictionary;
    struct indices frames = dictionary_stack(dictionary, stack);
    if (!make_room(methods, frames.count)) return OWNER_NATIVE;
    for (enum stack_owner owner = OWNER_APPLICATION;; owner++) {
        struct handler_search search = {0};
        for (size_t i = frames.count; i--;) {
            uint32_t function = dictionary->locations.items[frames.items[i]].function;
            uint8_t class = class_at(methods, function);
            bool is_found;
            if (owner == OWNER_APPLICATION)
                is_found =
                    class != NOT_JAVA &&
                    handler_search_next(&search, dictionary_name_at(dictionary, frames.items[i]), class);
            else
                is_found = is_of_owner(dictionary, function, class, owner);
            if (is_found) methods->found.items[methods->found.count++] = function;
        }
        if (methods->found.count || owner == OWNER_NATIVE) return owner;
    }
}

uint32_t stack_methods_innermost(struct stack_methods *methods, uint32_t stack) {
    stack_methods_find(methods, stack);
    return methods->found.count ? methods->found.items[methods->found.count - 1] : 0;
}

void stack_methods_free(struct stack_methods *methods) {
    VECTOR_FREE(&methods->classes);
    VECTOR_FREE(&methods->found);
}

void method_append_name(struct buffer *out, const struct dictionary *dictionary, uint32_t function) {
    struct slice name = dictionary_string(dictionary, dictionary->functions.items[function].name);
    struct slice class_name = class_of(dictionary, function);
    if (!class_name.size) return buffer_append(out, name.size ? name : SLICE(FRAME_NAME_UNKNOWN));
    buffer_append(out, slice_skip(class_name, start_of_simple_name(class_name)));
    buffer_byte(out, '#');
    buffer_append(out, slice_skip(name, class_name.size + 1));
}
