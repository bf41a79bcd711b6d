package workloads;

import java.io.File;

/** Burns CPU in methods whose names tell a sample's true span. */
final class Work {
  static final int METHODS = 4;
  static volatile long sink;
  static volatile Object garbage;

  private Work() {}

  static void run(int method, int rounds) {
    switch (method) {
      case 0:
        method0(rounds);
        break;
      case 1:
        method1(rounds);
        break;
      case 2:
        method2(rounds);
        break;
      default:
        method3(rounds);
    }
  }

  /** Spends this long in a method, without reading the clock often. */
  static void runFor(int method, long millis) {
    long end = System.nanoTime() + millis * 1_000_000;
    while (System.nanoTime() < end) {
      run(method, 100_000);
    }
  }

  private static void method0(int rounds) {
    spin(rounds);
  }

  private static void method1(int rounds) {
    spin(rounds);
  }

  private static void method2(int rounds) {
    spin(rounds);
  }

  private static void method3(int rounds) {
    spin(rounds);
  }

  static void spin(int rounds) {
    long value = rounds;
    for (int i = 0; i < rounds; i++) {
      value = value * 31 + (value >>> 7);
    }
    sink = value;
  }

  /** The tests end a workload by making this file. */
  static boolean isOver() {
    return new File("stop").exists();
  }
}
