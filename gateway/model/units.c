#include "model/units.h"

#include "base/clock.h"

#include <strings.h>

#define NANOSECONDS "nanoseconds"
#define BYTES "bytes"
#define KILO INT64_C(1000)

/* pprof's kilobyte has 1,024 bytes, and UCUM's kBy 1,000. */
static const struct unit {
    const char *spellings, *base;
    int64_t factor;
} units[] = {
    {"nanoseconds nanosecond nanos nsec ns", NANOSECONDS, 1},
    {"microseconds microsecond micros usec us \xc2\xb5s \xce\xbcs", NANOSECONDS, NS_PER_US},
    {"milliseconds millisecond millis msec ms", NANOSECONDS, NS_PER_MS},
    {"seconds second secs sec s", NANOSECONDS, NS_PER_S},
    {"minutes minute mins min", NANOSECONDS, 60 * NS_PER_S},
    {"hours hour hrs hr h", NANOSECONDS, 3600 * NS_PER_S},
    {"bytes byte By B", BYTES, 1},
    {"kilobytes kilobyte kbytes kbyte kB KiB KiBy", BYTES, KIB},
    {"megabytes megabyte mbytes mbyte MB MiB MiBy", BYTES, MIB},
    {"gigabytes gigabyte gbytes gbyte GB GiB GiBy", BYTES, GIB},
    {"kBy", BYTES, KILO},
    {"MBy", BYTES, (KILO * KILO)},
    {"GBy", BYTES, (KILO * KILO * KILO)},
};

/* NULL for a base unit in its usual spelling, and for what is no time or size. */
static const struct unit *find_other_unit(const struct dictionary *dictionary, uint32_t string) {
    struct slice name = dictionary_string(dictionary, string);
    if (!name.size || slice_is(name, NANOSECONDS) || slice_is(name, BYTES) || slice_is(name, "count"))
        return NULL;
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        for (struct slice rest = slice_of(unit->spellings); rest.size;) {
            struct slice spelling = slice_split(&rest, ' ');
            if (spelling.size == name.size &&
                strncasecmp((const char *)spelling.data, (const char *)name.data, name.size) == 0)
                return unit;
        }
    }
    return NULL;
}

int64_t unit_make_base(struct dictionary *dictionary, uint32_t *unit) {
    const struct unit *other = find_other_unit(dictionary, *unit);
    if (!other) return 1;
    *unit = dictionary_add_string(dictionary, slice_of(other->base));
    return other->factor;
}

void profile_use_base_units(struct dictionary *dictionary, struct profile *profile) {
    struct profile_type *type = &profile->type;
    profile->period = clamped_multiply(profile->period, unit_make_base(dictionary, &type->period_unit));
    if (!find_other_unit(dictionary, type->unit)) return;
    int64_t factor = unit_make_base(dictionary, &type->unit);
    VECTOR_EACH(sample, &profile->samples) sample->value = clamped_multiply(sample->value, factor);
    type->kind = profile_kind_of_type(dictionary_string(dictionary, type->type),
                                      dictionary_string(dictionary, type->unit));
}

bool batch_has_base_units(const struct batch *batch) {
    VECTOR_EACH(profile, &batch->profiles) {
        if (find_other_unit(&batch->dictionary, (*profile)->type.unit) ||
            find_other_unit(&batch->dictionary, (*profile)->type.period_unit))
            return false;
    }
    return true;
}
