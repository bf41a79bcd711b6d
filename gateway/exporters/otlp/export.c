#include "exporters/otlp/export.h"

#include "base/log.h"
#include "base/text.h"
#include "exporters/otlp/progress.h"
#include "exporters/otlp/resource_limits.h"
#include "formats/otlp/response.h"

#include <stdio.h>

/* An export request's `format`: its compression, a bit for JSON, and the shape of its profiles. */
#define FORMAT_COMPRESSION 0x0fU
#define FORMAT_JSON 0x10U
#define FORMAT_SHAPE_SHIFT 5
#define SMALLEST_LIMIT (16 * KIB)
#define LARGEST_LIMIT GIB

struct otlp_export {
    struct remote remote;
    struct progress progress;
    char key[64];
};

static const struct setting rows[] = {
    {SETTING("compression", SETTING_ENUM, struct otlp_export_settings, compression),
     .choices = exporter_compressions, .preset = "gzip",
     .help = "Of requests. gzip costs the gateway less CPU, and zstd the peer."},
    {SETTING("timeout", SETTING_DURATION, struct otlp_export_settings, timeout_ns), .preset = "5s",
     .min = NS_PER_MS, .help = "The longest that one attempt may take, connecting included."},
    {SETTING("max_request_size", SETTING_SIZE, struct otlp_export_settings, max_request_size),
     .preset = "4MiB", .min = SMALLEST_LIMIT, .max = LARGEST_LIMIT,
     .help = "The peer's limit, before compression. Profiles and spans are split to fit it."},
    {SETTING("profile_shape", SETTING_ENUM, struct otlp_export_settings, profile_shape),
     .choices = (const char *const[]){"timestamps", "sums", "elastic", NULL}, .preset = "sums",
     .help =
         "sums: one value for each sample, within Pyroscope's limits. timestamps: each event's time too, for "
         "another gateway. elastic: only CPU profiles, as Elastic takes them."},
    {.type = SETTING_INLINE, .offset = offsetof(struct otlp_export_settings, remote), .group = &remote_group},
    {0},
};

const struct setting_group otlp_export_group = {rows, sizeof(struct otlp_export_settings), NULL};

bool otlp_export_start(struct component *self, bool with_tls, struct error *err) {
    const struct otlp_export_settings *settings = self->settings;
    struct otlp_export *own = self->state = calloc(1, sizeof *own);
    if (!own) return error_no_memory(err);
    progress_init(&own->progress);
    snprintf(own->key, sizeof own->key, "otlp/%d/%d/%s/%lld", settings->encoding, settings->profile_shape,
             compression_name(settings->compression), (long long)settings->max_request_size);
    return remote_start(&own->remote, self, &settings->remote, with_tls, err);
}

void otlp_export_destroy(struct component *self) {
    struct otlp_export *own = self->state;
    if (!own) return;
    remote_free(&own->remote);
    progress_free(&own->progress);
    free(own);
}

const char *otlp_export_key(const struct component *self) {
    return ((const struct otlp_export *)self->state)->key;
}

struct tls_context *otlp_export_tls(const struct component *self) {
    return ((const struct otlp_export *)self->state)->remote.tls;
}

static bool add_export(const struct otlp_export_settings *settings, struct buffer *plain, size_t items,
                       struct export_requests *exports, struct error *err) {
    uint32_t format = settings->compression | (settings->encoding == OTLP_ENCODING_JSON ? FORMAT_JSON : 0) |
                      (uint32_t)settings->profile_shape << FORMAT_SHAPE_SHIFT;
    if (settings->compression == COMPRESSION_NONE)
        return export_requests_add(exports, plain, items, format, err);
    struct buffer packed = {0};
    bool ok = compression_pack_request(settings->compression, buffer_slice(plain), &packed, err) &&
              export_requests_add(exports, &packed, items, format, err);
    buffer_free(&packed);
    return ok;
}

static bool encode_shaped(const struct otlp_export_settings *settings, const struct message *message,
                          struct export_requests *exports, struct error *err) {
    struct otlp_source source = {
        .message = message, .encoding = settings->encoding, .shape = settings->profile_shape};
    struct buffer plain = {0};
    bool ok = true;
    if (message->payload == PAYLOAD_OPAQUE) {
        ok = otlp_request_write(&source, &plain, err) && add_export(settings, &plain, 1, exports, err);
    } else {
        struct cutter cutter = otlp_cutter(&source, (size_t)settings->max_request_size);
        for (size_t count; ok && cutter.next < cutter.total; source.pieces++)
            ok = cutter_next(&cutter, &plain, &count, err) &&
                 add_export(settings, &plain, count, exports, err);
    }
    buffer_free(&plain);
    return ok;
}

