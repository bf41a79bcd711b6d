/* The half of an ingress that runs on a worker. */
#include "base/text.h"
#include "net/grpc.h"
#include "receivers/ingress.h"

static bool unpack(const struct ingress_settings *settings, struct parse_context *parsing,
                   enum compression kind, struct slice packed, size_t *room, struct slice *plain,
                   struct error *err) {
    if (kind == COMPRESSION_NONE) kind = compression_sniff(packed);
    *plain = kind == COMPRESSION_NONE ? packed : (struct slice){0};
    if (!plain->size && packed.size) {
        bool ok = parse_unpack(parsing, kind, packed, *room, plain, err);
        *room -= MIN(plain->size, *room);
        if (!ok && err->kind == ERROR_TOO_LARGE)
            return error_wrap(err, "the body is too large to unpack (max_inflated_size is %s)",
                              size_text((uint64_t)settings->max_inflated_size).text);
        return ok;
    }
    return true;
}

bool ingress_body(const struct ingress_settings *settings, const struct ingest_request *incoming,
                  struct parse_context *parsing, struct slice *plain, struct error *err) {
    struct slice packed = buffer_slice(&incoming->body);
    bool compressed = true;
    *plain = (struct slice){0};
    if (incoming->format & INGRESS_GRPC) {
        if (!grpc_unframe(packed, &packed, &compressed, err)) return false;
        if (compressed && incoming->compression == COMPRESSION_NONE)
            return error_set(err, ERROR_INPUT,
                             "the gRPC message is compressed, but the call has no grpc-encoding");
    }
    size_t room = (size_t)settings->max_inflated_size;
    return unpack(settings, parsing, compressed ? incoming->compression : COMPRESSION_NONE, packed, &room,
                  plain, err);
}

bool ingress_part(const struct ingress_settings *settings, struct parse_context *parsing, struct slice packed,
                  size_t *room, struct slice *plain, struct error *err) {
    return unpack(settings, parsing, COMPRESSION_NONE, packed, room, plain, err);
}

bool ingress_set_attribute(struct resource *resource, struct slice key, struct value value,
                           struct error *err) {
    if (resource_set(resource, key, value)) return true;
    if (resource->attributes.count < RESOURCE_MOST_ATTRIBUTES) return error_no_memory(err);
    return error_set(err, ERROR_INPUT, "a resource may have %d attributes at most", RESOURCE_MOST_ATTRIBUTES);
}

bool ingress_stamp(const struct ingress_settings *settings, const struct ingest_request *incoming,
                   struct resource *resource, struct error *err) {
    struct slice key = slice_of(settings->sender_attribute);
    return !key.size || resource_get(resource, key) ||
           ingress_set_attribute(resource, key, value_string(slice_of(incoming->sender)), err);
}
