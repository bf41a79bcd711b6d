/* net/client/transport.h: an outgoing connection for HTTP/2, in the clear or over TLS.
 * Only opening blocks. Errors are ERROR_RETRYABLE. Threads: one at a time. */
#pragma once

#include "net/client/deadline.h"
#include "net/client/url.h"
#include "net/tls.h"

/* TCP keep-alive on every outgoing connection, so that a NAT or a load balancer does not forget an idle one.
 */
#define TRANSPORT_KEEP_ALIVE_S 30

struct transport {
    int fd;
    SSL *tls;
    short awaits; /* What poll() must report before the calls that moved nothing can go on. The caller clears
                     it. */
};

/* Looks the host up afresh and tries each of its addresses. `tls` is NULL for the clear. */
bool transport_open(struct transport *transport, const struct url *endpoint, struct tls_context *tls,
                    const struct deadline *deadline, struct error *err);
void transport_close(struct transport *transport); /* Only after an open that worked. */

/* `moved` is 0 if the call would block. The end of the stream is an error. */
bool transport_read(struct transport *transport, uint8_t *bytes, size_t size, size_t *moved,
                    struct error *err);
bool transport_write(struct transport *transport, struct slice bytes, size_t *moved, struct error *err);
