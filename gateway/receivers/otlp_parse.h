/* receivers/otlp_intake.h: an unpacked OTLP request into messages. */
#pragma once

#include "formats/otlp/profiles_read.h"
#include "receivers/ingress.h"

struct otlp_intake {
    const struct ingress_settings *settings;
    const struct upload *upload;
    struct intake *intake;
    bool is_json;
    bool keeps_units; /* As in struct otlp_profiles. */
    enum otlp_numbering when_ambiguous;
    /* Optional: changes a message of profiles before it is emitted. */
    bool (*adapt)(struct message *message, struct error *err);
    bool was_ambiguous; /* Set by otlp_intake_run(). */
};

bool otlp_intake_run(struct otlp_intake *job, struct slice request, struct error *err);
