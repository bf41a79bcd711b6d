#include "pipeline/api/jvm_table.h"

#include "base/text.h"
#include "base/clock.h"

void roster_init(struct roster *roster) {
    pthread_mutex_init(&roster->lock, NULL);
    TAILQ_INIT(&roster->entries);
}

static void entry_free(struct roster_entry *entry) {
    VECTOR_EACH(outcome, &entry->outcomes) free((void *)outcome->explanation);
    VECTOR_FREE(&entry->outcomes);
    free(entry);
}

void roster_free(struct roster *roster) {
    MAP_EACH(entry, &roster->by_key) entry_free(entry->pointer);
    map_free(&roster->by_key);
}

static struct slice keep(uint8_t **room, struct slice text) {
    if (text.size) memcpy(*room, text.data, text.size);
    *room += text.size;
    return slice_from(*room - text.size, text.size);
}

static struct roster_entry *add(struct roster *roster, struct jvm_name name, uint64_t key) {
    if (roster->by_key.count >= ROSTER_MOST_JVMS) {
        struct roster_entry *oldest = TAILQ_LAST(&roster->entries, roster_list);
        TAILQ_REMOVE(&roster->entries, oldest, by_age);
        map_remove(&roster->by_key, oldest->key);
        entry_free(oldest);
    }
    struct roster_entry *entry =
        calloc(1, sizeof *entry + name.tenant.size + name.service.size + name.instance.size);
    if (!entry || !map_put_pointer(&roster->by_key, key, entry)) return free(entry), NULL;
    uint8_t *room = entry->text;
    entry->key = key;
    entry->name.tenant = keep(&room, name.tenant);
    entry->name.service = keep(&room, name.service);
    entry->name.instance = keep(&room, name.instance);
    return entry;
}

/* With the lock. NULL when memory runs out. */
static struct roster_entry *hear_from(struct roster *roster, struct jvm_name name) {
    name.service = utf8_head(name.service, ROSTER_LONGEST_NAME);
    name.instance = utf8_head(name.instance, ROSTER_LONGEST_NAME);
    uint64_t key =
        hash_pair(hash_pair(hash_bytes(name.tenant), hash_bytes(name.service)), hash_bytes(name.instance));
    struct roster_entry *entry = map_get_pointer(&roster->by_key, key);
    if (entry)
        TAILQ_REMOVE(&roster->entries, entry, by_age);
    else
        entry = add(roster, name, key);
    if (entry) TAILQ_INSERT_HEAD(&roster->entries, entry, by_age);
    return entry;
}

void roster_note_chunk(struct roster *roster, struct jvm_name name) {
    if (!roster) return;
    pthread_mutex_lock(&roster->lock);
    struct roster_entry *entry = hear_from(roster, name);
    if (entry) {
 entry->chunks++;
 entry->last_chunk_ns = clock_epoch_ns();
}
    pthread_mutex_unlock(&roster->lock);
}

static void add_outcome(struct roster_entry *entry, const struct span_outcome *news) {
    size_t at = 0;
    while (at < entry->outcomes.count && strcmp(entry->outcomes.items[at].name, news->name) != 0) at++;
    if (at == entry->outcomes.count && !VECTOR_PUSH(&entry->outcomes, (struct span_outcome){0})) return;
    struct span_outcome *known = &entry->outcomes.items[at], sum = *news;
    sum.spans += known->spans;
    sum.explanation = strdup(news->explanation);
    free((void *)known->explanation);
    *known = sum;
}

void roster_note_spans(struct roster *roster, struct jvm_name name, const struct span_outcome *outcome) {
    if (!roster) return;
    pthread_mutex_lock(&roster->lock);
    struct roster_entry *entry = hear_from(roster, name);
    if (entry) add_outcome(entry, outcome);
    pthread_mutex_unlock(&roster->lock);
}

bool roster_visit(struct roster *roster, struct slice tenant, size_t most,
                  void (*visit)(void *context, const struct roster_entry *entry), void *context) {
    size_t seen = 0;
    pthread_mutex_lock(&roster->lock);
    const struct roster_entry *entry;
    TAILQ_FOREACH(entry, &roster->entries, by_age) {
        if (!slice_equal(entry->name.tenant, tenant)) continue;
        if (++seen > most) break;
        visit(context, entry);
    }
    pthread_mutex_unlock(&roster->lock);
    return seen <= most;
}
