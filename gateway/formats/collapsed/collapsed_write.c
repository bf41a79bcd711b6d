#include "formats/collapsed/collapsed_write.h"

#include "formats/common/groups.h"

#include <inttypes.h>

/* Lines are compared frame by frame, and spelled out only once they are merged and in order. */
struct collapsed_line {
    const struct slice **frames; /* Root first. */
    size_t depth;
    int64_t value;
};

struct collapsed_writer {
    const struct dictionary *dictionary;
    const struct collapsed_options *options;
    struct arena arena;
    struct buffer text;
    struct dictionary names; /* Makes equal names one slice. */
    const struct slice **by_location;
    VECTOR(struct slice *) by_name;
    VECTOR(struct collapsed_line) lines;
};

/* Takes the name in `writer->text`. NULL when memory runs out. */
static const struct slice *finish_name(struct collapsed_writer *writer) {
    for (size_t i = 0; i < writer->text.size; i++) {
        uint8_t *byte = &writer->text.data[i];
        *byte = *byte == ';' ? ':' : *byte == '\n' || *byte == '\r' ? ' ' : *byte;
    }
    uint32_t string = dictionary_add_string(&writer->names, buffer_slice(&writer->text));
    writer->text.size = 0;
    while (writer->by_name.count <= string) {
        struct slice *name = ARENA_NEW(&writer->arena, struct slice, 1);
        if (!name || !VECTOR_PUSH(&writer->by_name, name)) return NULL;
        *name = dictionary_string(&writer->names, (uint32_t)writer->by_name.count - 1);
    }
    return writer->by_name.items[string];
}

static const struct slice *frame_name(struct collapsed_writer *writer, uint32_t index) {
    static const char *const suffixes[FRAME_KIND_COUNT] = {
        [FRAME_JAVA] = "_[j]",     [FRAME_INTERPRETED] = "_[0]", [FRAME_C1] = "_[1]",
        [FRAME_COMPILED] = "_[j]", [FRAME_INLINED] = "_[i]",     [FRAME_JAVA_NATIVE] = "_[j]",
        [FRAME_KERNEL] = "_[k]"};
    if (writer->by_location[index]) return writer->by_location[index];
    const struct location *location = &writer->dictionary->locations.items[index];
    dictionary_append_frame_name(writer->dictionary, index, &writer->text);
    if (writer->options->lines && location->line > 0)
        buffer_printf(&writer->text, ":%" PRId32, location->line);
    if (writer->options->kinds) buffer_text(&writer->text, suffixes[location->kind]);
    return writer->by_location[index] = finish_name(writer);
}

static const struct slice *thread_name(struct collapsed_writer *writer, uint32_t index) {
    const struct thread *thread = &writer->dictionary->threads.items[index];
    struct slice name = dictionary_string(writer->dictionary, thread->name);
    buffer_byte(&writer->text, '[');
    buffer_append(&writer->text, name);
    if (!name.size)
        buffer_printf(&writer->text, "thread %" PRId64, thread->java_id ? thread->java_id : thread->os_id);
    buffer_byte(&writer->text, ']');
    return finish_name(writer);
}

static bool add_line(struct collapsed_writer *writer, const struct group *group) {
    struct indices frames = dictionary_stack(writer->dictionary, group->key.stack);
    struct collapsed_line line = {
        .frames = arena_alloc(&writer->arena, (frames.count + 3) * sizeof(struct slice *)),
        .value = writer->options->counts ? group->count : group->value};
    if (!line.frames) return false;
    if (group->key.thread) line.frames[line.depth++] = thread_name(writer, group->key.thread);
    for (size_t i = frames.count; i > 0; i--)
        line.frames[line.depth++] = frame_name(writer, frames.items[i - 1]);
    if (!frames.count) {
        buffer_text(&writer->text, FRAME_NAME_NO_STACK);
        line.frames[line.depth++] = finish_name(writer);
    }
    const struct value *object_class =
        dictionary_list_get(writer->dictionary, group->key.attributes, SLICE(ATTRIBUTE_OBJECT_CLASS));
    if (object_class) {
        value_append_text(&writer->text, *object_class);
        line.frames[line.depth++] = finish_name(writer);
    }
    for (size_t i = 0; i < line.depth; i++)
        if (!line.frames[i]) return false;
    return VECTOR_PUSH(&writer->lines, line);
}

static int compare_lines(const void *left, const void *right) {
    const struct collapsed_line *a = left, *b = right;
    for (size_t i = 0; i < MIN(a->depth, b->depth); i++)
        if (a->frames[i] != b->frames[i]) return slice_compare(*a->frames[i], *b->frames[i]);
    return COMPARE(a->depth, b->depth);
}

static void write_lines(struct collapsed_writer *writer, struct buffer *out) {
    VECTOR_SORT(&writer->lines, compare_lines);
    for (size_t first = 0, end; first < writer->lines.count; first = end) {
        struct collapsed_line line = writer->lines.items[first];
        for (end = first + 1;
             end < writer->lines.count && compare_lines(&line, &writer->lines.items[end]) == 0; end++)
            line.value = clamped_add(line.value, writer->lines.items[end].value);
        for (size_t i = 0; i < line.depth; i++) {
            if (i) buffer_byte(out, ';');
            buffer_append(out, *line.frames[i]);
        }
        buffer_printf(out, " %" PRId64 "\n", line.value);
    }
}

bool collapsed_write(const struct batch *batch, const struct profile *profile,
                     const struct collapsed_options *options, struct buffer *out, struct error *err) {
    struct collapsed_writer writer = {.dictionary = &batch->dictionary, .options = options};
    struct groups groups = {0};
    writer.by_location = ARENA_NEW(&writer.arena, const struct slice *, batch->dictionary.locations.count);
    bool ok = dictionary_init(&writer.names) && writer.by_location;
    VECTOR_EACH(sample, &profile->samples) {
        struct group_key key = {.stack = sample->stack,
                                .thread = options->threads ? sample->thread : 0,
                                .attributes = options->classes ? sample->attributes : 0};
        ok = ok && groups_add(&groups, key, sample);
    }
    VECTOR_EACH(group, &groups.list) ok = ok && add_line(&writer, group);
    if (ok) write_lines(&writer, out);
    ok = ok && !writer.text.failed && !writer.names.failed && !out->failed;
    groups_free(&groups);
    dictionary_free(&writer.names);
    VECTOR_FREE(&writer.by_name);
    VECTOR_FREE(&writer.lines);
    buffer_free(&writer.text);
    arena_free(&writer.arena);
    return ok || error_no_memory(err);
}
