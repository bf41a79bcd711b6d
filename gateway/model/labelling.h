/* model/labelling.h: gives samples the span and labels that were current on their thread. */
#pragma once

#include "model/batch.h"

/* Sets each sample's link, attributes and submitter's stack from the batch's activations, and splits a
 * batched sample where its label changes. Samples outside all activations stay as they are. The JFR reader
 * has done this with the chunk's own activations: call it again after adding those of a later chunk. */
bool batch_label_samples(struct batch *batch, struct error *err);
