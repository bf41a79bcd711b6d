#include "answers/explain/leak_sites.h"

#include "answers/explain/review.h"
#include "formats/jfr/survivors.h"
#include "model/stack_methods.h"
#include "model/survival.h"

#include <math.h>

#define LEAST_SAMPLES 5
#define RECENT_LISTINGS 3

/* A JVM's start leaves survivors that are no leak, and its load begins a little later. */
#define START_NS (10 * NS_PER_S)
#define START_DIVISOR 8
#define NATIVE_START_DIVISOR 4

/* Between two full collections, the heap must have grown by this share of what a site seems to have leaked.
 * Otherwise it is a cache whose entries outlive the run. */
#define LEAST_GROWTH_SHARE 0.25

struct site_sum {
    struct survival survival;
    double bytes;
    const struct sample *example;
    bool has_root_path;
};

/* One snapshot of survivors. */
struct survivor_list {
    struct batch *batch;
    bool is_native;
    int64_t time_ns, followed_ns;
    struct site_sum *sums; /* By function. */
};

static int64_t age_of(const struct survivor_list *list, const struct sample *sample) {
    if (list->is_native) return MAX(clamped_subtract(list->time_ns, sample->time_ns), 0);
    return survivors_age_ns(&list->batch->dictionary, sample->attributes);
}

static bool is_of_agent(const struct stack_methods *methods) {
    VECTOR_EACH(function, &methods->found) {
        struct slice name =
            dictionary_string(methods->dictionary, methods->dictionary->functions.items[*function].name);
        if (slice_starts_with(name, SLICE("io.profgate.internal."))) return true;
    }
    return false;
}

static bool add_up_sites(struct survivor_list *list) {
    const struct dictionary *dictionary = &list->batch->dictionary;
    struct stack_methods methods = {.dictionary = dictionary};
    list->sums = calloc(dictionary->functions.count, sizeof *list->sums);
    VECTOR_EACH(profile, &list->batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            int64_t age_ns = age_of(list, sample);
            if (!list->sums || age_ns < 0 || age_ns > list->followed_ns) continue;
            enum stack_owner owner = stack_methods_find(&methods, sample->stack);
            /* The JVM's own native memory, such as the compiler's, grows for a while in every process. */
            if (is_of_agent(&methods) || (list->is_native && owner == OWNER_NATIVE)) continue;
            struct site_sum *sum =
                &list->sums[methods.found.count ? methods.found.items[methods.found.count - 1] : 0];
            bool has_root_path =
                dictionary_list_get(dictionary, sample->attributes, SLICE(ATTRIBUTE_OBJECT_ROOT_PATH));
            survival_add(&sum->survival, (double)age_ns / (double)list->followed_ns, (double)sample->count);
            sum->bytes += (double)sample->value;
            if (!sum->example || (has_root_path && !sum->has_root_path)) sum->example = sample;
            sum->has_root_path |= has_root_path;
        }
    }
    bool ok = list->sums && !methods.failed;
    stack_methods_free(&methods);
    return ok;
}

static struct slice text_of(struct question *question, const struct survivor_list *list,
                            const struct sample *sample, const char *key) {
    const struct value *value =
        dictionary_list_get(&list->batch->dictionary, sample->attributes, slice_of(key));
    return value && value->kind == VALUE_STRING ? arena_copy(&question->arena, value->text) : SLICE("");
}

static bool add_even_sites(struct question *question, struct survivor_list *list, struct leak_sites *sites,
                           struct error *err) {
    if (list->followed_ns <= 0) return true;
    if (!add_up_sites(list)) return error_no_memory(err);
    for (uint32_t function = 0; function < list->batch->dictionary.functions.count; function++) {
        const struct site_sum *sum = &list->sums[function];
        if (!sum->example || !survival_is_even(&sum->survival, LEAST_SAMPLES)) continue;
        struct leak_site site = {list->is_native,
                                 function ? question_method(question, &list->batch->dictionary, function)
                                          : SLICE(""),
                                 text_of(question, list, sum->example, ATTRIBUTE_OBJECT_CLASS),
                                 text_of(question, list, sum->example, ATTRIBUTE_OBJECT_ROOT_PATH),
                                 sum->survival.count,
                                 sum->bytes * NS_PER_S / (double)list->followed_ns,
                                 list->followed_ns,
                                 list->is_native || sum->has_root_path};
        if (slice_is(site.method, FRAME_NAME_NO_STACK)) site.method = SLICE("");
        if (!VECTOR_PUSH(&sites->list, site)) return error_no_memory(err);
    }
    return true;
}

static struct selection snapshot_of(const struct question *question, const struct store_jvm *jvm,
                                    const char *type) {
    struct selection selection =
        selection_of_service(question->selection->tenant, question->selection->service);
    selection.source = jvm->source;
    selection.to = question->selection->to;
    selection.type_text = slice_of(type);
    selection.kinds = profile_kinds_named(selection.type_text);
    return selection;
}

