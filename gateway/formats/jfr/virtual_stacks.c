/* The JVM brings a resumed thread's frames back from the heap only as it returns to them. async-profiler
 * stops at the return barrier that stands in for the rest, so such a stack lacks the callers of its last
 * frame. They are taken from the first of these that has that frame:
 *
 * 1. The stack that the thread resumed with, where the agent took it.
 * 2. The chunk's whole stacks, if they agree on who calls it.
 * 3. The same thread's whole stacks, if those agree.
 *
 * Otherwise the stack is marked as truncated. */
#include "formats/jfr/virtual_stacks.h"

#include "formats/jfr/weights/samples.h"

#include <assert.h>

#define VIRTUAL_ROOT "java.lang.VirtualThread.run"
#define ANY_THREAD 0
#define RESUMED_LOOK_BACK 2 /* A mount that is under way at a cut may be there twice. */

enum frame_role { ROLE_UNREAD, ROLE_KEPT, ROLE_HIDDEN, ROLE_BARRIER, ROLE_ROOT };
enum stack_end { END_UNREAD, END_WHOLE, END_CUT, END_ELSEWHERE };

/* One of the chunk's stacks, without the frames that the JDK hides. */
struct plain_stack {
    uint32_t stack;
    uint32_t last_function; /* Of a cut one. */
    uint8_t end;            /* An enum stack_end. */
    bool is_noted;
};

struct resumed_stack {
    uint32_t thread, stack;
    int64_t start_ns, end_ns;
};

/* The callers of a function: the frames of `stack` after `position`. */
struct callers {
    uint32_t stack, position;
    uint64_t hash;
    bool differ;
};

struct stack_completion {
    struct event_reader *reader;
    struct dictionary *dictionary;
    uint8_t *roles;            /* By function: an enum frame_role. */
    bool *is_wanted;           /* By function: some cut stack ends in it. */
    bool *needs_own;           /* By thread: only its own stacks can complete one of its samples. */
    struct plain_stack *plain; /* By stack. */
    VECTOR(struct resumed_stack) resumed;
    VECTOR(struct callers) callers;
    struct map callers_by_key; /* By thread and function: 1 + a position. */
    struct map joined;
    VECTOR(uint32_t) frames;
    size_t frames_left; /* Joined stacks may not outgrow the chunk without bound. */
};

static bool contains(struct slice text, struct slice part) {
    return slice_find(text, part) != SLICE_NOT_FOUND;
}

static enum frame_role role_named(struct slice name) {
    if (slice_is(name, VIRTUAL_ROOT)) return ROLE_ROOT;
    if (frame_is_return_barrier(name)) return ROLE_BARRIER;
    bool is_method_handle = slice_starts_with(name, SLICE("java.lang.invoke.")) &&
                            (contains(name, SLICE("LambdaForm$")) || contains(name, SLICE("$Holder.")));
    bool is_hidden =
        is_method_handle || contains(name, SLICE("$$Lambda")) ||
        (slice_starts_with(name, SLICE("java.lang.")) && slice_ends_with(name, SLICE(".runWith"))) ||
        slice_is(name, "jdk.internal.reflect.DirectMethodHandleAccessor.invokeImpl");
    return is_hidden ? ROLE_HIDDEN : ROLE_KEPT;
}

static uint32_t function_at(const struct stack_completion *completion, uint32_t location) {
    return completion->dictionary->locations.items[location].function;
}

static enum frame_role role_at(struct stack_completion *completion, uint32_t location) {
    uint8_t *role = &completion->roles[function_at(completion, location)];
    if (*role == ROLE_UNREAD) *role = role_named(dictionary_name_at(completion->dictionary, location));
    return *role;
}

static struct plain_stack *plain_stack_of(struct stack_completion *completion, uint32_t stack) {
    struct plain_stack *plain = &completion->plain[stack];
    if (plain->end != END_UNREAD) return plain;
    struct indices frames = dictionary_stack(completion->dictionary, stack);
    *plain = (struct plain_stack){.stack = stack, .end = END_ELSEWHERE};
    if (!VECTOR_RESERVE(&completion->frames, frames.count)) return plain;
    uint32_t *kept = completion->frames.items;
    size_t count = 0;
    for (size_t i = 0; i < frames.count && plain->end == END_ELSEWHERE; i++) {
        enum frame_role role = role_at(completion, frames.items[i]);
        if (role == ROLE_KEPT || role == ROLE_ROOT) kept[count++] = frames.items[i];
        if (role == ROLE_ROOT) plain->end = END_WHOLE;
        if (role == ROLE_BARRIER && count) plain->end = END_CUT;
    }
    if (plain->end == END_ELSEWHERE) return plain;
    if (plain->end == END_CUT) {
        plain->last_function = function_at(completion, kept[count - 1]);
        completion->is_wanted[plain->last_function] = true;
    }
    if (count < frames.count) plain->stack = dictionary_add_stack(completion->dictionary, kept, count);
    return plain;
}

