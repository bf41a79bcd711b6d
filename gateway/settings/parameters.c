#include "settings/parameters.h"

#include "base/text.h"

#include <inttypes.h>

bool argument_refuse(struct argument argument, const char *wanted) {
    return error_set(argument.err, ERROR_INPUT, "\"%.*s\" is not %s",
                     SLICE_ARGS(utf8_head(argument.text, ARGUMENT_LONGEST_QUOTE)), wanted);
}

bool argument_split(struct argument argument, struct slice *key, struct slice *value) {
    *value = argument.text;
    *key = slice_split(value, '=');
    return (key->size && key->size < argument.text.size) || argument_refuse(argument, "KEY=VALUE");
}

bool parse_switch(struct argument argument) {
    bool *is_on = argument.field;
    *is_on = !argument.text.size || slice_is(argument.text, "true");
    return *is_on || slice_is(argument.text, "false") || argument_refuse(argument, "true or false");
}

bool parse_string(struct argument argument) {
    *(const char **)argument.field = argument_string(argument);
    return true;
}

bool parse_slice(struct argument argument) {
    *(struct slice *)argument.field = argument.text;
    return true;
}

bool parse_strings(struct argument argument) {
    struct parameter_strings *strings = argument.field;
    return VECTOR_PUSH(&strings->list, argument_string(argument)) || error_no_memory(argument.err);
}

bool parse_count(struct argument argument) {
    int64_t *count = argument.field;
    if (text_parse_integer(argument.text, count) && *count >= 1 && *count <= argument.row->max) return true;
    argument_refuse(argument, "a number");
    return error_set(argument.err, ERROR_INPUT, "%s from 1 to %" PRId64, argument.err->text,
                     argument.row->max);
}

bool parse_duration(struct argument argument) {
    int64_t *ns = argument.field;
    if (!duration_parse(argument.text, ns))
        return argument_refuse(argument, "a duration; write it with its unit, such as 500ms");
    if (*ns < argument.row->min)
        return error_set(argument.err, ERROR_INPUT, "it must be %s or more, such as 500ms",
                         duration_text(argument.row->min).text);
    return !argument.row->max || *ns <= argument.row->max ||
           error_set(argument.err, ERROR_INPUT, "it must be %s or less",
                     duration_text(argument.row->max).text);
}
