/* answers/report/report.h: writes sentences, tables and amounts for a person. Users' text stays text in a
 * terminal and in Markdown. The buffer keeps any error. */
#pragma once

#include "answers/question.h"
#include "base/json_writer.h"
#include "base/text.h"

/* For JSON, an answer writes the members of an object, and its caller writes the braces. */
enum report_style { REPORT_TEXT, REPORT_MARKDOWN, REPORT_JSON };

struct report {
    struct buffer *out;
    enum report_style style;
};

void report_line(struct report report, const char *format, ...) PRINTF_LIKE(2, 3);
void report_gap(struct report report); /* One empty line, unless the report is empty or ends with one. */
void report_notes(struct report report, const struct question *question);

/* Zero it, and set `alignment`, which has an l or an r for each column. The first row is the head. */
struct report_table {
    const char *alignment;
    VECTOR(struct slice) cells;
    struct arena arena;
};

void table_head(struct report_table *table, const char *titles); /* With a | between them. */
void table_cell(struct report_table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_write(struct report report, struct report_table *table); /* It frees the table. */

/* Each is rounded to three digits at most. */
struct short_text time_amount(double ns);                     /* 340 ms, 1.25 s, 3.2 h */
struct short_text amount_in(double value, struct slice unit); /* Also 12 MiB, or 300 */
struct short_text percent_of(double share);                   /* 12%, 0.4% */
struct short_text percent_change(double change);              /* +12%, -3% */

int64_t rounded(double value); /* It stops at the ends of the range, and gives 0 for what is no number. */
void json_ratio(struct buffer *out, const char *key, double ratio); /* null if it is not finite. */
void json_id(struct buffer *out, const char *key, const uint8_t *id, size_t size); /* null for all zeros. */
