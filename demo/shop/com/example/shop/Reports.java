package com.example.shop;

import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** A job that belongs to no request. Its rhythm draws stripes on the heat map. */
final class Reports {
  private static volatile long median;

  private Reports() {}

  static void schedule() {
    Executors.newSingleThreadScheduledExecutor(job -> new Thread(job, "reports"))
        .scheduleAtFixedRate(Reports::summarize, 0, 1040, TimeUnit.MILLISECONDS);
  }

  private static void summarize() {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(100);
    while (System.nanoTime() < deadline) {
      median = new Random(median).longs(10_001).sorted().toArray()[5_000];
    }
  }
}
