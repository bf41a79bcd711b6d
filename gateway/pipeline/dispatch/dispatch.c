#include "pipeline/dispatch/dispatch.h"

#include "base/text.h"
#include "pipeline/api/memory.h"
#include "pipeline/graph/shards.h"

#include <assert.h>
#include <pthread.h>

#define MOST_SHEDS_IN_A_ROW 8

static void run_from(struct position position, struct message *message, struct dispatch *dispatch);

void dispatch_report(struct dispatch *dispatch, const struct component *component, enum item_kind kind,
                     size_t items, const struct error *why) {
    log_error(component->id, "dropped %zu %s: %s", items, item_kind_name(kind), why->text);
    if (why->kind != ERROR_SYSTEM && why->kind != ERROR_RETRYABLE) return;
    dispatch->failed = true;
    dispatch->why = *why;
}

bool dispatch_decode(struct dispatch *dispatch, struct message *message, bool last) {
    if (message->payload != PAYLOAD_JFR) return true;
    assert(
        dispatch->decode); /* A processor cannot hold a raw chunk, so only a receiver's dispatch has one. */
    struct batch *batch = dispatch->decode(dispatch->context, message, last && !dispatch->more_pipelines);
    if (!batch) {
        message_release(message);
        return false;
    }
    message->payload = PAYLOAD_PROFILES;
    message->batch = batch;
    return true;
}

/* Sends on what a processor emitted, and empties the output. */
static void pass_on(const struct slot *processor, struct processor_output *output,
                    struct dispatch *dispatch) {
    VECTOR_EACH(message, &output->messages) {
        struct position next = processor->after[message->signal];
        if (next.pipeline) run_from(next, message, dispatch);
    }
    processor_output_free(output);
}

static void run_stateless(struct component *processor, struct message *message, struct dispatch *dispatch) {
    const struct processor_ops *ops = processor->type->processor;
    enum item_kind kind = message_item_kind(message);
    size_t before = message_items(message);
    struct error err;
    if (!ops->process(processor, message, &err)) {
        message_release(message);
        dispatch_report(dispatch, processor, kind, before, &err);
    }
    size_t after = message_items(message);
    enum flow difference = after > before                    ? FLOW_CREATED
                           : ops->merges && message->payload ? FLOW_MERGED
                                                             : FLOW_DROPPED;
    component_count(processor, kind, FLOW_IN, before);
    component_count(processor, kind, difference, after > before ? after - before : before - after);
    component_count(processor, kind, FLOW_OUT, after);
}

static void run_sharded(const struct slot *slot, struct message *message, struct dispatch *dispatch) {
    enum item_kind kind = message_item_kind(message);
    size_t items = message_items(message);
    struct processor_output output = {0};
    struct error err;
    if (dispatch->before_waiting && shards_is_busy(slot->instance->shards, message))
        dispatch->before_waiting(dispatch->context, message);
    if (!shards_consume(slot->instance->shards, message, &output, &err))
        dispatch_report(dispatch, &slot->instance->component, kind, items, &err);
    pass_on(slot, &output, dispatch);
}

static void run_from(struct position position, struct message *message, struct dispatch *dispatch) {
    struct slots processors = position.pipeline->processors;
    for (size_t step = position.step; step < processors.count && message->payload; step++) {
        struct instance *instance = processors.items[step]->instance;
        if ((instance->shards || instance_jfr_form(instance) == JFR_DECODED) &&
            !dispatch_decode(dispatch, message, true))
            return;
        if (instance->shards) return run_sharded(processors.items[step], message, dispatch);
        run_stateless(&instance->component, message, dispatch);
    }
    if (message->payload) dispatch_to_exporters(position.pipeline, message, dispatch);
    message_release(message);
}

/* The largest holder gives way, so that one busy service does not cost the quiet ones their state. Gives that
 * processor, or NULL if there is nothing to shed. */
static const struct slot *shed_excess(const struct graph *graph, struct processor_output *output) {
    size_t limit = memory_limit(MEMORY_HELD), used = memory_used(MEMORY_HELD);
    if (used <= limit) return NULL;
    const struct slot *holder = NULL;
    size_t position = 0, most = 0;
    VECTOR_EACH(slot, &graph->slots)
        for (size_t i = 0; (*slot)->instance->shards && i < shards_in_use(); i++) {
            size_t bytes = shards_bytes_at((*slot)->instance->shards, i);
            if (bytes <= most) continue;
            holder = *slot;
            position = i;
            most = bytes;
        }
    if (!holder) return NULL;
    log_warn(
        holder->instance->component.id,
        "held state is past its %s of service.memory_budget, so the oldest leaves early; raise the budget",
        size_text(limit).text);
    shards_shed(holder->instance->shards, position, used - limit + limit / 64, output);
    return holder;
}

void dispatch_keep_held_state_in_budget(const struct graph *graph, struct dispatch *dispatch) {
    /* Workers that see the same excess must shed it once. It is taken before a shard's lock. */
    static pthread_mutex_t shedding = PTHREAD_MUTEX_INITIALIZER;
    for (size_t round = 0; round < MOST_SHEDS_IN_A_ROW; round++) {
        if (memory_used(MEMORY_HELD) <= memory_limit(MEMORY_HELD)) return;
        struct processor_output output = {0};
        pthread_mutex_lock(&shedding);
        const struct slot *holder = shed_excess(graph, &output);
        pthread_mutex_unlock(&shedding);
        if (!holder) return;
        pass_on(holder, &output, dispatch);
    }
}

