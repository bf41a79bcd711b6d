/* `profgate view`: a gateway that has only the viewer, and shows recordings or a store's file. */
#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/gateway/run.h"
#include "app/recordings/scratch_store.h"
#include "net/server/server.h"

#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "Usage: profgate view FILE... [--spans FILE] [options]\n"
    "       profgate view --store FILE [options]\n\n"
    "Opens recordings in the viewer, and prints its address. FILE is anything that `profgate convert`\n"
    "reads. The recordings go into a temporary store under $TMPDIR, which is deleted at the end.\n";

struct viewing {
    struct file_dataset files;
    const char *store_path, *endpoint;
};

static const struct parameter own_parameters[] = {
    {"store", "FILE", parse_string, offsetof(struct viewing, store_path),
     .help = "a store exporter's path, in place of recordings"},
    {"listen", "HOST:PORT", parse_string, offsetof(struct viewing, endpoint),
     .help = "where the viewer listens; by default, on a free port of localhost"},
    {0},
};

static bool check_flags(struct viewing *viewing, struct command_line *line) {
    struct file_dataset *files = &viewing->files;
    files->inputs = line->operands;
    files->input_count = line->operand_count;
    struct error err;
    if (viewing->endpoint && !server_check_endpoint(viewing->endpoint, &err))
        return command_line_refuse(line, "--listen: %s", err.text);
    if (viewing->store_path)
        return !(files->input_count || files->spans_path || files->event.name || files->resource) ||
               command_line_refuse(line, "give --store or recordings, not both");
    /* Spans that have been through `correlate` already need no recording. */
    if (!files->input_count && files->spans_path) return true;
    struct selection everything = SELECTION_ALL;
    everything.kinds = PROFILE_KINDS_ALL;
    const char *fault = file_dataset_check(files, &everything);
    return !fault || command_line_refuse(line, "%s", fault);
}

/* Otherwise the page would wait for data that cannot come. */
static bool check_store(const char *path, struct error *err) {
    struct store_reader *reader = store_reader_open(path, (struct store_limits){0}, err);
    struct selection everything = SELECTION_ALL;
    const struct store_service *services;
    size_t count = 0;
    bool ok = reader && store_services(reader, &everything, &services, &count, err);
    store_reader_close(reader);
    return ok && (count || error_set(err, ERROR_INPUT,
                                     "there are no samples or spans to show; "
                                     "`profgate inspect` says what a recording holds"));
}

/* The kernel chooses it, so that it is none that a gateway or another `view` has. Gives 0 on failure. */
static int find_free_port(struct error *err) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ok = fd >= 0 && !bind(fd, (struct sockaddr *)&address, size) &&
              !getsockname(fd, (struct sockaddr *)&address, &size);
    if (!ok) error_errno(err, "cannot find a free port");
    if (fd >= 0) close(fd);
    return ok ? ntohs(address.sin_port) : 0;
}

static enum exit_code serve(const char *store_path, const char *endpoint) {
    struct error err;
    char own_endpoint[32];
    if (!check_store(store_path, &err)) return console_fail(&err, EXIT_NOTHING_USABLE);
    if (!endpoint) {
        int port = find_free_port(&err);
        if (!port) return console_fail(&err, EXIT_NOTHING_USABLE);
        snprintf(own_endpoint, sizeof own_endpoint, "localhost:%d", port);
        endpoint = own_endpoint;
    }
    return run_viewer(store_path, endpoint) ? EXIT_ALL_READ : EXIT_NOTHING_USABLE;
}

static enum exit_code view(struct viewing *viewing) {
    if (viewing->store_path) return serve(viewing->store_path, viewing->endpoint);
    struct error err;
    const char *path = scratch_store_make(&viewing->files, SLICE(""), &err);
    if (!path)
        return console_fail(&err, viewing->files.is_event_wrong ? EXIT_WRONG_USAGE : EXIT_NOTHING_USABLE);
    enum exit_code code = serve(path, viewing->endpoint);
    scratch_store_remove();
    return code == EXIT_ALL_READ && viewing->files.dataset.damage ? EXIT_DAMAGED : code;
}

int view_command(int argc, char **argv) {
    struct viewing viewing = {0};
    const struct parameter_group groups[] = {
        {"Options", own_parameters, &viewing},
        {"How to read recordings", file_dataset_parameters, &viewing.files},
        {0}};
    struct command_line line = {usage, groups,
                                .epilogue = "Exit codes: 0 all read, 1 nothing usable, 2 wrong usage, 3 "
                                            "damaged data (the good part is shown).\n"};
    if (command_line_parse(&line, argc, argv) && check_flags(&viewing, &line))
        line.exit_code = view(&viewing);
    file_dataset_free(&viewing.files);
    return (int)line.exit_code;
}
