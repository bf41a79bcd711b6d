#include "formats/html/html_write.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/compression.h"
#include "base/wire.h"
#include "formats/common/application_frames.h"
#include "model/idle.h"
#include "model/thread_pool.h"

#define DATA_VERSION 3
#define DATA_MARK SLICE("@recording@")
/* Browsers refuse a string of 512 MiB, and base64 adds a third. */
#define MOST_PACKED_BYTES (300 * MIB)

/* As FRAME_KINDS in viewer/src/profile/call-tree.ts. */
enum page_kind {
    PAGE_OTHER,
    PAGE_INTERPRETED,
    PAGE_COMPILED,
    PAGE_INLINED,
    PAGE_NATIVE,
    PAGE_CPP,
    PAGE_KERNEL,
    PAGE_JAVA
};

static const enum page_kind page_kinds[FRAME_KIND_COUNT] = {
    [FRAME_JAVA] = PAGE_JAVA,       [FRAME_INTERPRETED] = PAGE_INTERPRETED,
    [FRAME_C1] = PAGE_COMPILED,     [FRAME_COMPILED] = PAGE_COMPILED,
    [FRAME_INLINED] = PAGE_INLINED, [FRAME_JAVA_NATIVE] = PAGE_NATIVE,
    [FRAME_NATIVE] = PAGE_NATIVE,   [FRAME_CPP] = PAGE_CPP,
    [FRAME_KERNEL] = PAGE_KERNEL,
};

unsigned html_page_kind(enum frame_kind kind) {
    return page_kinds[kind];
}

enum column { TIME, SPAN, NODE, THREAD, VALUE, COUNT, IDLE, COLUMN_COUNT };

struct row {
    uint64_t columns[COLUMN_COUNT];
};

/* One choice of the page's profile switch. */
struct view {
    struct slice type, unit;
    enum profile_kind kind;
    const char *lower_bound_reason; /* Or NULL. */
    bool untimed;
    VECTOR(struct row) rows;
};

struct html_writer {
    const struct batch *batch;
    const struct dictionary *dictionary;
    struct stack_tree tree;
    struct idle_test idle;
    VECTOR(struct view) views;
    int64_t start_second;
};

static bool is_shown(const struct profile *profile) {
    return profile->samples.count && !profile->redundant;
}

static int64_t first_second(const struct batch *batch) {
    int64_t first_ns = INT64_MAX;
    VECTOR_EACH(profile, &batch->profiles) {
        if (!is_shown(*profile)) continue;
        VECTOR_EACH(sample, &(*profile)->samples) {
            if (sample->time_ns > 0) first_ns = MIN(first_ns, sample->time_ns);
        }
    }
    return first_ns == INT64_MAX ? 0 : first_ns / NS_PER_S;
}

static struct view *view_for(struct html_writer *writer, struct profile_type type) {
    struct view wanted = {.type = slice_of(profile_kind_info(type.kind)->name),
                          .unit = dictionary_string(writer->dictionary, type.unit),
                          .kind = type.kind};
    if (type.kind == PROFILE_CPU_COUNTER || type.kind == PROFILE_OTHER)
        wanted.type = dictionary_string(writer->dictionary, type.type);
    VECTOR_EACH(view, &writer->views) {
        if (slice_equal(view->type, wanted.type) && slice_equal(view->unit, wanted.unit)) return view;
    }
    return VECTOR_PUSH(&writer->views, wanted) ? &writer->views.items[writer->views.count - 1] : NULL;
}

