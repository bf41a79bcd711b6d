/* Recolours the steps of a walk with what no one thread's samples show. */
#include "formats/otlp/span.h"
#include "processors/correlate/causes/critical_path.h"
#include "processors/correlate/sorting.h"

#include <ctype.h>

/* Fewer like calls than this are a retry or a few steps, and no loop over rows. */
#define LEAST_REPEATED_CALLS 8
/* Between two like calls, this much is the making of the next, which no sample could tell apart. */
#define LONGEST_LOOP_GAP_NS (3 * NS_PER_MS)
/* A reply that is read so soon after a pause was waiting for it to end. */
#define AFTER_PAUSE_NS (10 * NS_PER_MS)

/* One that held the thing for less than this part of a wait may only have passed it on. */
#define LEAST_HELD_DIVISOR 8

/* Changes the part of a step that a cover lies over, or gives false to leave it. */
typedef bool recolour(const struct critical_path *path, struct step *part, const struct cover *cover);

static void add_cover(struct critical_path *path, int64_t start_ns, int64_t end_ns, const void *detail) {
    struct cover cover = {start_ns + path->offset_ns, end_ns + path->offset_ns, detail};
    path->failed |= !VECTOR_PUSH(&path->covers, cover);
}

static int compare_covers(const void *left, const void *right) {
    const struct cover *a = left, *b = right;
    return a->end_ns != b->end_ns ? COMPARE(a->end_ns, b->end_ns) : COMPARE(a->start_ns, b->start_ns);
}

static void keep_part(struct critical_path *path, struct step step, int64_t start_ns, int64_t end_ns) {
    step.start_ns = start_ns;
    step.end_ns = end_ns;
    if (start_ns < end_ns) path->failed |= !VECTOR_PUSH(&path->spare_steps.list, step);
}

static void take_spare_steps(struct critical_path *path) {
    struct steps spent = path->steps;
    path->steps = path->spare_steps;
    path->spare_steps = spent;
    path->spare_steps.list.count = 0;
}

/* Uses the covers up. Where they overlap, the one that ends first counts. */
static void lay_covers(struct critical_path *path, recolour *change) {
    if (!path->covers.count) return;
    VECTOR_SORT_NEARLY(&path->covers, compare_covers);
    struct cover *cover = path->covers.items, *end = cover + path->covers.count;
    for (struct cover *later = cover + 1; later < end; later++)
        later->start_ns = MAX(later->start_ns, later[-1].end_ns);
    VECTOR_EACH(step, &path->steps.list) {
        int64_t kept_ns = step->start_ns;
        while (cover < end && cover->end_ns <= step->start_ns) cover++;
        for (const struct cover *over = cover; over < end && over->start_ns < step->end_ns; over++) {
            struct step part = *step;
            int64_t start_ns = MAX(over->start_ns, kept_ns), end_ns = MIN(over->end_ns, step->end_ns);
            if (start_ns >= end_ns || !change(path, &part, over)) continue;
            keep_part(path, *step, kept_ns, start_ns);
            keep_part(path, part, start_ns, end_ns);
            kept_ns = end_ns;
        }
        keep_part(path, *step, kept_ns, step->end_ns);
    }
    path->covers.count = 0;
    take_spare_steps(path);
}

static bool is_in_word(uint8_t byte) {
    return isalnum(byte) || byte == '-' || byte == '_';
}

/* Calls are alike if they differ only in quoted text, and in words with a digit, such as IDs. */
static uint64_t hash_without_values(struct slice text, uint64_t hash) {
    bool is_quoted = false;
    for (size_t start = 0, end; start < text.size; start = end + 1) {
        bool has_digit = false;
        for (end = start; end < text.size && is_in_word(text.data[end]); end++)
            has_digit |= isdigit(text.data[end]) != 0;
        if (end > start && !has_digit && !is_quoted)
            hash = hash_pair(hash, hash_bytes(slice_from(text.data + start, end - start)));
        is_quoted ^= end < text.size && text.data[end] == '\'';
    }
    return hash;
}

struct slice call_statement(const struct span *span) {
    static const char *const keys[] = {"db.query.text", "db.statement", "url.template",
                                       "uri",           "url.full",     "http.url"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct value value;
        if (otlp_span_attribute(span->bytes, slice_of(keys[i]), &value) && value.kind == VALUE_STRING)
            return value.text;
    }
    return (struct slice){0};
}

/* A URL's last part is often the ID of a row, in any form. */
static uint64_t key_of_call(const struct span *span) {
    struct slice statement = call_statement(span);
    bool is_url = slice_starts_with(statement, SLICE("http"));
    if (is_url) {
        struct slice rest = statement, address = slice_split(&rest, '?');
        statement = slice_head(address, slice_find_last(address, '/'));
    }
    return hash_without_values(statement, hash_without_values(otlp_span_name(span->bytes), 0)) | 1;
}

static bool is_loop_overhead(const struct step *step) {
    return step->cause == CAUSE_CPU || step->cause == CAUSE_UNKNOWN || step->cause == CAUSE_IO;
}

