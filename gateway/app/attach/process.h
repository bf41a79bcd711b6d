/* app/attach/process.h: what /proc says about a JVM. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

struct jvm_process {
    pid_t pid;
    pid_t own_pid; /* This is its ID in its own PID namespace. */
    uid_t user;
    gid_t group;
    int folder; /* /proc/PID. Unlike the number, it cannot come to mean another process. */
    bool has_perf_data;
};

/* Fails unless the process has HotSpot loaded. Close it either way. */
bool jvm_process_open(struct jvm_process *jvm, pid_t pid, struct error *err);
void jvm_process_close(struct jvm_process *jvm);

/* Whether SIGQUIT would reach HotSpot's handler; it ends most other programs. ERROR_RETRYABLE: not yet. */
bool jvm_process_takes_signal(const struct jvm_process *jvm, struct error *err);
bool jvm_process_signal(const struct jvm_process *jvm, int signal); /* Sets errno. */
bool jvm_process_refuses_attach(const struct jvm_process *jvm);

/* Its main class, jar or module. Never the arguments, which may hold secrets. */
void jvm_process_append_program(const struct jvm_process *jvm, struct buffer *out);
