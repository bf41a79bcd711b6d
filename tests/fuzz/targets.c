#include "targets.h"

#include "formats/jfr/jfr.h"
#include "formats/otlp/profiles_write.h"
#include "formats/pprof/pprof_write.h"
#include "sketch.h"

#include <stdio.h>

const struct target *target_at(size_t position) {
    const struct target *groups[] = {profile_targets, otlp_targets, small_targets, kafka_targets,
                                     served_targets};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct target *target = groups[i]; target->name; target++)
            if (!position--) return target;
    return NULL;
}

void seeds_add_text(struct seeds *seeds, const char *text) {
    seeds->add(seeds, slice_of(text));
}

void seeds_take(struct seeds *seeds, struct buffer bytes) {
    seeds->add(seeds, buffer_slice(&bytes));
    buffer_free(&bytes);
}

bool must_work(bool ok, const struct error *err) {
    if (ok || err->kind == ERROR_SYSTEM) return ok;
    fprintf(stderr, "what was read could not be used: %s\n", err->text);
    abort();
}

struct buffer example_chunk(const char *recording) {
    struct buffer bytes = load_recording(recording);
    struct jfr_walk walk = {.rest = buffer_slice(&bytes)};
    struct slice chunk;
    if (jfr_walk_next(&walk, &chunk)) bytes.size = chunk.size;
    return bytes;
}

#define IDS "'traceId':'0102030405060708090a0b0c0d0e0f10','spanId':'1112131415161718'"

struct buffer example_traces(void) {
    return sketch_protobuf(
        OTLP_TRACES_REQUEST,
        "{'resourceSpans':[{'resource':{'attributes':[{'key':'service.name','value':{'stringValue':'shop'}}],"
        "'entityRefs':[{'type':'t'}]},"
        "'schemaUrl':'u','scopeSpans':[{'scope':{'name':'jdbc','version':'1'},'spans':[{" IDS
        ",'name':'GET /','kind':2,'flags':257,"
        "'startTimeUnixNano':1700000000000000000,'endTimeUnixNano':1700000001000000000,'traceState':'a=b','"
        "status':{'code':2,'message':'m'},"
        "'attributes':[{'key':'user','value':{'stringValue':'x\\n'}},{'key':'d','value':{'doubleValue':0.5}},"
        "{'key':'b','value':{'bytesValue':'AQ=='}},"
        "{'key':'list','value':{'arrayValue':{'values':[{'intValue':-1},{'kvlistValue':{'values':[{'key':'k',"
        "'value':{'boolValue':true}}]}}]}}}],"
        "'events':[{'timeUnixNano':5,'name':'e'}],'links':[{" IDS "}]}]},"
        "{'spans':[{'traceId':'0102030405060708090a0b0c0d0e0f10','spanId':'2122232425262728','parentSpanId':'"
        "1112131415161718','name':'child'}]}]}]}");
}

static struct batch *example_batch(void) {
    struct batch *batch = sketch_batch(
        1700000000,
        "cpu a.Main.run;a.Work.spin;a.Work.spin 10 thread=pool-1 span=1 user=x\n"
        "cpu a.Main.run 20 thread=main\ncpu a.Main.run 30 thread=main\nlock a.Main.run;a.Lock.take 7");
    struct dictionary *dictionary = &batch->dictionary;
    uint32_t build_id = dictionary_add_attribute(dictionary, SLICE("process.executable.build_id.gnu"),
                                                 value_string(SLICE("beef")), SLICE(""));
    struct mapping mapping = {.limit = 4096,
                              .file = dictionary_add_string(dictionary, SLICE("libc.so")),
                              .attributes = dictionary_list_with(dictionary, 0, build_id)};
    struct location bare = {
        .address = 64, .mapping = dictionary_add_mapping(dictionary, &mapping), .kind = FRAME_NATIVE};
    struct location inlined = {.function = 1, .line = 3, .kind = FRAME_JAVA, .continues = 1};
    uint32_t frames[] = {dictionary_add_location(dictionary, &bare),
                         dictionary_add_location(dictionary, &inlined), 2};
    batch->profiles.items[0]->samples.items[1].stack =
        dictionary_add_stack(dictionary, frames, COUNT_OF(frames));
    batch->profiles.items[0]->period = 10;
    return batch;
}

struct buffer example_profiles(void) {
    struct batch *batch = example_batch();
    struct resource *resource = sketch_resource("service.name=shop");
    struct buffer out = {0};
    struct error err;
    must_work(otlp_profiles_write(resource, batch, SAMPLE_RANGE_ALL, &out, &err), &err);
    resource_release(resource);
    batch_release(batch);
    return out;
}

struct buffer example_pprof(void) {
    struct batch *batch = example_batch();
    struct pprof_options options = {
        .rows = SAMPLE_RANGE_ALL, .threads = true, .attributes = true, .links = true};
    struct buffer out = {0};
    struct error err;
    must_work(pprof_write(batch, batch->profiles.items[0], &options, &out, NULL, &err), &err);
    batch_release(batch);
    return out;
}
