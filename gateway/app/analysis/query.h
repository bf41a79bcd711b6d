/* app/analysis/query.h: `profgate query`. */
#pragma once

int query_command(int argc, char **argv);
