package workloads;

import com.sun.management.UnixOperatingSystemMXBean;
import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.autoconfigure.AutoConfiguredOpenTelemetrySdk;
import io.profgate.Carrier;
import io.profgate.Labels;
import io.profgate.Profgate;
import java.lang.management.ManagementFactory;
import java.util.Collections;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Applications that use the agent's API. The first argument names one. */
public final class Library {
  private static final Object MONITOR = new Object();

  private Library() {}

  public static void main(String[] arguments) throws Exception {
    Library.class.getDeclaredMethod(arguments[0]).invoke(null);
  }

  static void cycles() throws Exception {
    Profgate.addListener(results -> Work.garbage = results);
    UnixOperatingSystemMXBean system =
        (UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    long descriptors = 0;
    for (int i = 0; i < Integer.getInteger("cycles"); i++) {
      Profgate.start();
      synchronized (MONITOR) {
        LockSupport.parkNanos(1_000_000);
      }
      Profgate.stop();
      descriptors = i == 2 ? system.getOpenFileDescriptorCount() : descriptors;
    }
    System.out.println(
        "threads "
            + Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("profgate"))
                .count());
    System.out.println("descriptors " + (system.getOpenFileDescriptorCount() - descriptors));
    Profgate.start();
  }

  /** Parks 20,000 virtual threads after a scope or inside one. Then one more works in a scope. */
  static void virtualCrowd() throws Exception {
    Profgate.start();
    ExecutorService threads =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    CountDownLatch never = new CountDownLatch(1);
    Semaphore arrived = new Semaphore(0);
    for (int i = 0; i < 20_000; i++) {
      threads.submit(
          () -> {
            Labels scope = Labels.of("crowd", "yes");
            if (!Boolean.getBoolean("inside")) {
              scope.close();
            }
            arrived.release();
            return never.await(1, TimeUnit.DAYS);
          });
      arrived.acquire();
    }
    System.out.println("crowded");
    threads.submit(Library::workWithPauses).get();
  }

  /** The pauses are long enough for the collector to let go of the thread. */
  private static Void workWithPauses() throws InterruptedException {
    for (int turn = 0; !Work.isOver(); turn++) {
      try (Labels scope = Labels.of("turn", String.valueOf(turn))) {
        Work.runFor(1, 100);
      }
      Thread.sleep(250);
    }
    return null;
  }

  static void autoconfigured() {
    traced(AutoConfiguredOpenTelemetrySdk.initialize().getOpenTelemetrySdk().getTracer("test"));
  }

  static void underTracingAgent() {
    traced(GlobalOpenTelemetry.getTracer("test"));
  }

  static void crowdedUnderTracingAgent() {
    Plain.gatherCrowd();
    underTracingAgent();
  }

  /** A request whose task runs in a pool, with labels on both sides. */
  private static void traced(Tracer tracer) {
    ExecutorService pool =
        Carrier.withCallerStack().executorService(Executors.newSingleThreadExecutor());
    while (!Work.isOver()) {
      Span span = tracer.spanBuilder("request").startSpan();
      try (Scope scope = span.makeCurrent();
          Labels outer = Labels.of("tenant", "a&b=ü", "step", "outer")) {
        tracer.spanBuilder("child").startSpan().end();
        try (Labels inner = Labels.of("step", "inner")) {
          Work.runFor(0, 30);
        }
        Work.runFor(1, 30);
        submitTask(pool);
      }
      span.end();
      Work.runFor(3, 30);
    }
    pool.shutdown();
  }

  private static void submitTask(ExecutorService pool) {
    try {
      pool.submit(() -> Work.runFor(2, 30)).get();
    } catch (InterruptedException | ExecutionException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Never the same value twice: far more in all than the heap holds. */
  static void endlessLabels() {
    Profgate.start();
    String padding = String.join("", Collections.nCopies(200, "x"));
    long count = 0;
    while (count < 2_000_000 || !Work.isOver()) {
      for (int i = 0; i < 10_000; i++) {
        try (Labels labels = Labels.of("request", padding + count++)) {
          Work.run(0, 200);
        }
      }
    }
    System.out.println("errors " + Profgate.counters().get("errors"));
  }

  static void besideAnotherProfiler() throws Exception {
    one.profiler.AsyncProfiler other = one.profiler.AsyncProfiler.getInstance();
    other.execute("start,event=itimer");
    Profgate.start();
    Plain.busy();
    Profgate.stop();
    System.out.println(other.execute("status"));
  }
}
