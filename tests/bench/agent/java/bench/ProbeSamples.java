package bench;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/** Prints a line for each sample of the probe thread: the file's number, and epoch seconds. */
public final class ProbeSamples {
  private ProbeSamples() {}

  public static void main(String[] files) throws IOException {
    for (int number = 0; number < files.length; number++) {
      for (RecordedEvent event : RecordingFile.readAllEvents(Path.of(files[number]))) {
        if (isProbeSample(event)) {
          Instant time = event.getStartTime();
          System.out.println(number + " " + (time.getEpochSecond() + time.getNano() / 1e9));
        }
      }
    }
  }

  private static boolean isProbeSample(RecordedEvent event) {
    // A sample that is not asleep may come from the CPU timer, and would hide a gap.
    return event.hasField("sampledThread")
        && event.getThread("sampledThread") != null
        && "probe".equals(event.getThread("sampledThread").getJavaName())
        && "STATE_SLEEPING".equals(event.getString("state"));
  }
}
