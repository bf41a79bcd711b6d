package com.example.shop;

import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** A job that belongs to no request. Its rhythm draws stripes on the heat map. */
final class Reports {
  private static final long PERIOD_MS = 1040;

  private static volatile long median;

  private Reports() {}

  static void schedule() {
    // By the clock, as cron would, so that the stripes of all instances add up.
    long delay = PERIOD_MS - System.currentTimeMillis() % PERIOD_MS;
    Executors.newSingleThreadScheduledExecutor(job -> new Thread(job, "reports"))
        .scheduleAtFixedRate(Reports::summarize, delay, PERIOD_MS, TimeUnit.MILLISECONDS);
  }

  private static void summarize() {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(160);
    while (System.nanoTime() < deadline) {
      median = new Random(median).longs(10_001).sorted().toArray()[5_000];
    }
  }
}
