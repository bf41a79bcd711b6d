/* A chunk is redacted in up to three steps. A chunk with no secrets takes only the first.
 *
 * 1. The events of the types in `secret_types` are visited, and their secret strings overwritten.
 * 2. A string may lie in the pool instead, where others can share it. So all events and constants are visited
 *    to see which entries harmless fields use, and every other entry is overwritten.
 * 3. In a damaged chunk, what cannot be parsed is zeroed, since nothing says what it holds.
 */
#include "formats/jfr/redact.h"

#include "base/text.h"
#include "formats/jfr/pools.h"

#define MASK '*'
#define MOST_SECRET_FIELDS 3
#define FIELDS_A_BYTE 4 /* A real field takes a byte at least, and is visited twice at most. */

/* From the metadata of JDK 8 to 25, async-profiler 4 and Datadog's profiler. */
static const struct secret_type {
    const char *name, *fields[MOST_SECRET_FIELDS];
    bool is_setting;    /* Its value is judged by its name. */
    bool only_from_jdk; /* Other recorders write constants there. */
} secret_types[] = {
    {.name = "jdk.InitialEnvironmentVariable", .fields = {"key", "value"}},
    {.name = "jdk.InitialSystemProperty", .fields = {"key", "value"}},
    {.name = "jdk.InitialSecurityProperty", .fields = {"key", "value"}},
    {.name = "jdk.SecurityPropertyModification", .fields = {"key", "value"}},
    {.name = "jdk.JVMInformation", .fields = {"jvmArguments", "jvmFlags", "javaArguments"}},
    {.name = "jdk.StringFlag", .fields = {"value"}},
    {.name = "jdk.StringFlagChanged", .fields = {"oldValue", "newValue"}},
    {.name = "jdk.JavaAgent", .fields = {"options"}},
    {.name = "jdk.NativeAgent", .fields = {"options"}},
    {.name = "jdk.SystemProcess", .fields = {"commandLine"}},
    {.name = "jdk.ProcessStart", .fields = {"command", "directory"}},
    {.name = "profiler.ProcessSample", .fields = {"cmdLine"}},
    {.name = "jdk.HeapDump", .fields = {"destination"}},
    {.name = "jdk.ActiveRecording", .fields = {"name", "destination"}, .only_from_jdk = true},
    {.name = "jdk.ActiveSetting", .fields = {"value"}, .is_setting = true},
    {.name = "datadog.ProfilerSetting", .fields = {"value"}, .is_setting = true},
    /* Messages quote what went wrong, such as a URL with its password or a mistyped option. */
    {.name = "jdk.JavaExceptionThrow", .fields = {"message"}},
    {.name = "jdk.JavaErrorThrow", .fields = {"message"}},
    {.name = "datadog.ExceptionSample", .fields = {"message"}},
    {.name = "jdk.Deserialization", .fields = {"exceptionMessage"}},
    {.name = "jdk.VirtualThreadSubmitFailed", .fields = {"exceptionMessage"}},
    {.name = "profiler.Log", .fields = {"message"}},
};

/* Their values are the recorder's own words, which say what a sample weighs. */
static const char *const harmless_settings[] = {"period", "threshold", "cutoff",  "throttle",
                                                "level",  "event",     "engine",  "version",
                                                "cstack", "clock",     "features"};

enum reach { REACH_UNKNOWN, REACH_NO_STRING, REACH_STRING };

struct type_rule {
    const struct jfr_field *secrets[MOST_SECRET_FIELDS];
    const struct jfr_field *setting_name; /* NULL unless the type is a setting. */
    bool has_secrets;
    enum reach reach; /* Whether a value has a string in it, or a key to one. */
};

struct pooled_string {
    uint64_t key;
    size_t offset;
};

struct byte_range {
    size_t start, end;
};

struct redactor {
    struct jfr_chunk chunk;
    uint8_t *bytes;          /* The chunk's, to write to. */
    struct type_rule *rules; /* By type number. */
    bool is_changed, saw_secret, saw_pooled_secret, tried_pools;
    int64_t fields_left;
    bool notes_keys;
    struct map used_keys; /* Of the string pool, by harmless fields. */
    VECTOR(struct pooled_string) pooled;
    /* The metadata and the checkpoints that the header leads to, in order and apart. Empty until needed. */
    VECTOR(struct byte_range) sound;
};

