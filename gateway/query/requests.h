/* query/requests.h: walks the requests that a selection has. */
#pragma once

#include "query/dataset.h"

/* The newest blocks come first, and none is empty. Unless the selection names one endpoint, all names after
 * the first QUERY_MOST_ENDPOINTS are listed as QUERY_OTHER_ENDPOINTS. A request whose length cannot be true
 * is left out. `reach` is a set of enum request_reach. */
bool requests_walk(struct dataset *dataset, const struct selection *selection, unsigned reach,
                   struct request_visitor visitor, struct error *err);
