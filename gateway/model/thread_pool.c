#include "model/thread_pool.h"

#include <ctype.h>

/* The digit in `C2 CompilerThread` is part of a word. */
static bool is_a_number(struct slice name, size_t start, size_t end) {
    return end == name.size || (!isalpha(name.data[end]) && (!start || !isalpha(name.data[start - 1])));
}

void thread_pool_append_name(struct buffer *out, const struct dictionary *dictionary, uint32_t thread) {
    const struct thread *entry = &dictionary->threads.items[thread];
    struct slice name = dictionary_string(dictionary, entry->name);
    if (!name.size && entry->is_virtual) name = SLICE("[virtual threads]");
    bool is_a_pool_already = slice_find(name, SLICE("*")) != SLICE_NOT_FOUND;
    for (size_t end = name.size; end && !is_a_pool_already;) {
        size_t start = end;
        while (start && isdigit(name.data[start - 1])) start--;
        if (start < end && is_a_number(name, start, end)) {
            buffer_append(out, slice_head(name, start));
            buffer_byte(out, '*');
            return buffer_append(out, slice_skip(name, end));
        }
        end = start < end ? start : end - 1;
    }
    buffer_append(out, name);
}
