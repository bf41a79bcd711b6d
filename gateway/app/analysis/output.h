/* app/analysis/output.h: the merged batch of a conversion, in the format that was asked for. */
#pragma once

#include "app/analysis/convert_options.h"

/* The batch must have samples, and is changed. ERROR_INPUT means that the options cannot work on it. */
bool output_encode(const struct convert_options *options, struct batch *batch,
                   const struct resource *resource, struct buffer *out, struct error *err);

/* To `path`, whole or not at all; or to stdout if that is NULL. */
bool output_deliver(const char *path, struct slice bytes, struct error *err);
