package com.example.orders;

/** A count that an audit keeps locked for far too long. */
final class Stock {
  private long items = 1000;

  synchronized long reserve() {
    return --items;
  }

  synchronized long audit() throws InterruptedException {
    Thread.sleep(500);
    return items;
  }
}
