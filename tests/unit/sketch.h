/* Profiles and spans written as short text, and written back, so that a test can show its input and its
 * result. */
#pragma once

#include "unit.h"

#include "formats/otlp/json.h"
#include "pipeline/api/message.h"

/* A line is `TYPE root;..;leaf VALUE`, then any of `thread=NAME`, `span=NUMBER` and `KEY=TEXT`. TYPE is a
 * kind's sample type. The window is 10 s from `start_s`. */
struct batch *sketch_batch(int64_t start_s, const char *lines);
void assert_batch(const struct batch *batch, const char *lines); /* Row by row, in order. */

/* `key=text key=text` */
struct resource *sketch_resource(const char *attributes);
void assert_resource(const struct resource *resource, const char *attributes);

/* All three take JSON with ' for ". */
struct buffer sketch_json(const char *json);
struct buffer sketch_protobuf(enum otlp_message message, const char *json);
void assert_json(enum otlp_message message, struct slice protobuf, const char *json);

/* `names` become spans, separated by spaces. */
struct message sketch_spans(const char *tenant, const char *resource, const char *names);
struct message sketch_profiles(const char *tenant, const char *resource, int64_t start_s, const char *lines);
void assert_span_names(const struct span_list *list, const char *names);
