/* answers/diff/changes.h: finds the methods whose cost changed by more than noise.
 *
 * The common factor. Two runs of the same code differ as a whole: the machine is faster or slower, and where
 * requests are not known, so is the traffic. So a method is held against the other paths, of which the large
 * ones each vote on that factor. The votes near their median are averaged, so other changes do not disturb
 * it.
 *
 * The noise. It has three parts: that of sampling, multiplied by how much more the method varies from cell to
 * cell; that of the common factor; and what differs between runs but not within one, such as the JIT's
 * choices. A growth makes nothing else faster, so the falls among the other paths show how much this
 * program's runs scatter. A change that does not stand out from that too is only a suspect.
 *
 * The choice. A change shows in a method, its callers and its callees. The one in which it stands out most is
 * named, and its paths are then set aside, until nothing stands out. Each method may raise a false alarm with
 * a chance in proportion to its share of the cost, so the chance of any does not grow with their number. */
#pragma once

#include "answers/diff/pairing.h"

enum change_verdict { CHANGE_REGRESSION, CHANGE_SUSPECT, CHANGE_IMPROVEMENT };

struct method_change {
    enum change_verdict verdict;
    uint32_t method;     /* 0 for cost that lies in no method which both sides have. */
    uint32_t new_method; /* If it is not 0, the growth lies in this new method, which `method` calls. */
    uint32_t endpoint;   /* The one with most of the change, or 0. */
    bool is_own;         /* The figures leave out the application's methods that it calls. */
    bool is_by_time;     /* Requests are known, but most of its cost is not known to be theirs. */
    bool may_be_of_jit;  /* It is beyond all noise but that of the JIT's choices, which its margin leaves out.
                          */
    double expected, observed;
    double margin; /* Of their difference, with 95% confidence. */
};

/* Zero it. */
struct changes {
    VECTOR(struct method_change) list;
    double common_factor;
    double resolution; /* The growth at which a method with a fifth of the cost is named half the time. */
};

/* It marks the pairs of each change as explained. */
bool changes_find(struct changes *changes, struct pairing *pairing, bool is_steady, struct error *err);