static void mark_repeated_calls(struct critical_path *path) {
    struct path_span *spans = path->spans.items;
    size_t remote_steps = 0;
    VECTOR_EACH(step, &path->steps.list) remote_steps += step->cause == CAUSE_REMOTE;
    if (remote_steps < LEAST_REPEATED_CALLS) return;
    map_clear(&path->by_key);
    VECTOR_EACH(step, &path->steps.list) {
        struct path_span *call = &spans[step->span];
        if (step->cause != CAUSE_REMOTE || call->call_key || !path_span_is_call(call)) continue;
        call->call_key = key_of_call(call->span);
        path->failed |= !map_put(&path->by_key, call->call_key, map_get(&path->by_key, call->call_key) + 1);
    }
    struct step *last = NULL;
    VECTOR_EACH(step, &path->steps.list) {
        uint64_t key = spans[step->span].call_key;
        if (step->cause != CAUSE_REMOTE || map_get(&path->by_key, key) < LEAST_REPEATED_CALLS) continue;
        step->cause = CAUSE_REPEATED_CALLS;
        bool is_next =
            last && spans[last->span].call_key == key && step->start_ns - last->end_ns <= LONGEST_LOOP_GAP_NS;
        for (struct step *between = is_next ? last + 1 : step; between < step; between++)
            if (is_loop_overhead(between)) between->cause = CAUSE_REPEATED_CALLS;
        last = step;
    }
}

static bool wait_in_queue(const struct critical_path *path, struct step *part, const struct cover *cover) {
    const struct blocking *blocking = cover->detail;
    bool is_loop = blocking->kind == BLOCKED_IN_EVENT_LOOP;
    bool is_off_thread = !part->thread && part->cause == CAUSE_UNKNOWN;
    bool awaits_reply = part->cause == CAUSE_REMOTE || part->cause == CAUSE_REPEATED_CALLS;
    /* Only the wait that the task's start ends can have been for it, and not an earlier one. */
    bool leads_to_it = part->end_ns + path->interval_ns >= cover->end_ns || part->cause == CAUSE_WAIT;
    if (!leads_to_it || !(part->cause == CAUSE_WAIT || is_off_thread || (is_loop && awaits_reply)))
        return false;
    if (blocking->kind == BLOCKED_FOR_CARRIER && part->end_ns + path->interval_ns < cover->end_ns)
        return false;
    part->activity = is_loop                                 ? &activity_in_event_loop_queue
                     : blocking->kind == BLOCKED_IN_EXECUTOR ? &activity_in_executor_queue
                                                             : &activity_awaiting_carrier;
    part->cause = part->activity->cause;
    part->blocking = blocking;
    return true;
}

static void lay_queues(struct critical_path *path) {
    VECTOR_EACH(blocking, &path->blockings)
        if ((*blocking)->kind != BLOCKED_BY_HOLDER)
            add_cover(path, (*blocking)->start_ns, (*blocking)->end_ns, *blocking);
    lay_covers(path, wait_in_queue);
}

static int64_t overlap_ns(const struct critical_path *path, const struct blocking *blocking,
                          const struct step *step) {
    if (blocking->kind != BLOCKED_BY_HOLDER || blocking->thread != step->thread) return 0;
    int64_t start_ns = MAX(blocking->start_ns + path->offset_ns, step->start_ns);
    return MAX(MIN(blocking->end_ns + path->offset_ns, step->end_ns) - start_ns, 0);
}

/* Of the method that held it for longest, the longest hold. NULL if that says too little of the wait. */
static const struct blocking *holder_of(const struct critical_path *path, const struct step *step) {
    const struct blocking *best = NULL;
    int64_t best_total_ns = 0, best_ns = 0;
    VECTOR_EACH(candidate, &path->blockings) {
        int64_t own_ns = overlap_ns(path, *candidate, step), total_ns = 0;
        if (!own_ns) continue;
        VECTOR_EACH(other, &path->blockings)
            if (strcmp((*other)->party.method, (*candidate)->party.method) == 0)
                total_ns += overlap_ns(path, *other, step);
        if (total_ns < best_total_ns || (total_ns == best_total_ns && own_ns <= best_ns)) continue;
        best = *candidate;
        best_total_ns = total_ns;
        best_ns = own_ns;
    }
    return best_total_ns >= step_length_ns(step) / LEAST_HELD_DIVISOR ? best : NULL;
}

static bool is_another_request(const struct critical_path *path, const struct party *party) {
    return id_number(party->link.span_id) &&
           memcmp(party->link.trace_id, path->spans.items[0].span->trace_id, TRACE_ID_SIZE) != 0;
}

static void name_holders(struct critical_path *path) {
    size_t named = 0;
    for (size_t i = 0; path->blockings.count && i < path->steps.list.count && named < PATH_MOST_NAMED_STEPS;
         i++) {
        struct step *step = &path->steps.list.items[i];
        bool may_be_pool = step->cause == CAUSE_WAIT && step->activity->flags & ACTIVITY_MAY_BE_POOL;
        if (step->cause != CAUSE_LOCK && step->cause != CAUSE_POOL && !may_be_pool) continue;
        named++;
        const struct blocking *holder = holder_of(path, step);
        if (!holder || (may_be_pool && !is_another_request(path, &holder->party))) continue;
        step->blocking = holder;
        if (may_be_pool) step->cause = CAUSE_POOL;
    }
}

