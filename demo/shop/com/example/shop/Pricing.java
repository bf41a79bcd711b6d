package com.example.shop;

import java.util.concurrent.TimeUnit;

/** Burns CPU. */
final class Pricing {
  private Pricing() {}

  static long applyDiscounts(long cents) {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(160);
    long coupon = cents;
    long best = 0;
    while (System.nanoTime() < deadline) {
      for (int i = 0; i < 10_000; i++) {
        coupon = coupon * 6364136223846793005L + 1442695040888963407L;
        best = Math.max(best, coupon >>> 54);
      }
    }
    return cents - best;
  }
}
