/* `profgate bench`: replays recordings as many JVMs. */
#include "app/bench/fleet.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/recordings/loader.h"
#include "base/file.h"
#include "base/text.h"

#define MOST_RECORDED_BYTES GIB

static bool take(void *context, const struct loaded *loaded, struct error *err) {
    struct fleet_plan *plan = context;
    bool ok;
    if (!loaded->chunk.size)
        ok = error_set(err, ERROR_INPUT, "%s is %s; only JFR can be replayed", loaded->input, loaded->format);
    else if ((plan->recorded_bytes += loaded->chunk.size) > MOST_RECORDED_BYTES)
        ok = error_set(err, ERROR_TOO_LARGE, "the recordings are past the limit of %s; a few chunks will do",
                       size_text(MOST_RECORDED_BYTES).text);
    else if (((!loaded->offset || !plan->firsts.count) && !VECTOR_PUSH(&plan->firsts, plan->replays.count)) ||
             !VECTOR_PUSH(&plan->replays, (struct replay_chunk){0}))
        ok = error_no_memory(err);
    else
        ok = replay_make(&plan->replays.items[plan->replays.count - 1], loaded->chunk, loaded->batch,
                         plan->options->compression, err);
    batch_release(loaded->batch);
    return ok;
}

static bool load_chunks(struct fleet_plan *plan, struct error *err) {
    struct loader loader = {.jfr.kinds = JFR_DEFAULT_KINDS, .take = take, .context = plan};
    for (size_t i = 0; i < plan->options->line.operand_count && !loader.stopped; i++)
        loader_read(&loader, plan->options->line.operands[i]);
    bool stopped = loader.stopped;
    *err = loader.why_stopped;
    loader_free(&loader);
    if (stopped) return false;
    if (!plan->replays.count) return error_set(err, ERROR_INPUT, "there is no chunk to replay");
    size_t labelled = 0;
    VECTOR_EACH(replay, &plan->replays) labelled += replay->spans.count;
    if (plan->options->spans_endpoint && !labelled && !plan->options->spans)
        return error_set(err, ERROR_INPUT, "the recordings name no span; add --spans N for unlabelled ones");
    return true;
}

static bool find_destinations(struct fleet_plan *plan, struct arena *arena, struct error *err) {
    const struct bench_options *options = plan->options;
    if (!destination_find(&plan->chunks_to, options->endpoint, "/v1/jfr", options->ca_file,
                          options->timeout_ns, arena, err))
        return error_wrap(err, "--endpoint");
    return !options->spans_endpoint ||
           destination_find(&plan->spans_to, options->spans_endpoint, "/v1/traces", options->ca_file,
                            options->timeout_ns, arena, err) ||
           error_wrap(err, "--spans-endpoint");
}

static int run_and_report(const struct bench_options *options) {
    struct fleet_plan plan = {.options = options};
    struct bench_outcome outcome = {0};
    struct arena arena = {0};
    struct error err;
    int exit_code = EXIT_FAILURE;
    file_allow_all_descriptors();
    if (load_chunks(&plan, &err) && find_destinations(&plan, &arena, &err) &&
        fleet_run(&plan, &outcome, &err)) {
        struct buffer report = {0};
        bench_outcome_write(&outcome, options, &report);
        exit_code = (int)console_deliver(NULL, &report);
        if (!outcome.chunks.requests)
            console_say("no chunk was sent; make --duration longer than --interval");
        if (!outcome.chunks.requests || !bench_outcome_is_clean(&outcome)) exit_code = EXIT_FAILURE;
    } else {
        console_say("%s", err.text);
    }
    bench_outcome_free(&outcome);
    VECTOR_EACH(replay, &plan.replays) replay_free(replay);
    VECTOR_FREE(&plan.replays);
    VECTOR_FREE(&plan.firsts);
    tls_context_free(plan.chunks_to.tls);
    tls_context_free(plan.spans_to.tls);
    arena_free(&arena);
    return exit_code;
}

int bench_command(int argc, char **argv) {
    struct bench_options options;
    int exit_code =
        bench_options_parse(argc, argv, &options) ? run_and_report(&options) : (int)options.line.exit_code;
    header_list_free(&options.headers);
    return exit_code;
}
