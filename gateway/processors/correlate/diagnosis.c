#include "processors/correlate/diagnosis.h"

#include "base/log.h"
#include "pipeline/api/jvm_table.h"

#define LOG_PAUSE_NS (600 * NS_PER_S)
/* So much span time with nothing to show is no longer bad luck. */
#define SUSPICIOUS_NS (200 * NS_PER_MS)

/* Another JVM of the same service, whose chunks have met no span. */
static struct unmatched_jvm find_unmatched(const struct jvm_state *jvm) {
    pthread_mutex_lock(&jvm->service->lock);
    struct unmatched_jvm unmatched = jvm->service->unmatched;
    pthread_mutex_unlock(&jvm->service->lock);
    return unmatched.key ? unmatched : (struct unmatched_jvm){0};
}

enum correlate_outcome diagnose_no_chunks(const struct jvm_state *jvm) {
    struct unmatched_jvm unmatched = find_unmatched(jvm);
    if (!unmatched.key) return OUTCOME_NO_CHUNKS;
    /* An agent that has found no tracer has not learnt its instance ID either. */
    if (unmatched.obstacle[0]) return OUTCOME_NO_LABELS;
    return unmatched.key == jvm->service->key && !unmatched.can_label ? OUTCOME_NO_LABELS
                                                                      : OUTCOME_INSTANCE_IDS_DIFFER;
}

/* Gives false if another JVM of the service has logged this cause lately. */
static bool take_turn_to_log(const struct jvm_context *context, enum correlate_outcome outcome) {
    struct service *service = context->jvm->service;
    pthread_mutex_lock(&service->lock);
    bool may_log = context->now_ns >= service->may_log_at_ns[outcome];
    if (may_log) service->may_log_at_ns[outcome] = context->now_ns + LOG_PAUSE_NS;
    pthread_mutex_unlock(&service->lock);
    return may_log;
}

static void explain_no_chunks(const struct jvm_context *context, struct buffer *out) {
    if (!correlator_serves(context->correlator, SIGNAL_PROFILES)) {
        buffer_text(out, "this processor gets no chunks. Name it in the profiles pipeline too");
        return;
    }
    buffer_printf(
        out,
        "no chunk came within wait (%s). Check that the agent runs, that PROFGATE_ENDPOINT names this "
        "gateway, and that chunks and spans agree in match_by",
        duration_text(context->settings->wait_ns).text);
}

static void explain_no_labels(const struct jvm_state *jvm, struct buffer *out) {
    struct unmatched_jvm unmatched = find_unmatched(jvm);
    bool is_own = jvm_has_chunks(jvm);
    const char *obstacle = is_own ? jvm->evidence.agent.facts[OBSTACLE_TO_SPANS] : unmatched.obstacle;
    bool runs_pyroscope = is_own ? jvm->runs_pyroscope : unmatched.runs_pyroscope;
    buffer_text(out, "no labels: ");
    if (obstacle && obstacle[0]) {
        buffer_text(out, obstacle);
    } else if (runs_pyroscope) {
        buffer_text(out,
                    "the chunks name no span. pyroscope-java needs its OpenTelemetry extension, and for wall "
                    "samples PYROSCOPE_AP_EXTRA_ARGUMENTS=nobatch");
    } else {
        buffer_text(out,
                    "the chunks name no span. Record with profgate's agent: beside OpenTelemetry's agent as "
                    "-Dotel.javaagent.extensions=profgate-agent.jar, and otherwise as "
                    "-javaagent:profgate-agent.jar");
    }
}

static void explain_not_followed(const struct agent_setup *agent, struct buffer *out) {
    buffer_text(out,
                "they were long enough to be sampled, but the agent cannot follow all of this JVM's work");
    for (enum agent_fact fact = OBSTACLE_TO_REACTIVE_CODE; fact <= OBSTACLE_TO_VIRTUAL_THREADS; fact++)
        if (agent->facts[fact]) buffer_printf(out, ". It says: %s", agent->facts[fact]);
}

static void explain_no_wall_samples(const struct agent_setup *agent, struct buffer *out) {
    buffer_text(out, "no wall samples, and too few CPU samples: only wall samples show a call that waits. ");
    if (agent->facts[OBSTACLE_TO_WALL_SAMPLES]) {
        buffer_printf(out, "The agent says: %s", agent->facts[OBSTACLE_TO_WALL_SAMPLES]);
    } else {
        buffer_text(out, "Have the profiler record wall time, which in profgate's agent takes wall in "
                         "PROFGATE_EVENTS and the async-profiler engine");
    }
}

