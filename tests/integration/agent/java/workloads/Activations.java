package workloads;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.profgate.Carrier;
import io.profgate.Profgate;
import io.profgate.otel.ProfgateTracing;
import java.io.PrintWriter;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/**
 * Activates spans of a plain SDK and records each: its ID, its local root, its thread, and which of
 * the methods ran in it. Spans that follow each other on a thread never share a method.
 */
@SuppressWarnings("deprecation")
public final class Activations {
  private static final Queue<Activation> RECORD = new ConcurrentLinkedQueue<>();
  private static Tracer tracer;
  private static volatile boolean over;

  private static final class Activation {
    final String spanId;
    final String rootId;
    final long threadId = Thread.currentThread().getId();
    final int method;

    Activation(Span span, Span root, int method) {
      spanId = span.getSpanContext().getSpanId();
      rootId = root.getSpanContext().getSpanId();
      this.method = method;
    }
  }

  private Activations() {}

  public static void main(String[] arguments) throws Exception {
    Resource resource = Resource.getDefault();
    tracer =
        SdkTracerProvider.builder()
            .addSpanProcessor(ProfgateTracing.install(resource))
            .build()
            .get("test");
    Profgate.start();
    Thread watcher =
        new Thread(
            () -> {
              while (!Work.isOver()) {
                LockSupport.parkNanos(20_000_000);
              }
              over = true;
            });
    watcher.setDaemon(true);
    watcher.start();
    Activations.class.getDeclaredMethod(arguments[0]).invoke(null);
    Profgate.stop();
    try (PrintWriter out = new PrintWriter("activations.txt")) {
      RECORD.forEach(
          one ->
              out.println(one.spanId + " " + one.rootId + " " + one.threadId + " " + one.method));
    }
  }

  private static Span start() {
    return tracer.spanBuilder("work").startSpan();
  }

  private static Scope activate(Span span, Span root, int method) {
    RECORD.add(new Activation(span, root, method));
    return span.makeCurrent();
  }

  /** A parent that works before and after its child, which has a child of its own. */
  private static void request(int number, int rounds) {
    Span root = start();
    int method = number % 2 * 2;
    try (Scope outer = activate(root, root, method)) {
      Work.run(method, rounds);
      Span child = start();
      try (Scope inner = activate(child, root, method + 1)) {
        Work.run(method + 1, rounds);
      }
      child.end();
      Work.run(method, rounds);
    }
    root.end();
  }

  /** Prints the rate over each 100,000 activations, by the thread's own CPU time. */
  static void rapid() {
    for (int number = 0; !over && number < 2_000_000; ) {
      long before = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
      for (int i = 0; i < 50_000; i++) {
        request(number++, 1500);
      }
      long spent = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - before;
      System.out.println("rate " + 100_000 * 1_000_000_000L / spent);
    }
  }

  static void longLived() {
    Span root = start();
    try (Scope outer = activate(root, root, 0)) {
      Work.runFor(0, 500);
      Span child = start();
      try (Scope inner = activate(child, root, 1)) {
        while (!over) {
          Work.runFor(1, 20);
        }
      }
      Work.runFor(0, 300);
    }
  }

  /**
   * Each task has a root and a span of the submitter's, and the pool's threads also work
   * unlabelled.
   */
  static void pool() throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(2);
    for (int number = 0; !over; number++) {
      int method = number % 3;
      Span root = start();
      Span child = tracer.spanBuilder("task").setParent(Context.root().with(root)).startSpan();
      try (Scope scope = child.makeCurrent()) {
        Runnable task =
            () -> {
              RECORD.add(new Activation(child, root, method));
              Work.run(method, 1_000_000);
            };
        pool.submit(number % 2 == 0 ? Context.current().wrap(task) : Carrier.plain().runnable(task))
            .get();
      }
      child.end();
      root.end();
      pool.submit(() -> Work.run(3, 500_000)).get();
    }
    pool.shutdown();
  }

  /** Method 3 runs on both threads after the close, and so in no span. */
  static void closedElsewhere() throws Exception {
    ExecutorService other = Executors.newSingleThreadExecutor();
    for (int number = 0; !over; number++) {
      try (Scope reset = Context.root().with(Span.getInvalid()).makeCurrent()) {
        Span span = tracer.spanBuilder("work").setNoParent().startSpan();
        Scope scope = activate(span, span, number % 3);
        Work.run(number % 3, 2_000_000);
        other
            .submit(
                () -> {
                  scope.close();
                  span.end();
                  Work.run(3, 500_000);
                })
            .get();
        Work.run(3, 500_000);
      }
    }
    other.shutdown();
  }

  /** Virtual threads that change carriers inside their spans, beside a platform thread. */
  static void virtual() throws Exception {
    ExecutorService threads =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    while (!over) {
      List<Callable<Void>> tasks = new ArrayList<>();
      for (int i = 0; i < 16; i++) {
        int method = i % Work.METHODS;
        tasks.add(
            () -> {
              Span span = start();
              try (Scope scope = activate(span, span, method)) {
                for (int turn = 0; turn < 4; turn++) {
                  Work.run(method, 300_000);
                  Thread.sleep(1);
                }
              }
              span.end();
              return null;
            });
      }
      threads.invokeAll(tasks);
    }
  }
}
