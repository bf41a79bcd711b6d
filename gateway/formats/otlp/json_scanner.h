/* formats/otlp/json_scanner.h: JSON, token by token. A tree would take dozens of times the memory of its
 * text. Zero it and set `in`. It keeps its first fault, and then stands at the end. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

struct scanner {
    struct cursor in;
    const char *fault;
    const uint8_t *fault_at;
    struct buffer unescaped;
    int depth;
    bool too_deep;
};

bool scanner_fail(struct scanner *scanner, const char *fault); /* Gives false. */
uint8_t scanner_peek(struct scanner *scanner); /* The next token's first byte; 0 at the end. */

/* Takes `open`, which is { or [, and says whether a first member follows. */
bool scanner_enter(struct scanner *scanner, uint8_t open);
/* After a member: takes a comma and gives true, or takes what closes `open`. */
bool scanner_more(struct scanner *scanner, uint8_t open);

/* All three are borrowed until the next of them. */
struct slice scanner_string(struct scanner *scanner);
struct slice scanner_key(struct scanner *scanner); /* Takes the colon too. */
struct slice
scanner_scalar(struct scanner *scanner); /* A string's text, or a number, true, false or null as written. */

bool scanner_take_null(struct scanner *scanner);
void scanner_skip_value(struct scanner *scanner);