static uint64_t callers_key(uint32_t thread, uint32_t function) {
    return (uint64_t)thread << 32 | function;
}

static struct callers *find_callers(const struct stack_completion *completion, uint32_t thread,
                                    uint32_t function) {
    uint64_t position = map_get(&completion->callers_by_key, callers_key(thread, function));
    assert(!position || completion->callers.items);
    return position ? &completion->callers.items[position - 1] : NULL;
}

static void note_callers(struct stack_completion *completion, uint32_t thread, uint32_t whole_stack) {
    struct indices frames = dictionary_stack(completion->dictionary, whole_stack);
    uint64_t hash = 0;
    for (size_t i = frames.count; i-- > 0;) {
        uint32_t function = function_at(completion, frames.items[i]);
        struct callers *known =
            completion->is_wanted[function] ? find_callers(completion, thread, function) : NULL;
        if (known) {
            known->differ |= known->hash != hash;
        } else if (completion->is_wanted[function]) {
            completion->dictionary->failed |=
                !VECTOR_PUSH(&completion->callers, (struct callers){whole_stack, (uint32_t)i, hash, false}) ||
                !map_put(&completion->callers_by_key, callers_key(thread, function),
                         completion->callers.count);
        }
        hash = hash_pair(hash, function);
    }
}

static int compare_resumed(const void *left, const void *right) {
    const struct resumed_stack *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start_ns, b->start_ns);
}

static void read_resumed(struct stack_completion *completion) {
    struct event_reader *reader = completion->reader;
    struct jfr_chunk *chunk = reader->chunk;
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, SLICE("profgate.ResumedStack"))};
    /* Their stacks are filled in later, so they must not move. */
    if (!VECTOR_RESERVE(&completion->resumed, jfr_count_events(chunk, "profgate.ResumedStack"))) return;
    while (completion->resumed.count < completion->resumed.capacity && jfr_events_next(chunk, &events)) {
        struct resumed_stack *resumed = &completion->resumed.items[completion->resumed.count++];
        *resumed = (struct resumed_stack){.thread = thread_of_event(reader, &events),
                                          .start_ns = jfr_event_time_ns(chunk, events.plan, events.slots),
                                          .end_ns = jfr_event_end_ns(chunk, events.plan, events.slots)};
        struct bound_field stack =
            resolver_bind(&reader->resolver, events.plan->fields[SLOT_STACK], POOL_OF_STACKS);
        resolve_stack(&reader->resolver, &stack, events.slots[SLOT_STACK], &resumed->stack);
    }
    resolve_awaited_stacks(&reader->resolver);
    VECTOR_SORT(&completion->resumed, compare_resumed);
}

/* The whole stack that the sample's mount began with, or 0. */
static uint32_t resumed_stack_at(struct stack_completion *completion, const struct sample *sample) {
    const struct resumed_stack *list = completion->resumed.items;
    struct resumed_stack wanted = {.thread = sample->thread, .start_ns = sample->time_ns};
    size_t low = 0, high = completion->resumed.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_resumed(&list[middle], &wanted) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (size_t back = 1; back <= MIN(low, RESUMED_LOOK_BACK); back++) {
        const struct resumed_stack *resumed = &list[low - back];
        if (resumed->thread != sample->thread || resumed->end_ns < sample->time_ns) continue;
        const struct plain_stack *plain = plain_stack_of(completion, resumed->stack);
        return plain->end == END_WHOLE ? plain->stack : 0;
    }
    return 0;
}

/* A function can be on a stack many times. The right one has the most of the same frames above it. */
static bool find_in_resumed(const struct stack_completion *completion, uint32_t cut_stack,
                            uint32_t resumed_stack, struct callers *found) {
    struct indices own = dictionary_stack(completion->dictionary, cut_stack);
    struct indices whole = dictionary_stack(completion->dictionary, resumed_stack);
    const size_t most_compared = MIN(own.count, (size_t)8);
    size_t best = 0;
    for (size_t at = 0; at < whole.count; at++) {
        size_t same = 0;
        while (same < most_compared && same <= at &&
               function_at(completion, whole.items[at - same]) ==
                   function_at(completion, own.items[own.count - 1 - same]))
            same++;
        if (same > best) *found = (struct callers){.stack = resumed_stack, .position = (uint32_t)at};
        best = MAX(best, same);
    }
    return best;
}

