package io.profgate.internal.engine;

import io.profgate.internal.base.Counter;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Settings;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import jdk.jfr.Recording;

/**
 * The file that an in-memory recording is written to when it stops. The JDK ends the JVM when one
 * of its writes fails, but it does not truncate this file. So the file is filled with zeros first,
 * and nobody else can take that space before the JDK has written over it.
 */
final class JdkDump implements Closeable {
  private static final int BLOCK_BYTES = 64 << 10;

  /** The name that the agent has made in its folder: a link, or on other systems the file. */
  private final Path name;

  private final long nanos;
  private final RandomAccessFile file;

  private JdkDump(Path name, File path, long nanos) throws IOException {
    this.name = name;
    this.nanos = nanos;
    file = new RandomAccessFile(path, "rw");
  }

  /** Gives the recording its destination. After a failure it has none, and so writes nothing. */
  static JdkDump reserve(Recording recording, Settings settings, JdkChunkSize size)
      throws IOException {
    Path folder = TempFolder.get(settings, size.worstBytes());
    Path name = folder.resolve("chunk");
    UnnamedFile unnamed = UnnamedFile.isSupported() ? UnnamedFile.in(folder) : null;
    File path = unnamed == null ? name.toFile() : unnamed.path();
    JdkDump dump = new JdkDump(name, path, size.nanos());
    try {
      long room = path.getUsableSpace();
      if (!size.fitsIn(room)) {
        throw new TempFolder.Unusable(folder.getParent() + " is nearly full");
      }
      if (unnamed == null) {
        // This empties the file, so it comes before the zeros.
        recording.setDestination(name);
      } else {
        dump.pointThroughLink(recording, unnamed.descriptor);
      }
      // The application keeps half of the room.
      dump.fill(Math.min(size.bytesToReserve(), room / 2));
      return dump;
    } catch (IOException | RuntimeException | Error e) {
      recording.setDestination(null);
      dump.close();
      throw e;
    }
  }

  /**
   * The JDK opens its destination by name. If a cleaner had removed the file, it would make a new
   * one with no space reserved. So the name leads through a link to the descriptors, and without
   * that link nothing can be opened. The link comes last, as the JDK resolves those that it finds.
   */
  private void pointThroughLink(Recording recording, String descriptor) throws IOException {
    Path destination = Files.createDirectory(name).resolve(descriptor);
    try {
      recording.setDestination(destination);
    } finally {
      Files.deleteIfExists(destination);
      Files.deleteIfExists(name);
    }
    Files.createSymbolicLink(name, UnnamedFile.DESCRIPTORS);
  }

  private void fill(long bytes) throws IOException {
    byte[] zeros = new byte[BLOCK_BYTES];
    while (file.getFilePointer() < bytes) {
      file.write(zeros);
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
      throw new IOException("the JDK's recorder did not write " + name + "; was it removed?");
    }
    estimate.learn(size, nanos);
    Chunks.read(header, size, file, sink);
  }

  @Override
  public void close() throws IOException {
    try (RandomAccessFile closing = file) {
      closing.setLength(0);
    }
    Files.deleteIfExists(name);
  }
}