static size_t offset_of(const struct redactor *redactor, const struct cursor *in) {
    return (size_t)(in->at - redactor->bytes);
}

static struct cursor fields_of(const struct redactor *redactor, const struct jfr_event *event) {
    return (struct cursor){.at = event->fields.at, .end = redactor->bytes + event->offset + event->size};
}

static void fill(struct redactor *redactor, size_t start, size_t end, uint8_t byte) {
    while (start < end && redactor->bytes[start] == byte) start++;
    if (start >= end) return;
    memset(redactor->bytes + start, byte, end - start);
    redactor->is_changed = true;
}

static int compare_ranges(const void *left, const void *right) {
    const struct byte_range *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static void add_sound_event(struct redactor *redactor, const struct jfr_event *event) {
    if (!VECTOR_PUSH(&redactor->sound, (struct byte_range){event->offset, event->offset + event->size}))
        redactor->chunk.scratch.failed = true;
}

/* A reader finds these through the header, even where a corrupt size makes an event seem to cover them. */
static void find_sound_ranges(struct redactor *redactor) {
    if (redactor->sound.count) return;
    const struct jfr_chunk *chunk = &redactor->chunk;
    struct jfr_event event;
    if (jfr_event_at(chunk, chunk->header.metadata_offset, &event)) add_sound_event(redactor, &event);
    size_t bytes_left = chunk->bytes.size; /* A chain that is longer than the chunk runs in a circle. */
    int64_t offset = (int64_t)chunk->header.checkpoint_offset, delta = 1;
    while (delta && offset >= (int64_t)JFR_HEADER_SIZE && offset < (int64_t)chunk->bytes.size &&
           jfr_event_at(chunk, (size_t)offset, &event) && event.type_id == JFR_CHECKPOINT_TYPE &&
           event.size <= bytes_left) {
        bytes_left -= event.size;
        add_sound_event(redactor, &event);
        jfr_skip_varints(&event.fields, 2);
        delta = (int64_t)jfr_varint(&event.fields);
        offset = clamped_add(offset, delta);
    }
    VECTOR_SORT(&redactor->sound, compare_ranges);
    for (size_t i = 1; i < redactor->sound.count; i++)
        redactor->sound.items[i - 1].end =
            MIN(redactor->sound.items[i - 1].end, redactor->sound.items[i].start);
}

/* Zeroes bytes that cannot be parsed, but none that a reader still needs. */
static void erase(struct redactor *redactor, size_t start, size_t end) {
    find_sound_ranges(redactor);
    const struct byte_range *sound = redactor->sound.items;
    size_t low = 0, high = redactor->sound.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sound[middle].end <= start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < redactor->sound.count && sound[low].start < end; low++) {
        fill(redactor, start, sound[low].start, 0);
        start = sound[low].end;
    }
    fill(redactor, start, end, 0);
}

/* Each character stays a varint of the same size. */
static void mask_utf16(struct redactor *redactor, size_t start, size_t end) {
    bool starts_character = true;
    for (size_t at = start; at < end; at++) {
        uint8_t continuation = redactor->bytes[at] & 0x80;
        fill(redactor, at, at + 1, continuation | (starts_character ? MASK : 0));
        starts_character = !continuation;
    }
}

/* `in` holds one whole string. */
static void mask_string(struct redactor *redactor, struct cursor in) {
    uint8_t kind = cursor_u8(&in);
    redactor->saw_pooled_secret |= kind == STRING_POOLED;
    if (kind < STRING_UTF8) return;
    redactor->saw_secret |= jfr_varint(&in) > 0;
    size_t start = offset_of(redactor, &in), end = start + cursor_left(&in);
    if (kind == STRING_UTF16)
        mask_utf16(redactor, start, end);
    else
        fill(redactor, start, end, MASK);
}

static bool is_string(const struct jfr_type *type) {
    return type && type->shape == SHAPE_STRING;
}

static void note_key(struct redactor *redactor, uint64_t key) {
    if (redactor->notes_keys && !map_put(&redactor->used_keys, key, 1)) redactor->chunk.scratch.failed = true;
}

static void visit_string(struct redactor *redactor, struct cursor *in, bool is_secret) {
    struct cursor string = *in;
    jfr_skip_string(in);
    if (in->failed) return;
    string.end = in->at;
    if (is_secret)
        mask_string(redactor, string);
    else if (cursor_u8(&string) == STRING_POOLED)
        note_key(redactor, jfr_varint(&string));
}

