#include "answers/report/report.h"

#include <math.h>
#include <stdio.h>

#define LONGEST_CELL 120
#define MOST_COLUMNS 10

static void append_escaped(struct report report, struct slice text) {
    struct buffer printable = {0};
    text_append_printable(&printable, text);
    for (size_t i = 0; i < printable.size; i++) {
        if (report.style == REPORT_MARKDOWN && strchr("\\`*_[]<>|$&~@", printable.data[i]))
            buffer_byte(report.out, '\\');
        buffer_byte(report.out, printable.data[i]);
    }
    report.out->failed |= printable.failed;
    buffer_free(&printable);
}

void report_line(struct report report, const char *format, ...) {
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    append_escaped(report, buffer_slice(&text));
    buffer_byte(report.out, '\n');
    report.out->failed |= text.failed;
    buffer_free(&text);
}

void report_gap(struct report report) {
    if (report.out->size && !slice_ends_with(buffer_slice(report.out), SLICE("\n\n")))
        buffer_byte(report.out, '\n');
}

void report_notes(struct report report, const struct question *question) {
    if (report.style == REPORT_JSON) {
        json_open(report.out, "notes", '[');
        VECTOR_EACH(note, &question->notes) json_text(report.out, NULL, slice_of(*note));
        return json_close(report.out, ']');
    }
    if (question->notes.count) report_gap(report);
    VECTOR_EACH(note, &question->notes) report_line(report, "%s", *note);
}

void table_cell(struct report_table *table, const char *format, ...) {
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    struct slice cell = arena_copy(&table->arena, utf8_head(buffer_slice(&text), LONGEST_CELL));
    table->arena.failed |= text.failed || !VECTOR_PUSH(&table->cells, cell);
    buffer_free(&text);
}

void table_head(struct report_table *table, const char *titles) {
    for (struct slice rest = slice_of(titles); rest.size;) {
        struct slice title = slice_split(&rest, '|');
        table_cell(table, "%.*s", SLICE_ARGS(title));
    }
}

static size_t width_of(struct slice text) {
    size_t width = 0;
    for (size_t i = 0; i < text.size; i++) width += (text.data[i] & 0xc0) != 0x80;
    return width;
}

static void write_text_table(struct report report, const struct report_table *table, size_t columns) {
    size_t widths[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % columns] = MAX(widths[i % columns], width_of(table->cells.items[i]));
    struct buffer *out = report.out;
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % columns;
        int padding = (int)(widths[column] - width_of(table->cells.items[i]));
        bool is_right = table->alignment[column] == 'r';
        buffer_printf(out, "%*s", (column ? 2 : 0) + (is_right ? padding : 0), "");
        append_escaped(report, table->cells.items[i]);
        buffer_printf(out, "%*s", is_right ? 0 : padding, "");
        if (column + 1 < columns) continue;
        while (out->size && out->data[out->size - 1] == ' ') out->size--;
        buffer_byte(out, '\n');
    }
}

static void write_markdown_table(struct report report, const struct report_table *table, size_t columns) {
    for (size_t i = 0; i < table->cells.count; i++) {
        buffer_text(report.out, "| ");
        append_escaped(report, table->cells.items[i]);
        buffer_text(report.out, (i + 1) % columns ? " " : " |\n");
        if (i + 1 != columns) continue;
        for (size_t column = 0; column < columns; column++)
            buffer_text(report.out, table->alignment[column] == 'r' ? "| ---: " : "| --- ");
        buffer_text(report.out, "|\n");
    }
}

void table_write(struct report report, struct report_table *table) {
    size_t columns = MIN(strlen(table->alignment), MOST_COLUMNS);
    report_gap(report);
    if (report.style == REPORT_MARKDOWN)
        write_markdown_table(report, table, columns);
    else
        write_text_table(report, table, columns);
    report.out->failed |= table->arena.failed;
    VECTOR_FREE(&table->cells);
    arena_free(&table->arena);
}

static struct short_text three_digits(double value, const char *unit) {
    struct short_text out;
    double size = fabs(value);
    int length = snprintf(out.text, sizeof out.text / 2, "%.*f", size < 10 ? 2 : size < 100, value);
    length = MIN(length, (int)sizeof out.text / 2 - 1);
    while (strchr(out.text, '.') && strchr("0.", out.text[length - 1])) out.text[--length] = '\0';
    snprintf(out.text + length, sizeof out.text - (size_t)length, "%s%s", *unit ? " " : "", unit);
    return out;
}

struct short_text time_amount(double ns) {
    static const struct {
        double least_ns, ns;
        const char *name;
    } units[] = {{172800e9, 86400e9, "days"},
                 {7200e9, 3600e9, "h"},
                 {120e9, 60e9, "min"},
                 {1e9, 1e9, "s"},
                 {1e5, 1e6, "ms"},
                 {1, 1e3, "us"}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (fabs(ns) >= units[i].least_ns) return three_digits(ns / units[i].ns, units[i].name);
    return three_digits(0, "ms");
}

struct short_text amount_in(double value, struct slice unit) {
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    if (slice_is(unit, "nanoseconds")) return time_amount(value);
    if (!slice_is(unit, "bytes")) return three_digits(value, "");
    size_t size = 0;
    for (; fabs(value) >= 1024 && size + 1 < COUNT_OF(sizes); size++) value /= 1024;
    return three_digits(value, sizes[size]);
}

struct short_text percent_of(double share) {
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f%%", fabs(share) < 0.0995 && share != 0, 100 * share);
    return out;
}

struct short_text percent_change(double change) {
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%+lld%%", (long long)rounded(100 * change));
    return out;
}

int64_t rounded(double value) {
    if (isnan(value)) return 0;
    return llround(fmin(fmax(value, -0x1p62), 0x1p62));
}

void json_ratio(struct buffer *out, const char *key, double ratio) {
    if (!isfinite(ratio)) return json_null(out, key);
    json_real(out, key, ratio, 4);
}

void json_id(struct buffer *out, const char *key, const uint8_t *id, size_t size) {
    if (id_is_zero(id, size)) return json_null(out, key);
    char hex[2 * TRACE_ID_SIZE + 1];
    hex_encode(slice_from(id, size), hex);
    json_text(out, key, slice_of(hex));
}
