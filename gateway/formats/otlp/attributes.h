/* formats/otlp/attributes.h: what all OTLP signals share: AnyValue, KeyValue, Resource and the scope.
 * Readers give false on bad bytes, and what they give borrows from their input. Writers append one field. */
#pragma once

#include "base/error.h"
#include "base/wire.h"
#include "formats/otlp/shape.h"
#include "model/resource.h"

/* An array, a map, bytes or an empty value comes out as VALUE_ENCODED, checked to its full depth. */
bool otlp_value_read(struct slice any_value, struct value *value);
bool otlp_attribute_read(struct slice key_value, struct slice *key, struct value *value);

/* An array's items, for otlp_next_item(). Any other value has none. */
struct cursor otlp_items_of(struct value value);
bool otlp_next_item(struct cursor *items, struct value *item);

/* An array's first item, or else the value itself. OpenTelemetry captures each header as an array. */
struct value otlp_first_item(struct value value);

/* Goes on to the next KeyValue in the field `number` of a message. False at the end, and on bad bytes, which
 * set `in->failed`. */
bool otlp_next_attribute(struct cursor *in, uint32_t number, struct slice *key, struct value *value);

void otlp_value_write(struct buffer *out, uint32_t number, struct value value);
void otlp_attribute_write(struct buffer *out, uint32_t number, struct slice key, struct value value);

/* `group` is a ResourceSpans, ResourceProfiles, ResourceMetrics or ResourceLogs: all have the resource in
 * field 1, their scopes in 2 and the schema URL in 3. Gives a new resource, which borrows nothing; NULL after
 * an error. */
struct resource *otlp_resource_read(struct slice group, struct error *err);

/* Appends such a group's fields but for its scopes, unknown ones included. Accepts a NULL resource. */
void otlp_resource_write(struct buffer *out, const struct resource *resource);

/* A scope as a span_list keeps it: a ScopeSpans without its spans. Scopes of other signals look the same. */
void otlp_scope_write(struct buffer *out, struct slice name, struct slice version);
struct slice otlp_scope_name(struct slice scope);

/* Unknown fields of a request travel with its first resource. Both take and give whole encoded fields. */
bool otlp_resource_keep_request_fields(struct resource *resource,
                                       struct slice fields); /* False: out of memory. */
struct slice otlp_resource_request_fields(const struct resource *resource);

/* The last WIRE_BYTES field of that number, or an empty slice. */
struct slice otlp_field_bytes(struct slice message, uint32_t number);
