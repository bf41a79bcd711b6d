#include "processors/correlate/family.h"

#include "formats/otlp/span.h"
#include "processors/correlate/sorting.h"
#include "processors/correlate/span_writer.h"

/* A message that is much larger is encoded into memory that must be faulted in, and outgrows the cache. */
#define USUAL_OUTPUT_BYTES (512 * KIB)

struct origin family_origin(const struct turn *turn, const struct span *root, bool has_failure) {
    const struct keep_settings *keep = &turn->settings->keep;
    bool is_slow = keep->slower_than_ns && root->end_ns - root->start_ns >= keep->slower_than_ns;
    struct origin origin = {
        .root_id = id_number(root->span_id),
        .endpoint = endpoint_of_span(&turn->jvm->service->endpoints, &turn->settings->endpoints, root->bytes,
                                     turn->now_ns),
        .is_known = true,
        .is_left_out = keep_is_selective(keep) && !is_slow && !(keep->failed && has_failure),
    };
    memcpy(origin.trace_id, root->trace_id, TRACE_ID_SIZE);
    return origin;
}

void family_begin(struct release *release) {
    release->members.count = 0;
    if (release->open_bytes < USUAL_OUTPUT_BYTES) return;
    release->closed_outputs = release->outputs.count;
    release->open_bytes = 0;
}

bool family_add(struct release *release, struct held_place place) {
    if (!VECTOR_RESERVE(&release->members, 1)) return false;
    struct member *member = &release->members.items[release->members.count++];
    *member = (struct member){
        .place = place, .parent = NO_POSITION, .first_child = NO_POSITION, .next_sibling = NO_POSITION};
    otlp_span_parse(bundle_bytes(place.bundle, place.held), &member->span);
    return true;
}

static int compare_ids(const struct member *member, const uint8_t *trace_id, uint64_t span_id) {
    uint64_t own_id = member->place.held->span_id;
    return own_id != span_id ? COMPARE(own_id, span_id)
                             : memcmp(member->span.trace_id, trace_id, TRACE_ID_SIZE);
}

static int compare_members(const void *left, const void *right) {
    const struct member *b = right;
    return compare_ids(left, b->span.trace_id, b->place.held->span_id);
}

const struct member *family_find(const struct release *release, const uint8_t *trace_id, uint64_t span_id) {
    size_t low = 0, high = release->members.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_ids(&release->members.items[middle], trace_id, span_id) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    bool is_found =
        low < release->members.count && compare_ids(&release->members.items[low], trace_id, span_id) == 0;
    return is_found ? &release->members.items[low] : NULL;
}

static void link_members(struct release *release) {
    struct member *members = release->members.items;
    VECTOR_SORT_NEARLY(&release->members, compare_members);
    for (uint32_t i = (uint32_t)release->members.count; i-- > 0;) {
        struct member *member = &members[i];
        /* A span that came twice gets its inferred spans once. */
        bool is_copy = i && compare_members(member - 1, member) == 0;
        member->trail = is_copy || !(member->place.held->flags & HELD_MET)
                            ? NULL
                            : holding_trail_of(release->turn->jvm, &member->span);
        if (member->trail) member->trail->references++;
        if (member->place.held->flags & HELD_ROOT) continue;
        const struct member *parent =
            family_find(release, member->span.trace_id, id_number(member->span.parent_id));
        if (!parent || parent == member) continue;
        member->parent = (uint32_t)(parent - members);
        member->next_sibling = parent->first_child;
        members[member->parent].first_child = i;
    }
}

static void list_lineage(struct release *release, uint32_t top) {
    struct member *members = release->members.items;
    release->lineage.count = 0;
    release->lineage.items[release->lineage.count++] = top;
    members[top].is_placed = true;
    for (size_t i = 0; i < release->lineage.count; i++) {
        for (uint32_t child = members[release->lineage.items[i]].first_child; child != NO_POSITION;
             child = members[child].next_sibling) {
            if (members[child].is_placed) continue;
            members[child].is_placed = true;
            release->lineage.items[release->lineage.count++] = child;
        }
    }
}

/* An SDK sets its clock once for each local root, so one span that fits its labels gives the offset for all.
 */
static struct family find_clock(const struct release *release) {
    const struct streams *streams = &release->turn->jvm->streams;
    struct family family = {0};
    VECTOR_EACH(at, &release->lineage) {
        const struct member *member = &release->members.items[*at];
        if (!member->trail) continue;
        if (!family.stream) {
            family.stream = &streams->list.items[member->trail->stream];
            family.offset_ns = family.stream->offset_ns;
        }
        if (stream_offset_of_span(family.stream, member->trail, span_time(&member->span), &family.offset_ns))
            break;
    }
    if (!family.stream && streams->list.count == 1 && !release->turn->correlator->is_offline) {
        family.stream = streams->list.items;
        family.offset_ns = family.stream->offset_ns;
    }
    return family;
}

