#include "receivers/recording.h"

#include "base/text.h"
#include "formats/jfr/redact.h"
#include "receivers/ingress.h"

struct event_settings {
    const char *name, *weight, *type;
    struct setting_strings attributes;
};

static const struct setting event_rows[] = {
    {SETTING("name", SETTING_STRING, struct event_settings, name), .required = true,
     .help = "An event type that has a stack, such as jdk.ThreadSleep."},
    {SETTING("weight", SETTING_STRING, struct event_settings, weight),
     .help = "The numeric field that a sample weighs, such as duration. Without it, events are counted."},
    {SETTING("type", SETTING_STRING, struct event_settings, type),
     .help = "The profile's sample type. Without it, the event's name."},
    {SETTING("attributes", SETTING_STRINGS, struct event_settings, attributes),
     .help = "Fields of the event to keep as sample attributes."},
    {0},
};

static bool validate_event(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    return ((const struct event_settings *)settings)->attributes.count <= JFR_MOST_EVENT_ATTRIBUTES ||
           error_set(err, ERROR_INPUT, "attributes: an event may keep %d at most", JFR_MOST_EVENT_ATTRIBUTES);
}

static const struct setting_group event_group = {event_rows, sizeof(struct event_settings), validate_event};

static const struct setting rows[] = {
    {SETTING("profile_types", SETTING_STRINGS, struct recording_settings, profile_types),
     .help =
         "The profiles to make from JFR. Without it, all but native-live. The names are " PROFILE_KIND_NAMES
         "."},
    {SETTING("events", SETTING_GROUP_LIST, struct recording_settings, events), .group = &event_group,
     .help = "Other JFR events to make profiles from."},
    {SETTING("native_leaks", SETTING_BOOL, struct recording_settings, native_leaks), .preset = "false",
     .help = "Adds the native-live profile: native allocations that are not freed yet. It keeps state for "
             "each JVM."},
    {SETTING("native_leak_min_size", SETTING_SIZE, struct recording_settings, native_leak_floor),
     .preset = "0", .help = "Leaves smaller allocations out of native-live."},
    {SETTING("raw_names", SETTING_BOOL, struct recording_settings, raw_names), .preset = "false",
     .help = "Keeps mangled names, and the per-run suffixes of lambdas and other generated classes."},
    {SETTING("keep_secrets", SETTING_BOOL, struct recording_settings, keep_secrets), .preset = "false",
     .help =
         "Leaves a recording's environment, properties, command lines and exception messages in its chunks, "
         "and so in the journal, in Kafka and in raw files."},
    {SETTING("max_chunks", SETTING_INT, struct recording_settings, max_chunks), .preset = "1000", .min = 1,
     .help = "The most JFR chunks in one request."},
    {SETTING("max_stack_depth", SETTING_INT, struct recording_settings, max_stack_depth),
     .preset = DIGITS_OF(JFR_DEFAULT_MAX_STACK_DEPTH), .min = 1, .max = 1000000,
     .help = "A deeper stack in a chunk loses its root end, and is marked [truncated]."},
    {SETTING("max_pool_entries", SETTING_INT, struct recording_settings, max_pool_entries),
     .preset = DIGITS_OF(JFR_DEFAULT_MAX_POOL_ENTRIES), .min = 1, .max = 1000000000,
     .help = "A chunk with more entries in its constant pools is refused."},
    {SETTING("max_metadata_depth", SETTING_INT, struct recording_settings, max_metadata_depth),
     .preset = DIGITS_OF(JFR_DEFAULT_MAX_METADATA_DEPTH), .min = 1, .max = 256,
     .help = "A chunk whose metadata nests deeper is refused."},
    {0},
};

static bool choose_kinds(struct recording_settings *own, struct error *err) {
    uint32_t kinds = own->profile_types.count ? 0 : JFR_DEFAULT_KINDS;
    for (size_t i = 0; i < own->profile_types.count; i++) {
        uint32_t named = profile_kinds_named(slice_of(own->profile_types.items[i]));
        if (!named)
            return error_set(err, ERROR_INPUT, "profile_types: \"%s\" is none of " PROFILE_KIND_NAMES,
                             own->profile_types.items[i]);
        kinds |= named;
    }
    own->options.kinds = kinds | (own->native_leaks ? PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE) : 0);
    return true;
}

static bool validate(void *settings, struct arena *arena, struct error *err) {
    struct recording_settings *own = settings;
    if (own->events.count > JFR_MOST_EVENT_CHOICES)
        return error_set(err, ERROR_INPUT, "events: list %d at most", JFR_MOST_EVENT_CHOICES);
    struct jfr_event_choice *choices = ARENA_NEW(arena, struct jfr_event_choice, own->events.count + 1);
    if (!choices) return error_no_memory(err);
    const struct event_settings *events = own->events.items;
    for (size_t i = 0; i < own->events.count; i++)
        choices[i] = (struct jfr_event_choice){events[i].name,
                                               events[i].weight,
                                               events[i].type,
                                               events[i].attributes.items,
                                               events[i].attributes.count,
                                               false};
    own->options = (struct jfr_options){
        .events = choices,
        .event_count = own->events.count,
        .raw_names = own->raw_names,
        .native_leak_floor = own->native_leak_floor,
        .max_stack_depth = (size_t)own->max_stack_depth,
        .max_pool_entries = (size_t)own->max_pool_entries,
        .max_metadata_depth = (size_t)own->max_metadata_depth,
    };
    return choose_kinds(own, err);
}

