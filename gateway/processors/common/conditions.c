#include "processors/common/conditions.h"

static const struct setting attribute_rows[] = {
    {SETTING("key", SETTING_STRING, struct attribute_condition, key), .required = true,
     .help = "The attribute must be there."},
    {SETTING("value", SETTING_SCALAR, struct attribute_condition, value),
     .help =
         "If given, its value must match: a string as match_type says, and anything else by being equal."},
    {0},
};
static const struct setting_group attribute_group = {.rows = attribute_rows,
                                                     .size = sizeof(struct attribute_condition)};

static const struct setting library_rows[] = {
    {SETTING("name", SETTING_STRING, struct library_condition, name), .required = true,
     .help = "The instrumentation scope's name."},
    {SETTING("version", SETTING_STRING, struct library_condition, version),
     .help = "Its version; any, if not given."},
    {0},
};
static const struct setting_group library_group = {.rows = library_rows,
                                                   .size = sizeof(struct library_condition)};

#define NAMES(field, text)                                                                                   \
    { .key = #field, .type = SETTING_STRINGS, .offset = offsetof(struct conditions, field), .help = (text) }
#define LIST(field, of, text)                                                                                \
    {                                                                                                        \
        .key = #field, .type = SETTING_GROUP_LIST, .offset = offsetof(struct conditions, field),             \
        .group = &(of), .help = (text)                                                                       \
    }

static const struct setting rows[] = {
    MATCH_TYPE_SETTING(struct conditions),
    NAMES(tenants, "The tenant is one of these. With no tenant, the name is empty."),
    NAMES(services, "The resource's service.name is one of these."),
    LIST(resources, attribute_group, "The resource has all of these attributes."),
    LIST(attributes, attribute_group, "The span or sample has all of these attributes."),
    NAMES(profile_types, "The sample's profile is one of these: cpu, wall, alloc, lock and the other names "
                         "of `convert --type`, or a sample type."),
    NAMES(threads, "The name of the sample's thread is one of these."),
    NAMES(frames, "Some frame of the sample's stack is one of these."),
    NAMES(leaf_frames, "The innermost frame of the sample's stack is one of these."),
    NAMES(span_names, "The span's name is one of these."),
    NAMES(span_kinds, "The span's kind is one of these, written as in SPAN_KIND_SERVER."),
    LIST(libraries, library_group, "The span's instrumentation scope is one of these."),
    {0},
};

static bool compile_attributes(const struct setting_list *list, const char *key, enum match_type type,
                               struct arena *arena, struct error *err) {
    struct attribute_condition *all = (struct attribute_condition *)list->items;
    for (size_t i = 0; i < list->count; i++)
        if (all[i].value.kind == SCALAR_STRING &&
            !pattern_compile(&all[i].pattern, key, type, all[i].value.text, arena, err))
            return false;
    return true;
}

static bool compile_libraries(const struct setting_list *list, enum match_type type, struct arena *arena,
                              struct error *err) {
    struct library_condition *all = (struct library_condition *)list->items;
    for (size_t i = 0; i < list->count; i++)
        if (!pattern_compile(&all[i].name_pattern, "libraries", type, all[i].name, arena, err) ||
            (all[i].version &&
             !pattern_compile(&all[i].version_pattern, "libraries", type, all[i].version, arena, err)))
            return false;
    return true;
}

static bool check_span_kinds(const struct pattern_list *kinds, struct error *err) {
    struct matching matching = {0};
    const char *stranger = NULL;
    for (size_t i = 0; i < kinds->texts.count; i++) {
        enum span_kind kind = 0;
        while (kind <= SPAN_KIND_CONSUMER &&
               !pattern_matches(&kinds->items[i], span_kind_name(kind), &matching))
            kind++;
        if (kind > SPAN_KIND_CONSUMER) stranger = kinds->texts.items[i];
    }
    return matching_finish(&matching, err) &&
           (!stranger || error_set(err, ERROR_INPUT,
                                   "span_kinds: \"%s\" matches no kind; they are SPAN_KIND_ and one of "
                                   "INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER and UNSPECIFIED",
                                   stranger));
}

static bool validate(void *settings, struct arena *arena, struct error *err) {
    struct conditions *own = settings;
    for (const struct setting *row = rows; row->key; row++)
        if (row->type == SETTING_STRINGS &&
            !patterns_compile((struct pattern_list *)((char *)own + row->offset), row->key, own->match_type,
                              arena, err))
            return false;
    own->about_samples =
        own->profile_types.items || own->threads.items || own->frames.items || own->leaf_frames.items;
    own->about_spans = own->span_names.items || own->span_kinds.items || own->libraries.count;
    if (!own->about_samples && !own->about_spans && !own->tenants.items && !own->services.items &&
        !own->resources.count && !own->attributes.count)
        return error_set(err, ERROR_INPUT,
                         "it has no condition; give one, such as services, or remove the block");
    return compile_attributes(&own->resources, "resources", own->match_type, arena, err) &&
           compile_attributes(&own->attributes, "attributes", own->match_type, arena, err) &&
           compile_libraries(&own->libraries, own->match_type, arena, err) &&
           check_span_kinds(&own->span_kinds, err);
}

static const struct setting_group conditions_group = {
    .rows = rows, .size = sizeof(struct conditions), .validate = validate};

static const struct setting match_rules_rows[] = {
    {SETTING("include", SETTING_SECTION, struct match_rules, include), .group = &conditions_group,
     .help = "Only what meets all of these conditions."},
    {SETTING("exclude", SETTING_SECTION, struct match_rules, exclude), .group = &conditions_group,
     .help = "Of that, only what does not meet all of these."},
    {0},
};

const struct setting_group match_rules_group = {.rows = match_rules_rows, .size = sizeof(struct match_rules)};

struct slice span_kind_name(enum span_kind kind) {
    static const char *const names[] = {"SPAN_KIND_UNSPECIFIED", "SPAN_KIND_INTERNAL", "SPAN_KIND_SERVER",
                                        "SPAN_KIND_CLIENT",      "SPAN_KIND_PRODUCER", "SPAN_KIND_CONSUMER"};
    return slice_of(names[kind]);
}

static bool reads_items(const struct conditions *block) {
    return block && (block->about_samples || block->about_spans || block->attributes.count);
}

static bool reads_resources(const struct conditions *block) {
    return block && (block->services.items || block->resources.count);
}

bool match_rules_reads_items(const struct match_rules *rules) {
    return reads_items(rules->include) || reads_items(rules->exclude);
}

bool match_rules_reads_resources(const struct match_rules *rules) {
    return reads_resources(rules->include) || reads_resources(rules->exclude);
}
