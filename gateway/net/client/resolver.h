/* net/client/resolver.h: DNS look-ups that a deadline can cut short. Nothing is cached. */
#pragma once

#include "net/client/deadline.h"

#include <netdb.h>

/* Gives TCP addresses, to be freed with freeaddrinfo(), or NULL. */
struct addrinfo *resolver_look_up(const char *host, uint16_t port, const struct deadline *deadline,
                                  struct error *err);