static bool is_due(const struct release *release, const struct member *member) {
    return member->place.bundle->arrived_ns <= release->order.due_until_ns ||
           (release->turn->jvm->is_silent && !member->is_covered);
}

/* The family leaves when all of it is covered. One that is due cannot wait for that, and takes along what is
 * ready. */
static bool choose_leavers(struct release *release, const struct family *family) {
    struct member *members = release->members.items, *top = &members[release->lineage.items[0]];
    bool are_all_covered = true, is_any_due = false;
    VECTOR_EACH(at, &release->lineage) {
        struct member *member = &members[*at];
        member->is_covered = coverage_includes(&release->coverage, release->turn->jvm, family->stream,
                                               span_time(&member->span));
        member->leaves = is_due(release, member);
        are_all_covered &= member->is_covered;
        is_any_due |= member->leaves;
    }
    if (top->place.held->flags & HELD_HEAD) top->leaves |= are_all_covered || (is_any_due && top->is_covered);
    VECTOR_EACH(at, &release->lineage) {
        struct member *member = &members[*at];
        if (member == top || !members[member->parent].leaves) continue;
        member->leaves |= member->is_covered;
        member->place.held->flags |= HELD_HEAD;
    }
    return top->leaves || is_any_due;
}

static struct origin find_origin(const struct release *release) {
    const struct member *top = &release->members.items[release->lineage.items[0]];
    if (top->place.held->flags & HELD_ROOT) {
        bool has_failure = false;
        VECTOR_EACH(at, &release->lineage) has_failure |= release->members.items[*at].span.failed;
        struct origin origin = family_origin(release->turn, &top->span, has_failure);
        release->turn->correlator->counts.tallies[TALLY_ENDPOINTS_OVER_CAP] +=
            top->leaves && endpoint_is_capped(origin.endpoint);
        return origin;
    }
    const struct departure *parent =
        departures_find(&release->turn->jvm->departures, id_number(top->span.parent_id));
    struct origin origin = parent ? parent->origin : (struct origin){.is_known = true};
    memcpy(origin.trace_id, top->span.trace_id, TRACE_ID_SIZE);
    return origin;
}

/* Tells the profiles that wait for this span what its samples belong to. */
static void settle_trail(struct trails *trails, const struct member *member, struct family *family) {
    struct trail *trail = member->trail;
    bool is_root = trail->span_id == family->origin.root_id;
    bool is_awaited = trail->waiting_profiles && !trail->root_id;
    struct value own_id;
    trails_learn_trace(trails, trail, member->span.trace_id);
    trail->origin = family->origin;
    /* An agent that has given a child a profile ID of its own expects its samples to carry that. */
    if (is_awaited && !is_root &&
        otlp_span_attribute(member->span.bytes, SLICE(PROFILE_ID_ATTRIBUTE), &own_id)) {
        trail->origin.root_id = trail->span_id;
    } else if (is_root || is_awaited) {
        family->has_linked_samples |= trail->has_samples || trail->roots_samples;
    }
}

static void see_off(struct release *release, const struct family *family, struct member *member) {
    struct jvm *jvm = release->turn->jvm;
    release_member(release, family, member);
    if (member->trail) {
        trails_remove(&jvm->trails, member->trail);
    } else if (member->place.held->flags & HELD_MET) {
        /* Another trace has used the same span ID. */
        struct trail *namesake = trails_find(&jvm->trails, member->place.held->span_id);
        if (namesake) namesake->is_met = false;
    }
    /* Nothing runs under a client span once it has ended. */
    if (member->span.kind != SPAN_KIND_CLIENT || (member->place.held->flags & HELD_ROOT))
        departures_add(&jvm->departures, &(struct departure){member->place.held->span_id,
                                                             span_time(&member->span), family->origin});
}

static void release_family(struct release *release, uint32_t top) {
    struct member *members = release->members.items;
    list_lineage(release, top);
    struct family family = find_clock(release);
    if (!choose_leavers(release, &family)) return;
    family.origin = find_origin(release);
    VECTOR_EACH(at, &release->lineage)
        if (members[*at].leaves && members[*at].trail)
            settle_trail(&release->turn->jvm->trails, &members[*at], &family);
    VECTOR_EACH(at, &release->lineage)
        if (members[*at].leaves) see_off(release, &family, &members[*at]);
}

bool family_release(struct release *release) {
    release->lineage.count = 0;
    if (!VECTOR_RESERVE(&release->lineage, release->members.count)) return false;
    link_members(release);
    for (uint32_t i = 0; i < release->members.count; i++)
        if (release->members.items[i].parent == NO_POSITION) release_family(release, i);
    /* What is left names its own descendant as its parent. */
    for (uint32_t i = 0; i < release->members.count; i++) {
        if (release->members.items[i].is_placed) continue;
        release->members.items[i].parent = NO_POSITION;
        release_family(release, i);
    }
    VECTOR_EACH(member, &release->members) trails_release(&release->turn->jvm->trails, member->trail);
    return true;
}
