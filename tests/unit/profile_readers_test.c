#include "sketch.h"

#include "base/wire.h"
#include "formats/otlp/profiles_read.h"
#include "formats/pprof/pprof_read.h"

/* Stack 1 is main;work. Attribute 1 is a=b. */
#define DICTIONARY                                                                                           \
    "'dictionary':{'stringTable':['','cpu','nanoseconds','main','work','a'],'functionTable':[{},{'"          \
    "nameStrindex':3},{'nameStrindex':4}],"                                                                  \
    "'locationTable':[{},{'lines':[{'functionIndex':1}]},{'lines':[{'functionIndex':2}]}],'stackTable':[{}," \
    "{'locationIndices':[2,1]}],"                                                                            \
    "'attributeTable':[{},{'keyStrindex':5,'value':{'stringValue':'b'}}],'linkTable':[{},{'spanId':'"        \
    "0700000000000000'}]}"
#define CPU "\x0a\x04\x08\x01\x10\x02"
#define ONE_TIME "\x2a\x08\x09\0\0\0\0\0\0\0"

static struct buffer request_around(struct slice profile) {
    struct buffer request = sketch_protobuf(OTLP_PROFILES_REQUEST, "{" DICTIONARY "}");
    size_t group = wire_begin(&request, 1), scope = wire_begin(&request, 2);
    wire_write_bytes(&request, 2, profile);
    wire_end(&request, scope);
    wire_end(&request, group);
    return request;
}

static struct otlp_profiles read_json(const char *json) {
    struct buffer request = sketch_protobuf(OTLP_PROFILES_REQUEST, json);
    struct otlp_profiles profiles = {0};
    struct error err;
    assert_ok(otlp_profiles_read(buffer_slice(&request), OTLP_NUMBERING_CURRENT, &profiles, &err), &err);
    buffer_free(&request);
    return profiles;
}

