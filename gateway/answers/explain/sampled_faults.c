/* Faults of a whole service: lock convoys, storms of exceptions, pinning, throttling and a dominant method.
 */
#include "answers/explain/review.h"
#include "answers/explain/weights.h"
#include "model/stack_methods.h"

#include <math.h>

/* These are in threads: how many wait, are pinned or run at any moment, on average. */
#define LEAST_WAITING_THREADS 0.2
#define LEAST_PINNED_THREADS 0.05
#define LEAST_RUNNING_THREADS 0.25

#define MOST_CONVOYS 3
#define MOST_PINNING_METHODS 3
#define LEAST_EXCEPTIONS_A_SECOND 100
#define LEAST_EXCEPTION_CPU_SHARE 0.05
#define LEAST_CPU_SAMPLES 20
#define LEAST_REQUEST_SHARE 0.02 /* Of the requests' time, for pinning and throttling. */
#define DOMINANT_SHARE 0.4
#define DOMINANT_DISCOUNT 0.1 /* Some method must be the costliest, so a fault comes first. */

struct sample_reviewer {
    struct question *question;
    struct review *review;
    double jvm_ns;
    struct batch *batch;
    struct stack_methods methods;
};

/* Reads a type's samples in place of the last. */
static bool read_samples(struct sample_reviewer *reviewer, const struct selection *selection,
                         struct slice label, struct error *err) {
    struct slice unit;
    reviewer->question->arena.failed |= reviewer->methods.failed;
    stack_methods_free(&reviewer->methods);
    batch_release(reviewer->batch);
    reviewer->batch =
        question_tally(reviewer->question, selection, (struct tally_options){.label = label}, &unit, err);
    if (reviewer->batch) reviewer->methods.dictionary = &reviewer->batch->dictionary;
    return reviewer->batch;
}

static bool read_type(struct sample_reviewer *reviewer, const char *type, struct slice label,
                      struct error *err) {
    struct selection selection = selection_of_type(reviewer->question, type);
    return read_samples(reviewer, &selection, label, err);
}

/* A key is the innermost method, and above that the attribute list. */
static void weigh_samples(struct sample_reviewer *reviewer, struct key_weights *weights) {
    VECTOR_EACH(profile, &reviewer->batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples)
            weights_add(weights,
                        (uint64_t)sample->attributes << 32 |
                            stack_methods_innermost(&reviewer->methods, sample->stack),
                        (double)sample->value);
    weights_rank(weights);
}

static struct slice method_in(struct sample_reviewer *reviewer, uint64_t key) {
    return (uint32_t)key ? question_method(reviewer->question, &reviewer->batch->dictionary, (uint32_t)key)
                         : SLICE("");
}

static struct slice label_in(struct sample_reviewer *reviewer, uint64_t key, struct slice name) {
    const struct value *value =
        dictionary_list_get(&reviewer->batch->dictionary, (uint32_t)(key >> 32), name);
    return value && value->kind == VALUE_STRING ? arena_copy(&reviewer->question->arena, value->text)
                                                : SLICE("");
}

/* Its share of the requests' time, or of one thread's where that is more. */
static double weight_of(const struct sample_reviewer *reviewer, double ns) {
    return ns / fmax(reviewer->review->log.total_ns, fmax(reviewer->jvm_ns, ns));
}

static void add_finding(struct sample_reviewer *reviewer, struct finding *finding) {
    struct question *question = reviewer->question;
    if (!finding->command)
        finding->command =
            question_text(question, "%s --type %s", question_command(question, "top"), finding->type);
    findings_add(question, &reviewer->review->findings, finding);
}

static bool is_reported(const struct review *review, const char *kind, struct slice method) {
    VECTOR_EACH(finding, &review->findings.list)
        if (!strcmp(finding->kind, kind) && slice_equal(finding->method, method)) return true;
    return false;
}

