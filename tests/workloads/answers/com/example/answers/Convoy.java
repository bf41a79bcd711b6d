package com.example.answers;

import java.util.concurrent.locks.LockSupport;

/**
 * Four workers wait for a monitor that an auditor holds most of the time. Argument: the seconds to
 * run.
 */
public final class Convoy {
  private static final Object LEDGER = new Object();
  private static long entries;

  private Convoy() {}

  public static void main(String[] args) throws InterruptedException {
    repeat("auditor", Convoy::audit);
    for (int i = 0; i < 4; i++) {
      repeat("worker-" + i, Convoy::book);
    }
    Thread.sleep(1000 * Long.parseLong(args[0]));
  }

  private static void repeat(String name, Runnable work) {
    Runnable loop =
        () -> {
          while (true) {
            work.run();
            LockSupport.parkNanos(5_000_000);
          }
        };
    Thread thread = new Thread(loop, name);
    thread.setDaemon(true);
    thread.start();
  }

  static void audit() {
    synchronized (LEDGER) {
      LockSupport.parkNanos(60_000_000);
    }
  }

  static void book() {
    synchronized (LEDGER) {
      entries++;
    }
  }
}
