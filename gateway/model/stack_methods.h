/* model/stack_methods.h: which of a stack's methods are the application's, and what a method is called.
 * It judges each function once. The dictionary may grow meanwhile. One thread at a time. */
#pragma once

#include "model/dictionary.h"

/* Zero it, and set the dictionary. */
struct stack_methods {
    const struct dictionary *dictionary;
    VECTOR(uint8_t) classes; /* By function. */
    VECTOR(uint32_t) found;  /* The functions that the last search found, root first. */
    bool failed;             /* Memory ran out. */
};

/* Whose code a stack runs: the first of these that it has. */
enum stack_owner { OWNER_APPLICATION, OWNER_LIBRARY, OWNER_PLATFORM, OWNER_NATIVE };

/* Leaves in `found` the stack's functions that are of its owner. */
enum stack_owner stack_methods_find(struct stack_methods *methods, uint32_t stack);

/* The innermost of those, or 0. Its cost is its own, and that of the libraries which it calls. */
uint32_t stack_methods_innermost(struct stack_methods *methods, uint32_t stack);

void stack_methods_free(struct stack_methods *methods);

/* `Class#method` for a Java method, and else the whole name. */
void method_append_name(struct buffer *out, const struct dictionary *dictionary, uint32_t function);
