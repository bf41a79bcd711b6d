#include "formats/perf/perf_symbols.h"

#include "base/text.h"
#include "formats/common/java_name.h"
#include "formats/common/lines.h"

#define FIRST_KERNEL_ADDRESS UINT64_C(0xffff000000000000)

static bool contains(struct slice text, const char *part) {
    return slice_find(text, slice_of(part)) != SLICE_NOT_FOUND;
}

static struct slice file_name_of(struct slice path) {
    size_t slash = slice_find_last(path, '/');
    return slash == SLICE_NOT_FOUND ? path : slice_skip(path, slash + 1);
}

static bool is_map_name(struct slice file_name) {
    return text_matches(file_name, SLICE("perf-*.map")) ||
           text_matches(file_name, SLICE("perf-*.map (deleted)"));
}

bool perf_symbols_add_map(struct perf_symbols *symbols, const struct perf_map_file *file, struct slice script,
                          struct error *err) {
    /* A map from a container has a PID that perf never saw. */
    struct slice name = file_name_of(slice_of(file->path));
    if (!is_map_name(name) || slice_find(script, name) == SLICE_NOT_FOUND) name.size = 0;
    if (!VECTOR_PUSH(&symbols->maps, (struct process_map){.file_name = name})) return error_no_memory(err);
    return perf_map_read(&symbols->maps.items[symbols->maps.count - 1].map, file->text, err) ||
           error_wrap(err, "%s", file->path);
}

static struct slice look_up(const struct perf_symbols *symbols, const struct perf_frame *frame) {
    struct slice found = {0}, library = file_name_of(frame->library);
    VECTOR_EACH(own, &symbols->maps) {
        if (own->file_name.size && !slice_equal(own->file_name, library)) continue;
        struct slice name = perf_map_find(&own->map, frame->address);
        if (name.size && own->file_name.size) return name;
        if (name.size) found = name;
    }
    return found;
}

static void push(struct perf_symbols *symbols, struct slice name, enum frame_kind kind) {
    if (symbols->frames.count > LINES_DEEPEST_STACK) return;
    uint32_t location =
        dictionary_add_frame(symbols->dictionary, utf8_head(name, LINES_LONGEST_NAME), 0, kind);
    symbols->dictionary->failed |= symbols->name.failed || !VECTOR_PUSH(&symbols->frames, location);
}

/* perf-map-agent can mark a frame for the flame-graph tools. */
static enum frame_kind take_annotation(struct slice *symbol, enum frame_kind kind) {
    bool is_inlined = slice_ends_with(*symbol, SLICE("_[i]"));
    if (is_inlined || slice_ends_with(*symbol, SLICE("_[j]"))) symbol->size -= strlen("_[i]");
    return is_inlined ? FRAME_INLINED : kind;
}

static bool push_java(struct perf_symbols *symbols, struct slice symbol, bool is_jit_code,
                      enum frame_kind kind) {
    kind = take_annotation(&symbol, kind);
    if (!java_name_read(symbol, is_jit_code, &symbols->name)) return false;
    push(symbols, buffer_slice(&symbols->name), kind);
    return true;
}

static void push_method(struct perf_symbols *symbols, struct slice symbol, enum frame_kind kind) {
    if (!push_java(symbols, symbol, true, kind))
        push(symbols, symbol, slice_is(symbol, "Interpreter") ? FRAME_INTERPRETED : FRAME_NATIVE);
}

/* perf-map-agent writes inlining as `outer->inner`, or as `inner in outer`. */
static void push_generated(struct perf_symbols *symbols, struct slice symbol) {
    const struct slice in = SLICE(" in ");
    size_t in_at = slice_find(symbol, in);
    if (in_at != SLICE_NOT_FOUND &&
        java_name_read(slice_skip(symbol, in_at + in.size), true, &symbols->name) &&
        push_java(symbols, slice_head(symbol, in_at), true, FRAME_INLINED))
        symbol = slice_skip(symbol, in_at + in.size);
    for (size_t at = symbol.size; at > 2; at--) {
        if (at == symbol.size || memcmp(symbol.data + at - 2, "->", 2) != 0) continue;
        push_method(symbols, slice_skip(symbol, at), FRAME_INLINED);
        symbol.size = at - 2;
        at--;
    }
    push_method(symbols, symbol, FRAME_COMPILED);
}

