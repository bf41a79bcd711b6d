package io.profgate.internal.base;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArraySet;

/**
 * How the agent came into this JVM, and what it cannot do there. Each chunk tells the gateway,
 * which can then give the real reason for a span that has no samples.
 */
public final class Setup {
  /** Something that can be missing. Each has a field in the {@code profgate.Chunk} event. */
  public enum Part {
    SPANS("spansObstacle"),
    REACTIVE_CODE("reactiveObstacle"),
    VIRTUAL_THREADS("virtualThreadsObstacle"),
    WALL_SAMPLES("wallObstacle");

    public final String field;

    Part(String field) {
      this.field = field;
    }
  }

  public static final String EXTENSION = "extension";
  public static final String JAVA_AGENT = "javaagent";
  public static final String LIBRARY = "library";
  public static final String ATTACH = "attach";

  private static final Set<String> WAYS_IN = new CopyOnWriteArraySet<>();

  /** Empty for a part that works, and absent for one of which nothing is known yet. */
  private static final Map<Part, String> OBSTACLES = new ConcurrentHashMap<>();

  private static volatile String engine = "";

  private Setup() {}

  public static void cameInAs(String way) {
    WAYS_IN.add(way);
  }

  /** The ways in, the first one first, joined by commas. */
  public static String wayIn() {
    return WAYS_IN.isEmpty() ? LIBRARY : String.join(",", WAYS_IN);
  }

  public static void useEngine(String name) {
    engine = name;
  }

  /** The engine that started last, as the {@code engine} setting names it. */
  public static String engine() {
    return engine;
  }

  public static void hooked(Part part) {
    OBSTACLES.put(part, "");
  }

  /** Warns once. The obstacle is a sentence with its cause and its cure. */
  public static void unhooked(Part part, String obstacle) {
    note(part, obstacle);
    Log.warnOnce(obstacle, obstacle);
  }

  /** For an obstacle that is the user's choice, or has been logged already. */
  public static void note(Part part, String obstacle) {
    OBSTACLES.put(part, obstacle);
  }

  /** What keeps this part from working, or an empty string. */
  public static String obstacle(Part part) {
    String known = OBSTACLES.get(part);
    if (known != null) {
      return known;
    }
    return part == Part.SPANS ? whyNoTracer() : "";
  }

  /** Whether OpenTelemetry's Java agent has begun to load, with or without this one in it. */
  public static boolean hasTracingAgent() {
    try {
      Class.forName("io.opentelemetry.javaagent.bootstrap.InstrumentationHolder", false, null);
    } catch (ClassNotFoundException e) {
      return false;
    }
    String fromEnvironment = Environment.read().get("OTEL_JAVAAGENT_ENABLED");
    return !"false".equalsIgnoreCase(System.getProperty("otel.javaagent.enabled", fromEnvironment));
  }

  /** For a moment when OpenTelemetry's agent, if it is there, has loaded its extensions. */
  public static void warnIfNotAnExtension() {
    if (!OBSTACLES.containsKey(Part.SPANS) && hasTracingAgent()) {
      unhooked(Part.SPANS, whyNoTracer());
    }
  }

  /** A JVM need not have a tracer, so the lack of one is not logged. */
  private static String whyNoTracer() {
    if (hasTracingAgent()) {
      return "samples will carry no span IDs, because OpenTelemetry's Java agent runs without"
          + " profgate as its extension; start the JVM with"
          + " -Dotel.javaagent.extensions=profgate-agent.jar";
    }
    if (WAYS_IN.contains(JAVA_AGENT) || WAYS_IN.contains(ATTACH)) {
      return "no OpenTelemetry SDK has been found in this JVM; for samples with span IDs, trace"
          + " with one that is not relocated, or with OpenTelemetry's Java agent";
    }
    return "as a library, the agent has hooked no OpenTelemetry SDK; if there is one, start the JVM"
        + " with -javaagent:profgate-agent.jar";
  }
}
