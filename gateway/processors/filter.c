/* processors/filter.c: keeps some spans and samples, and drops the rest. */
#include "model/merge.h"
#include "pipeline/api/processor.h"
#include "processors/common/selector.h"

static const struct setting rows[] = {
    {.type = SETTING_INLINE, .group = &match_rules_group},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct match_rules *rules = settings;
    return rules->include || rules->exclude ||
           error_set(err, ERROR_INPUT, "it needs an include block, an exclude block or both");
}

static void keep_selected_spans(struct selector *selector, struct span_list *list) {
    size_t kept = 0;
    VECTOR_EACH(span, &list->spans) {
        if (selector_takes_span(selector, span)) list->spans.items[kept++] = *span;
    }
    list->spans.count = kept;
}

static void keep_selected_samples(struct selector *selector, struct profile *profile) {
    size_t kept = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (selector_takes_sample(selector, profile, sample)) profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
}

/* Even with no sample left, a batch goes on: it tells correlation that its time is covered. */
static bool keep_selected_items(const struct match_rules *rules, struct message *message, struct error *err) {
    bool is_spans = message->payload == PAYLOAD_SPANS;
    if (!(is_spans ? span_list_own(&message->spans, err) : batch_own(&message->batch, err))) return false;
    struct selector selector;
    if (selector_start(&selector, rules, message) == SELECTED_SOME) {
        if (is_spans)
            keep_selected_spans(&selector, message->spans);
        else
            VECTOR_EACH(profile, &message->batch->profiles) keep_selected_samples(&selector, *profile);
    }
    if (is_spans && !message->spans->spans.count) message_release(message);
    return selector_finish(&selector, err);
}

static bool process(struct component *self, struct message *message, struct error *err) {
    /* The envelope first, so that data on its way to another pipeline is not copied for nothing. */
    struct selector selector;
    enum selected selected = selector_start(&selector, self->settings, message);
    if (!selector_finish(&selector, err)) return false;
    if (selected == SELECTED_NONE) message_release(message);
    return selected != SELECTED_SOME || keep_selected_items(self->settings, message, err);
}

/* Metrics and logs are not opened, so only their tenant is known. */
static unsigned signals_for(const void *settings) {
    bool opens = match_rules_reads_items(settings) || match_rules_reads_resources(settings);
    return opens ? SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES) : SIGNALS_ALL;
}

static enum jfr_form jfr_form(const void *settings) {
    return match_rules_reads_items(settings) ? JFR_DECODED : JFR_AS_IT_COMES;
}

const struct component_type filter_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "filter",
    .help = "Keeps or drops spans and samples by tenant, resource, attribute, profile type, thread or frame.",
    .settings = {.rows = rows, .size = sizeof(struct match_rules), .validate = validate},
    .signals = SIGNALS_ALL,
    .signals_for = signals_for,
    .jfr_form = jfr_form,
    .processor = &(const struct processor_ops){.process = process},
};
