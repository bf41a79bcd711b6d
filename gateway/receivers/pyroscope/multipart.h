/* receivers/pyroscope/multipart.h: reads multipart/form-data. All slices lie in the input. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define MULTIPART_MOST_PARTS 16
#define MULTIPART_LONGEST_BOUNDARY 70

struct form {
    struct {
        struct slice name, content;
    } parts[MULTIPART_MOST_PARTS];
    size_t count;
};

bool multipart_boundary(struct slice content_type, struct slice *boundary, struct error *err);
bool multipart_read(struct slice body, struct slice boundary, struct form *form, struct error *err);
const struct slice *form_field(const struct form *form, const char *name); /* NULL if it has none. */
