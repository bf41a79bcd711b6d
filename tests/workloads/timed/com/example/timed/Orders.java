package com.example.timed;

import static java.util.concurrent.locks.LockSupport.parkNanos;

import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Scope;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/**
 * Serves orders on one thread pool, hands work to another, and times each of its own calls.
 *
 * <p>It warms up, waits for a file named {@code go}, serves as many orders as its argument says,
 * writes {@code truth.json}, and then idles. Methods wait and spin inline, so that every frame of
 * this class that lasts is a timed call.
 */
@SuppressWarnings("try")
public final class Orders {
  private static final int THREADS = 6;
  private static final Tracer TRACER = GlobalOpenTelemetry.getTracer("orders");
  private static final ExecutorService SERVERS = newPool("server-");
  private static final ExecutorService HELPERS = newPool("helper-");

  private Orders() {}

  public static void main(String[] args) throws Exception {
    serveAll(THREADS);
    Truth.forget();
    System.out.println("warm");
    while (!Files.exists(Path.of("go"))) {
      Thread.sleep(20);
    }
    serveAll(Integer.parseInt(args[0]));
    Truth.write(Path.of("truth.json"));
    System.out.println("done");
    Thread.sleep(Long.MAX_VALUE);
  }

  /** With {@code -Dvirtual=true}, its threads are virtual. Java 17 has no names for those. */
  private static ExecutorService newPool(String name) {
    if (!Boolean.getBoolean("virtual")) {
      return Executors.newFixedThreadPool(THREADS);
    }
    try {
      Class<?> type = Class.forName("java.lang.Thread$Builder");
      Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
      type.getMethod("name", String.class, long.class).invoke(builder, name, 0L);
      Object factory = type.getMethod("factory").invoke(builder);
      return Executors.newFixedThreadPool(THREADS, (ThreadFactory) factory);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  private static void serveAll(int orders) {
    Stream.generate(() -> CompletableFuture.runAsync(Orders::serve, SERVERS))
        .limit(orders)
        .toList()
        .forEach(CompletableFuture::join);
  }

  /** Random, so that calls do not fall in step with the sampler. */
  private static long nanos(int leastMillis, int mostMillis) {
    return ThreadLocalRandom.current().nextLong(leastMillis * 1_000_000L, mostMillis * 1_000_000L);
  }

  private static void serve() {
    Span span = TRACER.spanBuilder("POST /order").setNoParent().startSpan();
    long start = Truth.now();
    try (Scope scope = span.makeCurrent()) {
      loadCart();
      checkCoupon();
      priceOrder();
      queryStock();
      awaitReview();
      awaitReceipt();
    }
    Truth.span("POST /order", span, Span.getInvalid(), start);
    span.end();
  }

  private static void loadCart() {
    long start = Truth.now();
    parkNanos(nanos(100, 200));
    Truth.call("loadCart", start);
  }

  private static void checkCoupon() {
    long start = Truth.now();
    parkNanos(nanos(2, 50));
    Truth.call("checkCoupon", start);
  }

  private static void priceOrder() {
    long start = Truth.now();
    fetchRates();
    applyTax();
    Truth.call("priceOrder", start);
  }

  private static void fetchRates() {
    long start = Truth.now();
    parkNanos(nanos(100, 160));
    Truth.call("fetchRates", start);
  }

  private static void applyTax() {
    long start = Truth.now();
    long deadline = System.nanoTime() + nanos(100, 130);
    while (System.nanoTime() < deadline) {
      for (int i = 0; i < 1000; i++) {
        Thread.onSpinWait();
      }
    }
    Truth.call("applyTax", start);
  }

  /** Makes a real child span, which belongs under this call. */
  private static void queryStock() {
    long start = Truth.now();
    parkNanos(nanos(30, 50));
    Span span = TRACER.spanBuilder("SELECT stock").startSpan();
    long spanStart = Truth.now();
    try (Scope scope = span.makeCurrent()) {
      parkNanos(nanos(50, 90));
    }
    Truth.span("SELECT stock", span, Span.current(), spanStart);
    span.end();
    parkNanos(nanos(30, 50));
    Truth.call("queryStock", start);
  }

  private static void awaitReview() {
    long start = Truth.now();
    CompletableFuture.runAsync(Orders::review, HELPERS).join();
    Truth.call("awaitReview", start);
  }

  /** On the other pool, in a span of its own. */
  private static void review() {
    long callStart = Truth.now();
    Span span = TRACER.spanBuilder("review").startSpan();
    long start = Truth.now();
    try (Scope scope = span.makeCurrent()) {
      scoreRisk();
      checkLimits();
    }
    Truth.span("review", span, Span.current(), start);
    span.end();
    Truth.call("review", callStart);
  }

  private static void scoreRisk() {
    long start = Truth.now();
    parkNanos(nanos(100, 140));
    Truth.call("scoreRisk", start);
  }

  private static void checkLimits() {
    long start = Truth.now();
    parkNanos(nanos(100, 140));
    Truth.call("checkLimits", start);
  }

  private static void awaitReceipt() {
    long start = Truth.now();
    CompletableFuture.runAsync(Orders::printReceipt, HELPERS).join();
    Truth.call("awaitReceipt", start);
  }

  /** On the other pool, under the order's own span. */
  private static void printReceipt() {
    long start = Truth.now();
    parkNanos(nanos(100, 160));
    Truth.call("printReceipt", start);
  }
}
