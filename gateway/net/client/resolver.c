#include "net/client/resolver.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* getaddrinfo() cannot be interrupted, so it runs on a thread that the caller may leave behind. */
struct look_up {
    atomic_int references;
    atomic_bool done;
    int done_fd;
    int status;
    struct addrinfo *addresses;
    char service[8];
    char host[];
};

static void release(struct look_up *look_up) {
    if (atomic_fetch_sub(&look_up->references, 1) > 1) return;
    if (look_up->addresses) freeaddrinfo(look_up->addresses);
    if (look_up->done_fd >= 0) close(look_up->done_fd);
    free(look_up);
}

static void ask(struct look_up *look_up, int flags) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    look_up->status = getaddrinfo(look_up->host, look_up->service, &hints, &look_up->addresses);
}

static void *run(void *pointer) {
    struct look_up *look_up = pointer;
    ask(look_up, 0);
    atomic_store(&look_up->done, true);
    eventfd_write(look_up->done_fd, 1);
    release(look_up);
    return NULL;
}

static bool ask_on_a_thread(struct look_up *look_up, const struct deadline *deadline, struct error *err) {
    look_up->done_fd = eventfd(0, EFD_CLOEXEC);
    pthread_t thread;
    atomic_store(&look_up->references, 2);
    if (look_up->done_fd < 0 || pthread_create(&thread, NULL, run, look_up) != 0) {
        atomic_store(&look_up->references, 1);
        return error_set(err, ERROR_RETRYABLE, "no thread or file descriptor is left for a DNS look-up");
    }
    pthread_detach(thread);
    while (!atomic_load(&look_up->done))
        if (!deadline_explain(deadline, deadline_wait(deadline, look_up->done_fd, POLLIN),
                              "looking up the host", err))
            return false;
    return look_up->status == 0 ||
           error_set(err, ERROR_RETRYABLE, "cannot resolve the host name: %s", gai_strerror(look_up->status));
}

struct addrinfo *resolver_look_up(const char *host, uint16_t port, const struct deadline *deadline,
                                  struct error *err) {
    size_t host_size = strlen(host) + 1;
    struct look_up *look_up = calloc(1, sizeof *look_up + host_size);
    if (!look_up) {
        error_no_memory(err);
        return NULL;
    }
    atomic_init(&look_up->references, 1);
    look_up->done_fd = -1;
    memcpy(look_up->host, host, host_size);
    snprintf(look_up->service, sizeof look_up->service, "%u", port);
    ask(look_up, AI_NUMERICHOST);
    struct addrinfo *addresses = NULL;
    if (look_up->status == 0 || ask_on_a_thread(look_up, deadline, err)) {
        addresses = look_up->addresses;
        look_up->addresses = NULL;
    }
    release(look_up);
    return addresses;
}
