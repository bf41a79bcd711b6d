/* Findings about each JVM's memory: leaks, areas that keep growing, and GC pressure. Where several JVMs have
 * the same one, the worst stands for them. */
#include "answers/explain/leak_sites.h"
#include "answers/explain/review.h"
#include "answers/explain/weights.h"
#include "model/stack_methods.h"

#include <math.h>

/* A shorter rise may be no more than caches that fill. */
#define LEAST_TREND_NS (90 * NS_PER_S)
#define LONGEST_TIME_TO_FULL_S 86400.0

/* A leak that fills the heap within this time weighs as much as a service that does nothing but wait. */
#define URGENT_S 3600.0
#define LEAST_LEAK_WEIGHT 0.05
#define UNNAMED_DISCOUNT 0.5

#define LEAST_HEAP_RISE (4 * MIB)
/* Most healthy services promote some garbage. Slower than this, such a rise is only a note. */
#define LEAST_UNPROVEN_BYTES_A_MINUTE (2 * MIB)
#define LIVE_SETTING "add `live` to the agent's events: profgate.events=cpu,wall,alloc,lock,live."

#define LEAST_PAUSED_SHARE 0.05
#define LEAST_PAUSES 3

struct memory_reviewer {
    struct question *question;
    struct review *review;
    const struct store_jvm *jvm;
    struct findings findings;
    bool has_noted_heap;
};

static void add_worst(struct memory_reviewer *reviewer, struct finding *finding) {
    struct slice instance = resource_text(reviewer->jvm->resource, "service.instance.id");
    if (instance.size && !reviewer->question->is_of_recordings)
        finding_add_evidence(finding,
                             question_text(reviewer->question, "The figures are those of the instance %.*s.",
                                           SLICE_ARGS(instance)));
    VECTOR_EACH(known, &reviewer->findings.list) {
        if (strcmp(known->kind, finding->kind) != 0 || !slice_equal(known->method, finding->method)) continue;
        if (finding->weight > known->weight) *known = *finding;
        return;
    }
    findings_add(reviewer->question, &reviewer->findings, finding);
}

/* INFINITY if the heap's limit is not known. */
static double seconds_until_full(const struct store_jvm *jvm, double bytes_a_second) {
    if (!jvm->memory.count || bytes_a_second <= 0) return INFINITY;
    const struct jvm_memory *last = &jvm->memory.items[jvm->memory.count - 1];
    int64_t floor = last->heap_used;
    for (const struct jvm_memory *point = last;
         point >= jvm->memory.items + jvm->memory.count * 2 / 3 && point > jvm->memory.items; point--)
        floor = MIN(floor, point->heap_used);
    return last->heap_max > 0 ? fmax((double)last->heap_max - (double)floor, 0) / bytes_a_second : INFINITY;
}

static void add_rate(struct memory_reviewer *reviewer, struct finding *finding, double bytes_a_second,
                     double until_full_s, const char *forecast) {
    if (bytes_a_second > 0) finding_add_figure(finding, "bytes_per_minute", round(60 * bytes_a_second));
    if (!isfinite(until_full_s)) return;
    finding_add_figure(finding, "full_in_s", round(until_full_s));
    finding->summary = question_text(reviewer->question, "%s %s %s.", finding->summary, forecast,
                                     time_amount(until_full_s * NS_PER_S).text);
}

static struct short_text a_minute(double bytes_a_second) {
    return amount_in(60 * bytes_a_second, SLICE("bytes"));
}

/* Memory with no known limit is held against a GiB. */
static double urgency(double bytes_a_second, double until_full_s) {
    if (!isfinite(until_full_s)) until_full_s = (double)GIB / fmax(bytes_a_second, 1);
    return fmax(fmin(URGENT_S / fmax(until_full_s, 1), 1), LEAST_LEAK_WEIGHT);
}

