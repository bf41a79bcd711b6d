#include "processors/common/batch_view.h"

struct batch batch_view_heading(const struct batch *of) {
    return (struct batch){.dictionary = of->dictionary,
                          .start_ns = of->start_ns,
                          .end_ns = of->end_ns,
                          .labels = of->labels,
                          .lower_bounds = of->lower_bounds,
                          .is_aggregate = of->is_aggregate,
                          .innermost_profile_ids = of->innermost_profile_ids};
}

/* Its profiles are there, and empty. */
static bool init_empty(struct batch_view *view, const struct batch *of) {
    *view = (struct batch_view){.batch = batch_view_heading(of),
                                .profiles = calloc(of->profiles.count + 1, sizeof *view->profiles)};
    if (!view->profiles) return false;
    for (size_t i = 0; i < of->profiles.count; i++) {
        view->profiles[i] = *of->profiles.items[i];
        memset(&view->profiles[i].samples, 0, sizeof view->profiles[i].samples);
        if (!VECTOR_PUSH(&view->batch.profiles, &view->profiles[i])) return false;
    }
    return true;
}

bool batch_view_init(struct batch_view *view, const struct batch *of, sample_chooser *chooses,
                     void *context) {
    if (!init_empty(view, of)) return false;
    for (size_t i = 0; i < of->profiles.count; i++) {
        VECTOR_EACH(sample, &of->profiles.items[i]->samples) {
            if (chooses(context, of->profiles.items[i], sample) &&
                !VECTOR_PUSH(&view->profiles[i].samples, *sample))
                return false;
        }
    }
    return true;
}

bool batch_view_of_rows(struct batch_view *view, const struct batch *of, struct sample_range rows) {
    if (!init_empty(view, of)) return false;
    for (size_t i = 0; i < of->profiles.count; i++) {
        const struct profile *whole = of->profiles.items[i];
        for (size_t row = rows.first; row < whole->samples.count && rows.count; row++, rows.count--)
            if (!VECTOR_PUSH(&view->profiles[i].samples, whole->samples.items[row])) return false;
        rows.first -= MIN(rows.first, whole->samples.count);
    }
    return true;
}

void batch_view_free(struct batch_view *view) {
    VECTOR_EACH(profile, &view->batch.profiles) VECTOR_FREE(&(*profile)->samples);
    VECTOR_FREE(&view->batch.profiles);
    free(view->profiles);
}
