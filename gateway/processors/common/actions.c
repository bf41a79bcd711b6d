#include "processors/common/actions.h"

#include "base/text.h"

#include <math.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

enum verb { INSERT, UPDATE, UPSERT, DELETE, HASH, EXTRACT, CONVERT };
static const char *const verbs[] = {"insert", "update",  "upsert",  "delete",
                                    "hash",   "extract", "convert", NULL};

enum target_type { TO_NOTHING, TO_INT, TO_DOUBLE, TO_STRING };
static const char *const target_types[] = {"none", "int", "double", "string", NULL};

struct action {
    enum verb verb;
    const char *key, *pattern_text, *from_attribute, *from_context;
    struct setting_scalar value, default_value;
    enum target_type converted_type;
    struct pattern pattern;
};

static const struct setting rows[] = {
    {SETTING("action", SETTING_ENUM, struct action, verb), .required = true, .choices = verbs,
     .help = "insert sets a key that is absent, update one that is there, and upsert either. hash replaces a "
             "value by its SHA-256. extract sets one attribute for each named group of the pattern."},
    {SETTING("key", SETTING_STRING, struct action, key), .help = "The attribute to act on."},
    {SETTING("pattern", SETTING_STRING, struct action, pattern_text),
     .help = "A regular expression: for delete and hash, of more keys to act on; for extract, of the value."},
    {SETTING("value", SETTING_SCALAR, struct action, value),
     .help = "The value to set. It keeps its YAML type."},
    {SETTING("from_attribute", SETTING_STRING, struct action, from_attribute),
     .help = "The attribute whose value to set."},
    {SETTING("from_context", SETTING_STRING, struct action, from_context),
     .help = "metadata.x-scope-orgid sets the tenant's name."},
    {SETTING("default_value", SETTING_SCALAR, struct action, default_value),
     .help = "The value to set when the other source has none."},
    {SETTING("converted_type", SETTING_ENUM, struct action, converted_type), .preset = "none",
     .choices = target_types, .help = "What convert makes of the value. One that cannot be converted stays."},
    {0},
};

static bool check_source(const struct action *action, struct error *err) {
    const char *verb = verbs[action->verb];
    int sources = (action->value.kind != SCALAR_ABSENT) + !!action->from_attribute + !!action->from_context;
    bool has_default = action->default_value.kind != SCALAR_ABSENT;
    if (action->verb > UPSERT)
        return !(sources || has_default) ||
               error_set(err, ERROR_INPUT,
                         "action: %s takes no value, from_attribute, from_context or default_value", verb);
    if (sources > 1 || !(sources || has_default))
        return error_set(err, ERROR_INPUT,
                         "action: %s needs exactly one of value, from_attribute and from_context", verb);
    struct slice context = slice_of(action->from_context);
    if (action->from_context && !slice_is_ignoring_case(context, "metadata.x-scope-orgid") &&
        !slice_is_ignoring_case(context, "x-scope-orgid"))
        return error_set(err, ERROR_INPUT,
                         "from_context: of a request, only its tenant reaches the processors: write "
                         "metadata.x-scope-orgid. A receiver can stamp the sender's address itself");
    return true;
}

static bool check_pattern(struct action *action, struct arena *arena, struct error *err) {
    if (!action->pattern_text)
        return action->verb != EXTRACT || error_set(err, ERROR_INPUT, "action: extract needs a pattern");
    if (action->verb < DELETE || action->verb > EXTRACT)
        return error_set(err, ERROR_INPUT, "pattern: %s takes none", verbs[action->verb]);
    if (!pattern_compile(&action->pattern, "pattern", MATCH_REGEXP, action->pattern_text, arena, err))
        return false;
    for (uint32_t group = 1; action->verb == EXTRACT && group <= MAX(1, action->pattern.groups); group++)
        if (!pattern_group_name(&action->pattern, group))
            return error_set(err, ERROR_INPUT,
                             "pattern: extract needs groups, each named after the attribute to set, as in "
                             "(?P<user>[a-z]+)");
    return true;
}

static bool validate(void *settings, struct arena *arena, struct error *err) {
    struct action *action = settings;
    bool keys_by_pattern = action->verb == DELETE || action->verb == HASH;
    if (!(action->key && *action->key) && !(keys_by_pattern && action->pattern_text))
        return error_set(err, ERROR_INPUT, "action: %s needs a key%s", verbs[action->verb],
                         keys_by_pattern ? " or a pattern" : "");
    if ((action->verb == CONVERT) != (action->converted_type != TO_NOTHING))
        return error_set(
            err, ERROR_INPUT,
            "action: convert, and no other action, needs a converted_type: int, double or string");
    return check_source(action, err) && check_pattern(action, arena, err);
}

const struct setting_group action_group = {.rows = rows, .size = sizeof(struct action), .validate = validate};

struct value value_of_scalar(const struct setting_scalar *scalar) {
    switch (scalar->kind) {
    case SCALAR_INT: return value_int(scalar->integer);
    case SCALAR_DOUBLE: return value_double(scalar->real);
    case SCALAR_BOOL: return value_bool(scalar->integer);
    default: return value_string(slice_of(scalar->text));
    }
}

void draft_clear(struct draft *draft) {
    draft->attributes.count = 0;
    draft->changed = false;
}

void draft_add(struct draft *draft, struct slice key, struct value value, struct slice origin) {
    draft->failed |= !VECTOR_PUSH(&draft->attributes, (struct draft_attribute){key, value, origin});
}

