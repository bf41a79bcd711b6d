/* settings/describe.h: settings as text: their values, and their reference. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "settings/setting.h"

#define SETTING_MASK "[REDACTED]"

/* YAML that reads back as the same settings, but for secrets when `masked`. It follows a "key:" of the
 * caller's, whose own keys go at `indent`. */
void settings_write_yaml(struct buffer *out, const struct setting_group *group, const void *settings,
                         int indent, bool masked);

/* Visits each string setting of that key which is set, in any group but a list. `path` is "tls.cert_file". */
void settings_visit_texts(const struct setting_group *group, const void *settings, const char *key,
                          void (*visit)(void *context, const char *path, const char *text), void *context);

/* Markdown table rows: key, type, default and help. */
void settings_write_reference(struct buffer *out, const struct setting_group *group);

struct short_text setting_number_text(enum setting_type type, int64_t value); /* Exact: 90s, 512MiB. */