static bool add_convoys(struct sample_reviewer *reviewer, struct error *err) {
    struct question *question = reviewer->question;
    if (!read_type(reviewer, "lock", SLICE(ATTRIBUTE_OBJECT_CLASS), err)) return false;
    struct key_weights waits = {0};
    weigh_samples(reviewer, &waits);
    for (size_t i = 0; i < MIN(waits.entries.count, MOST_CONVOYS); i++) {
        struct key_weight wait = waits.entries.items[i];
        struct finding finding = {.kind = "lock",
                                  .method = method_in(reviewer, wait.key),
                                  .type = "lock",
                                  .weight = weight_of(reviewer, wait.weight)};
        double threads = wait.weight / reviewer->jvm_ns;
        if (threads < LEAST_WAITING_THREADS || is_reported(reviewer->review, "lock", finding.method))
            continue;
        struct slice class_name = label_in(reviewer, wait.key, SLICE(ATTRIBUTE_OBJECT_CLASS));
        finding.summary = question_text(question, "On average %.1f threads wait for a lock%s.", threads,
                                        in_method(question, finding.method));
        finding_add_evidence(&finding, question_text(question, "They waited %s in all%s%.*s.",
                                                     time_amount(wait.weight).text,
                                                     class_name.size ? ", on " : "", SLICE_ARGS(class_name)));
        finding_add_figure(&finding, "time_ns", wait.weight);
        add_finding(reviewer, &finding);
    }
    return weights_free(&waits) || error_no_memory(err);
}

static void add_owner(struct sample_reviewer *reviewer, const struct key_weights *waits,
                      struct finding *finding) {
    double all_ns = 0, most_ns = 0;
    struct slice owner = {0};
    VECTOR_EACH(wait, &waits->entries) {
        struct slice thread = label_in(reviewer, wait->key, SLICE(MONITOR_OWNER_ATTRIBUTE));
        if (!thread.size || !slice_equal(method_in(reviewer, wait->key), finding->method)) continue;
        all_ns += wait->weight;
        if (wait->weight > most_ns) owner = thread;
        most_ns = fmax(most_ns, wait->weight);
    }
    if (owner.size)
        finding_add_evidence(
            finding, question_text(reviewer->question,
                                   "The monitor's previous owner was the thread %.*s, for %s of that time.",
                                   SLICE_ARGS(owner), percent_of(most_ns / all_ns).text));
}

/* The JDK's recorder names the thread that left a monitor. Only recordings are read for that. */
static bool add_owners(struct sample_reviewer *reviewer, struct error *err) {
    struct slice type = SLICE(MONITOR_OWNER_TYPE);
    struct selection selection = selection_of_type(reviewer->question, MONITOR_OWNER_TYPE);
    selection.types.items = &type;
    selection.types.count = 1;
    if (!read_samples(reviewer, &selection, SLICE(MONITOR_OWNER_ATTRIBUTE), err)) return false;
    struct key_weights waits = {0};
    weigh_samples(reviewer, &waits);
    VECTOR_EACH(finding, &reviewer->review->findings.list)
        if (!strcmp(finding->kind, "lock")) add_owner(reviewer, &waits, finding);
    return weights_free(&waits) || error_no_memory(err);
}

/* An exception's stack ends in its own constructors, which may be the application's. */
static uint32_t thrower_of(struct sample_reviewer *reviewer, uint32_t stack) {
    const struct dictionary *dictionary = &reviewer->batch->dictionary;
    stack_methods_find(&reviewer->methods, stack);
    for (size_t i = reviewer->methods.found.count; i--;) {
        uint32_t function = reviewer->methods.found.items[i];
        struct slice name = dictionary_string(dictionary, dictionary->functions.items[function].name);
        bool is_constructor = slice_ends_with(name, SLICE("Exception.<init>")) ||
                              slice_ends_with(name, SLICE("Error.<init>")) ||
                              slice_starts_with(name, SLICE("java.lang.Throwable."));
        if (!is_constructor) return function;
    }
    return 0;
}

static bool add_counted_exceptions(struct sample_reviewer *reviewer, struct error *err) {
    struct question *question = reviewer->question;
    if (!read_type(reviewer, "exception", SLICE(ATTRIBUTE_OBJECT_CLASS), err)) return false;
    struct key_weights thrown = {0};
    VECTOR_EACH(profile, &reviewer->batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples)
            weights_add(&thrown, (uint64_t)sample->attributes << 32 | thrower_of(reviewer, sample->stack),
                        (double)sample->value);
    struct key_weight most = weights_rank(&thrown);
    double rate = most.weight / reviewer->jvm_ns * NS_PER_S;
    if (rate >= LEAST_EXCEPTIONS_A_SECOND) {
        /* Filling in a deep stack takes about 10 microseconds. */
        struct finding finding = {.kind = "exceptions",
                                  .method = method_in(reviewer, most.key),
                                  .type = "exception",
                                  .weight = weight_of(reviewer, most.weight * 10 * NS_PER_US)};
        finding.summary =
            question_text(question, "%.*s is thrown %.0f times a second%s.",
                          SLICE_ARGS(label_in(reviewer, most.key, SLICE(ATTRIBUTE_OBJECT_CLASS))), rate,
                          in_method(question, finding.method));
        finding_add_figure(&finding, "per_second", rate);
        add_finding(reviewer, &finding);
    }
    return weights_free(&thrown) || error_no_memory(err);
}

