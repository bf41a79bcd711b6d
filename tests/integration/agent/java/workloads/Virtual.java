package workloads;

import io.profgate.Labels;
import io.profgate.Profgate;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Constructor;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Applications on virtual threads. The first argument names one. */
@SuppressWarnings("deprecation")
public final class Virtual {
  private static final int CROWD = 100_000;
  private static final int PARKS = 200_000;
  static volatile boolean over;

  private Virtual() {}

  public static void main(String[] arguments) throws Exception {
    if (arguments.length > 1) {
      Profgate.start();
    }
    System.out.println("ready");
    Virtual.class.getDeclaredMethod(arguments[0]).invoke(null);
  }

  /** Java 8, which this is compiled for, has no names for these. */
  private static ThreadFactory factory(Object builder) throws ReflectiveOperationException {
    Class<?> type = Class.forName("java.lang.Thread$Builder");
    type.getMethod("name", String.class, long.class).invoke(builder, "order-", 0L);
    return (ThreadFactory) type.getMethod("factory").invoke(builder);
  }

  private static ThreadFactory factory() throws ReflectiveOperationException {
    return factory(Thread.class.getMethod("ofVirtual").invoke(null));
  }

  private static Thread start(ThreadFactory factory, Runnable task) {
    Thread thread = factory.newThread(task);
    thread.start();
    return thread;
  }

  private static void serveUntilOver(ThreadFactory factory) throws InterruptedException {
    while (!Work.isOver()) {
      Thread other = start(factory, Virtual::serve);
      start(factory, Virtual::serve).join();
      other.join();
    }
  }

  /** Its label is its own name and ID. */
  private static void serve() {
    Thread self = Thread.currentThread();
    try (Labels labels = Labels.of("order", self.getName() + " " + self.getId())) {
      steps();
    }
  }

  private static void steps() {
    for (int turn = 0; turn < 3; turn++) {
      nap();
      Work.runFor(0, 15);
      allocate();
    }
  }

  static void nap() {
    LockSupport.parkNanos(40_000_000);
  }

  private static void allocate() {
    for (int i = 0; i < 100; i++) {
      Work.garbage = new byte[10_000];
    }
  }

  static void orders() throws Exception {
    serveUntilOver(factory());
  }

  /** Each mount has a carrier of its own, which ends with it. */
  static void ordersOnDyingCarriers() throws Exception {
    Constructor<?> builder =
        Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder")
            .getDeclaredConstructor(Executor.class);
    builder.setAccessible(true);
    Executor scheduler = mount -> new Thread(mount).start();
    serveUntilOver(factory(builder.newInstance(scheduler)));
  }

  /** A class's initializer pins its thread on every JDK. */
  private static final class Pinning {
    static {
      while (!over) {
        nap();
      }
    }

    static void load() {}
  }

  /** With one carrier, the sleeper never gets it back. */
  static void pinned() throws Exception {
    ThreadFactory factory = factory();
    start(factory, Virtual::oversleep);
    Thread.sleep(200);
    start(factory, () -> Pinning.load());
    // Java 21 adds a carrier for a virtual thread that looks at a file.
    while (!Work.isOver()) {
      Thread.sleep(20);
    }
    over = true;
  }

  private static void oversleep() {
    while (!over) {
      nap();
    }
  }

  /** Prints what the agent holds beside a parked crowd, as the heap that stopping it frees. */
  static void crowd() throws Exception {
    ThreadFactory factory = factory();
    CountDownLatch never = new CountDownLatch(1);
    AtomicInteger waiting = new AtomicInteger();
    for (int i = 0; i < CROWD; i++) {
      start(factory, () -> waitInCrowd(never, waiting));
    }
    while (waiting.get() < CROWD) {
      Thread.sleep(10);
    }
    System.out.println("crowded");
    while (!Work.isOver()) {
      Thread.sleep(20);
    }
    long used = usedHeap();
    Profgate.stop();
    System.out.println("held " + (used - usedHeap()));
  }

  private static void waitInCrowd(CountDownLatch latch, AtomicInteger waiting) {
    waiting.incrementAndGet();
    try {
      latch.await();
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private static long usedHeap() {
    System.gc();
    return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
  }

  /** Prints the bytes that a park inside labels allocates, with the agent and without. */
  static void bytesOfPark() throws Exception {
    double with = bytesOfEachPark();
    Profgate.stop();
    System.out.println("bytes " + with + " " + bytesOfEachPark());
  }

  private static double bytesOfEachPark() throws Exception {
    long before = bytesOfCarriers();
    start(factory(), Virtual::keepYielding).join();
    return (double) (bytesOfCarriers() - before) / PARKS;
  }

  private static void keepYielding() {
    try (Labels labels = Labels.of("order", "one")) {
      for (int i = 0; i < PARKS; i++) {
        Thread.yield();
      }
    }
  }

  private static long bytesOfCarriers() {
    com.sun.management.ThreadMXBean threads =
        (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getClass().getSimpleName().equals("CarrierThread"))
        .mapToLong(thread -> threads.getThreadAllocatedBytes(thread.getId()))
        .sum();
  }
}
