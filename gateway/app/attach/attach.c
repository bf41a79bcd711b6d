#include "app/cli/commands.h"

#include "app/attach/hotspot.h"
#include "app/cli/arguments.h"
#include "base/text.h"
#include "pipeline/graph/jvm_flags.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "Usage: profgate attach PID [--jar FILE] [--set KEY=VALUE]...\n"
    "       profgate attach --stop PID [--jar FILE]\n"
    "       profgate attach --list\n"
    "\n"
    "Loads the agent into a running JVM, which may be in a container or, for root, another user's.\n";

struct attach_request {
    pid_t pid;
    const char *jar;
    bool list, stop, has_set;
    struct buffer settings; /* They are as the agent reads them. Of two with one key, it takes the later. */
};

static bool parse_pid(const char *text, pid_t *pid) {
    int64_t number;
    if (!text_parse_integer(slice_of(text), &number) || number <= 0 || number > INT_MAX) return false;
    *pid = (pid_t)number;
    return true;
}

/* Escapes only what it must, since a JVM takes few bytes. */
static void append_escaped(struct buffer *out, struct slice text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte <= ' ' || byte > '~' || strchr("%,=+", byte))
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_byte(out, byte);
    }
}

/* PROFGATE_UPLOAD_INTERVAL and profgate.upload.interval are both upload.interval. */
static void add_setting(struct buffer *settings, const char *assignment) {
    struct slice value = slice_of(assignment), key = slice_split(&value, '=');
    size_t prefix = strlen("profgate.");
    if (!strncmp(assignment, "PROFGATE_", prefix) || !strncmp(assignment, "profgate.", prefix))
        key = slice_skip(key, prefix);
    if (settings->size) buffer_byte(settings, ',');
    for (size_t i = 0; i < key.size; i++) {
        uint8_t byte = key.data[i] == '_' ? '.' : (uint8_t)tolower(key.data[i]);
        append_escaped(settings, slice_from(&byte, 1));
    }
    buffer_byte(settings, '=');
    append_escaped(settings, value);
}

static void add_environment(struct buffer *settings) {
    static const char *const passed_on[] = {"PROFGATE_*=*", "OTEL_SERVICE_NAME=*",
                                            "OTEL_RESOURCE_ATTRIBUTES=*"};
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(passed_on); i++)
            if (text_matches(slice_of(*variable), slice_of(passed_on[i]))) add_setting(settings, *variable);
}

static bool parse_setting(struct argument argument) {
    struct attach_request *request = argument.field;
    struct slice key, value;
    if (!argument_split(argument, &key, &value)) return false;
    request->has_set = true;
    add_setting(&request->settings, argument_string(argument));
    return true;
}

#define AT(field) offsetof(struct attach_request, field)

static const struct parameter parameters[] = {
    {"set", "KEY=VALUE", parse_setting,
     .help = "An agent setting, such as endpoint=http://gateway:4319. The variables PROFGATE_*, "
             "OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES are passed on too; --set wins."},
    {"jar", "FILE", parse_string, AT(jar),
     .help = "The agent. By default " AGENT_JAR_NAME " beside profgate, or in ../share/profgate."},
    {"stop", NULL, parse_switch, AT(stop), .help = "Sends the last chunk and stops profiling."},
    {"list", NULL, parse_switch, AT(list), .help = "Shows the JVMs that you can attach to."},
    {0},
};

static bool check_arguments(struct attach_request *request, struct command_line *line, int argc) {
    if (request->list) return argc == 2 || command_line_refuse(line, "--list takes nothing else");
    if (request->stop && request->has_set) return command_line_refuse(line, "--stop takes no --set");
    for (size_t i = 0; i < line->operand_count; i++)
        if (i || !parse_pid(line->operands[i], &request->pid))
            return command_line_refuse(line, "expected one process ID, not \"%s\"", line->operands[i]);
    return request->pid || command_line_refuse(line, "give the JVM's process ID; --list shows them");
}

static bool find_jar(const char *given, char found[PATH_MAX], struct error *err) {
    if (given) return realpath(given, found) || error_errno(err, "%s", given);
    return agent_jar_find(found, err);
}

static void append_row(struct buffer *table, const struct jvm_process *jvm) {
    const struct passwd *user = getpwuid(jvm->user);
    if (user)
        buffer_printf(table, "%-8d %-12s ", jvm->pid, user->pw_name);
    else
        buffer_printf(table, "%-8d %-12u ", jvm->pid, jvm->user);
    jvm_process_append_program(jvm, table);
    if (jvm->own_pid != jvm->pid) buffer_printf(table, " (PID %d in its container)", jvm->own_pid);
    if (jvm_process_refuses_attach(jvm)) buffer_text(table, " (attaching is turned off)");
    buffer_byte(table, '\n');
}

static bool list_jvms(struct error *err) {
    DIR *processes = opendir("/proc");
    if (!processes) return error_errno(err, "/proc");
    struct buffer table = {0};
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid;
        struct jvm_process jvm;
        if (!parse_pid(entry->d_name, &pid)) continue;
        if (jvm_process_open(&jvm, pid, err)) append_row(&table, &jvm);
        jvm_process_close(&jvm);
    }
    closedir(processes);
    bool ok = !table.failed || error_no_memory(err);
    if (table.size)
        printf("%-8s %-12s PROGRAM\n%s", "PID", "USER", buffer_terminate(&table));
    else
        fprintf(stderr, "No JVM found.%s\n", geteuid() ? " Only root sees those of other users." : "");
    buffer_free(&table);
    return ok;
}

static bool load_agent(const struct attach_request *request, struct error *err) {
    if (request->settings.failed) return error_no_memory(err);
    char jar[PATH_MAX];
    struct slice options = request->stop ? SLICE("stop") : buffer_slice(&request->settings);
    struct jvm_process jvm;
    bool ok = jvm_process_open(&jvm, request->pid, err) && find_jar(request->jar, jar, err) &&
              hotspot_load_agent(&jvm, jar, options, err);
    jvm_process_close(&jvm);
    if (!ok) return error_wrap(err, "process %d", request->pid);
    if (request->stop)
        printf("Told the agent in process %d to stop.\n", request->pid);
    else
        printf("Loaded the agent into process %d; it logs to that JVM's stderr.\n"
               "To stop it: profgate attach --stop %d\n",
               request->pid, request->pid);
    return true;
}

int attach_command(int argc, char **argv) {
    struct attach_request request = {0};
    struct error err;
    add_environment(&request.settings);
    struct command_line line = {
        usage, .groups = (struct parameter_group[]){{"Options:", parameters, &request}, {0}}};
    if (command_line_parse(&line, argc, argv) && check_arguments(&request, &line, argc) &&
        !(request.list ? list_jvms(&err) : load_agent(&request, &err))) {
        fprintf(stderr, "profgate attach: %s\n", err.text);
        line.exit_code = EXIT_NOTHING_USABLE;
    }
    buffer_free(&request.settings);
    return (int)line.exit_code;
}
