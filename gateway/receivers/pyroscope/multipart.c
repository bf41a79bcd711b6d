#include "receivers/pyroscope/multipart.h"

#include <stdio.h>

/* Of a header's value such as `form-data; name="jfr"; filename="a;b"`. Empty if it has none. */
static struct slice parameter(struct slice rest, const char *wanted) {
    slice_split(&rest, ';');
    while (rest.size) {
        struct slice key = slice_trim(slice_split(&rest, '=')), value;
        if (slice_starts_with(rest, SLICE("\""))) {
            rest = slice_skip(rest, 1);
            value = slice_split(&rest, '"');
            slice_split(&rest, ';');
        } else {
            value = slice_trim(slice_split(&rest, ';'));
        }
        if (slice_is_ignoring_case(key, wanted)) return value;
    }
    return (struct slice){0};
}

bool multipart_boundary(struct slice content_type, struct slice *boundary, struct error *err) {
    *boundary = parameter(content_type, "boundary");
    return (boundary->size && boundary->size <= MULTIPART_LONGEST_BOUNDARY) ||
           error_set(err, ERROR_INPUT, "the form's Content-Type has no boundary of 1 to %d characters",
                     MULTIPART_LONGEST_BOUNDARY);
}

static bool add_part(struct slice part, struct form *form, struct error *err) {
    if (form->count == MULTIPART_MOST_PARTS)
        return error_set(err, ERROR_INPUT, "a form may have %d parts at most", MULTIPART_MOST_PARTS);
    struct slice name = {0};
    slice_split(&part, '\n'); /* The end of the boundary's line. */
    for (struct slice line; (line = slice_trim(slice_split(&part, '\n'))).size;)
        if (slice_is_ignoring_case(slice_split(&line, ':'), "content-disposition"))
            name = parameter(line, "name");
    form->parts[form->count].name = name;
    form->parts[form->count++].content = part;
    return true;
}

bool multipart_read(struct slice body, struct slice boundary, struct form *form, struct error *err) {
    char text[MULTIPART_LONGEST_BOUNDARY + 5];
    snprintf(text, sizeof text, "\r\n--%.*s", SLICE_ARGS(boundary));
    struct slice divider = slice_of(text), opening = slice_skip(divider, 2);
    form->count = 0;
    size_t at = slice_find(body, opening);
    if (at == SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT, "the form does not hold the boundary that its Content-Type names");
    for (body = slice_skip(body, at + opening.size); !slice_starts_with(body, SLICE("--"));
         body = slice_skip(body, at + divider.size)) {
        if ((at = slice_find(body, divider)) == SLICE_NOT_FOUND)
            return error_set(err, ERROR_INPUT, "the form is cut short: its closing boundary is missing");
        if (!add_part(slice_head(body, at), form, err)) return false;
    }
    return true;
}

const struct slice *form_field(const struct form *form, const char *name) {
    for (size_t i = 0; i < form->count; i++)
        if (slice_is(form->parts[i].name, name)) return &form->parts[i].content;
    return NULL;
}
