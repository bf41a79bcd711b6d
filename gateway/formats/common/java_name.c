#include "formats/common/java_name.h"

#include "formats/common/lines.h"

#include <ctype.h>

#define HIDDEN_CLASS_MARK SLICE("/0x") /* This slash, as in `Foo$$Lambda/0x1234`, is not a package's. */

struct java_method {
    struct slice class, name;
};

static bool has_any_of(struct slice text, const char *bytes) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] && strchr(bytes, text.data[i])) return true;
    return false;
}

static bool is_separator(uint8_t byte) {
    return byte == ':' || byte == '.';
}

/* `Lcom/example/Cart;`, then any separator. Kotlin allows spaces in a method's name. */
static bool split_descriptor(struct slice text, struct java_method *method) {
    if (!slice_starts_with(text, SLICE("L")) || !has_any_of(text, ";")) return false;
    method->class = slice_skip(slice_split(&text, ';'), 1);
    while (text.size && is_separator(text.data[0])) text = slice_skip(text, 1);
    method->name = text;
    return method->class.size && !has_any_of(method->class, " :");
}

/* Some tools drop a descriptor's semicolon, or turn it into a colon, and leave its L. */
static struct slice without_descriptor_mark(struct slice class) {
    struct slice visible = slice_head(class, slice_find(class, HIDDEN_CLASS_MARK));
    bool has_mark = visible.size > 1 && visible.data[0] == 'L' && islower(visible.data[1]) &&
                    slice_find(visible, SLICE("/")) < slice_find(visible, SLICE("$"));
    return slice_skip(class, has_mark);
}

static bool split_plain(struct slice text, bool has_parameters, bool is_jit_code,
                        struct java_method *method) {
    struct slice return_type = text, word = take_last_word(&return_type);
    size_t end = word.size;
    while (end && !is_separator(word.data[end - 1])) end--;
    size_t start = end;
    while (start && is_separator(word.data[start - 1])) start--;
    struct slice separator = slice_skip(slice_head(word, end), start);
    method->class = without_descriptor_mark(slice_head(word, start));
    method->name = slice_skip(word, end);
    /* Other runtimes write such names as `LazyCompile:f app.js:12` and `py::f:/app/main.py`. */
    if (!start || !method->name.size || slice_is(separator, ":") || (return_type.size && !has_parameters) ||
        has_any_of(method->class, ":;<>[]{}*\\") || has_any_of(method->name, "/;[]"))
        return false;
    if (is_jit_code) return true;
    return slice_is(separator, ".") ? return_type.size > 0 : has_any_of(method->class, "./");
}

bool java_name_read(struct slice symbol, bool is_jit_code, struct buffer *out) {
    struct slice head = slice_head(symbol, slice_find(symbol, SLICE("(")));
    struct java_method method;
    if (!split_descriptor(head, &method) && !split_plain(head, head.size < symbol.size, is_jit_code, &method))
        return false;
    out->size = 0;
    for (size_t i = 0; i < method.class.size; i++) {
        bool ends_package =
            method.class.data[i] == '/' && !slice_starts_with(slice_skip(method.class, i), HIDDEN_CLASS_MARK);
        buffer_byte(out, ends_package ? '.' : method.class.data[i]);
    }
    if (method.name.size) buffer_byte(out, '.');
    buffer_append(out, slice_trim(method.name));
    return true;
}
