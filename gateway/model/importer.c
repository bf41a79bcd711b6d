#include "model/importer.h"

/* Past this, a pass over all locations costs more than it saves. */
#define MOST_LOCATIONS_A_SAMPLE 32

bool importer_init(struct importer *importer, struct dictionary *into, const struct dictionary *from) {
    *importer = (struct importer){.into = into, .from = from};
    uint32_t **tables[] = {&importer->strings,   &importer->functions, &importer->mappings,
                           &importer->locations, &importer->stacks,    &importer->threads,
                           &importer->links,     &importer->lists};
    const size_t counts[] = {from->strings.count,   from->functions.count,           from->mappings.count,
                             from->locations.count, from->stacks.runs.count,         from->threads.count,
                             from->links.count,     from->attribute_lists.runs.count};
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(counts); i++) total += counts[i];
    uint32_t *memory = calloc(total, sizeof *memory);
    into->failed |= !memory;
    if (!memory) return false;
    for (size_t i = 0; i < COUNT_OF(counts); memory += counts[i++]) *tables[i] = memory;
    return true;
}

void importer_free(struct importer *importer) {
    free(importer->strings);
    VECTOR_FREE(&importer->frames);
    *importer = (struct importer){0};
}

static ALWAYS_INLINE uint32_t string_in_target(struct importer *importer, uint32_t string) {
    uint32_t *known = &importer->strings[string];
    if (string && !*known)
        *known = dictionary_add_valid_string(importer->into, dictionary_string(importer->from, string));
    return *known;
}

uint32_t import_string(struct importer *importer, uint32_t string) {
    return string_in_target(importer, string);
}

static uint32_t import_attribute(struct importer *importer, uint32_t index) {
    const struct attribute *attribute = &importer->from->attributes.items[index];
    return dictionary_add_attribute(importer->into, dictionary_string(importer->from, attribute->key),
                                    attribute->value, dictionary_string(importer->from, attribute->unit));
}

uint32_t import_attribute_list(struct importer *importer, uint32_t list) {
    if (!list || importer->lists[list]) return importer->lists[list];
    struct indices members = dictionary_attribute_list(importer->from, list);
    uint32_t imported[DICTIONARY_MOST_LIST_ATTRIBUTES];
    for (size_t i = 0; i < members.count; i++) imported[i] = import_attribute(importer, members.items[i]);
    return importer->lists[list] =
               members.count ? dictionary_add_attribute_list(importer->into, imported, members.count) : 0;
}

static uint32_t import_function(struct importer *importer, uint32_t index) {
    if (!index || importer->functions[index]) return importer->functions[index];
    struct function function = importer->from->functions.items[index];
    function.name = string_in_target(importer, function.name);
    function.system_name = string_in_target(importer, function.system_name);
    function.file = string_in_target(importer, function.file);
    return importer->functions[index] = dictionary_add_function(importer->into, &function);
}

static uint32_t import_mapping(struct importer *importer, uint32_t index) {
    if (!index || importer->mappings[index]) return importer->mappings[index];
    struct mapping mapping = importer->from->mappings.items[index];
    mapping.file = import_string(importer, mapping.file);
    mapping.attributes = import_attribute_list(importer, mapping.attributes);
    return importer->mappings[index] = dictionary_add_mapping(importer->into, &mapping);
}

uint32_t import_location(struct importer *importer, uint32_t index) {
    if (!index || importer->locations[index]) return importer->locations[index];
    struct location location = importer->from->locations.items[index];
    location.function = import_function(importer, location.function);
    location.mapping = import_mapping(importer, location.mapping);
    if (LIKELY(!location.address && !location.attributes && !location.continues))
        return importer->locations[index] = dictionary_add_line(
                   importer->into, location.function, location.mapping, location.line, location.kind);
    location.attributes = import_attribute_list(importer, location.attributes);
    return importer->locations[index] = dictionary_add_location(importer->into, &location);
}

void import_frames_of(struct importer *importer, const struct sample *samples, size_t count) {
    const struct dictionary *from = importer->from;
    if (count < from->locations.count / MOST_LOCATIONS_A_SAMPLE) return;
    bool *is_used = calloc(from->locations.count + dictionary_stack_count(from), sizeof *is_used);
    if (!is_used) return;
    bool *has_stack = is_used + from->locations.count;
    for (size_t i = 0; i < count; i++) has_stack[samples[i].stack] = true;
    for (uint32_t stack = 1; stack < dictionary_stack_count(from); stack++) {
        if (!has_stack[stack] || importer->stacks[stack]) continue;
        struct indices frames = dictionary_stack(from, stack);
        for (size_t i = 0; i < frames.count; i++) is_used[frames.items[i]] = true;
    }
    /* In the source's order its memory is read front to back, and one kind of table at a time. */
    for (uint32_t i = 1; i < from->locations.count; i++)
        if (is_used[i]) import_function(importer, from->locations.items[i].function);
    for (uint32_t i = 1; i < from->locations.count; i++)
        if (is_used[i]) import_location(importer, i);
    free(is_used);
}

uint32_t import_stack(struct importer *importer, uint32_t stack) {
    if (!stack || importer->stacks[stack]) return importer->stacks[stack];
    struct indices frames = dictionary_stack(importer->from, stack);
    if (!VECTOR_RESERVE(&importer->frames, frames.count)) {
        importer->into->failed = true;
        return 0;
    }
    for (size_t i = 0; i < frames.count; i++) {
        uint32_t known = importer->locations[frames.items[i]];
        importer->frames.items[i] = known ? known : import_location(importer, frames.items[i]);
    }
    return importer->stacks[stack] =
               dictionary_add_stack(importer->into, importer->frames.items, frames.count);
}

uint32_t import_thread(struct importer *importer, uint32_t index) {
    if (!index || importer->threads[index]) return importer->threads[index];
    struct thread thread = importer->from->threads.items[index];
    thread.name = import_string(importer, thread.name);
    return importer->threads[index] = dictionary_add_thread(importer->into, &thread);
}

uint32_t import_link(struct importer *importer, uint32_t link) {
    uint32_t *known = &importer->links[link];
    if (link && !*known) *known = dictionary_add_link(importer->into, &importer->from->links.items[link]);
    return *known;
}

struct profile_type import_profile_type(struct importer *importer, struct profile_type type) {
    type.type = import_string(importer, type.type);
    type.unit = import_string(importer, type.unit);
    type.period_type = import_string(importer, type.period_type);
    type.period_unit = import_string(importer, type.period_unit);
    type.family = import_string(importer, type.family);
    type.attributes = import_attribute_list(importer, type.attributes);
    type.scope = import_attribute(importer, type.scope);
    return type;
}

struct activation import_activation(struct importer *importer, struct activation activation) {
    activation.thread = import_thread(importer, activation.thread);
    activation.link = import_link(importer, activation.link);
    activation.attributes = import_attribute_list(importer, activation.attributes);
    activation.caller = import_stack(importer, activation.caller);
    return activation;
}