static int64_t run_length_ns(const struct store_jvm *jvm, size_t listing) {
    return clamped_subtract(jvm->listings.items[listing],
                            listing ? jvm->listings.items[listing - 1] : jvm->first_ns);
}

/* The JDK's samples stand for unknown amounts, so they only divide the heap's own growth among the sites. */
static void weigh_by_heap(const struct store_jvm *jvm, struct leak_sites *sites) {
    struct memory_trend trend = trend_find(jvm, AREA_LIVE_HEAP);
    if (!trend.is_known) trend = trend_find(jvm, AREA_HEAP);
    double samples = 0;
    if (trend.is_known && !trend.is_rising) sites->list.count = 0;
    VECTOR_EACH(site, &sites->list) samples += site->samples;
    VECTOR_EACH(site, &sites->list) site->bytes_a_second = trend.bytes_a_second * site->samples / samples;
}

static void confirm_by_heap(const struct store_jvm *jvm, size_t listing, struct leak_sites *sites) {
    int64_t now = heap_after_full_collection(jvm, jvm->listings.items[listing]);
    int64_t before = listing ? heap_after_full_collection(jvm, jvm->listings.items[listing - 1]) : -1;
    size_t kept = 0;
    VECTOR_EACH(site, &sites->list) {
        double leaked = site->bytes_a_second * (double)site->followed_ns / NS_PER_S;
        site->is_confirmed |= now >= 0;
        if (now < 0 || before < 0 || (double)(now - before) >= LEAST_GROWTH_SHARE * leaked)
            sites->list.items[kept++] = *site;
    }
    sites->list.count = kept;
}

/* async-profiler scales an object to its interval, so its values differ little. The JDK gives a bare size. */
static bool has_bare_sizes(const struct batch *batch, struct slice unit) {
    int64_t least = INT64_MAX;
    VECTOR_EACH(profile, &batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples) least = MIN(least, sample->value / MAX(sample->count, 1));
    return !slice_is(unit, "bytes") ||
           ((batch->lower_bounds & PROFILE_KIND_BIT(PROFILE_LIVE)) && least < (int64_t)(32 * KIB));
}

/* A cache is told from a leak best in the longest run, and the one at a JVM's exit may be short. */
static bool find_on_heap(struct question *question, const struct store_jvm *jvm, struct leak_sites *sites,
                         struct error *err) {
    size_t count = jvm->listings.count;
    /* In a JVM's first run its caches are still filling, and a store will soon have a second. */
    if (count < (question->is_of_recordings ? 1U : 2U)) return true;
    size_t listing = count - 1;
    for (size_t i = count - MIN(count, RECENT_LISTINGS); i < count; i++)
        if (run_length_ns(jvm, i) * 0.9 > (double)run_length_ns(jvm, listing)) listing = i;
    struct survivor_list list = {.time_ns = jvm->listings.items[listing],
                                 .followed_ns = run_length_ns(jvm, listing)};
    if (!listing) list.followed_ns -= MIN(list.followed_ns / START_DIVISOR, START_NS);
    struct selection selection = snapshot_of(question, jvm, "live");
    selection.to.ns = clamped_add(list.time_ns, 1);
    struct slice unit;
    list.batch =
        question_tally(question, &selection, (struct tally_options){.keep = KEEP_ATTRIBUTES}, &unit, err);
    bool ok = list.batch && add_even_sites(question, &list, sites, err);
    if (ok && has_bare_sizes(list.batch, unit))
        weigh_by_heap(jvm, sites);
    else if (ok)
        confirm_by_heap(jvm, listing, sites);
    sites->has_heap_samples = true;
    batch_release(list.batch);
    free(list.sums);
    return ok;
}

static bool find_in_native_memory(struct question *question, const struct store_jvm *jvm,
                                  struct leak_sites *sites, struct error *err) {
    int64_t life_ns = clamped_subtract(jvm->extent.end_ns, jvm->first_ns);
    struct survivor_list list = {.is_native = true, .time_ns = jvm->extent.end_ns};
    list.followed_ns = MIN(life_ns - life_ns / NATIVE_START_DIVISOR,
                           clamped_subtract(jvm->extent.end_ns, jvm->extent.start_ns));
    struct selection selection = snapshot_of(question, jvm, "native-live");
    struct slice unit;
    list.batch =
        question_tally(question, &selection, (struct tally_options){.cell_ns = NS_PER_S}, &unit, err);
    bool ok = list.batch && add_even_sites(question, &list, sites, err);
    sites->has_native_samples = list.batch && batch_sample_rows(list.batch);
    batch_release(list.batch);
    free(list.sums);
    return ok;
}

bool leak_sites_find(struct question *question, const struct store_jvm *jvm, struct leak_sites *sites,
                     struct error *err) {
    return find_on_heap(question, jvm, sites, err) && find_in_native_memory(question, jvm, sites, err);
}
