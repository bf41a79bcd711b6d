/* A worker's side of a request: what a receiver's parse() calls. */
#include "base/text.h"
#include "formats/jfr/survivors.h"
#include "pipeline/api/memory.h"
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/ingest/request_state.h"

#include <stdio.h>

#define USUAL_INFLATION 16
#define USUAL_DECODING 4 /* A chunk's batch and its encodings, for each of its bytes. */
#define SMALLEST_ALLOWANCE MIB
#define SMALLEST_LOAN (256 * KIB)

struct parse_context {
    struct request_state *pending;
    const struct slot *slot;
    struct component *counted; /* After a reload, this is not the one that parses. */
    struct jfr_reader *reader;
    VECTOR(struct buffer) unpacked;
    struct buffer replacement; /* Kept here while slices still point into the request's own body. */
    size_t charged;
    bool taken;
};

static size_t room_for(const struct parse_context *parsing) {
    size_t limit = memory_limit(MEMORY_REQUESTS);
    return limit - MIN(limit, parsing->pending->charged + parsing->charged);
}

static bool refuse_for_good(struct error *err) {
    return error_set(err, ERROR_TOO_LARGE,
                     "it needs more than the %s that service.memory_budget leaves for requests; send less at "
                     "once, or raise it",
                     size_text(memory_limit(MEMORY_REQUESTS)).text);
}

bool parse_reserve(struct parse_context *parsing, size_t size, struct error *err) {
    if (size > room_for(parsing)) return refuse_for_good(err);
    if (!memory_try_charge(MEMORY_REQUESTS, size))
        return error_set(err, ERROR_RETRYABLE, "requests in flight fill their %s of service.memory_budget",
                         size_text(memory_limit(MEMORY_REQUESTS)).text);
    parsing->charged += size;
    return true;
}

static void refund(struct parse_context *parsing, size_t size) {
    memory_refund(MEMORY_REQUESTS, size);
    parsing->charged -= size;
}

/* What a body unpacks to is known only afterwards, so it gets an allowance, and a larger one if that is too
 * small. */
static bool unpack_within_budget(struct parse_context *parsing, enum compression kind, struct slice packed,
                                 size_t limit, struct buffer *out, struct error *err) {
    size_t copies = kind == COMPRESSION_ZSTD ? 2 : 1; /* The decoder's window fills as the output does. */
    size_t most = MIN(limit, room_for(parsing) / copies), share = memory_limit(MEMORY_REQUESTS);
    size_t allowance = MAX(MIN(packed.size * USUAL_INFLATION, share / 16), SMALLEST_ALLOWANCE);
    for (;;) {
        allowance = MIN(allowance, most);
        if (!parse_reserve(parsing, allowance * copies, err)) return false;
        bool ok = compression_unpack(kind, packed, allowance, out, err);
        if (ok || err->kind != ERROR_TOO_LARGE) {
            refund(parsing, allowance * copies - MIN(out->size, allowance));
            return ok;
        }
        buffer_free(out);
        refund(parsing, allowance * copies);
        if (allowance == most) return most < limit && refuse_for_good(err);
        /* Twice as much may not be free, when a little more would do. */
        size_t used = memory_used(MEMORY_REQUESTS), free_now = (share - MIN(share, used)) / copies;
        allowance = free_now > allowance + SMALLEST_ALLOWANCE
                        ? MIN(allowance * 2, free_now - SMALLEST_ALLOWANCE / 2)
                        : allowance * 2;
    }
}

bool parse_unpack(struct parse_context *parsing, enum compression kind, struct slice packed, size_t limit,
                  struct slice *plain, struct error *err) {
    *plain = (struct slice){0};
    if (kind == COMPRESSION_NONE && (kind = compression_sniff(packed)) == COMPRESSION_NONE) {
        if (packed.size > limit)
            return error_set(err, ERROR_TOO_LARGE, "unpacks to more than the limit of %s",
                             size_text(limit).text);
        *plain = packed;
        return true;
    }
    if (!VECTOR_PUSH(&parsing->unpacked, (struct buffer){0})) return error_no_memory(err);
    struct buffer *out = &parsing->unpacked.items[parsing->unpacked.count - 1];
    bool ok = unpack_within_budget(parsing, kind, packed, limit, out, err);
    *plain = buffer_slice(out);
    return ok;
}

