package io.profgate.internal.weights;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.regex.Pattern;

/**
 * What the JVM counts for each Java thread, by {@link Thread#getId}. The maps are empty in a
 * runtime without the management modules, and where the application has turned the counting off.
 */
final class JavaCounters {
  /** The pool of the threads that run virtual threads. */
  static final String CARRIERS = "jdk.internal.misc.CarrierThread";

  private static final Pattern LAST_NUMBER = Pattern.compile("\\d+$");

  private JavaCounters() {}

  static Map<Long, Long> cpuNanos() {
    try {
      return read(ThreadMXBean::getThreadCpuTime);
    } catch (LinkageError | ClassCastException | UnsupportedOperationException e) {
      return Collections.emptyMap();
    }
  }

  static Map<Long, Long> allocatedBytes() {
    try {
      return read(ThreadMXBean::getThreadAllocatedBytes);
    } catch (LinkageError | ClassCastException | UnsupportedOperationException e) {
      return Collections.emptyMap();
    }
  }

  /** The threads' names without their numbers, which is what the threads of a pool share. */
  @SuppressWarnings("deprecation") // threadId() needs Java 19.
  static Map<Long, String> pools() {
    Map<Long, String> pools = new HashMap<>();
    for (Thread thread : liveThreads()) {
      String pool = LAST_NUMBER.matcher(thread.getName()).replaceFirst("");
      pools.put(thread.getId(), isCarrier(thread) ? CARRIERS : pool);
    }
    return pools;
  }

  @SuppressWarnings("deprecation") // threadId() needs Java 19.
  static long[] carrierIds() {
    return liveThreads().stream()
        .filter(JavaCounters::isCarrier)
        .mapToLong(Thread::getId)
        .toArray();
  }

  private static boolean isCarrier(Thread thread) {
    return thread.getClass().getName().equals(CARRIERS);
  }

  private static List<Thread> liveThreads() {
    ThreadGroup root = Thread.currentThread().getThreadGroup();
    while (root.getParent() != null) {
      root = root.getParent();
    }
    Thread[] threads = new Thread[2 * root.activeCount()];
    return Arrays.asList(threads).subList(0, root.enumerate(threads));
  }

  private static Map<Long, Long> read(BiFunction<ThreadMXBean, long[], long[]> counter) {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long[] ids = threads.getAllThreadIds();
    long[] counts = counter.apply(threads, ids);
    Map<Long, Long> byThread = new HashMap<>();
    for (int i = 0; i < ids.length; i++) {
      if (counts[i] >= 0) {
        byThread.put(ids[i], counts[i]);
      }
    }
    return byThread;
  }

  static long sum(Map<Long, Long> byThread) {
    return byThread.values().stream().mapToLong(Long::longValue).sum();
  }

  /** What each thread has added since an earlier reading. An ID that was reused starts at 0. */
  static Map<Long, Long> growth(Map<Long, Long> before, Map<Long, Long> now) {
    Map<Long, Long> added = new HashMap<>();
    now.forEach(
        (id, count) -> {
          long earlier = before.getOrDefault(id, 0L);
          added.put(id, count >= earlier ? count - earlier : count);
        });
    return added;
  }
}
