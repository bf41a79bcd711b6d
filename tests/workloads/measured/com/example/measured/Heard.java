package com.example.measured;

import io.profgate.Profgate;
import io.profgate.Totals;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Adds up what a listener hears of the program's own methods. */
public final class Heard {
  private static final String OWN = "com.example.";
  private static final Map<String, Long> AMOUNTS = new ConcurrentHashMap<>();

  private Heard() {}

  public static void listen() {
    Profgate.addListener(results -> results.stacks().forEach(Heard::add));
  }

  private static void add(List<String> frames, Totals totals) {
    for (String frame : new HashSet<>(frames)) {
      if (frame.startsWith(OWN) && !frame.contains("$")) {
        String method = frame.substring(frame.indexOf('.', OWN.length()) + 1);
        AMOUNTS.merge("cpu " + method, totals.cpuSamples(), Long::sum);
        AMOUNTS.merge("wall " + method, totals.wallSamples(), Long::sum);
        AMOUNTS.merge("alloc " + method, totals.allocatedBytes(), Long::sum);
        AMOUNTS.merge("lock " + method, totals.lockNanos(), Long::sum);
      }
    }
  }

  /** Stops the agent, and prints lines of {@code heard TYPE METHOD AMOUNT}. */
  public static void report() {
    Profgate.stop();
    AMOUNTS.forEach((key, amount) -> System.out.println("heard " + key + " " + amount));
  }
}
