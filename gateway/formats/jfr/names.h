/* formats/jfr/names.h: makes the names in a recording readable, and the same from one JVM to the next.
 * The functions that take `name` change it in place and give its new size, which is never larger. */
#pragma once

#include "base/buffer.h"

/* Drops the per-run part of a lambda, a hidden class, a reflection accessor or a proxy. The name has dots. */
size_t name_of_generated_class(uint8_t *name, size_t size);

/* A class's name with dots and, unless `is_raw`, as that function leaves it. `out` has room for `written`. */
struct slice name_of_class(uint8_t *out, struct slice written, bool is_raw);

/* Drops the random part of a library that was unpacked into a temporary folder. */
size_t name_of_temporary_library(uint8_t *name, size_t size);

/* `[B` becomes `byte[]`, and `[Ljava.lang.String;` becomes `java.lang.String[]`. */
void name_append_source_type(struct buffer *out, struct slice name);

/* A C++ name without its parameters. False, with nothing appended, for any other name. */
bool name_append_demangled(struct buffer *out, struct slice name);
