#include "answers/question.h"

#include "base/text.h"
#include "model/stack_methods.h"
#include "store/format/format.h"

#include <ctype.h>

#define MOST_LISTED 8
#define LONGEST_LISTED_NAME 40

static const char *keep_text(struct question *question, struct buffer *text) {
    const char *kept = arena_text(&question->arena, buffer_slice(text));
    question->arena.failed |= text->failed;
    buffer_free(text);
    return kept ? kept : "";
}

const char *question_text(struct question *question, const char *format, ...) {
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    return keep_text(question, &text);
}

void question_note(struct question *question, const char *format, ...) {
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    const char *note = keep_text(question, &text);
    VECTOR_EACH(known, &question->notes)
        if (!strcmp(*known, note)) return;
    question->arena.failed |= !VECTOR_PUSH(&question->notes, note);
}

const char *question_quote(struct question *question, struct slice text) {
    bool is_plain = text.size;
    for (size_t i = 0; i < text.size; i++)
        is_plain &= isalnum(text.data[i]) || (text.data[i] && strchr("/._-+:=,@", text.data[i]));
    struct buffer word = {0};
    if (!is_plain) buffer_byte(&word, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'') buffer_text(&word, "'\\'");
        buffer_byte(&word, text.data[i]);
    }
    if (!is_plain) buffer_byte(&word, '\'');
    return keep_text(question, &word);
}

const char *question_command(struct question *question, const char *name) {
    const struct selection *selection = question->selection;
    struct buffer line = {0};
    buffer_printf(&line, "profgate %s %s", name, question->origin);
    if (selection->service.size && !slice_is(selection->service, UNNAMED_SERVICE))
        buffer_printf(&line, " --service %s", question_quote(question, selection->service));
    VECTOR_EACH(match, &selection->attributes) {
        const char *pair =
            question_text(question, "%.*s=%.*s", SLICE_ARGS(match->key), SLICE_ARGS(match->value));
        buffer_printf(&line, " --attribute %s", question_quote(question, slice_of(pair)));
    }
    if (selection->from.ns != INT64_MIN)
        buffer_printf(&line, " --from %s", time_text(selection->from.ns).text);
    if (selection->to.ns != INT64_MAX) buffer_printf(&line, " --to %s", time_text(selection->to.ns).text);
    return keep_text(question, &line);
}

struct slice question_method(struct question *question, const struct dictionary *dictionary,
                             uint32_t function) {
    struct buffer name = {0};
    method_append_name(&name, dictionary, function);
    return slice_of(keep_text(question, &name));
}

static void append_name(struct buffer *list, size_t position, struct slice name) {
    if (position == MOST_LISTED) buffer_text(list, ", ...");
    if (position < MOST_LISTED)
        buffer_printf(list, "%s%.*s", position ? ", " : "", SLICE_ARGS(utf8_head(name, LONGEST_LISTED_NAME)));
}

static const char *names_of(struct question *question, const struct store_service *services, size_t count) {
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++) append_name(&list, i, services[i].name);
    return keep_text(question, &list);
}

