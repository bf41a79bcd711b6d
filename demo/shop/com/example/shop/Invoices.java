package com.example.shop;

import java.util.Arrays;
import java.util.concurrent.TimeUnit;

/** Allocates. */
final class Invoices {
  private Invoices() {}

  static String render(long cents) {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(120);
    char[] page = new char[0];
    while (System.nanoTime() < deadline) {
      page = Arrays.copyOf(page, 4096 + page.length % 4093);
      for (int i = 1; i < page.length; i++) {
        page[i] = (char) (page[i - 1] * 31 + cents);
      }
    }
    return "Invoice for " + cents + " cents, " + page.length + " characters";
  }
}
