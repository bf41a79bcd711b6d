/* formats/otlp/profiles_write.h: a batch as an OTLP ExportProfilesServiceRequest, in the numbering of 1.10
 * and later. Samples keep their timestamps. A batched wall sample is one timestamp, with the value of the
 * whole batch. */
#pragma once

#include "model/batch.h"
#include "model/resource.h"

/* Location attributes: the convention's coarse type (jvm, native, kernel), and our frame_kind_name(). */
#define OTLP_FRAME_TYPE_KEY "profile.frame.type"
#define OTLP_FRAME_KIND_KEY "profgate.frame.kind"

/* Appends to `out`. `rows` counts through all the profiles; a part of them is a whole request, with only the
 * dictionary entries that it uses. `resource` may be NULL. */
bool otlp_profiles_write(const struct resource *resource, const struct batch *batch, struct sample_range rows,
                         struct buffer *out, struct error *err);
