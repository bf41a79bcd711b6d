#include "formats/jfr/names.h"

#include "base/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#define SHORTEST_RANDOM_PART 8
#define LONGEST_MANGLED_NAME 1024
#define LONGEST_DEMANGLED_NAME 4096
#define MOST_BACK_REFERENCES 32

/* Unlike those of ctype.h, these need no call. */
static bool is_digit(uint8_t byte) {
    return (uint8_t)(byte - '0') < 10;
}

static bool is_hex_digit(uint8_t byte) {
    return is_digit(byte) | ((uint8_t)((byte | 0x20) - 'a') < 6);
}

static size_t without_digits(const uint8_t *name, size_t size) {
    while (size && is_digit(name[size - 1])) size--;
    return size;
}

/* No part of a Java name starts with a digit, so `.0x7f12`, `+0x7f12` and `.1234` are the JVM's own. */
static size_t without_hidden_suffix(const uint8_t *name, size_t size) {
    for (;;) {
        size_t start = size;
        while (start && is_hex_digit(name[start - 1])) start--;
        bool is_address = start < size && start > 3 && name[start - 1] == 'x' && name[start - 2] == '0';
        start = is_address ? start - 2 : without_digits(name, size);
        if (start == size || start < 2 || (name[start - 1] != '.' && name[start - 1] != '+')) return size;
        size = start - 1;
    }
}

static bool is_run_id(struct slice part) {
    size_t digits = 0;
    for (size_t i = 0; i < part.size; i++) {
        if (!is_hex_digit(part.data[i])) return false;
        digits += is_digit(part.data[i]);
    }
    return digits == part.size || (digits && part.size >= SHORTEST_RANDOM_PART);
}

/* Some agents put the method's name after `$$Lambda`. That stays, and the number after it goes. */
static size_t without_lambda_id(const uint8_t *name, size_t start, size_t size) {
    size_t dollar = slice_find_last(slice_from(name + start, size - start), '$');
    size_t end = dollar == SLICE_NOT_FOUND ? start : start + dollar;
    return is_run_id(slice_skip(slice_from(name + end, size - end), dollar != SLICE_NOT_FOUND)) ? end : size;
}

/* `jdk.proxy2.$Proxy131` counts both its module and itself. */
static size_t without_proxy_numbers(uint8_t *name, size_t size) {
    const struct slice module = SLICE("jdk.proxy");
    size_t end = module.size;
    if (!slice_starts_with(slice_from(name, size), module)) return size;
    while (end < size && is_digit(name[end])) end++;
    memmove(name + module.size, name + end, size - end);
    return size - (end - module.size);
}

static size_t without_marked_suffix(const uint8_t *name, size_t size) {
    static const char markers[][32] = {"$$EnhancerBy",
                                       "$$FastClassBy",
                                       "$$KeyFactoryBy",
                                       "$HibernateProxy",
                                       "$HibernateAccessOptimizer",
                                       "$HibernateInstantiator",
                                       "$ByteBuddy",
                                       "$MockitoMock",
                                       "$auxiliary",
                                       "$$_jvst",
                                       "$$_javassist"};
    const struct slice lambda = SLICE("$$Lambda");
    /* None is shorter than seven bytes. */
    for (const uint8_t *dollar = name; size - (size_t)(dollar - name) > 6; dollar++) {
        dollar = memchr(dollar, '$', size - (size_t)(dollar - name) - 6);
        if (!dollar) break;
        size_t at = (size_t)(dollar - name);
        struct slice rest = slice_from(dollar, size - at);
        if (slice_starts_with(rest, lambda)) return without_lambda_id(name, at + lambda.size, size);
#pragma GCC unroll 16
        for (size_t i = 0; i < COUNT_OF(markers); i++) {
            if (LIKELY(memcmp(dollar, markers[i], 4) != 0) || !slice_starts_with(rest, slice_of(markers[i])))
                continue;
            size_t end = at + strlen(markers[i]);
            /* Javassist's number follows its marker at once. The others end with their generator's name. */
            while (rest.data[2] != '_' && end < size && name[end] != '$') end++;
            return end;
        }
    }
    return size;
}

size_t name_of_generated_class(uint8_t *name, size_t size) {
    if (size && is_hex_digit(name[size - 1])) size = without_hidden_suffix(name, size);
    size = without_marked_suffix(name, size);
    struct slice stem = slice_from(name, without_digits(name, size));
    if (stem.size == size) return size;
    if (slice_ends_with(stem, SLICE("$Proxy"))) return without_proxy_numbers(name, stem.size);
    if (slice_ends_with(stem, SLICE("Accessor")) &&
        slice_find(stem, SLICE(".reflect.Generated")) != SLICE_NOT_FOUND)
        return stem.size;
    const struct slice handler = SLICE("jdk.jfr.proxy.internal.EventHandlerProxy");
    return slice_starts_with(stem, handler) ? handler.size : size;
}

