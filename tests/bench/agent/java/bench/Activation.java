package bench;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import java.util.Map;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** What a span costs with whichever profiler the JVM's options bring. */
@State(org.openjdk.jmh.annotations.Scope.Thread)
public class Activation {
  private Tracer tracer;
  private Context context;

  @Setup
  public void startSpan() throws InterruptedException {
    tracer = Load.tracer();
    context = Context.root().with(tracer.spanBuilder("activated").startSpan());
    // The profilers start on threads of their own.
    Thread.sleep(500);
  }

  /** An agent that has not started, or drops its work, would look fast. */
  @TearDown
  public void checkProfgate() throws ReflectiveOperationException {
    if (System.getProperty("profgate.endpoint") != null) {
      Class<?> api = Class.forName("io.profgate.Profgate");
      api.getMethod("stop").invoke(null);
      Map<?, ?> counters = (Map<?, ?>) api.getMethod("counters").invoke(null);
      if (counters.get("chunks.recorded").equals(0L)
          || !counters.get("activations.dropped").equals(0L)) {
        throw new IllegalStateException("the agent did not do its work: " + counters);
      }
    }
  }

  @Benchmark
  public Scope activate() {
    try (Scope scope = context.makeCurrent()) {
      return scope;
    }
  }

  /** An activation needs its start time, and what that costs depends much on the machine. */
  @Benchmark
  public long readClock() {
    return System.nanoTime();
  }

  /** Profilers differ in where they hook in, so this has a span's whole life. */
  @Benchmark
  public Scope startActivateEnd() {
    Span span = tracer.spanBuilder("whole").startSpan();
    try (Scope scope = span.makeCurrent()) {
      return scope;
    } finally {
      span.end();
    }
  }
}
