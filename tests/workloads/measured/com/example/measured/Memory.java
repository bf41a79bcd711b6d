package com.example.measured;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;

/** Allocations of each size, on the heap and off it, and some that are kept. */
final class Memory {
  private static final int ARRAY_HEADER = 16;
  private static final List<byte[]> KEPT = new ArrayList<>();
  private static volatile Object garbage;
  private static Object unsafe;
  private static Method malloc;
  private static Method free;

  private Memory() {}

  static void allocate(int seconds) throws InterruptedException {
    new Work.Loops(seconds)
        .add("small", 1, paced("Memory.smallObjects", Memory::smallObjects))
        .add("arrays", 1, paced("Memory.arrays", Memory::arrays))
        .add("large", 1, paced("Memory.largeArrays", Memory::largeArrays))
        .await();
  }

  private static Runnable paced(String name, Runnable method) {
    return () -> {
      Meter.measure(name, method);
      Work.pause(Work.between(5000, 15_000));
    };
  }

  static void smallObjects() {
    for (int i = 0; i < 40_000; i++) {
      garbage = new byte[Work.between(16, 200)];
    }
  }

  static void arrays() {
    for (int i = 0; i < 8; i++) {
      garbage = new byte[500_000];
    }
  }

  static void largeArrays() {
    garbage = new byte[4_000_000];
  }

  /** Keeps a tenth of what it allocates, at a steady rate. */
  static void leak(int seconds) throws InterruptedException {
    Runnable step =
        () -> {
          leaking();
          churning();
          Work.pause(10_000);
        };
    new Work.Loops(seconds).add("leaker", 1, step).await();
    Meter.add("live", "Memory.leaking", KEPT.size() * (1024L + ARRAY_HEADER));
  }

  static void leaking() {
    for (int i = 0; i < 120; i++) {
      KEPT.add(new byte[1024]);
    }
  }

  static void churning() {
    for (int i = 0; i < 1080; i++) {
      garbage = new byte[1024];
    }
  }

  /** Blocks that are never touched take addresses, but hardly any memory. */
  static void allocateNatively(int seconds) throws Exception {
    Field instance = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
    instance.setAccessible(true);
    unsafe = instance.get(null);
    malloc = unsafe.getClass().getMethod("allocateMemory", long.class);
    free = unsafe.getClass().getMethod("freeMemory", long.class);
    Runnable step =
        () -> {
          nativeKept();
          nativeFreed();
          Work.pause(200);
        };
    new Work.Loops(seconds).add("native", 1, step).await();
  }

  static void nativeKept() {
    long size = Work.between(100_000, 300_000);
    call(malloc, size);
    Meter.add("native-live", "Memory.nativeKept", size);
  }

  static void nativeFreed() {
    long size = Work.between(100_000, 300_000);
    call(free, call(malloc, size));
    Meter.add("native-alloc", "Memory.nativeFreed", size);
  }

  private static Object call(Method method, Object argument) {
    try {
      return method.invoke(unsafe, argument);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }
}
