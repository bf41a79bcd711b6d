/* pipeline/extension.h: what an extension offers to other components. Each hook is optional. */
#pragma once

#include "pipeline/component.h"

struct extension_ops {
    /* The header that carries the credentials, in lower case. Any thread. */
    const char *(*auth_header)(struct component *self);

    /* For receivers, on the loop thread. `value` is empty if the header is absent. The error goes to the client. */
    bool (*auth_check)(struct component *self, struct slice value, struct error *err);

    /* For exporters, on any sender thread: appends the header's value. */
    bool (*auth_credentials)(struct component *self, struct buffer *value, struct error *err);
};
