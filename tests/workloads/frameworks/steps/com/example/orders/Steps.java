package com.example.orders;

import java.util.StringJoiner;

/**
 * The steps of one order. Each times itself, and the reply to the request lists those times.
 *
 * <p>A step works beneath eight calls of {@link #zero} and {@link #one}, which spell the order's
 * number. So each sample's stack tells which request it is of, whatever its label says.
 */
public final class Steps {
  /** How long an order waits on no thread, and how long the bank takes. */
  public static final long PAUSE_MS = 200;

  private static final long STEP_MS = 140;
  private static final int HIGHEST_BIT = 128;
  private static volatile long sink;

  private final StringJoiner times = new StringJoiner(",", "{", "}");
  private final int number;

  /** The number goes from 0 to 255. */
  public Steps(int number) {
    this.number = number;
  }

  /** Computes. */
  public Steps price() {
    return run("price", true);
  }

  /** Blocks its thread. */
  public Steps reserve() {
    return run("reserve", false);
  }

  /** Computes, after the bank has answered. */
  public Steps pack() {
    return run("pack", true);
  }

  /** Each step's nanoseconds, as JSON. */
  public synchronized String report() {
    return times.toString();
  }

  public static void sleep(long millis) {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private Steps run(String step, boolean computes) {
    long start = System.nanoTime();
    spell(HIGHEST_BIT, computes);
    long nanos = System.nanoTime() - start;
    synchronized (this) {
      times.add("\"" + step + "\":" + nanos);
    }
    return this;
  }

  private void spell(int bit, boolean computes) {
    if (bit == 0) {
      work(computes);
    } else if ((number & bit) == 0) {
      zero(bit, computes);
    } else {
      one(bit, computes);
    }
  }

  private void zero(int bit, boolean computes) {
    spell(bit / 2, computes);
  }

  private void one(int bit, boolean computes) {
    spell(bit / 2, computes);
  }

  private static void work(boolean computes) {
    if (!computes) {
      sleep(STEP_MS);
      return;
    }
    long start = System.nanoTime();
    long sum = start;
    while (System.nanoTime() - start < STEP_MS * 1_000_000) {
      for (int i = 0; i < 100_000; i++) {
        sum = sum * 31 + (sum >>> 7);
      }
    }
    sink = sum;
  }
}
