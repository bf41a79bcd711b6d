package com.example.measured;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** CPU time in the shapes that samplers get wrong. */
final class Cpu {
  private Cpu() {}

  /** Short requests that go round a large pool, beside threads that end at once. */
  static void requests(int seconds) throws InterruptedException {
    ExecutorService pool = Executors.newFixedThreadPool(200);
    Semaphore inFlight = new Semaphore(2);
    Runnable request =
        () -> {
          Meter.measure("Cpu.pooled", Cpu::pooled);
          inFlight.release();
        };
    new Work.Loops(seconds)
        .add(
            "client",
            1,
            () -> {
              inFlight.acquireUninterruptibly();
              pool.execute(request);
              Work.pause(Work.between(1000, 3000));
            })
        .add("spawner", 1, Cpu::spawn)
        .await();
    pool.shutdown();
    pool.awaitTermination(1, TimeUnit.MINUTES);
  }

  private static void spawn() {
    Thread thread = new Thread(() -> Meter.measure("Cpu.shortLived", Cpu::shortLived));
    thread.start();
    try {
      thread.join();
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
    Work.pause(Work.between(1000, 3000));
  }

  /** More running threads than cores, and than the JDK's recorder samples, beside short calls. */
  static void busy(int seconds) throws InterruptedException {
    int spinners = Math.max(8, 2 * Runtime.getRuntime().availableProcessors());
    new Work.Loops(seconds)
        .add("spinner", spinners, () -> Meter.measure("Cpu.spinning", Cpu::spinning))
        .add(
            "caller",
            8,
            () -> {
              Meter.measure("Cpu.shortCall", Cpu::shortCall);
              Meter.measure("Cpu.sleeping", Cpu::sleeping);
            })
        .await();
  }

  /** Computing, beside so many stacks that a chunk has several megabytes. */
  static void branch(int seconds) throws InterruptedException {
    new Work.Loops(seconds)
        .add("spinner", 1, () -> Meter.measure("Cpu.spinning", Cpu::spinning))
        .add("brancher", 20, () -> Meter.measure("Cpu.branching", Cpu::branching))
        .await();
  }

  static void branching() {
    descend(400);
  }

  private static void descend(int depth) {
    if (depth == 0) {
      Work.pause(Work.between(10_000, 30_000));
    } else if (Work.between(0, 1) == 0) {
      descend(depth - 1);
    } else {
      descend(Math.max(depth - 2, 0));
    }
  }

  static void pooled() {
    Work.compute(1500);
  }

  static void shortLived() {
    Work.compute(Work.between(2000, 6000));
  }

  static void spinning() {
    Work.compute(100_000);
  }

  static void shortCall() {
    Work.compute(Work.between(1000, 4000));
  }

  static void sleeping() {
    Work.pause(Work.between(10_000, 30_000));
  }
}
