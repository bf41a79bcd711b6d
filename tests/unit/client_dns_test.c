/* Both clients against a resolver that the test steers. It answers with loopback addresses only. */
#include "base/clock.h"
#include "net/client/grpc_client.h"
#include "net/client/http_client.h"
#include "unit.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PATIENCE_NS (60 * NS_PER_S)

/* Each is a port on 127.0.0.1, in place of an address: a look-up gives them in this order. */
static atomic_int answers[2];
static atomic_int interrupt_and_hang_fd = -1;

struct answer {
    struct addrinfo info;
    struct sockaddr_in address;
};

/* These two take the place of the C library's, for libcurl as well. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    (void)host, (void)service;
    if (hints->ai_flags & AI_NUMERICHOST) return EAI_NONAME;
    if (interrupt_and_hang_fd >= 0) {
        eventfd_write(interrupt_and_hang_fd, 1);
        for (;;) pause();
    }
    *found = NULL;
    for (int i = 1; i >= 0; i--) {
        struct answer *answer = answers[i] ? calloc(1, sizeof *answer) : NULL;
        if (!answer) continue;
        answer->address = (struct sockaddr_in){AF_INET, htons(answers[i]), {htonl(INADDR_LOOPBACK)}, {0}};
        answer->info = (struct addrinfo){.ai_family = AF_INET,
                                         .ai_socktype = SOCK_STREAM,
                                         .ai_next = *found,
                                         .ai_addr = (struct sockaddr *)&answer->address,
                                         .ai_addrlen = sizeof answer->address};
        *found = &answer->info;
    }
    return *found ? 0 : EAI_NONAME;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void freeaddrinfo(struct addrinfo *found) {
    for (struct addrinfo *next; found; found = next) {
        next = found->ai_next;
        free(found);
    }
}

struct port {
    int fd, number;
};

/* It refuses connections until listen() is called. */
static struct port take_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    return (struct port){fd, ntohs(address.sin_port)};
}

struct clients {
    struct http_client *http;
    struct grpc_client *grpc;
};

static struct clients make_clients(void) {
    struct grpc_client_options options = {
        .endpoint = {.host = "backend.test", .authority = "backend.test:1", .port = 1}};
    return (struct clients){http_client_new(&(struct http_client_options){0}), grpc_client_new(&options)};
}

static void free_clients(struct clients clients) {
    http_client_free(clients.http);
    grpc_client_free(clients.grpc);
}

static struct error fail_once(struct clients clients, bool over_grpc, int interrupt_fd) {
    struct deadline deadline = deadline_after(PATIENCE_NS, interrupt_fd);
    struct header_list headers = {0};
    struct grpc_client_request call = {.path = "/a/b", .headers = &headers};
    struct http_client_request post = {
        .url = "http://backend.test:1/", .headers = &headers, .content_type = "a/b"};
    struct error err;
    assert_false(
        over_grpc ? grpc_client_call(clients.grpc, &call, &deadline, &(struct grpc_client_reply){0}, &err)
                  : http_client_post(clients.http, &post, &deadline, &(struct http_client_reply){0}, &err));
    assert_int_equal(err.kind, ERROR_RETRYABLE);
    return err;
}

static void a_reconnect_looks_the_host_up_again_and_tries_each_address(void **state) {
    (void)state;
    for (int over_grpc = 0; over_grpc < 2; over_grpc++) {
        struct clients clients = make_clients();
        struct port dead = take_port(), live = take_port();
        assert_int_equal(listen(live.fd, 1), 0);
        answers[0] = answers[1] = 0;
        assert_contains(fail_once(clients, over_grpc, -1).text, "resolve");
        answers[0] = dead.number;
        assert_contains(fail_once(clients, over_grpc, -1).text, "refused");

        answers[1] = live.number;
        /* The listener turns readable when the client connects, which ends the call. */
        assert_contains(fail_once(clients, over_grpc, live.fd).text, "interrupted");

        free_clients(clients);
        close(dead.fd);
        close(live.fd);
    }
}

static void a_look_up_that_hangs_does_not_hold_up_a_shutdown(void **state) {
    (void)state;
    for (int over_grpc = 0; over_grpc < 2; over_grpc++) {
        struct clients clients = make_clients();
        int fd = eventfd(0, 0);
        interrupt_and_hang_fd = fd;
        assert_contains(fail_once(clients, over_grpc, fd).text, "interrupted");
        free_clients(clients);
    }
}

int main(void) {
    setenv("no_proxy", "*", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reconnect_looks_the_host_up_again_and_tries_each_address),
        cmocka_unit_test(a_look_up_that_hangs_does_not_hold_up_a_shutdown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
