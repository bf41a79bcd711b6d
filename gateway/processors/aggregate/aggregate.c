/* processors/aggregate/aggregate.c: merges the profiles of many processes into one for each group and window.
 */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "processors/aggregate/prune.h"
#include "processors/common/batch_view.h"
#include "processors/common/holder.h"

#define MOST_TYPES 1024 /* In one window. They are looked up one by one. */

static const char *const keepable[] = {"attributes", "threads", NULL};

struct aggregate_settings {
    int64_t interval_ns, grace_ns, max_size, max_nodes;
    struct setting_strings group_by, keep_names;
    bool pass_linked;
    unsigned keep;
};

static const struct setting rows[] = {
    {SETTING("interval", SETTING_DURATION, struct aggregate_settings, interval_ns), .preset = "60s",
     .min = NS_PER_MS, .max = 86400 * NS_PER_S,
     .help = "The length of a window. A profile belongs to the window in which it starts, by its own clock."},
    {SETTING("grace", SETTING_DURATION, struct aggregate_settings, grace_ns), .preset = "10s",
     .max = 86400 * NS_PER_S,
     .help = "A window leaves this long plus one interval after its first data arrived. Later data for it "
             "leaves in another profile."},
    {SETTING("group_by", SETTING_STRINGS, struct aggregate_settings, group_by),
     .preset = "[service.name, service.namespace, service.version, deployment.environment.name, "
               "deployment.environment]",
     .help = "The resource attributes that stay. Profiles of one tenant that agree in these are merged."},
    {SETTING("keep", SETTING_STRINGS, struct aggregate_settings, keep_names), .preset = "[attributes]",
     .choices = keepable, .help = "What keeps two samples with the same stack apart."},
    {SETTING("pass_linked", SETTING_BOOL, struct aggregate_settings, pass_linked), .preset = "false",
     .help = "Samples that link to a span pass at once and as they are, instead of being merged."},
    {SETTING("max_nodes", SETTING_INT, struct aggregate_settings, max_nodes), .preset = "0", .max = INT32_MAX,
     .help = "Keeps the heaviest nodes of each profile's call tree, and folds the others into their callers. "
             "0 keeps all."},
    {SETTING("max_size", SETTING_SIZE, struct aggregate_settings, max_size), .preset = "128MiB", .min = 1024,
     .help = "A group's window that takes this much memory leaves early."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    (void)err;
    struct aggregate_settings *own = settings;
    for (size_t i = 0; i < own->keep_names.count; i++)
        own->keep |= strcmp(own->keep_names.items[i], "threads") == 0 ? KEEP_THREADS : KEEP_ATTRIBUTES;
    return true;
}

static uint64_t shard_key(const struct component *self, const struct message *message) {
    const struct aggregate_settings *own = self->settings;
    return message_key(message, own->group_by.items, own->group_by.count);
}

/* If memory runs out, the group leaves larger than it could, and no less exact. */
static void prune(struct holder *holder, struct held_group *group) {
    const struct aggregate_settings *own = holder->self->settings;
    if (!own->max_nodes) return;
    prune_stacks(group->message.batch, (size_t)own->max_nodes);
    struct merger merger = {.into = batch_new(), .keep = own->keep};
    struct error ignored;
    if (merger.into && merger_add(&merger, group->message.batch, &ignored)) {
        component_count(holder->self, ITEM_SAMPLES, FLOW_MERGED,
                        group->items - batch_sample_rows(merger.into));
        batch_release(group->message.batch);
        group->message.batch = batch_retain(merger.into);
    }
    batch_release(merger.into);
    merger_free(&merger);
}

static void *shard_new(struct component *self) {
    struct holder *holder = holder_new(self);
    if (holder) holder->before_emit = prune;
    return holder;
}

/* NULL when memory runs out. */
static struct held_group *group_for(struct holder *holder, const struct message *message, int64_t now_ns) {
    const struct aggregate_settings *own = holder->self->settings;
    struct message shared = {
        .signal = SIGNAL_PROFILES, .tenant = message->tenant, .resource = resource_new()};
    bool ok = shared.resource;
    for (size_t i = 0; ok && i < own->group_by.count; i++) {
        struct slice key = slice_of(own->group_by.items[i]);
        const struct value *value = resource_get(message->resource, key);
        ok = !value || resource_set(shared.resource, key, *value);
    }
    int64_t window = message->batch->start_ns / own->interval_ns;
    struct held_group *group = ok ? holder_find(holder, &shared, window) : NULL;
    if (ok && !group && (shared.batch = batch_new())) {
        shared.payload = PAYLOAD_PROFILES;
        shared.batch->is_aggregate = true;
        group = holder_open(holder, &shared, window, now_ns + own->interval_ns + own->grace_ns);
        if (group) group->merger.keep = own->keep;
    }
    message_release(&shared);
    return group;
}

struct sorting {
    const struct batch *batch;
    bool pass_linked, wants_snapshots;
    const struct profile *profile; /* The last one asked about. */
    bool is_wanted;
};

static bool is_passed(void *context, const struct profile *profile, const struct sample *sample) {
    const struct sorting *sorting = context;
    (void)profile;
    return sorting->pass_linked && sample->link;
}

static bool is_merged(void *context, const struct profile *profile, const struct sample *sample) {
    struct sorting *sorting = context;
    if (profile != sorting->profile)
        sorting->is_wanted = sorting->wants_snapshots || !profile_is_snapshot(sorting->batch, profile);
    sorting->profile = profile;
    return sorting->is_wanted && !is_passed(context, profile, sample);
}

/* A live heap is a level, so a window takes each process's first one. Processes with equal resources cannot
 * be told apart, but each of them starts just one recording in the time that the first one covers. */
static bool wants_snapshots(struct held_group *group, const struct message *message, bool *wants) {
    const struct batch *batch = message->batch;
    *wants = true;
    if (!batch_has_snapshot(batch)) return true;
    uint64_t key = resource_hash(message->resource), start = (uint64_t)batch->start_ns + 1;
    uint64_t first_start = map_get(&group->notes, key), first_length = map_get(&group->notes, key + 1);
    if (first_start) {
        /* One recording may overlap the next by a little. */
        *wants = start - first_start < first_length - first_length / 100;
        return true;
    }
    uint64_t length = (uint64_t)MAX(1, clamped_subtract(batch->end_ns, batch->start_ns));
    return map_put(&group->notes, key + 1, length) && (!start || map_put(&group->notes, key, start));
}

static bool pass_linked(struct sorting *sorting, struct message *passed) {
    struct batch_view view;
    bool ok = batch_view_init(&view, sorting->batch, is_passed, sorting);
    if (ok && batch_sample_rows(&view.batch)) {
        ok = (passed->batch = batch_copy(&view.batch));
        if (ok) passed->payload = PAYLOAD_PROFILES;
    }
    batch_view_free(&view);
    return ok;
}

/* `part` is a message whose batch holds the profiles that start in one window. */
static bool add_to_window(struct holder *holder, const struct message *part, int64_t now_ns,
                          struct processor_output *output, struct error *err) {
    const struct aggregate_settings *own = holder->self->settings;
    struct sorting sorting = {.batch = part->batch, .pass_linked = own->pass_linked};
    struct message passed = message_envelope(part);
    struct batch_view merged = {0};
    struct held_group *group = group_for(holder, part, now_ns);
    size_t rows_before = group ? group->items : 0;
    bool ok = group && wants_snapshots(group, part, &sorting.wants_snapshots) &&
              (!own->pass_linked || pass_linked(&sorting, &passed)) &&
              batch_view_init(&merged, part->batch, is_merged, &sorting);
    merged.batch.lost_samples = part->batch->lost_samples;
    ok = ok ? holder_merge(holder, group, &merged.batch, part->ticket, err) : error_no_memory(err);
    batch_view_free(&merged);
    if (ok && group) {
        component_count(holder->self, ITEM_SAMPLES, FLOW_MERGED,
                        message_items(part) - message_items(&passed) - (group->items - rows_before));
        if (passed.payload) processor_emit(output, &passed);
        if (!group->items) {
            holder_discard(holder, group);
        } else if (group->bytes >= (size_t)own->max_size ||
                   group->message.batch->profiles.count > MOST_TYPES) {
            log_info(holder->self->id, "a window reached max_size (%s) or %d profile types, and leaves early",
                     size_text((uint64_t)own->max_size).text, MOST_TYPES);
            holder_emit(holder, group, output);
        }
    }
    message_release(&passed);
    return ok;
}

static int compare_starts(const void *left, const void *right) {
    const struct profile *const *a = left, *const *b = right;
    return COMPARE((*a)->start_ns, (*b)->start_ns);
}

/* Makes `part` stand for the first of the sorted profiles, and for all others that start in its window. */
static void take_window(struct batch *part, struct profile **sorted, size_t count, int64_t interval_ns) {
    size_t taken = 0;
    part->start_ns = sorted[0]->start_ns;
    part->end_ns = sorted[0]->end_ns;
    for (; taken < count && sorted[taken]->start_ns / interval_ns == part->start_ns / interval_ns; taken++)
        part->end_ns = MAX(part->end_ns, sorted[taken]->end_ns);
    part->profiles.items = sorted;
    part->profiles.count = taken;
}

/* The profiles of one OTLP resource each have a start of their own. */
static bool consume(void *shard, struct message *message, int64_t now_ns, struct processor_output *output,
                    struct error *err) {
    struct holder *holder = shard;
    const struct aggregate_settings *own = holder->self->settings;
    VECTOR(struct profile *) sorted = {0};
    if (!VECTOR_RESERVE(&sorted, message->batch->profiles.count)) return error_no_memory(err);
    VECTOR_EACH(profile, &message->batch->profiles)
        if ((*profile)->samples.count) sorted.items[sorted.count++] = *profile;
    VECTOR_SORT(&sorted, compare_starts);
    struct batch part = batch_view_heading(message->batch);
    part.lost_samples = message->batch->lost_samples;
    struct message borrowed = *message;
    borrowed.batch = &part;
    bool ok = true;
    for (size_t first = 0; ok && first < sorted.count; first += part.profiles.count) {
        take_window(&part, sorted.items + first, sorted.count - first, own->interval_ns);
        ok = add_to_window(holder, &borrowed, now_ns, output, err);
        part.lost_samples = 0;
    }
    VECTOR_FREE(&sorted);
    if (ok) message_release(message);
    return ok;
}

const struct component_type aggregate_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "aggregate",
    .help = "Merges the profiles of many processes into one for each group, type and window of time. Totals "
            "stay exact.",
    .settings = {.rows = rows, .size = sizeof(struct aggregate_settings), .validate = validate},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES),
    .processor = &(const struct processor_ops){.shard_new = shard_new,
                                               .shard_free = holder_free,
                                               .shard_key = shard_key,
                                               .consume = consume,
                                               .tick = holder_tick,
                                               .flush = holder_flush,
                                               .shed = holder_shed,
                                               .holdings = holder_holdings,
                                               .mixes_jvms = true},
};