static void older_field_numbers_are_read_right_and_never_as_empty(void **state) {
    (void)state;
    static const struct {
        struct slice profile;
        const char *if_current, *if_older; /* The second is NULL unless the request fits both. */
    } cases[] = {
        {SLICE(CPU "\x12\x0a\x08\x01\x12\x01\x01\x18\x01\x22\x01\x32"), "cpu main;work 50 span=7 a=b", NULL},
        {SLICE(CPU "\x12\x0a\x08\x01\x12\x01\x32\x1a\x01\x01\x20\x01"), "cpu main;work 50 span=7 a=b", NULL},
        {SLICE(CPU "\x12\x05\x08\x01\x12\x01\x01"), "cpu main;work 1", NULL},
        {SLICE(CPU "\x12\x0f\x08\x01\x12\x01\x32" ONE_TIME), "cpu main;work 50", NULL},
        {SLICE(CPU "\x12\x19\x08\x01\x12\x01\x01" ONE_TIME ONE_TIME),
         "cpu main;work 1 a=b\ncpu main;work 1 a=b", NULL},
        {SLICE(CPU "\x12\x0c\x08\x01" ONE_TIME), "cpu main;work 1", NULL},
        {SLICE(CPU "\x12\x0f\x08\x01\x12\x01\x01" ONE_TIME "\x5a\x01\x63\x62\x01\x01"), "cpu main;work 1",
         NULL},
        {SLICE(CPU "\x12\x0f\x08\x01\x12\x01\x01" ONE_TIME), "cpu main;work 1 a=b", "cpu main;work 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer request = request_around(cases[i].profile);
        for (enum otlp_numbering choice = OTLP_NUMBERING_CURRENT; choice <= OTLP_NUMBERING_OLDER; choice++) {
            struct otlp_profiles profiles = {0};
            struct error err;
            assert_ok(otlp_profiles_read(buffer_slice(&request), choice, &profiles, &err), &err);
            assert_int_equal(profiles.ambiguous, cases[i].if_older != NULL);
            assert_batch(profiles.parts.items->batch,
                         choice && cases[i].if_older ? cases[i].if_older : cases[i].if_current);
            otlp_profiles_free(&profiles);
        }
        buffer_free(&request);
    }
}

static void layouts_that_cannot_be_read_are_refused_by_name(void **state) {
    (void)state;
    struct buffer request = request_around(SLICE(CPU "\x12\x02\x10\x01\x1a\x01\x00"));
    struct otlp_profiles profiles = {0};
    struct error err;
    assert_false(otlp_profiles_read(buffer_slice(&request), OTLP_NUMBERING_CURRENT, &profiles, &err));
    assert_contains(err.text, "OTLP 1.7 or older");
    assert_false(otlp_from_json(
        OTLP_PROFILES_REQUEST,
        SLICE("{\"resourceProfiles\":[{\"scopeProfiles\":[{\"profiles\":[{\"sample\":[]}]}]}]}"), &request,
        &err));
    assert_contains(err.text, "OTLP 1.8 or older");
    buffer_free(&request);
}

static void what_the_ebpf_profiler_sends_keeps_its_frames_and_mappings(void **state) {
    (void)state;
    struct otlp_profiles profiles =
        read_json("{'resourceProfiles':[{'resource':{'attributes':[{'keyStrindex':1,'value':{'"
                  "stringValueStrindex':2}}]},"
                  "'scopeProfiles':[{'scope':{'name':'ebpf'},'profiles':[{'sampleType':{'typeStrindex':3,'"
                  "unitStrindex':4},'timeUnixNano':5,'durationNano':4,"
                  "'samples':[{'stackIndex':1,'attributeIndices':[4],'timestampsUnixNano':[6,7]}]}]}]}],"
                  "'dictionary':{'stringTable':['','service.name','shop','samples','count','/lib/"
                  "libc.so','process.executable.build_id.gnu','profile.frame.type',"
                  "'thread.name','void a.B.inner(a.C)','a.B.outer'],"
                  "'attributeTable':[{},{'keyStrindex':6,'value':{'stringValue':'beef'}},{'keyStrindex':7,'"
                  "value':{'stringValue':'native'}},"
                  "{'keyStrindex':7,'value':{'stringValue':'jvm'}},{'keyStrindex':8,'value':{'"
                  "stringValueStrindex':2}}],"
                  "'mappingTable':[{},{'memoryStart':1,'memoryLimit':9,'fileOffset':3,'filenameStrindex':5,'"
                  "attributeIndices':[1]}],"
                  "'functionTable':[{},{'nameStrindex':9},{'nameStrindex':10}],"
                  "'locationTable':[{},{'mappingIndex':1,'address':255,'attributeIndices':[2]},"
                  "{'lines':[{'functionIndex':1,'line':11},{'functionIndex':2,'line':12}],'attributeIndices':"
                  "[3]}],'stackTable':[{},{'locationIndices':[1,2]}]}}");
    const struct batch *batch = profiles.parts.items->batch;
    const struct dictionary *dictionary = &batch->dictionary;
    assert_resource(profiles.parts.items->resource, "service.name=shop");
    assert_batch(batch, "samples a.B.outer;void a.B.inner(a.C);libc.so+0xff 1 thread=shop\nsamples "
                        "a.B.outer;void a.B.inner(a.C);libc.so+0xff 1 thread=shop");
    assert_true(batch->start_ns == 5 && batch->end_ns == 9 &&
                batch->profiles.items[0]->samples.items[1].time_ns == 7);
    const uint32_t *frames =
        dictionary_stack(dictionary, batch->profiles.items[0]->samples.items->stack).items;
    const struct location *native = &dictionary->locations.items[frames[0]],
                          *inner = &dictionary->locations.items[frames[1]];
    const struct mapping *mapping = &dictionary->mappings.items[native->mapping];
    assert_true(native->kind == FRAME_NATIVE && mapping->start == 1 && mapping->limit == 9 &&
                mapping->file_offset == 3);
    assert_text(
        dictionary_list_get(dictionary, mapping->attributes, SLICE("process.executable.build_id.gnu"))->text,
        "beef");
    assert_true(inner->kind == FRAME_JAVA && inner->continues && inner->line == 11 &&
                !dictionary->locations.items[frames[2]].continues);
    assert_int_equal(dictionary_function_at(dictionary, frames[1])->class_size, strlen("void a.B"));
    otlp_profiles_free(&profiles);
}

static void a_malformed_profile_costs_only_itself(void **state) {
    (void)state;
    static const struct {
        const char *sample, *cause;
    } cases[] = {
        {"'stackIndex':2,'values':[1]", "a table entry that is not there"},
        {"'linkIndex':-1,'values':[1]", "a table entry that is not there"},
        {"'values':[1,2],'timestampsUnixNano':[1]", "differ in number"},
        {"'stackIndex':1", "neither values nor timestamps"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer json = {0};
        buffer_printf(
            &json,
            "{'resourceProfiles':[{'scopeProfiles':[{'profiles':[{'samples':[{'values':[9]},{%s}]},"
            "{'sampleType':{'typeStrindex':1},'samples':[{'stackIndex':1,'values':[2,3]}]}]}]}]," DICTIONARY
            "}",
            cases[i].sample);
        struct buffer request = sketch_protobuf(OTLP_PROFILES_REQUEST, buffer_terminate(&json));
        struct otlp_profiles profiles = {0};
        struct error err;
        assert_false(otlp_profiles_read(buffer_slice(&request), OTLP_NUMBERING_CURRENT, &profiles, &err));
        assert_contains(err.text, cases[i].cause);
        assert_true(err.kind == ERROR_DAMAGED && profiles.rejected == 1);
        assert_batch(profiles.parts.items->batch, "cpu main;work 5");
        otlp_profiles_free(&profiles);
        buffer_free(&request);
        buffer_free(&json);
    }
}

static void profiles_of_one_resource_are_taken_up_to_the_limit(void **state) {
    (void)state;
    struct buffer request = sketch_protobuf(OTLP_PROFILES_REQUEST, "{" DICTIONARY "}");
    size_t group = wire_begin(&request, 1), scope = wire_begin(&request, 2);
    for (size_t i = 0; i <= OTLP_MOST_PROFILES; i++)
        wire_write_bytes(&request, 2, SLICE("\x12\x03\x22\x01\x01"));
    wire_end(&request, scope);
    wire_end(&request, group);
    struct otlp_profiles profiles = {0};
    struct error err;
    assert_false(otlp_profiles_read(buffer_slice(&request), OTLP_NUMBERING_CURRENT, &profiles, &err));
    assert_contains(err.text, "1 profile was rejected: one resource has more profiles than the limit");
    assert_int_equal(profiles.parts.items->batch->profiles.count, OTLP_MOST_PROFILES);
    otlp_profiles_free(&profiles);
    buffer_free(&request);
}

static void a_small_request_cannot_copy_a_large_entry_into_every_resource(void **state) {
    (void)state;
    for (size_t copies = 40; copies <= 60; copies += 20) {
        struct buffer request = {0};
        size_t dictionary = wire_begin(&request, 2);
        wire_write_bytes(&request, 5, SLICE(""));
        size_t string = wire_begin(&request, 5);
        buffer_printf(&request, "%*s", (int)MIB, "");
        wire_end(&request, string);
        wire_end(&request, dictionary);
        for (size_t i = 0; i < copies; i++)
            wire_write_bytes(&request, 1, SLICE("\x12\x0b\x12\x09\x0a\x02\x08\x01\x12\x03\x22\x01\x01"));
        struct otlp_profiles profiles = {0};
        struct error err;
        bool ok = otlp_profiles_read(buffer_slice(&request), OTLP_NUMBERING_CURRENT, &profiles, &err);
        assert_true(copies == 40 ? ok && profiles.parts.count == 40
                                 : !ok && err.kind == ERROR_TOO_LARGE && !profiles.parts.count);
        otlp_profiles_free(&profiles);
        buffer_free(&request);
    }
}

/* One sample of main;work with the values 3 and 30. `strings` begin with two types and their units, and the
 * period's type. */
static struct buffer pprof_with(const char *strings, struct slice labels) {
    struct buffer out = {0};
    buffer_append(&out, SLICE("\x0a\x04\x08\x03\x10\x04\x0a\x04\x08\x05\x10\x06\x5a\x02\x08\x07"
                              "\x2a\x04\x08\x50\x10\x01\x2a\x04\x08\x07\x10\x02"
                              "\x22\x06\x08\x09\x22\x02\x08\x50\x22\x08\x08\x04\x10\x63\x22\x02\x08\x07"));
    size_t sample = wire_begin(&out, 2);
    buffer_append(&out, SLICE("\x08\x04\x08\x09\x12\x02\x03\x1e"));
    buffer_append(&out, labels);
    wire_end(&out, sample);
    buffer_append(&out, SLICE("\x32\x00\x32\x04main\x32\x04work"));
    for (struct slice rest = slice_of(strings); rest.size;)
        wire_write_bytes(&out, 6, slice_split(&rest, ' '));
    return out;
}

static void a_column_of_counts_folds_into_the_column_that_it_counts(void **state) {
    (void)state;
    static const struct {
        const char *strings, *family, *rows;
        enum profile_kind kind;
    } cases[] = {
        {"samples count cpu nanoseconds cpu", "", "cpu main;work 30", PROFILE_CPU},
        {"samples count cycles count cycles", "", "cycles main;work 30", PROFILE_CPU_COUNTER},
        {"contentions count delay nanoseconds mutex", "", "lock main;work 30", PROFILE_LOCK},
        {"contentions count delay nanoseconds block", "block", "park main;work 30", PROFILE_PARK},
        {"malloc_objects count malloc_bytes bytes space", "memory", "malloc_bytes main;work 30",
         PROFILE_NATIVE_ALLOC},
        {"samples count cpu nanoseconds cpu", "process_cpu", "samples main;work 3\ncpu main;work 30",
         PROFILE_OTHER},
        {"contentions count delay nanoseconds contentions", "mutex",
         "contentions main;work 3\ndelay main;work 30", PROFILE_OTHER},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer bytes = pprof_with(cases[i].strings, SLICE(""));
        struct pprof_read_options options = {.family = slice_of(cases[i].family), .start_ns = 5, .end_ns = 8};
        struct batch *batch;
        struct error err;
        assert_true(pprof_looks_like(buffer_slice(&bytes)));
        assert_ok(pprof_read(buffer_slice(&bytes), &options, &batch, &err), &err);
        assert_batch(batch, cases[i].rows);
        const struct profile *first = batch->profiles.items[0];
        assert_true(first->type.kind == cases[i].kind && profile_count(first) == 3 && first->start_ns == 5 &&
                    first->end_ns == 8);
        batch_release(batch);
        buffer_free(&bytes);
    }
}

static void pprof_labels_become_links_threads_and_attributes(void **state) {
    (void)state;
    static const struct {
        const char *strings, *row;
    } cases[] = {
        {"span_id 0700000000000000", "cpu main;work 30 span=7"},
        {"profile_id 0700000000000000", "cpu main;work 30 span=7"},
        {"span_id 12345", "cpu main;work 30 span_id=12345"},
        {"thread.name pool-1", "cpu main;work 30 thread=pool-1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer strings = {0};
        buffer_printf(&strings, "samples count cpu nanoseconds cpu %s", cases[i].strings);
        struct buffer bytes = pprof_with(buffer_terminate(&strings), SLICE("\x1a\x04\x08\x08\x10\x09"));
        struct batch *batch;
        struct error err;
        assert_ok(pprof_read(buffer_slice(&bytes), NULL, &batch, &err), &err);
        assert_batch(batch, cases[i].row);
        batch_release(batch);
        buffer_free(&bytes);
        buffer_free(&strings);
    }
}

static void a_bad_pprof_is_refused_with_its_cause(void **state) {
    (void)state;
    static const struct {
        struct slice added;
        const char *cause;
    } cases[] = {
        {SLICE("\x12\x02\x10\x01"), "one value for each sample type"},
        {SLICE("\x12\x06\x08\x05\x10\x01\x10\x01"), "a location or function that is not there"},
        {SLICE("\x22\x02\x08\x09"), "no ID of its own"},
        {SLICE("\x48\x01\x48\x02"), "two profiles, joined"},
        {SLICE("\x12\x7f"), "cut short"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer bytes = pprof_with("samples count cpu nanoseconds cpu", SLICE(""));
        buffer_append(&bytes, cases[i].added);
        struct batch *batch;
        struct error err;
        assert_false(pprof_read(buffer_slice(&bytes), NULL, &batch, &err));
        assert_contains(err.text, cases[i].cause);
        assert_null(batch);
        buffer_free(&bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(older_field_numbers_are_read_right_and_never_as_empty),
        cmocka_unit_test(layouts_that_cannot_be_read_are_refused_by_name),
        cmocka_unit_test(what_the_ebpf_profiler_sends_keeps_its_frames_and_mappings),
        cmocka_unit_test(a_malformed_profile_costs_only_itself),
        cmocka_unit_test(profiles_of_one_resource_are_taken_up_to_the_limit),
        cmocka_unit_test(a_small_request_cannot_copy_a_large_entry_into_every_resource),
        cmocka_unit_test(a_column_of_counts_folds_into_the_column_that_it_counts),
        cmocka_unit_test(pprof_labels_become_links_threads_and_attributes),
        cmocka_unit_test(a_bad_pprof_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
