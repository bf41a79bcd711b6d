#include "formats/otlp/numbering.h"

#include "formats/common/indexed.h"

/*         values  attribute_indices  link_index  timestamps
 * older        2                  3           4           5
 * current      4                  2           3           5
 * Most encoders pack repeated numbers, so a wire type tells the link from the other two. async-profiler,
 * which also writes pyroscope-java's OTLP, packs nothing, and has neither links nor timestamps. */
struct evidence {
    size_t attribute_count, link_count;
    bool current, older;          /* By the fields that are there. */
    bool counts_differ, overruns; /* By what field 2 holds, in samples with only that and timestamps. */
    bool field_2_matters;
    bool before_1_9, before_1_8;
};

static void weigh_sample(struct slice sample, struct evidence *evidence) {
    size_t numbers = 0, timestamps = 0;
    bool has_field_4 = false, has_single_3 = false, has_single_4 = false, is_packed = false,
         fits_links = true;
    struct cursor in = cursor_over(sample);
    for (struct wire_field field; wire_next(&in, &field);) {
        evidence->current |= field.tag == WIRE_TAG(4, WIRE_BYTES);
        evidence->older |= field.tag == WIRE_TAG(3, WIRE_BYTES);
        is_packed |= (field.tag & 7) == WIRE_BYTES;
        has_single_3 |= field.tag == WIRE_TAG(3, WIRE_VARINT);
        if (field.tag == WIRE_TAG(4, WIRE_VARINT)) {
            has_single_4 = true;
            fits_links &= field.value < MAX(evidence->link_count, 1);
        }
        has_field_4 |= field.tag >> 3 == 4;
        if (field.tag >> 3 == 5)
            timestamps += field.tag == WIRE_TAG(5, WIRE_FIXED64) ? 1 : field.bytes.size / 8;
        if (field.tag >> 3 != 2) continue;
        for (struct cursor packed = indexed_numbers(&field); cursor_left(&packed); numbers++)
            evidence->overruns |= wire_varint(&packed) >= evidence->attribute_count;
    }
    bool is_value = has_single_4 && !is_packed && (!fits_links || !numbers);
    evidence->current |= is_value || (has_single_3 && (is_packed || has_field_4 || timestamps));
    evidence->older |= has_single_4 && !is_value;
    evidence->older |= numbers && !timestamps && !has_field_4;
    evidence->counts_differ |= numbers && timestamps && numbers != timestamps;
    evidence->field_2_matters |= numbers > 0;
}

static void weigh_profile(struct slice profile, struct evidence *evidence) {
    struct cursor in = cursor_over(profile);
    for (struct wire_field field; wire_next(&in, &field);) {
        evidence->before_1_8 |= field.tag == WIRE_TAG(3, WIRE_BYTES);
        evidence->before_1_9 |= field.tag == WIRE_TAG(8, WIRE_BYTES) || field.tag >> 3 == 12;
        if (field.tag == WIRE_TAG(2, WIRE_BYTES) && !evidence->current) weigh_sample(field.bytes, evidence);
    }
}

/* The request's resources are field 1; a resource's scopes and a scope's profiles are field 2. */
static void weigh_level(struct slice message, int level, struct evidence *evidence) {
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(level ? 2 : 1, WIRE_BYTES)) continue;
        if (level == 2)
            weigh_profile(field.bytes, evidence);
        else
            weigh_level(field.bytes, level + 1, evidence);
    }
}

bool otlp_numbering_of(struct slice request, size_t attribute_count, size_t link_count,
                       enum otlp_numbering when_ambiguous, struct numbering_guess *guess, struct error *err) {
    struct evidence evidence = {.attribute_count = attribute_count, .link_count = link_count};
    weigh_level(request, 0, &evidence);
    if (evidence.before_1_8)
        return error_set(err, ERROR_INPUT,
                         "these profiles have the layout of OTLP 1.7 or older, with no stack table; upgrade "
                         "the sender to OTLP 1.8 or later");
    *guess = (struct numbering_guess){.numbering = OTLP_NUMBERING_CURRENT};
    if (evidence.current) return true; /* A field that a later release adds must not look like an old one. */
    guess->before_1_9 = evidence.before_1_9;
    if (evidence.older || evidence.before_1_9 || (evidence.overruns && !evidence.counts_differ)) {
        guess->numbering = OTLP_NUMBERING_OLDER;
    } else if (evidence.field_2_matters && !evidence.counts_differ) {
        guess->numbering = when_ambiguous;
        guess->ambiguous = true;
    }
    return true;
}