static void add_leak(struct memory_reviewer *reviewer, const struct leak_site *site,
                     double heap_bytes_a_second) {
    struct question *question = reviewer->question;
    double own_s = site->is_native ? INFINITY : seconds_until_full(reviewer->jvm, site->bytes_a_second);
    struct finding finding = {
        .kind = "leak", .method = site->method, .type = site->is_native ? "native-live" : "live"};
    /* The rate breaks ties among urgent ones. */
    finding.weight = urgency(site->bytes_a_second, own_s) + site->bytes_a_second / (double)GIB;
    struct slice subject = site->method.size ? site->method : SLICE("Code whose stacks were not recorded");
    const char *area = site->is_native ? "native memory" : "heap";
    if (site->bytes_a_second > 0)
        finding.summary = question_text(question, "%.*s leaks %s of %s a minute.", SLICE_ARGS(subject),
                                        a_minute(site->bytes_a_second).text, area);
    else
        finding.summary = question_text(question, "%.*s leaks %s.", SLICE_ARGS(subject), area);
    add_rate(reviewer, &finding, site->bytes_a_second,
             site->is_native ? INFINITY : seconds_until_full(reviewer->jvm, heap_bytes_a_second),
             "The heap will be full in about");
    finding_add_evidence(
        &finding,
        question_text(question, "%.0f of its sampled allocations%s%.*s survive, of every age up to %s.",
                      site->samples, site->class_name.size ? " of " : "", SLICE_ARGS(site->class_name),
                      time_amount((double)site->followed_ns).text));
    if (site->root_path.size)
        finding_add_evidence(&finding,
                             question_text(question, "They are held by %.*s.", SLICE_ARGS(site->root_path)));
    if (!site->is_confirmed)
        finding_add_evidence(&finding, "No full collection came just before, so they may be dead and not "
                                       "collected yet. The agent's profgate.gc.before.cut=true would tell.");
    finding.command =
        question_text(question, "%s --type %s", question_command(question, "top"), finding.type);
    add_worst(reviewer, &finding);
}

static const struct growing_area {
    const char *kind, *name, *cure;
    double least_rise_bytes;
} growing_areas[] = {
    [AREA_LIVE_HEAP] = {"heap_growth", "The heap after GC", "To name the method that leaks, " LIVE_SETTING,
                        LEAST_HEAP_RISE},
    [AREA_METASPACE] = {"metaspace_growth", "The metaspace",
                        "Classes keep being loaded, and are not unloaded.", 32 * MIB},
    [AREA_NATIVE] = {"native_growth", "Native memory",
                     "To name the method that leaks, add `native-alloc` to the agent's profgate.events, and "
                     "set the jfr receiver's native_leaks.",
                     64 * MIB},
};

static bool is_lasting_rise(struct memory_trend trend, double least_rise_bytes, double until_full_s) {
    return trend.is_rising && trend.length_ns >= LEAST_TREND_NS &&
           trend.last_bytes - trend.first_bytes >= least_rise_bytes &&
           (!isfinite(until_full_s) || until_full_s <= LONGEST_TIME_TO_FULL_S);
}

/* Until the old generation is collected, a cache that turns over raises the floor just as a leak does. So
 * this gives no rate and no forecast, and ranks last. */
static void add_unproven_rise(struct memory_reviewer *reviewer) {
    if (trend_find(reviewer->jvm, AREA_LIVE_HEAP).is_known) return;
    struct memory_trend trend = trend_find(reviewer->jvm, AREA_HEAP);
    if (!is_lasting_rise(trend, LEAST_HEAP_RISE, seconds_until_full(reviewer->jvm, trend.bytes_a_second)))
        return;
    struct question *question = reviewer->question;
    const char *text = question_text(question,
                                     "A JVM's heap after GC rose from %s to %s. Its old generation was not "
                                     "collected often enough to tell a "
                                     "leak from garbage. To tell now, " LIVE_SETTING,
                                     amount_in(trend.first_bytes, SLICE("bytes")).text,
                                     amount_in(trend.last_bytes, SLICE("bytes")).text);
    if (60 * trend.bytes_a_second >= LEAST_UNPROVEN_BYTES_A_MINUTE) {
        add_worst(reviewer,
                  &(struct finding){.kind = "heap_growth",
                                    .summary = text,
                                    .type = "alloc",
                                    .weight = UNNAMED_DISCOUNT * UNNAMED_DISCOUNT * LEAST_LEAK_WEIGHT,
                                    .command = question_text(question, "%s --type alloc",
                                                             question_command(question, "top"))});
    } else if (!reviewer->has_noted_heap) {
        reviewer->has_noted_heap = true;
        question_note(question, "%s", text);
    }
}

static void add_growth(struct memory_reviewer *reviewer, enum memory_area area) {
    struct question *question = reviewer->question;
    const struct growing_area *known = &growing_areas[area];
    struct memory_trend trend = trend_find(reviewer->jvm, area);
    double until_full_s =
        area == AREA_LIVE_HEAP ? seconds_until_full(reviewer->jvm, trend.bytes_a_second) : INFINITY;
    if (!is_lasting_rise(trend, known->least_rise_bytes, until_full_s)) return;
    struct finding finding = {.kind = known->kind,
                              .weight = UNNAMED_DISCOUNT * urgency(trend.bytes_a_second, until_full_s)};
    finding.summary =
        question_text(question, "%s rises by %s a minute.", known->name, a_minute(trend.bytes_a_second).text);
    add_rate(reviewer, &finding, trend.bytes_a_second, until_full_s, "At that rate, the heap is full in");
    finding.summary = question_text(question, "%s %s", finding.summary, known->cure);
    finding_add_evidence(&finding, question_text(question, "Its floor went from %s to %s.",
                                                 amount_in(trend.first_bytes, SLICE("bytes")).text,
                                                 amount_in(trend.last_bytes, SLICE("bytes")).text));
    if (area == AREA_LIVE_HEAP) {
        finding_add_evidence(&finding, "That is what collections of the old generation left. A cache that is "
                                       "still filling looks the same.");
        finding.type = "alloc";
        finding.command = question_text(question, "%s --type alloc", question_command(question, "top"));
    }
    add_worst(reviewer, &finding);
}

