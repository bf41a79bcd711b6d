/* app/gateway/built_in.h: the configuration that runs when no --config is given. */
#pragma once

#include "pipeline/graph/graph.h"

/* The settings of the listeners that are off, such as "receivers.jfr.endpoint", each with a NUL after it. */
struct busy_ports {
    struct buffer keys;
};

bool built_in_add(struct document *document);

/* Tries the graph's ports, and logs those that are taken. False if nothing worth running would be left. */
bool built_in_find_busy_ports(const struct graph *graph, struct busy_ports *busy);

/* Takes those listeners out of the document, and whatever has no use without them. */
void built_in_turn_off(struct document *document, const struct busy_ports *busy);

void built_in_print_welcome(const struct graph *graph);

/* The same two for `profgate view`. */
bool built_in_add_viewer(struct document *document, const char *endpoint);
void built_in_print_viewer(const struct graph *graph);
