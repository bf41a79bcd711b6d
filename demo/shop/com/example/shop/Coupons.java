package com.example.shop;

import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/** Makes the odd checkout slow, with a regular expression that backtracks. */
final class Coupons {
  private static final Pattern CODE = Pattern.compile("([A-Z]+-?){1,8}[0-9]");

  private Coupons() {}

  static long validate(String code) {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(900);
    long cents = 0;
    while (System.nanoTime() < deadline) {
      cents = CODE.matcher(code).matches() ? 500 : 0;
    }
    return cents;
  }
}
