package workloads;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Paths;
import java.time.Instant;
import java.util.StringJoiner;
import jdk.jfr.ValueDescriptor;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/** Prints the events of JFR files as JSON lines, as the JDK's own reader sees them. */
public final class Dump {
  private Dump() {}

  public static void main(String[] files) throws IOException {
    PrintWriter out = new PrintWriter(System.out);
    for (int i = 0; i < files.length; i++) {
      for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(files[i]))) {
        out.println(json(i, event));
      }
    }
    out.flush();
  }

  private static String json(int chunk, RecordedEvent event) {
    RecordedThread thread =
        event.hasField("sampledThread") ? event.getThread("sampledThread") : event.getThread();
    StringJoiner stack = new StringJoiner(",", "[", "]");
    if (event.getStackTrace() != null) {
      event
          .getStackTrace()
          .getFrames()
          .forEach(
              frame ->
                  stack.add(
                      quote(
                          frame.getMethod().getType().getName()
                              + "."
                              + frame.getMethod().getName())));
    }
    StringJoiner fields = new StringJoiner(",", "{", "}");
    for (ValueDescriptor field : event.getFields()) {
      Object value = event.getValue(field.getName());
      if (value instanceof String || value instanceof Long || value instanceof Boolean) {
        fields.add(
            quote(field.getName())
                + ":"
                + (value instanceof String ? quote((String) value) : value));
      }
    }
    return "["
        + chunk
        + ","
        + quote(event.getEventType().getName())
        + ","
        + (thread == null ? 0 : thread.getJavaThreadId())
        + ","
        + nanos(event.getStartTime())
        + ","
        + nanos(event.getEndTime())
        + ","
        + stack
        + ","
        + fields
        + "]";
  }

  private static long nanos(Instant time) {
    return time.getEpochSecond() * 1_000_000_000 + time.getNano();
  }

  private static String quote(String text) {
    StringBuilder out = new StringBuilder("\"");
    text.chars()
        .forEach(
            c ->
                out.append(
                    c < ' ' || c > '~' || c == '"' || c == '\\'
                        ? String.format("\\u%04x", c)
                        : String.valueOf((char) c)));
    return out.append('"').toString();
  }
}