static bool add_profile(struct html_writer *writer, const struct profile *profile, struct error *err) {
    struct view *view = view_for(writer, profile->type);
    if (!view || !VECTOR_RESERVE(&view->rows, profile->samples.count)) return error_no_memory(err);
    if (profile_is_lower_bound(writer->batch, profile))
        view->lower_bound_reason = profile_kind_lower_bound_reason(profile->type.kind);
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->value < 0)
            return error_set(err, ERROR_INPUT,
                             "the %.*s profile has negative values, which a flame graph cannot show; "
                             "use --format pprof",
                             SLICE_ARGS(view->type));
        bool timed = sample->time_ns > 0;
        view->untimed |= !timed;
        view->rows.items[view->rows.count++] = (struct row){{
            [TIME] = timed ? (sample->time_ns - writer->start_second * NS_PER_S) / NS_PER_US : 0,
            [SPAN] = timed && sample->count > 1 ? MAX(sample->span_ns, 0) / NS_PER_US : 0,
            [NODE] = stack_tree_add_sample(&writer->tree, sample),
            [THREAD] = sample->thread,
            [VALUE] = sample->value,
            [COUNT] = MAX(sample->count, 1),
            [IDLE] = profile->type.kind == PROFILE_WALL && sample_is_idle(&writer->idle, sample),
        }};
    }
    return !(writer->tree.failed || writer->idle.methods.failed) || error_no_memory(err);
}

static void write_text(struct buffer *out, struct slice text) {
    wire_write_packed(out, text.size);
    buffer_append(out, text);
}

static void write_threads(struct buffer *out, const struct dictionary *dictionary) {
    struct buffer name = {0};
    wire_write_packed(out, dictionary->threads.count);
    VECTOR_EACH(thread, &dictionary->threads) {
        name.size = 0;
        buffer_append(&name, dictionary_string(dictionary, thread->name));
        int64_t id = thread->os_id && !thread->is_virtual ? thread->os_id : thread->java_id;
        if (id) buffer_printf(&name, "%s#%lld", name.size ? " " : "", (long long)id);
        write_text(out, buffer_slice(&name));
        name.size = 0;
        thread_pool_append_name(&name, dictionary, (uint32_t)(thread - dictionary->threads.items));
        write_text(out, buffer_slice(&name));
    }
    out->failed |= name.failed;
    buffer_free(&name);
}

static void write_tree(struct buffer *out, const struct stack_tree *tree) {
    wire_write_packed(out, tree->names.strings.count);
    VECTOR_EACH(name, &tree->names.strings) write_text(out, *name);
    wire_write_packed(out, tree->nodes.count);
    for (size_t node = 0; node < tree->nodes.count; node++)
        wire_write_packed(out, node - tree->nodes.items[node].parent);
    VECTOR_EACH(node, &tree->nodes) wire_write_packed(out, node->name);
    VECTOR_EACH(node, &tree->nodes) wire_write_packed(out, html_page_kind(node->kind));
    bool *is_application = application_frames_find(tree);
    out->failed |= !is_application;
    for (size_t node = 0; is_application && node < tree->nodes.count; node++)
        wire_write_packed(out, is_application[node]);
    free(is_application);
}

/* In microseconds from the start. It is negative for a time before that, which the page cannot show. */
static int64_t offset_of(const struct html_writer *writer, int64_t time_ns) {
    return time_ns / NS_PER_US - writer->start_second * (NS_PER_S / NS_PER_US);
}

static void write_readings(struct buffer *out, const struct html_writer *writer) {
    size_t count = 0;
    VECTOR_EACH(reading, &writer->batch->memory) count += offset_of(writer, reading->time_ns) >= 0;
    wire_write_packed(out, count);
    VECTOR_EACH(reading, &writer->batch->memory) {
        if (offset_of(writer, reading->time_ns) < 0) continue;
        wire_write_packed(out, (uint64_t)offset_of(writer, reading->time_ns));
        wire_write_packed(out, (uint64_t)MAX(reading->heap_used, -1) + 1);
        wire_write_packed(out, (uint64_t)MAX(reading->heap_committed, -1) + 1);
    }
}