static bool encode_sums(struct component *self, const struct message *message,
                        struct export_requests *exports, struct error *err) {
    struct message shaped = *message;
    shaped.resource = resource_within_label_limits(self->id, message);
    if (!shaped.resource) return error_no_memory(err);
    bool ok = encode_shaped(self->settings, &shaped, exports, err);
    resource_release(shaped.resource);
    return ok;
}

static bool encode_for_elastic(struct component *self, const struct message *message,
                               struct export_requests *exports, struct error *err) {
    struct message shaped = *message;
    size_t other_rows;
    shaped.batch = otlp_batch_for_elastic(message->batch, &other_rows, err);
    if (!shaped.batch) return false;
    if (other_rows)
        export_requests_drop(
            exports, other_rows,
            "Elastic takes only CPU profiles; leave the others out with profile_types or a filter");
    bool ok = encode_shaped(self->settings, &shaped, exports, err);
    batch_release(shaped.batch);
    return ok;
}

bool otlp_export_encode(struct component *self, const struct message *message,
                        struct export_requests *exports, struct error *err) {
    const struct otlp_export_settings *settings = self->settings;
    bool has_profiles = message->payload == PAYLOAD_PROFILES;
    if (has_profiles && settings->profile_shape == OTLP_PROFILE_ELASTIC)
        return encode_for_elastic(self, message, exports, err);
    if (has_profiles && settings->profile_shape == OTLP_PROFILE_SUMS && message->resource)
        return encode_sums(self, message, exports, err);
    return encode_shaped(settings, message, exports, err);
}

/* Free both, also after a failure. */
static bool read_back(const struct otlp_attempt *attempt, struct buffer *plain, struct message *message) {
    struct error unreadable;
    return compression_unpack(attempt->compression, attempt->body, LARGEST_LIMIT, plain, &unreadable) &&
           otlp_request_read(attempt->signal, attempt->encoding, buffer_slice(plain), message, &unreadable);
}

/* The peer counts whole profiles and does not say which, so each is taken to hold its share of the samples.
 */
static uint64_t samples_in_profiles(const struct otlp_attempt *attempt, int64_t rejected) {
    struct buffer plain = {0};
    struct message message = {0};
    int64_t profiles = read_back(attempt, &plain, &message) ? (int64_t)message.batch->profiles.count : 1;
    message_release(&message);
    buffer_free(&plain);
    return (uint64_t)MAX(share_of((int64_t)attempt->items, MIN(rejected, profiles), profiles), 1);
}

void otlp_export_accepted(const struct otlp_attempt *attempt, struct slice response,
                          struct send_result *result) {
    int64_t rejected = 0;
    struct slice message = {0};
    if (!otlp_response_read(response, &rejected, &message) || (rejected <= 0 && !message.size)) return;
    char answer[64] = "the peer warns";
    if (rejected > 0)
        snprintf(answer, sizeof answer, "the peer rejected %lld%s", (long long)rejected,
                 attempt->signal == SIGNAL_PROFILES ? " of its profiles" : "");
    send_result_refuse(result, SEND_PARTIAL, answer, message, attempt->headers);
    /* We count metrics and logs by the request, and the peer by the record. */
    if (rejected > 0 && attempt->signal == SIGNAL_TRACES) result->rejected = (uint64_t)rejected;
    if (rejected > 0 && attempt->signal == SIGNAL_PROFILES)
        result->rejected = samples_in_profiles(attempt, rejected);
}

/* The status alone cannot tell: RESOURCE_EXHAUSTED is also a quota, and the Collector's HTTP server answers
 * 400. */
bool otlp_export_says_too_large(struct slice refusal) {
    static const char *const phrases[] = {"larger than max", "exceeds maximum size", "too large",
                                          "Too Large"};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (slice_find(refusal, slice_of(phrases[i])) != SLICE_NOT_FOUND) return true;
    return false;
}

static void try_once(struct component *self, struct otlp_sender *sender, struct otlp_attempt *attempt,
                     struct send_result *result) {
    const struct otlp_export_settings *settings = self->settings;
    *result = (struct send_result){.status = SEND_OK};
    attempt->deadline = deadline_after(settings->timeout_ns, sender->cancel_fd);
    attempt->too_large = false;
    sender->post(self, sender, attempt, result);
}

/* With no memory for it, the piece is only counted. */
static void keep_refused(const struct otlp_attempt *attempt, size_t items, struct send_result *total) {
    struct export_request piece = *attempt->outgoing;
    piece.items = items;
    piece.body = blob_copy(attempt->body);
    if (piece.body && !VECTOR_PUSH(&total->refused, piece)) blob_release(piece.body);
}

