#include "app/recordings/foreign_text.h"

#include "base/text.h"
#include "formats/common/lines.h"

#define SEARCHED_BYTES (64 * KIB)
#define SEARCHED_LINES 40 /* Each of these formats shows itself in its header, or in its first stack. */
#define COLLAPSE_WITH(script) "collapse it with FlameGraph's " script

static const struct foreign_format {
    const char *line; /* A pattern for a whole line, without its indent. */
    const char *name, *cure;
} formats[] = {
    {"# callgrind format", "a callgrind profile", "it has no stacks, so open it in KCachegrind"},
    {"fn=*", "a callgrind profile", "it has no stacks, so open it in KCachegrind"},
    {"CPU *ID *FUNCTION:NAME", "DTrace's output", COLLAPSE_WITH("stackcollapse.pl")},
    {"Attaching * probe*", "bpftrace's output", COLLAPSE_WITH("stackcollapse-bpftrace.pl")},
    {"@*[", "bpftrace's output", COLLAPSE_WITH("stackcollapse-bpftrace.pl")},
    {"@*[*]: *", "bpftrace's output", COLLAPSE_WITH("stackcollapse-bpftrace.pl")},
    {"Sampling at * Hertz*", "the output of bcc's `profile`", "run it with -f"},
    {"Full thread dump *", "a thread dump", COLLAPSE_WITH("stackcollapse-jstack.pl")},
    {"--- Execution profile ---", "async-profiler's summary", "record with `-o collapsed` or `-o jfr`"},
    {"# Total Lost Samples: *", "the output of `perf report`", "give that of `perf script`"},
    {"# Samples: * of event*", "the output of `perf report`", "give that of `perf script`"},
    {"Performance counter stats for *", "the output of `perf stat`", "use `perf record` and `perf script`"},
    {"Flat profile:", "gprof's report", "it has no stacks, so record with perf"},
    {"* profile: total *", "a Go profile as text", "fetch it without `debug=1`"},
    {"heap profile: * @ heap*", "a heap profile as text", "convert it with `pprof -proto`"},
    {"PeriodType: *", "the output of `pprof -raw`", "give the pprof file itself"},
    {"Showing nodes accounting for *", "a report of pprof", "give the pprof file itself"},
};

static const struct foreign_format *format_of(struct slice line) {
    /* A frame may have any name, but none of these lines is a stack of several. */
    if (slice_find(line, SLICE(";")) != SLICE_NOT_FOUND) return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (text_matches(line, slice_of(formats[i].line))) return &formats[i];
    return NULL;
}

bool foreign_text_find(struct slice text, struct error *err) {
    const struct foreign_format *format = NULL;
    struct lines lines;
    lines_open(&lines, slice_head(text, SEARCHED_BYTES));
    while (!format && lines.number < SEARCHED_LINES && lines_next(&lines))
        format = format_of(slice_trim(lines.line));
    lines_close(&lines, false, err);
    if (!format) return false;
    error_set(err, ERROR_INPUT, "is %s (see line %zu), which cannot be read; %s", format->name, lines.number,
              format->cure);
    return true;
}
