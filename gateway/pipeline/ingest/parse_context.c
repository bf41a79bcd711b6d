/* A worker's side of an upload: what a receiver's parse() calls. */
#include "base/text.h"
#include "pipeline/api/memory.h"
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/ingest/request_state.h"

#include <stdio.h>

#define USUAL_INFLATION 16
#define USUAL_DECODING 4 /* A chunk's batch and its encodings, for each of its bytes. */
#define SMALLEST_ALLOWANCE MIB
#define SMALLEST_LOAN (256 * KIB)

struct intake {
    struct job *job;
    const struct slot *slot;
    struct component *counted; /* After a reload, this is not the one that parses. */
    struct jfr_reader *reader;
    VECTOR(struct buffer) unpacked;
    struct buffer replacement; /* Kept here while slices still point into the request's own body. */
    size_t charged;
    bool taken;
};

static size_t room_for(const struct intake *intake) {
    size_t limit = memory_limit(MEMORY_REQUESTS);
    return limit - MIN(limit, intake->job->charged + intake->charged);
}

static bool refuse_for_good(struct error *err) {
    return error_set(err, ERROR_TOO_LARGE,
                     "it needs more than the %s that service.memory_budget leaves for requests; send less at "
                     "once, or raise it",
                     size_text(memory_limit(MEMORY_REQUESTS)).text);
}

bool intake_reserve(struct intake *intake, size_t size, struct error *err) {
    if (size > room_for(intake)) return refuse_for_good(err);
    if (!memory_try_charge(MEMORY_REQUESTS, size))
        return error_set(err, ERROR_RETRYABLE, "requests in flight fill their %s of service.memory_budget",
                         size_text(memory_limit(MEMORY_REQUESTS)).text);
    intake->charged += size;
    return true;
}

static void refund(struct intake *intake, size_t size) {
    memory_refund(MEMORY_REQUESTS, size);
    intake->charged -= size;
}

/* What a body unpacks to is known only afterwards, so it gets an allowance, and a larger one if that is too
 * small. */
static bool unpack_within_budget(struct intake *intake, enum compression kind, struct slice packed,
                                 size_t limit, struct buffer *out, struct error *err) {
    size_t copies = kind == COMPRESSION_ZSTD ? 2 : 1; /* The decoder's window fills as the output does. */
    size_t most = MIN(limit, room_for(intake) / copies), share = memory_limit(MEMORY_REQUESTS);
    size_t allowance = MAX(MIN(packed.size * USUAL_INFLATION, share / 16), SMALLEST_ALLOWANCE);
    for (;;) {
        allowance = MIN(allowance, most);
        if (!intake_reserve(intake, allowance * copies, err)) return false;
        bool ok = compression_unpack(kind, packed, allowance, out, err);
        if (ok || err->kind != ERROR_TOO_LARGE) {
            refund(intake, allowance * copies - MIN(out->size, allowance));
            return ok;
        }
        buffer_free(out);
        refund(intake, allowance * copies);
        if (allowance == most) return most < limit && refuse_for_good(err);
        /* Twice as much may not be free, when a little more would do. */
        size_t used = memory_used(MEMORY_REQUESTS), free_now = (share - MIN(share, used)) / copies;
        allowance = free_now > allowance + SMALLEST_ALLOWANCE
                        ? MIN(allowance * 2, free_now - SMALLEST_ALLOWANCE / 2)
                        : allowance * 2;
    }
}

bool intake_unpack(struct intake *intake, enum compression kind, struct slice packed, size_t limit,
                   struct slice *plain, struct error *err) {
    *plain = (struct slice){0};
    if (kind == COMPRESSION_NONE && (kind = compression_sniff(packed)) == COMPRESSION_NONE) {
        if (packed.size > limit)
            return error_set(err, ERROR_TOO_LARGE, "unpacks to more than the limit of %s",
                             size_text(limit).text);
        return *plain = packed, true;
    }
    if (!VECTOR_PUSH(&intake->unpacked, (struct buffer){0})) return error_no_memory(err);
    struct buffer *out = &intake->unpacked.items[intake->unpacked.count - 1];
    bool ok = unpack_within_budget(intake, kind, packed, limit, out, err);
    *plain = buffer_slice(out);
    return ok;
}

struct jfr_reader *intake_jfr_reader(struct intake *intake) {
    return intake->reader;
}

bool intake_is_journaled(struct intake *intake) {
    intake->job->is_left_out_of_journal = !journal_keeps(intake->job);
    return !intake->job->is_left_out_of_journal;
}

void intake_replace_body(struct intake *intake, struct buffer *body) {
    buffer_free(&intake->replacement);
    intake->replacement = *body;
    *body = (struct buffer){0};
}

