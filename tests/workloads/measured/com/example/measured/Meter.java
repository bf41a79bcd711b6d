package com.example.measured;

import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.context.Scope;
import java.lang.management.ManagementFactory;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;

/** What a program measures of itself, which is the reference for what profgate shows of it. */
public final class Meter {
  private static final com.sun.management.ThreadMXBean THREADS =
      (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
  private static final Map<String, LongAdder> AMOUNTS = new ConcurrentHashMap<>();

  private Meter() {}

  /** Calls a method in a span of its name, and adds up its CPU time, wall time and allocations. */
  @SuppressWarnings({"try", "deprecation"}) // threadId() needs Java 19.
  public static void measure(String method, Runnable call) {
    long thread = Thread.currentThread().getId();
    Span span = GlobalOpenTelemetry.getTracer("measured").spanBuilder(method).startSpan();
    try (Scope scope = span.makeCurrent()) {
      long bytesBefore = THREADS.getThreadAllocatedBytes(thread);
      long cpuBefore = THREADS.getCurrentThreadCpuTime();
      long wallBefore = System.nanoTime();
      call.run();
      long wall = System.nanoTime() - wallBefore;
      long cpu = THREADS.getCurrentThreadCpuTime() - cpuBefore;
      long bytes = THREADS.getThreadAllocatedBytes(thread) - bytesBefore;
      add("wall", method, wall);
      add("cpu", method, cpu);
      add("alloc", method, bytes);
    } finally {
      span.end();
    }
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
