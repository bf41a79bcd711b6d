/* formats/jfr/root_path.h: what keeps an object of jdk.OldObjectSample alive. The JDK writes the chain of its
 * referrers if a recording is dumped with path-to-gc-roots=true. */
#pragma once

#include "formats/jfr/resolver.h"

/* Gives `list`, with ATTRIBUTE_OBJECT_ROOT_PATH if the object that the field names has referrers. */
uint32_t root_path_add(struct resolver *resolver, const struct jfr_field *field, uint64_t key, uint32_t list);