static void hand_over_replacement(struct intake *intake) {
    struct job *job = intake->job;
    buffer_free(&job->upload.body);
    job->upload.body = intake->replacement;
    job->upload.compression = COMPRESSION_NONE;
    job->replacement_charged = MIN(intake->replacement.size, intake->charged);
    intake->charged -= job->replacement_charged;
}

static void note_in_roster(const struct intake *intake, const struct message *message) {
    struct roster *roster = roster_of(intake->counted);
    if (!roster || message->signal != SIGNAL_PROFILES || intake->job->gateway->graph->joins_signals) return;
    roster_note_chunk(roster, (struct jvm_name){slice_of(message->tenant.name),
                                                resource_text(message->resource, "service.name"),
                                                resource_text(message->resource, "service.instance.id")});
}

static void send_on(struct intake *intake, struct message *message, struct flow_trip *trip) {
    note_in_roster(intake, message);
    trip->awaited = intake->job->awaited;
    flow_from_receiver(intake->job->gateway->graph, intake->slot, message, trip);
}

static bool end_trip(const struct intake *intake, struct flow_trip *trip, struct error *err) {
    flow_keep_held_state_in_budget(intake->job->gateway->graph, trip);
    if (trip->failed) *err = trip->why;
    return !trip->failed;
}

static void address(const struct intake *intake, struct message *message) {
    message->signal = intake->job->upload.signal;
    message->tenant = intake->job->upload.tenant;
}

bool intake_emit(struct intake *intake, struct message *message, struct error *err) {
    address(intake, message);
    message->ticket = ticket_retain(intake->job->ticket);
    component_count(intake->counted, message_item_kind(message), FLOW_IN, message_items(message));
    component_count(intake->counted, message_item_kind(message), FLOW_OUT, message_items(message));
    intake->taken = true;
    struct flow_trip trip = {0};
    send_on(intake, message, &trip);
    return end_trip(intake, &trip, err);
}

void intake_reject(struct intake *intake, uint64_t items, const char *reason) {
    struct verdict *verdict = &intake->job->verdict;
    component_count(intake->counted, (enum item_kind)intake->job->upload.signal, FLOW_IN, items);
    component_count(intake->counted, (enum item_kind)intake->job->upload.signal, FLOW_DROPPED, items);
    if (verdict->status == VERDICT_OK) snprintf(verdict->text, sizeof verdict->text, "%s", reason);
    verdict->status = VERDICT_PARTIAL;
    verdict->rejected += items;
}

/* One chunk on its way through all of a receiver's pipelines, which share one decoding. */
struct decoding {
    struct intake *intake;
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
        bool ok = jfr_read(decoding->intake->reader, &options, history, chunk->bytes, &decoding->batch,
                           &decoding->fault);
        if (ok || decoding->fault.kind != ERROR_TOO_LARGE || loan >= most) return ok;
        memory_return_from_decoding(decoding->borrowed);
    }
}