static bool find_top_allocator(struct memory_reviewer *reviewer, struct finding *finding, struct error *err) {
    struct question *question = reviewer->question;
    struct selection selection = selection_of_type(question, "alloc");
    selection.source = reviewer->jvm->source;
    struct slice unit;
    struct batch *batch = question_tally(question, &selection, (struct tally_options){0}, &unit, err);
    if (!batch) return false;
    struct stack_methods methods = {.dictionary = &batch->dictionary};
    struct key_weights bytes = {0};
    VECTOR_EACH(profile, &batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples)
            weights_add(&bytes, stack_methods_innermost(&methods, sample->stack), (double)sample->value);
    struct key_weight most = weights_rank(&bytes);
    if (most.key && most.weight > 0) {
        finding->method = question_method(question, &batch->dictionary, (uint32_t)most.key);
        finding_add_evidence(finding, question_text(question, "%.*s allocates the most: %s of %s.",
                                                    SLICE_ARGS(finding->method),
                                                    percent_of(most.weight / bytes.total).text,
                                                    amount_in(bytes.total, unit).text));
    }
    bool ok = weights_free(&bytes) && !methods.failed;
    stack_methods_free(&methods);
    batch_release(batch);
    return ok || error_no_memory(err);
}

static bool add_gc_pressure(struct memory_reviewer *reviewer, struct error *err) {
    struct question *question = reviewer->question;
    const struct store_jvm *jvm = reviewer->jvm;
    double paused_ns = 0, longest_ns = 0;
    VECTOR_EACH(pause, &jvm->pauses) {
        paused_ns += (double)pause->length_ns;
        longest_ns = fmax(longest_ns, (double)pause->length_ns);
    }
    double share = paused_ns / fmax((double)jvm->extent.end_ns - (double)jvm->extent.start_ns, NS_PER_S);
    if (share < LEAST_PAUSED_SHARE || jvm->pauses.count < LEAST_PAUSES) return true;
    struct finding finding = {.kind = "gc", .type = "alloc", .weight = share};
    finding.summary = question_text(question, "Garbage collection stops the JVM for %s of the time.",
                                    percent_of(share).text);
    finding_add_evidence(&finding, question_text(question, "It paused %zu times, for %s at most.",
                                                 jvm->pauses.count, time_amount(longest_ns).text));
    finding.command = question_text(question, "%s --type alloc", question_command(question, "top"));
    finding_add_figure(&finding, "time_ns", paused_ns);
    if (!find_top_allocator(reviewer, &finding, err)) return false;
    add_worst(reviewer, &finding);
    return true;
}

static bool review_jvm(void *context, const struct store_jvm *jvm, struct error *err) {
    struct memory_reviewer *reviewer = context;
    struct leak_sites sites = {0};
    reviewer->jvm = jvm;
    bool ok = leak_sites_find(reviewer->question, jvm, &sites, err) && add_gc_pressure(reviewer, err);
    double heap_bytes_a_second = 0;
    VECTOR_EACH(site, &sites.list) heap_bytes_a_second += site->is_native ? 0 : site->bytes_a_second;
    VECTOR_EACH(site, &sites.list) add_leak(reviewer, site, heap_bytes_a_second);
    if (!jvm->listings.count) {
        add_growth(reviewer, AREA_LIVE_HEAP);
        add_unproven_rise(reviewer);
    }
    if (!sites.has_native_samples) add_growth(reviewer, AREA_NATIVE);
    add_growth(reviewer, AREA_METASPACE);
    if (jvm->listings.count && !sites.has_heap_samples)
        question_note(
            reviewer->question,
            "A JVM has listed its live objects only once. Leaks are named from its second listing on.");
    VECTOR_FREE(&sites.list);
    return ok;
}

bool review_memory(struct question *question, struct review *review, struct error *err) {
    struct memory_reviewer reviewer = {question, .review = review};
    bool ok = store_visit_jvms(question->reader, question->selection, review_jvm, &reviewer, err);
    VECTOR_EACH(finding, &reviewer.findings.list) findings_add(question, &review->findings, finding);
    VECTOR_FREE(&reviewer.findings.list);
    return ok;
}
