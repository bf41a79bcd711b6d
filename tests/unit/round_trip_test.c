/* Seeded property tests: a random batch, written and read again, has the same stacks, values, labels and
 * links. */
#include "unit.h"

#include "base/clock.h"
#include "base/hash.h"
#include "formats/otlp/json.h"
#include "formats/otlp/profiles_read.h"
#include "formats/otlp/profiles_write.h"
#include "formats/pprof/pprof_read.h"
#include "formats/pprof/pprof_write.h"

#include <inttypes.h>

#define SEEDS 150
#define BUILD_ID_KEY "process.executable.build_id.gnu"

enum format { PPROF, OTLP, OTLP_JSON };

struct maker {
    struct dictionary *dictionary;
    enum format format;
    uint64_t random;
};

static uint32_t below(struct maker *maker, uint64_t bound) {
    return (uint32_t)random_below(&maker->random, bound);
}

/* Of any width. */
static int64_t any_number(struct maker *maker) {
    uint64_t bits = next_random(&maker->random);
    return 1 + (int64_t)(bits >> (10 + below(maker, 54)));
}

static uint32_t any_string(struct maker *maker) {
    static const char *const stems[] = {"a.B.run", "\"</script>\\\n", "\xe6\x97\xa5\xf0\x9f\x98\x80.x",
                                        "std::vector<int>::at", " "};
    struct buffer text = {0};
    buffer_text(&text, stems[below(maker, COUNT_OF(stems))]);
    for (uint32_t i = below(maker, 20) ? below(maker, 4) : 200; i > 0; i--)
        buffer_byte(&text, (uint8_t)('0' + below(maker, 4)));
    uint32_t string = dictionary_add_string(maker->dictionary, buffer_slice(&text));
    buffer_free(&text);
    return string;
}

static struct slice any_text(struct maker *maker) {
    return dictionary_string(maker->dictionary, any_string(maker));
}

/* A pprof label is text or a whole number. */
static uint32_t any_list(struct maker *maker) {
    uint32_t list = 0;
    for (uint32_t i = below(maker, 4); i > 0; i--) {
        struct slice text = any_text(maker), key = any_text(maker);
        const struct value values[] = {value_string(text),
                                       value_int(-any_number(maker)),
                                       value_double(1.0 / (1 + below(maker, 9))),
                                       value_bool(below(maker, 2)),
                                       {.kind = VALUE_ENCODED, .text = SLICE("\x2a\x04\x0a\x02\x18\x07")}};
        struct value value = values[below(maker, maker->format == PPROF ? 2 : COUNT_OF(values))];
        list = dictionary_list_with(
            maker->dictionary, list,
            dictionary_add_attribute(maker->dictionary, key, value,
                                     value.kind == VALUE_INT ? SLICE("bytes") : SLICE("")));
    }
    return list;
}

static uint32_t any_mapping(struct maker *maker) {
    struct mapping mapping = {.start = below(maker, 3),
                              .limit = UINT64_MAX,
                              .file_offset = below(maker, 3),
                              .file = any_string(maker)};
    uint32_t build_id = dictionary_add_attribute(maker->dictionary, SLICE(BUILD_ID_KEY),
                                                 value_string(any_text(maker)), SLICE(""));
    mapping.attributes = dictionary_list_with(maker->dictionary, 0, build_id);
    return dictionary_add_mapping(maker->dictionary, &mapping);
}

static uint32_t any_stack(struct maker *maker) {
    uint32_t frames[400];
    size_t depth = 0;
    for (uint32_t places = 1 + below(maker, below(maker, 20) ? 5 : 130); places > 0; places--) {
        struct location location = {.kind = below(maker, FRAME_KIND_COUNT)};
        if (!below(maker, 3)) location.address = next_random(&maker->random) | 1;
        if (location.address) location.mapping = any_mapping(maker);
        if (!below(maker, 6)) location.attributes = any_list(maker);
        bool is_bare = location.address && below(maker, 2);
        for (uint32_t lines = is_bare || below(maker, 4) ? 1 : 3; lines > 0; lines--) {
            struct function function = {.name = any_string(maker), .start_line = (int32_t)below(maker, 3)};
            if (below(maker, 2)) function.file = any_string(maker);
            if (!below(maker, 4))
                function.system_name = dictionary_add_string(maker->dictionary, SLICE("_Z3run"));
            location.function = is_bare ? 0 : dictionary_add_function(maker->dictionary, &function);
            location.line = is_bare ? 0 : (int32_t)below(maker, 300);
            location.continues = lines > 1;
            frames[depth++] = dictionary_add_location(maker->dictionary, &location);
        }
    }
    return dictionary_add_stack(maker->dictionary, frames, depth);
}