/* A type may declare thousands of fields that take no bytes. Past the chunk's allowance, values count as
 * corrupt. */
static void spend_on_fields(struct redactor *redactor, struct cursor *in, const struct jfr_type *type) {
    redactor->fields_left -= (int64_t)type->field_count;
    if (redactor->fields_left < 0) cursor_fail(in);
}

/* NOLINTBEGIN(misc-no-recursion): a readable type nests no deeper than JFR_DEEPEST_STRUCT. */

static bool type_reaches_string(struct redactor *redactor, const struct jfr_type *type);

static bool field_reaches_string(struct redactor *redactor, const struct jfr_field *field) {
    return is_string(field->type) ||
           (field->item_shape == SHAPE_STRUCT && type_reaches_string(redactor, field->type));
}

static bool type_reaches_string(struct redactor *redactor, const struct jfr_type *type) {
    if (!type || !type->is_readable || type->shape != SHAPE_STRUCT) return is_string(type);
    struct type_rule *rule = &redactor->rules[type->number];
    if (rule->reach == REACH_UNKNOWN) {
        rule->reach = REACH_NO_STRING;
        for (size_t i = 0; i < type->field_count; i++)
            if (field_reaches_string(redactor, &type->fields[i])) rule->reach = REACH_STRING;
    }
    return rule->reach == REACH_STRING;
}

static void visit_value(struct redactor *redactor, struct cursor *in, const struct jfr_type *type,
                        bool is_secret);

static void visit_field(struct redactor *redactor, struct cursor *in, const struct jfr_field *field,
                        bool is_secret) {
    if (!field_reaches_string(redactor, field)) {
        jfr_skip_field(in, field);
        return;
    }
    /* Each item takes a byte at least, so the cursor ends a count that is too large. */
    for (uint64_t left = field->shape == SHAPE_ARRAY ? jfr_varint(in) : 1; left && !in->failed; left--) {
        if (field->item_shape != SHAPE_KEY) {
            visit_value(redactor, in, field->type, is_secret);
            continue;
        }
        uint64_t key = jfr_varint(in);
        redactor->saw_pooled_secret |= is_secret;
        if (!is_secret) note_key(redactor, key);
    }
}

static void visit_value(struct redactor *redactor, struct cursor *in, const struct jfr_type *type,
                        bool is_secret) {
    if (is_string(type)) {
        visit_string(redactor, in, is_secret);
    } else if (type_reaches_string(redactor, type)) {
        spend_on_fields(redactor, in, type);
        for (size_t i = 0; i < type->field_count && !in->failed; i++)
            visit_field(redactor, in, &type->fields[i], is_secret);
    } else {
        jfr_skip_value(in, type);
    }
}

/* NOLINTEND(misc-no-recursion) */

/* The pools are indexed only for a chunk that needs them, since that is much of the work of reading it. */
static struct slice text_at(struct redactor *redactor, const struct jfr_field *field, struct cursor in) {
    uint64_t raw = field->shape == SHAPE_KEY ? jfr_varint(&in) : offset_of(redactor, &in);
    bool is_pooled = field->shape == SHAPE_KEY || cursor_u8(&in) == STRING_POOLED;
    if (is_pooled && !redactor->tried_pools) {
        struct error ignored; /* Reading the chunk reports it. */
        redactor->tried_pools = true;
        jfr_pools_index(&redactor->chunk, 0, &ignored);
    }
    return jfr_field_text(&redactor->chunk, field, raw);
}

static bool setting_is_harmless(struct slice name, struct slice value) {
    int64_t number;
    if (slice_is(value, "true") || slice_is(value, "false")) return true;
    for (size_t i = 0; i < COUNT_OF(harmless_settings); i++)
        if (slice_is(name, harmless_settings[i])) return true;
    return text_parse_integer(value, &number) || duration_parse(value, &number);
}

static bool names_secret(const struct type_rule *rule, const struct jfr_field *field) {
    for (size_t i = 0; i < MOST_SECRET_FIELDS; i++)
        if (rule->secrets[i] == field) return true;
    return false;
}

