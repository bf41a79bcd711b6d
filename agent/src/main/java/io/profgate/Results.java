package io.profgate;

import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.jfr.SampleReader;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One period's samples, by thread and by stack. */
public final class Results {
  private final Instant start;
  private final Duration duration;
  private final Map<String, ThreadResults> threads = new LinkedHashMap<>();
  private final Map<List<String>, Totals> stacks = new HashMap<>();

  Results(byte[] bytes) {
    JfrChunk chunk = new JfrChunk(bytes);
    start = Instant.ofEpochSecond(0, chunk.startEpochNanos);
    duration = Duration.ofNanos(chunk.durationNanos);
    new SampleReader(chunk)
        .read(
            (id, name, frames, measure, amount) -> {
              ThreadResults thread =
                  threads.computeIfAbsent(id + " " + name, absent -> new ThreadResults(id, name));
              thread.totals().add(measure, amount);
              thread.stacks.computeIfAbsent(frames, absent -> new Totals()).add(measure, amount);
              stacks.computeIfAbsent(frames, absent -> new Totals()).add(measure, amount);
            });
  }

  public Instant start() {
    return start;
  }

  public Duration duration() {
    return duration;
  }

  /** The threads that were sampled. */
  public Collection<ThreadResults> threads() {
    return Collections.unmodifiableCollection(threads.values());
  }

  /**
   * Totals over all threads. A stack is its frames, such as {@code com.shop.Cart.add}, leaf first.
   */
  public Map<List<String>, Totals> stacks() {
    return Collections.unmodifiableMap(stacks);
  }
}