static bool makes_an_exception(const struct dictionary *dictionary, uint32_t stack,
                               uint32_t constructor_name) {
    struct indices frames = dictionary_stack(dictionary, stack);
    for (size_t i = 0; constructor_name && i < frames.count; i++)
        if (dictionary_function_at(dictionary, frames.items[i])->name == constructor_name) return true;
    return false;
}

/* Our agent records no exceptions, but the CPU samples show where they are made. */
static bool add_costly_exceptions(struct sample_reviewer *reviewer, double cpu_ns, struct error *err) {
    struct question *question = reviewer->question;
    const struct dictionary *dictionary = &reviewer->batch->dictionary;
    uint32_t constructor_name = dictionary_find_string(dictionary, SLICE("java.lang.Throwable.<init>"));
    struct key_weights throwers = {0};
    double samples = 0;
    VECTOR_EACH(profile, &reviewer->batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            if (!makes_an_exception(dictionary, sample->stack, constructor_name)) continue;
            weights_add(&throwers, thrower_of(reviewer, sample->stack), (double)sample->value);
            samples += (double)sample->count;
        }
    }
    struct key_weight most = weights_rank(&throwers);
    struct finding finding = {.kind = "exceptions",
                              .method = method_in(reviewer, most.key),
                              .type = "cpu",
                              .weight = weight_of(reviewer, most.weight)};
    if (samples >= LEAST_CPU_SAMPLES && most.weight >= LEAST_EXCEPTION_CPU_SHARE * cpu_ns &&
        !is_reported(reviewer->review, "exceptions", finding.method)) {
        finding.summary =
            question_text(question, "Making exceptions takes %s of the CPU time%s.",
                          percent_of(most.weight / cpu_ns).text, in_method(question, finding.method));
        finding.command =
            question_text(question, "%s --include 'Throwable.<init>'", question_command(question, "top"));
        finding_add_figure(&finding, "time_ns", most.weight);
        add_finding(reviewer, &finding);
    }
    return weights_free(&throwers) || error_no_memory(err);
}

static bool add_cpu_findings(struct sample_reviewer *reviewer, struct error *err) {
    struct question *question = reviewer->question;
    struct selection selection = selection_of_type(question, "cpu");
    selection.kinds = PROFILE_KIND_BIT(PROFILE_CPU);
    if (!read_samples(reviewer, &selection, SLICE(""), err)) return false;
    struct key_weights methods = {0};
    double cpu_ns = 0;
    VECTOR_EACH(profile, &reviewer->batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            cpu_ns += (double)sample->value;
            if (stack_methods_find(&reviewer->methods, sample->stack) == OWNER_APPLICATION)
                weights_add(&methods, reviewer->methods.found.items[reviewer->methods.found.count - 1],
                            (double)sample->value);
        }
    }
    struct key_weight most = weights_rank(&methods);
    bool ok =
        (weights_free(&methods) || error_no_memory(err)) && add_costly_exceptions(reviewer, cpu_ns, err);
    struct finding finding = {.kind = "cpu",
                              .method = method_in(reviewer, most.key),
                              .type = "cpu",
                              .weight = DOMINANT_DISCOUNT * weight_of(reviewer, most.weight)};
    if (most.weight < fmax(DOMINANT_SHARE * cpu_ns, LEAST_RUNNING_THREADS * reviewer->jvm_ns) ||
        is_reported(reviewer->review, "cpu", finding.method) ||
        is_reported(reviewer->review, "exceptions", finding.method))
        return ok;
    finding.summary = question_text(question, "%.*s takes %s of the CPU time, which is %.1f cores.",
                                    SLICE_ARGS(finding.method), percent_of(most.weight / cpu_ns).text,
                                    most.weight / reviewer->jvm_ns);
    finding_add_figure(&finding, "time_ns", most.weight);
    add_finding(reviewer, &finding);
    return ok;
}

