package com.example.shop;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** What the second endpoint waits for. */
final class Carriers {
  private Carriers() {}

  static long askPost() {
    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(140));
    return 490;
  }

  static long askCourier() {
    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(100));
    return 790;
  }
}