static bool wait_for_lock(const struct critical_path *path, struct step *part, const struct cover *cover) {
    (void)path;
    (void)cover;
    if (part->cause != CAUSE_UNKNOWN) return false;
    part->cause = CAUSE_LOCK;
    part->activity = &activity_at_monitor;
    return true;
}

/* With no wall samples, the lock events are all that shows a wait. */
static void lay_lock_waits(struct critical_path *path) {
    if (path->recording->kinds & PROFILE_KIND_BIT(PROFILE_WALL)) return;
    VECTOR_EACH(span, &path->spans) {
        for (size_t i = 0; span->samples && i < span->samples->lock_waits.count; i++) {
            const struct lock_wait *wait = &span->samples->lock_waits.items[i];
            add_cover(path, wait->start_ns, sane_time(wait->start_ns + wait->duration_ns), wait);
        }
    }
    lay_covers(path, wait_for_lock);
}

/* The time in which this JVM's stops can have hit the request, by the recorder's clock. */
static struct time_window exposed_time(const struct critical_path *path) {
    struct time_window root = path->spans.items[0].time;
    return (struct time_window){MAX(root.start_ns - path->offset_ns, path->own_time.start_ns),
                                MIN(root.end_ns - path->offset_ns, path->own_time.end_ns)};
}

static bool stop_for_pause(const struct critical_path *path, struct step *part, const struct cover *cover) {
    /* The other service works on through it. */
    if (part->cause == CAUSE_REMOTE &&
        path->spans.items[part->span].time.end_ns > cover->end_ns + AFTER_PAUSE_NS)
        return false;
    part->cause = CAUSE_GC;
    part->pause = cover->detail;
    return true;
}

static void lay_pauses(struct critical_path *path) {
    const struct recording *recording = path->recording;
    struct time_window exposed = exposed_time(path);
    for (size_t i = recording_pause_after(recording, exposed.start_ns);
         i < recording->pauses.count && recording->pauses.items[i].start_ns < exposed.end_ns; i++) {
        const struct pause *pause = &recording->pauses.items[i];
        add_cover(path, MAX(pause->start_ns, exposed.start_ns), MIN(pause->end_ns, exposed.end_ns), pause);
    }
    lay_covers(path, stop_for_pause);
}

static bool stop_for_throttling(const struct critical_path *path, struct step *part,
                                const struct cover *cover) {
    (void)path;
    (void)cover;
    if (part->cause != CAUSE_CPU && part->cause != CAUSE_UNKNOWN) return false;
    part->cause = CAUSE_CPU_WAIT;
    part->is_throttled = true;
    return true;
}

static void lay_throttling(struct critical_path *path) {
    const struct recording *recording = path->recording;
    struct time_window exposed = exposed_time(path);
    for (size_t i = recording->throttlings.count;
         i-- > 0 && recording->throttlings.items[i].end_ns > exposed.start_ns;) {
        struct time_window stop = recording->throttlings.items[i];
        if (stop.start_ns < exposed.end_ns) add_cover(path, stop.start_ns, stop.end_ns, NULL);
    }
    lay_covers(path, stop_for_throttling);
}

static int64_t starved_ns(const struct step *step) {
    return share_of(step_length_ns(step), step->starved_permille, 1000);
}

/* A thread's clock says how long it had no core, and not when. The throttling that is known is part of that.
 */
static void split_starved_steps(struct critical_path *path) {
    int64_t measured_ns = 0, placed_ns = 0, unplaced_ns = 0;
    VECTOR_EACH(step, &path->steps.list) {
        if (step->cause != CAUSE_CPU && !(step->is_throttled && step->activity)) continue;
        measured_ns += starved_ns(step);
        placed_ns += step->is_throttled ? step_length_ns(step) : 0;
        unplaced_ns += step->is_throttled ? 0 : starved_ns(step);
    }
    int64_t missing_ns = MIN(measured_ns - placed_ns, unplaced_ns);
    if (missing_ns <= 0) return;
    VECTOR_EACH(step, &path->steps.list) {
        struct step waiting = *step;
        waiting.cause = CAUSE_CPU_WAIT;
        int64_t border_ns =
            step->end_ns -
            (step->cause == CAUSE_CPU ? share_of(starved_ns(step), missing_ns, unplaced_ns) : 0);
        keep_part(path, *step, step->start_ns, border_ns);
        keep_part(path, waiting, border_ns, step->end_ns);
    }
    take_spare_steps(path);
}

void overlays_apply(struct critical_path *path) {
    path->covers.count = path->spare_steps.list.count = 0;
    mark_repeated_calls(path);
    name_holders(path);
    lay_queues(path);
    lay_lock_waits(path);
    lay_pauses(path);
    lay_throttling(path);
    split_starved_steps(path);
}
