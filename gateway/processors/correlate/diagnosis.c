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
    uint64_t key = find_unmatched(jvm).key;
    if (!key) return OUTCOME_NO_CHUNKS;
    return key == jvm->service->key ? OUTCOME_NO_LABELS : OUTCOME_INSTANCE_IDS_DIFFER;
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

static void explain(const struct jvm_context *context, enum correlate_outcome outcome, struct buffer *out) {
    const struct correlate_settings *settings = context->settings;
    struct unmatched_jvm unmatched = find_unmatched(context->jvm);
    bool runs_pyroscope =
        jvm_has_chunks(context->jvm) ? context->jvm->runs_pyroscope : unmatched.runs_pyroscope;
    switch (outcome) {
    case OUTCOME_INFERRED: buffer_text(out, "they got inferred spans"); break;
    case OUTCOME_NOTHING_TO_ADD:
        buffer_text(out, "they have samples, but no call stands out from the span itself");
        break;
    case OUTCOME_NO_SAMPLES:
        buffer_text(out, "they were too short to be sampled, or never made current");
        break;
    case OUTCOME_UNSAMPLED_TRACE: buffer_text(out, "their traces are not sampled"); break;
    case OUTCOME_NOT_KEPT: buffer_text(out, "their requests do not pass the keep setting"); break;
    case OUTCOME_NOT_A_JVM: buffer_text(out, "their telemetry.sdk.language is not a JVM's"); break;
    case OUTCOME_SHUTDOWN:
        buffer_text(out, "they left at a stop or a reload, before their chunk came");
        break;
    case OUTCOME_NO_CHUNKS:
        buffer_printf(
            out,
            "no chunk came within wait (%s). Check that the agent runs, that PROFGATE_ENDPOINT names this "
            "gateway, that chunks and spans agree in match_by, and that this processor is in the profiles "
            "pipeline too",
            duration_text(settings->wait_ns).text);
        break;
    case OUTCOME_INSTANCE_IDS_DIFFER:
        buffer_printf(out,
                      "instance IDs differ: spans have service.instance.id \"%s\", and chunks \"%s\". Give "
                      "both the same, "
                      "or set match_by: [service.name]",
                      context->jvm->instance, unmatched.instance);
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
        buffer_text(out, "they left early at the memory limit. Give the gateway more memory, or lower wait");
        break;
    case OUTCOME_NO_LABELS:
        buffer_text(out, "no labels: the chunks name no span. ");
        buffer_text(out, runs_pyroscope
                             ? "pyroscope-java needs its OpenTelemetry extension, and for wall samples "
                               "PYROSCOPE_AP_EXTRA_ARGUMENTS=nobatch"
                             : "Load the agent with -Dotel.javaagent.extensions=profgate-agent.jar, so that "
                               "it sees the spans");
        break;
    case OUTCOME_NO_WALL_SAMPLES:
        buffer_text(
            out,
            "no wall samples, and too few CPU samples: only wall samples show a call that waits. Add wall to "
            "PROFGATE_EVENTS, with the async-profiler engine");
        break;
    case OUTCOME_ALL_FRAMES_EXCLUDED:
        buffer_text(out, "all frames excluded: their samples hold no method that include and exclude let "
                         "through. Name your "
                         "own packages in include");
        break;
    default:
        buffer_text(out, "their stacks are cut short of the root. Raise the recorder's stack depth");
        break;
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
    jvm_table_note_chunk(jvm_table_of(context->correlator->self), name_of(context->jvm));
}

void diagnosis_report_spans(const struct jvm_context *context) {
    struct jvm_state *jvm = context->jvm;
    if (!jvm->has_unreported) return;
    struct jvm_table *jvm_table = jvm_table_of(context->correlator->self);
    enum correlate_outcome problems_end =
        context->now_ns < jvm->quiet_until_ns ? OUTCOME_NO_LABELS : OUTCOME_COUNT;
    struct buffer cause = {0};
    for (enum correlate_outcome outcome = 0; jvm_table && outcome < OUTCOME_COUNT; outcome++) {
        if (!jvm->unreported[outcome]) continue;
        cause.size = 0;
        explain(context, outcome, &cause);
        jvm_table_note_spans(
            jvm_table, name_of(jvm),
            &(struct span_outcome){.name = outcome_name(outcome),
                                   .spans = jvm->unreported[outcome],
                                   .correlated = outcome <= OUTCOME_NOTHING_TO_ADD,
                                   .is_problem = outcome >= OUTCOME_NO_CHUNKS && outcome < problems_end,
                                   .explanation = buffer_terminate(&cause)});
    }
    buffer_free(&cause);
    memset(jvm->unreported, 0, sizeof jvm->unreported);
    jvm->has_unreported = false;
}
