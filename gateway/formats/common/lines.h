/* formats/common/lines.h: what the readers of text profiles share: lines, bad lines, and frames. */
#pragma once

#include "model/batch.h"

#define LINES_LONGEST_NAME (64 * KIB) /* A frame's name is cut here. */
#define LINES_DEEPEST_STACK 65536     /* A deeper stack keeps its leaf end, under `[truncated]`. */

struct lines {
    struct slice rest;
    struct slice line; /* The current one, without its ending. */
    size_t number;     /* Of the current one, from 1. */
    size_t bad_count;
    struct error first_bad;
    struct buffer recoded;
    char ending;
};

/* Takes UTF-8, and UTF-16 if it has a byte order mark. Lines end in LF, CRLF or CR. */
void lines_open(struct lines *lines, struct slice text);
bool lines_next(struct lines *lines);
void lines_reject(struct lines *lines, const char *why); /* Counts the current line as bad. */

/* Frees the reader. If it rejected lines, fails and names the first: with ERROR_DAMAGED if `kept_some`. */
bool lines_close(struct lines *lines, bool kept_some, struct error *err);

/* True if `looks_right` takes one of the first few lines that are neither empty nor comments. */
bool lines_sniff(struct slice head, bool (*looks_right)(struct slice line));

static inline bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

/* Takes the first word off `rest`. Empty when there is none. */
struct slice take_word(struct slice *rest);
struct slice take_last_word(struct slice *rest);
bool parse_hex(struct slice text, uint64_t *value); /* With or without 0x. */

/* Locations, leaf first. Overwrites one of them if it cuts the stack. */
uint32_t add_limited_stack(struct dictionary *dictionary, uint32_t *locations, size_t depth);