struct jfr_reader *parse_jfr_reader(struct parse_context *parsing) {
    return parsing->reader;
}

bool parse_is_journaled(struct parse_context *parsing) {
    parsing->pending->is_left_out_of_journal = !journal_keeps(parsing->pending);
    return !parsing->pending->is_left_out_of_journal;
}

void parse_replace_body(struct parse_context *parsing, struct buffer *body) {
    buffer_free(&parsing->replacement);
    parsing->replacement = *body;
    *body = (struct buffer){0};
}

static void hand_over_replacement(struct parse_context *parsing) {
    struct request_state *pending = parsing->pending;
    buffer_free(&pending->incoming.body);
    pending->incoming.body = parsing->replacement;
    pending->incoming.compression = COMPRESSION_NONE;
    pending->replacement_charged = MIN(parsing->replacement.size, parsing->charged);
    parsing->charged -= pending->replacement_charged;
}

static void note_in_jvm_table(const struct parse_context *parsing, const struct message *message) {
    struct jvm_table *jvm_table = jvm_table_of(parsing->counted);
    if (!jvm_table || message->signal != SIGNAL_PROFILES || parsing->pending->gateway->graph->joins_signals)
        return;
    jvm_table_note_chunk(jvm_table,
                         (struct jvm_name){slice_of(message->tenant.name),
                                           resource_text(message->resource, "service.name"),
                                           resource_text(message->resource, "service.instance.id")},
                         NULL);
}

static void send_on(struct parse_context *parsing, struct message *message, struct dispatch *dispatch) {
    note_in_jvm_table(parsing, message);
    dispatch->awaited = parsing->pending->awaited;
    dispatch_from_receiver(parsing->pending->gateway->graph, parsing->slot, message, dispatch);
}

static bool end_dispatch(const struct parse_context *parsing, struct dispatch *dispatch, struct error *err) {
    dispatch_keep_held_state_in_budget(parsing->pending->gateway->graph, dispatch);
    if (dispatch->failed) *err = dispatch->why;
    return !dispatch->failed;
}

static void address(const struct parse_context *parsing, struct message *message) {
    message->signal = parsing->pending->incoming.signal;
    message->tenant = parsing->pending->incoming.tenant;
}

bool parse_emit(struct parse_context *parsing, struct message *message, struct error *err) {
    address(parsing, message);
    message->ticket = ticket_retain(parsing->pending->ticket);
    component_count(parsing->counted, message_item_kind(message), FLOW_IN, message_items(message));
    component_count(parsing->counted, message_item_kind(message), FLOW_OUT, message_items(message));
    parsing->taken = true;
    struct dispatch dispatch = {0};
    send_on(parsing, message, &dispatch);
    return end_dispatch(parsing, &dispatch, err);
}

void parse_reject(struct parse_context *parsing, uint64_t items, const char *reason) {
    struct response *response = &parsing->pending->response;
    component_count(parsing->counted, (enum item_kind)parsing->pending->incoming.signal, FLOW_IN, items);
    component_count(parsing->counted, (enum item_kind)parsing->pending->incoming.signal, FLOW_DROPPED, items);
    if (response->status == RESPONSE_OK) snprintf(response->text, sizeof response->text, "%s", reason);
    response->status = RESPONSE_PARTIAL;
    response->rejected += items;
}

/* One chunk on its way through all of a receiver's pipelines, which share one decoding. */
struct decoding {
    struct parse_context *parsing;
    uint64_t jvm_key;
    struct batch *batch;
    size_t borrowed, held; /* Of the requests' share, and of the held state's. */
    bool tried, faulty;
    struct error fault;
};

/* What a chunk decodes to is known only afterwards, so it gets a loan, and a larger one if that is too small.
 */
static bool read_within_budget(struct decoding *decoding, const struct raw_chunk *chunk,
                               struct jfr_history *history) {
    struct jfr_options options = *chunk->options;
    size_t most = memory_limit(MEMORY_REQUESTS);
    for (size_t loan = MAX(chunk->bytes.size * USUAL_DECODING, SMALLEST_LOAN);; loan *= 4) {
        options.most_memory = decoding->borrowed = MIN(loan, most);
        memory_borrow_to_decode(decoding->borrowed);
        bool ok = jfr_read(decoding->parsing->reader, &options, history, chunk->bytes, &decoding->batch,
                           &decoding->fault);
        if (ok || decoding->fault.kind != ERROR_TOO_LARGE || loan >= most) return ok;
        memory_return_from_decoding(decoding->borrowed);
    }
}