/* With no callers, it marks the stack as truncated. */
static uint32_t join(struct stack_completion *completion, uint32_t cut_stack, const struct callers *callers) {
    struct dictionary *dictionary = completion->dictionary;
    uint64_t key = hash_pair(cut_stack, callers ? (uint64_t)callers->stack << 32 | callers->position : 0);
    uint32_t joined = (uint32_t)map_get(&completion->joined, key);
    if (joined) return joined;
    uint32_t mark =
        callers ? 0 : dictionary_add_frame(dictionary, SLICE(FRAME_NAME_TRUNCATED), 0, FRAME_UNKNOWN);
    struct indices own = dictionary_stack(dictionary, cut_stack), below = {&mark, 1};
    if (callers) {
        below = dictionary_stack(dictionary, callers->stack);
        below = (struct indices){below.items + callers->position + 1, below.count - callers->position - 1};
    }
    size_t count = own.count + below.count;
    if (callers && count > completion->frames_left) return join(completion, cut_stack, NULL);
    completion->frames_left -= MIN(count, completion->frames_left);
    if (!VECTOR_RESERVE(&completion->frames, count)) return cut_stack;
    memcpy(completion->frames.items, own.items, own.count * sizeof(uint32_t));
    memcpy(completion->frames.items + own.count, below.items, below.count * sizeof(uint32_t));
    joined = dictionary_add_stack(dictionary, completion->frames.items, count);
    dictionary->failed |= !joined || !map_put(&completion->joined, key, joined);
    return joined;
}

static uint32_t completed_stack(struct stack_completion *completion, const struct sample *sample) {
    const struct plain_stack *plain = &completion->plain[sample->stack];
    if (plain->end != END_CUT) return plain->stack;
    struct callers resumed;
    uint32_t resumed_stack = resumed_stack_at(completion, sample);
    if (resumed_stack && find_in_resumed(completion, plain->stack, resumed_stack, &resumed))
        return join(completion, plain->stack, &resumed);
    const struct callers *callers = find_callers(completion, ANY_THREAD, plain->last_function);
    if (callers && callers->differ) callers = find_callers(completion, sample->thread, plain->last_function);
    return join(completion, plain->stack, callers && !callers->differ ? callers : NULL);
}

static void visit_virtual_samples(struct stack_completion *completion,
                                  void (*visit)(struct stack_completion *, struct sample *)) {
    VECTOR_EACH(profile, &completion->reader->batch->profiles) {
        VECTOR_EACH(sample, &(*profile)->samples) {
            if (completion->dictionary->failed) return;
            if (completion->dictionary->threads.items[sample->thread].is_virtual) visit(completion, sample);
        }
    }
}

static void read_stack(struct stack_completion *completion, struct sample *sample) {
    plain_stack_of(completion, sample->stack);
}

static void note_once(struct stack_completion *completion, uint32_t stack) {
    struct plain_stack *plain = plain_stack_of(completion, stack);
    if (plain->end == END_WHOLE && !plain->is_noted) note_callers(completion, ANY_THREAD, plain->stack);
    plain->is_noted = true;
}

static void note_for_all(struct stack_completion *completion, struct sample *sample) {
    note_once(completion, sample->stack);
}

static void note_need(struct stack_completion *completion, struct sample *sample) {
    const struct plain_stack *plain = &completion->plain[sample->stack];
    const struct callers *callers =
        plain->end == END_CUT ? find_callers(completion, ANY_THREAD, plain->last_function) : NULL;
    completion->needs_own[sample->thread] |=
        callers && callers->differ && !resumed_stack_at(completion, sample);
}

static void note_for_thread(struct stack_completion *completion, struct sample *sample) {
    const struct plain_stack *plain = &completion->plain[sample->stack];
    if (plain->end == END_WHOLE && completion->needs_own[sample->thread])
        note_callers(completion, sample->thread, plain->stack);
}

static void complete(struct stack_completion *completion, struct sample *sample) {
    sample->stack = completed_stack(completion, sample);
}

static bool has_virtual_threads(const struct dictionary *dictionary) {
    VECTOR_EACH(thread, &dictionary->threads)
        if (thread->is_virtual) return true;
    return false;
}

void complete_virtual_stacks(struct event_reader *reader) {
    struct dictionary *dictionary = &reader->batch->dictionary;
    if (reader->chunk->metadata->producer != PRODUCER_ASYNC_PROFILER || !has_virtual_threads(dictionary))
        return;
    struct stack_completion completion = {.reader = reader, .dictionary = dictionary};
    read_resumed(&completion);
    completion.roles = ARENA_NEW(&reader->chunk->scratch, uint8_t, dictionary->functions.count);
    completion.is_wanted = ARENA_NEW(&reader->chunk->scratch, bool, dictionary->functions.count);
    completion.needs_own = ARRAY_BY_THREAD(reader, bool);
    completion.plain = ARRAY_BY_STACK(reader, struct plain_stack);
    completion.frames_left = 4 * MIB + 16 * dictionary->stacks.members.count;
    if (completion.roles && completion.is_wanted && completion.needs_own && completion.plain) {
        visit_virtual_samples(&completion, read_stack);
        visit_virtual_samples(&completion, note_for_all);
        VECTOR_EACH(resumed, &completion.resumed) note_once(&completion, resumed->stack);
        visit_virtual_samples(&completion, note_need);
        visit_virtual_samples(&completion, note_for_thread);
        visit_virtual_samples(&completion, complete);
    }
    VECTOR_FREE(&completion.resumed);
    VECTOR_FREE(&completion.callers);
    VECTOR_FREE(&completion.frames);
    map_free(&completion.callers_by_key);
    map_free(&completion.joined);
}
