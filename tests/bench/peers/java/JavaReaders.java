import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordingFile;
import one.convert.Arguments;
import one.convert.JfrToPprof;
import one.jfr.JfrReader;

/**
 * Two contestants of the benchmark: async-profiler's converter (task "pprof") and the JDK's reader
 * ("read"). It answers each line "TASK ROUNDS PATH" with the CPU nanoseconds of one round, and
 * "totals 1 PATH" with JSON. Its argument is the task.
 */
public final class JavaReaders {
  private static final Map<String, String> KINDS =
      Map.of(
          "jdk.ExecutionSample",
          "time",
          "datadog.ExecutionSample",
          "time",
          "datadog.MethodSample",
          "time",
          "datadog.ObjectSample",
          "alloc",
          "profiler.WallClockSample",
          "time",
          "jdk.ObjectAllocationInNewTLAB",
          "alloc",
          "jdk.ObjectAllocationOutsideTLAB",
          "alloc",
          "jdk.ObjectAllocationSample",
          "alloc",
          "jdk.JavaMonitorEnter",
          "lock",
          "jdk.ThreadPark",
          "lock");

  /** The converter makes one profile a run, so it is run for each kind that the file has. */
  private static final Map<String, List<String>> KINDS_IN_FILE = new HashMap<>();

  private JavaReaders() {}

  private static long convert(String path, String kind, boolean count) throws IOException {
    long[] total = {0};
    Arguments arguments =
        kind.equals("time") ? new Arguments("--total") : new Arguments("--total", "--" + kind);
    try (JfrReader reader = new JfrReader(path)) {
      JfrToPprof converter =
          new JfrToPprof(reader, arguments) {
            @Override
            protected void convertChunk() {
              if (count) {
                collector.forEach((event, samples, value) -> total[0] += samples);
              }
              super.convertChunk();
            }
          };
      converter.convert();
      converter.dump(OutputStream.nullOutputStream());
    }
    return total[0];
  }

  /** Only adds events up by stack, and encodes nothing. */
  private static Map<String, Long> read(Path path) throws IOException {
    Map<String, Long> totals = new HashMap<>();
    Map<RecordedStackTrace, Long> byStack = new IdentityHashMap<>();
    try (RecordingFile file = new RecordingFile(path)) {
      while (file.hasMoreEvents()) {
        RecordedEvent event = file.readEvent();
        String kind = KINDS.get(event.getEventType().getName().replace("com.oracle.", ""));
        if (kind != null) {
          long samples = event.hasField("samples") ? event.getLong("samples") : 1;
          byStack.merge(event.getStackTrace(), samples, Long::sum);
          totals.merge(kind, samples, Long::sum);
        }
      }
    }
    return totals;
  }

  private static String totals(boolean converter, String path) throws IOException {
    Map<String, Long> read = converter ? Map.of() : read(Path.of(path));
    List<String> present = new ArrayList<>();
    StringJoiner json = new StringJoiner(",", "{", "}");
    for (String kind : List.of("time", "alloc", "lock")) {
      long total = converter ? convert(path, kind, true) : read.getOrDefault(kind, 0L);
      json.add("\"" + kind + "\":" + total);
      if (total > 0) {
        present.add(kind);
      }
    }
    KINDS_IN_FILE.put(path, present);
    return json.toString();
  }

  /** Of the whole process, so that garbage collection counts. */
  private static long time(boolean converter, int rounds, String path) throws IOException {
    OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    long start = system.getProcessCpuTime();
    for (int round = 0; round < rounds; round++) {
      if (converter) {
        for (String kind : KINDS_IN_FILE.get(path)) {
          convert(path, kind, false);
        }
      } else {
        read(Path.of(path));
      }
    }
    return (system.getProcessCpuTime() - start) / rounds;
  }

  public static void main(String[] arguments) throws IOException {
    boolean converter = arguments[0].equals("pprof");
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] words = line.split(" ", 3);
      try {
        System.out.println(
            words[0].equals("totals")
                ? totals(converter, words[2])
                : time(converter, Integer.parseInt(words[1]), words[2]));
      } catch (IOException | RuntimeException | InternalError failure) {
        System.out.println("\"" + failure.toString().replaceAll("[^\\w .:]", " ") + "\"");
      }
    }
  }
}