struct slice name_of_class(uint8_t *out, struct slice written, bool is_raw) {
    text_copy_replacing(out, written, SIZE_MAX, '/', '.');
    return slice_from(out, is_raw ? written.size : name_of_generated_class(out, written.size));
}

/* The end of the hexadecimal number or UUID that starts at `at`, or `at` if that is too short to be random.
 */
static size_t end_of_random_part(const uint8_t *name, size_t at, size_t size) {
    size_t end = at, group;
    while (end < size && is_hex_digit(name[end])) end++;
    if (end - at < SHORTEST_RANDOM_PART) return at;
    for (; end < size && name[end] == '-'; end = group) {
        for (group = end + 1; group < size && is_hex_digit(name[group]);) group++;
        if (group - end <= 4) break;
    }
    return end;
}

size_t name_of_temporary_library(uint8_t *name, size_t size) {
    struct slice whole = slice_from(name, size);
    const struct slice deleted = SLICE(" (deleted)");
    if (!size || !memchr(name, '.', size)) return size;
    if (slice_find(whole, SLICE(".so")) == SLICE_NOT_FOUND &&
        slice_find(whole, SLICE(".dylib")) == SLICE_NOT_FOUND &&
        slice_find(whole, SLICE(".tmp")) == SLICE_NOT_FOUND)
        return size;
    if (slice_ends_with(whole, deleted)) size -= deleted.size;
    bool is_temporary = slice_find(whole, SLICE("/tmp/")) != SLICE_NOT_FOUND;
    size_t kept = 0;
    for (size_t at = is_temporary ? slice_find_last(whole, '/') + 1 : 0; at < size;) {
        size_t end = end_of_random_part(name, at, size);
        name[kept++] = end > at ? '_' : name[at];
        at = MAX(end, at + 1);
    }
    return kept;
}

void name_append_source_type(struct buffer *out, struct slice name) {
    static const char codes[] = "ZBCSIJFD";
    static const char *const primitives[] = {"boolean", "byte", "char",  "short",
                                             "int",     "long", "float", "double"};
    size_t dimensions = 0;
    while (dimensions < name.size && name.data[dimensions] == '[') dimensions++;
    name = slice_skip(name, dimensions);
    const char *code = dimensions && name.size == 1 ? memchr(codes, name.data[0], strlen(codes)) : NULL;
    if (code) name = slice_of(primitives[code - codes]);
    if (dimensions && name.size > 2 && name.data[0] == 'L' && name.data[name.size - 1] == ';')
        name = slice_from(name.data + 1, name.size - 2);
    buffer_append(out, name);
    while (dimensions--) buffer_text(out, "[]");
}

struct demangling {
    jmp_buf too_long;
    size_t size;
    char text[LONGEST_DEMANGLED_NAME];
};

/* This form of the demangler allocates nothing, so it is safe to jump out of. */
static void collect(const char *text, size_t size, void *context) {
    struct demangling *demangling = context;
    if (size > sizeof demangling->text - demangling->size) longjmp(demangling->too_long, 1);
    memcpy(demangling->text + demangling->size, text, size);
    demangling->size += size;
}

static bool demangle(const char *mangled, struct demangling *demangling) {
    if (setjmp(demangling->too_long)) return false;
    return cplus_demangle_v3_callback(mangled, DMGL_ANSI, collect, demangling);
}

/* The demangler's time can double with each back reference, such as `S1_`, inside a parameter pack. */
static bool is_cheap_to_demangle(struct slice name) {
    size_t references = 0;
    for (size_t i = 0; i < name.size; i++) references += name.data[i] == '_';
    bool has_pack = slice_find(name, SLICE("Dp")) != SLICE_NOT_FOUND ||
                    slice_find(name, SLICE("sp")) != SLICE_NOT_FOUND ||
                    slice_find(name, SLICE("sZ")) != SLICE_NOT_FOUND ||
                    slice_find(name, SLICE("sP")) != SLICE_NOT_FOUND;
    return name.size < LONGEST_MANGLED_NAME && (!has_pack || references <= MOST_BACK_REFERENCES);
}

bool name_append_demangled(struct buffer *out, struct slice name) {
    /* macOS puts one more underscore in front. */
    if (slice_starts_with(name, SLICE("__Z"))) name = slice_skip(name, 1);
    if (!slice_starts_with(name, SLICE("_Z")) || !is_cheap_to_demangle(name)) return false;
    char mangled[LONGEST_MANGLED_NAME];
    memcpy(mangled, name.data, name.size);
    mangled[name.size] = '\0';
    struct demangling demangling;
    demangling.size = 0;
    if (!demangle(mangled, &demangling)) return false;
    buffer_append(out, slice_from(demangling.text, demangling.size));
    return true;
}
