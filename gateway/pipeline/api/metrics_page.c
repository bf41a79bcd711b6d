#include "pipeline/api/metrics_page.h"

#include <stdio.h>

static struct buffer *family_text(struct metrics_page *page, const struct metric *metric) {
    VECTOR_EACH(family, &page->families)
        if (strcmp(family->name, metric->name) == 0) return &family->text;
    if (!VECTOR_PUSH(&page->families, (struct metric_family){0})) return NULL;
    struct metric_family *family = &page->families.items[page->families.count - 1];
    snprintf(family->name, sizeof family->name, "%s", metric->name);
    buffer_printf(&family->text, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                  metric->is_gauge ? "gauge" : "counter");
    return &family->text;
}

static void write_label_value(struct buffer *out, const char *value) {
    for (; *value; value++) {
        if (strchr("\\\"\n", *value)) buffer_byte(out, '\\');
        buffer_byte(out, *value == '\n' ? 'n' : (uint8_t)*value);
    }
}

void metrics_page_add(struct metrics_page *page, const struct metric *metric, const char *const *labels,
                      double value) {
    struct buffer *out = family_text(page, metric);
    page->failed |= !out;
    if (!out) return;
    buffer_text(out, metric->name);
    bool any = false;
    for (; labels && labels[0]; labels += 2) {
        if (!labels[1] || !*labels[1]) continue;
        buffer_printf(out, "%c%s=\"", any ? ',' : '{', labels[0]);
        write_label_value(out, labels[1]);
        buffer_byte(out, '"');
        any = true;
    }
    buffer_printf(out, "%s %.16g\n", any ? "}" : "", value);
}

void metrics_add(struct metrics_page *page, const struct metric *metric, const char *label,
                 const char *label_value, double value) {
    metrics_page_add(page, metric,
                     (const char *const[]){"component", page->component, "pipeline", page->pipeline, label,
                                           label_value, NULL},
                     value);
}

void metrics_page_finish(struct metrics_page *page, struct buffer *out) {
    out->failed |= page->failed;
    VECTOR_EACH(family, &page->families) {
        out->failed |= family->text.failed;
        buffer_append(out, buffer_slice(&family->text));
        buffer_free(&family->text);
    }
    VECTOR_FREE(&page->families);
}
