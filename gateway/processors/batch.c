/* processors/batch.c: joins the small messages of one tenant and resource, and cuts large ones. */
#include "base/clock.h"
#include "model/spans.h"
#include "processors/common/batch_view.h"
#include "processors/common/holder.h"

/* Pyroscope files a profile under its start, and Grafana's link from a span looks 30 s back. */
#define LONGEST_WINDOW_NS (25 * NS_PER_S)

struct batch_settings {
    int64_t timeout_ns, send_batch_size, send_batch_max_size;
};

static const struct setting rows[] = {
    {SETTING("timeout", SETTING_DURATION, struct batch_settings, timeout_ns), .preset = "200ms",
     .max = 3600 * NS_PER_S, .help = "The longest that data waits for more. 0 holds nothing."},
    {SETTING("send_batch_size", SETTING_INT, struct batch_settings, send_batch_size), .preset = "8192",
     .help = "With this many spans or samples, a batch leaves at once. 0 holds nothing."},
    {SETTING("send_batch_max_size", SETTING_INT, struct batch_settings, send_batch_max_size), .preset = "0",
     .help = "A larger batch is cut into pieces of this many spans or samples. 0 cuts none."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct batch_settings *own = settings;
    return !own->send_batch_max_size || own->send_batch_max_size >= own->send_batch_size ||
           error_set(err, ERROR_INPUT,
                     "send_batch_max_size: it is less than send_batch_size (%lld); lower that too",
                     (long long)own->send_batch_size);
}

static struct span_list *some_spans(const struct span_list *list, size_t first, size_t count) {
    struct span_list *piece = span_list_new();
    for (const struct span *span = list->spans.items + first;
         piece && span < list->spans.items + first + count; span++) {
        if (span_list_add(piece, span, span_list_scope_of(list, span))) continue;
        span_list_release(piece);
        return NULL;
    }
    return piece;
}

static struct batch *some_samples(const struct batch *batch, size_t first, size_t count) {
    struct batch_view view;
    struct batch *piece = batch_view_of_rows(&view, batch, (struct sample_range){first, count})
                              ? batch_copy(&view.batch)
                              : NULL;
    batch_view_free(&view);
    return piece;
}

static void remove_first_items(struct message *message, size_t count) {
    if (message->payload == PAYLOAD_SPANS) {
        struct span_list *list = message->spans;
        list->spans.count -= count;
        memmove(list->spans.items, list->spans.items + count, list->spans.count * sizeof *list->spans.items);
        return;
    }
    VECTOR_EACH(entry, &message->batch->profiles) {
        struct profile *profile = *entry;
        size_t removed = MIN(count, profile->samples.count);
        if (!removed) continue;
        count -= removed;
        profile->samples.count -= removed;
        memmove(profile->samples.items, profile->samples.items + removed,
                profile->samples.count * sizeof(struct sample));
    }
}

/* Emits pieces from the front, and leaves at most `most` items; more, if memory runs out. */
static void cut(struct message *message, size_t most, struct processor_output *output) {
    bool is_spans = message->payload == PAYLOAD_SPANS;
    size_t items = message_items(message), done = 0;
    struct error ignored;
    if (!most || items <= most ||
        !(is_spans ? span_list_own(&message->spans, &ignored) : batch_own(&message->batch, &ignored)))
        return;
    for (; items - done > most; done += most) {
        struct message piece = message_envelope(message);
        if (is_spans ? !(piece.spans = some_spans(message->spans, done, most))
                     : !(piece.batch = some_samples(message->batch, done, most))) {
            message_release(&piece);
            break;
        }
        piece.payload = message->payload;
        processor_emit(output, &piece);
    }
    remove_first_items(message, done);
}

static bool can_join(const struct message *held, const struct message *message) {
    if (message->payload == PAYLOAD_SPANS) return true;
    const struct batch *a = held->batch, *b = message->batch;
    return clamped_subtract(MAX(a->end_ns, b->end_ns), MIN(a->start_ns, b->start_ns)) <= LONGEST_WINDOW_NS &&
           !(batch_has_snapshot(a) && batch_has_snapshot(b));
}

static bool join(struct holder *holder, struct held_group *group, const struct message *message,
                 struct error *err) {
    group->merger.keep = KEEP_ALL;
    if (message->payload == PAYLOAD_PROFILES)
        return holder_merge(holder, group, message->batch, message->ticket, err);
    bool ok = span_list_own(&group->message.spans, err) && holder_add_ticket(group, message->ticket) &&
              span_list_add_all(group->message.spans, message->spans);
    holder_recount(holder, group);
    return ok || error_no_memory(err);
}

static bool consume(void *shard, struct message *message, int64_t now_ns, struct processor_output *output,
                    struct error *err) {
    struct holder *holder = shard;
    const struct batch_settings *own = holder->self->settings;
    if (message->payload == PAYLOAD_OPAQUE) {
        processor_emit(output, message);
        return true;
    }
    struct held_group *group = holder_find(holder, message, 0);
    if (group && can_join(&group->message, message)) {
        if (!join(holder, group, message, err)) return false;
        message_release(message);
    } else {
        if (group) holder_emit(holder, group, output);
        group = holder_open(holder, message, 0, now_ns + own->timeout_ns);
        if (!group) return error_no_memory(err);
    }
    if (group->items < (size_t)own->send_batch_size && own->timeout_ns) return true;
    cut(&group->message, (size_t)own->send_batch_max_size, output);
    holder_emit(holder, group, output);
    return true;
}

const struct component_type batch_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "batch",
    .help = "Joins the spans, or the profiles, of one tenant and resource into fewer requests. Metrics and "
            "logs pass at once.",
    .settings = {.rows = rows, .size = sizeof(struct batch_settings), .validate = validate},
    .signals = SIGNALS_ALL,
    .processor = &(const struct processor_ops){.shard_new = holder_new,
                                               .shard_free = holder_free,
                                               .consume = consume,
                                               .tick = holder_tick,
                                               .flush = holder_flush,
                                               .shed = holder_shed,
                                               .holdings = holder_holdings,
                                               .holds_briefly = true},
};
