package com.example.measured;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.StampedLock;

/** Waits for locks. Each method's time is its wait, since others do the holding. */
final class Locks {
  private static final Object BUSY = new Object();
  private static final Object RARE = new Object();
  private static final Lock REENTRANT = new ReentrantLock();
  private static final Lock STAMPED = new StampedLock().asWriteLock();
  private static final BlockingQueue<Object> EMPTY = new LinkedBlockingQueue<>();

  private Locks() {}

  static void contend(int seconds) throws InterruptedException {
    new Work.Loops(seconds)
        .add("busy-holder", 1, () -> hold(BUSY, Work.between(500, 1000)))
        .add("busy-waiter", 4, waiting("Locks.briefWait", Locks::briefWait, 2000))
        .add("rare-holder", 1, () -> hold(RARE, 100_000))
        .add("rare-waiter", 1, waiting("Locks.longWait", Locks::longWait, 20_000))
        .add("lock-holder", 1, () -> hold(REENTRANT, Work.between(2000, 30_000)))
        .add("lock-waiter", 2, waiting("Locks.reentrantWait", Locks::reentrantWait, 5000))
        .add("stamp-holder", 1, () -> hold(STAMPED, Work.between(20_000, 60_000)))
        .add("stamp-waiter", 2, waiting("Locks.stampedWait", Locks::stampedWait, 5000))
        .add("idler", 2, Locks::idle)
        .await();
  }

  /** Virtual threads that queue for a monitor, in bursts with no waiting between them. */
  static void contendVirtually(int seconds) throws Exception {
    ExecutorService virtual = Virtual.threadForEachTask();
    Runnable waiter =
        () -> {
          long start = System.nanoTime();
          virtualWait();
          Meter.add("wall", "Locks.virtualWait", System.nanoTime() - start);
        };
    Runnable burst =
        () -> {
          synchronized (RARE) {
            for (int i = Work.between(1, 2); i > 0; i--) {
              virtual.execute(waiter);
            }
            Work.pause(20_000);
          }
          Work.pause(Work.between(20_000, 100_000));
        };
    new Work.Loops(seconds).add("holder", 1, burst).await();
    virtual.shutdown();
    virtual.awaitTermination(1, TimeUnit.MINUTES);
  }

  private static Runnable waiting(String name, Runnable method, int mostPauseMicros) {
    return () -> {
      Meter.measure(name, method);
      Work.pause(Work.between(0, mostPauseMicros));
    };
  }

  private static void hold(Object monitor, int micros) {
    synchronized (monitor) {
      Work.pause(micros);
    }
    Work.pause(micros / 4);
  }

  private static void hold(Lock lock, int micros) {
    lock.lock();
    Work.pause(micros);
    lock.unlock();
    Work.pause(micros / 4);
  }

  static void briefWait() {
    synchronized (BUSY) {
      Work.compute(0);
    }
  }

  static void longWait() {
    synchronized (RARE) {
      Work.compute(0);
    }
  }

  static void virtualWait() {
    synchronized (RARE) {
      Work.compute(0);
    }
  }

  static void reentrantWait() {
    REENTRANT.lock();
    REENTRANT.unlock();
  }

  static void stampedWait() {
    STAMPED.lock();
    STAMPED.unlock();
  }

  /** A consumer with nothing to do, which is no contention. */
  static void idle() {
    try {
      EMPTY.poll(100, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
