/* A whole gateway inside this process, on loopback. All its receivers share one port, and its exporters send
 * to more receivers of its own. */
#pragma once

#include "base/buffer.h"

/* With a folder, one exporter has a durable queue there. */
void served_start(const char *storage_folder);
void served_stop(void); /* Does nothing if none runs. */

/* Sends the bytes of one connection, reads until the gateway closes it, and waits until the data has gone
 * through. With `hang_up`, it first says that no more will come. Gives the reply's first bytes, until the
 * next call. It allocates nothing. */
struct slice served_exchange(struct slice request, bool hang_up);

/* Both ask the gateway to close the connection after its reply, and free `body`. */
struct buffer http_post(const char *target, const char *content_type, struct buffer body);
struct buffer grpc_post(const char *path, struct buffer body);