/* Without a library, or with one of an unusual name, only its spelling shows that a symbol is Java's. */
static bool is_spelled_as_java(struct perf_symbols *symbols, struct slice symbol, bool has_library) {
    struct slice outermost = slice_head(symbol, slice_find(symbol, SLICE("->")));
    return (!has_library || contains(outermost, ";")) && java_name_read(outermost, false, &symbols->name);
}

/* Named after its library, as the flame-graph tools do, so that such frames merge. */
static void push_unresolved(struct perf_symbols *symbols, struct slice library, enum frame_kind kind) {
    symbols->name.size = 0;
    buffer_printf(&symbols->name, library.data[0] == '[' ? "%.*s" : "[%.*s]",
                  SLICE_ARGS(slice_head(library, LINES_LONGEST_NAME)));
    push(symbols, buffer_slice(&symbols->name), kind);
}

void perf_symbols_add_frame(struct perf_symbols *symbols, const struct perf_frame *frame) {
    struct slice library = file_name_of(frame->library), symbol = frame->symbol;
    bool in_kernel = frame->address >= FIRST_KERNEL_ADDRESS ||
                     slice_starts_with(library, SLICE("[kernel.")) ||
                     slice_starts_with(library, SLICE("vmlinux"));
    bool generated = is_map_name(library) || slice_starts_with(library, SLICE("jitted-")) ||
                     slice_starts_with(library, SLICE("[JIT]"));
    bool nowhere =
        !library.size || slice_is(library, FRAME_NAME_UNKNOWN) || slice_is(frame->library, "//anon");
    if (!symbol.size && (generated || nowhere)) {
        symbol = look_up(symbols, frame);
        if (symbol.size)
            push_generated(symbols, symbol);
        else
            push(symbols, SLICE(FRAME_NAME_UNKNOWN), in_kernel ? FRAME_KERNEL : FRAME_UNKNOWN);
    } else if (!symbol.size) {
        push_unresolved(symbols, library, in_kernel ? FRAME_KERNEL : FRAME_NATIVE);
    } else if (generated || is_spelled_as_java(symbols, symbol, !nowhere)) {
        push_generated(symbols, symbol);
    } else {
        push(symbols, symbol, in_kernel ? FRAME_KERNEL : contains(symbol, "::") ? FRAME_CPP : FRAME_NATIVE);
    }
}

/* Most lines have been seen before, and give one frame. */
bool perf_symbols_add_line(struct perf_symbols *symbols, struct slice line) {
    size_t depth = symbols->frames.count;
    uint64_t hash = hash_bytes(line);
    uint32_t known = (uint32_t)map_get(&symbols->location_of_line, hash);
    if (known && depth <= LINES_DEEPEST_STACK) {
        symbols->dictionary->failed |= !VECTOR_PUSH(&symbols->frames, known);
        return true;
    }
    struct perf_frame frame;
    if (!perf_parse_frame(line, &frame)) return false;
    perf_symbols_add_frame(symbols, &frame);
    if (symbols->frames.count == depth + 1 && depth < LINES_DEEPEST_STACK && !symbols->dictionary->failed)
        symbols->dictionary->failed =
            !map_put(&symbols->location_of_line, hash, symbols->frames.items[depth]);
    return true;
}

void perf_symbols_free(struct perf_symbols *symbols) {
    map_free(&symbols->location_of_line);
    VECTOR_EACH(own, &symbols->maps) perf_map_free(&own->map);
    VECTOR_FREE(&symbols->maps);
    VECTOR_FREE(&symbols->frames);
    buffer_free(&symbols->name);
}
