/* formats/otlp/profiles_read.h: an OTLP ExportProfilesServiceRequest to batches. */
#pragma once

#include "formats/otlp/numbering.h"
#include "model/batch.h"
#include "model/resource.h"

/* Of one resource. Merging looks a profile up among the others, and pprof has tables for each. */
#define OTLP_MOST_PROFILES 1024

struct resource_profiles {
    struct resource *resource;
    struct batch *batch;
};

/* Zero it. It holds one reference to each resource and batch: retain what you keep, or take it and leave
 * NULL. */
struct otlp_profiles {
    bool keeps_units; /* Set it to leave times and sizes in the sender's units. */
    VECTOR(struct resource_profiles) parts;
    size_t rejected;               /* Profiles left out of `parts`, since they were malformed. */
    enum otlp_numbering numbering; /* How the request was read. */
    bool ambiguous;                /* It fitted both, so the caller's choice decided. Worth one log line. */
};

/* What came as JSON has the current numbers, whatever its sender had.
 * Adds one part for each ResourceProfiles that has samples; they borrow nothing from `request`. After
 * ERROR_DAMAGED they hold the good profiles, and the text is for a partial success. After any other error,
 * nothing was added. */
bool otlp_profiles_read(struct slice request, enum otlp_numbering when_ambiguous,
                        struct otlp_profiles *profiles, struct error *err);
void otlp_profiles_free(struct otlp_profiles *profiles);
