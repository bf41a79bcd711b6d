package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.jfr.JfrChunk;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import jdk.jfr.FlightRecorder;
import jdk.jfr.FlightRecorderListener;
import jdk.jfr.Recording;
import jdk.jfr.RecordingState;

/**
 * Gets the agent's chunks while the application has a recording of its own. All recordings then
 * share the files of the JDK's repository. For as long as one of the application's is on disk, the
 * agent has one there too, the holder, which keeps the files from going before they are read.
 */
final class JdkSharing implements FlightRecorderListener {
  static final String OWN_NAME = "profgate";
  private static final long MAX_DISK_BYTES = 64 << 20;

  private final Queue<JfrChunk> readAtExit = new ConcurrentLinkedQueue<>();
  private final CountDownLatch holderRead = new CountDownLatch(1);
  private volatile Recording holder;
  private volatile long readUpToTicks = Long.MIN_VALUE;
  private volatile Instant readUpTo;

  /** The application's running recordings. */
  static List<Recording> others() {
    List<Recording> others = new ArrayList<>(FlightRecorder.getFlightRecorder().getRecordings());
    others.removeIf(
        one -> one.getState() != RecordingState.RUNNING || OWN_NAME.equals(one.getName()));
    return others;
  }

  private static boolean isOtherOnDisk() {
    return others().stream().anyMatch(Recording::isToDisk);
  }

  /** Keeps a snapshot's older chunks, which can be hundreds of megabytes, from being opened. */
  private void skipUpTo(JfrChunk chunk) {
    readUpTo = Instant.ofEpochSecond(0, chunk.startEpochNanos + chunk.durationNanos);
  }

  /** Leaves out what the application recorded before this moment. */
  void begin(Instant start) {
    readUpTo = start;
  }

  boolean isHolding() {
    return holder != null;
  }

  /** Whether the application has begun or ended writing to disk, or much is waiting there. */
  boolean needsCut() {
    return isHolding() != isOtherOnDisk() || isHolding() && holder.getSize() > MAX_DISK_BYTES / 2;
  }

  /** Starts the holder, if the application writes to disk. */
  void holdIfNeeded() {
    if (holder != null || !isOtherOnDisk()) {
      return;
    }
    holder = new Recording();
    holder.setName(OWN_NAME);
    holder.setMaxSize(MAX_DISK_BYTES);
    FlightRecorder.addListener(this);
    holder.start();
  }

  /** Finishes the chunk under way and reads all that are new. */
  void cut(Consumer<JfrChunk> sink, JdkChunkSize size) throws IOException {
    holdIfNeeded();
    // For recordings that are all in memory, the snapshot alone makes the JDK write to disk.
    if (holder == null && !size.fitsIn(TempFolder.roomIn(JdkOptions.repositoryBase()))) {
      throw new IOException(
          JdkOptions.repositoryBase() + ", where the JDK's recorder writes, is full or read-only");
    }
    try (Recording snapshot = FlightRecorder.getFlightRecorder().takeSnapshot()) {
      read(snapshot, sink);
    }
    if (holder != null && isOtherOnDisk()) {
      // Lowering the limit deletes all but the newest chunk at once.
      holder.setMaxSize(1);
      holder.setMaxSize(MAX_DISK_BYTES);
    } else {
      release(sink);
    }
  }

  /** Ends the holder, if there is one, and reads its last chunks. */
  void release(Consumer<JfrChunk> sink) throws IOException {
    if (holder == null) {
      return;
    }
    FlightRecorder.removeListener(this);
    try (Recording ending = holder) {
      holder = null;
      if (ending.getState() == RecordingState.RUNNING) {
        ending.stop();
        read(ending, sink);
      }
    }
  }

  /** At exit the JDK's hook stops the holder, and deletes the files as soon as this returns. */
  @Override
  public void recordingStateChanged(Recording changed) {
    if (changed != holder || changed.getState() != RecordingState.STOPPED) {
      return;
    }
    try {
      read(changed, readAtExit::add);
    } catch (IOException | RuntimeException | OutOfMemoryError e) {
      Log.failure("read the last chunk", e);
    } finally {
      holderRead.countDown();
    }
  }

  /** Waits for the JDK's shutdown hook to stop the holder, and passes its last chunks on. */
  void finishAtExit(Consumer<JfrChunk> sink, long waitNanos) {
    try {
      holderRead.await(waitNanos, TimeUnit.NANOSECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    readAtExit.forEach(sink);
  }

  private void read(Recording stopped, Consumer<JfrChunk> sink) throws IOException {
    // The recorder keeps its chunks' times to the millisecond, and one that ends here is old.
    InputStream stream = stopped.getStream(readUpTo.plusMillis(1), null);
    if (stream == null) {
      return;
    }
    try (DataInputStream in = new DataInputStream(stream)) {
      byte[] header = new byte[JfrChunk.HEADER_SIZE];
      while (in.read(header, 0, 1) > 0) {
        in.readFully(header, 1, header.length - 1);
        long size = JfrChunk.finishedSize(header);
        if (size < 0) {
          throw new IOException("the JDK's recorder left a chunk unfinished");
        }
        if (JfrChunk.startTicks(header) <= readUpToTicks) {
          Chunks.skip(size - header.length, in);
          continue;
        }
        readUpToTicks = JfrChunk.startTicks(header);
        Chunks.read(header, size, in, sink.andThen(this::skipUpTo));
      }
    }
  }
}
