/* receivers/otlp_intake.h: an unpacked OTLP request into messages. */
#pragma once

#include "formats/otlp/profiles_read.h"
#include "receivers/ingress.h"

struct otlp_intake {
    const struct ingress_settings *settings;
    const struct upload *upload;
    struct intake *intake;
    bool is_json;
    enum otlp_numbering when_ambiguous;
    bool was_ambiguous; /* Set by otlp_intake_run(). */
};

bool otlp_intake_run(struct otlp_intake *job, struct slice request, struct error *err);
