#include "base/slice.h"

#include <ctype.h>
#include <strings.h>

int slice_compare(struct slice a, struct slice b) {
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : COMPARE(a.size, b.size);
}

bool slice_is_ignoring_case(struct slice s, const char *text) {
    return s.size == strlen(text) && (s.size == 0 || strncasecmp((const char *)s.data, text, s.size) == 0);
}

size_t slice_find(struct slice s, struct slice needle) {
    if (needle.size == 0) return 0;
    const uint8_t *found = s.size ? memmem(s.data, s.size, needle.data, needle.size) : NULL;
    return found ? (size_t)(found - s.data) : SLICE_NOT_FOUND;
}

size_t slice_find_last(struct slice s, char byte) {
    const uint8_t *found = s.size ? memrchr(s.data, byte, s.size) : NULL;
    return found ? (size_t)(found - s.data) : SLICE_NOT_FOUND;
}

struct slice slice_trim(struct slice s) {
    while (s.size && isspace(s.data[s.size - 1])) s.size--;
    while (s.size && isspace(s.data[0])) s = slice_skip(s, 1);
    return s;
}

struct slice slice_split(struct slice *rest, char separator) {
    const uint8_t *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct slice head = found ? slice_head(*rest, (size_t)(found - rest->data)) : *rest;
    *rest = slice_skip(*rest, head.size + 1);
    return head;
}
