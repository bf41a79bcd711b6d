/* formats/common/java_name.h: the many ways in which perf maps and jitdump spell a Java method. */
#pragma once

#include "base/buffer.h"

/* Replaces what is in `out` by the name as JFR has it, `com.example.Cart.total`. False if `symbol` is no Java
 * method. These are taken anywhere, with or without a signature in brackets:
 *
 *     Lcom/example/Cart;::total    Lcom/example/Cart;.total    Lcom/example/Cart;total
 *     com.example.Cart::total      com/example/Cart::total     int com.example.Cart.total(int)
 *
 * `Cart::total` and `com/example/Cart.total` could be C++ and Go, so they need `is_jit_code`. */
bool java_name_read(struct slice symbol, bool is_jit_code, struct buffer *out);