bool draft_finish(struct draft *draft, struct error *err) {
    draft->matching.failed |= draft->failed || draft->arena.failed;
    VECTOR_FREE(&draft->attributes);
    arena_free(&draft->arena);
    return matching_finish(&draft->matching, err);
}

static struct draft_attribute *find(const struct draft *draft, const char *key) {
    struct slice wanted = slice_of(key);
    VECTOR_EACH(attribute, &draft->attributes) {
        if (slice_equal(attribute->key, wanted)) return attribute;
    }
    return NULL;
}

static void replace(struct draft *draft, struct draft_attribute *attribute, struct value value) {
    if (value_equal(attribute->value, value)) return;
    *attribute = (struct draft_attribute){.key = attribute->key, .value = value};
    draft->changed = true;
}

/* A span may have a key twice, and an update is often meant to hide a value. */
static void set(struct draft *draft, const char *key, struct value value, enum verb verb) {
    struct draft_attribute *first = find(draft, key);
    if (!first && verb != UPDATE) {
        draft_add(draft, slice_of(key), value, (struct slice){0});
        draft->changed = true;
    }
    if (!first || verb == INSERT) return;
    VECTOR_EACH(attribute, &draft->attributes) {
        if (slice_equal(attribute->key, first->key)) replace(draft, attribute, value);
    }
}

static void set_from_source(const struct action *action, const struct tenant *tenant, struct draft *draft) {
    const struct draft_attribute *source =
        action->from_attribute ? find(draft, action->from_attribute) : NULL;
    bool has_default = action->default_value.kind != SCALAR_ABSENT;
    if (source)
        set(draft, action->key, source->value, action->verb);
    else if (action->from_context && tenant->name[0])
        set(draft, action->key, value_string(slice_of(tenant->name)), action->verb);
    else if (action->value.kind != SCALAR_ABSENT && (action->value.text[0] || !has_default))
        set(draft, action->key, value_of_scalar(&action->value), action->verb);
    else if (has_default)
        set(draft, action->key, value_of_scalar(&action->default_value), action->verb);
}

/* Byte for byte the Collector's result, so that values hashed here and there can still be joined. */
static struct value hashed(struct draft *draft, struct value value) {
    if (value.kind == VALUE_ENCODED) return value_string(SLICE(""));
    struct slice bytes = value.kind == VALUE_STRING
                             ? value.text
                             : slice_from(&value.integer, value.kind == VALUE_BOOL ? 1 : 8);
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};
    char text[2 * sizeof digest + 1];
    draft->failed |= !EVP_Digest(bytes.data, bytes.size, digest, NULL, EVP_sha256(), NULL);
    hex_encode(slice_from(digest, sizeof digest), text);
    return value_string(arena_copy(&draft->arena, slice_of(text)));
}

static void delete_or_hash(const struct action *action, struct draft *draft) {
    size_t kept = 0;
    VECTOR_EACH(attribute, &draft->attributes) {
        bool chosen =
            (action->key && slice_is(attribute->key, action->key)) ||
            (action->pattern_text && pattern_matches(&action->pattern, attribute->key, &draft->matching));
        if (chosen && action->verb == HASH) replace(draft, attribute, hashed(draft, attribute->value));
        if (!chosen || action->verb == HASH) draft->attributes.items[kept++] = *attribute;
    }
    draft->changed |= kept < draft->attributes.count;
    draft->attributes.count = kept;
}

static void extract(const struct action *action, struct draft *draft) {
    const struct draft_attribute *source = find(draft, action->key);
    if (!source || source->value.kind != VALUE_STRING) return;
    struct slice text = source->value.text;
    if (!pattern_find(&action->pattern, text, 0, &draft->matching)) return;
    for (uint32_t group = 1; group <= action->pattern.groups; group++)
        set(draft, pattern_group_name(&action->pattern, group),
            value_string(matching_group(&draft->matching, text, group)), UPSERT);
}

static struct value converted(struct draft *draft, struct value value, enum target_type type) {
    if (value.kind == VALUE_ENCODED) return value;
    if (value.kind == VALUE_STRING) {
        int64_t integer;
        if (type == TO_INT && text_parse_integer(value.text, &integer)) return value_int(integer);
        char *text = type == TO_DOUBLE && value.text.size ? arena_text(&draft->arena, value.text) : NULL,
             *end = NULL;
        double real = text ? strtod(text, &end) : 0;
        return text && end == text + value.text.size ? value_double(real) : value;
    }
    bool is_real = value.kind == VALUE_DOUBLE;
    if (type == TO_DOUBLE) return is_real ? value : value_double((double)value.integer);
    if (type == TO_INT)
        return !is_real                    ? value_int(value.integer)
               : fabs(value.real) < 0x1p63 ? value_int((int64_t)value.real)
                                           : value;
    struct buffer text = {0};
    value_append_text(&text, value);
    draft->failed |= text.failed;
    value = value_string(arena_copy(&draft->arena, buffer_slice(&text)));
    buffer_free(&text);
    return value;
}

static void convert(const struct action *action, struct draft *draft) {
    struct draft_attribute *attribute = find(draft, action->key);
    if (attribute) replace(draft, attribute, converted(draft, attribute->value, action->converted_type));
}

bool actions_apply(const struct setting_list *actions, const struct tenant *tenant, struct draft *draft) {
    const struct action *all = actions->items;
    for (size_t i = 0; i < actions->count; i++) {
        switch (all[i].verb) {
        case DELETE:
        case HASH: delete_or_hash(&all[i], draft); break;
        case EXTRACT: extract(&all[i], draft); break;
        case CONVERT: convert(&all[i], draft); break;
        default: set_from_source(&all[i], tenant, draft);
        }
    }
    return draft->changed;
}