static void visit_event(struct redactor *redactor, const struct jfr_event *event,
                        const struct jfr_type *type) {
    const struct type_rule *rule = &redactor->rules[type->number];
    struct cursor in = fields_of(redactor, event);
    struct slice name = {0};
    spend_on_fields(redactor, &in, type);
    for (size_t i = 0; i < type->field_count && !in.failed; i++) {
        const struct jfr_field *field = &type->fields[i];
        bool is_secret = names_secret(rule, field);
        if (field == rule->setting_name) name = text_at(redactor, field, in);
        if (is_secret && rule->setting_name)
            is_secret = !setting_is_harmless(name, text_at(redactor, field, in));
        visit_field(redactor, &in, field, is_secret);
    }
    if (in.failed && rule->has_secrets)
        erase(redactor, offset_of(redactor, &event->fields), event->offset + event->size);
}

static bool is_chosen(const struct jfr_options *options, const struct jfr_chunk *chunk,
                      const struct jfr_type *type, const char *field) {
    for (size_t i = 0; i < options->event_count; i++) {
        const struct jfr_event_choice *choice = &options->events[i];
        if (jfr_type_named(chunk->metadata, slice_of(choice->name)) != type) continue;
        for (size_t k = 0; k < choice->attribute_count; k++)
            if (strcmp(choice->attributes[k], field) == 0) return true;
    }
    return false;
}

/* Gives the number of events that may hold secrets, and moves `first` back to the earliest. */
static size_t assign_rules(struct redactor *redactor, const struct jfr_options *options, size_t *first) {
    const struct jfr_chunk *chunk = &redactor->chunk;
    size_t events = 0;
    for (const struct secret_type *known = secret_types; known < secret_types + COUNT_OF(secret_types);
         known++) {
        const struct jfr_type *type = jfr_type_named(chunk->metadata, slice_of(known->name));
        const struct type_use *use = type ? &chunk->uses[type->number] : NULL;
        if (!use || !use->events || (known->only_from_jdk && chunk->metadata->producer != PRODUCER_JDK))
            continue;
        struct type_rule *rule = &redactor->rules[type->number];
        rule->has_secrets = true;
        rule->setting_name = known->is_setting ? jfr_field_named(type, "name") : NULL;
        for (size_t i = 0; i < MOST_SECRET_FIELDS && known->fields[i]; i++)
            if (!is_chosen(options, chunk, type, known->fields[i]))
                rule->secrets[i] = jfr_field_named(type, known->fields[i]);
        events += use->events;
        *first = MIN(*first, use->first_event);
    }
    return events;
}

static void mask_secret_events(struct redactor *redactor, const struct jfr_options *options) {
    const struct jfr_chunk *chunk = &redactor->chunk;
    size_t offset = chunk->events_end, left = assign_rules(redactor, options, &offset);
    for (struct jfr_event event; left && jfr_event_at(chunk, offset, &event); offset += event.size) {
        const struct jfr_type *type = jfr_type_by_id(chunk->metadata, event.type_id);
        if (event.type_id <= JFR_CHECKPOINT_TYPE || !type || !redactor->rules[type->number].has_secrets)
            continue;
        visit_event(redactor, &event, type);
        left--;
    }
}

/* False if the pool is corrupt, with `sound_end` at the end of its last sound entry. */
static bool visit_pool(struct redactor *redactor, struct cursor *in, size_t *sound_end) {
    const struct jfr_type *type = jfr_type_by_id(redactor->chunk.metadata, jfr_varint(in));
    for (uint64_t left = jfr_varint(in); left && !in->failed; left--) {
        *sound_end = offset_of(redactor, in);
        struct pooled_string entry = {.key = jfr_varint(in)};
        entry.offset = offset_of(redactor, in);
        visit_value(redactor, in, type, false);
        if (is_string(type) && !in->failed && !VECTOR_PUSH(&redactor->pooled, entry))
            redactor->chunk.scratch.failed = true;
    }
    if (!in->failed) *sound_end = offset_of(redactor, in);
    return !in->failed;
}

static void visit_checkpoint(struct redactor *redactor, const struct jfr_event *event) {
    struct cursor in = fields_of(redactor, event);
    jfr_skip_varints(&in, 3);
    cursor_u8(&in);
    uint64_t pools = jfr_varint(&in);
    size_t sound_end = offset_of(redactor, &in);
    while (pools && visit_pool(redactor, &in, &sound_end)) pools--;
    /* No string starts with this byte, so a reader still finds the pool corrupt. */
    fill(redactor, sound_end, event->offset + event->size, UINT8_MAX);
}

