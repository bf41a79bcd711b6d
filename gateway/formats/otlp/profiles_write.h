/* formats/otlp/profiles_write.h: a batch as an OTLP ExportProfilesServiceRequest, in the numbering of 1.10
 * and later. */
#pragma once

#include "formats/otlp/profiles_shape.h"
#include "model/resource.h"

/* Appends to `out`, with timestamps. `rows` counts through all the profiles; a part of them is a whole
 * request, with only the dictionary entries that it uses. `resource` may be NULL. */
bool otlp_profiles_write(const struct resource *resource, const struct batch *batch, struct sample_range rows,
                         struct buffer *out, struct error *err);

struct otlp_profiles_options {
    struct sample_range rows;
    enum otlp_profile_shape shape;
    size_t piece; /* How many requests have been written for the batch's earlier rows. */
};

/* Appends to `out`. For OTLP_PROFILE_SUMS, `load` gets the share of Pyroscope's limits that the request
 * takes. */
bool otlp_profiles_write_shaped(const struct resource *resource, const struct batch *batch,
                                const struct otlp_profiles_options *options, struct buffer *out, double *load,
                                struct error *err);
