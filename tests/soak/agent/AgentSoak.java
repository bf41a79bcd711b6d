import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.profgate.Carrier;
import io.profgate.Labels;
import io.profgate.Profgate;
import io.profgate.otel.ProfgateTracing;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.management.JMException;
import javax.management.ObjectName;

/**
 * A light service in which no span, label, thread name or stack ever repeats. It keeps its own heap
 * and native memory figures in reading.json.
 */
public final class AgentSoak {
  private static final boolean LEAK = Boolean.getBoolean("leak");
  private static final int READING_SECONDS = 5;
  private static final Pattern COMMITTED =
      Pattern.compile("(?:Total:|Java Heap) .*?committed=(\\d+)KB");

  private final AtomicLong requests = new AtomicLong();
  private final Object contended = new Object();
  private final List<Object> leaked = new ArrayList<>();
  private final ExecutorService pool =
      Carrier.withCallerStack().executorService(Executors.newFixedThreadPool(2));
  private final Tracer tracer;
  private volatile Object garbage;
  private RandomAccessFile unlinked;

  private AgentSoak(Tracer tracer) {
    this.tracer = tracer;
  }

  public static void main(String[] arguments) throws Exception {
    Resource resource = Resource.builder().put("service.name", "soak").build();
    SdkTracerProvider tracing =
        SdkTracerProvider.builder().addSpanProcessor(ProfgateTracing.install(resource)).build();
    if (!LEAK) {
      Profgate.start();
      Profgate.addListener(results -> results.threads().size());
    }
    new AgentSoak(tracing.get("soak")).run();
  }

  private void run() throws Exception {
    if (!LEAK) {
      new Thread(() -> serve(Long.MAX_VALUE), "lasting").start();
    }
    try (Scope neverClosed = tracer.spanBuilder("batch").startSpan().makeCurrent()) {
      for (long second = 0; ; second++) {
        Thread passing = new Thread(() -> serve(LEAK ? 0 : 20), "passing-" + second);
        passing.start();
        Thread.sleep(1000);
        passing.join();
        if (LEAK) {
          leak(second);
        }
        if (second % READING_SECONDS == 0) {
          writeReading();
        }
      }
    }
  }

  private void serve(long count) {
    for (long served = 0; served < count; served++) {
      Span span = tracer.spanBuilder("request").startSpan();
      try (Scope scope = span.makeCurrent();
          Labels labels = Labels.of("request", UUID.randomUUID().toString())) {
        descend(ThreadLocalRandom.current().nextInt(), 16);
        pool.submit(this::query).get();
      } catch (Exception e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
      } finally {
        span.end();
      }
      requests.incrementAndGet();
    }
  }

  /** Each path is a stack of its own, which the profiler has to store. */
  private void descend(int path, int depth) {
    if (depth == 0) {
      garbage = new byte[32 << 10];
      synchronized (contended) {
        LockSupport.parkNanos(5_000_000);
      }
    } else if ((path & 1) == 0) {
      descend(path >>> 1, depth - 1);
    } else {
      turn(path >>> 1, depth - 1);
    }
  }

  private void turn(int path, int depth) {
    descend(path, depth);
  }

  private void query() {
    Span span = tracer.spanBuilder("query").startSpan();
    try (Scope scope = span.makeCurrent();
        Labels labels = Labels.of("key-" + requests.get(), "value")) {
      StringBuilder text = new StringBuilder();
      for (int row = 0; row < 4000; row++) {
        text.append(row);
      }
      garbage = text.toString();
      LockSupport.parkNanos(5_000_000);
    } finally {
      span.end();
    }
  }

  /** The least leaks that the soak promises to find. */
  private void leak(long second) throws IOException {
    leaked.add(new byte[1 << 10]);
    leaked.add(ByteBuffer.allocateDirect(10 << 10));
    if (second % 200 == 0) {
      Path file = Files.createTempFile("leak", null);
      unlinked = new RandomAccessFile(file.toFile(), "rw");
      leaked.add(unlinked);
      Files.delete(file);
      Executors.newFixedThreadPool(1).execute(AgentSoak::parkForEver);
    }
    unlinked.write(new byte[2 << 10]);
  }

  private static void parkForEver() {
    while (true) {
      LockSupport.park();
    }
  }

  private void writeReading() throws IOException, JMException {
    System.gc();
    Map<String, Long> reading = new TreeMap<>(Profgate.counters());
    reading.put(
        "heap",
        ManagementFactory.getMemoryPoolMXBeans().stream()
            .filter(pool -> pool.getName().equals("G1 Old Gen"))
            .mapToLong(pool -> pool.getCollectionUsage().getUsed())
            .sum());
    reading.put("requests", requests.get());
    String summary = nativeMemorySummary();
    Files.writeString(Path.of("nmt-" + System.currentTimeMillis() / 60_000 + ".txt"), summary);
    reading.put("nmt", committedBesideHeap(summary));
    String json =
        reading.entrySet().stream()
            .map(entry -> '"' + entry.getKey() + "\":" + entry.getValue())
            .collect(Collectors.joining(",", "{", "}"));
    Files.move(
        Files.writeString(Path.of("reading.new"), json),
        Path.of("reading.json"),
        StandardCopyOption.ATOMIC_MOVE);
  }

  private static String nativeMemorySummary() throws JMException {
    return (String)
        ManagementFactory.getPlatformMBeanServer()
            .invoke(
                new ObjectName("com.sun.management:type=DiagnosticCommand"),
                "vmNativeMemory",
                new Object[] {new String[] {"summary"}},
                new String[] {String[].class.getName()});
  }

  private static long committedBesideHeap(String summary) {
    long[] totalAndHeap =
        COMMITTED.matcher(summary).results().mapToLong(m -> Long.parseLong(m.group(1))).toArray();
    return (totalAndHeap[0] - totalAndHeap[1]) << 10;
  }
}
