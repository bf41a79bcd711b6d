#include "pipeline/api/jvm_table.h"

#include "base/clock.h"
#include "base/text.h"

void jvm_table_init(struct jvm_table *jvm_table) {
    pthread_mutex_init(&jvm_table->lock, NULL);
    TAILQ_INIT(&jvm_table->entries);
}

static void entry_free(struct jvm_entry *entry) {
    VECTOR_EACH(outcome, &entry->outcomes) free((void *)outcome->explanation);
    VECTOR_FREE(&entry->outcomes);
    agent_setup_free(&entry->agent);
    free(entry);
}

void jvm_table_free(struct jvm_table *jvm_table) {
    MAP_EACH(entry, &jvm_table->by_key) entry_free(entry->pointer);
    map_free(&jvm_table->by_key);
}

static struct slice keep(uint8_t **room, struct slice text) {
    if (text.size) memcpy(*room, text.data, text.size);
    *room += text.size;
    return slice_from(*room - text.size, text.size);
}

static struct jvm_entry *add(struct jvm_table *jvm_table, struct jvm_name name, uint64_t key) {
    if (jvm_table->by_key.count >= JVM_TABLE_MOST_JVMS) {
        struct jvm_entry *oldest = TAILQ_LAST(&jvm_table->entries, jvm_table_list);
        TAILQ_REMOVE(&jvm_table->entries, oldest, by_age);
        map_remove(&jvm_table->by_key, oldest->key);
        entry_free(oldest);
    }
    struct jvm_entry *entry =
        calloc(1, sizeof *entry + name.tenant.size + name.service.size + name.instance.size);
    if (!entry || !map_put_pointer(&jvm_table->by_key, key, entry)) {
        free(entry);
        return NULL;
    }
    uint8_t *room = entry->text;
    entry->key = key;
    entry->name.tenant = keep(&room, name.tenant);
    entry->name.service = keep(&room, name.service);
    entry->name.instance = keep(&room, name.instance);
    return entry;
}

/* With the lock. NULL when memory runs out. */
static struct jvm_entry *hear_from(struct jvm_table *jvm_table, struct jvm_name name) {
    name.service = utf8_head(name.service, JVM_TABLE_LONGEST_NAME);
    name.instance = utf8_head(name.instance, JVM_TABLE_LONGEST_NAME);
    uint64_t key =
        hash_pair(hash_pair(hash_bytes(name.tenant), hash_bytes(name.service)), hash_bytes(name.instance));
    struct jvm_entry *entry = map_get_pointer(&jvm_table->by_key, key);
    if (entry)
        TAILQ_REMOVE(&jvm_table->entries, entry, by_age);
    else
        entry = add(jvm_table, name, key);
    if (entry) TAILQ_INSERT_HEAD(&jvm_table->entries, entry, by_age);
    return entry;
}

void jvm_table_note_chunk(struct jvm_table *jvm_table, struct jvm_name name,
                          const struct agent_setup *agent) {
    if (!jvm_table) return;
    pthread_mutex_lock(&jvm_table->lock);
    struct jvm_entry *entry = hear_from(jvm_table, name);
    if (entry) {
        entry->chunks++;
        entry->last_chunk_ns = clock_epoch_ns();
        for (enum agent_fact fact = 0; agent && fact < AGENT_FACT_COUNT; fact++)
            agent_setup_set(&entry->agent, fact, slice_of(agent->facts[fact]));
    }
    pthread_mutex_unlock(&jvm_table->lock);
}

static void add_outcome(struct jvm_entry *entry, const struct span_outcome *news) {
    size_t at = 0;
    while (at < entry->outcomes.count && strcmp(entry->outcomes.items[at].name, news->name) != 0) at++;
    if (at == entry->outcomes.count && !VECTOR_PUSH(&entry->outcomes, (struct span_outcome){0})) return;
    struct span_outcome *known = &entry->outcomes.items[at], sum = *news;
    sum.spans += known->spans;
    sum.explanation = strdup(news->explanation);
    free((void *)known->explanation);
    *known = sum;
}

void jvm_table_note_spans(struct jvm_table *jvm_table, struct jvm_name name,
                          const struct span_outcome *outcome) {
    if (!jvm_table) return;
    pthread_mutex_lock(&jvm_table->lock);
    struct jvm_entry *entry = hear_from(jvm_table, name);
    if (entry) add_outcome(entry, outcome);
    pthread_mutex_unlock(&jvm_table->lock);
}

bool jvm_table_visit(struct jvm_table *jvm_table, struct slice tenant, size_t most,
                     void (*visit)(void *context, const struct jvm_entry *entry), void *context) {
    size_t seen = 0;
    pthread_mutex_lock(&jvm_table->lock);
    const struct jvm_entry *entry;
    TAILQ_FOREACH(entry, &jvm_table->entries, by_age) {
        if (!slice_equal(entry->name.tenant, tenant)) continue;
        if (++seen > most) break;
        visit(context, entry);
    }
    pthread_mutex_unlock(&jvm_table->lock);
    return seen <= most;
}