static struct sample any_sample(struct maker *maker) {
    struct sample sample = {.stack = any_stack(maker), .attributes = any_list(maker)};
    struct thread thread = {.name = any_string(maker), .java_id = below(maker, 3)};
    struct link link = {.trace_id = {[15] = (uint8_t)below(maker, 3)},
                        .span_id = {(uint8_t)(1 + below(maker, 255))}};
    if (below(maker, 2)) sample.thread = dictionary_add_thread(maker->dictionary, &thread);
    if (below(maker, 2)) sample.link = dictionary_add_link(maker->dictionary, &link);
    return sample;
}

static struct batch *any_batch(uint64_t seed, enum format format) {
    struct batch *batch = batch_new();
    struct maker maker = {&batch->dictionary, format, seed};
    batch_widen_window(batch, 1700000000 * NS_PER_S, 1700000010 * NS_PER_S);
    for (uint32_t profiles = format == PPROF ? 1 : 1 + below(&maker, 3); profiles > 0; profiles--) {
        struct profile *profile =
            batch_add_profile(batch, batch_profile_type(batch, below(&maker, PROFILE_CPU_COUNTER)));
        profile->period = any_number(&maker);
        profile->type.attributes = format == PPROF ? 0 : any_list(&maker);
        bool timed = below(&maker, 4);
        struct sample sample = any_sample(&maker);
        for (uint32_t rows = 1 + below(&maker, 30); rows > 0; rows--) {
            sample.time_ns = timed ? batch->start_ns + below(&maker, NS_PER_S) : 0;
            sample.value = any_number(&maker);
            sample.count = 1 + below(&maker, 5);
            batch_add_sample(batch, profile, sample);
            if (below(&maker, 3)) sample = any_sample(&maker);
        }
    }
    return batch;
}

static uint64_t hash_text(uint64_t hash, const struct dictionary *dictionary, uint32_t string) {
    return hash_pair(hash, hash_bytes(dictionary_string(dictionary, string)));
}

static uint64_t hash_list(uint64_t hash, const struct dictionary *dictionary, uint32_t list) {
    struct indices members = dictionary_attribute_list(dictionary, list);
    for (size_t i = 0; i < members.count; i++) {
        const struct attribute *attribute = &dictionary->attributes.items[members.items[i]];
        hash += hash_text(hash_text(value_hash(attribute->value), dictionary, attribute->key), dictionary,
                          attribute->unit);
    }
    return hash_pair(hash, members.count);
}

static uint64_t hash_frame(uint64_t hash, const struct dictionary *dictionary, uint32_t index,
                           enum format format) {
    const struct location *location = &dictionary->locations.items[index];
    const struct function *function = dictionary_function_at(dictionary, index);
    const struct mapping *mapping = &dictionary->mappings.items[location->mapping];
    const uint64_t numbers[] = {
        location->address, (uint64_t)location->line, location->continues, (uint64_t)function->start_line,
        mapping->start,    mapping->limit,           mapping->file_offset};
    const uint32_t strings[] = {function->name, function->system_name, function->file, mapping->file};
    hash = hash_list(hash_pair(hash, hash_bytes(slice_from(numbers, sizeof numbers))), dictionary,
                     mapping->attributes);
    for (size_t i = 0; i < COUNT_OF(strings); i++) hash = hash_text(hash, dictionary, strings[i]);
    return format == PPROF ? hash
                           : hash_list(hash_pair(hash, location->kind), dictionary, location->attributes);
}

/* The sum of each row's value times a hash of all else that the format can hold. Neither the order of rows
 * nor adding up those that are alike changes it. OTLP has no counts; pprof has no times, frame kinds or frame
 * attributes. */