static void write_pauses(struct buffer *out, const struct html_writer *writer) {
    size_t count = 0;
    VECTOR_EACH(pause, &writer->batch->pauses) count += offset_of(writer, pause->start_ns) >= 0;
    wire_write_packed(out, count);
    VECTOR_EACH(pause, &writer->batch->pauses) {
        if (offset_of(writer, pause->start_ns) < 0) continue;
        wire_write_packed(out, (uint64_t)offset_of(writer, pause->start_ns));
        wire_write_packed(out,
                          (uint64_t)(MAX(clamped_subtract(pause->end_ns, pause->start_ns), 0) / NS_PER_US));
    }
}

static int compare_rows(const void *a, const void *b) {
    return COMPARE(((const struct row *)a)->columns[TIME], ((const struct row *)b)->columns[TIME]);
}

static int compare_views(const void *a, const void *b) {
    const struct view *one = a, *other = b;
    return one->kind != other->kind ? COMPARE(one->kind, other->kind) : slice_compare(one->type, other->type);
}

static void write_view(struct buffer *out, struct view *view) {
    write_text(out, view->type);
    write_text(out, view->unit);
    write_text(out, slice_of(view->lower_bound_reason));
    wire_write_packed(out, !view->untimed);
    wire_write_packed(out, view->rows.count);
    VECTOR_SORT(&view->rows, compare_rows);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        uint64_t before = 0;
        VECTOR_EACH(row, &view->rows) {
            wire_write_packed(out, row->columns[column] - before);
            if (column == TIME) before = row->columns[TIME];
        }
    }
}

static bool write_data(const struct batch *batch, const struct html_options *options, struct buffer *out,
                       struct error *err) {
    struct html_writer writer = {
        .batch = batch, .dictionary = &batch->dictionary, .start_second = first_second(batch)};
    writer.idle.methods.dictionary = &batch->dictionary;
    bool ok = stack_tree_init(&writer.tree, &batch->dictionary, options->lines) || error_no_memory(err);
    VECTOR_EACH(profile, &batch->profiles)
        ok = ok && (!is_shown(*profile) || add_profile(&writer, *profile, err));
    if (ok) {
        wire_write_packed(out, DATA_VERSION);
        write_text(out, options->title);
        wire_write_packed(out, (uint64_t)writer.start_second);
        write_threads(out, &batch->dictionary);
        write_tree(out, &writer.tree);
        wire_write_packed(out, writer.views.count);
        VECTOR_SORT(&writer.views, compare_views);
        VECTOR_EACH(view, &writer.views) write_view(out, view);
        write_readings(out, &writer);
        write_pauses(out, &writer);
        write_text(out, options->findings);
    }
    VECTOR_EACH(view, &writer.views) VECTOR_FREE(&view->rows);
    VECTOR_FREE(&writer.views);
    stack_tree_free(&writer.tree);
    idle_test_free(&writer.idle);
    return ok && (!out->failed || error_no_memory(err));
}

bool html_write(const struct batch *batch, const struct html_options *options, struct buffer *out,
                struct error *err) {
    size_t mark = slice_find(options->page, DATA_MARK);
    if (mark == SLICE_NOT_FOUND)
        return error_set(err, ERROR_SYSTEM, "the page's template has no place for data");
    struct buffer plain = {0}, packed = {0};
    bool ok = write_data(batch, options, &plain, err) &&
              compression_pack(COMPRESSION_GZIP, buffer_slice(&plain), &packed, err);
    if (ok && packed.size > MOST_PACKED_BYTES)
        ok = error_set(err, ERROR_TOO_LARGE,
                       "the page would hold over %zu MiB of data, which no browser opens; select less with "
                       "--type, --from and --to",
                       MOST_PACKED_BYTES / MIB);
    if (ok) {
        buffer_append(out, slice_head(options->page, mark));
        base64_append(out, buffer_slice(&packed), true);
        buffer_append(out, slice_skip(options->page, mark + DATA_MARK.size));
    }
    buffer_free(&plain);
    buffer_free(&packed);
    return ok && (!out->failed || error_no_memory(err));
}