bool question_choose_service(struct question *question, struct error *err) {
    struct selection *selection = question->selection;
    if (selection->service.size) return true;
    const struct store_service *services, *profiled = NULL;
    size_t count, profiled_count = 0;
    if (!store_services(question->reader, selection, &services, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        profiled_count += services[i].type_count > 0;
        if (services[i].type_count) profiled = &services[i];
    }
    /* A file of spans may have those of other services too. */
    if (question->is_of_recordings && profiled_count == 1) selection->service = profiled->name;
    if (count == 1) selection->service = services->name;
    return selection->service.size || !count ||
           error_set(err, ERROR_INPUT, "there are %zu services; name one with --service: %s", count,
                     names_of(question, services, count));
}

bool question_choose_type(struct question *question, struct error *err) {
    struct selection *selection = question->selection;
    if (selection->type_text.size) return true;
    const struct store_service *services;
    size_t count;
    if (!store_services(question->reader, selection, &services, &count, err)) return false;
    const struct store_type *first = NULL;
    for (size_t i = 0; i < count; i++)
        if (services[i].type_count && (!first || services[i].types->kind < first->kind))
            first = services[i].types;
    return selection_add_types(selection, first ? first->name : SLICE("cpu"), err);
}

bool stack_is_rolled_up(const struct dictionary *dictionary, uint32_t stack) {
    struct indices frames = dictionary_stack(dictionary, stack);
    return frames.count && slice_is(dictionary_name_at(dictionary, frames.items[0]), ROLLUP_FOLDED_FRAME);
}

struct batch *question_tally(struct question *question, const struct selection *selection,
                             struct tally_options options, struct slice *unit, struct error *err) {
    struct batch *batch = store_tally(question->reader, selection, options, err);
    if (!batch) return NULL;
    const struct profile *first = NULL;
    VECTOR_EACH(profile, &batch->profiles)
        if ((*profile)->samples.count && (!first || (*profile)->type.kind < first->type.kind))
            first = *profile;
    *unit = (struct slice){0};
    if (!first) return batch;
    *unit = arena_copy(&question->arena, dictionary_string(&batch->dictionary, first->type.unit));
    VECTOR_EACH(profile, &batch->profiles) {
        if ((*profile)->type.unit == first->type.unit || !(*profile)->samples.count) continue;
        question_note(question, "%.*s is left out, since it has another unit.",
                      SLICE_ARGS(dictionary_string(&batch->dictionary, (*profile)->type.type)));
        (*profile)->samples.count = 0;
    }
    return batch;
}

void question_note_lower_bounds(struct question *question) {
    uint32_t kinds = store_dataset(question->reader)->lower_bounds;
    for (enum profile_kind kind; (kind = take_next_type(&kinds)) != PROFILE_KIND_COUNT;)
        question_note(question, "%s is a lower bound: %s.", profile_kind_info(kind)->name,
                      profile_kind_lower_bound_reason(kind));
}

static bool describe_service(struct question *question, const char *wanted,
                             const struct store_service *service, struct error *err) {
    struct buffer types = {0};
    for (size_t i = 0; i < service->type_count; i++) append_name(&types, i, service->types[i].name);
    const char *lack = question->is_of_recordings ? "no spans, which --spans FILE would give" : "no spans";
    return error_set(err, ERROR_INPUT, "%s; from %s to %s, %.*s has %s, and %s", wanted,
                     time_text(service->first_ns).text, time_text(service->last_ns).text,
                     SLICE_ARGS(utf8_head(service->name, LONGEST_LISTED_NAME)),
                     service->type_count ? keep_text(question, &types) : "no profiles",
                     service->has_spans ? "spans" : lack);
}

bool question_refuse_as_empty(struct question *question, const char *wanted, struct error *err) {
    const struct selection *selection = question->selection;
    struct selection everything = selection_of_service(selection->tenant, SLICE(""));
    const struct store_service *services;
    size_t count;
    if (!store_services(question->reader, &everything, &services, &count, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (slice_equal(services[i].name, selection->service) || (count == 1 && !selection->service.size))
            return describe_service(question, wanted, &services[i], err);
    if (count)
        return error_set(err, ERROR_INPUT, "%s; the services are %s", wanted,
                         names_of(question, services, count));
    return error_set(err, ERROR_INPUT, "%s; %s", wanted,
                     question->is_of_recordings
                         ? "`profgate inspect` shows what the input holds"
                         : "the store has nothing of this tenant, and --tenant chooses another");
}

bool question_check(const struct question *question, struct error *err) {
    return !question->arena.failed || error_no_memory(err);
}

void question_free(struct question *question) {
    VECTOR_FREE(&question->notes);
    arena_free(&question->arena);
}