static void decode_chunk(struct decoding *decoding, const struct raw_chunk *chunk) {
    struct intake *intake = decoding->intake;
    struct jvms *jvms = &intake->job->gateway->jvms;
    struct jvm *jvm = jvms_borrow(jvms, decoding->jvm_key);
    if (!(jvm ? read_within_budget(decoding, chunk, &jvm->history) : error_no_memory(&decoding->fault)))
        decoding->faulty = true;
    jvms_give_back(jvms, jvm, clock_monotonic_ns());
    if (!decoding->batch) return;
    if (decoding->batch->intervals_guessed)
        log_warn(intake->counted->id,
                 "a chunk from %s names no sampling interval, and no earlier one did, so its weights are "
                 "estimates",
                 intake->job->upload.sender);
    if (decoding->batch->lost_samples || decoding->batch->lost_activations)
        log_warn(intake->counted->id,
                 "a chunk from %s says that its recorder lost %lld samples or events, and %lld span labels",
                 intake->job->upload.sender, (long long)decoding->batch->lost_samples,
                 (long long)decoding->batch->lost_activations);
    component_count(intake->counted, ITEM_SAMPLES, FLOW_CREATED, batch_sample_rows(decoding->batch));
    component_count(intake->counted, ITEM_SAMPLES, FLOW_OUT, batch_sample_rows(decoding->batch));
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
static uint64_t digest_of(const struct intake *intake, const struct message *message) {
    struct slice instance = resource_text(message->resource, "service.instance.id");
    struct slice parts[] = {slice_of(intake->counted->id), slice_of(message->tenant.name),
                            resource_text(message->resource, "service.name"), instance,
                            message->chunk->bytes};
    /* A partition that comes back is read from its last commit, while the first copy may still be unsent. */
    uint64_t digest = partition_serial(intake->job->partition);
    for (size_t i = 0; i < COUNT_OF(parts); i++) digest = hash_stable(parts[i], digest);
    for (size_t i = 0; !instance.size && i < message->resource->attributes.count; i++) {
        const struct resource_attribute *attribute = &message->resource->attributes.items[i];
        if (value_has_bytes(attribute->value))
            digest += hash_stable(attribute->value.text, hash_stable(attribute->key, 0));
    }
    return digest;
}

/* JVMs that give no instance ID are told apart by their address. */
static uint64_t history_key(const struct intake *intake, const struct message *message) {
    bool named = resource_get(message->resource, SLICE("service.instance.id"));
    return hash_pair(message_jvm_key(message), named ? 0 : hash_bytes(slice_of(intake->job->upload.sender)));
}

/* False, with the fault in `err`, if the chunk or a part of it was lost. `*taken` says which. */
static bool run_chunk(struct intake *intake, const struct message *envelope, bool *taken, struct error *err) {
    struct decoding decoding = {.intake = intake, .jvm_key = history_key(intake, envelope)};
    decoding.faulty =
        intake->slot->passes_raw_jfr && !jfr_verify(intake->reader, envelope->chunk->bytes, &decoding.fault);
    *taken = !decoding.faulty || decoding.fault.kind == ERROR_DAMAGED;
    if (*taken) {
        struct message message = message_share(envelope);
        struct flow_trip trip = {.decode = decode, .before_waiting = before_waiting, .context = &decoding};
        send_on(intake, &message, &trip);
        memory_refund(MEMORY_HELD, decoding.held);
        batch_release(decoding.batch);
        memory_return_from_decoding(decoding.borrowed);
        decoding.borrowed = 0;
        *taken = end_trip(intake, &trip, err);
        if (!*taken) return false;
    }
    if (!decoding.faulty) return true;
    *err = decoding.fault;
    *taken = err->kind == ERROR_DAMAGED;
    return false;
}

static bool take_chunk(struct intake *intake, const struct message *envelope, struct error *err) {
    struct job *job = intake->job;
    bool remembers = job->gateway->graph->service.duplicate_window_ns && !job->replayed, taken;
    uint64_t digest = remembers ? digest_of(intake, envelope) : 0;
    if (!VECTOR_RESERVE(&job->digests, 1)) return error_no_memory(err);
    component_count(intake->counted, ITEM_CHUNKS, FLOW_IN, 1);
    if (remembers && duplicates_contain(&job->gateway->duplicates, digest)) {
        component_count(intake->counted, ITEM_CHUNKS, FLOW_MERGED, 1);
        job->gateway->duplicate_chunks++;
        log_info(intake->counted->id, "left out a chunk from %s that had already arrived",
                 job->upload.sender);
        return true;
    }
    bool ok = run_chunk(intake, envelope, &taken, err);
    component_count(intake->counted, ITEM_CHUNKS, taken ? FLOW_OUT : FLOW_DROPPED, 1);
    if (taken && remembers) job->digests.items[job->digests.count++] = digest;
    intake->taken |= taken;
    return ok;
}

bool intake_jfr(struct intake *intake, struct resource *resource, struct slice recording,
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
        .payload = PAYLOAD_JFR, .chunk = &chunk, .resource = resource, .ticket = intake->job->ticket};
    address(intake, &envelope);
    for (walk = (struct jfr_walk){.rest = recording}; jfr_walk_next(&walk, &chunk.bytes);) {
        if (take_chunk(intake, &envelope, err)) continue;
        if (err->kind == ERROR_SYSTEM || err->kind == ERROR_RETRYABLE) return false;
        jfr_walk_reject(&walk, err);
    }
    return jfr_walk_finish(&walk, err);
}

bool job_take_in(struct job *job, const struct slot *receiver, struct jfr_reader *reader) {
    struct intake intake = {
        .job = job, .slot = receiver, .counted = &receiver->instance->component, .reader = reader};
    struct component *parser = &job->receiver->component;
    struct error err;
    if (!parser->type->receiver->parse(parser, &job->upload, &intake, &err)) {
        verdict_from_error(&job->verdict, &err);
        if (intake.taken && !job->verdict.retry_after_ns) job->verdict.status = VERDICT_PARTIAL;
    }
    VECTOR_EACH(buffer, &intake.unpacked) buffer_free(buffer);
    VECTOR_FREE(&intake.unpacked);
    if (intake.replacement.data) hand_over_replacement(&intake);
    refund(&intake, intake.charged);
    return intake.taken;
}

void job_free_buffers(struct job *job) {
    buffer_free(&job->upload.parameters);
    buffer_free(&job->upload.body);
    memory_refund(MEMORY_REQUESTS, job->replacement_charged);
    VECTOR_FREE(&job->digests);
}
