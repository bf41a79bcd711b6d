/* `profgate components`: the reference of all settings, from their tables. It is also docs/settings.md. */
#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/registry.h"
#include "settings/describe.h"

static const char usage[] =
    "Usage: profgate components [NAME]\n\n"
    "Prints the components and their settings as Markdown: all of them, or those of one name.\n";

static void write_table(struct buffer *out, const struct setting_group *group) {
    if (!group->rows || !group->rows->type) return;
    buffer_text(out, "\n| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |\n");
    settings_write_reference(out, group);
}

static void write_component(struct buffer *out, const struct component_type *type) {
    buffer_printf(out, "\n## `%s` %s\n\n%s", type->name, component_kind_name(type->kind),
                  type->help ? type->help : "");
    const char *separator = " Signals: ";
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (!(type->signals & SIGNAL_BIT(signal))) continue;
        buffer_printf(out, "%s%s", separator, signal_name(signal));
        separator = ", ";
    }
    if (type->signals) buffer_byte(out, '.');
    if (type->alias) buffer_printf(out, " Also called `%s`.", type->alias);
    buffer_byte(out, '\n');
    write_table(out, &type->settings);
}

static void write_contents(struct buffer *out) {
    buffer_text(out, "# Settings\n\nThis page is the output of `profgate components`. "
                     "[Configuration](configuration.md) explains the file.\n\n"
                     "| Section | Components |\n| --- | --- |\n");
    for (enum component_kind kind = 0; kind < COMPONENT_KIND_COUNT; kind++) {
        const char *separator = "";
        buffer_printf(out, "| `%s` | ", component_section_name(kind));
        for (size_t i = 0; i < registry.count; i++) {
            const struct component_type *type = registry.types[i];
            if (type->kind != kind) continue;
            buffer_printf(out, "%s[%s](#%s-%s)", separator, type->name, type->name,
                          component_kind_name(kind));
            separator = ", ";
        }
        buffer_text(out, " |\n");
    }
    buffer_text(out, "\n## `service`\n\nBesides `pipelines` and `extensions`:\n");
    write_table(out, &service_group);
}

int components_command(int argc, char **argv) {
    struct command_line line = {.usage = usage};
    if (!command_line_parse(&line, argc, argv)) return (int)line.exit_code;
    if (line.operand_count > 1) {
        command_line_refuse(&line, "name at most one component");
        return EXIT_WRONG_USAGE;
    }
    const char *name = line.operand_count ? line.operands[0] : NULL;
    struct buffer text = {0};
    struct guess guess = {.typed = name ? name : ""};
    bool any_exporter = false;
    if (!name) write_contents(&text);
    for (size_t i = 0; i < registry.count; i++) {
        const struct component_type *type = registry.types[i];
        guess_offer(&guess, type->name);
        if (name && strcmp(name, type->name) != 0 && !(type->alias && !strcmp(name, type->alias))) continue;
        write_component(&text, type);
        any_exporter |= type->kind == COMPONENT_EXPORTER;
    }
    if (any_exporter) {
        buffer_text(&text, "\n## Every exporter\n");
        write_table(&text, &delivery_group);
    }
    if (text.size || text.failed) return (int)console_deliver(NULL, &text);
    console_say("unknown component \"%s\"%s", guess.typed, guess_text(&guess));
    return EXIT_WRONG_USAGE;
}