/* Sends the next piece, or halves the cutter's limit if the peer finds that too large as well. */
static bool send_piece(struct component *self, struct otlp_sender *sender, struct otlp_attempt attempt,
                       struct cutter *cutter, struct send_result *total) {
    struct buffer plain = {0}, packed = {0};
    size_t count = 0;
    struct send_result result = {.status = SEND_RETRY};
    bool is_cut = cutter_next(cutter, &plain, &count, &result.why);
    /* The export request may have had more rows than were read back from it, since like ones were added up.
     */
    int64_t all = (int64_t)attempt.outgoing->items, read = (int64_t)cutter->total,
            end = (int64_t)cutter->next;
    size_t items = (size_t)(share_of(all, end, read) - share_of(all, end - (int64_t)count, read));
    if (is_cut && compression_pack(attempt.compression, buffer_slice(&plain), &packed, &result.why)) {
        attempt.body = buffer_slice(&packed);
        attempt.items = items;
        try_once(self, sender, &attempt, &result);
    }
    if (result.status == SEND_RETRY) {
        result.refused = total->refused;
        *total = result;
    } else if (attempt.too_large && count > 1 && plain.size > SMALLEST_LIMIT &&
               plain.size <= cutter->most_bytes) {
        cutter->next -= count;
        cutter->most_bytes = plain.size / 2;
    } else if (result.status != SEND_OK) {
        total->status = SEND_PARTIAL;
        total->rejected += result.status == SEND_PARTIAL ? result.rejected : items;
        total->why = result.why;
        if (result.status == SEND_PERMANENT) keep_refused(&attempt, items, total);
    }
    buffer_free(&plain);
    buffer_free(&packed);
    return result.status != SEND_RETRY;
}

/* A retry goes on after the last piece that arrived with none refused before it. */
static void send_pieces(struct component *self, struct otlp_sender *sender,
                        const struct otlp_attempt *attempt, struct otlp_source *source, struct cutter *cutter,
                        struct send_result *result) {
    struct otlp_export *own = self->state;
    struct place arrived = progress_take(&own->progress, attempt->outgoing);
    cutter->next = arrived.items;
    source->pieces = arrived.pieces;
    *result = (struct send_result){.status = SEND_OK};
    while (cutter->next < cutter->total && send_piece(self, sender, *attempt, cutter, result)) {
        source->pieces++;
        if (!result->rejected) arrived = (struct place){cutter->next, source->pieces};
    }
    if (result->status == SEND_RETRY && arrived.items)
        progress_keep(&own->progress, attempt->outgoing, arrived);
    /* Nothing arrived, so the export request can be kept whole, as a dead letter. */
    if (result->status == SEND_PARTIAL && result->rejected >= attempt->items) result->status = SEND_PERMANENT;
}

static void send_in_pieces(struct component *self, struct otlp_sender *sender,
                           const struct otlp_attempt *attempt, struct send_result *result) {
    struct buffer plain = {0};
    struct message message = {0};
    if (read_back(attempt, &plain, &message)) {
        struct otlp_source source = {
            .message = &message, .encoding = attempt->encoding, .shape = attempt->shape};
        struct cutter cutter = otlp_cutter(&source, plain.size / 2);
        if (cutter.total > 1 && plain.size > SMALLEST_LIMIT) {
            log_warn(self->id,
                     "the peer finds a request of %s too large, so it goes in pieces; set max_request_size "
                     "to the peer's limit",
                     size_text(plain.size).text);
            send_pieces(self, sender, attempt, &source, &cutter, result);
        }
    }
    message_release(&message);
    buffer_free(&plain);
}

void otlp_export_send(struct component *self, void *sender, const struct export_request *outgoing,
                      struct send_result *result) {
    const struct otlp_export *own = self->state;
    struct header_list headers = {0};
    struct otlp_attempt attempt = {.outgoing = outgoing,
                                   .signal = outgoing->signal,
                                   .encoding = outgoing->format & FORMAT_JSON ? OTLP_ENCODING_JSON
                                                                              : OTLP_ENCODING_PROTO,
                                   .compression = (enum compression)(outgoing->format & FORMAT_COMPRESSION),
                                   .shape = (enum otlp_profile_shape)(outgoing->format >> FORMAT_SHAPE_SHIFT),
                                   .items = outgoing->items,
                                   .body = outgoing->body->bytes,
                                   .headers = &headers};
    if (remote_headers(&own->remote, &outgoing->tenant, &headers, &result->why)) {
        try_once(self, sender, &attempt, result);
        if (attempt.too_large) send_in_pieces(self, sender, &attempt, result);
        result->rejected = MIN(result->rejected, outgoing->items);
    } else {
        send_result_fail(result);
    }
    header_list_free(&headers);
}
