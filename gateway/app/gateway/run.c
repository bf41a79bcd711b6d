/* `profgate [--config FILE]`: the gateway, and its signals. */
#include "app/gateway/run.h"

#include "app/cli/commands.h"
#include "app/gateway/configuration.h"
#include "base/file.h"
#include "net/loop.h"
#include "pipeline/runtime/gateway.h"

#include <signal.h>

static const char usage[] =
    "Usage: profgate [--config FILE] [--set KEY=VALUE]...\n\n"
    "Runs the gateway. SIGHUP reloads the files. SIGTERM and SIGINT send on all that is held,\n"
    "and then exit; a second one stops waiting for the backends. The queues lie under\n"
    "$STATE_DIRECTORY, else $XDG_STATE_HOME/profgate, else ~/.local/state/profgate.\n\n"
    "Without --config, it runs all receivers on localhost, correlates, keeps the data in\n"
    "~/.local/share/profgate, and shows it at http://localhost:4320.\n";

struct daemon {
    struct configuration configuration;
    struct loop *loop;
    struct gateway *gateway;
    bool stopping, must_reload;
};

/* A reload runs the loop while it waits, so it cannot start inside it. */
static void on_hangup(void *context) {
    struct daemon *state = context;
    state->must_reload = true;
    loop_stop(state->loop);
}

static void reload(struct daemon *state) {
    state->must_reload = false;
    struct error err = {.text = "the configuration has problems"};
    if (gateway_reload(state->gateway, configuration_load(&state->configuration, LOAD_TO_RELOAD), &err))
        log_write(NULL, LOG_LEVEL_INFO, NULL, "reloaded the configuration");
    else
        log_write(NULL, LOG_LEVEL_ERROR, NULL, "reload failed, and the old configuration runs on: %s",
                  err.text);
}

static void on_terminate(void *context) {
    struct daemon *state = context;
    if (state->stopping && state->gateway) gateway_hurry(state->gateway);
    log_info(NULL, state->stopping ? "no longer waiting for clients and backends"
                                   : "shutting down; a second signal stops the waiting");
    state->stopping = true;
    loop_stop(state->loop);
}

/* Freeing the loop gives the signals their usual effect again, and a late one must not change the exit code.
 */
static void block_signals(void) {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static bool start(struct daemon *state, struct graph *graph, struct error *err) {
    file_allow_all_descriptors();
    signal(SIGXFSZ, SIG_IGN); /* A file past its size limit is then a failed write. */
    /* A viewer alone has nothing to reload, and should end with its terminal. */
    void (*hang_up)(void *) = graph->shown_store ? on_terminate : on_hangup;
    if ((state->loop = loop_new(err)) && loop_on_signal(state->loop, SIGHUP, hang_up, state, err) &&
        loop_on_signal(state->loop, SIGTERM, on_terminate, state, err) &&
        loop_on_signal(state->loop, SIGINT, on_terminate, state, err))
        return (state->gateway = gateway_start(state->loop, graph, err));
    graph_free(graph);
    return false;
}

static struct graph *load(struct configuration *configuration) {
    struct graph *graph = configuration_load(configuration, LOAD_TO_START);
    if (!graph || configuration->files.list.count) return graph;
    bool can_run = built_in_find_busy_ports(graph, &configuration->busy);
    if (!configuration->busy.keys.size) return graph;
    graph_free(graph);
    return can_run ? configuration_load(configuration, LOAD_TO_START) : NULL;
}

static void print_welcome(const struct daemon *state, const struct graph *graph) {
    if (graph->shown_store)
        built_in_print_viewer(graph);
    else if (!state->configuration.files.list.count)
        built_in_print_welcome(graph);
}

/* Accepts a NULL graph. */
static int run(struct daemon *state, struct graph *graph) {
    if (!graph) return EXIT_FAILURE;
    struct error err;
    bool started = start(state, graph, &err);
    if (started) {
        print_welcome(state, graph);
        while (!state->stopping) {
            if (state->must_reload)
                reload(state);
            else
                gateway_run(state->gateway);
        }
        gateway_shut_down(state->gateway);
        state->gateway = NULL;
        log_info(NULL, "stopped");
    } else {
        log_error(NULL, "cannot start: %s", err.text);
    }
    block_signals();
    loop_free(state->loop);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_command(int argc, char **argv) {
    struct daemon state = {0};
    struct command_line line = {.usage = usage};
    int code = configuration_parse(&state.configuration, &line, NULL, argc, argv)
                   ? run(&state, load(&state.configuration))
                   : (int)line.exit_code;
    configuration_free(&state.configuration);
    return code;
}

bool run_viewer(const char *store_path, const char *endpoint) {
    return run(&(struct daemon){0}, configuration_of_viewer(store_path, endpoint)) == EXIT_SUCCESS;
}
