/* The backend of the gateway's benchmarks: `sink_bench HOST:PORT`. It unpacks each request and adds up what
 * it holds, with none of the gateway's decoders. GET /totals gives the sums as JSON: of the samples' first
 * values by their type, and of "spans", "inferred" spans and "bytes" as sent. */
#include "base/compression.h"
#include "base/text.h"
#include "base/vector.h"
#include "base/wire.h"
#include "net/server/server.h"

#include <inttypes.h>
#include <stdio.h>

#define BYTES(number) WIRE_TAG(number, WIRE_BYTES)
#define EACH_FIELD(field, message, wanted)                                                                   \
    for (struct cursor in_##field = cursor_over(message); in_##field.at != in_##field.end;)                  \
        for (struct wire_field field; wire_next(&in_##field, &field);)                                       \
            if ((field).tag == (wanted))

struct total {
    char type[64];
    uint64_t sum;
};

static VECTOR(struct total) totals;

static void add(struct slice type, uint64_t sum) {
    VECTOR_EACH(total, &totals) {
        if (!slice_is(type, total->type)) continue;
        total->sum += sum;
        return;
    }
    struct total total = {.sum = sum};
    snprintf(total.type, sizeof total.type, "%.*s", SLICE_ARGS(type));
    if (!VECTOR_PUSH(&totals, total)) abort();
}

static struct wire_field nth_field(struct slice message, uint32_t tag, uint64_t position) {
    EACH_FIELD(found, message, tag) {
        if (!position--) return found;
    }
    return (struct wire_field){0};
}

/* OTLP's and pprof's profiles both have the sample type in field 1, and the samples in field 2. */
static struct slice type_of(struct slice profile, struct slice tables, uint32_t strings) {
    uint64_t index = nth_field(nth_field(profile, BYTES(1), 0).bytes, WIRE_TAG(1, WIRE_VARINT), 0).value;
    return nth_field(tables, BYTES(strings), index).bytes;
}

static void add_otlp_profile(struct slice profile, struct slice dictionary) {
    uint64_t sum = 0;
    EACH_FIELD(sample, profile, BYTES(2)) {
        struct cursor values = cursor_over(nth_field(sample.bytes, BYTES(4), 0).bytes);
        while (values.at != values.end) sum += wire_varint(&values);
    }
    add(type_of(profile, dictionary, 5), sum);
}

static void add_otlp_profiles(struct slice request) {
    struct slice dictionary = nth_field(request, BYTES(2), 0).bytes;
    EACH_FIELD(resource, request, BYTES(1)) {
        EACH_FIELD(scope, resource.bytes, BYTES(2)) {
            EACH_FIELD(profile, scope.bytes, BYTES(2)) add_otlp_profile(profile.bytes, dictionary);
        }
    }
}

static void add_pprof(struct slice profile) {
    uint64_t sum = 0;
    EACH_FIELD(sample, profile, BYTES(2)) {
        struct cursor values = cursor_over(nth_field(sample.bytes, BYTES(2), 0).bytes);
        sum += wire_varint(&values);
    }
    add(type_of(profile, profile, 6), sum);
}

static void add_spans(struct slice request) {
    EACH_FIELD(resource, request, BYTES(1)) {
        EACH_FIELD(scope, resource.bytes, BYTES(2)) {
            struct slice name = nth_field(nth_field(scope.bytes, BYTES(1), 0).bytes, BYTES(1), 0).bytes;
            uint64_t count = 0;
            EACH_FIELD(span, scope.bytes, BYTES(2)) count++;
            add(slice_is(name, "profgate.inferred") ? SLICE("inferred") : SLICE("spans"), count);
        }
    }
}

static void take(void *context, struct request *request) {
    struct buffer *storage = context;
    struct slice plain;
    struct error err;
    storage->size = 0;
    if (!compression_open(buffer_slice(&request->body), GIB, storage, &plain, &err))
        return request_reply_text(request, 400, "%s", err.text);
    add(SLICE("bytes"), request->body.size);
    (slice_is(request->path, "/v1/traces") ? add_spans
     : slice_is(request->path, "/pprof")   ? add_pprof
                                           : add_otlp_profiles)(plain);
    request_reply(request, &(struct reply){.status = 200, .content_type = "application/x-protobuf"});
}

/* A Collector takes no chunks, so those that go with its spans come here. */
static void ignore(void *context, struct request *request) {
    (void)context;
    request_reply(request, &(struct reply){.status = 200});
}

static void give_totals(void *context, struct request *request) {
    (void)context;
    struct buffer json = {0};
    VECTOR_EACH(total, &totals) {
        if (json.size) buffer_byte(&json, ',');
        text_append_json(&json, slice_of(total->type));
        buffer_printf(&json, ":%" PRIu64, total->sum);
    }
    request_reply_text(request, 200, "{%s}", buffer_terminate(&json));
    buffer_free(&json);
}

int main(int argc, char **argv) {
    static const struct route routes[] = {
        {.method = "POST", .path = "/v1development/profiles", .handle = take},
        {.method = "POST", .path = "/v1/traces", .handle = take},
        {.method = "POST", .path = "/pprof", .handle = take},
        {.method = "POST", .path = "/v1/jfr", .handle = ignore},
        {.method = "GET", .path = "/totals", .handle = give_totals},
        {0}};
    static struct buffer storage;
    struct error err = {.text = "usage: sink_bench HOST:PORT"};
    struct loop *loop = argc == 2 ? loop_new(&err) : NULL;
    struct server *server = loop ? server_new(loop) : NULL;
    if (server &&
        server_bind(server, &(struct binding_options){"sink", argv[1], NULL, routes, &storage}, &err))
        loop_run(loop);
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