static void decode_chunk(struct decoding *decoding, const struct raw_chunk *chunk) {
    struct parse_context *parsing = decoding->parsing;
    struct jfr_histories *histories = &parsing->pending->gateway->histories;
    struct history_entry *jvm = jfr_histories_borrow(histories, decoding->jvm_key);
    if (!(jvm ? read_within_budget(decoding, chunk, &jvm->history) : error_no_memory(&decoding->fault)))
        decoding->faulty = true;
    if (jvm && decoding->batch) survivors_carry(&jvm->history.survivors, decoding->batch);
    jfr_histories_give_back(histories, jvm, clock_monotonic_ns());
    if (!decoding->batch) return;
    if (decoding->batch->intervals_guessed)
        log_warn(parsing->counted->id,
                 "a chunk from %s names no sampling interval, and no earlier one did, so its weights are "
                 "estimates",
                 parsing->pending->incoming.sender);
    if (decoding->batch->lost_samples || decoding->batch->lost_activations)
        log_warn(parsing->counted->id,
                 "a chunk from %s says that its recorder lost %lld samples or events, and %lld span labels",
                 parsing->pending->incoming.sender, (long long)decoding->batch->lost_samples,
                 (long long)decoding->batch->lost_activations);
    component_count(parsing->counted, ITEM_SAMPLES, FLOW_CREATED, batch_sample_rows(decoding->batch));
    component_count(parsing->counted, ITEM_SAMPLES, FLOW_OUT, batch_sample_rows(decoding->batch));
}

static struct batch *decode(void *context, const struct message *message, bool last) {
    struct decoding *decoding = context;
    if (!decoding->tried) decode_chunk(decoding, message->chunk);
    decoding->tried = true;
    struct batch *batch = decoding->batch;
    if (last) decoding->batch = NULL;
    return batch && !last ? batch_retain(batch) : batch;
}

/* The batch is about to be held state anyway. With its loan returned, a busy service's chunks, which wait for
 * their shard, do not keep other services' chunks from being decoded. */
static void before_waiting(void *context, const struct message *message) {
    struct decoding *decoding = context;
    if (!decoding->borrowed || message->payload != PAYLOAD_PROFILES) return;
    size_t bytes = batch_bytes(message->batch);
    if (!memory_try_charge(MEMORY_HELD, bytes)) return;
    decoding->held = bytes;
    memory_return_from_decoding(decoding->borrowed);
    decoding->borrowed = 0;
}

/* Stored, so it must be the same in every run. With no instance ID, all of the resource stands in for one. */
static uint64_t digest_of(const struct parse_context *parsing, const struct message *message) {
    struct slice instance = resource_text(message->resource, "service.instance.id");
    struct slice parts[] = {slice_of(parsing->counted->id), slice_of(message->tenant.name),
                            resource_text(message->resource, "service.name"), instance,
                            message->chunk->bytes};
    /* A partition that comes back is read from its last commit, while the first copy may still be unsent. */
    uint64_t digest = partition_serial(parsing->pending->partition);
    for (size_t i = 0; i < COUNT_OF(parts); i++) digest = hash_stable(parts[i], digest);
    for (size_t i = 0; !instance.size && i < message->resource->attributes.count; i++) {
        const struct resource_attribute *attribute = &message->resource->attributes.items[i];
        if (value_has_bytes(attribute->value))
            digest += hash_stable(attribute->value.text, hash_stable(attribute->key, 0));
    }
    return digest;
}

/* JVMs that give no instance ID are told apart by their address. */
static uint64_t history_key(const struct parse_context *parsing, const struct message *message) {
    bool named = resource_get(message->resource, SLICE("service.instance.id"));
    return hash_pair(message_jvm_key(message),
                     named ? 0 : hash_bytes(slice_of(parsing->pending->incoming.sender)));
}

