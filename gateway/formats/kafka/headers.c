#include "formats/kafka/headers.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define VERSION_HEADER "profgate.version"
#define KIND_HEADER "profgate.kind"
#define PART_HEADER "profgate.part"
#define TENANT_HEADER "x-scope-orgid"
#define LONGEST_QUOTED 40

static const char *const kind_names[KAFKA_KIND_COUNT] = {"unnamed", "jfr",     "profiles",
                                                         "traces",  "metrics", "logs"};

static bool read_version(struct slice value, struct error *err) {
    int64_t version;
    return (text_parse_integer(value, &version) && version == KAFKA_FORMAT_VERSION) ||
           error_set(err, ERROR_INPUT,
                     "its format has version \"%.*s\", and this gateway reads %d; upgrade the workers before "
                     "the edges",
                     SLICE_ARGS(slice_head(value, LONGEST_QUOTED)), KAFKA_FORMAT_VERSION);
}

static bool read_kind(struct slice value, enum kafka_kind *kind, struct error *err) {
    for (enum kafka_kind known = KAFKA_JFR; known < KAFKA_KIND_COUNT; known++)
        if (slice_is(value, kind_names[known])) {
            *kind = known;
            return true;
        }
    return error_set(err, ERROR_INPUT, "its " KIND_HEADER " is \"%.*s\", which this gateway does not know",
                     SLICE_ARGS(slice_head(value, LONGEST_QUOTED)));
}

static bool read_part(struct slice value, struct kafka_part *part, struct error *err) {
    uint8_t id[sizeof part->id];
    int64_t number, count;
    if (!hex_decode(slice_split(&value, '/'), id, sizeof id) ||
        !text_parse_integer(slice_split(&value, '/'), &number) || !text_parse_integer(value, &count) ||
        number < 1 || number > count || count > KAFKA_MOST_PARTS)
        return error_set(err, ERROR_INPUT,
                         "its " PART_HEADER " is not ID/NUMBER/COUNT, with %d parts at most",
                         KAFKA_MOST_PARTS);
    *part = (struct kafka_part){.index = (uint32_t)number - 1, .count = (uint32_t)count};
    for (size_t i = 0; i < sizeof id; i++) part->id = part->id << 8 | id[i];
    return true;
}

bool kafka_header_read(struct kafka_headers *headers, const char *name, struct slice value,
                       struct error *err) {
    if (!strcmp(name, VERSION_HEADER)) return read_version(value, err);
    if (!strcmp(name, KIND_HEADER)) return read_kind(value, &headers->kind, err);
    if (!strcmp(name, PART_HEADER)) return read_part(value, &headers->part, err);
    if (slice_is_ignoring_case(slice_of(name), TENANT_HEADER)) headers->tenant = value;
    return true;
}

bool kafka_headers_write(const struct kafka_headers *headers,
                         bool (*add)(void *context, const char *name, struct slice value), void *context) {
    char text[48];
    snprintf(text, sizeof text, "%d", KAFKA_FORMAT_VERSION);
    if (!add(context, VERSION_HEADER, slice_of(text)) ||
        !add(context, KIND_HEADER, slice_of(kind_names[headers->kind])) ||
        (headers->tenant.size && !add(context, TENANT_HEADER, headers->tenant)))
        return false;
    const struct kafka_part *part = &headers->part;
    if (!part->count) return true;
    snprintf(text, sizeof text, "%016" PRIx64 "/%" PRIu32 "/%" PRIu32, part->id, part->index + 1,
             part->count);
    return add(context, PART_HEADER, slice_of(text));
}
