#include "formats/jfr/chunk.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define MOST_CACHED_METADATA 64
#define MOST_CACHED_BYTES (8 * MIB)

/* All JVMs with the same recorder declare the same types, so a few entries serve a fleet. */
struct jfr_reader {
    struct jfr_metadata *cached[MOST_CACHED_METADATA]; /* The last used is first. */
    size_t count;
};

struct jfr_reader *jfr_reader_new(void) {
    return calloc(1, sizeof(struct jfr_reader));
}

void jfr_reader_free(struct jfr_reader *reader) {
    for (size_t i = 0; reader && i < reader->count; i++) jfr_metadata_free(reader->cached[i]);
    free(reader);
}

static void make_room(struct jfr_reader *reader) {
    size_t kept = 0, bytes = 0;
    while (kept < MIN(reader->count, (size_t)MOST_CACHED_METADATA - 1) &&
           (bytes += reader->cached[kept]->arena.size) <= MOST_CACHED_BYTES)
        kept++;
    while (reader->count > kept) jfr_metadata_free(reader->cached[--reader->count]);
}

static struct jfr_metadata *cached_metadata(struct jfr_reader *reader, struct slice source, size_t max_depth,
                                            struct error *err) {
    size_t at = 0;
    while (at < reader->count &&
           !(reader->cached[at]->depth <= max_depth && slice_equal(reader->cached[at]->source, source)))
        at++;
    struct jfr_metadata *found =
        at < reader->count ? reader->cached[at] : jfr_metadata_parse(source, max_depth, err);
    if (!found) return NULL;
    if (at == reader->count) {
        make_room(reader);
        at = reader->count++;
    }
    for (; at > 0; at--) reader->cached[at] = reader->cached[at - 1];
    reader->cached[0] = found;
    return found;
}

static bool load_metadata(struct jfr_chunk *chunk, struct jfr_reader *reader, size_t max_depth,
                          struct error *err) {
    struct jfr_event event;
    if (jfr_event_at(chunk, chunk->header.metadata_offset, &event) && event.type_id == JFR_METADATA_TYPE) {
        /* Its start, duration and ID differ from chunk to chunk, or fail to. */
        event.fields.end = chunk->bytes.data + event.offset + event.size;
        jfr_skip_varints(&event.fields, 3);
        chunk->metadata =
            cached_metadata(reader, slice_from(event.fields.at, cursor_left(&event.fields)), max_depth, err);
        if (chunk->metadata) return true;
    } else {
        error_set(err, ERROR_INPUT, "the chunk is corrupt: there is no metadata at its byte %" PRIu64,
                  chunk->header.metadata_offset);
    }
    return !chunk->header.has_varints && error_set(err, ERROR_INPUT,
                                                   "the chunk has fixed-width integers, which are not "
                                                   "supported; record with compressed integers, the default");
}

void jfr_chunk_note_damage(struct jfr_chunk *chunk, const char *format, ...) {
    if (chunk->is_damaged) return;
    chunk->is_damaged = true;
    chunk->damage.kind = ERROR_DAMAGED;
    va_list args;
    va_start(args, format);
    vsnprintf(chunk->damage.text, sizeof chunk->damage.text, format, args);
    va_end(args);
}

void jfr_chunk_note_bad_event(struct jfr_chunk *chunk, size_t offset) {
    if (!chunk->bad_events++) chunk->first_bad_event = offset;
}

static void count_events(struct jfr_chunk *chunk) {
    size_t offset = JFR_HEADER_SIZE;
    for (struct jfr_event event; offset < chunk->bytes.size; offset += event.size) {
        if (UNLIKELY(!jfr_event_at(chunk, offset, &event))) {
            jfr_chunk_note_damage(chunk,
                                  "the event at byte %zu of the chunk has size %zu%s, so the %zu bytes from "
                                  "there on are lost",
                                  offset, event.size,
                                  event.size > chunk->bytes.size - offset ? ", past the chunk's end" : "",
                                  chunk->bytes.size - offset);
            break;
        }
        if (event.type_id <= JFR_CHECKPOINT_TYPE) continue;
        const struct jfr_type *type = jfr_type_by_id(chunk->metadata, event.type_id);
        if (UNLIKELY(!type)) {
            chunk->undeclared_events++;
            continue;
        }
        struct type_use *use = &chunk->uses[type->number];
        if (!use->events++) use->first_event = (uint32_t)offset;
        use->event_bytes += (uint32_t)event.size;
    }
    chunk->events_end = offset;
}

bool jfr_chunk_open(struct jfr_chunk *chunk, struct jfr_reader *reader, struct slice bytes,
                    size_t max_metadata_depth, struct error *err) {
    *chunk = (struct jfr_chunk){.bytes = bytes, .text_budget = (int64_t)(4 * MIB + 32 * bytes.size)};
    if (!jfr_header_read(bytes, &chunk->header, err)) return false;
    if (chunk->header.size != bytes.size)
        return error_set(err, ERROR_INPUT, "the chunk has %zu bytes where its header says %" PRIu64,
                         bytes.size, chunk->header.size);
    if (!load_metadata(chunk, reader,
                       max_metadata_depth ? max_metadata_depth : JFR_DEFAULT_MAX_METADATA_DEPTH, err))
        return false;
    chunk->uses = ARENA_NEW(&chunk->scratch, struct type_use, chunk->metadata->type_count);
    if (!chunk->uses) return error_no_memory(err);
    count_events(chunk);
    /* A JDK that crashes may write an event before its type. That is a loss, but the chunk is as it was made.
     */
    if (chunk->undeclared_events && chunk->metadata->producer != PRODUCER_JDK)
        jfr_chunk_note_damage(chunk,
                              "%zu events are of types that the chunk does not declare, and were skipped",
                              chunk->undeclared_events);
    if (!chunk->header.finished)
        jfr_chunk_note_damage(chunk,
                              "the chunk was never finished; it was read up to its last flush, at %s, and "
                              "later events are lost",
                              time_text(clamped_add(chunk->header.start_ns, chunk->header.duration_ns)).text);
    return true;
}

