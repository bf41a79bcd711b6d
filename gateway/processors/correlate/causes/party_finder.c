#include "processors/correlate/causes/party_finder.h"

#include "base/text.h"

#define COUNTING_GRAIN_NS (100 * NS_PER_MS)

bool are_same_trace(const struct party_finder *finder, uint32_t link, uint32_t other) {
    const struct link *links = dictionary_of(finder)->links.items;
    if (!link || !other) return false;
    if (id_is_zero(links[link].trace_id, TRACE_ID_SIZE))
        return link_root_or_span_id(&links[link]) == link_root_or_span_id(&links[other]);
    return memcmp(links[link].trace_id, links[other].trace_id, TRACE_ID_SIZE) == 0;
}

static void copy_text(char text[PARTY_TEXT_SIZE], struct slice from) {
    from = utf8_head(from, PARTY_TEXT_SIZE - 1);
    if (from.size) memcpy(text, from.data, from.size);
    text[from.size] = '\0';
}

struct party party_in(const struct party_finder *finder, const struct sample *sample) {
    const struct dictionary *dictionary = dictionary_of(finder);
    struct party party = {.link = dictionary->links.items[sample->link]};
    const struct call *call = path_of(finder, sample)->call;
    struct buffer method = {0};
    if (call) call_append_label(&method, call);
    copy_text(party.method, buffer_slice(&method));
    buffer_free(&method);
    copy_text(party.thread, dictionary_string(dictionary, dictionary->threads.items[sample->thread].name));
    struct link root = party.link;
    uint64_t root_id = link_root_or_span_id(&root);
    memcpy(root.span_id, &root_id, SPAN_ID_SIZE);
    struct span_samples *request = chunk_samples_of(finder->states->chunk, &root);
    if (request) request->is_party = true;
    return party;
}

const struct wall_row *row_at(struct party_finder *finder, uint32_t thread, int64_t time_ns,
                              int64_t slack_ns) {
    const struct wall_row *row = wall_row_by(thread_rows(finder->states, thread), time_ns);
    return row && row->last_ns >= time_ns - slack_ns ? row : NULL;
}

uint32_t count_requests(struct party_finder *finder, const struct sample *sample, int64_t time_ns) {
    const struct call *method = path_of(finder, sample)->call;
    uint64_t key = hash_pair((uintptr_t)method, (uint64_t)(time_ns / COUNTING_GRAIN_NS));
    uint64_t known = map_get(&finder->requests, key);
    if (known || !method || !sample->link || finder->searches++ >= MOST_SEARCHES)
        return known ? (uint32_t)known - 1 : 0;
    const struct dictionary *dictionary = dictionary_of(finder);
    struct map roots = {0};
    for (uint32_t thread = 1; thread < dictionary->threads.count; thread++) {
        const struct wall_row *row = row_at(finder, thread, time_ns, turn_ns(finder));
        if (!row || !row->sample->link || path_of(finder, row->sample)->call != method) continue;
        if (activity_of(finder, row->sample)->cause != CAUSE_POOL)
            map_put(&roots, link_root_or_span_id(&dictionary->links.items[row->sample->link]), 1);
    }
    uint32_t count = (uint32_t)roots.count;
    map_free(&roots);
    map_put(&finder->requests, key, (uint64_t)count + 1);
    return count;
}

void vote_for(const struct party_finder *finder, struct method_vote *vote, const struct sample *sample,
              int64_t weight) {
    uint64_t method = method_key(finder, sample);
    if (vote->leader && method == vote->method) {
        vote->lead = clamped_add(vote->lead, weight);
    } else if (weight <= vote->lead) {
        vote->lead -= weight;
    } else {
        *vote = (struct method_vote){sample, method, weight - vote->lead};
    }
}

const struct function *java_leaf(const struct dictionary *dictionary, uint32_t stack) {
    struct indices frames = dictionary_stack(dictionary, stack);
    for (size_t i = 0; i < frames.count; i++)
        if (frame_kind_is_java(dictionary->locations.items[frames.items[i]].kind))
            return dictionary_function_at(dictionary, frames.items[i]);
    return NULL;
}

void party_finder_free(struct party_finder *finder) {
    map_free(&finder->requests);
}