void dispatch_from_receiver(const struct graph *graph, const struct slot *receiver, struct message *message,
                            struct dispatch *dispatch) {
    size_t left = 0;
    enum signal signal = message->signal;
    GRAPH_EACH_PIPELINE(pipeline, graph) left += pipeline_takes_from(pipeline, receiver, signal);
    GRAPH_EACH_PIPELINE(pipeline, graph) {
        if (!pipeline_takes_from(pipeline, receiver, signal)) continue;
        /* The last pipeline gets the only reference, so that it can change the data without a copy. */
        dispatch->more_pipelines = --left;
        struct message own = left ? message_share(message) : message_take(message);
        if (pipeline->is_awaited && !ticket_merge(&own.ticket, dispatch->awaited)) {
            error_no_memory(&dispatch->why);
            dispatch->failed = true;
        }
        run_from((struct position){pipeline, 0}, &own, dispatch);
    }
    message_release(message);
}

static void tick_at(const struct graph *graph, size_t position) {
    VECTOR_EACH(slot, &graph->slots) {
        if (!(*slot)->instance->shards) continue;
        struct processor_output output = {0};
        shards_tick((*slot)->instance->shards, position, &output);
        if (output.messages.count) pass_on(*slot, &output, &(struct dispatch){0});
        processor_output_free(&output);
    }
}

void dispatch_tick(const struct graph *graph, size_t shard) {
    for (size_t position = shard; position < shards_in_use(); position += SHARD_COUNT)
        tick_at(graph, position);
}

void dispatch_catch_up(const struct graph *graph, struct partition *partition) {
    if (partition_take_step(partition, DISPATCH_TICK_NS)) tick_at(graph, shard_of_partition(partition));
}

struct flush {
    size_t first, end; /* Positions of shards. */
    const struct graph *successor;
    bool spares_joiners, clears;
};

/* Gives whether anything was emitted. */
static bool run_on_shards(const struct slot *slot, const struct flush *flush,
                          void (*step)(struct shards *, size_t, struct processor_output *)) {
    bool emitted = false;
    for (size_t i = flush->first; i < flush->end; i++) {
        struct processor_output output = {0};
        step(slot->instance->shards, i, &output);
        emitted |= output.messages.count > 0;
        pass_on(slot, &output, &(struct dispatch){0});
    }
    return emitted;
}

static bool flush_processor(const struct slot *slot, const struct flush *flush) {
    struct instance *instance = slot->instance;
    const struct slot *heir =
        graph_find(flush->successor, COMPONENT_PROCESSOR, instance->component.id, instance->pipeline);
    if (!instance->shards || (heir && heir->instance == instance) ||
        (flush->spares_joiners && instance->component.type->processor->joins_pipelines))
        return false;
    /* A last tick brings what is rerouted to its shard, before that is flushed. */
    bool emitted = run_on_shards(slot, flush, shards_tick);
    emitted |= run_on_shards(slot, flush, flush->clears ? shards_clear : shards_flush);
    return emitted;
}

/* A processor waits for all that feed it, so that correlate has the chunks that `batch` held before it lets
 * go of its spans. */
static size_t deepest_step(const struct slot *slot) {
    size_t deepest = 0;
    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++) deepest = MAX(deepest, slot->after[signal].step);
    return deepest;
}

static void flush_in_order(const struct graph *graph, const struct flush *flush) {
    bool emitted = true;
    for (size_t round = 0; emitted && round < graph->slots.count; round++) {
        emitted = false;
        for (size_t step = 0; step <= graph->slots.count; step++)
            VECTOR_EACH(slot, &graph->slots)
                if (deepest_step(*slot) == step) emitted |= flush_processor(*slot, flush);
    }
}

void dispatch_flush(const struct graph *graph, const struct graph *successor) {
    flush_in_order(graph, &(struct flush){.end = shards_in_use(), .successor = successor});
}

void dispatch_flush_shared(const struct graph *graph, bool without_partition) {
    flush_in_order(graph, &(struct flush){.end = SHARD_COUNT, .spares_joiners = !without_partition});
}

/* It stays open for the first round, in which its data moves from one of its shards to the next. */
void dispatch_close_partition(const struct graph *graph, struct partition *partition) {
    struct flush flush = {.first = shard_of_partition(partition), .end = shard_of_partition(partition) + 1};
    flush_in_order(graph, &flush);
    partition_close(partition);
    flush.clears = true;
    flush_in_order(graph, &flush);
}

bool dispatch_is_awaited(const struct graph *graph, const struct slot *receiver, enum signal signal) {
    GRAPH_EACH_PIPELINE(pipeline, graph)
    if (pipeline->is_awaited && pipeline_takes_from(pipeline, receiver, signal)) return true;
    return false;
}

bool dispatch_processors_admit(const struct graph *graph, const struct slot *receiver, enum signal signal,
                               struct error *why) {
    GRAPH_EACH_PIPELINE(pipeline, graph)
    for (size_t i = 0; i < pipeline->processors.count && pipeline_takes_from(pipeline, receiver, signal);
         i++) {
        struct component *processor = &pipeline->processors.items[i]->instance->component;
        const struct processor_ops *ops = processor->type->processor;
        if (ops->admits && !ops->admits(processor, why)) return error_wrap(why, "%s", processor->id);
    }
    return true;
}
