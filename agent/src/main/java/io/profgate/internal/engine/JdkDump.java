package io.profgate.internal.engine;

import io.profgate.internal.base.Counter;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Settings;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.util.function.Consumer;
import jdk.jfr.Recording;

/**
 * The file that an in-memory recording is written to when it stops. The JDK ends the JVM when one
 * of its writes fails, but it does not truncate this file. So the file is filled with zeros first,
 * and nobody else can take that space before the JDK has written over it.
 */
final class JdkDump implements Closeable {
  private static final int BLOCK_BYTES = 64 << 10;

  private final File path;
  private final long nanos;
  private final RandomAccessFile file;

  private JdkDump(File path, long nanos) throws IOException {
    this.nanos = nanos;
    this.path = path;
    file = new RandomAccessFile(path, "rw");
  }

  /** Gives the recording its destination. After a failure it has none, and so writes nothing. */
  static JdkDump reserve(Recording recording, Settings settings, JdkChunkSize size)
      throws IOException {
    File path = TempFolder.get(settings, size.worstBytes()).resolve("chunk.jfr").toFile();
    JdkDump dump = new JdkDump(path, size.nanos());
    try {
      long room = path.getUsableSpace();
      if (!size.fitsIn(room)) {
        throw new TempFolder.Unusable(path.getParentFile().getParent() + " is nearly full");
      }
      // This empties the file, so it comes before the zeros.
      recording.setDestination(path.toPath());
      // The application keeps half of the room.
      dump.fill(Math.min(size.bytesToReserve(), room / 2));
      return dump;
    } catch (IOException | RuntimeException | Error e) {
      recording.setDestination(null);
      dump.close();
      throw e;
    }
  }

  private void fill(long bytes) throws IOException {
    byte[] zeros = new byte[BLOCK_BYTES];
    while (file.getFilePointer() < bytes) {
      file.write(zeros);
    }
    // The JDK opens the file by its name, and would make a new one without any space.
    if (path.length() != file.length()) {
      throw new IOException(path + " was removed");
    }
  }

  /** Reads the chunk, once the recording has stopped. */
  void read(Consumer<JfrChunk> sink, JdkChunkSize estimate) throws IOException {
    byte[] header = new byte[JfrChunk.HEADER_SIZE];
    file.seek(0);
    file.readFully(header);
    long size = JfrChunk.finishedSize(header);
    if (size < 0) {
      Counter.CHUNKS_DROPPED.add(1);
      throw new IOException("the JDK's recorder did not write " + path + "; was it removed?");
    }
    estimate.learn(size, nanos);
    Chunks.read(header, size, file, sink);
  }

  @Override
  public void close() throws IOException {
    file.close();
    Files.deleteIfExists(path.toPath());
  }
}
