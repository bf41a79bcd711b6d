package io.profgate.internal.engine;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** A file that nothing can remove, since its only name is that of its descriptor. Linux only. */
final class UnnamedFile {
  static final Path DESCRIPTORS = Paths.get("/proc/self/fd");

  /** It is kept, because finding a descriptor's number takes a look at all the JVM's. */
  private static UnnamedFile latest;

  /** The file's name in {@link #DESCRIPTORS}. */
  final String descriptor;

  private final Path folder;
  private final RandomAccessFile open;

  private UnnamedFile(Path folder) throws IOException {
    this.folder = folder;
    Path path = folder.resolve("chunk.jfr");
    open = new RandomAccessFile(path.toFile(), "rw");
    try {
      descriptor = descriptorOf(path.toRealPath());
    } catch (IOException e) {
      open.close();
      throw e;
    } finally {
      Files.deleteIfExists(path);
    }
  }

  static boolean isSupported() {
    return Files.isDirectory(DESCRIPTORS);
  }

  /** The file on this folder's volume. The one for another folder is closed. */
  static synchronized UnnamedFile in(Path folder) throws IOException {
    if (latest != null && !latest.folder.equals(folder)) {
      latest.open.close();
      latest = null;
    }
    if (latest == null) {
      latest = new UnnamedFile(folder);
    }
    return latest;
  }

  private static String descriptorOf(Path path) throws IOException {
    String[] numbers = DESCRIPTORS.toFile().list();
    for (int i = 0; numbers != null && i < numbers.length; i++) {
      if (isLinkTo(DESCRIPTORS.resolve(numbers[i]), path)) {
        return numbers[i];
      }
    }
    throw new IOException(path + " was removed");
  }

  private static boolean isLinkTo(Path link, Path target) {
    try {
      return Files.readSymbolicLink(link).equals(target);
    } catch (IOException closedMeanwhile) {
      return false;
    }
  }

  File path() {
    return DESCRIPTORS.resolve(descriptor).toFile();
  }
}
