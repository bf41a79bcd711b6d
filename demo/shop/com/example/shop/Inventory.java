package com.example.shop;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Waits on a lock, which a background job holds nearly all the time. */
final class Inventory {
  private int items;

  Inventory() {
    Thread restocker = new Thread(this::restockForever, "restocker");
    restocker.setDaemon(true);
    restocker.start();
  }

  synchronized void reserve() {
    items--;
  }

  private synchronized void restock() {
    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(300));
    items = Math.max(items, 100);
  }

  private void restockForever() {
    while (true) {
      restock();
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
    }
  }
}