/* False, with the fault in `err`, if the chunk or a part of it was lost. `*taken` says which. */
static bool run_chunk(struct parse_context *parsing, const struct message *envelope, bool *taken,
                      struct error *err) {
    struct decoding decoding = {.parsing = parsing, .jvm_key = history_key(parsing, envelope)};
    decoding.faulty = parsing->slot->passes_raw_jfr &&
                      !jfr_verify(parsing->reader, envelope->chunk->bytes, &decoding.fault);
    *taken = !decoding.faulty || decoding.fault.kind == ERROR_DAMAGED;
    if (*taken) {
        struct message message = message_share(envelope);
        struct dispatch dispatch = {.decode = decode, .before_waiting = before_waiting, .context = &decoding};
        send_on(parsing, &message, &dispatch);
        memory_refund(MEMORY_HELD, decoding.held);
        batch_release(decoding.batch);
        memory_return_from_decoding(decoding.borrowed);
        decoding.borrowed = 0;
        *taken = end_dispatch(parsing, &dispatch, err);
        if (!*taken) return false;
    }
    if (!decoding.faulty) return true;
    *err = decoding.fault;
    *taken = err->kind == ERROR_DAMAGED;
    return false;
}

static bool take_chunk(struct parse_context *parsing, const struct message *envelope, struct error *err) {
    struct request_state *pending = parsing->pending;
    bool remembers = pending->gateway->graph->service.duplicate_window_ns && !pending->replayed, taken;
    uint64_t digest = remembers ? digest_of(parsing, envelope) : 0;
    if (!VECTOR_RESERVE(&pending->digests, 1)) return error_no_memory(err);
    component_count(parsing->counted, ITEM_CHUNKS, FLOW_IN, 1);
    if (remembers && duplicates_contain(&pending->gateway->duplicates, digest)) {
        component_count(parsing->counted, ITEM_CHUNKS, FLOW_MERGED, 1);
        pending->gateway->duplicate_chunks++;
        log_info(parsing->counted->id, "left out a chunk from %s that had already arrived",
                 pending->incoming.sender);
        return true;
    }
    bool ok = run_chunk(parsing, envelope, &taken, err);
    component_count(parsing->counted, ITEM_CHUNKS, taken ? FLOW_OUT : FLOW_DROPPED, 1);
    if (taken && remembers) pending->digests.items[pending->digests.count++] = digest;
    parsing->taken |= taken;
    return ok;
}

bool parse_emit_jfr(struct parse_context *parsing, struct resource *resource, struct slice recording,
                    const struct jfr_options *options, size_t most_chunks, struct error *err) {
    struct raw_chunk chunk = {.options = options};
    struct jfr_walk walk = {.rest = recording};
    while (jfr_walk_next(&walk, &chunk.bytes))
        if (walk.chunks > most_chunks)
            return error_set(
                err, ERROR_TOO_LARGE,
                "the recording has more than the limit of %zu chunks (max_chunks); send it in parts",
                most_chunks);
    struct message envelope = {
        .payload = PAYLOAD_JFR, .chunk = &chunk, .resource = resource, .ticket = parsing->pending->ticket};
    address(parsing, &envelope);
    for (walk = (struct jfr_walk){.rest = recording}; jfr_walk_next(&walk, &chunk.bytes);) {
        if (take_chunk(parsing, &envelope, err)) continue;
        if (err->kind == ERROR_SYSTEM || err->kind == ERROR_RETRYABLE) return false;
        jfr_walk_reject(&walk, err);
    }
    return jfr_walk_finish(&walk, err);
}

bool request_state_parse(struct request_state *pending, const struct slot *receiver,
                         struct jfr_reader *reader) {
    struct parse_context parsing = {
        .pending = pending, .slot = receiver, .counted = &receiver->instance->component, .reader = reader};
    struct component *parser = &pending->receiver->component;
    struct error err;
    if (!parser->type->receiver->parse(parser, &pending->incoming, &parsing, &err)) {
        response_from_error(&pending->response, &err);
        if (parsing.taken && !pending->response.retry_after_ns) pending->response.status = RESPONSE_PARTIAL;
    }
    VECTOR_EACH(buffer, &parsing.unpacked) buffer_free(buffer);
    VECTOR_FREE(&parsing.unpacked);
    if (parsing.replacement.data) hand_over_replacement(&parsing);
    refund(&parsing, parsing.charged);
    return parsing.taken;
}

void request_state_free_buffers(struct request_state *pending) {
    buffer_free(&pending->incoming.parameters);
    buffer_free(&pending->incoming.body);
    memory_refund(MEMORY_REQUESTS, pending->replacement_charged);
    VECTOR_FREE(&pending->digests);
}
