#include "settings/bind.h"

static bool no_memory(struct binder *binder) {
    return document_problem(binder->document, NULL, NULL, "out of memory");
}

const char *bind_path(struct binder *binder, const char *path, const char *key) {
    const char *joined = arena_printf(&binder->document->arena, "%s%s%s", path, *path ? "." : "", key);
    return joined ? joined : key;
}

static bool stands_for_yaml(const struct node *node) {
    return node->kind == NODE_SCALAR && node->expanded && !node->quoted &&
           (strchr("[{", node->text[0]) || strchr(node->text, '\n') || strstr(node->text, ": "));
}

struct node *bind_expect(struct binder *binder, struct node *node, enum node_kind kind, const char *path) {
    static const char *const names[] = {"nothing", "a single value", "a list", "`key: value` pairs"};
    if (kind != NODE_SCALAR && stands_for_yaml(node)) {
        const char *file = arena_printf(&binder->document->arena, "%s:%zu: ${...}", node->file, node->line);
        struct node *inner = document_parse(binder->document, file ? file : node->file, slice_of(node->text));
        if (!inner) return NULL;
        node = inner;
    }
    if (node->kind == kind) return node;
    bool lacks_space = kind == NODE_MAP && node->kind == NODE_SCALAR && strchr(node->text, ':');
    document_problem(binder->document, node, path, "expected %s, but got %s%s", names[kind],
                     names[node->kind], lacks_space ? "; a key's colon needs a space after it" : "");
    return NULL;
}

static bool bind_string(struct binder *binder, const struct setting *row, struct node *node, const char *path,
                        const char **text) {
    if (!bind_expect(binder, node, NODE_SCALAR, path)) return false;
    if (!row->choices)
        return bind_scalar(binder, &(struct setting){.type = SETTING_STRING}, node, path, text);
    int choice;
    if (!bind_scalar(binder, &(struct setting){.type = SETTING_ENUM, .choices = row->choices}, node, path,
                     &choice))
        return false;
    *text = row->choices[choice];
    return true;
}

static bool bind_strings(struct binder *binder, const struct setting *row, struct node *node,
                         const char *path, struct setting_strings *strings) {
    bool lone = node->kind == NODE_SCALAR && !stands_for_yaml(node);
    if (!lone && !(node = bind_expect(binder, node, NODE_LIST, path))) return false;
    size_t count = lone ? 1 : node->count;
    const char **items = ARENA_NEW(binder->arena, const char *, count + 1);
    if (!items) return no_memory(binder);
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        ok &= bind_string(binder, row, lone ? node : node->entries[i].value, path, &items[i]);
    *strings = (struct setting_strings){items, count};
    return ok;
}

static bool bind_pair(struct binder *binder, struct node_entry entry, const char *path,
                      struct setting_pair *pair) {
    static const struct setting text = {.type = SETTING_STRING};
    if (!entry.key) {
        struct node *item = entry.value;
        entry = (struct node_entry){node_get(item, "name"), node_get(item, "value")};
        if (!entry.key || !entry.value || item->count != 2)
            return document_problem(binder->document, item, path, "expected {name: ..., value: ...}");
        if (!bind_expect(binder, entry.key, NODE_SCALAR, path)) return false;
    }
    pair->value = "";
    return bind_scalar(binder, &text, entry.key, path, &pair->key) &&
           (node_is_empty(entry.value) ||
            bind_string(binder, &text, entry.value, bind_path(binder, path, pair->key), &pair->value));
}

static bool bind_map(struct binder *binder, struct node *node, const char *path, struct setting_map *map) {
    if (node->kind != NODE_LIST && !(node = bind_expect(binder, node, NODE_MAP, path))) return false;
    struct setting_pair *items = ARENA_NEW(binder->arena, struct setting_pair, node->count + 1);
    if (!items) return no_memory(binder);
    bool ok = true;
    for (size_t i = 0; i < node->count; i++) ok &= bind_pair(binder, node->entries[i], path, &items[i]);
    *map = (struct setting_map){items, node->count};
    return ok;
}

static bool bind_list(struct binder *binder, const struct setting_group *group, struct node *node,
                      const char *path, struct setting_list *list) {
    if (!(node = bind_expect(binder, node, NODE_LIST, path))) return false;
    char *items = arena_zeroed(binder->arena, node->count + 1, group->size);
    if (!items) return no_memory(binder);
    bool ok = true;
    for (size_t i = 0; i < node->count; i++) {
        struct node *item = node->entries[i].value;
        const char *item_path = arena_printf(&binder->document->arena, "%s[%zu]", path, i);
        ok &= bind_group(binder, group, item, item, item_path ? item_path : path, items + i * group->size);
    }
    *list = (struct setting_list){items, node->count};
    return ok;
}

static struct node *preset_of(struct binder *binder, const struct setting *row) {
    if (!row->preset) return NULL;
    if (row->type != SETTING_STRING)
        return document_parse(binder->document, "(default)", slice_of(row->preset));
    struct node *node = node_new(binder->document, NODE_SCALAR, "(default)", 0);
    if (node) node->text = row->preset;
    return node;
}

/* A group's node, over the presets that its row gives. */
static struct node *with_presets(struct binder *binder, const struct setting *row, struct node *node) {
    return node_merge(binder->document, preset_of(binder, row), node);
}

static bool is_blank(const struct node *node) {
    return !node || node->kind == NODE_NULL || (!node->count && !*node->text);
}