static void add_pinning(struct sample_reviewer *reviewer, struct slice method, double ns) {
    struct question *question = reviewer->question;
    struct finding finding = {
        .kind = "pinning", .method = method, .type = "wall", .weight = weight_of(reviewer, ns)};
    finding.summary = question_text(question, "Virtual threads block their carriers for %s%s.",
                                    time_amount(ns).text, in_method(question, method));
    finding_add_evidence(&finding, "A virtual thread is pinned while it waits inside native code or, before "
                                   "JDK 24, inside `synchronized`.");
    finding.command = question_text(question, "%s --type wall --attribute thread.state=pinned",
                                    question_command(question, "top"));
    finding_add_figure(&finding, "time_ns", ns);
    add_finding(reviewer, &finding);
}

/* A span has the method's whole name, as in `com.example.Mail.send`, and a finding has `Class#method`. */
static struct slice short_method_name(struct question *question, struct slice name) {
    size_t class_start = 0, method_start = 0;
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] != '.') continue;
        class_start = method_start;
        method_start = i + 1;
    }
    if (!method_start) return name;
    struct slice class_name = slice_skip(slice_head(name, method_start - 1), class_start);
    return slice_of(question_text(question, "%.*s#%.*s", SLICE_ARGS(class_name),
                                  SLICE_ARGS(slice_skip(name, method_start))));
}

/* The samples also have the threads that serve no request. */
static bool find_pinning(struct sample_reviewer *reviewer, struct error *err) {
    const struct request_log *log = &reviewer->review->log;
    struct key_weights methods = {0};
    VECTOR_EACH(request, &log->requests)
        if (request->pinned_ns) weights_add(&methods, request->pinned_method, request->pinned_ns);
    weights_rank(&methods);
    for (size_t i = 0; i < MIN(methods.entries.count, MOST_PINNING_METHODS); i++) {
        struct key_weight pinned = methods.entries.items[i];
        struct slice method =
            short_method_name(reviewer->question, dictionary_string(&log->names, (uint32_t)pinned.key));
        if (pinned.weight >= LEAST_REQUEST_SHARE * log->total_ns)
            add_pinning(reviewer, method, pinned.weight);
    }
    if (!weights_free(&methods)) return error_no_memory(err);
    struct selection wall = selection_of_type(reviewer->question, "wall"), pinned;
    struct attribute_match state = {SLICE(ATTRIBUTE_THREAD_STATE), SLICE("pinned")};
    bool ok = selection_narrow(&pinned, &wall, state, err) && read_samples(reviewer, &pinned, SLICE(""), err);
    VECTOR_FREE(&pinned.attributes);
    if (!ok) return false;
    weigh_samples(reviewer, &methods);
    for (size_t i = 0; i < MIN(methods.entries.count, MOST_PINNING_METHODS); i++) {
        struct key_weight sampled = methods.entries.items[i];
        struct slice method = method_in(reviewer, sampled.key);
        if (sampled.weight >= LEAST_PINNED_THREADS * reviewer->jvm_ns &&
            !is_reported(reviewer->review, "pinning", method))
            add_pinning(reviewer, method, sampled.weight);
    }
    return weights_free(&methods) || error_no_memory(err);
}

static void find_throttling(struct sample_reviewer *reviewer) {
    struct question *question = reviewer->question;
    const struct request_log *log = &reviewer->review->log;
    double ns = 0;
    size_t requests = 0;
    VECTOR_EACH(request, &log->requests) {
        ns += request->throttled_ns;
        requests += request->throttled_ns > 0;
    }
    if (!ns || ns < LEAST_REQUEST_SHARE * log->total_ns) return;
    struct finding finding = {.kind = "throttling", .type = "cpu", .weight = ns / log->total_ns};
    finding.summary = question_text(question, "A CPU limit stops requests for %s of their time.",
                                    percent_of(ns / log->total_ns).text);
    finding_add_evidence(&finding,
                         question_text(question,
                                       "%zu requests lost %s. Raise the container's limit, or use less CPU.",
                                       requests, time_amount(ns).text));
    finding_add_figure(&finding, "time_ns", ns);
    add_finding(reviewer, &finding);
}

bool review_samples(struct question *question, struct review *review, struct error *err) {
    struct sample_reviewer reviewer = {question, review,
                                       .jvm_ns = fmax((double)review->coverage.jvm_ns, NS_PER_S)};
    find_throttling(&reviewer);
    bool ok = find_pinning(&reviewer, err) && add_convoys(&reviewer, err) &&
              (!question->is_of_recordings || add_owners(&reviewer, err)) &&
              add_counted_exceptions(&reviewer, err) && add_cpu_findings(&reviewer, err);
    question->arena.failed |= reviewer.methods.failed;
    stack_methods_free(&reviewer.methods);
    batch_release(reviewer.batch);
    return ok;
}
