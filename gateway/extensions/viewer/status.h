/* extensions/viewer/status.h: what the running gateway knows of its JVMs and its components. Loop thread. */
#pragma once

#include "pipeline/api/component.h"

/* `store_path` may be NULL. Appends a JSON object. */
void status_write(const struct component *viewer, struct slice tenant, const char *store_path,
                  struct buffer *out);
