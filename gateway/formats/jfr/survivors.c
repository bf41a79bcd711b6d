#include "formats/jfr/survivors.h"

#include "base/clock.h"
#include "base/map.h"
#include "model/importer.h"
#include "model/stack_methods.h"
#include "model/survival.h"

#define AGE_BITS 6 /* Of precision, so that objects share few attribute lists. */
#define FEWEST_TO_KEEP 2
/* A site that goes on leaking would hardly ever have no survivor in a run in which it is due so many. */
#define SURELY_SEEN 5

/* It is rebuilt at each listing. Each object's time is that of its allocation. */
struct survivors {
    struct dictionary dictionary;
    VECTOR(struct sample) objects; /* Only those of the sites that keep what they allocate. */
    int64_t listed_ns, run_ns;
};

struct surviving_site {
    struct survival survival; /* Of this run's objects. */
    double due;               /* How many those would be, at the pace of the run before. */
    bool was_keeping;
};

struct carrying {
    struct batch *batch;
    struct profile *profile;
    struct surviving_site *sites; /* By function. */
    struct stack_methods methods;
    int64_t run_ns;
};

uint32_t survivors_with_age(struct dictionary *dictionary, uint32_t list, int64_t age_ns) {
    uint64_t age_ms = (uint64_t)MAX(age_ns, 0) / NS_PER_MS;
    int dropped_bits = MAX(64 - __builtin_clzll(age_ms | 1) - AGE_BITS, 0);
    struct value age = value_int((int64_t)(age_ms >> dropped_bits << dropped_bits));
    return dictionary_list_with(
        dictionary, list, dictionary_add_attribute(dictionary, SLICE(ATTRIBUTE_OBJECT_AGE), age, SLICE("")));
}

int64_t survivors_age_ns(const struct dictionary *dictionary, uint32_t list) {
    const struct value *age = dictionary_list_get(dictionary, list, SLICE(ATTRIBUTE_OBJECT_AGE));
    return age && age->kind == VALUE_INT && age->integer >= 0 ? clamped_multiply(age->integer, NS_PER_MS)
                                                              : -1;
}

size_t survivors_bytes(const struct survivors *survivors) {
    if (!survivors) return 0;
    return sizeof *survivors + dictionary_bytes(&survivors->dictionary) + VECTOR_BYTES(&survivors->objects);
}

void survivors_free(struct survivors *survivors) {
    if (!survivors) return;
    dictionary_free(&survivors->dictionary);
    VECTOR_FREE(&survivors->objects);
    free(survivors);
}

static struct surviving_site *site_of(struct carrying *carrying, const struct sample *object) {
    return &carrying->sites[stack_methods_innermost(&carrying->methods, object->stack)];
}

static bool is_keeping(const struct surviving_site *site) {
    if (!site->was_keeping) return survival_is_even(&site->survival, FEWEST_TO_KEEP);
    return site->survival.count ? !survival_shows_deaths(&site->survival) : site->due < SURELY_SEEN;
}

/* They are appended with the times of their allocation. */
static bool append_earlier(struct carrying *carrying, const struct survivors *earlier) {
    struct importer importer;
    bool ok = importer_init(&importer, &carrying->batch->dictionary, &earlier->dictionary);
    VECTOR_EACH(object, &earlier->objects)
        ok = ok && VECTOR_PUSH(&carrying->profile->samples, import_sample(&importer, *object));
    importer_free(&importer);
    return ok;
}

static void judge_sites(struct carrying *carrying, size_t listed, const struct survivors *earlier) {
    for (size_t i = 0; i < carrying->profile->samples.count; i++) {
        const struct sample *object = &carrying->profile->samples.items[i];
        struct surviving_site *site = site_of(carrying, object);
        if (i < listed) {
            int64_t age_ns = survivors_age_ns(&carrying->batch->dictionary, object->attributes);
            survival_add(&site->survival, (double)age_ns / (double)carrying->run_ns, 1);
            continue;
        }
        site->was_keeping = true;
        if (earlier && clamped_subtract(earlier->listed_ns, object->time_ns) <= earlier->run_ns)
            site->due += (double)carrying->run_ns / (double)earlier->run_ns;
    }
}

