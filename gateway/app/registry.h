/* app/registry.h: every component that this program has. */
#pragma once

#include "pipeline/graph/graph.h"

extern const struct registry registry;
