/* receivers/otlp_parse.h: an unpacked OTLP request into messages. */
#pragma once

#include "formats/otlp/profiles_read.h"
#include "receivers/ingress.h"

struct otlp_parse {
    const struct ingress_settings *settings;
    const struct ingest_request *incoming;
    struct parse_context *parsing;
    bool is_json;
    bool keeps_units; /* As in struct otlp_profiles. */
    enum otlp_numbering when_ambiguous;
    /* Optional: changes a message of profiles before it is emitted. */
    bool (*adapt)(struct message *message, struct error *err);
    bool was_ambiguous; /* Set by otlp_parse_run(). */
};

bool otlp_parse_run(struct otlp_parse *received, struct slice request, struct error *err);
