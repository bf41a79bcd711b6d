import java.io.PrintStream;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.Arrays;
import jdk.jfr.consumer.RecordedClass;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedObject;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/** Lists events as the JDK's own reader sees them. Arguments: FILE, then EVENT=WEIGHT_FIELD. */
public final class Reference {
  private Reference() {}

  private static long weight(RecordedEvent event, String field) {
    if (!event.hasField(field)) {
      return 1;
    }
    boolean isTime = field.equals("duration") || field.equals("samplingPeriod");
    Duration time = isTime ? event.getDuration(field) : null;
    return isTime ? time.toNanos() : event.getLong(field);
  }

  private static String className(RecordedObject event) {
    for (String field :
        Arrays.asList("objectClass", "monitorClass", "parkedClass", "thrownClass", "type")) {
      if (event.hasField(field) && event.getValue(field) instanceof RecordedClass) {
        return event.getClass(field).getName();
      }
    }
    RecordedObject old = event.hasField("object") ? event.getValue("object") : null;
    return old == null ? "" : className(old);
  }

  private static void print(PrintStream out, RecordedEvent event, String field) {
    RecordedThread thread =
        event.hasField("sampledThread") ? event.getThread("sampledThread") : event.getThread();
    StringBuilder line = new StringBuilder(event.getEventType().getName());
    line.append('\t')
        .append(
            event.getStartTime().getEpochSecond() * 1_000_000_000L
                + event.getStartTime().getNano());
    line.append('\t').append(weight(event, field));
    line.append('\t')
        .append(
            thread == null
                ? ""
                : thread.getJavaName() != null ? thread.getJavaName() : thread.getOSName());
    line.append('\t')
        .append(
            thread == null
                ? 0
                : thread.getJavaThreadId() > 0 ? thread.getJavaThreadId() : thread.getOSThreadId());
    line.append('\t').append(event.hasField("state") ? event.getString("state") : "");
    line.append('\t').append(className(event));
    if (event.getStackTrace() != null) {
      for (RecordedFrame frame : event.getStackTrace().getFrames()) {
        line.append('\t').append(frame.getMethod().getType().getName().replace('/', '.'));
        line.append('.').append(frame.getMethod().getName());
        line.append(' ')
            .append(Math.max(frame.getLineNumber(), 0))
            .append(' ')
            .append(frame.getType());
      }
      line.append(event.getStackTrace().isTruncated() ? "\t[truncated] 0 " : "");
    }
    out.println(line);
  }

  public static void main(String[] arguments) throws Exception {
    PrintStream out = new PrintStream(System.out, false, "UTF-8");
    for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(arguments[0]))) {
      for (String wanted : Arrays.copyOfRange(arguments, 1, arguments.length)) {
        if (wanted.startsWith(event.getEventType().getName() + "=")) {
          print(out, event, wanted.substring(wanted.indexOf('=') + 1));
        }
      }
    }
    out.flush();
  }
}
