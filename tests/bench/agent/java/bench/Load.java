package bench;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.autoconfigure.AutoConfiguredOpenTelemetrySdk;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SpanProcessor;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.locks.LockSupport;

/**
 * Serves requests until it is killed. Usage: Load WORKERS PAUSE_MICROS.
 *
 * <p>The driver freezes this JVM between its turns, so they talk through the file `board`, a row of
 * longs for each worker. A row's first long is the turn, which the driver raises at each freeze.
 * Then come the requests done, and how many took 0, 1, 2 and more microseconds.
 */
public final class Load {
  private static final int ROW_LONGS = 16_384;
  private static final int IDLE_THREADS = 30;
  private static final VarHandle LONGS =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());

  private static volatile int result;

  private Load() {}

  /**
   * Without any processor the SDK records no spans, and the baseline would be spared their cost.
   */
  private static final class Discarding implements SpanProcessor {
    @Override
    public void onStart(Context parent, ReadWriteSpan span) {}

    @Override
    public boolean isStartRequired() {
      return false;
    }

    @Override
    public void onEnd(ReadableSpan span) {}

    @Override
    public boolean isEndRequired() {
      return true;
    }
  }

  static Tracer tracer() {
    Tracer tracer =
        AutoConfiguredOpenTelemetrySdk.builder()
            .addTracerProviderCustomizer(
                (tracing, unused) -> tracing.addSpanProcessor(new Discarding()))
            .build()
            .getOpenTelemetrySdk()
            .getTracer("bench");
    Span trial = tracer.spanBuilder("trial").startSpan();
    if (!trial.isRecording()) {
      throw new IllegalStateException("the SDK records no spans");
    }
    trial.end();
    return tracer;
  }

  public static void main(String[] arguments) throws Exception {
    int workers = Integer.parseInt(arguments[0]);
    long pauseNanos = Long.parseLong(arguments[1]) * 1000;
    Tracer tracer = tracer();
    for (int i = 0; i < IDLE_THREADS; i++) {
      new Thread(Load::idle, "idle-" + i).start();
    }
    if (pauseNanos > 0) {
      new Thread(() -> probe(tracer), "probe").start();
    }
    try (FileChannel board =
        FileChannel.open(Path.of("board"), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      for (long i = 0; i < workers; i++) {
        ByteBuffer row =
            board.map(FileChannel.MapMode.READ_WRITE, i * ROW_LONGS * 8, ROW_LONGS * 8);
        Service service = new Service(tracer);
        new Thread(() -> work(service, row, pauseNanos), "worker-" + i).start();
      }
    }
  }

  private static void work(Service service, ByteBuffer row, long pauseNanos) {
    while (true) {
      serve(service, row);
      if (pauseNanos > 0) {
        LockSupport.parkNanos(pauseNanos);
      }
    }
  }

  private static void serve(Service service, ByteBuffer row) {
    long turn = (long) LONGS.getVolatile(row, 0);
    long start = System.nanoTime();
    int value = service.request();
    long micros = (System.nanoTime() - start) / 1000;
    if (value == 0) {
      result++;
    }
    add(row, 1, 1);
    // A request that was frozen halfway has no latency.
    add(
        row,
        2 + (int) Math.min(micros, ROW_LONGS - 3),
        (long) LONGS.getVolatile(row, 0) == turn ? 1 : 0);
  }

  private static void add(ByteBuffer row, int index, long amount) {
    LONGS.setOpaque(row, index * 8, (long) LONGS.getOpaque(row, index * 8) + amount);
  }

  /** Always in a span, since the inferred-spans extension samples no other thread. */
  private static void probe(Tracer tracer) {
    while (true) {
      Span span = tracer.spanBuilder("probe").startSpan();
      try (Scope scope = span.makeCurrent()) {
        LockSupport.parkNanos(10_000_000);
      }
      span.end();
    }
  }

  private static void idle() {
    while (true) {
      LockSupport.park();
    }
  }
}
