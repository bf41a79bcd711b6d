#include "exporters/cutter.h"

/* Aiming below the limit saves most second tries. */
#define AIMED_LOAD 0.9
#define MOST_GROWTH 4.0
#define MOST_OVERHEAD 0.8

static bool write_piece(const struct cutter *cutter, size_t count, struct buffer *piece, double *load,
                        struct error *err) {
    *load = 0;
    piece->size = 0;
    if (!cutter->write(cutter->source, cutter->next, count, piece, load, err)) return false;
    *load = MAX(*load, (double)piece->size / (double)cutter->most_bytes);
    return !piece->failed || error_no_memory(err);
}

bool cutter_next(struct cutter *cutter, struct buffer *piece, size_t *count, struct error *err) {
    for (bool hopeless = false;;) {
        bool by_parts = cutter->part_end && cutter->guess;
        size_t left =
            (by_parts ? cutter->part_end(cutter->source, cutter->next) : cutter->total) - cutter->next;
        double load, overhead;
        *count = cutter->guess && !hopeless ? MIN(cutter->guess, left) : left;
        if (!write_piece(cutter, *count, piece, &load, err)) return false;
        size_t guess = (size_t)((double)*count * AIMED_LOAD / MAX(load, 1 / MOST_GROWTH));
        cutter->guess = MAX(guess + (load < AIMED_LOAD), 1);
        if (load <= 1 || *count <= 1 || hopeless) break;
        if (!write_piece(cutter, 0, piece, &overhead, err)) return false;
        hopeless = overhead > MOST_OVERHEAD;
    }
    cutter->next += *count;
    /* The next part's items may be of quite another size. */
    if (cutter->part_end && cutter->next == cutter->part_end(cutter->source, cutter->next - 1))
        cutter->guess = SIZE_MAX;
    return true;
}
