package io.profgate;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One thread's share of a period. */
public final class ThreadResults {
  final Map<List<String>, Totals> stacks = new HashMap<>();
  private final long id;
  private final String name;
  private final Totals totals = new Totals();

  ThreadResults(long id, String name) {
    this.id = id;
    this.name = name;
  }

  /** As {@link Thread#getId} gives it; 0 for a thread of the JVM's own, such as a GC worker. */
  public long id() {
    return id;
  }

  public String name() {
    return name;
  }

  public Totals totals() {
    return totals;
  }

  /** This thread's part of {@link Results#stacks}. */
  public Map<List<String>, Totals> stacks() {
    return Collections.unmodifiableMap(stacks);
  }
}
