/* receivers/otlp_routes.h: the hooks of an ingress_route that takes OTLP. */
#pragma once

#include "receivers/ingress.h"

#define OTLP_SERVICE(name) "/opentelemetry.proto.collector." name "Service/Export"

#define OTLP_FORMAT_JSON UINT32_C(1) /* In upload->format. */

int otlp_prepare_http(const struct request *request, struct ingest_request *incoming, struct error *err);
int otlp_prepare_grpc(const struct request *request, struct ingest_request *incoming, struct error *err);
void otlp_word(const struct request *request, const struct response *response, struct reply *reply,
               struct buffer *storage);
