package io.profgate.internal.jfr;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import jdk.jfr.Recording;

/** Makes threads with any samples, in the layout of this JDK's recorder. */
public final class FakeThreads {
  private final JfrChunk chunk;

  public FakeThreads(Path folder) throws IOException {
    Path file = folder.resolve("empty.jfr");
    try (Recording recording = new Recording()) {
      recording.start();
      recording.stop();
      recording.dump(file);
    }
    chunk = new JfrChunk(Files.readAllBytes(file));
  }

  /** A thread whose key and IDs are all {@code id}. */
  public SampledThread sampledEvery(long id, long gapMillis, int samples) {
    SampledThread thread = new SampledThread(id, chunk, false);
    thread.javaId = id;
    for (int i = 0; i < samples; i++) {
      add(thread, "jdk.ExecutionSample", i * gapMillis * chunk.ticksPerSecond / 1000);
    }
    return thread;
  }

  public SampledThread alsoInNativeCode(SampledThread thread) {
    add(thread, "jdk.NativeMethodSample", 0);
    return thread;
  }

  private void add(SampledThread thread, String event, long ticks) {
    Layout layout = new Layout(chunk.metadata.find(event), chunk.metadata);
    long[] values = new long[layout.type.fields.length];
    values[layout.start] = ticks;
    thread.add(layout, values, new Output(0));
  }
}
