#include "receivers/kafka/offsets.h"

#include <stdlib.h>

struct mark *offsets_mark(struct offsets *offsets, int64_t offset) {
    struct mark *mark = malloc(sizeof *mark);
    if (!mark) return NULL;
    *mark = (struct mark){.offsets = offsets, .offset = offset, .holds = 1};
    *(offsets->oldest ? &offsets->newest->next : &offsets->oldest) = mark;
    offsets->newest = mark;
    offsets->marks++;
    return mark;
}

static void remove_oldest(struct offsets *offsets) {
    struct mark *oldest = offsets->oldest;
    offsets->oldest = oldest->next;
    offsets->marks--;
    free(oldest);
}

void mark_release(void *mark) {
    struct offsets *offsets = ((struct mark *)mark)->offsets;
    ((struct mark *)mark)->holds--;
    while (offsets->oldest && !offsets->oldest->holds) {
        offsets->safe = offsets->oldest->offset + 1;
        remove_oldest(offsets);
    }
}

void offsets_free(struct offsets *offsets) {
    while (offsets->oldest) remove_oldest(offsets);
}