static void visit_checkpoints(struct redactor *redactor) {
    find_sound_ranges(redactor);
    VECTOR_EACH(range, &redactor->sound) {
        struct jfr_event event;
        if (jfr_event_at(&redactor->chunk, range->start, &event) && event.type_id == JFR_CHECKPOINT_TYPE)
            visit_checkpoint(redactor, &event);
    }
}

/* A checkpoint that the header does not lead to is erased, like an event of an undeclared type. A corrupt
 * event keeps its size and type, which the report of the damage quotes. */
static void visit_all_events(struct redactor *redactor) {
    const struct jfr_chunk *chunk = &redactor->chunk;
    struct jfr_event event;
    for (size_t offset = JFR_HEADER_SIZE; offset < chunk->bytes.size; offset += event.size) {
        if (!jfr_event_at(chunk, offset, &event)) {
            erase(redactor, offset_of(redactor, &event.fields), chunk->bytes.size);
            return;
        }
        const struct jfr_type *type = jfr_type_by_id(chunk->metadata, event.type_id);
        if (event.type_id == JFR_METADATA_TYPE) continue;
        if (event.type_id == JFR_CHECKPOINT_TYPE || !type)
            erase(redactor, offset_of(redactor, &event.fields), offset + event.size);
        else if (type_reaches_string(redactor, type))
            visit_event(redactor, &event, type);
    }
}

static void mask_pool_and_damage(struct redactor *redactor) {
    redactor->notes_keys = true;
    visit_all_events(redactor);
    visit_checkpoints(redactor);
    VECTOR_EACH(entry, &redactor->pooled) {
        struct cursor in = jfr_chunk_cursor(&redactor->chunk, entry->offset);
        if (!map_get(&redactor->used_keys, entry->key)) visit_string(redactor, &in, true);
    }
}

static bool mask_chunk(struct redactor *redactor, const struct jfr_options *options) {
    struct jfr_chunk *chunk = &redactor->chunk;
    redactor->rules = ARENA_NEW(&chunk->scratch, struct type_rule, chunk->metadata->type_count);
    if (!redactor->rules) return false;
    redactor->fields_left = (int64_t)(FIELDS_A_BYTE * chunk->bytes.size);
    mask_secret_events(redactor, options);
    /* A JDK may write a string to its pool before the event that uses it. */
    bool may_pool_secrets =
        redactor->saw_pooled_secret || (redactor->saw_secret && chunk->metadata->producer == PRODUCER_JDK);
    if (may_pool_secrets || chunk->undeclared_events || chunk->events_end < chunk->bytes.size)
        mask_pool_and_damage(redactor);
    return !chunk->scratch.failed;
}

/* The receiver's own limit on the metadata's depth applies when the chunk is read. */
static bool open_chunk(struct jfr_chunk *chunk, struct jfr_reader *reader, struct slice bytes,
                       struct error *err) {
    return jfr_chunk_open(chunk, reader, bytes, SIZE_MAX, err);
}

bool jfr_redact(struct jfr_reader *reader, const struct jfr_options *options, uint8_t *recording, size_t size,
                struct jfr_redaction *result, struct error *err) {
    *result = (struct jfr_redaction){0};
    struct jfr_walk walk = {.rest = slice_from(recording, size)};
    bool has_memory = true;
    for (struct slice bytes; has_memory && jfr_walk_next(&walk, &bytes);) {
        struct redactor redactor = {.bytes = recording + walk.chunk_offset};
        struct error why;
        bool is_open = open_chunk(&redactor.chunk, reader, bytes, &why);
        has_memory = is_open ? mask_chunk(&redactor, options) : why.kind != ERROR_SYSTEM;
        result->is_changed |= redactor.is_changed;
        result->has_unreadable |= !is_open;
        jfr_chunk_close(&redactor.chunk);
        map_free(&redactor.used_keys);
        VECTOR_FREE(&redactor.pooled);
        VECTOR_FREE(&redactor.sound);
    }
    result->has_unreadable |= walk.faults > 0;
    return has_memory || error_no_memory(err);
}

void jfr_append_readable(struct jfr_reader *reader, struct slice recording, struct buffer *out) {
    struct jfr_walk walk = {.rest = recording};
    for (struct slice bytes; jfr_walk_next(&walk, &bytes);) {
        struct jfr_chunk chunk;
        struct error why;
        if (open_chunk(&chunk, reader, bytes, &why))
            buffer_append(out, bytes);
        else
            out->failed |= why.kind == ERROR_SYSTEM;
        jfr_chunk_close(&chunk);
    }
}
