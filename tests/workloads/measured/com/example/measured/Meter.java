package com.example.measured;

import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.context.Scope;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;

/** What a program measures of itself, which is the reference for what profgate shows of it. */
public final class Meter {
  private static final com.sun.management.ThreadMXBean THREADS =
      (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
  private static final Map<String, LongAdder> AMOUNTS = new ConcurrentHashMap<>();
  private static final Map<String, Long> CARRIER_IDS = new ConcurrentHashMap<>();

  private Meter() {}

  /** Calls a method in a span of its name, and adds up its CPU time, wall time and allocations. */
  @SuppressWarnings("try")
  public static void measure(String method, Runnable call) {
    Span span = GlobalOpenTelemetry.getTracer("measured").spanBuilder(method).startSpan();
    try (Scope scope = span.makeCurrent()) {
      long thread = platformThreadId();
      long bytesBefore = THREADS.getThreadAllocatedBytes(thread);
      long cpuBefore = THREADS.getThreadCpuTime(thread);
      long wallBefore = System.nanoTime();
      call.run();
      long wall = System.nanoTime() - wallBefore;
      long cpu = THREADS.getThreadCpuTime(thread) - cpuBefore;
      long bytes = THREADS.getThreadAllocatedBytes(thread) - bytesBefore;
      add("wall", method, wall);
      add("cpu", method, cpu);
      add("alloc", method, bytes);
    } finally {
      span.end();
    }
  }

  /**
   * A virtual thread has no clocks of its own. Its carrier's are right for a call that never parks,
   * and only its description names that.
   */
  @SuppressWarnings("deprecation") // threadId() needs Java 19.
  private static long platformThreadId() {
    Thread self = Thread.currentThread();
    if (!self.getClass().getName().equals("java.lang.VirtualThread")) {
      return self.getId();
    }
    String description = self.toString();
    String carrier = description.substring(description.indexOf('@') + 1);
    return CARRIER_IDS.computeIfAbsent(carrier, Meter::idOfThreadNamed);
  }

  private static long idOfThreadNamed(String name) {
    for (ThreadInfo thread : THREADS.getThreadInfo(THREADS.getAllThreadIds())) {
      if (thread != null && thread.getThreadName().equals(name)) {
        return thread.getThreadId();
      }
    }
    throw new IllegalStateException("no thread is named " + name);
  }

  /** Adds to a method's amount of one profile type. */
  public static void add(String type, String method, long amount) {
    AMOUNTS.computeIfAbsent(type + " " + method, key -> new LongAdder()).add(amount);
  }

  /** Prints lines of {@code true TYPE METHOD AMOUNT}. */
  public static void report() {
    AMOUNTS.forEach((key, amount) -> System.out.println("true " + key + " " + amount));
  }
}
