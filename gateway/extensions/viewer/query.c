#include "extensions/viewer/query.h"

bool query_parse(struct query *query, struct error *err) {
    if (!parameters_parse(query->request->query, query->route->allowed, query->route->required, &query->arena,
                          &query->own, &query->base, err))
        return false;
    query->own.filter.tenant = query->base.filter.tenant = slice_of(query->tenant.name);
    return !query->arena.failed || error_no_memory(err);
}

void query_reset(struct query *query) {
    parameters_free(&query->own);
    parameters_free(&query->base);
    buffer_free(&query->out);
    arena_free(&query->arena);
    query_budget_refund(&query->budget);
    query->own = query->base = (struct parameters){0};
    query->file_name = query->file_type = NULL;
}

void query_free(struct query *query) {
    query_reset(query);
    free(query->store_path);
    free(query);
}