/* What is carried over cannot be more than the heap has room for beside what was listed. */
static int64_t room_in_heap(const struct batch *batch, const struct profile *profile, size_t listed) {
    int64_t room = 0;
    VECTOR_EACH(memory, &batch->memory) room = MAX(room, memory->heap_used);
    if (!room) return INT64_MAX;
    for (size_t i = 0; i < listed; i++) room = clamped_subtract(room, profile->samples.items[i].value);
    return room;
}

/* The earlier objects are in the order of their listings, the newest first. */
static void keep_plausible(struct carrying *carrying, size_t listed) {
    struct profile *profile = carrying->profile;
    struct batch *batch = carrying->batch;
    int64_t room = room_in_heap(batch, profile, listed), listed_ns = profile->samples.items[0].time_ns;
    size_t kept = listed;
    for (size_t i = listed; i < profile->samples.count && room > 0; i++) {
        struct sample object = profile->samples.items[i];
        if (!is_keeping(site_of(carrying, &object))) continue;
        if (kept >= SURVIVORS_MOST_OBJECTS) {
            batch->lower_bounds |= PROFILE_KIND_BIT(PROFILE_LIVE);
            break;
        }
        object.attributes = survivors_with_age(&batch->dictionary, object.attributes,
                                               clamped_subtract(listed_ns, object.time_ns));
        object.time_ns = listed_ns;
        room = clamped_subtract(room, object.value);
        profile->samples.items[kept++] = object;
    }
    profile->samples.count = kept;
}

static bool remember(struct carrying *carrying, struct survivors *next) {
    const struct dictionary *dictionary = &carrying->batch->dictionary;
    struct importer importer;
    bool ok = importer_init(&importer, &next->dictionary, dictionary);
    VECTOR_EACH(object, &carrying->profile->samples) {
        if (!ok || !is_keeping(site_of(carrying, object))) continue;
        struct sample kept = *object;
        kept.time_ns = clamped_subtract(kept.time_ns, survivors_age_ns(dictionary, kept.attributes));
        kept.link = 0;
        ok = VECTOR_PUSH(&next->objects, import_sample(&importer, kept));
    }
    importer_free(&importer);
    return ok && !next->dictionary.failed;
}

static int64_t oldest_age_ns(const struct batch *batch, const struct profile *profile) {
    int64_t oldest_ns = 0;
    VECTOR_EACH(object, &profile->samples)
        oldest_ns = MAX(oldest_ns, survivors_age_ns(&batch->dictionary, object->attributes));
    return oldest_ns;
}

static bool carry(struct carrying *carrying, const struct survivors *earlier, struct survivors *next) {
    size_t listed = carrying->profile->samples.count;
    if (!dictionary_init(&next->dictionary) || (earlier && !append_earlier(carrying, earlier))) return false;
    carrying->sites = calloc(carrying->batch->dictionary.functions.count, sizeof *carrying->sites);
    if (!carrying->sites) return false;
    judge_sites(carrying, listed, earlier);
    keep_plausible(carrying, listed);
    return remember(carrying, next) && !carrying->methods.failed;
}

void survivors_carry(struct survivors **survivors, struct batch *batch) {
    struct profile *profile = NULL;
    VECTOR_EACH(each, &batch->profiles)
        if ((*each)->type.kind == PROFILE_LIVE && (*each)->samples.count) profile = *each;
    /* Only our agent starts a run the moment that another ends. */
    if (!profile || batch->labels != LABELS_COMPLETE || batch->dictionary.failed) return;
    int64_t listed_ns = profile->samples.items[0].time_ns, oldest_ns = oldest_age_ns(batch, profile);
    const struct survivors *earlier = *survivors;
    int64_t since_ns = earlier ? clamped_subtract(listed_ns, earlier->listed_ns) : 0;
    /* This is a chunk that came again, or a recorder that lists the older objects by itself. */
    if (earlier && (since_ns <= 0 || oldest_ns > clamped_add(since_ns, NS_PER_S))) earlier = NULL;
    struct carrying carrying = {batch, profile, .methods.dictionary = &batch->dictionary,
                                .run_ns = MAX(earlier ? since_ns : oldest_ns, 1)};
    struct survivors *next = calloc(1, sizeof *next);
    bool ok = next && carry(&carrying, earlier, next);
    free(carrying.sites);
    stack_methods_free(&carrying.methods);
    batch->dictionary.failed |= !ok;
    survivors_free(ok ? *survivors : next);
    if (!ok) return;
    next->listed_ns = listed_ns;
    next->run_ns = carrying.run_ns;
    *survivors = next;
}