void jfr_chunk_close(struct jfr_chunk *chunk) {
    map_free(&chunk->decoded);
    arena_free(&chunk->scratch);
}

bool jfr_chunk_check(struct jfr_chunk *chunk, struct error *err) {
    if (chunk->scratch.failed) return error_no_memory(err);
    if (chunk->text_budget < 0)
        return error_set(err, ERROR_TOO_LARGE,
                         "the chunk's names and labels come to more than 32 times its size");
    if (chunk->bad_events)
        jfr_chunk_note_damage(chunk, "%zu corrupt events were skipped, the first at byte %zu of the chunk",
                              chunk->bad_events, chunk->first_bad_event);
    if (chunk->is_damaged) *err = chunk->damage;
    return !chunk->is_damaged;
}

size_t jfr_count_events(const struct jfr_chunk *chunk, const char *type_name) {
    const struct jfr_type *type = type_name ? jfr_type_named(chunk->metadata, slice_of(type_name)) : NULL;
    return type ? chunk->uses[type->number].events : 0;
}

bool jfr_events_next(struct jfr_chunk *chunk, struct jfr_events_of *events) {
    const struct type_use *use = events->type ? &chunk->uses[events->type->number] : NULL;
    if (!use || !use->events) return false;
    if (!events->seen) events->offset = use->first_event;
    events->plan = jfr_chunk_plan(chunk, events->type);
    struct jfr_event event;
    while (events->plan && events->seen < use->events && jfr_event_at(chunk, events->offset, &event)) {
        events->offset += event.size;
        if (event.type_id != events->type->id) continue;
        events->seen++;
        if (jfr_event_read(chunk, &event, events->plan, events->slots)) return true;
    }
    return false;
}

double jfr_real(const struct jfr_field *field, uint64_t raw) {
    union {
        uint64_t bits;
        float single;
        double wide;
    } number = {.bits = raw};
    return field->shape == SHAPE_FLOAT    ? number.single
           : field->shape == SHAPE_DOUBLE ? number.wide
                                          : (double)(int64_t)raw;
}

static int64_t cut_to_width(const struct jfr_field *field, uint64_t raw) {
    switch (field->shape) {
    case SHAPE_LONG: return (int64_t)raw;
    case SHAPE_INT: return field->is_unsigned ? (int64_t)(uint32_t)raw : (int32_t)raw;
    case SHAPE_SHORT: return field->is_unsigned ? (int64_t)(uint16_t)raw : (int16_t)raw;
    case SHAPE_CHAR: return (uint16_t)raw;
    case SHAPE_BYTE: return field->is_unsigned ? (int64_t)(uint8_t)raw : (int8_t)raw;
    case SHAPE_BOOLEAN: return raw != 0;
    case SHAPE_FLOAT:
    case SHAPE_DOUBLE: return clamp_to_integer(round(jfr_real(field, raw)));
    default: return 0;
    }
}

int64_t jfr_convert_number(const struct jfr_chunk *chunk, const struct jfr_field *field, uint64_t raw) {
    int64_t value = cut_to_width(field, raw);
    if (field->shape == SHAPE_LONG && field->is_timestamp && field->time_unit_ns == JFR_UNIT_TICKS)
        return jfr_epoch_ns(&chunk->header, raw);
    if (!field->time_unit_ns) return value;
    /* The JDK's mark for a time span that is not there, such as a park's missing timeout. */
    if (value == INT64_MIN) return 0;
    if (field->time_unit_ns != JFR_UNIT_TICKS) return clamped_multiply(value, field->time_unit_ns);
    return field->is_timestamp ? jfr_epoch_ns(&chunk->header, (uint64_t)value)
                               : jfr_ticks_to_ns(&chunk->header, value);
}

int64_t jfr_event_end_ns(const struct jfr_chunk *chunk, const struct jfr_plan *plan, const uint64_t *slots) {
    const struct jfr_field *start = plan->fields[SLOT_TIME], *duration = plan->fields[SLOT_DURATION];
    /* Added as ticks, an end rounds as a sample at that tick does. */
    if (start && duration && start->time_unit_ns == JFR_UNIT_TICKS &&
        duration->time_unit_ns == JFR_UNIT_TICKS)
        return jfr_epoch_ns(&chunk->header, slots[SLOT_TIME] + slots[SLOT_DURATION]);
    return clamped_add(jfr_event_time_ns(chunk, plan, slots), jfr_number(chunk, plan, slots, SLOT_DURATION));
}

bool jfr_verify(struct jfr_reader *reader, struct slice bytes, struct error *err) {
    struct jfr_reader *own = reader ? NULL : jfr_reader_new();
    if (!reader && !own) return error_no_memory(err);
    struct jfr_chunk chunk;
    /* The receiver's own limit on depth applies when the chunk is read. */
    bool ok =
        jfr_chunk_open(&chunk, reader ? reader : own, bytes, SIZE_MAX, err) && jfr_chunk_check(&chunk, err);
    jfr_chunk_close(&chunk);
    jfr_reader_free(own);
    return ok;
}