static void explain_excluded(const struct correlate_settings *settings, struct buffer *out) {
    buffer_text(out, "all frames excluded: ");
    if (settings->include.count || settings->exclude.count) {
        buffer_text(out, "their samples hold no method that include and exclude let through. Name your own "
                         "packages in include");
    } else {
        buffer_text(out, "they ran only code of the JDK and of known libraries, as is usual while an "
                         "application warms up. If your own code is in such a package, name it in include");
    }
}

static void explain_stacks_cut(const struct agent_setup *agent, struct buffer *out) {
    buffer_text(out, "their stacks are cut short of the root. ");
    if (!agent->facts[AGENT_WAY_IN]) {
        buffer_text(out, "Raise the recorder's stack depth");
    } else if (slice_is(slice_of(agent->facts[AGENT_ENGINE]), "jfr")) {
        buffer_text(out,
                    "Raise PROFGATE_STACK_DEPTH up to 2048, or if the application started Flight Recorder "
                    "first, set -XX:FlightRecorderOptions:stackdepth=2048");
    } else {
        buffer_text(out, "Raise PROFGATE_STACK_DEPTH");
    }
}

static void explain(const struct jvm_context *context, enum correlate_outcome outcome, struct buffer *out) {
    const struct correlate_settings *settings = context->settings;
    const struct jvm_evidence *evidence = &context->jvm->evidence;
    switch (outcome) {
    case OUTCOME_INFERRED: buffer_text(out, "they got inferred spans"); break;
    case OUTCOME_NOTHING_TO_ADD:
        buffer_text(out, "they have samples, but no call stands out from the span itself");
        break;
    case OUTCOME_NO_SAMPLES:
        buffer_printf(out, "they were too short to be sampled, with about %s between a thread's samples",
                      duration_text(MAX(evidence_interval_ns(evidence) / NS_PER_MS, 1) * NS_PER_MS).text);
        break;
    case OUTCOME_TIME_IN_CHILDREN: buffer_text(out, "their time lies in their child spans"); break;
    case OUTCOME_ON_NO_THREAD:
        buffer_text(out,
                    "they were long enough to be sampled, but were current on no thread for most of their "
                    "time: they waited without one, as asynchronous calls do, or were never made current");
        break;
    case OUTCOME_BEFORE_RECORDING:
        buffer_text(out, "they ended before the first chunk that came here began");
        break;
    case OUTCOME_UNSAMPLED_TRACE: buffer_text(out, "their traces are not sampled"); break;
    case OUTCOME_NOT_KEPT: buffer_text(out, "their requests do not pass the keep setting"); break;
    case OUTCOME_NOT_A_JVM: buffer_text(out, "their telemetry.sdk.language is not a JVM's"); break;
    case OUTCOME_SHUTDOWN:
        buffer_text(out, "they left at a stop or a reload, before their chunk came");
        break;
    case OUTCOME_NO_CHUNKS: explain_no_chunks(context, out); break;
    case OUTCOME_INSTANCE_IDS_DIFFER:
        buffer_printf(out,
                      "instance IDs differ: spans have service.instance.id \"%s\", and chunks \"%s\". Give "
                      "both the same, "
                      "or set match_by: [service.name]",
                      context->jvm->instance, find_unmatched(context->jvm).instance);
        break;
    case OUTCOME_CHUNK_TOO_LATE:
        buffer_printf(
            out,
            "chunk too late: none that covers them came within wait (%s). Raise wait, or lower the agent's "
            "PROFGATE_UPLOAD_INTERVAL; with a duty cycle, this is expected",
            duration_text(settings->wait_ns).text);
        break;
    case OUTCOME_SPAN_TOO_LATE:
        buffer_printf(
            out,
            "they came more than retention (%s) after their chunk. Raise retention above the tail sampler's "
            "decision_wait",
            duration_text(settings->retention_ns).text);
        break;
    case OUTCOME_SPAN_TOO_LONG:
        buffer_printf(out, "they ran for longer than max_span_duration (%s). Raise it",
                      duration_text(settings->max_span_duration_ns).text);
        break;
    case OUTCOME_MEMORY_LIMIT:
        buffer_text(out, "at the memory limit, they left early or their samples were forgotten. Give the "
                         "gateway more memory, or lower wait");
        break;
    case OUTCOME_LABELS_DROPPED:
        buffer_text(out,
                    "the agent dropped activations while they ran. Raise PROFGATE_LABEL_BUFFER_SIZE, or look "
                    "for scopes that are never closed");
        break;
    case OUTCOME_NOT_FOLLOWED: explain_not_followed(&evidence->agent, out); break;
    case OUTCOME_NO_LABELS: explain_no_labels(context->jvm, out); break;
    case OUTCOME_NO_WALL_SAMPLES: explain_no_wall_samples(&evidence->agent, out); break;
    case OUTCOME_ALL_FRAMES_EXCLUDED: explain_excluded(settings, out); break;
    default: explain_stacks_cut(&evidence->agent, out); break;
    }
}

