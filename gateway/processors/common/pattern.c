#include "processors/common/pattern.h"

#include "base/log.h"
#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MOST_STEPS 100000
#define MOST_HEAP_KIB 4096

const char *const match_type_names[] = {"wildcard", "strict", "regexp", NULL};

static void *take_from_arena(size_t size, void *arena) {
    return arena_alloc(arena, size);
}

static void leave_in_arena(void *memory, void *arena) {
    (void)memory;
    (void)arena;
}

bool pattern_compile(struct pattern *pattern, const char *key, enum match_type type, const char *text,
                     struct arena *arena, struct error *err) {
    *pattern = (struct pattern){.type = type, .text = text};
    if (type != MATCH_REGEXP) return true;
    pcre2_general_context *memory = pcre2_general_context_create(take_from_arena, leave_in_arena, arena);
    pcre2_compile_context *context = memory ? pcre2_compile_context_create(memory) : NULL;
    int fault = 0;
    size_t offset = 0;
    if (context)
        pattern->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                      PCRE2_MATCH_INVALID_UTF | PCRE2_UTF | PCRE2_DOLLAR_ENDONLY, &fault,
                                      &offset, context);
    if (arena->failed) return error_no_memory(err);
    if (!pattern->code) {
        PCRE2_UCHAR words[128];
        pcre2_get_error_message(fault, words, sizeof words);
        return error_set(err, ERROR_INPUT, "%s: \"%s\" is not a regular expression: %s, at offset %zu", key,
                         text, (const char *)words, offset);
    }
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &pattern->groups);
    return pattern->groups <= PATTERN_MOST_GROUPS ||
           error_set(err, ERROR_INPUT,
                     "%s: \"%s\" has more groups than the limit of %d; write (?:...) for those that need not "
                     "capture",
                     key, text, PATTERN_MOST_GROUPS);
}

bool patterns_compile(struct pattern_list *patterns, const char *key, enum match_type type,
                      struct arena *arena, struct error *err) {
    if (!patterns->texts.count) return true;
    patterns->items = ARENA_NEW(arena, struct pattern, patterns->texts.count);
    if (!patterns->items) return error_no_memory(err);
    for (size_t i = 0; i < patterns->texts.count; i++)
        if (!pattern_compile(&patterns->items[i], key, type, patterns->texts.items[i], arena, err))
            return false;
    return true;
}

const char *pattern_group_name(const struct pattern *pattern, uint32_t group) {
    uint32_t count = 0, entry_size = 0;
    const uint8_t *entry = NULL; /* Two bytes of number, then the name. */
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMETABLE, &entry);
    for (; count && entry; count--, entry += entry_size)
        if (((uint32_t)entry[0] << 8 | entry[1]) == group) return (const char *)entry + 2;
    return NULL;
}

static bool prepare(struct matching *matching) {
    if (matching->data || matching->failed) return !matching->failed;
    matching->data = pcre2_match_data_create(PATTERN_MOST_GROUPS + 1, NULL);
    matching->context = pcre2_match_context_create(NULL);
    matching->failed = !matching->data || !matching->context;
    if (matching->failed) return false;
    pcre2_set_match_limit(matching->context, MOST_STEPS);
    pcre2_set_heap_limit(matching->context, MOST_HEAP_KIB);
    return true;
}

bool matching_finish(struct matching *matching, struct error *err) {
    pcre2_match_data_free(matching->data);
    pcre2_match_context_free(matching->context);
    return !matching->failed || error_no_memory(err);
}

bool pattern_find(const struct pattern *pattern, struct slice text, size_t from, struct matching *matching) {
    struct slice seen = slice_head(text, PATTERN_LONGEST_TEXT);
    if (from > seen.size || !prepare(matching)) return false;
    int result = pcre2_match(pattern->code, seen.size ? seen.data : (PCRE2_SPTR) "", seen.size, from,
                             seen.size < text.size ? PCRE2_NOTEOL : 0, matching->data, matching->context);
    if (result == PCRE2_ERROR_NOMEMORY)
        matching->failed = true;
    else if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        log_warn(
            NULL,
            "the pattern \"%s\" took more than %d steps on one text, which counts as no match; simplify it",
            pattern->text, MOST_STEPS);
    return result >= 0;
}

struct slice matching_group(const struct matching *matching, struct slice text, uint32_t group) {
    const size_t *ends = pcre2_get_ovector_pointer(matching->data) + 2 * group;
    return ends[0] <= ends[1] && ends[1] <= text.size && text.data
               ? slice_from(text.data + ends[0], ends[1] - ends[0])
               : (struct slice){0};
}

bool pattern_matches(const struct pattern *pattern, struct slice text, struct matching *matching) {
    if (pattern->type == MATCH_REGEXP) return pattern_find(pattern, text, 0, matching);
    return pattern->type == MATCH_STRICT ? slice_is(text, pattern->text)
                                         : text_matches(text, slice_of(pattern->text));
}

bool patterns_match(const struct pattern_list *patterns, struct slice text, struct matching *matching) {
    for (size_t i = 0; i < patterns->texts.count; i++)
        if (pattern_matches(&patterns->items[i], text, matching)) return true;
    return false;
}
