/* formats/otlp/numbering.h: tells from a profiles request which release of OTLP numbered its fields. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* OTLP 1.10 (Collector 0.148) gave the fields of a sample other numbers, under the same path. */
enum otlp_numbering {
    OTLP_NUMBERING_CURRENT, /* 1.10 and later. */
    OTLP_NUMBERING_OLDER,   /* 1.8 and 1.9. Anything before those is refused by name. */
};

struct numbering_guess {
    enum otlp_numbering numbering;
    bool ambiguous;
    bool before_1_9; /* A Profile's attributes are field 12, not 11. */
};

/* `attribute_count` is the size of the request's attribute table. Fails for a release that we cannot read. */
bool otlp_numbering_of(struct slice request, size_t attribute_count, size_t link_count,
                       enum otlp_numbering when_ambiguous, struct numbering_guess *guess, struct error *err);