void diagnosis_record(const struct jvm_context *context, enum correlate_outcome outcome, size_t spans,
                      int64_t duration_ns) {
    struct jvm_state *jvm = context->jvm;
    context->correlator->counts.outcomes[outcome] += spans;
    jvm->unreported[outcome] += spans;
    jvm->has_unreported = true;
    if (outcome == OUTCOME_INFERRED) {
        jvm->quiet_until_ns = context->now_ns + LOG_PAUSE_NS;
        jvm->unexplained_ns = 0;
    }
    if (outcome < OUTCOME_NO_CHUNKS) return;
    if (outcome >= OUTCOME_NO_LABELS) {
        jvm->unexplained_ns = clamped_add(jvm->unexplained_ns, duration_ns);
        if (context->now_ns < jvm->quiet_until_ns || jvm->unexplained_ns < SUSPICIOUS_NS) return;
    }
    if (!take_turn_to_log(context, outcome)) return;
    struct buffer cause = {0};
    explain(context, outcome, &cause);
    /* So that many services with one cause do not hide another. */
    static struct log_site sites[OUTCOME_COUNT];
    log_write(&sites[outcome], LOG_LEVEL_WARN, context->correlator->self->id,
              "spans of \"%s\" get no inferred spans (%s): %s", jvm->service->name, outcome_name(outcome),
              buffer_terminate(&cause));
    buffer_free(&cause);
}

static struct jvm_name name_of(const struct jvm_state *jvm) {
    return (struct jvm_name){slice_of(jvm->service->tenant.name), slice_of(jvm->service->name),
                             slice_of(jvm->instance)};
}

void diagnosis_report_chunk(const struct jvm_context *context) {
    jvm_table_note_chunk(jvm_table_of(context->correlator->self), name_of(context->jvm),
                         &context->jvm->evidence.agent);
}

void diagnosis_report_spans(const struct jvm_context *context) {
    struct jvm_state *jvm = context->jvm;
    if (!jvm->has_unreported) return;
    struct jvm_table *jvm_table = jvm_table_of(context->correlator->self);
    enum correlate_outcome problems_end =
        context->now_ns < jvm->quiet_until_ns ? OUTCOME_NO_LABELS : OUTCOME_COUNT;
    struct buffer cause = {0};
    for (enum correlate_outcome outcome = 0; jvm_table && outcome < OUTCOME_COUNT; outcome++) {
        bool is_problem = outcome >= OUTCOME_NO_CHUNKS && outcome < problems_end;
        /* What looked like a problem before the first inferred span is none after it. */
        bool is_cleared = jvm->is_shown_as_problem[outcome] && !is_problem;
        if (!jvm->unreported[outcome] && !is_cleared) continue;
        jvm->is_shown_as_problem[outcome] = is_problem;
        cause.size = 0;
        explain(context, outcome, &cause);
        jvm_table_note_spans(jvm_table, name_of(jvm),
                             &(struct span_outcome){.name = outcome_name(outcome),
                                                    .spans = jvm->unreported[outcome],
                                                    .correlated = outcome <= OUTCOME_NOTHING_TO_ADD,
                                                    .is_problem = is_problem,
                                                    .explanation = buffer_terminate(&cause)});
    }
    buffer_free(&cause);
    memset(jvm->unreported, 0, sizeof jvm->unreported);
    jvm->has_unreported = false;
}
