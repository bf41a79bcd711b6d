#include "exporters/cutter.h"

/* Aiming below the limit saves most second tries. */
#define AIMED_LOAD 0.9
#define MOST_GROWTH 4.0

bool cutter_next(struct cutter *cutter, struct buffer *piece, size_t *count, struct error *err) {
    size_t left = cutter->total - cutter->next;
    for (bool fits = false; !fits;) {
        double load = 0;
        *count = cutter->guess ? MIN(cutter->guess, left) : left;
        piece->size = 0;
        if (!cutter->write(cutter->source, cutter->next, *count, piece, &load, err)) return false;
        if (piece->failed) return error_no_memory(err);
        load = MAX(load, (double)piece->size / (double)cutter->most_bytes);
        fits = load <= 1 || *count <= 1;
        size_t guess = (size_t)((double)*count * AIMED_LOAD / MAX(load, 1 / MOST_GROWTH));
        cutter->guess = MAX(guess, 1 + (load < AIMED_LOAD / 2));
    }
    cutter->next += *count;
    return true;
}
