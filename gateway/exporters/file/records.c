#include "exporters/file/records.h"

#include "base/hash.h"
#include "base/text.h"
#include "exporters/otlp_request.h"
#include "formats/collapsed/collapsed_write.h"
#include "formats/jfr/header.h"
#include "formats/pprof/pprof_write.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#define LONGEST_PART 100

const char *file_format_extension(enum file_format format) {
    return format == FILE_PPROF ? ".pprof" : format == FILE_COLLAPSED ? ".collapsed" : ".jfr";
}

/* Users' text as one part of a path. Different texts stay different, and none is `..` or holds a slash. */
static void append_part(struct buffer *out, struct slice text, const char *fallback) {
    size_t start = out->size;
    if (!text.size) text = slice_of(fallback);
    bool dotted = slice_starts_with(text, SLICE("."));
    if (dotted) buffer_text(out, "%2E");
    percent_encode(out, slice_skip(slice_head(text, LONGEST_PART + 1), dotted));
    if (out->size - start <= LONGEST_PART) return;
    out->size = start + LONGEST_PART;
    buffer_printf(out, "~%016llx", (unsigned long long)hash_stable(text, 0));
}

static void append_name(struct buffer *out, enum file_format format, const struct message *message,
                        struct slice stem) {
    if (message->tenant.name[0]) {
        buffer_byte(out, '@');
        append_part(out, slice_of(message->tenant.name), "");
        buffer_byte(out, '/');
    }
    struct slice instance = resource_text(message->resource, "service.instance.id");
    append_part(out, resource_text(message->resource, "service.name"), "unknown_service");
    buffer_byte(out, '/');
    append_part(out, instance.size ? instance : resource_text(message->resource, "host.name"),
                "unknown_instance");
    buffer_byte(out, '/');
    append_part(out, stem, "profile");
    buffer_text(out, file_format_extension(format));
    buffer_byte(out, '\0');
}

static bool encode_request(enum file_format format, const struct message *message,
                           struct export_requests *exports, struct error *err) {
    struct otlp_source source = {.message = message,
                                 .encoding = format == FILE_JSON ? OTLP_ENCODING_JSON : OTLP_ENCODING_PROTO};
    struct buffer out = {0};
    uint32_t size = 0;
    buffer_byte(&out, '\0');
    if (format == FILE_PROTO) buffer_append(&out, slice_from(&size, sizeof size));
    size_t start = out.size;
    bool ok = otlp_request_write(&source, &out, err);
    if (format == FILE_JSON) {
        buffer_byte(&out, '\n');
    } else if (!out.failed) {
        size = htonl((uint32_t)(out.size - start));
        memcpy(out.data + start - sizeof size, &size, sizeof size);
    }
    ok = ok && export_requests_add(exports, &out, message_items(message), format, err);
    buffer_free(&out);
    return ok;
}

static bool encode_profile(enum file_format format, const struct message *message,
                           const struct profile *profile, struct export_requests *exports,
                           struct error *err) {
    const struct batch *batch = message->batch;
    struct buffer out = {0};
    append_name(&out, format, message, dictionary_string(&batch->dictionary, profile->type.type));
    struct pprof_options whole = {
        .rows = SAMPLE_RANGE_ALL, .threads = true, .attributes = true, .links = true};
    bool ok = format == FILE_PPROF
                  ? pprof_write(batch, profile, &whole, &out, NULL, err)
                  : collapsed_write(batch, profile, &(struct collapsed_options){0}, &out, err);
    ok = ok && export_requests_add(exports, &out, profile->samples.count, format, err);
    buffer_free(&out);
    return ok;
}

static bool encode_chunk(const struct message *message, struct export_requests *exports, struct error *err) {
    const struct raw_chunk *chunk = message->chunk;
    char stem[LONGEST_PART] = "recording";
    struct jfr_header header;
    if (chunk->options->is_growing && jfr_header_read(chunk->bytes, &header, err))
        snprintf(stem, sizeof stem, GROWING_CHUNK_STEM "%" PRId64, header.start_ns);
    struct buffer out = {0};
    append_name(&out, FILE_JFR, message, slice_of(stem));
    buffer_append(&out, chunk->bytes);
    return export_requests_add(exports, &out, 1, FILE_JFR, err);
}

bool records_encode(enum file_format format, const struct message *message, struct export_requests *exports,
                    struct error *err) {
    if (!file_format_has_folders(format)) return encode_request(format, message, exports, err);
    if (format == FILE_JFR) return encode_chunk(message, exports, err);
    VECTOR_EACH(profile, &message->batch->profiles)
        if ((*profile)->samples.count && !encode_profile(format, message, *profile, exports, err))
            return false;
    return true;
}
