#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_monotonic_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_epoch_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_process_cpu_ns(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

struct short_text time_text(int64_t epoch_ns) {
    struct short_text out;
    int64_t within_ns = (epoch_ns % NS_PER_S + NS_PER_S) % NS_PER_S;
    time_t seconds = epoch_ns / NS_PER_S - (epoch_ns % NS_PER_S < 0);
    struct tm parts;
    size_t size = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(out.text + size, sizeof out.text - size, ".%03dZ", (int)(within_ns / NS_PER_MS));
    return out;
}

struct short_text duration_text(int64_t ns) {
    struct short_text out;
    const char *sign = ns < 0 ? "-" : "";
    int64_t size = ns < 0 ? clamped_subtract(0, ns) : ns;
    if (size >= NS_PER_MINUTE) {
        bool hours = size >= NS_PER_HOUR;
        long long small = size / (hours ? NS_PER_MINUTE : NS_PER_S);
        int used = snprintf(out.text, sizeof out.text, "%s%lld%c", sign, small / 60, hours ? 'h' : 'm');
        if (small % 60)
            snprintf(out.text + used, sizeof out.text - (size_t)used, "%lld%c", small % 60,
                     hours ? 'm' : 's');
        return out;
    }
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = size ? 0 : 3;
    double value = (double)size;
    for (; value >= 1000 && unit < 3; unit++) value /= 1000;
    snprintf(out.text, sizeof out.text, "%s%.4g%s", sign, value, units[unit]);
    return out;
}

static struct slice take_while(struct slice *rest, bool digits) {
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '.' && (bool)isdigit(rest->data[size]) == digits) size++;
    struct slice taken = slice_head(*rest, size);
    *rest = slice_skip(*rest, size);
    return taken;
}

static bool take_byte(struct slice *rest, char byte) {
    if (!rest->size || rest->data[0] != byte) return false;
    *rest = slice_skip(*rest, 1);
    return true;
}

static int64_t fraction_ns(struct slice digits, int64_t unit_ns) {
    int64_t part = 0, whole = 1;
    for (size_t i = 0; i < MIN(digits.size, (size_t)18); i++, whole *= 10)
        part = part * 10 + (digits.data[i] - '0');
    return share_of(unit_ns, part, whole);
}

static int64_t unit_ns(struct slice name) {
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"ns", 1},       {"us", NS_PER_US},    {"\u00b5s", NS_PER_US}, {"ms", NS_PER_MS},
                 {"s", NS_PER_S}, {"m", NS_PER_MINUTE}, {"h", NS_PER_HOUR},     {"d", 24 * NS_PER_HOUR}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (slice_is(name, units[i].name)) return units[i].ns;
    return 0;
}

bool duration_parse(struct slice text, int64_t *ns) {
    text = slice_trim(text);
    bool negative = take_byte(&text, '-');
    if (!negative) take_byte(&text, '+');
    if (!text.size) return false;
    if (slice_is(text, "0")) text.size = 0;
    int64_t total = 0;
    while (text.size) {
        struct slice whole = take_while(&text, true);
        struct slice fraction = take_byte(&text, '.') ? take_while(&text, true) : (struct slice){0};
        int64_t unit = unit_ns(slice_trim(take_while(&text, false))), count = 0;
        if (!unit || whole.size + fraction.size == 0) return false;
        for (size_t i = 0; i < whole.size; i++)
            count = clamped_add(clamped_multiply(count, 10), whole.data[i] - '0');
        total = clamped_add(total, clamped_add(clamped_multiply(count, unit), fraction_ns(fraction, unit)));
        if (total == INT64_MAX) return false;
    }
    *ns = negative ? -total : total;
    return true;
}

bool time_parse(struct slice text, int64_t *epoch_ns) {
    char copy[64];
    if (text.size < 11 || text.size >= sizeof copy) return false;
    snprintf(copy, sizeof copy, "%.*s", SLICE_ARGS(text));
    if (copy[10] == ' ' || copy[10] == 't') copy[10] = 'T';
    struct tm parts = {0}, zone = {0};
    const char *after = strptime(copy, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!after) return false;
    struct slice rest = slice_of(after);
    int64_t within_ns = take_byte(&rest, '.') ? fraction_ns(take_while(&rest, true), NS_PER_S) : 0;
    if (rest.size) {
        after = strptime((const char *)rest.data, "%z", &zone);
        if (!after || *after) return false;
    }
    *epoch_ns = clamped_add(clamped_multiply(timegm(&parts) - zone.tm_gmtoff, NS_PER_S), within_ns);
    return true;
}