static bool bind_row(struct binder *binder, const struct setting *row, const struct node_entry *entry,
                     const struct node *place, const char *parent_path, void *field) {
    const char *path = bind_path(binder, parent_path, row->key);
    struct node *node = entry ? entry->value : NULL;
    bool is_group = row->type == SETTING_GROUP || row->type == SETTING_SECTION;
    if (entry) place = entry->key;
    if (row->required && (is_group ? !entry : is_blank(node)))
        return document_problem(binder->document, place, parent_path, "\"%s\" is required", row->key);
    if (row->type == SETTING_SECTION) {
        if (!entry) return true;
        void *section = arena_zeroed(binder->arena, 1, row->group->size + 1);
        if (!section) return no_memory(binder);
        memcpy(field, &section, sizeof section);
        field = section;
    }
    if (is_group && !node_is_empty(node) && !(node = bind_expect(binder, node, NODE_MAP, path))) return false;
    if (is_group) return bind_group(binder, row->group, with_presets(binder, row, node), place, path, field);
    if (node_is_empty(node) && node_is_empty(node = preset_of(binder, row))) return true;
    switch (row->type) {
    case SETTING_STRINGS: return bind_strings(binder, row, node, path, field);
    case SETTING_MAP: return bind_map(binder, node, path, field);
    case SETTING_GROUP_LIST: return bind_list(binder, row->group, node, path, field);
    default:
        return bind_expect(binder, node, NODE_SCALAR, path) && bind_scalar(binder, row, node, path, field);
    }
}

/* Follows as much as it can of the "a.b: " that an error's text starts with. */
static const struct node *place_named_in(const char *text, const struct node *node,
                                         const struct node *place) {
    struct slice keys = slice_from(text, strcspn(text, ": "));
    if (text[keys.size] != ':') return place;
    while (keys.size && node && node->kind == NODE_MAP) {
        struct slice key = slice_split(&keys, '.');
        const struct node *map = node;
        node = NULL;
        for (size_t i = 0; i < map->count; i++) {
            if (!slice_is(key, map->entries[i].key->text)) continue;
            place = map->entries[i].key;
            node = map->entries[i].value;
        }
    }
    return place;
}

static bool bind_rows(struct binder *binder, const struct setting_group *group, struct node *node,
                      const struct node *place, const char *path, void *settings) {
    bool ok = true;
    for (const struct setting *row = group->rows; row && row->type; row++) {
        void *field = (char *)settings + row->offset;
        ok &= row->type == SETTING_INLINE
                  ? bind_rows(binder, row->group, with_presets(binder, row, node), place, path, field)
                  : bind_row(binder, row, node_find(node, row->key), place, path, field);
    }
    struct error err;
    if (!ok || !group->validate || group->validate(settings, binder->arena, &err)) return ok;
    return document_problem(binder->document, place_named_in(err.text, node, place), path, "%s", err.text);
}

static bool offer_keys(const struct setting_group *group, struct guess *guess) {
    for (const struct setting *row = group->rows; row && row->type; row++) {
        if (row->type == SETTING_INLINE ? offer_keys(row->group, guess) : strcmp(row->key, guess->typed) == 0)
            return true;
        if (row->key) guess_offer(guess, row->key);
    }
    return false;
}

/* The nested group that has this key: the usual mistake is one of indentation. */
static const char *group_with_key(const struct setting_group *group, const char *key) {
    for (const struct setting *row = group->rows; row && row->type; row++) {
        const char *found = row->type == SETTING_INLINE ? group_with_key(row->group, key) : NULL;
        if (found) return found;
        if (row->group && row->key && offer_keys(row->group, &(struct guess){.typed = key})) return row->key;
    }
    return NULL;
}

static bool check_key(struct binder *binder, const struct setting_group *group, const struct node *key,
                      const char *path) {
    struct guess guess = {.typed = key->text};
    if (offer_keys(group, &guess)) return true;
    const char *home = group_with_key(group, key->text);
    if (home)
        return document_problem(binder->document, key, path,
                                "unknown key \"%s\"; did you mean it under \"%s\"?", key->text, home);
    /* In {token:abc}, all of it is the key, and the rest may be a secret. */
    int shown = (int)strcspn(key->text, ":");
    if (key->text[shown])
        return document_problem(binder->document, key, path,
                                "the colon after \"%.*s\" needs a space after it", shown, key->text);
    return document_problem(binder->document, key, path, "unknown key \"%s\"%s", key->text,
                            guess.best ? guess_text(&guess) : "; there are no settings here");
}

bool bind_group(struct binder *binder, const struct setting_group *group, struct node *node,
                const struct node *place, const char *path, void *settings) {
    if (!node_is_empty(node) && !(node = bind_expect(binder, node, NODE_MAP, path))) return false;
    bool ok = true;
    for (size_t i = 0; node && i < node->count; i++)
        ok &= check_key(binder, group, node->entries[i].key, path);
    return bind_rows(binder, group, node, place, path, settings) && ok;
}

bool settings_from_text(const struct setting_group *group, const char *yaml, struct arena *arena,
                        void *settings, struct error *err) {
    struct document document = {0};
    struct binder binder = {.document = &document, .arena = arena};
    memset(settings, 0, group->size);
    if (document_add_text(&document, "settings", slice_of(yaml)))
        bind_group(&binder, group, document.root, NULL, "", settings);
    bool ok = !document.problem_count;
    if (!ok) {
        struct slice problems = slice_trim(slice_of(document_problems(&document)));
        error_set(err, ERROR_INPUT, "%.*s", SLICE_ARGS(problems));
    }
    VECTOR_FREE(&binder.extension_uses);
    document_free(&document);
    return ok;
}
