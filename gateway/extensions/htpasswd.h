/* extensions/htpasswd.h: `user:hash` lines, as Apache's htpasswd writes them. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

bool htpasswd_check(struct slice text, struct error *err); /* Errors give the line's number, and no secret. */

/* The last entry of that user, or an empty slice. With a NULL `user`, anybody's. */
struct slice htpasswd_find(struct slice text, const struct slice *user);

/* The entry is bcrypt, $apr1$, $1$, $5$, $6$, $y$, {SHA}, or else the password itself. Some take tens of
 * milliseconds, by design. False also when memory runs out. */
bool htpasswd_matches(struct slice entry, struct slice password);
