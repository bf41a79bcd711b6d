/* query/requests.h: walks the requests that a selection has. */
#pragma once

#include "query/dataset.h"

/* A request is counted where it starts, but it has samples wherever it overlaps the selection's times. */
enum request_times { REQUESTS_THAT_START, REQUESTS_THAT_OVERLAP };

/* The newest blocks come first, and none is empty. Unless the selection names one endpoint, all names after
 * the first QUERY_MOST_ENDPOINTS are listed as QUERY_OTHER_ENDPOINTS. A request whose length cannot be true
 * is left out. */
bool requests_walk(struct dataset *dataset, const struct selection *selection, enum request_times times,
                   struct request_visitor visitor, struct error *err);