static uint64_t fingerprint(const struct batch *batch, enum format format) {
    const struct dictionary *dictionary = &batch->dictionary;
    uint64_t sum = 0;
    VECTOR_EACH(each, &batch->profiles) {
        const struct profile *profile = *each;
        const int64_t heading[] = {profile->type.kind, profile->period, profile->start_ns, profile->end_ns};
        uint64_t shared =
            hash_list(hash_bytes(slice_from(heading, sizeof heading)), dictionary, profile->type.attributes);
        shared = hash_text(hash_text(shared, dictionary, profile->type.period_type), dictionary,
                           profile->type.period_unit);
        VECTOR_EACH(sample, &profile->samples) {
            const struct thread *thread = &dictionary->threads.items[sample->thread];
            uint64_t hash =
                hash_list(hash_text(hash_pair(shared, (uint64_t)thread->java_id), dictionary, thread->name),
                          dictionary, sample->attributes);
            hash = hash_pair(
                hash, hash_bytes(slice_from(&dictionary->links.items[sample->link], sizeof(struct link))));
            struct indices frames = dictionary_stack(dictionary, sample->stack);
            for (size_t i = 0; i < frames.count; i++)
                hash = hash_frame(hash, dictionary, frames.items[i], format);
            sum += (uint64_t)sample->value *
                   (hash_pair(hash, format == PPROF ? 0 : (uint64_t)sample->time_ns) | 1);
            if (format == PPROF && profile->type.kind != PROFILE_EXCEPTION)
                sum += (uint64_t)sample->count * hash;
        }
    }
    return sum;
}

static struct buffer written(const struct batch *batch, enum format format) {
    static const struct pprof_options everything = {
        .rows = {0, SIZE_MAX}, .threads = true, .attributes = true, .links = true};
    struct buffer bytes = {0}, json = {0};
    struct error err;
    assert_ok(format == PPROF ? pprof_write(batch, batch->profiles.items[0], &everything, &bytes, NULL, &err)
                              : otlp_profiles_write(NULL, batch, SAMPLE_RANGE_ALL, &bytes, &err),
              &err);
    if (format != OTLP_JSON) return bytes;
    assert_ok(otlp_to_json(OTLP_PROFILES_REQUEST, buffer_slice(&bytes), &json, &err), &err);
    buffer_free(&bytes);
    return json;
}

/* NULL if it is refused. What we write must never need the choice of a numbering, so this makes the wrong
 * one. */
static struct batch *read_back(struct slice bytes, enum format format, struct error *err) {
    struct batch *batch = NULL;
    if (format == PPROF) return pprof_read(bytes, NULL, &batch, err) ? batch : NULL;
    struct buffer protobuf = {0};
    struct otlp_profiles profiles = {0};
    if ((format == OTLP || otlp_from_json(OTLP_PROFILES_REQUEST, bytes, &protobuf, err)) &&
        otlp_profiles_read(format == OTLP ? bytes : buffer_slice(&protobuf), OTLP_NUMBERING_OLDER, &profiles,
                           err) &&
        profiles.parts.count)
        batch = batch_retain(profiles.parts.items->batch);
    otlp_profiles_free(&profiles);
    buffer_free(&protobuf);
    return batch;
}

static void a_batch_comes_back_the_same(void **state) {
    (void)state;
    for (enum format format = PPROF; format <= OTLP_JSON; format++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            struct error err = {0};
            struct batch *batch = any_batch(seed, format);
            struct buffer bytes = written(batch, format);
            struct batch *again = read_back(buffer_slice(&bytes), format, &err);
            buffer_free(&bytes);
            if (!again || fingerprint(again, format) != fingerprint(batch, format))
                fail_msg("format %d, seed %" PRIu64 ": %s", format, seed, err.text);
            batch->profiles.items[0]->samples.items->stack = 0;
            assert_true(again && fingerprint(again, format) != fingerprint(batch, format));
            batch_release(again);
            batch_release(batch);
        }
    }
}

/* Whatever is still accepted must be sound enough to be written again. */
static void changed_or_cut_bytes_never_crash(void **state) {
    (void)state;
    size_t accepted = 0, refused = 0;
    for (uint64_t seed = 0; seed < 30; seed++) {
        enum format format = seed % 3;
        struct batch *batch = any_batch(seed, format);
        struct buffer bytes = written(batch, format);
        uint64_t random = seed;
        for (int round = 0; round < 100; round++) {
            size_t size = round % 10 ? bytes.size : 1 + random_below(&random, bytes.size),
                   at = random_below(&random, size);
            uint8_t *changed = malloc(size); /* Of that very size, so that ASan sees a read past its end. */
            if (!changed) abort();
            memcpy(changed, bytes.data, size);
            changed[at] = (uint8_t)next_random(&random);
            struct error err;
            struct batch *again = read_back(slice_from(changed, size), format, &err);
            free(changed);
            *(again ? &accepted : &refused) += 1;
            struct buffer out = again ? written(again, OTLP_JSON) : (struct buffer){0};
            buffer_free(&out);
            batch_release(again);
        }
        buffer_free(&bytes);
        batch_release(batch);
    }
    assert_true(accepted > 100 && refused > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_comes_back_the_same),
        cmocka_unit_test(changed_or_cut_bytes_never_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
