package bench;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Scope;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.IntSupplier;

/** One worker's requests: four spans, a deep stack, some garbage and a shared lock. */
final class Service {
  private static final int FRAMEWORK_FRAMES = 60;
  private static final int ROWS = 64;
  private static final int PAGE_BYTES = 32 << 10;
  private static final Map<Integer, Integer> SHARED = new HashMap<>();

  private final Tracer tracer;
  private final SplittableRandom random = new SplittableRandom(1);
  private final MessageDigest digest;
  private int[] rows;
  private byte[] page;

  Service(Tracer tracer) throws NoSuchAlgorithmException {
    this.tracer = tracer;
    digest = MessageDigest.getInstance("SHA-256");
  }

  int request() {
    return inSpan("request", () -> descend(FRAMEWORK_FRAMES));
  }

  private int descend(int frames) {
    return frames > 0
        ? descend(frames - 1) + 1
        : inSpan("query", this::query)
            + inSpan("render", this::render)
            + inSpan("sign", this::sign);
  }

  private int inSpan(String name, IntSupplier work) {
    Span span = tracer.spanBuilder(name).startSpan();
    try (Scope scope = span.makeCurrent()) {
      return work.getAsInt();
    } finally {
      span.end();
    }
  }

  private int query() {
    rows = new int[ROWS];
    for (int row = 0; row < ROWS; row++) {
      rows[row] = random.nextInt();
    }
    Arrays.sort(rows);
    synchronized (SHARED) {
      return SHARED.merge(rows[0] & 63, 1, Integer::sum);
    }
  }

  private int render() {
    StringBuilder json = new StringBuilder();
    for (int row : rows) {
      json.append("{\"id\":").append(row).append("},");
    }
    page = Arrays.copyOf(json.toString().getBytes(StandardCharsets.UTF_8), PAGE_BYTES);
    return page.length;
  }

  /**
   * The bulk of the time. It is a stub of the JVM's, so it is as fast in one JVM as in the next.
   */
  private int sign() {
    for (int round = 0; round < 12; round++) {
      digest.update(page);
    }
    return digest.digest()[0];
  }
}