const struct setting_group recording_group = {rows, sizeof(struct recording_settings), validate};

static bool redact(struct parse_context *parsing, const struct jfr_options *options, struct slice bytes,
                   struct jfr_redaction *result, struct error *err) {
    return jfr_redact(parse_jfr_reader(parsing), options, (uint8_t *)bytes.data, bytes.size, result, err);
}

static bool lies_in(struct slice part, struct slice whole) {
    return (uintptr_t)part.data - (uintptr_t)whole.data < whole.size;
}

/* The journal keeps a request's body. One that came compressed, or has unreadable parts, still holds secrets.
 */
static bool body_holds_secrets(const struct received_recording *recording, struct jfr_redaction redaction) {
    if (!recording->journaled) return false;
    bool is_redacted_in_body = lies_in(recording->bytes, buffer_slice(&recording->journaled->body));
    return recording->damage || redaction.has_unreadable || (redaction.is_changed && !is_redacted_in_body);
}

/* Leaves out what is unreadable, and compresses the rest again. So it is about as large as the body whose
 * place it takes, which the budget has been charged for. */
static bool write_clean_body(struct parse_context *parsing, const struct received_recording *recording,
                             bool is_whole, struct buffer *body, struct error *err) {
    struct buffer readable = {0};
    if (!is_whole) jfr_append_readable(parse_jfr_reader(parsing), recording->bytes, &readable);
    buffer_append(body, recording->before);
    bool ok = compression_pack_request(COMPRESSION_ZSTD,
                                       is_whole ? recording->bytes : buffer_slice(&readable), body, err);
    buffer_append(body, recording->after);
    if (ok && (readable.failed || body->failed)) ok = error_no_memory(err);
    buffer_free(&readable);
    return ok;
}

static bool replace_journaled_body(struct parse_context *parsing, const struct received_recording *recording,
                                   bool is_whole, struct error *err) {
    struct buffer body = {0};
    if (!write_clean_body(parsing, recording, is_whole, &body, err)) {
        buffer_free(&body);
        /* Memory ran out, and the sender will try again. */
        memset(recording->journaled->body.data, 0, recording->journaled->body.size);
        return false;
    }
    parse_replace_body(parsing, &body);
    return true;
}

static bool remove_secrets(struct parse_context *parsing, struct jfr_options *options, struct slice bytes,
                           struct jfr_redaction *redaction, struct error *err) {
    /* The first chunk travels to Kafka with each later one. */
    if (!redact(parsing, options, options->first_chunk, redaction, err)) return false;
    if (redaction->has_unreadable) options->first_chunk = (struct slice){0};
    return redact(parsing, options, bytes, redaction, err);
}

bool recording_emit(const struct recording_settings *settings, const struct jfr_options *options,
                    struct parse_context *parsing, struct resource *resource,
                    const struct received_recording *recording, struct error *err) {
    const struct error *damage = recording->damage;
    if (damage && (damage->kind != ERROR_DAMAGED || !recording->bytes.size)) {
        *err = *damage;
        return false;
    }
    struct jfr_options own_options = *options;
    struct jfr_redaction redaction = {0};
    bool redacts = !settings->keep_secrets;
    if (redacts && !remove_secrets(parsing, &own_options, recording->bytes, &redaction, err)) return false;
    bool ok =
        parse_emit_jfr(parsing, resource, recording->bytes, &own_options, (size_t)settings->max_chunks, err);
    if (redacts && body_holds_secrets(recording, redaction) && parse_is_journaled(parsing) &&
        !replace_journaled_body(parsing, recording, !redaction.has_unreadable, err))
        return false;
    if (!damage) return ok;
    if (!ok) return error_wrap(err, "%s", damage->text);
    *err = *damage;
    return false;
}

static struct value typed_value(struct slice key, struct slice text) {
    int64_t number;
    bool is_number = (slice_is(key, "process.pid") || slice_is(key, "process.parent_pid")) &&
                     text_parse_integer(text, &number);
    return is_number ? value_int(number) : value_string(text);
}

struct resource *recording_resource(struct slice query, struct error *err) {
    struct resource *resource = resource_new();
    struct buffer key = {0}, value = {0};
    bool ok = resource || error_no_memory(err);
    while (ok && query_next(&query, &key, &value)) {
        if (key.failed || value.failed)
            ok = error_no_memory(err);
        else if (key.size)
            ok = ingress_set_attribute(resource, buffer_slice(&key),
                                       typed_value(buffer_slice(&key), buffer_slice(&value)), err);
    }
    if (ok && !resource_text(resource, "service.name").size)
        ok = ingress_set_attribute(resource, SLICE("service.name"),
                                   value_string(SLICE("unknown_service:java")), err);
    buffer_free(&key);
    buffer_free(&value);
    if (ok) return resource;
    resource_release(resource);
    return NULL;
}
