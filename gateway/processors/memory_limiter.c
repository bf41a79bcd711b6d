/* processors/memory_limiter.c: makes receivers push back while the process takes too much memory. The memory
 * budget counts what the gateway knows that it holds; this asks the kernel. */
#include "base/log.h"
#include "base/machine.h"
#include "base/text.h"
#include "pipeline/api/memory.h"
#include "pipeline/api/processor.h"

#include <malloc.h>

struct limiter_settings {
    int64_t check_interval_ns, limit_mib, spike_limit_mib, limit_percentage, spike_limit_percentage;
};

/* Only the loop thread uses it. */
struct limiter {
    size_t threshold, resident;
    int64_t next_check_ns;
};

static const struct setting rows[] = {
    {SETTING("check_interval", SETTING_DURATION, struct limiter_settings, check_interval_ns), .preset = "1s",
     .help = "How long one measurement of resident memory holds."},
    {SETTING("limit_mib", SETTING_INT, struct limiter_settings, limit_mib), .max = 1 << 30,
     .help = "The resident memory to stay under."},
    {SETTING("spike_limit_mib", SETTING_INT, struct limiter_settings, spike_limit_mib), .max = 1 << 30,
     .help = "Data is refused from this far below limit_mib on. By default, a fifth of it."},
    {SETTING("limit_percentage", SETTING_INT, struct limiter_settings, limit_percentage), .max = 100,
     .help = "In place of limit_mib: a share of the container's memory, or of the machine's."},
    {SETTING("spike_limit_percentage", SETTING_INT, struct limiter_settings, spike_limit_percentage),
     .max = 100, .help = "As spike_limit_mib, for limit_percentage."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct limiter_settings *own = settings;
    if (!own->limit_mib == !own->limit_percentage)
        return error_set(err, ERROR_INPUT, "it needs one of limit_mib and limit_percentage");
    if (own->spike_limit_mib && own->spike_limit_mib >= own->limit_mib)
        return error_set(err, ERROR_INPUT, "spike_limit_mib: it needs a limit_mib that is larger");
    if (own->spike_limit_percentage && own->spike_limit_percentage >= own->limit_percentage)
        return error_set(err, ERROR_INPUT,
                         "spike_limit_percentage: it needs a limit_percentage that is larger");
    return true;
}

static bool start(struct component *self, struct error *err) {
    const struct limiter_settings *own = self->settings;
    struct limiter *limiter = self->state = calloc(1, sizeof *limiter);
    if (!limiter) return error_no_memory(err);
    size_t unit = own->limit_mib ? MIB : machine_memory() / 100;
    size_t limit = unit * (size_t)(own->limit_mib + own->limit_percentage);
    size_t spike = unit * (size_t)(own->spike_limit_mib + own->spike_limit_percentage);
    limiter->threshold = limit - (spike ? spike : limit / 5);
    return true;
}

static void destroy(struct component *self) {
    free(self->state);
}

static void measure(struct component *self, struct limiter *limiter) {
    bool was_over = limiter->resident > limiter->threshold;
    limiter->resident = machine_memory_resident();
    if (limiter->resident > limiter->threshold) {
        /* Freed memory stays resident until the allocator is told to give it back. */
        malloc_trim(0);
        limiter->resident = machine_memory_resident();
    }
    bool is_over = limiter->resident > limiter->threshold;
    if (is_over && !was_over)
        log_warn(self->id,
                 "resident memory is %s, so data is refused until it is under %s; raise the limit, or lower "
                 "service.memory_budget",
                 size_text(limiter->resident).text, size_text(limiter->threshold).text);
    if (was_over && !is_over)
        log_info(self->id, "resident memory is down to %s; data is taken again",
                 size_text(limiter->resident).text);
}

static bool admits(struct component *self, struct error *err) {
    const struct limiter_settings *own = self->settings;
    struct limiter *limiter = self->state;
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= limiter->next_check_ns) {
        limiter->next_check_ns = clamped_add(now_ns, own->check_interval_ns);
        measure(self, limiter);
    }
    return limiter->resident <= limiter->threshold ||
           error_set(err, ERROR_RETRYABLE,
                     "the gateway takes %s of memory, and refuses data above %s; try again later",
                     size_text(limiter->resident).text, size_text(limiter->threshold).text);
}

/* What has been admitted is never dropped here. */
static bool process(struct component *self, struct message *message, struct error *err) {
    (void)self;
    (void)message;
    (void)err;
    return true;
}

static enum jfr_form jfr_form(const void *settings) {
    (void)settings;
    return JFR_AS_IT_COMES;
}

const struct component_type memory_limiter_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "memory_limiter",
    .help = "Makes its pipeline's receivers refuse data, with a retryable status, while resident memory is "
            "near a limit.",
    .settings = {.rows = rows, .size = sizeof(struct limiter_settings), .validate = validate},
    .signals = SIGNALS_ALL,
    .jfr_form = jfr_form,
    .start = start,
    .destroy = destroy,
    .processor = &(const struct processor_ops){.process = process, .admits = admits},
};
